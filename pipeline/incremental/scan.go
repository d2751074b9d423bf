package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// maxScannedChunks is how many chunks a lookup scans, besides those in proportion to the change, before it builds an index.
const maxScannedChunks = 4

// scanNode returns all the current rows of n. It reads an aggregate from its state, if that is stored.
func (u *updater) scanNode(n *logical.Node) column.BatchStream {
	if a := u.plan.aggregates[n]; u.hasState(n) {
		return parallel.Map(u.states[a.state].Scan(), func(b *column.Batch) (*column.Batch, error) { return a.Decode(u.exec, b) })
	}
	if _, isRecursive := n.Op.(*logical.Recursive); isRecursive || isNestedShared(n) || n.Find(u.hasState) == nil {
		return u.exec.Execute(n)
	}
	inputs := make([]column.BatchStream, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = u.scanNode(input)
	}
	return u.exec.ExecuteOnStreams(n, inputs...)
}

func (u *updater) hasState(n *logical.Node) bool {
	a := u.plan.aggregates[n]
	return a != nil && u.states[a.state].Table != nil
}

// countScannedRows returns how many stored rows scanNode reads.
func (u *updater) countScannedRows(root *logical.Node) int {
	var count func(*logical.Node) int
	count = logical.MemoizeShared(func(n *logical.Node) (rowCount int) {
		if u.hasState(n) {
			return u.states[u.plan.aggregates[n].state].Len()
		}
		switch op := n.Op.(type) {
		case *logical.Scan:
			return u.inputs[op.Stream].New.Len()
		case *logical.Range:
			return op.Count
		}
		for _, input := range n.Inputs {
			rowCount = min(rowCount+min(count(input), maxRowCount), maxRowCount)
		}
		return rowCount
	})
	return count(root)
}

// isNestedShared reports whether n is a shared subplan that contains another.
// Visiting such nodes once for each consumer could take exponential time.
func isNestedShared(n *logical.Node) bool {
	return n.IsShared() && n.Inputs[0].Find((*logical.Node).IsShared) != nil
}

// isSmall reports whether scanning n costs no more than reading an index.
func (u *updater) isSmall(n *logical.Node) bool {
	return u.countScannedRows(n) <= maxScannedChunks*u.job.ChunkRows
}

// scanIfCheap returns rows of l.node that include groups, or nil if that takes a long scan.
func (u *updater) scanIfCheap(l *lookup, groups *groupSet) column.BatchStream {
	if u.isSmall(l.node) {
		return u.scanNode(l.node)
	}
	scan := findScan(l.node)
	if scan == nil {
		return nil
	}
	table, ok := u.inputs[scan.Op.(*logical.Scan).Stream].New.(column.ChunkedTable)
	var columns []int
	var values []*column.Vector // sorted, for each of columns
	for part, e := range l.exprs {
		for n := l.node; n != scan && e != nil; n = n.Inputs[0] {
			e = traceColumn(n, 0, e)
		}
		if e == nil || !e.IsColumnRef() {
			continue
		}
		index := e.KeyPart
		if index < 0 {
			index = len(scan.Schema.Key) + e.Field
		}
		columns, values = append(columns, index), append(values, groups.project([]int{part}).sortKeys()[0])
	}
	if !ok || columns == nil {
		return nil
	}
	var tasks []column.Task
	maxCount := maxScannedChunks + 4*u.changedRowCount/u.job.ChunkRows
	for task := range table.ScanWhere(columns, func(zones []column.ZoneMap) bool { return mayContain(zones, values) }) {
		if tasks = append(tasks, task); len(tasks) > maxCount {
			return nil
		}
	}
	return u.executeChain(l.node, scan, slices.Values(tasks))
}

// mayContain reports whether each zone may contain one of its sorted values.
func mayContain(zones []column.ZoneMap, values []*column.Vector) bool {
	for i, zone := range zones {
		v := values[i]
		if zone.Min.IsNull(0) || zone.Max.IsNull(0) || zone.HasNulls && v.IsNull(0) {
			continue
		}
		first := column.Gallop(0, v.Len, func(row int) bool { return column.Compare(v, row, zone.Min, 0) >= 0 })
		if first == v.Len || column.Compare(v, first, zone.Max, 0) > 0 {
			return false
		}
	}
	return true
}

// executeChain runs the nodes from bottom, whose rows are given, up to n.
func (u *updater) executeChain(n, bottom *logical.Node, rows column.BatchStream) column.BatchStream {
	if n == bottom {
		return rows
	}
	return u.exec.ExecuteOnStreams(n, u.executeChain(n.Inputs[0], bottom, rows))
}

// collectGroupRows returns the rows of stream, which are those of l.node, that are in groups.
func (u *updater) collectGroupRows(l *lookup, stream column.BatchStream, groups *groupSet) (*column.Batch, error) {
	// Columns of a stored table stay unread, since a join discards most rows and a store shares columns.
	isLazy := findScan(l.node) != nil && u.isSmall(l.node)
	matching := parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) {
		if b = pruneFields(l.node, b); isLazy {
			return u.keepGroups(b, l.exprs, groups)
		}
		return u.exec.LoadRowsInGroups(b, len(b.Fields), l.exprs, groups.table)
	})
	parts, rowCount := []*column.Batch{column.Empty(l.node.Schema)}, 0
	err := parallel.Each(u.job, matching, func(b *column.Batch) error {
		if parts, rowCount = append(parts, b), rowCount+b.Len; rowCount > u.maxFetchRows {
			return u.errTooManyRows
		}
		return u.reserveRows(b)
	})
	return column.ChainBatches(parts...), err
}
