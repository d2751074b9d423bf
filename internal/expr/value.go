package expr

import "edk/internal/column"

// A value is what a node computes: a row for each of the frame's, or a single
// row that is broadcast to them all. It may be a selection from a vector, not yet
// gathered, so that indexing a list or an input never copies all of it.
type value struct {
	v    *column.Vector
	rows []int32 // -1 is null; nil for v as it is
}

func nullOf(t column.Type) value { return value{v: column.Nulls(t, 1)} }

func (x value) len() int {
	if x.rows != nil {
		return len(x.rows)
	}
	return x.v.Len
}

// at returns the row of x.v that holds row i, or -1 for a null.
func (x value) at(i int) int {
	if x.len() == 1 {
		i = 0
	}
	if x.rows != nil {
		i = int(x.rows[i])
	}
	if i < 0 || x.v.IsNull(i) {
		return -1
	}
	return i
}

// nullRows returns the indexes of the null rows. x has n rows, or one that is broadcast.
func (x value) nullRows(n int) []int32 {
	if x.rows == nil && (x.v.Len == n || len(x.v.Nulls) == 0) {
		rows := make([]int32, 0, x.v.Nulls.Count())
		for i := range x.v.Nulls.All() {
			rows = append(rows, int32(i))
		}
		return rows
	}
	rows, count := make([]int32, n), 0
	for i := range rows {
		rows[count] = int32(i)
		count += int(toBit(x.at(i) < 0))
	}
	return rows[:count]
}

// selectRows returns the given rows of x, or all of them for nil.
func (x value) selectRows(rows []int32) value {
	switch {
	case rows == nil || x.len() == 1:
		return x
	case x.rows == nil:
		return value{x.v, rows}
	}
	return value{x.v, compose(x.rows, rows)}
}

// compose returns outer[inner[i]], where a nil inner takes every row.
func compose(outer, inner []int32) []int32 {
	if inner == nil {
		return outer
	}
	rows := make([]int32, len(inner))
	for i, row := range inner {
		rows[i] = outer[row]
	}
	return rows
}

// width returns how many rows an operation on those values has to compute.
func width(values []value) int {
	n := 1
	for _, x := range values {
		n = max(n, x.len())
	}
	return n
}

// gather materializes x's selection, and charges its payload against the limit.
func (f *frame) gather(x value) *column.Vector {
	if !f.chargeCost(1, x.payloadSize()) {
		return column.Nulls(x.v.Type, x.len())
	}
	if x.rows == nil {
		return x.v
	}
	return x.v.Take(x.rows)
}

// gatherBroadcast is gather, with a single row repeated n times.
func (f *frame) gatherBroadcast(x value, n int) *column.Vector {
	v := f.gather(x)
	if v.Len == n {
		return v
	}
	if !f.chargeCost(n, sizeOfRows(v, 0, 1)) {
		return column.Nulls(v.Type, n)
	}
	return v.Repeat(0, n)
}

// payloadSize returns the bytes of the text, items or fields inside x's rows.
func (x value) payloadSize() (size int) {
	switch {
	case x.v.Offsets == nil && x.v.Children == nil:
		return 0
	case x.rows == nil:
		return payloadSize(x.v)
	}
	for _, row := range x.rows {
		if row >= 0 && size <= maxResultBytes {
			size += sizeOfRows(x.v, int(row), int(row)+1) - valueCost
		}
	}
	return size
}

func payloadSize(v *column.Vector) int { return sizeOfRows(v, 0, v.Len) - valueCost*v.Len }

// sizeOfRows returns the bytes of some rows of v, the same however they are encoded.
func sizeOfRows(v *column.Vector, from, to int) int {
	size := valueCost * (to - from)
	switch {
	case v.Codes != nil:
		for _, e := range v.Codes[from:to] {
			size += int(v.Offsets[e+1] - v.Offsets[e])
		}
	case v.Offsets != nil:
		if from, to = int(v.Offsets[from]), int(v.Offsets[to]); v.Children == nil {
			size += to - from
		}
	}
	for _, child := range v.Children {
		size += sizeOfRows(child, from, to)
	}
	return size
}

func toBit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
