package expr

import (
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
)

// compileCall compiles a call of a registered function, using the first overload that accepts args.
func (c *compiler) compileCall(name string, args ...*node) *node {
	fn := c.functions[name]
	candidates := fn.findOverloads(args)
	if len(candidates) == 0 {
		return c.reportTypeMismatch(fn, args)
	}
	f := candidates[0]
	call := &call{compiler: c, name: name, original: args}
	for i, arg := range args {
		call.args = append(call.args, c.coerceArgument(arg, f.param(i).kind))
	}
	for _, v := range f.defaults[len(f.defaults)-max(len(f.params)-len(args), 0):] {
		call.args = append(call.args, c.newConstantNode(v))
	}
	if !f.handlesNull && slices.ContainsFunc(args, func(n *node) bool { return n.kind() == column.Null }) {
		return call.buildNullResult(candidates)
	}
	if n := f.build(call); n != nil {
		return n
	}
	return c.reportTypeMismatch(fn, args)
}

// buildNullResult compiles a call with an argument of the null type. The result is
// null, and has a type only if all the candidate overloads have the same result type.
func (c *call) buildNullResult(candidates []overload) *node {
	t := candidates[0].result
	if t.Kind == column.Decimal || slices.ContainsFunc(candidates, func(f overload) bool { return !f.result.Equal(t) }) {
		t = column.Type{}
	}
	if check := candidates[0].kernelFunc; check != nil {
		check(c) // an invalid constant zone is an error even while a field has the null type
	}
	return c.newTypedNull(t, c.original...)
}

// coerceArgument converts an argument to the kind of the parameter that takes it.
func (c *compiler) coerceArgument(arg *node, kind column.Kind) *node {
	switch {
	case kind == anyKind, kind == arg.kind(), arg.kind() == column.Null && kind.Nested():
		return arg
	case kind == column.Decimal && arg.exact != nil:
		return arg.exact
	}
	return c.convert(arg, kind.Type())
}

func (c *compiler) reportTypeMismatch(fn *function, args []*node) *node {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = arg.typ.String()
	}
	symbol := strings.TrimSuffix(fn.name, "_")
	switch {
	case fn.name == ConditionalOperator:
		c.failf(c.offset, "the condition before ? must be a bool, not %s", types[0])
	case fn.usage == "":
		c.failf(c.offset, "cannot apply %s to %s", symbol, strings.Join(types, " and ")).Hint = operandHint(symbol, args)
	case fn.name == "coalesce" && len(args) > 1:
		c.failf(c.offset, "coalesce cannot take (%s)", strings.Join(types, ", ")).
			Hintf("convert the arguments to one type, with string(x), int(s) or double(s)")
	default:
		overloads := make([]string, len(fn.overloads))
		for i, f := range fn.overloads {
			overloads[i] = f.String()
		}
		hint := "write " + fn.usage
		if all := strings.Join(overloads, " or "); !strings.Contains(all, "any") {
			hint += ", which takes " + all
		}
		c.failf(c.offset, "%s cannot take (%s)", fn.name, strings.Join(types, ", ")).Hintf("%s; for example %s", hint, fn.example)
	}
	return c.newInvalidNode()
}

func operandHint(symbol string, args []*node) string {
	has := func(ks ...column.Kind) bool {
		return slices.ContainsFunc(args, func(n *node) bool { return slices.Contains(ks, n.kind()) })
	}
	arithmetic := symbol == "+" || symbol == "-"
	switch {
	case symbol == "&&" || symbol == "||" || symbol == "!":
		return fmt.Sprintf("%s takes bools: write a comparison, such as x != 0 or x != null", symbol)
	case has(column.Date, column.Timestamp) && arithmetic && !has(column.String):
		return `write addDays(t, 1), daysBetween(from, to) or t + duration("1h")`
	case has(column.Date, column.Timestamp) && !arithmetic:
		return `a date is written date("2021-04-05"), and a time timestamp("2021-04-05T09:30:00Z")`
	case has(column.Duration) && (symbol == "*" || symbol == "/"):
		return "make a number of the duration first, with d.getSeconds(), or int(d) for nanoseconds"
	case has(column.Duration):
		return `a duration is written duration("90m")`
	case has(column.String):
		return "convert one side, with string(x), int(s) or double(s)"
	}
	return ""
}
