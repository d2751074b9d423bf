package optimize

import (
	"slices"

	"edk/internal/expr"
	"edk/pipeline/logical"
)

// factorDisjunctions rewrites (a && b) || (a && c) as a && (b || c), so that a can become a join key or be pushed down.
func factorDisjunctions(n *logical.Node) *logical.Node {
	if filter, ok := n.Op.(*logical.Filter); ok {
		if factored := factorCondition(filter.Condition); factored != nil {
			return logical.NewFilter(n.Inputs[0], factored)
		}
	} else if join := asRelationalJoin(n); join != nil {
		if factored := factorCondition(join.On); factored != nil {
			return n.WithJoinCondition(join.Kind, factored)
		}
	}
	return n
}

// factorCondition returns nil if no disjunction has a common term.
func factorCondition(condition *logical.Expr) *logical.Expr {
	var conjuncts []*expr.Expr
	isFactored := false
	for _, conjunct := range condition.Conjuncts() {
		factors := factorDisjunction(conjunct)
		if isFactored = isFactored || factors != nil; factors == nil {
			factors = []*expr.Expr{conjunct}
		}
		conjuncts = append(conjuncts, factors...)
	}
	if !isFactored {
		return nil
	}
	return condition.WithTree(expr.And(conjuncts...))
}

// factorDisjunction returns the common terms of tree's disjuncts and then what remains of it, or nil if there are none.
func factorDisjunction(tree *expr.Expr) []*expr.Expr {
	branches := tree.Disjuncts()
	if len(branches) == 1 {
		return nil
	}
	common := slices.DeleteFunc(branches[0].Conjuncts(), (*expr.Expr).CanFail)
	for _, branch := range branches[1:] {
		terms := branch.Conjuncts()
		if common = slices.DeleteFunc(common, func(term *expr.Expr) bool { return !slices.ContainsFunc(terms, term.Equal) }); len(common) == 0 {
			return nil
		}
	}
	for i, branch := range branches {
		branches[i] = expr.And(slices.DeleteFunc(branch.Conjuncts(), func(term *expr.Expr) bool { return slices.ContainsFunc(common, term.Equal) })...)
	}
	return append(common, expr.Or(branches...))
}
