package sql

import (
	"cmp"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"
	"github.com/sqlc-dev/darkwing/token"

	"edk/internal/expr"
)

// nameItem returns the name of a select item's column.
func (s *scope) nameItem(e ast.Expr) string {
	if e.GetAlias() != "" {
		return e.GetAlias()
	}
	ref, ok := e.(*ast.ColumnRefExpression)
	if !ok {
		return cmp.Or(s.formatExpr(e), "column")
	}
	name, table := ref.ColumnNames[len(ref.ColumnNames)-1], ""
	if len(ref.ColumnNames) == 2 {
		table = ref.ColumnNames[0]
	}
	if i := s.findBinding(s.bindings, table, name); i >= 0 {
		return s.bindings[i].name
	}
	return name
}

// formatExpr prints the common kinds of expression as DuckDB does, and any other as it was written.
func (b *binder) formatExpr(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.ColumnRefExpression:
		return strings.Join(mapSlice(e.ColumnNames, quoteName), ".")
	case *ast.ConstantExpression:
		if e.Literal.Kind == ast.LiteralString {
			return "'" + strings.ReplaceAll(e.Literal.Text, "'", "''") + "'"
		} else if e.Value.IsNull {
			return "NULL"
		}
		return e.Literal.Text
	case *ast.ComparisonExpression:
		symbols := map[string]string{equalOperator: "=", notEqualOperator: "!=", notDistinctOperator: "IS NOT DISTINCT FROM"}
		operator := comparisonOperators[e.Type]
		return "(" + b.formatExpr(e.Left) + " " + cmp.Or(symbols[operator], strings.ToUpper(operator)) + " " + b.formatExpr(e.Right) + ")"
	case *ast.FunctionExpression:
		args := mapSlice(e.Arguments, func(arg ast.FunctionArgument) string { return b.formatExpr(arg.Expr) })
		switch {
		case e.IsOperator && len(args) == 2:
			return "(" + args[0] + " " + e.FunctionName + " " + args[1] + ")"
		case e.Distinct && e.Filter == nil && len(e.OrderBys) == 0:
			return e.FunctionName + "(DISTINCT " + strings.Join(args, ", ") + ")"
		case e.Filter == nil && len(e.OrderBys) == 0:
			return e.FunctionName + "(" + strings.Join(args, ", ") + ")"
		}
	}
	return b.getText(ast.Span{Start: max(e.Pos(), 0), End: max(e.Pos(), e.End(), 0)})
}

func quoteName(name string) string {
	if expr.IsIdentifier(name) && !token.IsKeyword(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
