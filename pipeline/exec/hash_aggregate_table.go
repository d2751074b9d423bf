package exec

import (
	"math"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/parallel"
)

// An aggregateTable is a hashAggregate's groups so far, and an accumulator for each call.
type aggregateTable struct {
	*hashAggregate

	groups       *column.GroupTable
	keys         [][]*column.Vector // for each key part, the groups' values in pieces
	keyBytes     int64
	zeros        []int32 // the ids of a single group's rows
	accumulators []aggregate.Accumulator
	isUnordered  bool // the group ids are not in order of first appearance
	// sortedGroupCount replaces groups, which is then nil, after groupBySorting.
	sortedGroupCount int
}

func (a *hashAggregate) newTable() *aggregateTable {
	t := &aggregateTable{hashAggregate: a, groups: column.NewGroupTable(), keys: make([][]*column.Vector, len(a.GroupBy))}
	for _, call := range a.calls {
		t.accumulators = append(t.accumulators, call.New())
	}
	if len(a.GroupBy) == 0 { // the one group exists even with no rows
		t.assignGroupIDs(nil, 1)
	}
	return t
}

// assignGroupIDs returns the group of each of rowCount rows.
func (t *aggregateTable) assignGroupIDs(keys []*column.Vector, rowCount int) []int32 {
	if !t.singleGroup {
		return t.insertGroups(keys, rowCount)
	}
	if t.groups.Len() == 0 && rowCount > 0 {
		t.insertGroups(keys, 1)
	}
	if len(t.zeros) < rowCount {
		t.zeros = make([]int32, rowCount)
	}
	return t.zeros[:rowCount]
}

func (t *aggregateTable) insertGroups(keys []*column.Vector, rowCount int) []int32 {
	ids, newRows := t.groups.Add(keys, rowCount)
	for part := 0; part < len(keys) && newRows != nil; part++ {
		v := normalizeZeros(keys[part].Take(newRows).Flat())
		t.keys[part] = append(t.keys[part], v)
		t.keyBytes += v.Size()
	}
	return ids
}

// normalizeZeros modifies v, because 0 and -0 are one group whichever came first.
func normalizeZeros(v *column.Vector) *column.Vector {
	for i, x := range v.Doubles {
		if x == 0 {
			v.Doubles[i] = math.Abs(x)
		}
	}
	return v
}

func (t *aggregateTable) countGroups() int {
	if t.groups == nil {
		return t.sortedGroupCount
	}
	return t.groups.Len()
}

// accumulate adds an input, whose group ids are below groupCount, to one call's accumulator.
func (t *aggregateTable) accumulate(call int, input aggregateInput, groupCount int) {
	if input.partial != nil {
		t.accumulators[call].Merge(input.partial[call], input.groupIDs, groupCount)
	} else {
		t.accumulators[call].Add(input.getGroupIDs(t.calls[call]), groupCount, input.args[call])
	}
}

// add adds an input to every accumulator.
func (t *aggregateTable) add(input aggregateInput) {
	input.groupIDs = t.assignGroupIDs(input.groupKeys, input.keyCount)
	for call := range t.calls {
		t.accumulate(call, input, t.groups.Len())
	}
}

// toInput returns t as an input of another table, which takes over its memory.
func (t *aggregateTable) toInput(rowCount int) aggregateInput {
	return aggregateInput{rowCount: rowCount, groupKeys: t.concatKeys(), keyCount: t.groups.Len(), partial: t.accumulators}
}

func (t *aggregateTable) measureAccumulators() (size int64) {
	for _, accumulator := range t.accumulators {
		size += accumulator.Size()
	}
	return size
}

// concatKeys returns each group's key, by id.
func (t *aggregateTable) concatKeys() []*column.Vector {
	keys := make([]*column.Vector, len(t.keys))
	for part, pieces := range t.keys {
		keys[part] = column.Concat(t.GroupBy[part].Type, pieces...)
	}
	return keys
}

// computeResults returns a row for each group, by id, with a field for each call.
func (t *aggregateTable) computeResults(c *Context, keys []*column.Vector) (*column.Batch, error) {
	b := &column.Batch{Len: t.countGroups(), Key: column.Columns(keys...), Fields: make([]*column.Column, len(t.calls))}
	return b, parallel.For(c.job, len(t.calls), func(i int) error {
		v, err := t.accumulators[i].Result(b.Len)
		if err != nil {
			return c.wrapRowError(t.calls[i].output, b, err)
		}
		b.Fields[i] = v.Column()
		return nil
	})
}
