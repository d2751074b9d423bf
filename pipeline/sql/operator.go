package sql

import (
	"math"
	"slices"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// The comparison operators that differ from CEL's.
const (
	equalOperator       = "sqlEqual"
	notDistinctOperator = "sqlNotDistinct"
	notEqualOperator    = "<>"
	distinctOperator    = "is distinct from"
)

var comparisonOperators = map[ast.ExpressionType]string{
	ast.CompareEqual: equalOperator, ast.CompareNotEqual: notEqualOperator,
	ast.CompareDistinctFrom: distinctOperator, ast.CompareNotDistinctFrom: notDistinctOperator,
	ast.CompareLessThan: "<", ast.CompareLessThanOrEqual: "<=", ast.CompareGreaterThan: ">", ast.CompareGreaterThanOrEqual: ">=",
}

func isInequality(operator string) bool {
	return slices.Contains([]string{"<", "<=", ">", ">="}, operator)
}

func (b *binder) compare(operator string, x, y *expr.Expr) *expr.Expr {
	switch operator {
	case notEqualOperator:
		return b.call("!", b.compare(equalOperator, x, y))
	case distinctOperator:
		return b.call("!", b.compare(notDistinctOperator, x, y))
	}
	pair := []*expr.Expr{x, y}
	for i, operand := range pair {
		if other := pair[1-i]; !isInequality(operator) && getKind(operand) == column.String && getKind(other) != column.Null {
			if _, isLiteral := other.Constant(); !isLiteral || getKind(other) != column.String {
				pair[i] = b.cast(operand, other.Type())
			}
		}
	}
	if !getKind(pair[0]).Numeric() || !getKind(pair[1]).Numeric() || getKind(pair[0]) == column.Double || getKind(pair[1]) == column.Double {
		pair = b.unify(pair...)
	}
	b.rejectIf(isInequality(operator) && getKind(pair[0]).Nested(), operator+" on lists or structs", "compare their parts")
	if !isInequality(operator) || getKind(pair[0]) != column.Double {
		return b.call(operator, pair...)
	}
	if operator[0] == '>' {
		slices.Reverse(pair)
	}
	return b.compareDoubles(pair[0], pair[1], len(operator) == 1)
}

// compareDoubles returns x < y or x <= y, where NaN is the greatest double.
func (b *binder) compareDoubles(x, y *expr.Expr, isStrict bool) *expr.Expr {
	isNumber := func(operand *expr.Expr) bool {
		v, ok := getConstant(operand, column.Double)
		return ok && !math.IsNaN(v.Doubles[0])
	}
	operator, converse := "<=", "<"
	if isStrict {
		operator, converse = converse, operator
	}
	switch {
	case isNumber(y):
		return b.call(operator, x, y)
	case isNumber(x):
		return b.call("!", b.call(converse, y, x))
	case isStrict:
		return b.call("||", b.call("<", x, y), b.call("&&", b.call("isNaN", y), b.call("!", b.call("isNaN", x))))
	}
	return b.call("!", b.compareDoubles(y, x, true))
}

func (b *binder) comparePairs(operator string, x, y []*expr.Expr) []*expr.Expr {
	comparisons := make([]*expr.Expr, len(x))
	for i := range x {
		comparisons[i] = b.compare(operator, x[i], y[i])
	}
	return comparisons
}

// compareRows compares two values, or two rows. Inside a row, null is the greatest value and equals itself.
func (b *binder) compareRows(operator string, x, y []*expr.Expr) *expr.Expr {
	switch {
	case len(x) != len(y):
		panic(b.errorf("cannot compare %d values with %d", len(x), len(y)).Hintf("give both sides the same number"))
	case len(x) == 1:
		return b.compare(operator, x[0], y[0])
	case operator == notEqualOperator || operator == distinctOperator:
		return b.fold("||", b.comparePairs(distinctOperator, x, y)...)
	case !isInequality(operator):
		return b.fold("&&", b.comparePairs(notDistinctOperator, x, y)...)
	}
	holds := logical.NewBool(len(operator) == 2)
	for i, isSame := range slices.Backward(b.comparePairs(notDistinctOperator, x, y)) {
		byNulls := b.call(operator, b.isNull(x[i]), b.isNull(y[i]))
		holds = b.choose(isSame, holds, b.call("coalesce", b.compare(operator, x[i], y[i]), byNulls))
	}
	return holds
}

// applyArithmetic applies + - * / // or %.
func (b *binder) applyArithmetic(operator string, x, y *expr.Expr) *expr.Expr {
	isTemporal := func(operand *expr.Expr) bool {
		return slices.Contains([]column.Kind{column.Date, column.Timestamp, column.Duration}, getKind(operand))
	}
	if isTemporal(x) || isTemporal(y) {
		return b.applyTimeArithmetic(operator, x, y)
	}
	if getKind(x) == column.String && getKind(y).Numeric() || getKind(y) == column.String && getKind(x).Numeric() {
		pair := b.unify(x, y)
		x, y = pair[0], pair[1]
	}
	if !isNumberOrNull(x) || !isNumberOrNull(y) {
		panic(b.newOperandError(operator, x, y))
	}
	switch t := b.unifyTypes(x.Type(), y.Type()); {
	case operator == "/":
		return b.call("/", b.cast(x, doubleType), b.cast(y, doubleType))
	case operator == "//" && t.Kind == column.Int:
		quotient := &expr.Syntax{Kind: expr.CallSyntax, Name: "/", Args: []*expr.Syntax{embedTree(x), embedTree(b.nullIfZero(y))}}
		return b.check(&expr.Syntax{Kind: expr.CallSyntax, Name: "int", Args: []*expr.Syntax{quotient}}, x, y)
	case operator == "//":
		return b.applyArithmetic("/", x, b.nullIfZero(y))
	case operator == "%" && t.Kind != column.Double:
		y = b.nullIfZero(y)
	}
	return b.call(operator, x, y)
}

func isNumberOrNull(x *expr.Expr) bool { return getKind(x).Numeric() || getKind(x) == column.Null }

func (b *binder) newOperandError(operator string, x, y *expr.Expr) error {
	return b.errorf("%s on %s and %s is not supported", operator, x.Type(), y.Type()).Hintf("convert an operand with CAST(x AS type); join text with ||")
}

func (b *binder) nullIfZero(x *expr.Expr) *expr.Expr {
	if n, ok := getConstantInt(x); ok && n != 0 {
		return x
	}
	return b.call("nullIf", x, newInt(0))
}
