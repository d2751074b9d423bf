package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

func (s *scope) bindExpr(e ast.Expr) *expr.Expr {
	defer s.enter(e)()
	switch e := e.(type) {
	case *ast.ColumnRefExpression:
		return s.bindColumnRef(e)
	case *ast.ConstantExpression:
		return s.bindConstant(e)
	case *ast.ParameterExpression:
		value, ok := s.env.Vars[e.Name]
		if !ok {
			panic(s.errorf("there is no variable %q", e.Name).Hintf("declare it under vars in the template").Suggest(e.Name, slices.Sorted(maps.Keys(s.env.Vars))))
		}
		s.usedVars[e.Name] = true
		return expr.NewConstant(value)
	case *ast.FunctionExpression:
		return s.bindFunction(e)
	case *ast.WindowExpression:
		return s.bindWindow(e)
	case *ast.SubqueryExpression:
		return s.bindSubqueryColumn(e)
	case *ast.OperatorExpression:
		return s.bindOperator(e)
	case *ast.ComparisonExpression:
		return s.compareRows(comparisonOperators[e.Type], s.bindRow(e.Left), s.bindRow(e.Right))
	case *ast.BetweenExpression:
		x := s.bindExpr(e.Input)
		return s.call("&&", s.compare(">=", x, s.bindExpr(e.Lower)), s.compare("<=", x, s.bindExpr(e.Upper)))
	case *ast.ConjunctionExpression:
		if e.Type == ast.ConjunctionAnd {
			return s.fold("&&", mapSlice(e.Operands, s.bindCondition)...)
		}
		return s.fold("||", mapSlice(e.Operands, s.bindCondition)...)
	case *ast.CaseExpression:
		return s.bindCase(e)
	case *ast.CastExpression:
		return s.bindCast(e)
	case *ast.PositionalReferenceExpression:
		if columns := s.expandStar(&ast.StarExpression{}); e.Index >= 1 && e.Index <= uint64(len(columns)) {
			return columns[e.Index-1].tree
		}
		panic(s.errorf("FROM has no column #%d", e.Index).Hintf("name the column"))
	case *ast.CollateExpression:
		panic(s.newUnsupportedError("COLLATE", "text is ordered by its bytes; compare lower(x) to ignore letter case"))
	case *ast.LambdaExpression:
		panic(s.newUnsupportedError("a lambda or the JSON operator -> here", "a JSON object is read as a struct: write x.name"))
	case *ast.StarExpression:
		panic(s.newUnsupportedError("* or COLUMNS inside an expression", "list the columns"))
	}
	panic(s.newUnsupportedError("the expression "+s.getText(s.span), "name a column"))
}

func (b *binder) bindConstant(e *ast.ConstantExpression) *expr.Expr {
	b.rejectIf(e.Literal.Kind == ast.LiteralHex || e.Literal.Kind == ast.LiteralBit, "a hexadecimal or bit string", "write a number or text")
	switch v := e.Value; {
	case v.IsNull || v.Kind == ast.ValueNull:
		return newNull(column.Type{})
	case v.Kind == ast.ValueBool:
		return logical.NewBool(v.Bool)
	case v.Kind == ast.ValueString:
		return newString(v.Str)
	case v.Kind == ast.ValueDouble:
		return newDouble(v.Float64)
	case v.Kind == ast.ValueInt64 && v.Type.ID != "DECIMAL":
		return newInt(v.Int64)
	}
	digits, scale, ok := decimal.Scan(strings.ReplaceAll(e.Literal.Text, "_", ""))
	b.rejectIf(!ok, "the literal "+e.Literal.Text, "a number has at most 38 digits")
	return expr.NewConstant(&column.Vector{Type: column.DecimalOf(scale), Len: 1, Decimals: []decimal.Int{digits}})
}

// bindRow returns the values of (a, b, …), or of one expression.
func (s *scope) bindRow(e ast.Expr) []*expr.Expr {
	if row, ok := e.(*ast.FunctionExpression); ok && row.FunctionName == "row" && len(row.Arguments) > 0 {
		return s.bindArguments("row", row.Arguments)
	}
	return []*expr.Expr{s.bindExpr(e)}
}

func (s *scope) bindCase(e *ast.CaseExpression) *expr.Expr {
	var conditions, values []*expr.Expr
	for _, branch := range e.CaseChecks {
		conditions, values = append(conditions, s.bindCondition(branch.When)), append(values, s.bindExpr(branch.Then))
	}
	tree := newNull(column.Type{})
	if e.ElseExpr != nil {
		tree = s.bindExpr(e.ElseExpr)
	}
	values = s.unify(append(values, tree)...)
	tree = values[len(conditions)]
	for i, condition := range slices.Backward(conditions) {
		tree = s.choose(condition, values[i], tree)
	}
	return tree
}

func (s *scope) bindOperator(e *ast.OperatorExpression) *expr.Expr {
	switch e.Type {
	case ast.OperatorNot:
		return s.call("!", s.bindCondition(e.Operands[0]))
	case ast.CompareIn:
		return s.bindIn(e.Operands)
	case ast.CompareNotIn:
		return s.call("!", s.bindIn(e.Operands))
	case ast.GroupingFunction:
		return s.bindGrouping(e.Operands)
	case ast.ArraySlice:
		return s.bindSlice(e.Operands)
	}
	operands := mapSlice(e.Operands, s.bindExpr)
	switch e.Type {
	case ast.OperatorIsNull:
		return s.isNull(operands[0])
	case ast.OperatorIsNotNull:
		return s.isNotNull(operands[0])
	case ast.OperatorCoalesce:
		return s.callFunction("coalesce", operands...)
	case ast.OperatorTry:
		return s.call("sqlTry", operands[0])
	case ast.ArrayConstructor:
		return s.callFunction("list_value", operands...)
	case ast.ArrayExtract, ast.StructExtract:
		return s.callFunction("array_extract", operands...)
	}
	panic(s.newUnsupportedError("the operator "+string(e.Type), "docs/sql.md lists what is supported"))
}

func (s *scope) bindSlice(operands []ast.Expr) *expr.Expr {
	s.rejectIf(len(operands) != 3, "a slice with a step", "write x[from:to]")
	args := []*expr.Expr{s.bindExpr(operands[0]), newInt(1), newInt(-1)}
	for i, bound := range operands[1:] {
		if empty, ok := bound.(*ast.FunctionExpression); !ok || empty.FunctionName != "list_value" {
			args[1+i] = s.bindExpr(bound)
		}
	}
	return s.callFunction("array_slice", args...)
}

// bindIn binds operands[0] IN (operands[1:]…).
func (s *scope) bindIn(operands []ast.Expr) *expr.Expr {
	const maxComparisons = 4 // longer lists of constants are hashed
	rows := mapSlice(operands, s.bindRow)
	values := slices.Concat(rows...)
	if len(values) == len(rows) && len(values) > 1+maxComparisons && (getKind(values[0]) != column.String || getKind(values[1]) == column.String) {
		values = s.unify(values...)
		if !slices.ContainsFunc(values[1:], func(item *expr.Expr) bool { _, ok := getConstant(item, getKind(values[0])); return !ok }) {
			return s.call("in", values[0], s.newList(values[1:]...))
		}
	}
	return s.fold("||", mapSlice(rows[1:], func(row []*expr.Expr) *expr.Expr { return s.compareRows(equalOperator, rows[0], row) })...)
}
