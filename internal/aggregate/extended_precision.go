package aggregate

import (
	"math"
	"math/big"
)

// A doubleDouble is the number hi+lo, which has about twice a double's precision.
type doubleDouble struct {
	hi, lo float64
}

// twoSum returns a+b exactly, with hi the nearest double. If either is not
// finite or the sum overflows, lo is NaN.
func twoSum(a, b float64) doubleDouble {
	s := a + b
	c := s - a
	return doubleDouble{s, (a - (s - c)) + (b - c)}
}

// normalize returns p with hi the nearest double.
func (p doubleDouble) normalize() doubleDouble { return twoSum(p.hi, p.lo) }

// add returns p+x, and whether that result is exact.
func (p doubleDouble) add(x float64) (doubleDouble, bool) {
	hi := p.hi + x
	c := hi - p.hi
	x = (p.hi - (hi - c)) + (x - c) // twoSum, expanded so that add is inlined
	lo := p.lo + x
	return doubleDouble{hi, lo}, lo-p.lo == x && lo-x == p.lo
}

// twoProduct returns a*b exactly, barring overflow and underflow.
func twoProduct(a, b float64) doubleDouble {
	p := float64(a * b) // the conversion prevents a fused multiply-add
	return doubleDouble{p, math.FMA(a, b, -p)}
}

// The next three operations have an error of at most about 2^-104 times their operands.

func (p doubleDouble) addApproximate(q doubleDouble) doubleDouble {
	s := twoSum(p.hi, q.hi)
	return twoSum(s.hi, s.lo+p.lo+q.lo)
}

func (p doubleDouble) multiply(f float64) doubleDouble {
	s := twoProduct(p.hi, f)
	return twoSum(s.hi, s.lo+p.lo*f)
}

func (p doubleDouble) divide(f float64) doubleDouble {
	q := p.hi / f
	return twoSum(q, (math.FMA(-q, f, p.hi)+p.lo)/f)
}

// roundsToHi reports whether every number within errorBound of p rounds to p.hi.
func (p doubleDouble) roundsToHi(errorBound float64) bool {
	maxDistance := float64((math.Abs(p.lo) + 2*errorBound) * (1 + 0x1p-50)) // padded for its own rounding error
	return p.hi+maxDistance == p.hi && p.hi-maxDistance == p.hi
}

// A dyadic is the number mantissa*2^exp. It represents any sum or product of finite doubles exactly.
type dyadic struct {
	mantissa big.Int
	exp      int
}

// set assigns the finite double f to d.
func (d *dyadic) set(f float64) *dyadic {
	frac, exp := math.Frexp(f)
	d.mantissa.SetInt64(int64(frac * maxExactInt))
	d.exp = exp - 53
	return d
}

// add adds x, which it uses as scratch space.
func (d *dyadic) add(x *dyadic) {
	switch {
	case x.mantissa.Sign() == 0:
		return
	case d.mantissa.Sign() == 0:
		d.exp = x.exp
	case x.exp < d.exp:
		d.mantissa.Lsh(&d.mantissa, uint(d.exp-x.exp))
		d.exp = x.exp
	}
	d.mantissa.Add(&d.mantissa, x.mantissa.Lsh(&x.mantissa, uint(x.exp-d.exp)))
}

func (d *dyadic) multiply(x *dyadic) *dyadic {
	product := &dyadic{exp: d.exp + x.exp}
	product.mantissa.Mul(&d.mantissa, &x.mantissa)
	return product
}

// toFloat returns the double nearest to d.
func (d *dyadic) toFloat() float64 {
	var f big.Float
	nearest, _ := f.SetMantExp(f.SetInt(&d.mantissa), d.exp).Float64()
	return nearest
}

// divide returns the double nearest to d/n.
func (d *dyadic) divide(n *big.Int) float64 {
	return divideToFloat(new(big.Int).Lsh(&d.mantissa, uint(max(d.exp, 0))), new(big.Int).Lsh(n, uint(max(-d.exp, 0))))
}

func divideToFloat(a, b *big.Int) float64 {
	nearest, _ := new(big.Rat).SetFrac(a, b).Float64()
	return nearest
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
