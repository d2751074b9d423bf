package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
)

// Compare orders a[i] and b[j], whose types unify: null first, numbers by exact
// value with -0 equal to 0 and NaN last, text by bytes, a date as its UTC midnight.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if x, y := a.IsNull(i), b.IsNull(j); x || y {
		return boolToInt(y) - boolToInt(x)
	}
	if a.Type.Kind != b.Type.Kind || a.Type.Scale != b.Type.Scale {
		return compareMixedTypes(a, i, b, j)
	}
	switch a.Type.Kind {
	case Double:
		return cmp.Compare(toOrderedBits(a.Doubles[i]), toOrderedBits(b.Doubles[j]))
	case Decimal:
		return a.Decimals[i].Cmp(b.Decimals[j])
	case String, Bytes:
		return bytes.Compare(a.Text(i), b.Text(j))
	case List, Map, Struct:
		x, xEnd := a.childRows(i)
		y, yEnd := b.childRows(j)
		for ; x < xEnd && y < yEnd; x, y = x+1, y+1 {
			if c := CompareRows(a.Children, x, b.Children, y); c != 0 {
				return c
			}
		}
		return cmp.Compare(xEnd-x, yEnd-y)
	default:
		if c := cmp.Compare(a.Ints[i], b.Ints[j]); c != 0 {
			return c
		}
		return cmp.Compare(a.Nano(i), b.Nano(j))
	}
}

// CompareRows orders row i of a and row j of b by their first min(len(a), len(b)) parts.
func CompareRows(a []*Vector, i int, b []*Vector, j int) int {
	for p := range min(len(a), len(b)) {
		if c := Compare(a[p], i, b[p], j); c != 0 {
			return c
		}
	}
	return 0
}

// CompareBy is CompareRows with the order of part p reversed where desc[p] is true, as in SortIndices.
func CompareBy(a []*Vector, i int, b []*Vector, j int, desc []bool) int {
	for p := range a {
		if c := Compare(a[p], i, b[p], j); c != 0 {
			if p < len(desc) && desc[p] {
				return -c
			}
			return c
		}
	}
	return 0
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func compareMixedTypes(a *Vector, i int, b *Vector, j int) int {
	if !a.Type.Kind.Numeric() {
		return cmp.Or(cmp.Compare(a.toMicros(i), b.toMicros(j)), cmp.Compare(a.Nano(i), b.Nano(j)))
	}
	// Rounding is monotonic, so only numbers that round to the same double need exact arithmetic.
	if c := cmp.Compare(toOrderedBits(a.Float(i)), toOrderedBits(b.Float(j))); c != 0 {
		return c
	}
	if f := a.Float(i); a.Type.Kind != Decimal && b.Type.Kind != Decimal && math.Abs(f) < 1<<53 {
		return 0
	}
	return a.toRat(i).Cmp(b.toRat(j))
}

func (v *Vector) toMicros(i int) int64 {
	if v.Type.Kind == Date {
		return v.Ints[i] * MicrosPerDay
	}
	return v.Ints[i]
}

// Float returns the double nearest to number i.
func (v *Vector) Float(i int) float64 {
	switch v.Type.Kind {
	case Double:
		return v.Doubles[i]
	case Decimal:
		return v.Decimals[i].Float(v.Type.Scale)
	default:
		return float64(v.Ints[i])
	}
}

func (v *Vector) toRat(i int) *big.Rat {
	if v.Type.Kind == Double {
		return new(big.Rat).SetFloat64(v.Doubles[i])
	}
	return v.toDecimal(i).Rat(v.Type.Scale)
}

// toOrderedBits maps doubles to integers in the order that Compare gives them.
func toOrderedBits(f float64) uint64 {
	if math.IsNaN(f) {
		return math.MaxUint64
	}
	b := math.Float64bits(f + 0) // -0 becomes 0
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

// fromOrderedBits is the inverse of toOrderedBits.
func fromOrderedBits(b uint64) float64 {
	return math.Float64frombits(b ^ (uint64(int64(^b)>>63) | 1<<63))
}

// Identical reports whether a[i] and b[j], which have the same type, format identically. Unlike Compare, it
// distinguishes -0 from 0.
func Identical(a *Vector, i int, b *Vector, j int) bool {
	if x, y := a.IsNull(i), b.IsNull(j); x || y {
		return x == y
	}
	switch a.Type.Kind {
	case Double:
		x, y := a.Doubles[i], b.Doubles[j]
		return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
	case List, Map, Struct:
		x, xEnd := a.childRows(i)
		y, yEnd := b.childRows(j)
		for ; x < xEnd && y < yEnd; x, y = x+1, y+1 {
			for c := range a.Children {
				if !Identical(a.Children[c], x, b.Children[c], y) {
					return false
				}
			}
		}
		return x == xEnd && y == yEnd
	default:
		return Compare(a, i, b, j) == 0
	}
}

// AppendKey appends row i of a tuple as bytes that sort as CompareRows does,
// given the same types. A tuple's leading parts encode to a prefix of the whole.
func AppendKey(dst []byte, parts []*Vector, i int) []byte {
	for _, v := range parts {
		if v.IsNull(i) {
			dst = append(dst, 0)
			continue
		}
		dst = append(dst, 1)
		switch v.Type.Kind {
		case Double:
			dst = binary.BigEndian.AppendUint64(dst, toOrderedBits(v.Doubles[i]))
		case Decimal:
			dst = binary.BigEndian.AppendUint64(dst, uint64(v.Decimals[i].Hi)^1<<63)
			dst = binary.BigEndian.AppendUint64(dst, v.Decimals[i].Lo)
		case String, Bytes:
			for _, b := range v.Text(i) {
				if dst = append(dst, b); b == 0 {
					dst = append(dst, 0xFF)
				}
			}
			dst = append(dst, 0, 0)
		case List, Map, Struct:
			for j, end := v.childRows(i); j < end; j++ {
				dst = AppendKey(append(dst, 1), v.Children, j)
			}
			dst = append(dst, 0)
		default:
			dst = binary.BigEndian.AppendUint64(dst, uint64(v.Ints[i])^1<<63)
			if v.Type.Kind == Timestamp {
				dst = binary.BigEndian.AppendUint16(dst, uint16(v.Nano(i)))
			}
		}
	}
	return dst
}

// encodeKeys returns each row of v as AppendKey encodes it, for the kinds that have no specialized hash or
// sort.
func encodeKeys(v *Vector) *Vector {
	out := encodeTuples([]*Vector{v}, v.Len)
	out.Nulls = v.Nulls
	return out
}

// encodeTuples returns each of the n tuples as AppendKey encodes it.
func encodeTuples(parts []*Vector, n int) *Vector {
	out := New(Bytes.Type(), n)
	out.Bytes = make([]byte, 0, 9*n*len(parts)) // an encoded int or double takes 9 bytes
	for i := range n {
		out.Bytes = AppendKey(out.Bytes, parts, i)
		out.EndText()
	}
	return out
}
