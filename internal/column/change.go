package column

import "slices"

// A Change is the difference between two states of a collection with one schema. Before holds the old values
// of removed and updated rows, and After the new values of added and updated rows, each in key order.
type Change struct {
	Before, After *Batch
}

// Empty reports whether nothing changed.
func (c Change) Empty() bool { return c.Before.Len == 0 && c.After.Len == 0 }

// Align gives, for each key in either side, its row in Before and in After, or -1.
func (c Change) Align() (before, after []int32, err error) {
	if len(c.Before.Key) == 0 { // a plain value has at most one row
		if c.Empty() {
			return nil, nil, nil
		}
		return []int32{int32(c.Before.Len) - 1}, []int32{int32(c.After.Len) - 1}, nil
	}
	a, err := Vectors(c.Before.Key)
	if err != nil {
		return nil, nil, err
	}
	b, err := Vectors(c.After.Key)
	if err != nil {
		return nil, nil, err
	}
	before, after = Align(a, b)
	return before, after, nil
}

// Count returns how many rows were added, changed and removed.
func (c Change) Count() (added, changed, removed int, err error) {
	keys, _, err := c.Align()
	changed = c.Before.Len + c.After.Len - len(keys)
	return c.After.Len - changed, changed, c.Before.Len - changed, err
}

// Trim drops the rows that are identical on both sides. It ignores pruned
// columns, and stops reading columns once every row is known to differ.
func (c Change) Trim() (Change, error) {
	before, after, err := c.Align()
	if err != nil {
		return Change{}, err
	}
	var unchanged []int
	for k := range before {
		if before[k] >= 0 && after[k] >= 0 {
			unchanged = append(unchanged, k)
		}
	}
	beforeColumns, afterColumns := c.Before.All(), c.After.All()
	for i := 0; i < len(beforeColumns) && len(unchanged) > 0; i++ {
		if beforeColumns[i] == Pruned || afterColumns[i] == Pruned {
			continue
		}
		pair, err := Vectors([]*Column{beforeColumns[i], afterColumns[i]})
		if err != nil {
			return Change{}, err
		}
		unchanged = slices.DeleteFunc(unchanged, func(k int) bool {
			return !Identical(pair[0], int(before[k]), pair[1], int(after[k]))
		})
	}
	for _, k := range unchanged {
		before[k], after[k] = -1, -1
	}
	absent := func(row int32) bool { return row < 0 }
	return Change{c.Before.Take(slices.DeleteFunc(before, absent)), c.After.Take(slices.DeleteFunc(after, absent))}, nil
}

// Apply returns rows, which are in key order, without Before's keys and with After's rows.
func (c Change) Apply(rows *Batch) (*Batch, error) {
	if c.Empty() {
		return rows, nil
	}
	rowIndexes, removedRows, err := Change{rows, c.Before}.Align()
	if err != nil {
		return nil, err
	}
	kept := rowIndexes[:0]
	for k, row := range rowIndexes {
		if removedRows[k] < 0 {
			kept = append(kept, row)
		}
	}
	rows = rows.Take(kept)
	merged, added, err := Change{rows, c.After}.Align()
	if err != nil {
		return nil, err
	}
	for k, row := range added {
		if row >= 0 {
			merged[k] = int32(rows.Len) + row
		}
	}
	return ChainBatches(rows, c.After).Take(merged), nil
}

// Reverse returns the change that undoes c.
func (c Change) Reverse() Change { return Change{c.After, c.Before} }
