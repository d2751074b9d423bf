package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A groupSet is distinct tuples of values, with dense ids.
type groupSet struct {
	table *column.GroupTable
	keys  []*column.Vector // by id
}

func newGroupSet(exprs []*logical.Expr) *groupSet {
	s := &groupSet{table: column.NewGroupTable()}
	for _, e := range exprs {
		s.keys = append(s.keys, column.New(e.Type, 0))
	}
	return s
}

func (s *groupSet) len() int { return s.table.Len() }

// add returns the id of each of rowCount tuples.
func (s *groupSet) add(keys []*column.Vector, rowCount int) []int32 {
	ids, newRows := s.table.Add(keys, rowCount)
	for part := 0; part < len(keys) && len(newRows) > 0; part++ {
		s.keys[part] = column.Concat(keys[part].Type, s.keys[part], keys[part].Take(newRows))
	}
	return ids
}

// newGroupSetOf returns the distinct tuples among rowCount.
func newGroupSetOf(keys []*column.Vector, rowCount int) *groupSet {
	s := &groupSet{table: column.NewGroupTable()}
	_, newRows := s.table.Add(keys, rowCount)
	s.keys = column.TakeAll(keys, newRows)
	return s
}

// project returns the distinct values of the listed parts.
func (s *groupSet) project(parts []int) *groupSet {
	if len(parts) == len(s.keys) && slices.IsSorted(parts) {
		return s
	}
	return newGroupSetOf(column.Gather(s.keys, parts), s.len())
}

// dropNulls returns the tuples that have no null from part first on.
func (s *groupSet) dropNulls(first int) *groupSet {
	var nulls column.Bitmap
	for _, v := range s.keys[first:] {
		nulls = nulls.Or(v.Nulls)
	}
	if nulls.Count() == 0 {
		return s
	}
	rows := selectRows(s.len(), func(row int) bool { return !nulls.Has(row) })
	return newGroupSetOf(column.TakeAll(s.keys, rows), len(rows))
}

func (s *groupSet) sortKeys() []*column.Vector {
	return column.TakeAll(s.keys, column.SortIndices(s.keys, nil, s.len(), 1))
}

// addGroups adds the groups that exprs give for each of batches.
func (u *updater) addGroups(s *groupSet, exprs []*logical.Expr, batches ...*column.Batch) error {
	for _, b := range batches {
		if b.Len == 0 {
			continue
		}
		keys, err := u.exec.EvaluateVectors(exprs, b)
		if err != nil {
			return err
		}
		s.add(keys, b.Len)
	}
	return nil
}

// collectGroups returns the groups that exprs give for batches.
func (u *updater) collectGroups(exprs []*logical.Expr, batches ...*column.Batch) (*groupSet, error) {
	s := newGroupSet(exprs)
	return s, u.addGroups(s, exprs, batches...)
}

// findGroups returns the id in s of each row's group, or -1.
func (u *updater) findGroups(s *groupSet, exprs []*logical.Expr, b *column.Batch) ([]int32, error) {
	keys, err := u.exec.EvaluateVectors(exprs, b)
	if err != nil {
		return nil, err
	}
	return s.table.Find(keys, b.Len), nil
}

// keepGroups returns the rows of b for which exprs give one of groups.
func (u *updater) keepGroups(b *column.Batch, exprs []*logical.Expr, groups *groupSet) (*column.Batch, error) {
	ids, err := u.findGroups(groups, exprs, b)
	if err != nil {
		return nil, err
	}
	return b.Take(selectRows(b.Len, func(row int) bool { return ids[row] >= 0 })), nil
}

func selectRows(rowCount int, keep func(row int) bool) (rows []int32) {
	for row := range rowCount {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
