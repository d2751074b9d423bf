package optimize

import (
	"slices"

	"edk/internal/expr"
	"edk/pipeline/logical"
)

// deriveFromDisjunctions filters each input of a join by what a disjunction over both implies:
// (left.a && right.b) || (left.c && right.d) implies left.a || left.c.
func deriveFromDisjunctions(root *logical.Node, c *Context) *logical.Node {
	return rewriteTopDown(root, func(n *logical.Node) *logical.Node {
		join := asRelationalJoin(n)
		if join == nil {
			return n
		}
		for _, conjunct := range join.On.Conjuncts() {
			for input := range n.Inputs {
				if implied := deriveForInput(n, conjunct, input); implied != nil && canFilterInput(join, input) && c.canMovePast(n) {
					n = n.WithInput(input, c.pushInto(n.Inputs[input], join.On.WithTree(n.ToInputTree(implied, input))))
				}
			}
		}
		return n
	})
}

// deriveForInput returns a condition on one input of the join n that tree implies, or nil.
func deriveForInput(n *logical.Node, tree *expr.Expr, input int) *expr.Expr {
	branches := tree.Disjuncts()
	if len(branches) == 1 {
		return nil
	}
	for i, branch := range branches {
		terms := slices.DeleteFunc(branch.Conjuncts(), func(term *expr.Expr) bool {
			reads := n.FindInputs(term)
			return term.CanFail() || !reads[input] || reads[1-input]
		})
		if len(terms) == 0 {
			return nil
		}
		branches[i] = expr.And(terms...)
	}
	return expr.Or(branches...)
}
