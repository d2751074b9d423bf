package sql

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
)

// A functionCall is a call of one of DuckDB's functions, with its arguments bound.
type functionCall struct {
	*binder

	name string
	args []*expr.Expr
}

// A scalarFunction translates a call into the engine's functions.
type scalarFunction struct {
	minArgs, maxArgs int
	translate        func(c *functionCall) *expr.Expr
}

// A functionTable has functions by their names, which a key separates by spaces.
type functionTable map[string]scalarFunction

const variadic = maxTokens // as maxArgs

var scalarFunctions = struct {
	sync.Once

	byName map[string]scalarFunction
}{}

func getScalarFunctions() map[string]scalarFunction {
	scalarFunctions.Do(func() {
		scalarFunctions.byName = map[string]scalarFunction{}
		for _, table := range listFunctionTables() {
			maps.Copy(scalarFunctions.byName, expandAliases(table))
		}
	})
	return scalarFunctions.byName
}

var listMacros = map[string]string{
	"list_transform": "map", "list_apply": "map", "array_transform": "map", "apply": "map", "list_filter": "filter", "array_filter": "filter", "filter": "filter",
}

func (s *scope) bindFunction(e *ast.FunctionExpression) *expr.Expr {
	name := strings.ToLower(e.FunctionName)
	s.rejectIf(e.ExportState, "EXPORT_STATE", "remove it")
	s.rejectIf(name == "~~~", "GLOB", "use LIKE or regexp_matches")
	if name == "regexp_matches" && strings.HasPrefix(strings.TrimPrefix(s.getText(s.span), "!"), "~") {
		name = "regexp_full_match" // the parser follows DuckDB 2, whose ~ matches anywhere
		s.rejectIf(len(e.Arguments) > 2, "the operator ~*", "use regexp_matches(s, pattern, 'i')")
	}
	if e.Schema != "" || e.Catalog != "" { // x.f() is f(x)
		method := *e
		path := e.Qualification
		if path == nil {
			path = slices.DeleteFunc([]string{e.Catalog, e.Schema}, func(part string) bool { return part == "" })
		}
		method.Arguments = append([]ast.FunctionArgument{{Expr: &ast.ColumnRefExpression{ColumnNames: path}}}, e.Arguments...)
		e = &method
	}
	if _, ok := getAggregateFunctions()[name]; ok {
		return s.bindAggregate(name, e)
	}
	if e.Distinct || e.Filter != nil || len(e.OrderBys) > 0 {
		s.findFunction(name)
		panic(s.errorf("%s is not an aggregate, so it takes no DISTINCT, FILTER or ORDER BY", name).Hintf("remove that clause"))
	}
	switch {
	case name == "unnest":
		return s.bindUnnest(e)
	case name == "struct_pack":
		names := mapSlice(e.Arguments, func(arg ast.FunctionArgument) string { return cmp.Or(arg.Name, s.nameItem(arg.Expr)) })
		s.rejectIf(len(names) == 0, "an empty struct", "give it a field")
		return s.newStruct(names, mapSlice(e.Arguments, func(arg ast.FunctionArgument) *expr.Expr { return s.bindExpr(arg.Expr) })...)
	case listMacros[name] != "":
		return s.bindListMacro(name, e.Arguments)
	}
	s.findFunction(name)
	return s.callFunction(name, s.bindArguments(name, e.Arguments)...)
}

func (s *scope) bindListMacro(name string, args []ast.FunctionArgument) *expr.Expr {
	var parameter *ast.ColumnRefExpression
	var lambda *ast.LambdaExpression
	if len(args) == 2 {
		if lambda, _ = args[1].Expr.(*ast.LambdaExpression); lambda != nil {
			parameter, _ = lambda.LHS.(*ast.ColumnRefExpression)
		}
	}
	s.rejectIf(parameter == nil, name+" of other than a list and a lambda with one parameter", "write "+name+"(list, lambda x: …)")
	return s.loop(listMacros[name], s.bindExpr(args[0].Expr), func(item *expr.Expr) *expr.Expr {
		body := *s
		body.locals = append([]binding{{name: parameter.ColumnNames[0], tree: item}}, s.locals...)
		return body.bindExpr(lambda.Expr)
	})
}

func (s *scope) bindArguments(function string, args []ast.FunctionArgument) []*expr.Expr {
	return mapSlice(args, func(arg ast.FunctionArgument) *expr.Expr {
		s.rejectIf(arg.Name != "", "the named argument "+arg.Name+" of "+function, "pass arguments by position")
		return s.bindExpr(arg.Expr)
	})
}

func (b *binder) findFunction(name string) scalarFunction {
	f, ok := getScalarFunctions()[name]
	if ok {
		return f
	}
	failure := b.newUnsupportedError("function "+name, "docs/sql.md lists the supported functions")
	names := slices.AppendSeq(slices.Collect(maps.Keys(getScalarFunctions())), maps.Keys(getAggregateFunctions()))
	if slices.Sort(names); rankingFunctions[name] != "" || name == "lag" || name == "lead" {
		panic(b.errorf("%s is a window function", name).Hintf("add OVER (ORDER BY …)"))
	} else if nearest, ok := diag.Nearest(name, names); ok {
		failure.Hintf("did you mean %q?", nearest)
	}
	panic(failure)
}

// callFunction returns a call of one of DuckDB's scalar functions.
func (b *binder) callFunction(name string, args ...*expr.Expr) *expr.Expr {
	f, c := b.findFunction(name), &functionCall{b, name, args}
	c.checkArgumentCount(f.minArgs, f.maxArgs)
	return f.translate(c)
}

func (c *functionCall) newSignatureError() *diag.Error {
	types := mapSlice(c.args, func(arg *expr.Expr) string { return arg.Type().String() })
	return c.newUnsupportedError(c.name+"("+strings.Join(types, ", ")+")", "check the arguments, and convert their types with CAST(x AS type)")
}

func (c *functionCall) checkArgumentCount(minArgs, maxArgs int) {
	if len(c.args) < minArgs || len(c.args) > maxArgs {
		panic(c.newSignatureError().Hintf("here %s takes %d arguments", c.name, min(max(len(c.args), minArgs), maxArgs)))
	}
}

// getArgument returns an argument as kind, with only the conversions that DuckDB makes implicitly.
func (c *functionCall) getArgument(index int, kind column.Kind) *expr.Expr {
	arg := c.args[index]
	_, isLiteral := getConstantString(arg)
	if from := getKind(arg); from != kind && from != column.Null && !isLiteral &&
		(kind != column.Double || !from.Numeric()) && (kind != column.Timestamp || from != column.Date) {
		panic(c.newSignatureError())
	}
	return c.cast(arg, kind.Type())
}

func (c *functionCall) requireConstantString(index int) string {
	text, ok := getConstantString(c.args[index])
	c.rejectIf(!ok, c.name+" with an option, unit or pattern that is not a text constant", "write it in single quotes")
	return text
}

func (c *functionCall) requireConstantInt(index int) int64 {
	n, ok := getConstantInt(c.args[index])
	c.rejectIf(!ok, c.name+" with a count that is not an integer constant", "write a number")
	return n
}
