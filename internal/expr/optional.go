package expr

import (
	"slices"
	"time"

	"edk/internal/column"
)

// optionalFunctions are CEL's optionals. Every type is nullable, so an optional is its value, and an empty one is null.
func optionalFunctions() []*function {
	define := func(arity int, build func(*call) *node) overload {
		return newCustomOverload(unknownType, slices.Repeat(newParams(anyKind), arity), build).markAcceptsNull()
	}
	bindOperand := &loopMacro{maxBodies: 1, variables: operandVariable}
	return []*function{
		defineFunction("x.orValue(default)", "`x`, or `default` where it is null.", `{"a": 1}[?"b"].orValue(0)`, `0`, define(2, compileCoalesce)),
		defineFunction("x.or(y)", "The same.", `{"a": 1}.?b.or(optional.of(2))`, `2`, define(2, compileCoalesce)),
		defineFunction("x.hasValue()", "Whether it is not null.", `[1][?3].hasValue()`, `false`, define(1, compileHas)),
		defineFunction("x.value()", "`x`. It fails on null.", `[1][?0].value()`, `1`, define(1, func(c *call) *node {
			return c.compileCall("coalesce", c.args[0], c.compileCall("sqlFail", c.newConstantNode(column.OfStrings("value() was called on an empty optional"))))
		})),
		defineLoop("x.optMap(v, result)", "The result with `v` bound to `x`, or null where `x` is.", `[1][?0].optMap(v, v + 1)`, `2`, bindOperand),
		defineLoop("x.optFlatMap(v, result)", "The same.", `[[1]][?0].optFlatMap(v, v[?5])`, `null`, bindOperand),
		defineFunction("optional.of(x)", "`x` itself.", `optional.of(1)`, `1`, define(1, func(c *call) *node { return c.args[0] })),
		defineFunction("optional.ofNonZeroValue(x)", "`x`, or null if it is zero, false or empty.", `optional.ofNonZeroValue("")`, `null`, define(1, compileNonZeroValue)),
		defineFunction("optional.none()", "Null.", `optional.none()`, `null`, define(0, func(c *call) *node { return c.newNullNode(column.Type{}) })),
	}
}

func compileNonZeroValue(c *call) *node {
	return c.compileBinding("", c.args[0], func(x *node) *node {
		compared, zero := x, column.Nulls(x.typ, 1)
		switch zero.Nulls = nil; {
		case x.kind() == column.Null:
			return x
		case x.kind().Nested():
			compared, zero = c.compileSize(x), ofInt(0)
		case x.kind() == column.Date, x.kind() == column.Timestamp:
			compared, zero = c.compileCall("timestamp", x), NewTimeVector(time.Time{})
		}
		return c.compileChoice(c.compileEqual(compared, c.newConstantNode(zero)), c.newNullNode(x.typ), x)
	})
}

// checkOptionalSelection checks x.?name, which is null where x.name would be an unknown field or var.
func (c *checker) checkOptionalSelection(s *Syntax) *Expr {
	owner, strict := s.Args[0].identifier(), *s
	strict.IsOptional = false
	isMissing := c.scope.Vars[s.Name] == nil
	if owner != "vars" && owner != "inputs" || c.findLocal(owner) != nil {
		operand := c.check(s.Args[0])
		isMissing = operand.typ.Kind == column.Struct && column.Lookup(operand.typ.Fields, s.Name) < 0
		if operand.op != opRow { // a row's field is resolved by name, so that the other fields are not read
			strict.Args = []*Syntax{{Kind: TreeSyntax, Tree: operand}}
		}
		if isMissing && operand.canFail {
			return c.typed(newCall(ConditionalOperator, c.typed(newCall("has", operand)), c.invalidExpr(), c.invalidExpr()))
		}
	} else if owner == "inputs" {
		isMissing = false
	}
	if isMissing {
		return c.constantExpr(column.Nulls(column.Type{}, 1))
	}
	return c.check(&strict)
}

// checkOptionalEntries checks a map literal with entries written ?key: value.
func (c *checker) checkOptionalEntries(s *Syntax) *Expr {
	entries := c.check(s.Args[0])
	if entries.typ.Kind != column.Map {
		return entries // a struct has null for the names that it lacks
	}
	key, item := &Expr{op: opLocal, name: "_key"}, &Expr{op: opLocal, name: "_value"}
	isKept := newCall("||", newCall("has", item), newCall("!", newCall("in", key, c.check(s.Args[1]))))
	return c.typed(&Expr{op: opLoop, name: "transformMap", keyVariable: key.name, variable: item.name, args: []*Expr{entries, isKept, item}})
}
