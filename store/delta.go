package store

import (
	"slices"

	"edk/internal/column"
)

// A delta is a batch with one more field, which says of each key whether it had
// a row before the delta and whether it has one after. A removed row's fields are null.
const (
	existsAfter = 1 << iota
	existsBefore
)

func (s layout) deltaLayout() layout {
	return layout{append(slices.Clip(s.types), column.Int.Type()), s.keyCount}
}

func withStates(rows *column.Batch, states []int64) *column.Batch {
	fields := append(slices.Clip(rows.Fields), column.OfInts(column.Int, states...).Column())
	return &column.Batch{Len: rows.Len, Key: rows.Key, Fields: fields}
}

// splitDelta splits a delta into its rows, their keys and their states.
func splitDelta(delta *column.Batch) (rows *column.Batch, keys []*column.Vector, states []int64, err error) {
	last := len(delta.Fields) - 1
	v, err := delta.Fields[last].Vector()
	if err != nil {
		return nil, nil, nil, err
	}
	keys, err = column.Vectors(delta.Key)
	return &column.Batch{Len: delta.Len, Key: delta.Key, Fields: delta.Fields[:last]}, keys, v.Ints, err
}

// countNetRows returns the rows that a delta adds, less those it removes.
func countNetRows(delta *column.Batch) (rows int, err error) {
	states, err := delta.Fields[len(delta.Fields)-1].Vector()
	if err != nil {
		return 0, err
	}
	for _, state := range states.Ints {
		rows += int(state&existsAfter - state/existsBefore)
	}
	return rows, nil
}

// buildDelta returns the delta that makes a change, having read only its keys.
func buildDelta(c column.Change) (*column.Batch, error) {
	before, after, err := c.Align()
	if err != nil {
		return nil, err
	}
	states, keys := make([]int64, len(before)), slices.Clone(after)
	for i := range states {
		if before[i] >= 0 {
			states[i] = existsBefore
		}
		if after[i] >= 0 {
			states[i] |= existsAfter
		} else {
			keys[i] = int32(c.After.Len) + before[i]
		}
	}
	rows := c.After.Take(after)
	if len(after) > c.After.Len {
		rows = &column.Batch{Len: rows.Len, Key: column.ChainBatches(keysOf(c.After), keysOf(c.Before)).Take(keys).Key, Fields: rows.Fields}
	}
	return withStates(rows, states), nil
}

func keysOf(b *column.Batch) *column.Batch { return &column.Batch{Len: b.Len, Key: b.Key} }

// mergeDeltas returns the one delta that does what several do, the oldest first.
func mergeDeltas(s layout, deltas []*column.Batch) (*column.Batch, error) {
	switch len(deltas) {
	case 0:
		return s.emptyBatch(), nil
	case 1:
		return deltas[0], nil
	}
	all, keys, states, err := splitDelta(column.ChainBatches(deltas...))
	if err != nil {
		return nil, err
	}
	order := column.SortIndices(keys, nil, all.Len, 1)
	rows, merged := order[:0], make([]int64, 0, all.Len)
	for i := 0; i < len(order); i++ {
		oldest := order[i]
		for i+1 < len(order) && column.CompareRows(keys, int(oldest), keys, int(order[i+1])) == 0 {
			i++
		}
		if state := states[oldest]&existsBefore | states[order[i]]&existsAfter; state != 0 {
			rows, merged = append(rows, order[i]), append(merged, state)
		}
	}
	return withStates(all.Take(rows), merged), nil
}

// applyDeltas returns base as the deltas leave it, with only its keys read.
func applyDeltas(s layout, base *column.Batch, deltas []*column.Batch) (*column.Batch, error) {
	if len(deltas) == 0 {
		return base, nil
	}
	delta, err := mergeDeltas(s.deltaLayout(), deltas)
	if err != nil {
		return nil, err
	}
	changed, keys, states, err := splitDelta(delta)
	if err != nil {
		return nil, err
	}
	own, err := column.Vectors(base.Key)
	if err != nil {
		return nil, err
	}
	edits, next := make([]edit, len(states)), 0
	for i, state := range states {
		at, found := findKey(own, next, keys, i)
		edits[i], next = edit{int32(at), int32(i), found, state&existsAfter != 0}, at+boolToInt(found)
	}
	splice, all, deltaColumns := newSplice(edits, base.Len, delta.Len), base.All(), changed.All()
	for i, c := range all {
		if k := slices.Index(base.Key, c); k >= 0 && k < i && deltaColumns[k] == deltaColumns[i] {
			all[i] = all[k]
		} else {
			all[i] = splice.spliceColumn(c, deltaColumns[i])
		}
	}
	return s.newBatch(splice.size, all), nil
}

// findKey finds the first of the sorted, unique tuples, from the given one on, that is
// not before row i of keys, and says whether it is equal. It is quick when that is near.
func findKey(sorted []*column.Vector, from int, keys []*column.Vector, i int) (at int, found bool) {
	n := sorted[0].Len
	if a, b := sorted[0], keys[0]; len(sorted) == 1 && a.Type.Kind == column.Int && len(a.Nulls)+len(b.Nulls) == 0 {
		// Ints that ascend strictly are no further apart in rows than in value, and are often exactly so.
		rest, key := a.Ints[from:], b.Ints[i]
		if len(rest) > 0 && key >= rest[0] && uint64(key-rest[0]) < uint64(len(rest)) {
			if rest = rest[:key-rest[0]+1]; rest[len(rest)-1] == key {
				return from + len(rest) - 1, true
			}
		}
		at, found = slices.BinarySearch(rest, key)
		return from + at, found
	}
	at = column.Gallop(from, n, func(row int) bool { return column.CompareRows(sorted, row, keys, i) >= 0 })
	return at, at < n && column.CompareRows(sorted, at, keys, i) == 0
}
