package sql

import (
	"math"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

func listFunctionTables() []functionTable {
	return []functionTable{listOperators(), listNullFunctions(), listNumberFunctions(), listTextFunctions(), listTimeFunctions(), listListFunctions()}
}

// rename maps a function to the engine's function, whose parameters have kinds.
func rename(function string, kinds ...column.Kind) scalarFunction {
	return scalarFunction{len(kinds), len(kinds), func(c *functionCall) *expr.Expr {
		args := make([]*expr.Expr, len(kinds))
		for i, kind := range kinds {
			args[i] = c.getArgument(i, kind)
		}
		return c.call(function, args...)
	}}
}

func listOperators() functionTable {
	return functionTable{
		"* / // %": {2, 2, func(c *functionCall) *expr.Expr { return c.applyArithmetic(c.name, c.args[0], c.args[1]) }},
		"+ -": {1, 2, func(c *functionCall) *expr.Expr {
			switch x := c.args[0]; {
			case len(c.args) == 2:
				return c.applyArithmetic(c.name, x, c.args[1])
			case c.name == "-" && getKind(x) == column.Duration:
				return c.newInterval(c.negateInterval(c.getInterval(x)))
			case !isNumberOrNull(x):
				panic(c.newSignatureError())
			case c.name == "-":
				return c.call(expr.NegateOperator, x)
			default:
				return x
			}
		}},
		"mod": {2, 2, func(c *functionCall) *expr.Expr { return c.applyArithmetic("%", c.args[0], c.args[1]) }},
		"||": {2, 2, func(c *functionCall) *expr.Expr {
			if getKind(c.args[0]) == column.List || getKind(c.args[1]) == column.List {
				return c.call("+", c.unify(c.args...)...)
			}
			return c.call("+", c.cast(c.args[0], stringType), c.cast(c.args[1], stringType))
		}},
		"&": rename("math.bitAnd", column.Int, column.Int),
		"|": rename("math.bitOr", column.Int, column.Int),
		"<< >>": {2, 2, func(c *functionCall) *expr.Expr {
			x, count := c.getArgument(0, column.Int), c.getArgument(1, column.Int)
			x = c.failIf(c.call("<", x, newInt(0)), "shifting a negative number is not supported", x)
			if c.name == ">>" {
				return c.call("math.bitShiftRight", x, count)
			}
			shifted := c.call("math.bitShiftLeft", x, count)
			overflows := c.call("||", c.call("<", shifted, newInt(0)), c.call("<", c.call("math.bitShiftRight", shifted, count), x))
			return c.failIf(overflows, "int overflow: the result does not fit 64 bits", shifted)
		}},
		"xor": rename("math.bitXor", column.Int, column.Int),
		"~":   rename("math.bitNot", column.Int),
	}
}

func listNullFunctions() functionTable {
	return functionTable{
		"coalesce": {1, variadic, func(c *functionCall) *expr.Expr { return c.call("coalesce", c.unify(c.args...)...) }},
		"nullif": {2, 2, func(c *functionCall) *expr.Expr {
			if x, y := c.args[0], c.args[1]; getKind(x) != column.Double && (x.Type().Equal(y.Type()) || getKind(x).Numeric() && getKind(y) == column.Int) {
				return c.call("nullIf", x, y)
			}
			return c.choose(c.compare(equalOperator, c.args[0], c.args[1]), newNull(column.Type{}), c.args[0])
		}},
		"if": {3, 3, func(c *functionCall) *expr.Expr {
			branches := c.unify(c.args[1:]...)
			return c.choose(c.cast(c.args[0], boolType), branches[0], branches[1])
		}},
		"least greatest": {1, variadic, func(c *functionCall) *expr.Expr {
			// Both skip nulls, and NaN is the greatest double.
			args, operator := c.unify(c.args...), map[string]string{"least": "<", "greatest": ">"}[c.name]
			for len(args) > 1 {
				args = append(args[2:], c.choose(c.compare(operator, args[1], args[0]), args[1], c.call("coalesce", args[0], args[1])))
			}
			return args[0]
		}},
		"error": rename("sqlFail", column.String),
	}
}

func listNumberFunctions() functionTable {
	// restrict fails outside a function's domain, where the engine's function gives NaN or an infinity.
	restrict := func(function, operator string) scalarFunction {
		return scalarFunction{1, 1, func(c *functionCall) *expr.Expr {
			x := c.getArgument(0, column.Double)
			return c.failIf(c.call(operator, x, newDouble(0)), "the argument of "+c.name+" is out of range", c.call(function, x))
		}}
	}
	table := functionTable{
		"abs @": {1, 1, func(c *functionCall) *expr.Expr { return c.call("abs", c.args[0]) }},
		"sign": {1, 1, func(c *functionCall) *expr.Expr {
			return c.call("coalesce", c.call("tryInt", c.call("sign", c.args[0])), c.keepIf(c.isNotNull(c.args[0]), newInt(0)))
		}},
		"floor":          {1, 1, func(c *functionCall) *expr.Expr { return c.roundToInteger("floor") }},
		"ceil ceiling":   {1, 1, func(c *functionCall) *expr.Expr { return c.roundToInteger("ceil") }},
		"trunc":          {1, 1, func(c *functionCall) *expr.Expr { return c.roundToInteger("math.trunc") }},
		"round":          {1, 2, translateRound},
		"pow power ** ^": rename("pow", column.Double, column.Double),
		"sqrt":           restrict("sqrt", "<"),
		"ln":             restrict("log", "<="),
		"log10":          restrict("log10", "<="),
		"log2":           restrict("log2", "<="),
		"log": {1, 2, func(c *functionCall) *expr.Expr {
			if len(c.args) == 1 {
				return c.callFunction("log10", c.args[0])
			}
			base := c.callFunction("log10", c.args[0])
			return c.failIf(c.call("==", base, newDouble(0)), "the base of log is 1", c.call("/", c.callFunction("log10", c.args[1]), base))
		}},
		"asin acos": {1, 1, func(c *functionCall) *expr.Expr {
			x := c.getArgument(0, column.Double)
			return c.failIf(c.call(">", c.call("abs", x), newDouble(1)), "the argument of "+c.name+" is out of range", c.call(c.name, x))
		}},
		"atan2":    rename("atan2", column.Double, column.Double),
		"pi":       rename("pi"),
		"isnan":    rename("isNaN", column.Double),
		"isinf":    rename("math.isInf", column.Double),
		"isfinite": rename("isFinite", column.Double),
	}
	for _, name := range []string{"cbrt", "exp", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "radians", "degrees"} {
		table[name] = rename(name, column.Double)
	}
	for name, maxMagnitude := range map[string]float64{"sin": math.MaxFloat64, "cos": math.MaxFloat64, "tan": math.MaxFloat64, "atanh": 1} {
		table[name] = scalarFunction{1, 1, func(c *functionCall) *expr.Expr {
			x := c.getArgument(0, column.Double)
			return c.failIf(c.call(">", c.call("abs", x), newDouble(maxMagnitude)), "the argument of "+name+" is out of range", c.call(name, x))
		}}
	}
	return table
}

func (c *functionCall) roundToInteger(function string) *expr.Expr {
	switch x := c.args[0]; {
	case getKind(x) == column.Decimal:
		return c.cast(c.call(function, x), column.DecimalOf(0))
	case getKind(x) == column.Int && c.name == "trunc":
		return x
	}
	return c.call(function, c.getArgument(0, column.Double))
}

func translateRound(c *functionCall) *expr.Expr {
	x, scale := c.args[0], newInt(0)
	if len(c.args) == 2 {
		scale = c.getArgument(1, column.Int)
	}
	switch {
	case getKind(x) == column.Decimal && len(c.args) == 2:
		scale = newInt(min(c.requireConstantInt(1), int64(x.Type().Scale)))
	case !slices.Contains([]column.Kind{column.Decimal, column.Int}, getKind(x)):
		return c.call("sqlRound", c.getArgument(0, column.Double), scale)
	}
	return c.call("round", x, scale)
}
