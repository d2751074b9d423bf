package sql

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A columnInfo describes the column with one id.
type columnInfo struct {
	name string
	tree *expr.Expr // reads it
	// compute, if not nil, adds the column to a relation that lacks it. Subqueries are planned this way, when
	// an expression that reads them is lowered, because only then is it known which rows they apply to.
	compute func(relation) relation
	// inputIDs lists the columns that a subquery reads from the rows that it applies to.
	inputIDs []int
	firstUse ast.Span // in a clause that follows GROUP BY
}

// A relation is a plan node, and the id of each of its fields.
type relation struct {
	node *logical.Node
	ids  []int
	// groups, above an aggregate, has the column that holds each grouping expression.
	groups []groupKey
	// hasDomain says that the rows are repeated for each row of the innermost correlation's domain, and have its columns.
	hasDomain bool
}

type groupKey struct{ expression, column *expr.Expr }

// A result is the named columns of a query, which have not been projected yet.
type result struct {
	relation

	names []string
	trees []*expr.Expr
}

// newColumn returns the tree that reads a new column.
func (b *binder) newColumn(name string, t column.Type) *expr.Expr {
	b.chargeOperations(1)
	tree := expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn, Index: len(b.columns)}, column.Field{Name: name, Type: t})
	b.columns = append(b.columns, columnInfo{name: name, tree: tree})
	return tree
}

// newComputedColumn returns a column that compute adds, given its id, to the first relation over which it is read.
func (b *binder) newComputedColumn(name string, t column.Type, compute func(r relation, id int) relation) *expr.Expr {
	tree, span := b.newColumn(name, t), b.span
	b.columns[getID(tree)].compute = func(r relation) relation {
		defer func(previous ast.Span) { b.span = previous }(b.span)
		b.span = span
		return compute(r, getID(tree))
	}
	return tree
}

func getID(tree *expr.Expr) int {
	id, _ := tree.Field()
	return id
}

func listIDs(trees ...*expr.Expr) (ids []int) {
	for _, tree := range trees {
		ids = append(ids, tree.Fields()...)
	}
	return ids
}

func (b *binder) getColumns(ids []int) []*expr.Expr {
	return mapSlice(ids, func(id int) *expr.Expr { return b.columns[id].tree })
}

func mapSlice[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// newResult gives each field of node a new column.
func (b *binder) newResult(node *logical.Node) result {
	trees := mapSlice(node.Schema.Fields, func(field column.Field) *expr.Expr { return b.newColumn(field.Name, field.Type) })
	return result{relation{node: node, ids: mapSlice(trees, getID)}, column.Names(node.Schema.Fields), trees}
}

func (b *binder) newSingleRow() relation {
	return b.newResult(logical.NewRange("row", 0, 1, 1)).relation
}

// withNode returns r with another node, whose fields are r's and then those of addedIDs.
func (r relation) withNode(node *logical.Node, addedIDs ...int) relation {
	r.node, r.ids = node, append(slices.Clip(r.ids), addedIDs...)
	return r
}

// substituteGroups replaces each grouping expression in tree by its column.
func (r relation) substituteGroups(tree *expr.Expr) *expr.Expr {
	if len(r.groups) == 0 {
		return tree
	}
	return tree.ReplaceSubtrees(func(subtree *expr.Expr) *expr.Expr {
		for _, group := range r.groups {
			if _, isConstant := subtree.Constant(); subtree == group.expression || !isConstant && subtree.Equal(group.expression) {
				return group.column
			}
		}
		return nil
	})
}

// require returns r with every column that trees read.
func (b *binder) require(r relation, trees ...*expr.Expr) relation {
	for _, tree := range trees {
		for _, id := range r.substituteGroups(tree).Fields() {
			switch info := b.columns[id]; {
			case slices.Contains(r.ids, id):
			case b.correlation.isOuter(id):
				r = b.requireOuterColumn(r, id)
			case info.compute != nil:
				r = info.compute(r)
			default:
				panic(b.errorAt(cmp.Or(info.firstUse, b.span).Start, "column %q must appear in GROUP BY or be used in an aggregate function", info.name).
					Hintf("add it to GROUP BY, or write any_value(%s)", info.name))
			}
		}
	}
	return r
}

// lower returns tree over the fields of inputs, as one row. The first input's grouping expressions apply.
func (b *binder) lower(tree *expr.Expr, inputs ...relation) *logical.Expr {
	span := cmp.Or(b.trees[tree].span, b.span)
	lowered := inputs[0].substituteGroups(tree).ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
		offset := 0
		for _, input := range inputs {
			if i := slices.Index(input.ids, ref.Index); i >= 0 {
				return expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn, Index: offset + i}, input.node.Schema.Fields[i])
			}
			offset += len(input.ids)
		}
		panic(b.errorf("column %q cannot be used here", b.columns[ref.Index].name).Hintf("compute it in a subquery in FROM"))
	})
	e := logical.NewExpr(lowered, logical.Source{})
	if !e.IsColumnRef() {
		e.Source = logical.Source{Text: b.getText(span), Pos: logical.Position(b.locate(span.Start))}
	}
	if len(inputs) == 1 {
		return e.ResolveIn(inputs[0].node.Schema)
	}
	return e
}

func (b *binder) lowerAll(trees []*expr.Expr, r relation) []*logical.Expr {
	return mapSlice(trees, func(tree *expr.Expr) *logical.Expr { return b.lower(tree, r) })
}

func (b *binder) filter(r relation, condition *expr.Expr) relation {
	r = b.require(r, condition)
	return r.withNode(logical.NewFilter(r.node, b.lower(condition, r)))
}

// project computes trees as new columns, and drops all others but the domain's, which come last.
func (b *binder) project(r relation, names []string, trees []*expr.Expr) result {
	r = b.require(r, trees...)
	columns := make([]*expr.Expr, len(trees))
	for i, tree := range trees {
		columns[i] = b.newColumn(names[i], tree.Type())
	}
	domain := b.listDomainColumns(r)
	ids := mapSlice(slices.Concat(columns, domain), getID)
	node := logical.NewProject(r.node, b.listFieldNames(ids), b.lowerAll(slices.Concat(trees, domain), r))
	return result{relation{node: node, ids: ids, hasDomain: r.hasDomain}, names, columns}
}

// materialize returns res with exactly its columns as fields, in order, and then the domain's.
func (b *binder) materialize(res result) result {
	trees := slices.Concat(res.trees, b.listDomainColumns(res.relation))
	if res.groups == nil && slices.Equal(trees, b.getColumns(res.ids)) {
		return res
	}
	return b.project(res.relation, res.names, res.trees)
}

func (b *binder) listFieldNames(ids []int) []string {
	return deduplicateNames(mapSlice(ids, func(id int) string { return b.columns[id].name }))
}

// appendColumn returns r with the value of tree as column id.
func (b *binder) appendColumn(r relation, id int, tree *expr.Expr) relation {
	return r.withNode(logical.AppendFields(r.node, []string{b.extendSchema(r, id).Fields[len(r.ids)].Name}, b.lower(tree, r)), id)
}

// extendSchema returns r's schema with a further field for each of ids.
func (b *binder) extendSchema(r relation, ids ...int) column.Schema {
	schema, names := r.node.Schema, column.Names(r.node.Schema.Fields)
	for _, id := range ids {
		names = append(names, b.columns[id].name)
	}
	names, schema.Fields = deduplicateNames(names)[len(r.ids):], slices.Clip(schema.Fields)
	for i, id := range ids {
		schema.Fields = append(schema.Fields, column.Field{Name: names[i], Type: b.columns[id].tree.Type()})
	}
	return schema
}

// newJoin joins two relations that have every column of condition, which may be nil.
func (b *binder) newJoin(kind logical.JoinKind, left, right relation, condition *expr.Expr) relation {
	node := logical.NewJoin(kind, left.node, right.node, b.lowerCondition(condition, left, right), b.getPosition())
	if kind == logical.SemiJoin || kind == logical.AntiJoin || kind == logical.MarkJoin {
		return left.withNode(node)
	}
	return left.withNode(node, right.ids...)
}

func (b *binder) lowerCondition(condition *expr.Expr, left, right relation) *logical.Expr {
	if condition == nil {
		return nil
	}
	return b.lower(condition, left, right)
}
