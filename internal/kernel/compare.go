package kernel

import (
	"cmp"
	"reflect"
)

// Less sets out[i] to 1 if a[i] < b[i], and otherwise to 0.
func Less[T cmp.Ordered](out []int64, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := compareVectors(out, a, b, lessIntsAVX2, lessDoublesAVX2); i < len(out); i++ {
		out[i] = toBit(a[i] < b[i])
	}
}

// LessOrEqual sets out[i] to 1 if a[i] <= b[i], and otherwise to 0.
func LessOrEqual[T cmp.Ordered](out []int64, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := compareVectors(out, a, b, lessOrEqualIntsAVX2, lessOrEqualDoublesAVX2); i < len(out); i++ {
		out[i] = toBit(a[i] <= b[i])
	}
}

// Equal sets out[i] to 1 if a[i] == b[i], and otherwise to 0.
func Equal[T cmp.Ordered](out []int64, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := compareVectors(out, a, b, equalIntsAVX2, equalDoublesAVX2); i < len(out); i++ {
		out[i] = toBit(a[i] == b[i])
	}
}

func compareVectors[T cmp.Ordered](out []int64, a, b []T, ints func(out, a, b []int64) int, doubles func(out []int64, a, b []float64) int) int {
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Int64:
		return ints(out, reinterpret[int64](a), reinterpret[int64](b))
	case reflect.Float64:
		return doubles(out, reinterpret[float64](a), reinterpret[float64](b))
	default:
		return 0
	}
}

// setBitPositions lists the set bits of each 4-bit mask.
var setBitPositions = [16][4]int32{
	{}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}, {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
}

// ListTrue returns the indexes of the odd values of bools, in out, which is as long as bools.
func ListTrue(out []int32, bools []int64) []int32 {
	n, count := listTrueAVX2(out[:len(bools)], bools, &setBitPositions)
	if n == 0 {
		count = 0
	}
	for i := n; i < len(bools); i++ {
		out[count] = int32(i)
		count += int(bools[i] & 1)
	}
	return out[:count]
}

// Not sets out[i] to !a[i].
func Not(out, a []bool) {
	for i, b := range a[:len(out)] {
		out[i] = !b
	}
}

// AndOr sets out[i] to a[i] && b[i] if dominant is 0, or to a[i] || b[i] if it is 1. All values are 0 or 1.
func AndOr(out, a, b []int64, dominant int64) {
	a, b = a[:len(out)], b[:len(out)]
	combineVectors := andAVX2
	if dominant != 0 {
		combineVectors = orAVX2
	}
	for i := combineVectors(out, a, b); i < len(out); i++ {
		out[i] = a[i]&b[i] | (a[i]|b[i])&dominant
	}
}

func toBit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
