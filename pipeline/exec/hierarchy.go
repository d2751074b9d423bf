package exec

import (
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// maxPathItems bounds the path items of one output batch.
const maxPathItems = 1 << 20

type hierarchy struct {
	*logical.Hierarchy

	node *logical.Node
}

func newHierarchy(n *logical.Node, op *logical.Hierarchy) operator {
	h := hierarchy{op, n}
	buffer := inputBuffer{node: n, fields: logical.NewFieldSet(logical.ListFields(op.Exprs()...)), rowOverhead: 2 * indexOverhead}
	return buffer.withSpillFallback(h.runInMemory, h.runExternal)
}

func (h hierarchy) getPathType() column.Type {
	return h.node.Schema.Fields[len(h.node.Schema.Fields)-2].Type
}

// listItemParts returns the parts of the key that a path holds.
func (h hierarchy) listItemParts() []*logical.Expr {
	return logical.NewKeyRefs(h.node.Schema)[h.PartitionParts:]
}

func (h hierarchy) runInMemory(c *Context, inputs []column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		m, err := c.materialize(inputs[0], append(h.Exprs(), h.listItemParts()...))
		if err != nil {
			return nil, err
		}
		parts := len(h.Key)
		keys, parentKeys, items := m.values[:parts], m.values[parts:2*parts], text.Tuple(m.values[2*parts:])
		table := column.NewGroupTable()
		table.Add(keys, m.rowCount)
		parents := h.findParents(table, parentKeys)
		depths, invalidRow := computeDepths(parents)
		if invalidRow >= 0 {
			links := &column.Batch{Len: m.rowCount, Key: column.Columns(keys...), Fields: column.Columns(parentKeys...)}
			return nil, h.describeInvalidRow(c, []column.Task{parallel.Done(links)}, column.TakeAll(keys, []int32{invalidRow}))
		}
		batches := splitByPathLength(m.batches, depths)
		return drainBatches(batches, func(b *column.Batch, offset int) *column.Batch {
			own := depths[offset : offset+b.Len]
			path := column.Lazy(h.getPathType(), b.Len, column.LoadFunc(func() (*column.Vector, error) {
				offsets, rows := listAncestors(parents, own, offset)
				return &column.Vector{Type: h.getPathType(), Len: b.Len, Offsets: offsets, Children: []*column.Vector{items.Take(rows)}}, nil
			}))
			return withFields(b, append(slices.Clip(b.Fields), path, column.OfInts(column.Int, convertInts[int64](own)...).Column()))
		}), nil
	})
}

// findParents returns the id in table of each row of parentKeys, or -1. A null matches nothing.
func (h hierarchy) findParents(table *column.GroupTable, parentKeys []*column.Vector) []int32 {
	parents := table.Find(parentKeys, parentKeys[0].Len)
	for _, part := range parentKeys[h.PartitionParts:] {
		for row := range part.Nulls.All() {
			parents[row] = -1
		}
	}
	return parents
}

// computeDepths returns each row's number of ancestors, or else the first row that has more than the limit or is below a cycle.
func computeDepths(parents []int32) (depths []int32, invalidRow int32) {
	depths = slices.Repeat([]int32{-1}, len(parents))
	var unknown []int32 // the row and its ancestors whose depths are not known yet
	for row := range int32(len(parents)) {
		ancestor, depth := row, int32(-1)
		for unknown = unknown[:0]; ancestor >= 0 && depths[ancestor] < 0; ancestor = parents[ancestor] {
			if unknown = append(unknown, ancestor); len(unknown) > logical.MaxHierarchyDepth+1 {
				return nil, row
			}
		}
		if ancestor >= 0 {
			depth = depths[ancestor]
		}
		for _, descendant := range slices.Backward(unknown) {
			depth++
			depths[descendant] = depth
		}
		if depth > logical.MaxHierarchyDepth {
			return nil, row
		}
	}
	return depths, -1
}

// splitByPathLength splits batches so that the paths of each have about maxPathItems items at most.
func splitByPathLength(batches []*column.Batch, depths []int32) (split []*column.Batch) {
	for _, b := range batches {
		start, itemCount := 0, 0
		for row, depth := range depths[:b.Len-1] {
			if itemCount += int(depth) + 1; itemCount >= maxPathItems {
				split, start, itemCount = append(split, b.Slice(start, row+1)), row+1, 0
			}
		}
		split, depths = append(split, b.Slice(start, b.Len)), depths[b.Len:]
	}
	return split
}

// listAncestors returns the path, as row indexes, of each row from firstRow on. depths starts at that row.
func listAncestors(parents, depths []int32, firstRow int) (offsets []uint32, rows []int32) {
	offsets = make([]uint32, len(depths)+1)
	for i, depth := range depths {
		offsets[i+1] = offsets[i] + uint32(depth) + 1
	}
	rows = make([]int32, offsets[len(depths)])
	for i := range depths {
		row, path := int32(firstRow+i), rows[offsets[i]:offsets[i+1]]
		for level := len(path) - 1; level >= 0; level-- {
			path[level], row = row, parents[row]
		}
	}
	return offsets, rows
}

// describeInvalidRow returns the error for the row with the key start, by following its parents.
// links has batches, in key order and not empty, whose first fields are the parent's key.
func (h hierarchy) describeInvalidRow(c *Context, links []column.Task, start []*column.Vector) error {
	var visited []string
	indexes := map[string]int{}
	for key := start; len(visited) <= logical.MaxHierarchyDepth; {
		encoded := string(column.AppendKey(nil, key, 0))
		if first, ok := indexes[encoded]; ok {
			return h.Pos.Errorf("%s: hierarchy has a cycle: %s", c.plan.Owner, formatCycle(visited[first:])).
				Hintf("each arrow leads from a row's key to its parent's; a root has a null parent_key, not its own key")
		}
		indexes[encoded], visited = len(visited), append(visited, text.Describe(key, 0))
		var err error
		if key, err = seekParent(links, key); err != nil {
			return err
		}
	}
	return h.Pos.Errorf("%s: the row with key %s has more than the limit of %d ancestors in hierarchy, or is below a cycle of that length",
		c.plan.Owner, visited[0], logical.MaxHierarchyDepth)
}

func formatCycle(keys []string) string {
	const maxShown = 20
	if len(keys) > maxShown {
		keys = slices.Concat(keys[:maxShown-2], []string{"…"}, keys[len(keys)-1:])
	}
	return strings.Join(keys, " -> ") + " -> " + keys[0]
}

// seekParent returns the parent's key of the row of links that has key, by binary search.
func seekParent(links []column.Task, key []*column.Vector) ([]*column.Vector, error) {
	for {
		middle := len(links) / 2
		b, err := links[middle]()
		if err != nil {
			return nil, err
		}
		values, err := column.Vectors(b.All()[:2*len(key)])
		if err != nil {
			return nil, err
		}
		switch from, to := column.Search(values[:len(key)], key, 0); {
		case from < to:
			return column.TakeAll(values[len(key):], []int32{int32(from)}), nil
		case from == 0:
			links = links[:middle]
		default:
			links = links[middle+1:]
		}
	}
}
