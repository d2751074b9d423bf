package expr

import (
	"math"

	"edk/internal/kernel"

	"edk/internal/column"
	"edk/internal/decimal"
)

func numberFunctions() []*function {
	return []*function{
		defineFunction("abs(x)", "The number or duration without its sign.", `abs(-4.5)`, `4.5`, absOverloads()...),
		defineFunction("sign(x)", "-1, 0 or 1.", `sign(-7)`, `-1`, signOverloads()...),
		defineFunction("floor(x)", "The whole number at or below, of the same kind.", `floor(-1.5)`, `-2.0`, integralOverloads(math.Floor, decimal.Floor)...),
		defineFunction("ceil(x)", "The whole number at or above, of the same kind.", `ceil(1.2)`, `2.0`, integralOverloads(math.Ceil, decimal.Ceil)...),
		defineFunction("round(x[, places])", "Rounds the number as it prints, halves away from zero. Negative places round to tens, hundreds… For a decimal, `places` is a constant and becomes the result's scale.",
			`round(2.675, 2)`, `2.68`,
			fn2(roundInt).withDefaults(ofInt(0)),
			newCustomOverload(unknownType, newParams(column.Decimal, column.Int), compileRoundDecimal).withDefaults(ofInt(0)),
			loop2(roundDoubles).markInfallible().withDefaults(ofInt(0))),
		defineFunction("clip(x, lo, hi)", "`x`, moved into the range. It fails if `lo > hi`.", `clip(120, 0, 50)`, `50`,
			fn3(clip[int64]), withCommonScale(fn3(clipDecimal)), fn3(clip[float64]), fn3(clip[date]), fn3(clipInstant), fn3(clip[duration])),
		defineFunction("least(a, b, …)", "The smallest argument, or item of one list. Any ordered type will do.", `least(3, 1.5, 2)`, `1.5`, extremeOverloads(-1)...),
		defineFunction("greatest(a, b, …)", "The largest argument, or item of one list.", `greatest(["a", "c", "b"])`, `"c"`, extremeOverloads(1)...),
		defineFunction("pow(x, y)", "`x` to the power `y`.", `pow(2, 10)`, `1024.0`, pure2(pow)),
		defineFunction("sqrt(x)", "The square root.", `sqrt(9)`, `3.0`, vectorized1(kernel.Sqrt)),
		defineFunction("cbrt(x)", "The cube root.", `cbrt(27)`, `3.0`, pure1(math.Cbrt)),
		defineFunction("exp(x)", "e to the power `x`.", `exp(0)`, `1.0`, pure1(math.Exp)),
		defineFunction("log(x[, base])", "The logarithm, natural by default.", `log(1000, 10)`, `3.0`, pure1(math.Log), pure2(logBase)),
		defineFunction("log2(x)", "The logarithm to base 2.", `log2(8)`, `3.0`, pure1(math.Log2)),
		defineFunction("log10(x)", "The logarithm to base 10.", `log10(0.001)`, `-3.0`, pure1(log10)),
		defineFunction("log1p(x)", "`log(1 + x)`, accurate for small `x`.", `log1p(0)`, `0.0`, pure1(math.Log1p)),
		defineFunction("isNaN(x)", "Whether it is not a number.", `isNaN(0.0 / 0)`, `true`, pure1(math.IsNaN)),
		defineFunction("isFinite(x)", "Whether it is neither NaN nor infinite.", `isFinite(1.0 / 0)`, `false`, pure1(isFinite)),
	}
}

func angleFunctions() []*function {
	return []*function{
		defineFunction("sin(x)", "The sine of an angle in radians.", `sin(radians(90))`, `1.0`, vectorized1(kernel.Sin)),
		defineFunction("cos(x)", "The cosine.", `cos(0)`, `1.0`, vectorized1(kernel.Cos)),
		defineFunction("tan(x)", "The tangent.", `tan(0)`, `0.0`, pure1(math.Tan)),
		defineFunction("asin(x)", "The inverse sine.", `degrees(asin(1))`, `90.0`, pure1(math.Asin)),
		defineFunction("acos(x)", "The inverse cosine.", `acos(1)`, `0.0`, pure1(math.Acos)),
		defineFunction("atan(x)", "The inverse tangent.", `degrees(atan(1))`, `45.0`, pure1(math.Atan)),
		defineFunction("atan2(y, x)", "The angle of the point (x, y).", `degrees(atan2(1, 0))`, `90.0`, pure2(kernel.Atan2)),
		defineFunction("sinh(x)", "The hyperbolic sine.", `sinh(0)`, `0.0`, pure1(math.Sinh)),
		defineFunction("cosh(x)", "The hyperbolic cosine.", `cosh(0)`, `1.0`, pure1(math.Cosh)),
		defineFunction("tanh(x)", "The hyperbolic tangent.", `tanh(0)`, `0.0`, pure1(math.Tanh)),
		defineFunction("asinh(x)", "The inverse of `sinh`.", `asinh(0)`, `0.0`, pure1(math.Asinh)),
		defineFunction("acosh(x)", "The inverse of `cosh`.", `acosh(1)`, `0.0`, pure1(math.Acosh)),
		defineFunction("atanh(x)", "The inverse of `tanh`.", `atanh(0)`, `0.0`, pure1(math.Atanh)),
		defineFunction("radians(x)", "Degrees as radians.", `radians(180) == pi()`, `true`, pure1(func(x float64) float64 { return x * (math.Pi / 180) })),
		defineFunction("degrees(x)", "Radians as degrees.", `degrees(pi())`, `180.0`, pure1(func(x float64) float64 { return x * (180 / math.Pi) })),
		defineFunction("pi()", "π.", `pi()`, `3.141592653589793`,
			newCustomOverload(column.Double.Type(), nil, func(c *call) *node { return c.newConstantNode(column.OfDoubles(math.Pi)) })),
	}
}

func mathExtension() []*function {
	shift := func(by func(x uint64, n int64) uint64) overload {
		return fn2(func(k *kernelContext, x, n int64) int64 {
			if n < 0 {
				k.failf("cannot shift by %d bits", n)
				return 0
			}
			return int64(by(uint64(x), n))
		})
	}
	return []*function{
		defineFunction("math.abs(x)", "As `abs`.", `math.abs(-1)`, `1`, absOverloads()...),
		defineFunction("math.sign(x)", "As `sign`.", `math.sign(0.5)`, `1.0`, signOverloads()...),
		defineFunction("math.floor(x)", "As `floor`.", `math.floor(1.8)`, `1.0`, integralOverloads(math.Floor, decimal.Floor)...),
		defineFunction("math.ceil(x)", "As `ceil`.", `math.ceil(1.2)`, `2.0`, integralOverloads(math.Ceil, decimal.Ceil)...),
		defineFunction("math.round(x)", "As `round(x)`.", `math.round(-1.5)`, `-2.0`, integralOverloads(math.Round, decimal.HalfAway)...),
		defineFunction("math.trunc(x)", "The whole part.", `math.trunc(-1.8)`, `-1.0`, integralOverloads(math.Trunc, decimal.TowardZero)...),
		defineFunction("math.sqrt(x)", "As `sqrt`.", `math.sqrt(81)`, `9.0`, vectorized1(kernel.Sqrt)),
		defineFunction("math.least(a, b, …)", "As `least`.", `math.least(2, 1)`, `1`, extremeOverloads(-1)...),
		defineFunction("math.greatest(a, b, …)", "As `greatest`.", `math.greatest([2, 1])`, `2`, extremeOverloads(1)...),
		defineFunction("math.isNaN(x)", "As `isNaN`.", `math.isNaN(1.0)`, `false`, pure1(math.IsNaN)),
		defineFunction("math.isFinite(x)", "As `isFinite`.", `math.isFinite(1.0)`, `true`, pure1(isFinite)),
		defineFunction("math.isInf(x)", "Whether it is infinite.", `math.isInf(-1.0 / 0)`, `true`, pure1(func(x float64) bool { return math.IsInf(x, 0) })),
		defineFunction("math.bitAnd(a, b)", "The bits in both.", `math.bitAnd(6, 3)`, `2`, pure2(func(a, b int64) int64 { return a & b })),
		defineFunction("math.bitOr(a, b)", "The bits in either.", `math.bitOr(6, 3)`, `7`, pure2(func(a, b int64) int64 { return a | b })),
		defineFunction("math.bitXor(a, b)", "The bits in just one.", `math.bitXor(6, 3)`, `5`, pure2(func(a, b int64) int64 { return a ^ b })),
		defineFunction("math.bitNot(a)", "Every bit flipped.", `math.bitNot(1)`, `-2`, pure1(func(a int64) int64 { return ^a })),
		defineFunction("math.bitShiftLeft(a, n)", "Shifts left.", `math.bitShiftLeft(1, 4)`, `16`, shift(func(x uint64, n int64) uint64 { return x << n })),
		defineFunction("math.bitShiftRight(a, n)", "Shifts right, filling with zeros.", `math.bitShiftRight(16, 2)`, `4`, shift(func(x uint64, n int64) uint64 { return x >> n })),
	}
}

func absOverloads() []overload {
	return []overload{fn1(absInt[int64]), withCommonScale(pure1(decimal.Int.Abs)), vectorized1(kernel.Abs), fn1(absInt[duration])}
}

func absInt[T ~int64](k *kernelContext, x T) T { return max(x, negate(k, x)) }

//go:noinline
func signOverloads() []overload {
	return []overload{
		pure1(func(x int64) int64 { return toBit(x > 0) - toBit(x < 0) }),
		pure1(func(x decimal.Int) int64 { return int64(x.Cmp(decimal.Int{})) }),
		pure1(func(x float64) float64 {
			if math.IsNaN(x) {
				return x
			}
			return float64(toBit(x > 0) - toBit(x < 0))
		}),
	}
}

func integralOverloads(double func(float64) float64, mode decimal.Rounding) []overload {
	return []overload{
		newIdentityOverload(column.Int),
		newCustomOverload(column.DecimalOf(0), newParams(column.Decimal), func(c *call) *node { return c.roundToScale(c.args[0], 0, mode) }),
		pure1(double),
	}
}

// newIdentityOverload returns an overload that returns its argument of that kind unchanged.
func newIdentityOverload(kind column.Kind) overload {
	return newCustomOverload(kind.Type(), newParams(kind), func(c *call) *node { return c.args[0] })
}

// roundToScale rounds a decimal to a smaller scale. For a negative scale, the result's type has scale 0.
func (c *compiler) roundToScale(x *node, scale int, mode decimal.Rounding) *node {
	return fn1(func(k *kernelContext, d decimal.Int) decimal.Int {
		if d = d.Drop(x.typ.Scale-scale, mode); scale < 0 {
			return k.checkDecimal(d.Pad(-scale))
		}
		return d
	}).buildOn(c, max(scale, 0), x)
}

// rescale converts a decimal to scale, rounding halves away from zero.
func (c *compiler) rescale(x *node, scale int) *node {
	switch more := scale - x.typ.Scale; {
	case more == 0:
		return x
	case more < 0:
		return c.roundToScale(x, scale, decimal.HalfAway)
	default:
		return fn1(func(k *kernelContext, d decimal.Int) decimal.Int { return k.checkDecimal(d.Pad(more)) }).buildOn(c, scale, x)
	}
}

// getScaleArgument returns the second argument, which is part of the result's type.
func (c *call) getScaleArgument(minScale int64) (int, bool) {
	scale, ok := c.args[1].constantInt()
	if ok = ok && minScale <= scale && scale <= decimal.MaxDigits; !ok {
		c.failf(c.args[1].offset, "the places of a decimal must be a constant from %d to %d", minScale, decimal.MaxDigits)
	}
	return int(scale), ok
}

func compileRoundDecimal(c *call) *node {
	if scale, ok := c.getScaleArgument(-decimal.MaxDigits); ok {
		return c.rescale(c.args[0], scale)
	}
	return c.newInvalidNode()
}

// maxRoundScale exceeds the magnitude of any double's decimal exponent.
const maxRoundScale = 400

func roundDoubles(_ *kernelContext, out, x []float64, scale []int64) {
	for from, to := 0, 0; from < len(out); from = to {
		for to < len(out) && scale[to] == scale[from] {
			to++
		}
		decimal.RoundFloats(out[from:to], x[from:to], int(min(max(scale[from], -maxRoundScale), maxRoundScale)))
	}
}

func roundInt(k *kernelContext, x, scale int64) int64 {
	if scale >= 0 {
		return x
	}
	tens := int(-max(scale, -maxRoundScale))
	rounded, _ := decimal.FromInt(x).Drop(tens, decimal.HalfAway).Pad(tens)
	x, ok := rounded.Int64()
	if !ok {
		k.fail(errOverflow)
	}
	return x
}

func (k *kernelContext) checkBounds(reversed bool) {
	if reversed {
		k.failf("clip's lower bound is above its upper bound")
	}
}

func clip[T ~int64 | float64](k *kernelContext, x, lo, hi T) T {
	k.checkBounds(lo > hi)
	return min(max(x, lo), hi)
}

func clipBy[T any](k *kernelContext, x, lo, hi T, compare func(a, b T) int) T {
	k.checkBounds(compare(lo, hi) > 0)
	if compare(x, lo) < 0 {
		return lo
	} else if compare(x, hi) > 0 {
		return hi
	}
	return x
}

func clipDecimal(k *kernelContext, x, lo, hi decimal.Int) decimal.Int {
	return clipBy(k, x, lo, hi, decimal.Int.Cmp)
}
func clipInstant(k *kernelContext, x, lo, hi instant) instant {
	return clipBy(k, x, lo, hi, instant.compare)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func pow(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	return math.Pow(x, y)
}

// snapToInteger returns the integer nearest to estimate if x is exactly that power of the base, and otherwise estimate.
func snapToInteger(estimate, x float64, power func(n float64) float64) float64 {
	if n := math.RoundToEven(estimate); n != estimate && math.Abs(estimate-n) < 1e-12 && power(n) == x {
		return n
	}
	return estimate
}

func log10(x float64) float64 {
	return snapToInteger(math.Log(x)/math.Ln10, x, func(n float64) float64 { return math.Pow10(int(n)) })
}

func logBase(x, base float64) float64 {
	switch base {
	case 10:
		return log10(x)
	case 2:
		return math.Log2(x)
	}
	return snapToInteger(math.Log(x)/math.Log(base), x, func(n float64) float64 { return math.Pow(base, n) })
}
