package column

import (
	"math"
	"slices"
	"unsafe"

	"edk/internal/decimal"
	"edk/internal/kernel"
)

// A Vector is Len values of one type. Its creator may append to it or fill its slices; once passed to other
// code, it is shared and immutable. A scalar is a vector of one row.
//
// A null row's slot holds an arbitrary value that is safe to read.
type Vector struct {
	Type  Type
	Len   int
	Nulls Bitmap // empty when no row is null

	// Ints holds ints, bools (0 or 1), dates (days since 1970), timestamps
	// (microseconds since 1970), durations (nanoseconds) and the null type (0).
	Ints     []int64
	Nanos    []int16 // a timestamp's sub-microsecond part, 0 to 999; nil when all are 0
	Doubles  []float64
	Decimals []decimal.Int

	// Entry e of a string or bytes vector is Bytes[Offsets[e]:Offsets[e+1]], and
	// that of a list or map is the same range of each child. Offsets[0] need not be 0.
	Offsets []uint32
	Bytes   []byte
	// Codes, for strings and bytes only, gives each row's entry. When it is nil,
	// row i is entry i. Entries may repeat or go unused.
	Codes []int32

	// Children follow Type.Fields. A struct's have Len rows each. A map's
	// entries are in key order, with no null or repeated key.
	Children []*Vector
}

// New returns an empty vector with capacity for n rows.
func New(t Type, n int) *Vector {
	v := &Vector{Type: t}
	switch t.Kind {
	case Double:
		v.Doubles = make([]float64, 0, n)
	case Decimal:
		v.Decimals = make([]decimal.Int, 0, n)
	case String, Bytes, List, Map:
		v.Offsets = make([]uint32, 1, n+1)
	case Struct:
	default:
		v.Ints = make([]int64, 0, n)
	}
	for _, f := range t.Fields {
		v.Children = append(v.Children, New(f.Type, n))
	}
	return v
}

// OfInts wraps values of a kind that Ints holds.
func OfInts(k Kind, values ...int64) *Vector {
	return &Vector{Type: k.Type(), Len: len(values), Ints: values}
}

// OfDoubles wraps doubles.
func OfDoubles(values ...float64) *Vector {
	return &Vector{Type: Double.Type(), Len: len(values), Doubles: values}
}

// OfStrings copies strings into a vector.
func OfStrings(values ...string) *Vector {
	v := New(String.Type(), len(values))
	for _, s := range values {
		v.AppendString(s)
	}
	return v
}

// Sequence returns the n consecutive ints that start at first.
func Sequence(first int64, n int) *Vector {
	ints := make([]int64, n)
	for i := range ints {
		ints[i] = first + int64(i)
	}
	return OfInts(Int, ints...)
}

// Nulls returns n nulls of type t.
func Nulls(t Type, n int) *Vector {
	v := New(t, n)
	v.Len, v.Nulls = n, Bitmap(slices.Repeat([]uint64{math.MaxUint64}, (n+63)/64)).slice(0, n)
	v.Ints, v.Doubles, v.Decimals, v.Offsets = extendToCapacity(v.Ints), extendToCapacity(v.Doubles), extendToCapacity(v.Decimals), extendToCapacity(v.Offsets)
	for i, f := range t.Fields {
		if t.Kind == Struct {
			v.Children[i] = Nulls(f.Type, n)
		}
	}
	return v
}

func extendToCapacity[T any](values []T) []T { return values[:cap(values)] }

// IsNull reports whether row i is null.
func (v *Vector) IsNull(i int) bool { return v.Nulls.Has(i) }

// True reports whether row i of a bool vector is true, and so not null.
func (v *Vector) True(i int) bool { return v.Ints[i] != 0 && !v.Nulls.Has(i) }

// TrueRows lists the rows of a bool vector that are true.
func (v *Vector) TrueRows() []int32 {
	if !slices.Contains(v.Ints, 1) {
		return []int32{}
	}
	rows := kernel.ListTrue(kernel.Allocate[int32](v.Len), v.Ints)
	if len(v.Nulls) == 0 {
		return rows
	}
	n := 0
	for _, row := range rows {
		rows[n] = row
		n += boolToInt(!v.Nulls.Has(int(row)))
	}
	return rows[:n]
}

// Text returns row i of a string or bytes vector, without copying.
func (v *Vector) Text(i int) []byte {
	if v.Codes != nil {
		i = int(v.Codes[i])
	}
	return v.Bytes[v.Offsets[i]:v.Offsets[i+1]]
}

// Str is Text as a string. It shares the vector's bytes, which never change.
func (v *Vector) Str(i int) string {
	b := v.Text(i)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Nano returns the sub-microsecond part of timestamp i, in nanoseconds.
func (v *Vector) Nano(i int) int16 {
	if v.Nanos == nil {
		return 0
	}
	return v.Nanos[i]
}

// Range returns the rows of the children that make up list or map i.
func (v *Vector) Range(i int) (from, to int) { return int(v.Offsets[i]), int(v.Offsets[i+1]) }

// Entries returns the dictionary that v.Codes indexes.
func (v *Vector) Entries() *Vector {
	return &Vector{Type: v.Type, Len: len(v.Offsets) - 1, Offsets: v.Offsets, Bytes: v.Bytes}
}

// Size estimates the bytes that v's rows hold in memory.
func (v *Vector) Size() int64 {
	size := int64(8*(len(v.Nulls)+len(v.Ints)+len(v.Doubles)) + 2*len(v.Nanos) + 16*len(v.Decimals) + 4*len(v.Codes))
	from, to := 0, v.Len
	if entries := len(v.Offsets) - 1; entries > 0 {
		from, to = int(v.Offsets[0]), int(v.Offsets[entries])
		if v.Children == nil {
			// A dictionary-encoded vector is charged for at most one entry per row.
			size += int64(to-from+4*entries) * int64(min(v.Len, entries)) / int64(entries)
		}
	}
	for _, c := range v.Children {
		size += c.Size() * int64(to-from) / int64(max(c.Len, 1))
	}
	return size
}

// Slice returns the rows in [from, to), sharing v's memory.
func (v *Vector) Slice(from, to int) *Vector {
	if from == 0 && to == v.Len {
		return v
	}
	s := *v
	s.Len, s.Nulls = to-from, v.Nulls.slice(from, to)
	s.Ints, s.Nanos = sliceOrNil(v.Ints, from, to), sliceOrNil(v.Nanos, from, to)
	s.Doubles, s.Decimals = sliceOrNil(v.Doubles, from, to), sliceOrNil(v.Decimals, from, to)
	if s.Codes = sliceOrNil(v.Codes, from, to); v.Codes == nil {
		s.Offsets = sliceOrNil(v.Offsets, from, to+1)
	}
	if v.Type.Kind == Struct {
		s.Children = slices.Clone(v.Children)
		for i, c := range s.Children {
			s.Children[i] = c.Slice(from, to)
		}
	}
	return &s
}

func sliceOrNil[T any](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to:to]
}

// WithNulls returns v with the rows in nulls also set to null.
func (v *Vector) WithNulls(nulls Bitmap) *Vector {
	if len(nulls) == 0 {
		return v
	}
	w := *v
	w.Nulls = v.Nulls.Or(nulls)
	return &w
}

// Field returns field i of a struct vector, null wherever the struct is.
func (v *Vector) Field(i int) *Vector { return v.Children[i].WithNulls(v.Nulls) }
