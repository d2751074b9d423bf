package sql

import (
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

type sortKey struct {
	tree            *expr.Expr
	desc, nullsLast bool
}

func newSortKey(tree *expr.Expr, order ast.OrderByNode) sortKey {
	return sortKey{tree, order.Type == ast.OrderDescending, order.NullOrder != ast.NullsFirst}
}

func (k sortKey) equal(other sortKey) bool {
	return k.tree.Equal(other.tree) && k.desc == other.desc && k.nullsLast == other.nullsLast
}

func listSortTrees(keys []sortKey) []*expr.Expr {
	return mapSlice(keys, func(key sortKey) *expr.Expr { return key.tree })
}

func (s *scope) bindSortKeys(orders []ast.OrderByNode) []sortKey {
	return mapSlice(orders, func(order ast.OrderByNode) sortKey { return newSortKey(s.bindExpr(order.Expression), order) })
}

func (b *binder) lowerOrdering(keys []sortKey, r relation) (order logical.Ordering) {
	for _, key := range keys {
		order = order.Append(b.lower(key.tree, r), key.desc, key.nullsLast)
	}
	return order
}

// modifiers are a query's DISTINCT, ORDER BY and LIMIT.
type modifiers struct {
	isDistinct bool
	distinctOn []*expr.Expr
	order      []sortKey
	limit      *logical.Limit
}

// bindResultModifiers applies the modifiers of a set operation, which see only its columns.
func (s *scope) bindResultModifiers(list []ast.ResultModifier, res result) result {
	s = s.newChild(s.nameResult(res, "", nil, nil).bindings).withClause("ORDER BY")
	s.block = &selectBlock{}
	for i, name := range res.names {
		s.block.items = append(s.block.items, selectItem{name: name, tree: res.trees[i]})
	}
	return s.applyModifiers(res, s.bindModifiers(list))
}

func (s *scope) bindModifiers(list []ast.ResultModifier) (m modifiers) {
	for _, modifier := range list {
		s.rejectIf(m.limit != nil, "a further ORDER BY or LIMIT after LIMIT", "put the first in a subquery")
		switch modifier := modifier.(type) {
		case *ast.DistinctModifier:
			m.isDistinct, m.distinctOn = true, mapSlice(modifier.DistinctOnTargets, s.bindOutputRef)
		case *ast.OrderModifier:
			m.order = s.bindOrderBy(modifier.Orders)
		case *ast.LimitModifier:
			s.rejectIf(modifier.LimitType == ast.LimitPercentage, "LIMIT with a percentage", "filter on percent_rank() with QUALIFY")
			m.limit = &logical.Limit{Offset: s.bindRowCount(modifier.Offset, 0), Count: s.bindRowCount(modifier.Limit, math.MaxInt/2), StopEarly: true}
		}
	}
	return m
}

func (s *scope) bindOrderBy(orders []ast.OrderByNode) (keys []sortKey) {
	for _, order := range orders {
		if star, ok := order.Expression.(*ast.StarExpression); ok && len(orders) == 1 && star.Columns && star.Expr == nil && star.ExcludeList == nil {
			return mapSlice(s.block.items, func(item selectItem) sortKey { return newSortKey(item.tree, order) })
		}
		keys = append(keys, newSortKey(s.bindOutputRef(order.Expression), order))
	}
	return keys
}

// bindOutputRef binds an entry of ORDER BY or DISTINCT ON, where a bare name or position is first a select item.
func (s *scope) bindOutputRef(e ast.Expr) *expr.Expr {
	if item, ok := s.findItemByPosition(e); ok {
		return item.tree
	}
	_, isPositional := e.(*ast.PositionalReferenceExpression)
	s.rejectIf(isPositional, "#n in ORDER BY or DISTINCT ON", "write the number alone")
	if ref, ok := e.(*ast.ColumnRefExpression); ok && len(ref.ColumnNames) == 1 {
		hasName := func(item selectItem) bool { return strings.EqualFold(item.name, ref.ColumnNames[0]) }
		for _, item := range slices.Backward(s.block.items) {
			if item.hasAlias && hasName(item) {
				return item.tree
			}
		}
		if i := slices.IndexFunc(s.block.items, hasName); i >= 0 {
			return s.block.items[i].tree
		}
	}
	return s.bindExpr(e)
}

func (s *scope) bindRowCount(e ast.Expr, defaultCount int) int {
	if e == nil {
		return defaultCount
	}
	defer s.enter(e)()
	v, ok := s.cast(s.withClause("LIMIT").bindExpr(e), intType).Constant()
	s.rejectIf(!ok, "a LIMIT or OFFSET that is not a constant", "filter on row_number() with QUALIFY")
	if v.IsNull(0) {
		return defaultCount
	} else if v.Ints[0] < 0 {
		panic(s.errorf("LIMIT or OFFSET is negative: %d", v.Ints[0]).Hintf("write 0 or more"))
	}
	return int(min(v.Ints[0], math.MaxInt/2))
}

func (b *binder) applyModifiers(res result, m modifiers) result {
	if m.isDistinct || m.order != nil {
		res = b.projectSortKeys(res, &m)
	}
	if m.isDistinct {
		res.relation = b.applyDistinct(res, m)
	}
	switch {
	case m.limit != nil && res.hasDomain:
		number := b.newColumn("row_number", intType)
		res.relation = b.applyWindows(res.relation, []windowCall{{name: "rowNumber", column: number, windowSpec: windowSpec{order: m.order}}})
		res.relation = b.filter(res.relation, b.call("&&",
			b.call(">", number, newInt(int64(m.limit.Offset))), b.call("<=", number, newInt(int64(m.limit.Offset+m.limit.Count)))))
		return res
	case m.order != nil:
		res.node = newNode(&logical.Sort{Order: b.lowerOrdering(m.order, res.relation)}, column.PositionalSchema(res.node.Schema.Fields), res.node)
	}
	if m.limit != nil {
		if res.node = newNode(m.limit, res.node.Schema, res.node); m.limit.Offset > 0 && m.order != nil {
			res.node = keyByPosition(res.node)
		}
	}
	return res
}

// projectSortKeys computes the columns of res and then any further expressions of m, which it replaces by their columns.
func (b *binder) projectSortKeys(res result, m *modifiers) result {
	names, trees := slices.Clone(res.names), slices.Clone(res.trees)
	for _, tree := range slices.Concat(m.distinctOn, listSortTrees(m.order)) {
		if !slices.ContainsFunc(trees, tree.Equal) {
			names, trees = append(names, "sort_key"), append(trees, tree)
		}
	}
	projected := b.project(res.relation, names, trees)
	findColumn := func(tree *expr.Expr) *expr.Expr { return projected.trees[slices.IndexFunc(trees, tree.Equal)] }
	m.distinctOn = mapSlice(m.distinctOn, findColumn)
	for i, key := range m.order {
		m.order[i].tree = findColumn(key.tree)
	}
	return result{projected.relation, res.names, slices.Clone(projected.trees[:len(res.trees)])}
}

// applyDistinct removes duplicates from a result that projectSortKeys has made.
func (b *binder) applyDistinct(res result, m modifiers) relation {
	keys, domain := m.distinctOn, b.listDomainColumns(res.relation)
	if len(keys) == 0 {
		if keys = res.trees; len(keys)+len(domain) == len(res.ids) {
			return res.withNode(logical.NewDistinctRows(res.node))
		}
	}
	op := &logical.Distinct{GroupBy: b.lowerAll(slices.Concat(domain, keys), res.relation), Order: b.lowerOrdering(m.order, res.relation)}
	return res.withNode(newNode(op, res.node.Schema, res.node))
}
