package text

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"edk/internal/decimal"
)

// powers holds the powers of ten that a double holds exactly.
var powers = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

const zeros = 0x3030303030303030

// eightDigits returns the digits of n < 1e8 as the bytes of a word, from 0 to 9
// each, the most significant in the lowest byte.
func eightDigits(n uint64) uint64 {
	top := n / 1e4
	n = top | (n-top*1e4)<<32
	top = n * 10486 >> 20 & 0x7f0000007f
	n = top | (n-top*100)<<16
	top = n * 103 >> 10 & 0xf000f000f000f
	return top | (n-top*10)<<8
}

// appendWord appends the n lowest bytes of w.
func appendWord(dst []byte, w uint64, n int) []byte {
	at := len(dst)
	dst = slices.Grow(dst, 8)
	binary.LittleEndian.PutUint64(dst[at:at+8], w)
	return dst[:at+n]
}

// AppendInt prints n.
func AppendInt(dst []byte, n int64) []byte {
	u := uint64(n)
	if n < 0 {
		dst, u = append(dst, '-'), -u
	}
	return appendUint(dst, u)
}

func appendUint(dst []byte, u uint64) []byte {
	if u >= 1e8 {
		return appendWord(appendUint(dst, u/1e8), eightDigits(u%1e8)|zeros, 8)
	}
	w := eightDigits(u)
	leading := bits.TrailingZeros64(w|1<<56) >> 3
	return appendWord(dst, (w|zeros)>>(8*leading&63), 8-leading)
}

// AppendDouble prints the shortest text that reads back as f, and as a double:
// 1.0, 0.25, 1e16, 1.5e-7, NaN, Infinity.
func AppendDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if math.Signbit(f) && !math.IsNaN(f) {
		dst = append(dst, '-')
	}
	// Most doubles in data have few fraction digits. No two decimals of up to 15 digits
	// are the same double, so one that reads back is the shortest.
	if size < 1e9 {
		if n := int64(size*1e6 + 0.5); float64(n)/1e6 == size && (n >= 10 || n == 0) {
			fractionDigits := eightDigits(uint64(n)%1e6) >> 16
			dst = appendUint(dst, uint64(n)/1e6)
			return appendWord(dst, (fractionDigits|zeros)<<8|'.', 9-bits.LeadingZeros64(fractionDigits|1)>>3)
		}
	}
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	case size >= 1e-5 && size < 1e16:
		if dst = strconv.AppendFloat(dst, size, 'f', -1, 64); size == math.Trunc(size) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, size, 'e', -1, 64)
	e := bytes.LastIndexByte(dst, 'e') + 1
	exponent, _ := ParseInt(dst[e:])
	return AppendInt(dst[:e], exponent)
}

func cutSign(s []byte) (rest []byte, negative bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// ParseInt reads decimal digits with an optional sign.
func ParseInt(s []byte) (int64, bool) {
	digits, negative := cutSign(s)
	if len(digits) > 18 {
		n, err := strconv.ParseInt(unsafeString(s), 10, 64)
		return n, err == nil
	}
	var n int64
	for _, c := range digits {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + int64(c)
	}
	if negative {
		n = -n
	}
	return n, len(digits) > 0
}

// ParseDouble reads a decimal number with an optional exponent, or NaN, Inf or
// Infinity in any case. A number too large for a double is rejected.
func ParseDouble(s []byte) (float64, bool) {
	digits, negative := cutSign(s)
	n, integerDigits := accumulateDigits(0, digits)
	fractionDigits, size := 0, integerDigits
	if integerDigits < len(digits) && digits[integerDigits] == '.' {
		n, fractionDigits = accumulateDigits(n, digits[integerDigits+1:])
		size += 1 + fractionDigits
	}
	if size < len(digits) || uint(integerDigits+fractionDigits-1) >= 19 {
		f, err := strconv.ParseFloat(unsafeString(s), 64)
		// Hexadecimal and underscores are Go's own syntax.
		return f, err == nil && digits[1]|0x20 != 'x' && bytes.IndexByte(digits, '_') < 0
	}
	f := divideByPowerOfTen(n, fractionDigits)
	if negative {
		f = -f
	}
	return f, true
}

// accumulateDigits extends n by the digits that s starts with, and counts them. It may overflow.
func accumulateDigits(n uint64, s []byte) (_ uint64, count int) {
	for ; count+8 <= len(s); count += 8 {
		w := binary.LittleEndian.Uint64(s[count:]) ^ zeros
		if NotDigits(w) != 0 {
			break
		}
		n = n*1e8 + JoinDigits(w)
	}
	for ; count < len(s) && s[count]-'0' <= 9; count++ {
		n = n*10 + uint64(s[count]-'0')
	}
	return n, count
}

// NotDigits has the top bit of each byte set if that byte of w is over 9.
func NotDigits(w uint64) uint64 {
	return (w&0x7f7f7f7f7f7f7f7f + 0x7676767676767676 | w) & 0x8080808080808080
}

// JoinDigits returns the number whose digits are the bytes of w, the lowest the most significant.
func JoinDigits(w uint64) uint64 {
	w = w * 2561 >> 8 & 0x00ff00ff00ff00ff
	return (w * 6553601 >> 16 & 0x0000ffff0000ffff) * 42949672960001 >> 32
}

// divideByPowerOfTen returns the double nearest to n over a power of ten up to 19.
func divideByPowerOfTen(n uint64, fractionDigits int) float64 {
	if n <= 1<<53 {
		return float64(int64(n)) / powers[fractionDigits] // both exact, so it rounds once
	}
	// The quotient has over 60 bits, and its last says whether anything was left.
	d := uint64(powers[fractionDigits])
	up, down := bits.LeadingZeros64(n), bits.LeadingZeros64(d)
	q, rest := bits.Div64(n<<up>>2, n<<up<<62, d<<down)
	return float64(int64(q|min(rest, 1))) * math.Float64frombits(uint64(1023-62-up+down)<<52)
}

// ParseDecimal reads a number, with an optional exponent, as a count of units
// at that scale. It rejects one that would have to be rounded.
func ParseDecimal(s []byte, scale int) (d decimal.Int, ok bool) {
	s, negative := cutSign(s)
	var small int64 // the digits, while they fit
	shift, count, pending, point := scale, 0, 0, false
	for i, c := range s {
		if c|0x20 == 'e' {
			exponent, valid := ParseInt(s[i+1:])
			if !valid {
				return d, false
			}
			shift += int(min(max(exponent, -1<<30), 1<<30))
			break
		}
		if c == '.' && !point {
			point = true
			continue
		}
		if c -= '0'; c > 9 {
			return d, false
		}
		if point {
			shift--
		}
		switch count++; {
		case count <= 18:
			small = small*10 + int64(c)
			d = decimal.FromInt(small)
		case c == 0: // deferred, since trailing zeros may not need any digits
			pending++
		default:
			if d, ok = d.Pad(pending + 1); !ok {
				return d, false
			}
			d, _ = d.Add(decimal.FromInt(int64(c))) // it ends in 0, so there is no carry
			pending = 0
		}
	}
	if count <= 18 && shift == 0 { // written at that scale, as most are
		if negative {
			small = -small
		}
		return decimal.FromInt(small), count > 0
	}
	shift += pending
	for n, fits := d.Int64(); shift < 0 && fits && n%10 == 0; n, fits = d.Int64() {
		if d, shift = decimal.FromInt(n/10), shift+1; n == 0 {
			shift = 0
		}
	}
	if shift < 0 || count == 0 {
		return d, false
	}
	if d, ok = d.Pad(shift); negative {
		d = d.Neg()
	}
	return d, ok
}

// ParseBool reads true, True, TRUE and the same of false.
func ParseBool(s []byte) (value, ok bool) {
	switch string(s) {
	case "true", "True", "TRUE":
		return true, true
	case "false", "False", "FALSE":
		return false, true
	}
	return false, false
}
