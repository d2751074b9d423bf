package exec

import (
	"slices"
	"sync"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A joinHashTable is a join's secondary input, grouped by its keys.
type joinHashTable struct {
	rows *column.Batch
	keys []*column.Vector
	// nullSafeParts is the number of leading keys in which null equals null.
	nullSafeParts int

	// ints, if not nil, replaces the hash table for one key of dense ints. A value's group is
	// its rank or, if each row is its own group and they are not in order, rowsByRank[rank].
	ints       *column.IntSet
	rowsByRank []int32

	// ascending says that the keys are sorted and unique. Sorted probes are then
	// merged with them, and the hash table is built only if an unsorted one comes.
	ascending  bool
	getGroups  func() *column.GroupTable
	groupCount int     // set with groupIDs
	groupIDs   []int32 // each row's group; nil if each row is its own

	// Group g is members[starts[g]:starts[g+1]]; both are nil if each row is its own group.
	members, starts []int32
}

// buildHashTable materializes the secondary input of n, and also returns the values of extra for its rows.
func (c *Context) buildHashTable(stream column.BatchStream, n *logical.Node, spec *logical.JoinSpec, extra ...*logical.Expr) (*joinHashTable, []*column.Vector, error) {
	keys := spec.Keys[logical.Secondary]
	m, err := c.materialize(stream, slices.Concat(keys, extra))
	if err != nil {
		return nil, nil, err
	}
	rowCount := m.rowCount
	t := &joinHashTable{keys: m.values[:len(keys)], nullSafeParts: spec.CountNullSafeKeys()}
	// Far fewer rows than will probe them are better stored once than copied into each output batch.
	shared := 0 < rowCount && rowCount <= c.largestInput/2
	t.rows = column.ChainBatches(append(m.batches, column.Empty(n.Inputs[logical.Secondary].Schema))...).Map(rowCount, func(parts *column.Column) *column.Column {
		concatenated := column.Lazy(parts.Type, rowCount, column.LoadFunc(sync.OnceValues(parts.Vector))) // which then frees the parts
		concatenated.Shared = shared
		return concatenated
	})
	_, t.ascending = column.Sorted(t.keys, rowCount)
	t.ascending = t.ascending && len(keys) > 0
	if t.indexInts() {
		return t, m.values[len(keys):], nil
	}
	t.getGroups = sync.OnceValue(func() *column.GroupTable {
		groups := column.NewGroupTable()
		if ids, _ := groups.Add(t.keys, rowCount); groups.Len() < rowCount {
			t.groupIDs, t.groupCount = ids, groups.Len()
		}
		return groups
	})
	if !t.ascending {
		t.getGroups()
	}
	return t, m.values[len(keys):], nil
}

// indexInts sets t.ints, and reports whether the keys allow that.
func (t *joinHashTable) indexInts() bool {
	if len(t.keys) != 1 || t.nullSafeParts > 0 && t.keys[0].Nulls.Count() > 0 {
		return false
	}
	v := t.keys[0]
	if t.ints = column.NewIntSet(v); t.ints == nil {
		return false
	}
	switch t.ints.IndexRanks(); {
	case t.ints.Len() < v.Len:
		t.groupIDs, t.groupCount = t.ints.FindRanks(v), t.ints.Len()+1
		for row := range v.Nulls.All() { // a last group, which no probe finds
			t.groupIDs[row] = int32(t.ints.Len())
		}
	case !t.ascending:
		t.rowsByRank = make([]int32, v.Len)
		for row, rank := range t.ints.FindRanks(v) {
			t.rowsByRank[rank] = int32(row)
		}
	}
	return true
}

// sortMembers lists each group's rows in the order of by, and then in key order.
func (t *joinHashTable) sortMembers(c *Context, by ...*column.Vector) {
	if t.groupIDs != nil {
		t.members, t.starts = column.SortWithinGroups(c.job, t.groupIDs, t.groupCount, by, nil)
	}
}

// getMemberRange returns the indexes, for getMember, of a group's rows. Group -1 has none.
func (t *joinHashTable) getMemberRange(group int32) (from, to int) {
	switch {
	case group < 0:
		return 0, 0
	case t.starts == nil:
		return int(group), int(group) + 1
	}
	return int(t.starts[group]), int(t.starts[group+1])
}

func (t *joinHashTable) getMember(index int) int32 {
	if t.members == nil {
		return int32(index)
	}
	return t.members[index]
}

// probe returns the group that each of rowCount rows matches, or -1.
func (t *joinHashTable) probe(keys []*column.Vector, rowCount int) (groups []int32) {
	if t.ints != nil {
		groups = t.ints.FindRanks(keys[0])
		for i := 0; i < len(groups) && t.rowsByRank != nil; i++ {
			groups[i] = t.rowsByRank[max(groups[i], 0)] | groups[i]>>31
		}
		return groups
	}
	if sorted, _ := column.Sorted(keys, rowCount); sorted && t.ascending {
		groups = column.Merge(t.keys, keys)
	} else {
		groups = t.getGroups().Find(keys, rowCount)
	}
	for _, v := range keys[t.nullSafeParts:] {
		for row := range v.Nulls.All() {
			groups[row] = -1
		}
	}
	return groups
}

// withBuildSide returns join as it is or, with HashPrimary, preceded by a hash
// table of the primary keys that the secondary input streams through.
func withBuildSide(n *logical.Node, spec *logical.JoinSpec, join operator) operator {
	if !spec.HashPrimary {
		return join
	}
	buffer := inputBuffer{node: n, input: logical.Primary, fields: n.InputFields(logical.Primary), rowOverhead: indexOverhead}
	return buffer.withRuntimeFilters(spec).withSpillFallback(func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			primary, err := c.materialize(inputs[logical.Primary], spec.Keys[logical.Primary])
			if err != nil {
				return nil, err
			}
			groups := column.NewGroupTable()
			groups.Add(primary.values, primary.rowCount)
			matching := mapBatches(keepInputFields(inputs[logical.Secondary], n, logical.Secondary), func(b *column.Batch) (*column.Batch, error) {
				return c.LoadRowsInGroups(b, len(b.Fields), spec.Keys[logical.Secondary], groups)
			})
			return join(c.withoutSharing(), []column.BatchStream{column.NewStream(primary.batches...), matching}), nil
		})
	}, join)
}

// LoadRowsInGroups returns the rows of b for which keys give one of groups, with
// their first width fields. The result retains nothing else of b.
func (c *Context) LoadRowsInGroups(b *column.Batch, width int, keys []*logical.Expr, groups *column.GroupTable) (*column.Batch, error) {
	values, err := c.EvaluateVectors(keys, b)
	if err != nil {
		return nil, err
	}
	ids := groups.Find(values, b.Len)
	rows := buildSelection(b.Len, func(row int) bool { return ids[row] >= 0 })
	b = withFields(b, b.Fields[:width])
	if len(rows) == 0 {
		return b.Map(0, func(c *column.Column) *column.Column { return column.New(c.Type, 0).Column() }), nil
	}
	b, _, err = b.Take(rows).Load()
	return b, err
}
