package store

import (
	"slices"
	"sync"

	"edk/internal/column"
)

// An edit is what one row of a delta does to the base.
type edit struct {
	baseRow          int32 // the row of the base that has the key, or would follow it
	deltaRow         int32 // in the delta
	deletes, inserts bool  // whether the base's row goes, and whether the delta's comes
}

// A splice applies edits to each column of a base. It copies the ranges
// between them whole, which keeps a patched table nearly as quick to read as a fresh one.
type splice struct {
	edits []edit
	size  int            // of the result
	rows  func() []int32 // for each row of the result, its index in the base followed by the delta
}

func newSplice(edits []edit, base, delta int) *splice {
	s := &splice{edits: edits, size: base}
	for _, e := range edits {
		s.size += boolToInt(e.inserts) - boolToInt(e.deletes)
	}
	s.rows = sync.OnceValue(func() []int32 { return spliceValues(s, column.RowRange(0, base), column.RowRange(base, base+delta)) })
	return s
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (s *splice) spliceColumn(base, delta *column.Column) *column.Column {
	return column.Lazy(base.Type, s.size, column.LoadFunc(func() (*column.Vector, error) {
		pair, err := column.Vectors([]*column.Column{base, delta})
		if err != nil {
			return nil, err
		}
		return s.spliceVector(pair[0], pair[1]), nil
	}))
}

func (s *splice) spliceVector(base, delta *column.Vector) *column.Vector {
	out := &column.Vector{Type: base.Type, Len: s.size}
	switch kind := base.Type.Kind; {
	case kind.Nested() || base.Nanos != nil || delta.Nanos != nil:
		return column.Concat(base.Type, base, delta).Take(s.rows())
	case kind == column.Double:
		out.Doubles = spliceValues(s, base.Doubles, delta.Doubles)
	case kind == column.Decimal:
		out.Decimals = spliceValues(s, base.Decimals, delta.Decimals)
	case kind != column.String && kind != column.Bytes:
		out.Ints = spliceValues(s, base.Ints, delta.Ints)
	case base.Codes != nil && len(base.Offsets) <= base.Len/2:
		s.spliceCodes(out, base, delta)
	default:
		s.spliceText(out, base.Flat(), delta)
	}
	if len(base.Nulls)+len(delta.Nulls) > 0 {
		for i, row := range s.rows() {
			if from := int(row); from < base.Len && base.IsNull(from) || from >= base.Len && delta.IsNull(from-base.Len) {
				out.Nulls.Set(i)
			}
		}
	}
	return out
}

func spliceValues[T any](s *splice, base, delta []T) []T {
	out, next := make([]T, 0, s.size), int32(0)
	for _, e := range s.edits {
		if e.deletes != e.inserts { // a row that is only replaced moves no other
			out, next = append(out, base[next:e.baseRow]...), e.baseRow+int32(boolToInt(e.deletes))
			out = out[:len(out)+boolToInt(e.inserts)]
		}
	}
	out = append(out, base[next:]...)
	shift := 0
	for _, e := range s.edits {
		if e.inserts {
			out[int(e.baseRow)+shift] = delta[e.deltaRow]
		}
		shift += boolToInt(e.inserts) - boolToInt(e.deletes)
	}
	return out
}

// spliceCodes keeps the base's dictionary, and adds the delta's values to its end.
func (s *splice) spliceCodes(out, base, delta *column.Vector) {
	if delta.Codes == nil || len(delta.Offsets) > delta.Len {
		delta = delta.Flat()
	}
	entryCount, codes := int32(len(base.Offsets)-1), slices.Clone(delta.Codes)
	if delta.Codes == nil {
		codes = column.RowRange(0, delta.Len)
	}
	for i := range codes {
		codes[i] += entryCount
	}
	entries := column.Concat(base.Type, base.Entries(), delta.Entries())
	out.Codes, out.Offsets, out.Bytes = spliceValues(s, base.Codes, codes), entries.Offsets, entries.Bytes
}

func (s *splice) spliceText(out, base, delta *column.Vector) {
	size := int(base.Offsets[base.Len] - base.Offsets[0])
	for _, e := range s.edits {
		size += len(delta.Text(int(e.deltaRow)))
	}
	text, offsets, next := make([]byte, 0, size), make([]uint32, 1, s.size+1), int32(0)
	keep := func(to int32) {
		start := base.Offsets[next]
		shift := uint32(len(text)) - start
		for _, end := range base.Offsets[next+1 : to+1] {
			offsets = append(offsets, end+shift)
		}
		text = append(text, base.Bytes[start:base.Offsets[to]]...)
	}
	for _, e := range s.edits {
		if keep(e.baseRow); e.inserts {
			text = append(text, delta.Text(int(e.deltaRow))...)
			offsets = append(offsets, uint32(len(text)))
		}
		next = e.baseRow + int32(boolToInt(e.deletes))
	}
	keep(int32(base.Len))
	out.Offsets, out.Bytes = offsets, text
}
