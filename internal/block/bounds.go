package block

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"edk/internal/column"
	"edk/internal/kernel"
)

// Bounds returns v's minimum and maximum values, in the order of column.Compare.
// They are null if every row is, and for nested types.
func Bounds(v *column.Vector) (low, high *column.Vector) {
	_, v = appendPresence(nil, v)
	return boundsOf(v)
}

// boundsOf is Bounds for a vector with no nulls.
func boundsOf(v *column.Vector) (low, high *column.Vector) {
	var first, last int
	switch kind := v.Type.Kind; {
	case v.Len == 0 || kind.Nested() || kind == column.Null:
		return column.Nulls(v.Type, 1), column.Nulls(v.Type, 1)
	case kind == column.Double:
		minValue, maxValue := doubleRange(v.Doubles)
		return column.OfDoubles(minValue), column.OfDoubles(maxValue)
	case kind == column.String || kind == column.Bytes:
		v = v.Flat()
		first, last = textRange(v)
	case kind != column.Decimal && v.Nanos == nil:
		minValue, maxValue := kernel.FindIntRange(v.Ints)
		return column.OfInts(kind, minValue), column.OfInts(kind, maxValue)
	default:
		for i := range v.Len {
			if column.Compare(v, i, v, first) < 0 {
				first = i
			} else if column.Compare(v, i, v, last) > 0 {
				last = i
			}
		}
	}
	return v.Take([]int32{int32(first)}), v.Take([]int32{int32(last)})
}

// doubleRange orders NaN last. A zero bound has the sign of the first zero.
func doubleRange(values []float64) (low, high float64) {
	low, high = kernel.FindDoubleRange(values)
	if low == 0 {
		low = values[slices.Index(values, 0)]
	}
	if high == 0 {
		high = values[slices.Index(values, 0)]
	}
	if low > high {
		low = math.NaN()
	}
	if _, maxExponent := kernel.FindExponentRange(values); maxExponent == kernel.NonFiniteExponent && slices.ContainsFunc(values, math.IsNaN) {
		high = math.NaN()
	}
	return low, high
}

// textRange returns the rows of the minimum and maximum of flat text. Most rows
// are settled by the eight bytes that follow what all have in common.
func textRange(v *column.Vector) (low, high int) {
	text, offsets, skip := v.Bytes, v.Offsets[:v.Len+1], len(commonPrefix(v))
	minValue := bits.ReverseBytes64(loadWord(text, int(offsets[0])+skip, int(offsets[1])))
	maxValue := minValue
	for i, to := range offsets[1:] {
		head := bits.ReverseBytes64(loadWord(text, int(offsets[i])+skip, int(to)))
		if minValue < head && head < maxValue {
			continue
		}
		if head < minValue || head == minValue && bytes.Compare(v.Text(i), v.Text(low)) < 0 {
			minValue, low = head, i
		} else if head > maxValue || head == maxValue && bytes.Compare(v.Text(i), v.Text(high)) > 0 {
			maxValue, high = head, i
		}
	}
	return low, high
}
