package sql

import (
	"slices"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

var joinKinds = map[ast.JoinType]logical.JoinKind{
	ast.JoinInner: logical.InnerJoin, ast.JoinLeft: logical.LeftJoin, ast.JoinRight: logical.RightJoin,
	ast.JoinFull: logical.OuterJoin, ast.JoinSemi: logical.SemiJoin, ast.JoinAnti: logical.AntiJoin,
}

func (s *scope) bindJoin(ref *ast.JoinRef) fromClause {
	kind, isKnown := joinKinds[ref.JoinType]
	s.rejectIf(!isKnown, string(ref.JoinType)+" JOIN", "use an inner, outer, semi or anti join")
	s.rejectIf(ref.RefType == ast.JoinRefPositional || ref.RefType == ast.JoinRefNearest, string(ref.RefType)+" JOIN", "join on row_number()")
	left := s.bindTableRef(ref.Left)
	lateral := s.newChild(left.bindings)
	right, isLateral := lateral.bindUnlessLateral(ref.Right)
	var correlated *expr.Expr
	switch call, isCall := ref.Right.(*ast.TableFunctionRef); {
	case !isLateral:
	case kind == logical.RightJoin || kind == logical.OuterJoin || ref.RefType == ast.JoinRefAsof:
		panic(s.newUnsupportedError("a lateral RIGHT, FULL or ASOF JOIN", "use an inner or LEFT JOIN"))
	case isCall && isUnconditional(ref) && (kind == logical.InnerJoin || kind == logical.LeftJoin):
		right = lateral.bindTableFunction(call, &left.relation, kind == logical.LeftJoin)
		return fromClause{right.relation, slices.Concat(left.bindings, right.bindings)}
	default:
		sub := s.bindSubquery(&correlation{}, func() result {
			right = lateral.bindTableRef(ref.Right)
			return result{relation: right.relation}
		})
		var res result
		left.relation, res, correlated = s.decorrelate(left.relation, sub)
		right.relation = res.relation
	}
	bindings, conditions := s.bindUsing(ref, kind, left.bindings, right.bindings)
	if ref.Condition != nil {
		conditions = append(conditions, s.newChild(bindings).bindJoinCondition(ref))
	}
	if kind == logical.SemiJoin || kind == logical.AntiJoin {
		bindings = left.bindings
	}
	return fromClause{s.joinRelations(kind, ref.RefType == ast.JoinRefAsof, left.relation, right.relation, s.fold("&&", append(conditions, correlated)...)), bindings}
}

// bindUnlessLateral binds ref, but stops as soon as it reads one of the bindings of s.
func (s *scope) bindUnlessLateral(ref ast.TableRef) (_ fromClause, isLateral bool) {
	probe := *s
	probe.isLateralProbe = true
	defer func() {
		if failure := recover(); failure == &probe {
			isLateral = true
		} else if failure != nil {
			panic(failure)
		}
	}()
	return probe.bindTableRef(ref), false
}

func isUnconditional(ref *ast.JoinRef) bool {
	constant, ok := ref.Condition.(*ast.ConstantExpression)
	return ref.RefType == ast.JoinRefCross || ok && constant.Value.Kind == ast.ValueBool && constant.Value.Bool
}

func (s *scope) bindJoinCondition(ref *ast.JoinRef) *expr.Expr {
	s = s.withClause("a join condition")
	if ref.RefType != ast.JoinRefAsof {
		return s.bindCondition(ref.Condition)
	}
	return s.fold("&&", mapSlice(splitConjuncts(ref.Condition), func(conjunct ast.Expr) *expr.Expr {
		if c, ok := conjunct.(*ast.ComparisonExpression); ok && isInequality(comparisonOperators[c.Type]) { // the operator orders NaN itself
			return s.call(comparisonOperators[c.Type], s.unify(s.bindExpr(c.Left), s.bindExpr(c.Right))...)
		}
		return s.bindCondition(conjunct)
	})...)
}

// bindUsing returns the bindings of a join, and the conditions that USING or NATURAL implies.
func (b *binder) bindUsing(ref *ast.JoinRef, kind logical.JoinKind, left, right []binding) (bindings []binding, conditions []*expr.Expr) {
	left, right = slices.Clone(left), slices.Clone(right)
	names := ref.UsingColumns
	if ref.RefType == ast.JoinRefNatural {
		for _, c := range left {
			if !c.isQualifiedOnly && b.findBinding(right, "", c.name) >= 0 {
				names = append(slices.Clip(names), c.name)
			}
		}
		if len(names) == 0 {
			panic(b.errorf("the tables of the NATURAL JOIN have no column in common").Hintf("use CROSS JOIN, or JOIN with ON"))
		}
	}
	for n, name := range names {
		if findName(names[:n], name) >= 0 {
			continue
		}
		i, j := b.findBinding(left, "", name), b.findBinding(right, "", name)
		if i < 0 || j < 0 {
			panic(b.errorf("USING column %q is not on both sides of the join", name).Hintf("use ON to join columns with different names"))
		}
		merged, x, y := left[i], left[i].tree, right[j].tree
		if ref.RefType == ast.JoinRefAsof && n == len(names)-1 {
			conditions = append(conditions, b.call(">=", b.unify(x, y)...))
		} else {
			conditions = append(conditions, b.compare(equalOperator, x, y))
		}
		switch kind {
		case logical.RightJoin:
			merged.tree = y
		case logical.OuterJoin:
			merged.tree = b.call("coalesce", b.unify(x, y)...)
		}
		merged.isUnqualifiedOnly, left[i].isQualifiedOnly, right[j].isQualifiedOnly = true, true, true
		left = slices.Insert(left, i, merged)
	}
	return slices.Concat(left, right), conditions
}

// joinRelations joins on a condition that may read subqueries and the enclosing query, or be nil.
func (b *binder) joinRelations(kind logical.JoinKind, isAsOf bool, left, right relation, condition *expr.Expr) relation {
	if condition != nil {
		for _, id := range condition.Fields() {
			switch {
			case slices.Contains(left.ids, id) || slices.Contains(right.ids, id):
			case kind == logical.InnerJoin && !isAsOf:
				return b.filter(b.joinRelations(kind, false, left, right, nil), condition)
			case b.correlation.isOuter(id):
				left = b.requireOuterColumn(left, id)
			default:
				left, right = b.requireOnOneSide(left, right, id)
			}
		}
	}
	if left.hasDomain || right.hasDomain {
		if kind != logical.InnerJoin || isAsOf {
			left = b.addDomain(left)
		}
		if kind == logical.RightJoin || kind == logical.OuterJoin {
			right = b.addDomain(right)
		}
	}
	var copies []*expr.Expr
	if left.hasDomain && right.hasDomain {
		var sameDomain *expr.Expr
		right, copies, sameDomain = b.detachDomain(right, b.correlation.domain.ids)
		condition = b.fold("&&", condition, sameDomain)
	}
	var joined relation
	if isAsOf {
		b.rejectIf(kind != logical.InnerJoin && kind != logical.LeftJoin, "an ASOF JOIN other than inner or LEFT", "swap the tables")
		node, err := logical.NewAsOfJoin(kind, left.node, right.node, b.lowerCondition(condition, left, right), b.getPosition())
		if err != nil {
			panic(b.errorf("%w", err).Hintf("write ON a.key = b.key AND a.time >= b.time; any other condition is not supported"))
		}
		joined = left.withNode(node, right.ids...)
	} else {
		joined = b.newJoin(kind, left, right, condition)
	}
	if joined.hasDomain = left.hasDomain || right.hasDomain; kind == logical.RightJoin || kind == logical.OuterJoin {
		for i, duplicate := range copies { // an unmatched right row has its domain values only in the copies
			id := b.correlation.domain.ids[i]
			joined = b.appendColumn(joined, id, b.call("coalesce", b.columns[id].tree, duplicate))
			joined.ids[slices.Index(joined.ids, id)] = getID(b.newColumn("", column.Type{}))
		}
	}
	return joined
}

// requireOnOneSide computes a subquery of a join condition on the side whose columns it reads.
func (b *binder) requireOnOneSide(left, right relation, id int) (_, _ relation) {
	readsSide := func(side relation) bool {
		return slices.ContainsFunc(b.columns[id].inputIDs, func(input int) bool { return slices.Contains(side.ids, input) })
	}
	if !readsSide(right) {
		return b.require(left, b.columns[id].tree), right
	}
	b.rejectIf(readsSide(left), "a subquery that reads both sides of an outer, semi or anti join", "use a lateral subquery")
	return left, b.require(right, b.columns[id].tree)
}
