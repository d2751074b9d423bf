package incremental

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A topKBuffer stores the first rows of each group of a node, in some order. Spare rows absorb deletions; a
// group that runs out of them is refilled from the node. A group's rows are never split between equal sort keys.
// The table's last field marks the last row of each group that has more rows than are stored.
type topKBuffer struct {
	groupRows *lookup
	order     logical.Ordering
	rowCount  int // K
	// isTail says that the order is by descending time, so that appended rows come first.
	isTail bool
	layout rowLayout
	state  *stateDefinition
}

const (
	// smallGroupRows is the mean size, beyond K, up to which reading whole groups costs no more than a buffer.
	smallGroupRows = 64
	// minTailRows is how late a row can arrive, in rows of its group, without causing a refill.
	minTailRows = 32
)

func (p *Plan) planBuffer(n *logical.Node, groupBy []*logical.Expr, order logical.Ordering, rowCount int) *topKBuffer {
	b := &topKBuffer{groupRows: p.planLookup(n, groupBy), order: order, rowCount: max(rowCount, 1), layout: newRowLayout(n, groupBy)}
	schema := b.layout.getSchema()
	schema.Fields = append(schema.Fields, column.Field{Name: "truncated", Type: column.Bool.Type()})
	b.state = p.defineState("top", n, schema, groupBy, order, rowCount)
	return b
}

func (p *Plan) planTail(n *logical.Node, groupBy []*logical.Expr, order logical.Ordering, rowCount int) *topKBuffer {
	b := p.planBuffer(n, groupBy, order, rowCount)
	b.isTail = true
	return b
}

// updateRows is fetchUnchanged with the changed rows of groups added to each side.
func (b *topKBuffer) updateRows(u *updater, change column.Change, groups *groupSet, cutoffs []*column.Vector) (column.Change, error) {
	unchanged, err := b.fetchUnchanged(u, change, groups, cutoffs)
	if err == nil {
		change.Before, err = u.keepGroups(change.Before, b.groupRows.exprs, groups)
	}
	if err == nil {
		change.After, err = u.keepGroups(change.After, b.groupRows.exprs, groups)
	}
	if err != nil {
		return change, err
	}
	return restoreChange(unchanged, change)
}

// fetchUnchanged applies the node's change to the buffer. It returns, in key order, the first unchanged rows of each of
// groups: at least those up to the group's entry in cutoffs, which has leading sort keys or is nil, and K more.
func (b *topKBuffer) fetchUnchanged(u *updater, change column.Change, groups *groupSet, cutoffs []*column.Vector) (*column.Batch, error) {
	s := newSelector(u, b, change, groups, cutoffs)
	if u.states[b.state].Table != nil {
		return s.updateTable()
	}
	fetchGroups := func(maxRows int) (*column.Batch, error) {
		defer func(limit int) { u.maxFetchRows = limit }(u.maxFetchRows)
		u.maxFetchRows = min(u.maxFetchRows, maxRows)
		rows, err := u.fetchRows(b.groupRows, groups)
		if err != nil {
			return nil, err
		}
		return subtractRows(rows, change.After)
	}
	if groups.len() == 0 || u.isReady(b.groupRows) {
		rows, err := fetchGroups(change.After.Len + groups.len()*(min(smallGroupRows, u.job.ChunkRows)+min(b.rowCount, u.maxFetchRows)))
		if !errors.Is(err, u.errTooManyRows) {
			return rows, err
		}
	}
	rows, err := s.buildTable()
	if errors.Is(err, u.errTooManyRows) || errors.Is(err, errOverBudget) { // the groups are too many to buffer
		return fetchGroups(u.maxFetchRows)
	}
	return rows, err
}

// extendCutoffs adds the groups of batches to groups. It returns the sort keys of each group's last row
// in the buffer's order among those of batches and cutoffs, which may be nil.
func (b *topKBuffer) extendCutoffs(u *updater, groups *groupSet, cutoffs []*column.Vector, batches ...*column.Batch) ([]*column.Vector, error) {
	rows, ids := column.ChainBatches(batches...), column.RowRange(0, groups.len())
	values, err := u.exec.EvaluateVectors(slices.Concat(b.groupRows.exprs, b.order.By), rows)
	if err != nil {
		return nil, err
	}
	order := values[len(groups.keys):]
	ids = append(ids, groups.add(values[:len(groups.keys)], rows.Len)...)
	for part, v := range cutoffs {
		order[part] = column.Concat(v.Type, v, order[part])
	}
	last := slices.Repeat([]int32{-1}, groups.len())
	for row, group := range ids {
		if last[group] < 0 || column.CompareBy(order, row, order, int(last[group]), b.order.Desc) > 0 {
			last[group] = int32(row)
		}
	}
	return column.TakeAll(order, last), nil
}
