package column

import "slices"

// RowRange returns the row indexes in [from, to).
func RowRange(from, to int) []int32 {
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return rows
}

// Gather returns values[i] for each i in indexes, none of which may be -1.
func Gather[T any, P int | int32](values []T, indexes []P) []T {
	gathered := make([]T, len(indexes))
	for i, index := range indexes {
		gathered[i] = values[index]
	}
	return gathered
}

// DropNullRows removes from rows, in place, those at which v is null.
func (v *Vector) DropNullRows(rows []int32) []int32 {
	if len(v.Nulls) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return v.IsNull(int(row)) })
}
