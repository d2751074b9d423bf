package kernel

import (
	"math"
	"math/bits"
)

// AddDoubles sets out[i] to a[i] + b[i].
func AddDoubles(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := addDoublesAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] + b[i]
	}
}

// SubtractDoubles sets out[i] to a[i] - b[i].
func SubtractDoubles(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := subtractDoublesAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] - b[i]
	}
}

// MultiplyDoubles sets out[i] to a[i] * b[i].
func MultiplyDoubles(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := multiplyDoublesAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] * b[i]
	}
}

// DivideDoubles sets out[i] to a[i] / b[i].
func DivideDoubles(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := divideDoublesAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] / b[i]
	}
}

// AddInts sets out[i] to a[i] + b[i], and reports whether any result overflowed.
func AddInts[T ~int64](out, a, b []T) (overflow bool) {
	a, b = a[:len(out)], b[:len(out)]
	var signs T
	for i := addSmallIntsAVX2(reinterpret[int64](out), reinterpret[int64](a), reinterpret[int64](b)); i < len(out); i++ {
		result := a[i] + b[i]
		signs |= (a[i] ^ result) & (b[i] ^ result)
		out[i] = result
	}
	return signs < 0
}

// SubtractInts sets out[i] to a[i] - b[i], and reports whether any result overflowed.
func SubtractInts[T ~int64](out, a, b []T) (overflow bool) {
	a, b = a[:len(out)], b[:len(out)]
	var signs T
	for i := subtractSmallIntsAVX2(reinterpret[int64](out), reinterpret[int64](a), reinterpret[int64](b)); i < len(out); i++ {
		result := a[i] - b[i]
		signs |= (a[i] ^ b[i]) & (a[i] ^ result)
		out[i] = result
	}
	return signs < 0
}

// MultiplyInts sets out[i] to a[i] * b[i], and reports whether any result overflowed.
func MultiplyInts(out, a, b []int64) (overflow bool) {
	a, b = a[:len(out)], b[:len(out)]
	for i := multiplySmallIntsAVX2(out, a, b); i < len(out); i++ {
		product, fits := MultiplyInt(a[i], b[i])
		if out[i] = product; !fits {
			overflow = true
		}
	}
	return overflow
}

// MultiplyInt returns a * b, and whether it fits an int64.
func MultiplyInt(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int64(lo), int64(hi)-(a>>63)&b-(b>>63)&a == int64(lo)>>63
}

// Abs sets out[i] to math.Abs(a[i]).
func Abs(out, a []float64) {
	for i, x := range a[:len(out)] {
		out[i] = math.Abs(x)
	}
}

// Sqrt sets out[i] to math.Sqrt(a[i]).
func Sqrt(out, a []float64) {
	a = a[:len(out)]
	for i := sqrtAVX2(out, a); i < len(out); i++ {
		out[i] = math.Sqrt(a[i])
	}
}

// AddWrapping sets out[i] to a[i] + b[i], ignoring overflow.
func AddWrapping(out, a, b []int64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := addWrappingAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] + b[i]
	}
}

// SubtractWrapping sets out[i] to a[i] - b[i], ignoring overflow.
func SubtractWrapping(out, a, b []int64) {
	a, b = a[:len(out)], b[:len(out)]
	for i := subtractWrappingAVX2(out, a, b); i < len(out); i++ {
		out[i] = a[i] - b[i]
	}
}

// ConvertInts sets out[i] to float64(a[i]).
func ConvertInts(out []float64, a []int64) {
	a = a[:len(out)]
	for i := convertSmallIntsAVX2(out, a); i < len(out); i++ {
		out[i] = float64(a[i])
	}
}
