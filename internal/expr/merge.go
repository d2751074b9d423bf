package expr

import (
	"slices"
	"unsafe"

	"edk/internal/kernel"

	"edk/internal/column"
)

// A partialValue is a value for some of a frame's rows, or for all of them if rows is nil.
type partialValue struct {
	value
	rows []int32
}

// merge returns overlay at its rows, and base at the others.
func (f *frame) merge(base, overlay partialValue) value {
	a, b := f.gather(base.value), f.gather(overlay.value)
	if rawWords(a) != nil && rawWords(b) != nil {
		out := make([]int64, f.n)
		return fromRawWords(a.Type, out, scatter(out, scatter(out, nil, a, base.rows), b, overlay.rows))
	}
	rows := make([]int32, f.n)
	setIndexes(rows, 0, a, base.rows)
	setIndexes(rows, int32(a.Len), b, overlay.rows)
	return value{column.Concat(a.Type, a, b), rows}
}

// setIndexes sets the given rows of out to the indexes of v's rows, offset by start.
func setIndexes(out []int32, start int32, v *column.Vector, rows []int32) {
	stride := int32(toBit(v.Len > 1))
	if rows == nil {
		for i := range out {
			out[i] = start + int32(i)*stride
		}
	}
	for i, row := range rows {
		out[row] = start + int32(i)*stride
	}
}

// scatter writes v to some rows of out, and returns out's nulls, which it may change in place.
func scatter(out []int64, nulls column.Bitmap, v *column.Vector, rows []int32) column.Bitmap {
	values, stride := rawWords(v), int(toBit(v.Len > 1))
	if rows == nil {
		v = broadcast(v, len(out))
		copy(out, rawWords(v))
		return slices.Clone(v.Nulls)
	}
	for i, row := range rows {
		out[row] = values[i*stride]
		if w := int(row >> 6); w < len(nulls) {
			nulls[w] &^= 1 << (row & 63)
		}
	}
	if len(v.Nulls) > 0 {
		for i := range broadcast(v, len(rows)).Nulls.All() {
			nulls.Set(int(rows[i]))
		}
	}
	return nulls
}

// broadcast returns v, which has n rows or one, with n.
func broadcast(v *column.Vector, n int) *column.Vector {
	if v.Len == n {
		return v
	}
	return v.Repeat(0, n)
}

// blend chooses between values that were computed for every row.
func (f *frame) blend(test, a, b *column.Vector) value {
	as, bs := rawWords(a), rawWords(b)
	if as == nil || bs == nil {
		strideA, strideB := int(toBit(a.Len > 1)), int(toBit(b.Len > 1))
		rows := make([]int32, f.n)
		for i, yes := range test.Ints[:f.n] {
			inA, inB := i*strideA, a.Len+i*strideB
			rows[i] = int32(inB + (inA-inB)&-int(yes&1&^toBit(test.IsNull(i))))
		}
		return value{column.Concat(a.Type, a, b), rows}
	}
	nulls := make(column.Bitmap, (f.n+63)/64)
	chosen := make(column.Bitmap, len(nulls))
	for w := range chosen {
		tests := test.Ints[64*w : min(64*w+64, f.n)]
		yes := kernel.PackBits(tests) &^ nullWord(test, w)
		chosen[w], nulls[w] = yes, (yes&nullWord(a, w)|^yes&nullWord(b, w))&(1<<len(tests)-1)
	}
	if a.Len == 1 && a.IsNull(0) && b.Len == f.n { // as in nullIf
		return fromRawWords(a.Type, bs, nulls)
	}
	out := make([]int64, f.n)
	kernel.Blend(out, chosen, as[:a.Len], bs[:b.Len])
	return fromRawWords(a.Type, out, nulls)
}

// nullWord returns word w of v's null bitmap, broadcasting a single row.
func nullWord(v *column.Vector, w int) uint64 {
	if v.Len == 1 {
		return uint64(-toBit(v.IsNull(0)))
	} else if w < len(v.Nulls) {
		return v.Nulls[w]
	}
	return 0
}

// rawWords returns v's values as their bits if each is 8 bytes, and otherwise nil.
func rawWords(v *column.Vector) []int64 {
	if v.Type.Kind == column.Double {
		return *(*[]int64)(unsafe.Pointer(&v.Doubles))
	} else if v.Nanos != nil {
		return nil
	}
	return v.Ints
}

func fromRawWords(t column.Type, values []int64, nulls column.Bitmap) value {
	v := &column.Vector{Type: t, Len: len(values), Ints: values}
	if t.Kind == column.Double {
		v.Ints, v.Doubles = nil, *(*[]float64)(unsafe.Pointer(&values))
	}
	if nulls.Count() > 0 {
		v.Nulls = nulls
	}
	return value{v: v}
}
