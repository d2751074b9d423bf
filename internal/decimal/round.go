package decimal

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// Scan parses a number such as -1.50 or 2e-3, keeping the scale that it is written with.
func Scan(s string) (a Int, scale int, ok bool) {
	negative, digits, scale, ok := splitNumber(s)
	if !ok || scale > MaxDigits {
		return Int{}, 0, false
	}
	a, ok = fromDigits(negative, digits, scale, max(scale, 0))
	return a, max(scale, 0), ok
}

// ScanRounded parses s to the given scale, rounding half away from zero.
func ScanRounded(s string, scale int) (Int, bool) {
	negative, digits, writtenScale, ok := splitNumber(s)
	if !ok {
		return Int{}, false
	}
	return fromDigits(negative, digits, writtenScale, scale)
}

// FromFloat rounds the shortest decimal representation of f to the given scale.
func FromFloat(f float64, scale int) (Int, bool) {
	if scale <= maxExactPower {
		if unscaled, ok := tryRoundScaled(f, math.Pow10(scale)); ok {
			return FromInt(int64(unscaled)), true
		}
	}
	return ScanRounded(strconv.FormatFloat(f, 'e', -1, 64), scale)
}

// maxExactPower is the largest power of ten that a double holds exactly.
const maxExactPower = 22

// tryRoundScaled rounds the shortest decimal representation of f, times power, to an integer. It returns false
// if the product is too large for floating-point arithmetic to decide the result.
func tryRoundScaled(f, power float64) (float64, bool) {
	abs := math.Abs(f)
	scaled := float64(abs * power)
	if !(scaled < 1e14) {
		return 0, false
	}
	// The midpoint has at most 15 digits, so if f is the double nearest to it, f formats as the midpoint.
	// Otherwise f and its formatted value are on the same side of the midpoint.
	integer := float64(int64(scaled))
	if abs >= (integer+0.5)/power {
		integer++
	}
	return math.Copysign(integer, f), true
}

// RoundFloats rounds the shortest decimal representation of each number to scale fractional digits, half away
// from zero, and stores the results in out.
func RoundFloats(out, numbers []float64, scale int) {
	const roundingConstant = 3 << 51 // adding it rounds to the nearest integer
	power, exact := math.Pow10(scale), 0 <= scale && scale <= maxExactPower
	for i, f := range numbers {
		scaled := float64(f * power)
		integer := float64(scaled+roundingConstant) - roundingConstant
		if exact && math.Abs(scaled) < 1e11 && math.Abs(scaled-integer) < 0.499 {
			out[i] = math.Copysign(integer/power, f) // too far from a tie for the product's error to matter
		} else if unscaled, ok := tryRoundScaled(f, power); exact && ok {
			out[i] = unscaled / power
		} else {
			out[i] = roundDigits(f, scale)
		}
	}
}

func roundDigits(f float64, scale int) float64 {
	_, digits, writtenScale, ok := splitNumber(strconv.FormatFloat(f, 'e', -1, 64))
	if !ok || writtenScale <= scale {
		return f
	}
	unscaled, _ := fromDigits(false, digits, writtenScale, scale)
	rounded, _ := strconv.ParseFloat(strconv.FormatUint(unscaled.Lo, 10)+"e"+strconv.Itoa(-scale), 64)
	return math.Copysign(rounded, f)
}

// splitNumber parses s into a sign and the magnitude digits × 10^-scale.
func splitNumber(s string) (negative bool, digits string, scale int, ok bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		negative, s = s[0] == '-', s[1:]
	}
	if e := strings.IndexAny(s, "eE"); e >= 0 {
		exponent, err := strconv.ParseInt(s[e+1:], 10, 16)
		if err != nil {
			return false, "", 0, false
		}
		s, scale = s[:e], -int(exponent)
	}
	integer, fraction, _ := strings.Cut(s, ".")
	digits = integer + fraction
	ok = digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
	return negative, digits, scale + len(fraction), ok
}

func fromDigits(negative bool, digits string, writtenScale, scale int) (a Int, ok bool) {
	keptDigits := len(digits) - max(writtenScale-scale, 0)
	for i := range keptDigits {
		if a, ok = a.Mul(pow10[1]); ok {
			a, ok = a.Add(FromInt(int64(digits[i] - '0')))
		}
		if !ok {
			return Int{}, false
		}
	}
	if 0 <= keptDigits && keptDigits < len(digits) && digits[keptDigits] >= '5' {
		a, ok = a.Add(pow10[0])
	} else {
		a, ok = a.Pad(max(scale-writtenScale, 0))
	}
	if negative {
		a = a.Neg()
	}
	return a, ok
}

// A Rounding is a rounding mode.
type Rounding uint8

// The rounding modes.
const (
	HalfAway Rounding = iota
	TowardZero
	Floor
	Ceil
)

// Drop returns a/10^digitCount rounded by mode, which lowers its scale by digitCount.
func (a Int) Drop(digitCount int, mode Rounding) Int {
	if digitCount == 0 {
		return a
	}
	if n, ok := a.Int64(); ok && mode == HalfAway && digitCount <= 18 && -1<<62 < n && n < 1<<62 {
		unit := int64(pow10[digitCount].Lo)
		return FromInt((n + (n>>63|1)*(unit/2)) / unit)
	}
	// Keep one rounding digit, and record in inexact whether any later digit is nonzero.
	q, inexact := a.Abs(), false
	for remainingDigits := min(digitCount, MaxDigits+1) - 1; remainingDigits > 0; remainingDigits -= 19 {
		var r uint64
		q, r = q.divide(pow10[min(remainingDigits, 19)].Lo)
		inexact = inexact || r != 0
	}
	q, digit := q.divide(10)
	inexact = inexact || digit != 0
	if mode == HalfAway && digit >= 5 || inexact && (mode == Floor && a.Hi < 0 || mode == Ceil && a.Hi >= 0) {
		q, _ = q.Add(pow10[0])
	}
	if a.Hi < 0 {
		return q.Neg()
	}
	return q
}

// divide returns a/divisor and the remainder. a must not be negative.
func (a Int) divide(divisor uint64) (quotient Int, remainder uint64) {
	if a.Hi == 0 {
		return Int{Lo: a.Lo / divisor}, a.Lo % divisor
	}
	lo, remainder := bits.Div64(uint64(a.Hi)%divisor, a.Lo, divisor)
	return Int{lo, int64(uint64(a.Hi) / divisor)}, remainder
}

// Rem returns the remainder of a/b, with a's sign. b is not zero.
func (a Int) Rem(b Int) Int {
	x, fitsInt64 := a.Int64()
	if y, ok := b.Int64(); ok && fitsInt64 {
		return FromInt(x % y)
	}
	r, _ := FromBig(new(big.Int).Rem(a.Big(), b.Big()))
	return r
}

// CmpShifted compares a*10^digitCount with b; digitCount is the scale of b minus that of a.
func (a Int) CmpShifted(digitCount int, b Int) int {
	if digitCount < 0 {
		return -b.CmpShifted(-digitCount, a)
	}
	if digitCount > 0 {
		padded, ok := a.Pad(digitCount)
		if !ok {
			return a.Cmp(Int{})
		}
		a = padded
	}
	return a.Cmp(b)
}
