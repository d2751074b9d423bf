package optimize

import (
	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// inferTransitivePredicates copies a comparison of a join key with a constant to the other input's key.
func inferTransitivePredicates(root *logical.Node, c *Context) *logical.Node {
	return rewriteTopDown(root, func(n *logical.Node) *logical.Node {
		join := asRelationalJoin(n)
		if join == nil || !c.canMovePast(n) {
			return n
		}
		for target := range n.Inputs {
			for i, key := range join.Keys[target] {
				source := join.Keys[1-target][i]
				if key.Field < 0 || source.Field < 0 || !canFilterInput(join, target) || !hasOneFormPerValue(key.Type) {
					continue
				}
				for _, comparison := range listComparisons(n.Inputs[1-target], source.Field) {
					copied := comparison.ReplaceColumns(func(expr.ColumnRef) *expr.Expr { return key.ToColumn() })
					n = n.WithInput(target, c.pushInto(n.Inputs[target], key.WithTree(copied)))
				}
			}
		}
		return n
	})
}

// hasOneFormPerValue reports whether no expression can tell two equal values of type t apart, as one can 0.0 and -0.0.
func hasOneFormPerValue(t column.Type) bool { return t.Kind != column.Double && !t.Kind.Nested() }

// listComparisons returns comparisons with constants that hold for a field of n. Each reads one column, which stands for that field.
func listComparisons(n *logical.Node, field int) (comparisons []*expr.Expr) {
	if filter, ok := n.Op.(*logical.Filter); ok {
		for _, conjunct := range filter.Condition.Conjuncts() {
			refs := conjunct.Columns()
			if len(refs) == 1 && refs[0] == (expr.ColumnRef{Kind: expr.FieldColumn, Index: field}) && !conjunct.CanFail() && conjunct.Bounds() != nil {
				comparisons = append(comparisons, conjunct)
			}
		}
	}
	for _, source := range traceField(n, field) {
		comparisons = append(comparisons, listComparisons(n.Inputs[source.input], source.field)...)
		if _, isUnion := n.Op.(*logical.Union); isUnion {
			return nil
		}
	}
	return comparisons
}
