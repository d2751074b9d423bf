package expr

import (
	"slices"
	"strings"

	"edk/internal/column"
)

// A checker turns Syntax into Exprs within one scope. Its compiler types each Expr as it is built.
type checker struct {
	*compiler
	*nameCounts
	scope *Scope
	outer *checker // the enclosing checker, in the arguments of an aggregate call
	calls *[]Call
	// truncated is the argument of the int() being checked, where integer division is allowed.
	truncated *Syntax
}

type nameCounts struct{ resolved, unresolved int }

// Check resolves the names in root and types it. The error is a *diag.Error or a diag.List.
func Check(root *Syntax, scope *Scope, origin Origin) (*Expr, error) {
	c := &checker{compiler: newCompiler(scope.Limit), nameCounts: &nameCounts{}, scope: scope, calls: new([]Call)}
	c.Origin = origin
	e := c.check(root)
	if len(c.diagnostics) == 0 {
		return e, nil
	}
	if c.resolved == 0 && c.unresolved == len(c.diagnostics) && origin.UnresolvedHint != nil {
		if hint := origin.UnresolvedHint(); hint != "" {
			first := c.diagnostics[0]
			if first.Hint != "" {
				first.Hint += "\n  hint: "
			}
			first.Hint += hint
			return nil, first
		}
	}
	return nil, c.diagnostics.Err()
}

// typed infers the type of e, whose arguments are already typed, and returns e.
func (c *checker) typed(e *Expr) *Expr {
	c.compile(e)
	return e
}

func (c *checker) constantExpr(v *column.Vector) *Expr {
	return c.typed(&Expr{op: opLiteral, value: v})
}

// invalidExpr returns the placeholder for an erroneous expression.
func (c *checker) invalidExpr() *Expr { return c.constantExpr(column.Nulls(column.Type{}, 1)) }

func (c *checker) check(s *Syntax) *Expr {
	outerOffset := c.offset
	c.offset = s.Offset
	defer func() { c.offset = outerOffset }()
	switch s.Kind {
	case LiteralSyntax:
		return c.typed(&Expr{op: opLiteral, value: s.Value, name: s.Name})
	case TreeSyntax:
		return c.embedTree(s)
	case NameSyntax:
		return c.resolveName(s.Name)
	case SelectSyntax:
		if s.IsOptional {
			return c.checkOptionalSelection(s)
		}
		if e := c.resolveMember(s.Args[0].identifier(), s.Name); e != nil {
			return e
		}
		return c.typed(&Expr{op: opSelect, name: s.Name, args: c.checkAll(s.Args)})
	case ListSyntax:
		return c.typed(&Expr{op: opList, args: c.checkAll(s.Args)})
	case MapSyntax:
		return c.typed(&Expr{op: opMap, args: c.checkAll(s.Args)})
	default:
		return c.checkCall(s)
	}
}

func (c *checker) checkAll(nodes []*Syntax) []*Expr {
	exprs := make([]*Expr, len(nodes))
	for i, s := range nodes {
		exprs[i] = c.check(s)
	}
	return exprs
}

// namespaces are the prefixes of the extensions' functions.
var namespaces = []string{"base64", "cel", "lists", "math", "optional", "strings"}

func (c *checker) checkCall(s *Syntax) *Expr {
	name, args, isMethod := s.Name, s.Args, s.IsMethod
	if isMethod {
		owner := args[0].identifier()
		qualified := owner + "." + name
		if slices.Contains(namespaces, owner) && (c.functions[qualified] != nil || !slices.Contains(c.listNames(), owner)) {
			name, args, isMethod = qualified, args[1:], false
		}
	} else if c.scope.ResolveAggregateCall != nil {
		if inferType, inner := c.scope.ResolveAggregateCall(name); inferType != nil {
			return c.checkAggregateCall(name, args, inferType, inner)
		}
	}
	fn := c.functions[name]
	switch {
	case name == OptionalEntriesOperator:
		return c.checkOptionalEntries(s)
	case name == "now" && !isMethod:
		return c.checkNow(args)
	case fn == nil && slices.Contains(c.scope.AggregateNames, name):
		c.failf(c.offset, "%s is not a method", name).Hintf("write %s(x)", name)
		return c.invalidExpr()
	case fn == nil || fn.loop != nil && !isMethod:
		c.reportUnknownFunction(name)
		return c.invalidExpr()
	case fn.loop != nil || name == bindFunction:
		return c.checkScoped(fn, args)
	case name == "has" && len(args) != 1:
		return c.reportMalformedMacro(fn)
	}
	e := &Expr{op: opCall, name: name, isMethod: isMethod, args: c.checkArguments(name, args)}
	if part := selectKeyPart(e); part != nil {
		return part
	}
	if name == "/" && s != c.truncated && !c.checkDivision(e.args[0], e.args[1]) || !c.resolveZones(e) {
		return c.invalidExpr()
	}
	return c.typed(e)
}

func (c *checker) checkArguments(name string, args []*Syntax) []*Expr {
	switch {
	case name == "==" || name == "!=":
		return []*Expr{c.checkEqualityOperand(args[0], args[1]), c.checkEqualityOperand(args[1], args[0])}
	case len(args) == 1 && (name == "int" || name == "tryInt" || name == "uint"):
		outer := c.truncated
		c.truncated = args[0]
		defer func() { c.truncated = outer }()
	}
	return c.checkAll(args)
}

// checkEqualityOperand checks one side of an equality. Opposite type(x), the name of a type is that name as a string.
func (c *checker) checkEqualityOperand(s, other *Syntax) *Expr {
	if other.Kind == CallSyntax && other.Name == "type" && slices.Contains(typeNames, s.identifier()) {
		return c.constantExpr(column.OfStrings(s.Name))
	}
	return c.check(s)
}

// selectKeyPart returns the column that key[literal] reads, so that it does not depend on the other parts. Otherwise it returns nil.
func selectKeyPart(e *Expr) *Expr {
	if e.name != IndexOperator || e.args[0].op != opKey || e.args[1].op != opLiteral || e.args[1].typ.Kind != column.Int {
		return nil
	}
	if parts, i := e.args[0].args, e.args[1].value.Ints[0]; i >= 0 && i < int64(len(parts)) {
		return parts[i]
	}
	return nil
}

// checkDivision rejects int / int unless no fraction can be dropped: a field's type
// is often inferred, and one fractional value in the data would change every quotient.
func (c *checker) checkDivision(dividend, divisor *Expr) bool {
	if dividend.typ.Kind != column.Int || divisor.typ.Kind != column.Int {
		return true
	}
	a, isConstantDividend := c.compile(dividend).constantInt()
	b, isConstantDivisor := c.compile(divisor).constantInt()
	if isConstantDividend && isConstantDivisor && (b == 0 || a%b == 0) {
		return true
	}
	exact, truncated := newCall("/", newCall("double", dividend), divisor), newCall("int", newCall("/", dividend, divisor))
	c.failf(c.offset, "dividing an int by an int would drop the fraction").
		Hintf("write %s to keep the fraction, or %s to drop it", exact, truncated)
	return false
}

// checkScoped checks cel.bind(variable, value, body) or list.macro(variable, bodies…).
func (c *checker) checkScoped(fn *function, args []*Syntax) *Expr {
	e := &Expr{op: opBind}
	variableIndex, maxBodies := 0, 1
	if fn.loop != nil {
		e.op, e.name = opLoop, fn.name
		variableIndex, maxBodies = 1, fn.loop.maxBodies
	}
	if fn.loop != nil && len(args) > 3 && fn.loop.acceptsVariables(true) {
		if e.keyVariable = args[1].identifier(); e.keyVariable == "" || e.keyVariable == args[2].identifier() {
			return c.reportMalformedMacro(fn)
		}
		args = slices.Concat(args[:1], args[2:])
	} else if fn.loop != nil && !fn.loop.acceptsVariables(false) {
		return c.reportMalformedMacro(fn)
	}
	if len(args) < 3 || len(args) > 2+maxBodies || args[variableIndex].identifier() == "" {
		return c.reportMalformedMacro(fn)
	}
	e.variable = args[variableIndex].Name
	e.args = []*Expr{c.check(args[1-variableIndex])}
	c.compileScoped(e, func() []*Expr {
		e.args = append(e.args, c.checkAll(args[2:])...)
		return e.args[1:]
	})
	if len(e.args) == 1 { // the operand cannot be iterated, which is reported
		return c.invalidExpr()
	}
	return e
}

func (c *checker) reportMalformedMacro(fn *function) *Expr {
	c.failf(c.offset, "wrong arguments for %s", fn.name).Hintf("write %s, as in %s", fn.usage, fn.example)
	return c.invalidExpr()
}

// checkAggregateCall checks a call that the stage computes, and returns the CallColumn that holds its result.
func (c *checker) checkAggregateCall(name string, args []*Syntax, inferType func([]*Expr) (column.Type, error), inner *Scope) *Expr {
	c.resolved++
	call, diagnosticCount := Call{Name: name, Pos: c.locate(c.offset)}, len(c.diagnostics)
	texts := make([]string, len(args))
	for i, arg := range args {
		argChecker := &checker{compiler: &compiler{unit: c.unit}, nameCounts: c.nameCounts, scope: inner, outer: c, calls: new([]Call)}
		call.Args = append(call.Args, argChecker.check(arg))
		texts[i] = call.Args[i].String()
	}
	if len(c.diagnostics) > diagnosticCount {
		return c.invalidExpr()
	}
	var err error
	if call.Type, err = inferType(call.Args); err != nil {
		c.report(c.offset, err)
		return c.invalidExpr()
	}
	ref := ColumnRef{Kind: CallColumn, Index: len(*c.calls)}
	*c.calls = append(*c.calls, call)
	return c.typed(&Expr{op: opColumn, typ: call.Type, column: ref, calls: c.calls, name: name + "(" + strings.Join(texts, ", ") + ")"})
}
