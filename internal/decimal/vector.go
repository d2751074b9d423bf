package decimal

import "math/bits"

// The loops in this file have no branch for each value. One that returns false has
// met an operand that is too large for it, and leaves arbitrary values in out.

// AddAll sets out[i] to a[i] + b[i].
func AddAll(out, a, b []Int) bool {
	a, b = a[:len(out)], b[:len(out)]
	var magnitudes int64
	for i := range out {
		x, y := a[i], b[i]
		lo, carry := bits.Add64(x.Lo, y.Lo, 0)
		out[i] = Int{lo, x.Hi + y.Hi + int64(carry)}
		magnitudes |= (x.Hi ^ x.Hi>>63) | (y.Hi ^ y.Hi>>63)
	}
	return magnitudes < maxSummandHi
}

// SubtractAll sets out[i] to a[i] - b[i].
func SubtractAll(out, a, b []Int) bool {
	a, b = a[:len(out)], b[:len(out)]
	var magnitudes int64
	for i := range out {
		x, y := a[i], b[i]
		lo, borrow := bits.Sub64(x.Lo, y.Lo, 0)
		out[i] = Int{lo, x.Hi - y.Hi - int64(borrow)}
		magnitudes |= (x.Hi ^ x.Hi>>63) | (y.Hi ^ y.Hi>>63)
	}
	return magnitudes < maxSummandHi
}

// maxSummandHi bounds the high words of two numbers whose sum is at most 2^126, and so has at most MaxDigits digits.
const maxSummandHi = 1 << 61

// MultiplyAll sets out[i] to a[i] * b[i], for operands that fit 64 bits.
func MultiplyAll(out, a, b []Int) bool {
	a, b = a[:len(out)], b[:len(out)]
	var excess int64
	for i := range out {
		x, y := a[i], b[i]
		hi, lo := bits.Mul64(x.Lo, y.Lo)
		out[i] = Int{lo, int64(hi) - x.Hi&int64(y.Lo) - y.Hi&int64(x.Lo)} // a high word is then 0 or -1
		excess |= (x.Hi ^ int64(x.Lo)>>63) | (y.Hi ^ int64(y.Lo)>>63)
	}
	return excess == 0
}

// LessAll sets out[i] to 1 if a[i] < b[i] or, with orEqual, if they are equal, and otherwise to 0.
func LessAll(out []int64, a, b []Int, orEqual bool) {
	a, b = a[:len(out)], b[:len(out)]
	var bias uint64
	if orEqual {
		bias = 1
	}
	for i := range out {
		_, borrow := bits.Sub64(a[i].Lo, b[i].Lo, bias)
		_, borrow = bits.Sub64(uint64(a[i].Hi)^1<<63, uint64(b[i].Hi)^1<<63, borrow)
		out[i] = int64(borrow)
	}
}
