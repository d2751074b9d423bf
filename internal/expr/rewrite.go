package expr

import (
	"edk/internal/column"
	"slices"
	"strings"
)

// IsNull returns the expression e == null.
func IsNull(e *Expr) *Expr {
	return inferTypes(newCall("==", e, NewConstant(column.Nulls(column.Type{}, 1))))
}

// Or returns the disjunction of one or more bool operands.
func Or(operands ...*Expr) *Expr {
	if len(operands) == 1 {
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return inferTypes(newCall("||", Or(operands[:half]...), Or(operands[half:]...)))
}

// Disjuncts returns the operands of the || operators at the top of e, from left to right, or e alone.
func (e *Expr) Disjuncts() []*Expr {
	if e.op != opCall || e.name != "||" {
		return []*Expr{e}
	}
	return append(e.args[0].Disjuncts(), e.args[1].Disjuncts()...)
}

// ColumnName returns the name of the field that e reads, if e is only that and the name is an identifier.
func (e *Expr) ColumnName() string {
	if e.op != opColumn || !IsIdentifier(e.name) {
		return ""
	}
	return e.name
}

// NewAggregateCall returns the expression that is one call of an aggregate or window function, whose result has type t.
func NewAggregateCall(name string, t column.Type, args ...*Expr) *Expr {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.String()
	}
	return inferTypes(&Expr{
		op: opColumn, typ: t, column: ColumnRef{Kind: CallColumn}, name: name + "(" + strings.Join(texts, ", ") + ")",
		calls: &[]Call{{Name: name, Args: args, Type: t}},
	})
}

// HasMoreNodes reports whether e has more than limit nodes.
func (e *Expr) HasMoreNodes(limit int) bool {
	for range e.walk() {
		if limit--; limit < 0 {
			return true
		}
	}
	return false
}

// RejectsNulls reports whether the condition e is known not to be true where every column for which isNull is true is null.
func (e *Expr) RejectsNulls(isNull func(ColumnRef) bool) bool {
	rejects := func(operand *Expr) bool { return operand.RejectsNulls(isNull) }
	isNullTest := func(test *Expr, name string) bool {
		return test.op == opCall && test.name == name && test.args[1].constant != nil && test.args[1].constant.IsNull(0) && test.args[0].propagatesNull(isNull)
	}
	switch {
	case e.op != opCall:
	case e.name == "&&":
		return slices.ContainsFunc(e.args, rejects)
	case e.name == "||":
		return rejects(e.args[0]) && rejects(e.args[1])
	case isNullTest(e, "!="), e.name == "!" && (isNullTest(e.args[0], "==") || isNullTest(e.args[0], notDistinctFunction)):
		return true
	}
	return e.propagatesNull(isNull)
}

// propagatesNull reports whether e is known to be null where every column for which isNull is true is null.
func (e *Expr) propagatesNull(isNull func(ColumnRef) bool) bool {
	switch {
	case e.op == opColumn:
		return isNull(e.column)
	case e.op == opCast, e.op == opCall && e.name == "in":
		return e.args[0].propagatesNull(isNull)
	case e.op != opCall:
		return false
	}
	isStrict := slices.Contains([]string{"<", "<=", ">", ">=", equalFunction, "+", "-", "*"}, e.name) ||
		!slices.ContainsFunc(functions()[e.name].overloads, func(f overload) bool { return f.kernelFunc == nil || f.handlesNull })
	return isStrict && slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.propagatesNull(isNull) })
}
