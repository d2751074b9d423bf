package expr

import (
	"errors"
	"math"

	"edk/internal/kernel"

	"edk/internal/column"
	"edk/internal/decimal"
)

var (
	errOverflow        = errors.New("int overflow: the result does not fit 64 bits")
	errDivisionByZero  = errors.New("division by zero")
	errDecimalOverflow = errors.New("decimal overflow: the result has more than 38 digits")
	errDurationRange   = errors.New("duration overflow: the result is more than about 292 years")
)

func operatorFunctions() []*function {
	pair := newParams(anyKind, anyKind)
	operator := func(name string, overloads ...overload) *function { return &function{name: name, overloads: overloads} }
	return append(comparisonFunctions(),
		operator("+",
			checkOverflow(kernel.AddInts[int64], errOverflow), withCommonScale(withDecimalLoop(decimal.AddAll, addDecimals)), preserveExact(vectorized2(kernel.AddDoubles)),
			newCustomOverload(stringType, newParams(column.String, column.String), compileConcatenation),
			newCustomOverload(column.Bytes.Type(), newParams(column.Bytes, column.Bytes), compileConcatenation),
			newCustomOverload(unknownType, newParams(column.List, column.List), compileListConcatenation),
			checkOverflow(kernel.AddInts[duration], errDurationRange),
			fn2(func(k *kernelContext, t instant, d duration) instant { return k.addDuration(t, d, 1) }),
			fn2(func(k *kernelContext, d duration, t instant) instant { return k.addDuration(t, d, 1) })),
		operator("-",
			checkOverflow(kernel.SubtractInts[int64], errOverflow),
			withCommonScale(withDecimalLoop(decimal.SubtractAll, func(k *kernelContext, a, b decimal.Int) decimal.Int { return addDecimals(k, a, b.Neg()) })),
			preserveExact(vectorized2(kernel.SubtractDoubles)), checkOverflow(kernel.SubtractInts[duration], errDurationRange),
			fn2(func(k *kernelContext, t instant, d duration) instant { return k.addDuration(t, d, -1) }), fn2(subtractInstants)),
		operator("*", checkOverflow(kernel.MultiplyInts, errOverflow), withDecimalLoop(decimal.MultiplyAll, multiplyDecimals).withWrapper(withProductScale), preserveExact(vectorized2(kernel.MultiplyDoubles))),
		operator("/", fn2(divideInts), vectorized2(kernel.DivideDoubles)),
		operator("%", fn2(remainder), withCommonScale(fn2(remainderOfDecimals)), pure2(math.Mod)),
		operator(NegateOperator, fn1(negate[int64]), withCommonScale(pure1(decimal.Int.Neg)),
			preserveExact(pure1(func(x float64) float64 { return -x })), fn1(negate[duration])),
		operator("!", vectorized1(kernel.Not)),
		operator("&&", newLogicalOverload(0).markAcceptsNull()),
		operator("||", newLogicalOverload(1).markAcceptsNull()),
		operator(ConditionalOperator, newCustomOverload(unknownType, newParams(column.Bool, anyKind, anyKind), compileConditional).markAcceptsNull()),
		operator(IndexOperator, newCustomOverload(unknownType, pair, func(c *call) *node { return c.compileIndex(c.args[0], c.args[1]) }).markAcceptsNull()),
		operator("in", newCustomOverload(boolType, pair, func(c *call) *node { return c.compileIn(c.args[0], c.args[1]) })),
	)
}

// preserveExact gives arithmetic on number literals, as in price * (1 + 0.15), an exact decimal value.
func preserveExact(f overload) overload {
	return f.withWrapper(func(c *call, build func(*call) *node) *node {
		return withExact(build(c).markCheap(c.args...), c.original, func(exact []*node) *node {
			before := len(c.diagnostics)
			if n := c.compileCall(c.name, exact...); len(c.diagnostics) == before {
				return n
			}
			c.diagnostics = c.diagnostics[:before] // the scale is too large, so it has no exact value
			return nil
		})
	})
}

// withCommonScale converts f's decimal arguments, and its result, to the largest of their scales.
func withCommonScale(f overload) overload {
	return f.withWrapper(func(c *call, build func(*call) *node) *node {
		for _, arg := range c.args {
			c.scale = max(c.scale, arg.typ.Scale)
		}
		for i, arg := range c.args {
			c.args[i] = c.rescale(arg, c.scale)
		}
		return build(c)
	})
}

func withProductScale(c *call, build func(*call) *node) *node {
	if c.scale = c.args[0].typ.Scale + c.args[1].typ.Scale; c.scale > decimal.MaxDigits {
		c.failf(c.offset, "the product would have %d places, and a decimal has at most %d", c.scale, decimal.MaxDigits).
			Hintf("round an operand first, as in round(x, 6)")
		return c.newInvalidNode()
	}
	return build(c)
}

// checkOverflow derives an overload from a kernel that reports whether any row of a block overflowed.
// Such a block is recomputed row by row, to fail each of those rows with err.
//
//go:noinline
func checkOverflow[T ~int64](compute func(out, a, b []T) (overflow bool), err error) overload {
	return loop2(func(k *kernelContext, out, a, b []T) {
		if !compute(out, a, b) {
			return
		}
		for i, from := 0, k.row; i < len(out); i++ {
			if k.seekRow(from+i) && compute(out[i:i+1], a[i:], b[i:]) {
				k.fail(err)
			}
		}
	})
}

// withDecimalLoop derives an overload from a loop over a block, and the function for each row of a block that the loop rejects.
//
//go:noinline
func withDecimalLoop(loop func(out, a, b []decimal.Int) bool, f func(k *kernelContext, a, b decimal.Int) decimal.Int) overload {
	return loop2(func(k *kernelContext, out, a, b []decimal.Int) {
		if loop(out, a, b) {
			return
		}
		for i, from := 0, k.row; i < len(out); i++ {
			if out[i] = (decimal.Int{}); k.seekRow(from + i) {
				out[i] = f(k, a[i], b[i])
			}
		}
	})
}

func (k *kernelContext) checkDivisor(a, b int64) bool {
	switch {
	case b == 0:
		k.fail(errDivisionByZero)
	case b == -1 && a == math.MinInt64:
		k.fail(errOverflow)
	default:
		return true
	}
	return false
}

func divideInts(k *kernelContext, a, b int64) int64 {
	if b > 0 || k.checkDivisor(a, b) {
		return a / b
	}
	return 0
}

func remainder(k *kernelContext, a, b int64) int64 {
	if b > 0 || k.checkDivisor(a, b) {
		return a % b
	}
	return 0
}

func negate[T ~int64](k *kernelContext, a T) T {
	if a == math.MinInt64 {
		k.fail(errOverflow)
	}
	return -a
}

func (k *kernelContext) checkDecimal(d decimal.Int, fits bool) decimal.Int {
	if !fits {
		k.fail(errDecimalOverflow)
		return decimal.Int{}
	}
	return d
}

func addDecimals(k *kernelContext, a, b decimal.Int) decimal.Int { return k.checkDecimal(a.Add(b)) }

func multiplyDecimals(k *kernelContext, a, b decimal.Int) decimal.Int {
	return k.checkDecimal(a.Mul(b))
}

func remainderOfDecimals(k *kernelContext, a, b decimal.Int) decimal.Int {
	if b == (decimal.Int{}) {
		k.fail(errDivisionByZero)
		return b
	}
	return a.Rem(b)
}
