package infer

import (
	"bytes"
	"math"
	"strconv"

	"edk/internal/text"
)

// parseLosslessInt reads an int that prints as it was written, unlike 007 or +61.
func parseLosslessInt(s []byte) (int64, bool) {
	if len(s) > 1 && (s[0] == '0' || s[0] == '+' || s[0] == '-' && s[1] == '0') {
		return 0, false
	}
	return text.ParseInt(s)
}

const maxExactInt = 1 << 53 // doubles hold every int up to this

// parseLosslessDouble reads a number that is no code or id, and whose digits a double keeps.
func parseLosslessDouble(s []byte) (float64, bool) {
	f, ok := text.ParseDouble(s)
	if !ok || math.IsNaN(f) || math.IsInf(f, 0) {
		return f, ok && isNonFinite(s)
	}
	digits := s
	if s[0] == '-' || s[0] == '+' {
		digits = s[1:]
	}
	whole, size := countLeadingDigits(digits), math.Abs(f)
	switch {
	case whole > 1 && digits[0] == '0':
		return f, false
	case whole == len(digits):
		n, ok := text.ParseInt(digits)
		return f, ok && n <= maxExactInt && s[0] != '+'
	case size > 1e-300 && (len(digits) <= 16 || size < 1e12 && len(digits)-countLeadingZeros(digits) <= 17):
		return f, true
	}
	return f, preservesDigits(size, digits)
}

// countLeadingZeros counts the bytes before a fraction's first significant digit, or else its point.
func countLeadingZeros(s []byte) (n int) {
	for n < len(s) && (s[n] == '0' || s[n] == '.') {
		n++
	}
	return max(n, 1)
}

// preservesDigits is isRepresentationOf, but allows for programs that differ in a 17th digit.
func preservesDigits(f float64, s []byte) bool {
	var a [40]byte
	n := len(appendSignificantDigits(a[:0], s))
	return n == 0 || n <= 17 && f > 1e-300 && f < 1e12 || isRepresentationOf(f, s)
}

// isRepresentationOf reports whether s is a way to print f, and holds nothing more.
func isRepresentationOf(f float64, s []byte) bool {
	var a, b, printed [40]byte
	written := appendSignificantDigits(a[:0], s)
	for _, scale := range [...]int{-1, min(len(written), 800) - 1} {
		if bytes.Equal(written, appendSignificantDigits(b[:0], strconv.AppendFloat(printed[:0], f, 'e', scale, 64))) {
			return true
		}
	}
	return false
}

func appendSignificantDigits(dst, s []byte) []byte {
	for _, c := range s {
		if c|0x20 == 'e' {
			break
		}
		if c != '.' && (c != '0' || len(dst) > 0) {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}
