package sql

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A fromClause is the rows of all or part of FROM, and the names that it binds.
type fromClause struct {
	relation

	bindings []binding
}

func (s *scope) bindTableRef(ref ast.TableRef) fromClause {
	if ref == nil {
		return fromClause{relation: s.newSingleRow()}
	}
	defer s.enter(ref)()
	s.countTable()
	switch t := ref.(type) {
	case *ast.EmptyTableRef:
		return fromClause{relation: s.newSingleRow()}
	case *ast.BaseTableRef:
		table := s.describeTable(t)
		name := table.Name
		if table.IsFile {
			name, _, _ = strings.Cut(path.Base(name), ".")
		}
		return s.nameResult(s.scanTable(table), cmp.Or(t.Alias, name), t.ColumnNameAlias, t.Sample)
	case *ast.SubqueryRef:
		return s.nameResult(s.materialize(s.bindQuery(t.Subquery.Node, s)), cmp.Or(t.Alias, "unnamed_subquery"), t.ColumnNameAlias, t.Sample)
	case *ast.ExpressionListRef:
		return s.nameResult(s.bindValues(t.Values), t.Alias, t.ExpectedNames, t.Sample)
	case *ast.TableFunctionRef:
		return s.bindTableFunction(t, nil, false)
	case *ast.JoinRef:
		joined := s.bindJoin(t)
		if t.Alias == "" {
			s.rejectSample(t.Sample)
			return joined
		}
		res := result{relation: joined.relation}
		for _, c := range s.newChild(joined.bindings).expandStar(&ast.StarExpression{}) {
			res.names, res.trees = append(res.names, c.name), append(res.trees, c.tree)
		}
		return s.nameResult(res, t.Alias, t.ColumnNameAlias, t.Sample)
	case *ast.PivotRef:
		panic(s.newUnsupportedError("PIVOT or UNPIVOT", "write sum(x) FILTER (WHERE …) for each column, or use a pivot or unpivot stage"))
	}
	panic(s.newUnsupportedError("SHOW, DESCRIBE or SUMMARIZE", "use edk stream list, or edk stream describe"))
}

func (b *binder) rejectSample(sample *ast.SampleOptions) {
	b.rejectIf(sample != nil, "SAMPLE", "results must be reproducible: use LIMIT, or filter on the key")
}

func (b *binder) nameResult(res result, table string, aliases []string, sample *ast.SampleOptions) fromClause {
	b.rejectSample(sample)
	from, names := fromClause{relation: res.relation}, res.names
	if len(aliases) > 0 || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		names = b.renameColumns(names, aliases)
	}
	for i, name := range names {
		from.bindings = append(from.bindings, binding{table: table, name: name, tree: res.trees[i]})
	}
	return from
}

func (s *scope) scanTable(table Table) result {
	if cte := s.findCommonTable(table.ID()); cte != nil {
		return s.scanCommonTable(cte)
	}
	name := table.ID()
	if s.env.StreamName != nil {
		name = s.env.StreamName(name)
	}
	schema, err := s.env.Schemas(name)
	if err != nil {
		failure := &diag.Error{Err: err}
		if known, ok := errors.AsType[*diag.Error](err); ok {
			*failure = *known
		}
		failure.Pos = s.locate(s.span.Start)
		panic(failure)
	}
	node := newNode(&logical.Scan{Stream: name}, schema)
	switch node.Scalar = schema.Plain(); {
	case node.Scalar && schema.Fields[0].Type.Kind != column.Struct:
		value := expr.NewColumn(expr.ColumnRef{Kind: expr.VariableColumn}, schema.Fields[0])
		row := logical.NewExpr(s.newStruct([]string{"value"}, value), logical.Source{})
		node = newNode(&logical.Transform{Expr: row}, column.PlainSchema(row.Type), node)
		node.Scalar = true
		fallthrough
	case node.Scalar:
		node = logical.NewSingleRow(node)
	case schema.Partition != nil:
		schema.Partition = nil
		node = newNode(&logical.Merge{}, schema, node)
	}
	return s.newResult(node)
}

// bindValues indexes a list of each column's values by the row number.
func (s *scope) bindValues(rows [][]ast.Expr) result {
	s = s.withClause("VALUES")
	indexes := s.newResult(logical.NewRange("row", 0, 1, len(rows)))
	names, trees := make([]string, len(rows[0])), make([]*expr.Expr, len(rows[0]))
	for i := range names {
		values := s.unify(mapSlice(rows, func(row []ast.Expr) *expr.Expr {
			if len(row) != len(names) {
				panic(s.errorf("a row of VALUES has %d values, expected %d", len(row), len(names)).Hintf("give every row the same number"))
			}
			return s.bindExpr(row[i])
		})...)
		names[i], trees[i] = fmt.Sprintf("col%d", i), s.call(expr.IndexOperator, s.newList(values...), indexes.trees[0])
	}
	return s.project(indexes.relation, names, trees)
}
