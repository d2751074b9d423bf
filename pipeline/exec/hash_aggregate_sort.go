package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// A sortBuffer holds the inputs of an aggregate whose keys are nearly all distinct. The groups
// must be sorted in the end, so sorting the rows finds them without any hashing.
type sortBuffer struct {
	inputs []aggregateInput
	size   int64 // of the inputs, and of sorting them
}

// hasNearlyUniqueKeys reports whether enough rows have been seen to expect millions of groups.
func (t *aggregateTable) hasNearlyUniqueKeys(c *Context, rowCount int) bool {
	return rowCount >= 16*c.job.ChunkRows && t.groups.Len() >= rowCount-rowCount/32
}

func (b *sortBuffer) add(input aggregateInput) {
	const sortBytesPerRow = 40
	b.inputs, b.size = append(b.inputs, input), b.size+input.size()+sortBytesPerRow*int64(input.keyCount)
	for _, part := range input.groupKeys {
		b.size += 2 * part.Size()
	}
}

// groupBySorting replaces the contents of t with its groups and those of inputs, by ids that are in key order.
func (t *aggregateTable) groupBySorting(c *Context, inputs []aggregateInput, budget aggregateBudget) error {
	inputs = append([]aggregateInput{t.toInput(0)}, inputs...)
	keys, rowCount := make([]*column.Vector, len(t.GroupBy)), 0
	for _, input := range inputs {
		rowCount += input.keyCount
	}
	err := parallel.For(c.job, len(keys), func(part int) error {
		pieces := make([]*column.Vector, len(inputs))
		for i, input := range inputs {
			pieces[i], input.groupKeys[part] = input.groupKeys[part], nil
		}
		keys[part] = column.Concat(t.GroupBy[part].Type, pieces...)
		return nil
	})
	if err != nil {
		return err
	}
	ids, firstRows := column.AssignSortedIDs(keys, rowCount, c.job.Threads)
	for i := range inputs {
		inputs[i].groupIDs, ids = ids[:inputs[i].keyCount], ids[inputs[i].keyCount:]
	}
	*t = *t.newTable()
	t.groups, t.sortedGroupCount, t.isUnordered = nil, len(firstRows), true
	err = parallel.For(c.job, len(keys), func(part int) error {
		t.keys[part], keys[part] = []*column.Vector{normalizeZeros(keys[part].Take(firstRows))}, nil
		return nil
	})
	if err != nil {
		return err
	}
	for _, pieces := range t.keys {
		t.keyBytes += pieces[0].Size()
	}
	return t.accumulateBatch(c, accumulatorBatch{inputs: inputs, groupCount: len(firstRows), tableSize: t.keyBytes}, budget)
}
