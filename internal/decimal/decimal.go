// Package decimal implements exact arithmetic on numbers of up to 38 digits. A value is an unscaled 128-bit
// integer; its scale is part of its column's type.
package decimal

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// MaxDigits is the maximum precision: the number of digits, including fractional ones.
const MaxDigits = 38

// Int is a two's-complement 128-bit integer, laid out as Arrow's decimal128.
type Int struct {
	Lo uint64
	Hi int64
}

var pow10 = func() (p [MaxDigits + 1]Int) {
	p[0] = FromInt(1)
	for i := 1; i < len(p); i++ {
		hi, lo := bits.Mul64(p[i-1].Lo, 10)
		p[i] = Int{lo, p[i-1].Hi*10 + int64(hi)}
	}
	return p
}()

// FromInt widens n.
func FromInt(n int64) Int { return Int{uint64(n), n >> 63} }

// Int64 narrows a, and reports whether it fits.
func (a Int) Int64() (int64, bool) { return int64(a.Lo), a.Hi == int64(a.Lo)>>63 }

// Neg returns -a.
func (a Int) Neg() Int {
	lo, borrow := bits.Sub64(0, a.Lo, 0)
	return Int{lo, -a.Hi - int64(borrow)}
}

// Abs returns a without its sign.
func (a Int) Abs() Int {
	if a.Hi < 0 {
		return a.Neg()
	}
	return a
}

// Cmp returns -1, 0 or 1 as a is less than, equal to or greater than b.
func (a Int) Cmp(b Int) int {
	if a.Hi != b.Hi {
		return cmp.Compare(a.Hi, b.Hi)
	}
	return cmp.Compare(a.Lo, b.Lo)
}

// Fits reports whether a has at most MaxDigits digits.
func (a Int) Fits() bool {
	a = a.Abs()
	return a.Hi >= 0 && a.Cmp(pow10[MaxDigits]) < 0
}

// Add returns a+b, and whether it fits.
func (a Int) Add(b Int) (Int, bool) {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	sum := Int{lo, a.Hi + b.Hi + int64(carry)}
	return sum, (a.Hi^sum.Hi)&(b.Hi^sum.Hi) >= 0 && sum.Fits()
}

// Mul returns a*b, and whether it fits.
func (a Int) Mul(b Int) (Int, bool) {
	x, y := a.Abs(), b.Abs()
	if y.Hi != 0 {
		x, y = y, x
	}
	hi, lo := bits.Mul64(x.Lo, y.Lo)
	overflow, mid := bits.Mul64(uint64(x.Hi), y.Lo)
	hi, carry := bits.Add64(hi, mid, 0)
	product := Int{lo, int64(hi)}
	ok := y.Hi == 0 && overflow == 0 && carry == 0 && product.Hi >= 0 && product.Fits()
	if (a.Hi < 0) != (b.Hi < 0) {
		product = product.Neg()
	}
	return product, ok
}

// Pad returns a*10^digitCount, which raises its scale by digitCount, and whether it fits.
func (a Int) Pad(digitCount int) (Int, bool) {
	if digitCount > MaxDigits {
		return Int{}, a == Int{}
	}
	return a.Mul(pow10[digitCount])
}

// Big returns a as a big integer.
func (a Int) Big() *big.Int {
	n := big.NewInt(a.Hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(a.Lo))
}

// FromBig narrows n, and reports whether it fits.
func FromBig(n *big.Int) (Int, bool) {
	abs := new(big.Int).Abs(n)
	lo := new(big.Int).And(abs, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	a := Int{lo, abs.Rsh(abs, 64).Int64()}
	if n.Sign() < 0 {
		a = a.Neg()
	}
	return a, n.BitLen() < 128 && a.Fits()
}

// Rat returns the exact value of a*10^-scale.
func (a Int) Rat(scale int) *big.Rat { return new(big.Rat).SetFrac(a.Big(), pow10[scale].Big()) }

// Float returns the double nearest to a*10^-scale.
func (a Int) Float(scale int) float64 {
	// Both operands are exact doubles here, so the division rounds once.
	if n, ok := a.Int64(); ok && -1<<53 < n && n < 1<<53 && scale <= 22 {
		return float64(n) / math.Pow10(scale)
	}
	f, _ := a.Rat(scale).Float64()
	return f
}

// Append formats a with scale fractional digits and appends it to dst.
func (a Int) Append(dst []byte, scale int) []byte {
	if a.Hi < 0 {
		dst, a = append(dst, '-'), a.Neg()
	}
	var buf [40]byte
	var digits []byte
	if a.Hi == 0 {
		digits = strconv.AppendUint(buf[:0], a.Lo, 10)
	} else {
		digits = a.Big().Append(nil, 10)
	}
	integerDigits := len(digits) - scale
	if integerDigits > 0 {
		dst, digits = append(dst, digits[:integerDigits]...), digits[integerDigits:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; integerDigits < 0; integerDigits++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
