package sql

import (
	"slices"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/expr"
)

// A featureSet says which kinds of call an expression has.
type featureSet uint8

const (
	hasAggregate featureSet = 1 << iota
	hasWindow
	hasUnnest
)

// A selectBlock collects what the clauses of one SELECT compute.
type selectBlock struct {
	items      []selectItem
	groupKeys  []*expr.Expr
	aggregates []aggregateCall
	rowNumbers []windowCall // within each group, for DISTINCT and ORDER BY in aggregates
	groupings  []groupingCall
	windows    []windowCall
	unnests    []unnestCall
	features   featureSet // of the item being bound

	// mayLackGroup says that the aggregates are read above an outer join, so that a count can be null.
	mayLackGroup bool
}

type selectItem struct {
	name     string
	hasAlias bool
	tree     *expr.Expr
	features featureSet
}

func (s *scope) bindSelect(query *ast.SelectNode) result {
	s.rejectSample(query.Sample)
	from, c := s.bindTableRef(query.FromTable), s.correlation
	block := &selectBlock{mayLackGroup: c.firstID > 0}
	s = s.newChild(from.bindings)
	s.block, s.clause, s.allowsAggregates, s.allowsWindows, s.allowsUnnest = block, "the select list", true, true, true
	firstComputedID := len(s.columns)
	s.bindSelectList(query.SelectList)
	sets := s.bindGroupBy(query)
	var having, qualify *expr.Expr
	if query.Having != nil {
		clause := s.withClause("HAVING")
		clause.allowsAggregates, clause.prefersAliases = true, true
		having = clause.bindCondition(query.Having)
	}
	clause := s.withClause("QUALIFY or ORDER BY")
	clause.allowsAggregates, clause.allowsWindows = true, true
	if query.Qualify != nil {
		if qualify = clause.bindCondition(query.Qualify); len(block.windows) == 0 {
			panic(s.errorAt(query.Qualify.Pos(), "QUALIFY needs a window function").Hintf("use WHERE or HAVING"))
		}
	}
	tail := clause.bindModifiers(query.Modifiers)

	isAggregate := len(sets) > 0 || len(block.aggregates) > 0 || len(block.groupings) > 0 || having != nil
	pullsUp := c.root == query && len(query.Modifiers) == 0 && len(block.windows) == 0 && len(block.unnests) == 0
	if isAggregate {
		hasSubquery := slices.ContainsFunc(s.columns[firstComputedID:], func(info columnInfo) bool { return info.compute != nil })
		pullsUp = pullsUp && c.isScalar && len(sets) == 0 && having == nil && !hasSubquery
	}
	r := s.withClause("WHERE").applyWhere(from.relation, query.Where, pullsUp)
	if isAggregate {
		r = s.applyAggregate(r, sets, pullsUp)
	}
	if having != nil {
		r = s.filter(r, having)
	}
	if r = s.applyWindows(r, block.windows); qualify != nil {
		r = s.filter(r, qualify)
	}
	return s.applyModifiers(block.newResult(s.applyUnnests(r, block.unnests)), tail)
}

func (block *selectBlock) newResult(r relation) result {
	res := result{relation: r}
	for _, item := range block.items {
		res.names, res.trees = append(res.names, item.name), append(res.trees, item.tree)
	}
	return res
}

func (s *scope) bindSelectList(list []ast.Expr) {
	block := s.block
	for _, e := range list {
		block.features = 0
		if star, ok := e.(*ast.StarExpression); ok {
			for _, c := range s.expandStar(star) {
				item := selectItem{name: c.name, tree: c.tree}
				if _, isColumn := c.tree.Field(); !isColumn || !slices.ContainsFunc(s.bindings, func(other binding) bool { return other.tree == c.tree }) {
					item.features = block.features // of REPLACE
				}
				block.items = append(block.items, item)
			}
			continue
		}
		tree := s.bindExpr(e)
		block.items = append(block.items, selectItem{s.nameItem(e), e.GetAlias() != "", tree, block.features})
	}
	if len(block.items) == 0 {
		panic(s.errorf("the select list has no columns").Hintf("name a column, or add FROM"))
	}
}

// useItem returns the value of a select item, if this clause allows it.
func (s *scope) useItem(item selectItem) *expr.Expr {
	if item.features&hasAggregate != 0 && !s.allowsAggregates || item.features&hasWindow != 0 && !s.allowsWindows ||
		item.features&hasUnnest != 0 && !s.allowsUnnest {
		panic(s.errorf("%q has an aggregate, a window function or UNNEST, so it cannot be used in %s", item.name, s.clause).
			Hintf("filter aggregates with HAVING and window functions with QUALIFY, or use a subquery"))
	}
	s.block.features |= item.features
	return item.tree
}

// findItemByPosition returns the select item that an integer literal in GROUP BY or ORDER BY stands for.
func (s *scope) findItemByPosition(e ast.Expr) (selectItem, bool) {
	constant, ok := e.(*ast.ConstantExpression)
	if !ok || constant.Literal.Kind != ast.LiteralInteger {
		return selectItem{}, false
	}
	position := constant.Value.Int64
	if position < 1 || position > int64(len(s.block.items)) {
		panic(s.errorAt(e.Pos(), "position %s is not in the select list", constant.Literal.Text).Hintf("write a number from 1 to %d", len(s.block.items)))
	}
	return s.block.items[position-1], true
}

// bindGroupBy sets the block's group keys, and returns the grouping sets as indexes into them.
func (s *scope) bindGroupBy(query *ast.SelectNode) (sets [][]int) {
	s = s.withClause("GROUP BY")
	block := s.block
	addKey := func(tree *expr.Expr) int {
		if !slices.ContainsFunc(block.groupKeys, tree.Equal) {
			block.groupKeys = append(block.groupKeys, tree)
		}
		return slices.IndexFunc(block.groupKeys, tree.Equal)
	}
	if query.AggregateHandling == ast.ForceAggregates {
		var set []int
		for _, item := range block.items {
			if item.features&hasAggregate == 0 && (item.features != 0 || len(item.tree.Fields()) > 0) {
				set = append(set, addKey(s.useItem(item)))
			}
		}
		if set == nil {
			return nil
		}
		return [][]int{set}
	}
	indexes := mapSlice(query.GroupExpressions, func(e ast.Expr) int {
		defer s.enter(e)()
		if item, ok := s.findItemByPosition(e); ok {
			return addKey(s.useItem(item))
		}
		return addKey(s.bindExpr(e))
	})
	return mapSlice(query.GroupSets, func(set ast.GroupingSet) []int {
		return slices.Compact(slices.Sorted(slices.Values(mapSlice(set, func(i int) int { return indexes[i] }))))
	})
}
