package sql

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A correlation records how a subquery reads the columns of the queries around it.
//
// A subquery is first bound with no domain. If it reads outer columns only in conjuncts of its own WHERE,
// those become the condition of a join. Otherwise that plan only gives the types, and the subquery is bound
// again over the domain: the distinct values of those outer columns, which each operator then groups by.
type correlation struct {
	firstID  int // columns with lesser ids are outer ones
	outerIDs []int
	domain   *relation

	root        ast.QueryNode // the query whose conjuncts can be pulled up, or nil
	isScalar    bool
	conditions  []*expr.Expr // the conjuncts that were pulled up
	needsDomain bool
	// isGrouped says that an aggregate without GROUP BY was grouped by the inner operands of conditions.
	// Its select list must be evaluated above the join, where an outer row with no group has nulls.
	isGrouped bool
}

func (c *correlation) isOuter(id int) bool { return id < c.firstID }

func (c *correlation) recordOuterColumns(ids ...int) {
	for _, id := range ids {
		if c.isOuter(id) && !slices.Contains(c.outerIDs, id) {
			c.outerIDs = append(c.outerIDs, id)
		}
	}
}

type subquery struct {
	*correlation
	result

	bind func() result
}

// bindSubquery calls bind for the first time, within the new correlation c.
func (b *binder) bindSubquery(c *correlation, bind func() result) subquery {
	c.firstID = len(b.columns)
	return subquery{c, b.bindWithin(c, bind), bind}
}

func (b *binder) bindWithin(c *correlation, bind func() result) result {
	defer func(outer *correlation) { b.correlation = outer }(b.correlation)
	b.correlation = c
	return bind()
}

func (b *binder) requireOuterColumn(r relation, id int) relation {
	c := b.correlation
	if c.domain != nil {
		return b.addDomain(r)
	}
	c.recordOuterColumns(id)
	c.needsDomain = true
	return b.appendColumn(r, id, newNull(b.columns[id].tree.Type())) // a placeholder: this plan is discarded
}

func (b *binder) addDomain(r relation) relation {
	if !r.hasDomain {
		r = b.newJoin(logical.InnerJoin, r, *b.correlation.domain, nil)
		r.hasDomain = true
	}
	return r
}

func (b *binder) listDomainColumns(r relation) []*expr.Expr {
	if !r.hasDomain {
		return nil
	}
	return b.getColumns(b.correlation.domain.ids)
}

// detachDomain gives r's domain columns new ids, and returns those columns and the condition that they equal the original ones.
func (b *binder) detachDomain(r relation, domainIDs []int) (_ relation, copies []*expr.Expr, condition *expr.Expr) {
	r.ids, r.hasDomain = slices.Clone(r.ids), false
	equalities := mapSlice(domainIDs, func(id int) *expr.Expr {
		duplicate := b.newColumn(b.columns[id].name, b.columns[id].tree.Type())
		r.ids[slices.Index(r.ids, id)], copies = getID(duplicate), append(copies, duplicate)
		return b.call(notDistinctOperator, b.columns[id].tree, duplicate)
	})
	return r, copies, b.fold("&&", equalities...)
}

// decorrelate returns the two sides and the condition, or nil, of the join that gives each row of outer its rows of sub.
func (b *binder) decorrelate(outer relation, sub subquery) (relation, result, *expr.Expr) {
	columns := b.getColumns(sub.outerIDs)
	if outer = b.require(outer, columns...); !sub.needsDomain {
		return outer, sub.result, b.fold("&&", sub.conditions...)
	}
	outer.node = logical.NewShared("outer", outer.node)
	values := logical.NewProject(outer.node, b.listFieldNames(sub.outerIDs), b.lowerAll(columns, outer))
	domain := &relation{node: logical.NewShared("domain", logical.NewDistinctRows(values)), ids: sub.outerIDs}
	res := b.bindWithin(&correlation{firstID: len(b.columns), domain: domain}, sub.bind)
	if !res.hasDomain {
		return outer, res, nil
	}
	detached, _, condition := b.detachDomain(res.relation, domain.ids)
	res.relation = detached
	return outer, res, condition
}

// A subqueryExpr is a scalar, EXISTS or ANY subquery.
type subqueryExpr struct {
	subquery

	operands []*expr.Expr // the left side of ANY
	operator string
}

func (s *scope) bindSubqueryExpr(e *ast.SubqueryExpression) subqueryExpr {
	bound := subqueryExpr{operator: comparisonOperators[e.ComparisonType]}
	if e.Child != nil {
		bound.operands = s.bindRow(e.Child)
		s.rejectIf(bound.operator == "" || len(bound.operands) > 1 && bound.operator != equalOperator, "this comparison with ANY or ALL", "use EXISTS")
	}
	bound.subquery = s.bindSubquery(&correlation{root: e.Subquery.Node, isScalar: e.SubqueryType == ast.SubqueryScalar}, func() result {
		res, c := s.bindQuery(e.Subquery.Node, s), s.correlation
		switch {
		case e.SubqueryType == ast.SubqueryExists:
			return result{relation: res.relation}
		case c.isGrouped:
			c.recordOuterColumns(listIDs(res.trees...)...)
			return res
		}
		res.relation = s.require(res.relation, res.trees...)
		for i, tree := range res.trees { // the other columns stay, for the conditions
			res.trees[i] = s.newColumn(res.names[i], tree.Type())
			res.relation = s.appendColumn(res.relation, getID(res.trees[i]), tree)
		}
		return res
	})
	if e.SubqueryType != ast.SubqueryExists {
		s.checkWidth(bound.result, max(len(bound.operands), 1))
	}
	return bound
}

// bindSubqueryColumn returns the column that holds the value of e.
func (s *scope) bindSubqueryColumn(e *ast.SubqueryExpression) *expr.Expr {
	sub := s.bindSubqueryExpr(e)
	var value *expr.Expr
	if e.SubqueryType == ast.SubqueryScalar {
		value = s.newComputedColumn("subquery", sub.trees[0].Type(), func(r relation, id int) relation {
			outer, res, condition := s.decorrelate(r, sub.subquery)
			return s.appendColumn(s.newJoin(logical.SingleJoin, outer, res.relation, condition), id, res.trees[0])
		})
	} else {
		value = s.newComputedColumn("matched", boolType, func(r relation, id int) relation {
			marked := s.joinSubquery(logical.MarkJoin, r, sub)
			return marked.withNode(marked.node, id)
		})
	}
	s.columns[getID(value)].inputIDs = append(listIDs(sub.operands...), sub.outerIDs...)
	return value
}

// joinSubquery applies EXISTS or ANY as a semi, anti or mark join.
func (b *binder) joinSubquery(kind logical.JoinKind, r relation, sub subqueryExpr) relation {
	outer, res, condition := b.decorrelate(b.require(r, sub.operands...), sub.subquery)
	if sub.operands == nil {
		return b.newJoin(kind, outer, res.relation, condition)
	}
	x, y := sub.operands, res.trees
	if len(x) > 1 && kind != logical.SemiJoin {
		x, y = b.packRows(x, y)
	}
	comparison := b.lower(b.fold("&&", b.comparePairs(sub.operator, x, y)...), outer, res.relation)
	return outer.withNode(logical.NewAnyJoin(kind, outer.node, res.node, b.lowerCondition(condition, outer, res.relation), comparison, b.getPosition()))
}

// packRows makes each row one struct, which is null if any of its values is, as in DuckDB's IN with a subquery.
func (b *binder) packRows(x, y []*expr.Expr) (_, _ []*expr.Expr) {
	x, y, names := slices.Clone(x), slices.Clone(y), make([]string, len(x))
	for i := range x {
		pair := b.unify(x[i], y[i])
		x[i], y[i], names[i] = pair[0], pair[1], "value"+strconv.Itoa(i)
	}
	pack := func(row []*expr.Expr) []*expr.Expr {
		return []*expr.Expr{b.keepIf(b.fold("&&", mapSlice(row, b.isNotNull)...), b.newStruct(names, row...))}
	}
	return pack(x), pack(y)
}

// asFilterSubquery returns the EXISTS or ANY that conjunct is, possibly negated, and the kind of join that applies it.
func asFilterSubquery(conjunct ast.Expr) (*ast.SubqueryExpression, logical.JoinKind) {
	kind := logical.SemiJoin
	if not, ok := conjunct.(*ast.OperatorExpression); ok && not.Type == ast.OperatorNot {
		conjunct, kind = not.Operands[0], logical.AntiJoin
	}
	if e, ok := conjunct.(*ast.SubqueryExpression); ok && e.SubqueryType != ast.SubqueryScalar {
		return e, kind
	}
	return nil, kind
}

func splitConjuncts(condition ast.Expr) (conjuncts []ast.Expr) {
	switch and, ok := condition.(*ast.ConjunctionExpression); {
	case condition == nil:
		return nil
	case !ok || and.Type != ast.ConjunctionAnd:
		return []ast.Expr{condition}
	default:
		for _, operand := range and.Operands {
			conjuncts = append(conjuncts, splitConjuncts(operand)...)
		}
		return conjuncts
	}
}

// applyWhere filters r. With pullsUp, it leaves the conjuncts that read outer columns to the correlation.
func (s *scope) applyWhere(r relation, where ast.Expr, pullsUp bool) relation {
	var local, remaining []*expr.Expr
	var joins []func(relation) relation
	for _, conjunct := range splitConjuncts(where) {
		if e, kind := asFilterSubquery(conjunct); e != nil {
			leave := s.enter(e)
			sub := s.bindSubqueryExpr(e)
			leave()
			joins = append(joins, func(r relation) relation {
				defer s.enter(e)()
				return s.joinSubquery(kind, r, sub)
			})
			continue
		}
		tree := s.bindCondition(conjunct)
		missing := slices.DeleteFunc(tree.Fields(), func(id int) bool { return slices.Contains(r.ids, id) })
		switch {
		case len(missing) == 0:
			local = append(local, tree)
		case pullsUp && s.correlation.isOuter(slices.Max(missing)):
			s.correlation.recordOuterColumns(missing...)
			s.correlation.conditions = append(s.correlation.conditions, tree)
		default:
			remaining = append(remaining, tree)
		}
	}
	if local != nil {
		r = s.filter(r, s.fold("&&", local...))
	}
	for _, join := range joins {
		r = join(r)
	}
	for _, tree := range remaining {
		r = s.filter(r, tree)
	}
	return r
}

// groupByCorrelation returns the inner operands of the pulled-up conditions, which must be equalities for an
// aggregate to be computed once for all outer rows. Otherwise it asks for the domain.
func (b *binder) groupByCorrelation() (keys []*expr.Expr, relink func(columns []*expr.Expr)) {
	c := b.correlation
	var equalities []expr.Equality
	for _, condition := range c.conditions {
		equality, ok := condition.AsEquality()
		isOuter := func(side int) bool {
			return !slices.ContainsFunc(equality.Operands[side].Fields(), func(id int) bool { return !c.isOuter(id) })
		}
		if ok && !isOuter(0) {
			slices.Reverse(equality.Operands[:])
		}
		if !ok || !isOuter(0) || slices.ContainsFunc(equality.Operands[1].Fields(), c.isOuter) {
			c.needsDomain, c.isGrouped = true, false
			return nil, func([]*expr.Expr) {}
		}
		equalities, keys = append(equalities, equality), append(keys, equality.Operands[1])
	}
	return keys, func(columns []*expr.Expr) {
		for i, equality := range equalities {
			operator := equalOperator
			if equality.NullSafe {
				operator = notDistinctOperator
			}
			c.conditions[i], c.isGrouped = b.call(operator, equality.Operands[0], columns[i]), true
		}
	}
}

func (s *scope) bindCondition(e ast.Expr) *expr.Expr {
	defer s.enter(e)()
	tree := s.bindExpr(e)
	if getKind(tree) == column.Bool {
		return tree
	}
	return s.cast(tree, boolType)
}
