package logical

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// ListProjections returns n and the nodes below it that keep every row and need not see them all. isLenient is Plan.Lenient.
func (n *Node) ListProjections(isLenient bool) []*Node {
	chain := []*Node{n}
	for {
		switch n = n.Inputs[0]; n.Op.(type) {
		case *Project, *Assign, *Merge:
			if !n.CanFail() || isLenient {
				chain = append(chain, n)
				continue
			}
		}
		return chain
	}
}

// A RankLimit is a filter that accepts only the first rows of each partition of a window that computes nothing but their rank.
type RankLimit struct {
	Chain      []*Node // from the filter down to the window
	Window     *Window
	Limit      int64 // the greatest row number or rank that the filter accepts
	KeepsPeers bool  // it is a rank
}

// FindRankLimit returns the RankLimit whose filter is n, or nil.
func FindRankLimit(n *Node, isLenient bool) *RankLimit {
	filter, ok := n.Op.(*Filter)
	if !ok || filter.Condition.Tree == nil || n.CanFail() && !isLenient {
		return nil
	}
	chain := n.ListProjections(isLenient)
	bottom := chain[len(chain)-1].Inputs[0]
	window, ok := bottom.Op.(*Window)
	if !ok || len(window.Assignments) != 1 {
		return nil
	}
	assignment := window.Assignments[0]
	calls := assignment.Expr.Calls()
	if len(calls) != 1 || !slices.Contains([]string{"rowNumber", "rank"}, calls[0].Name) || assignment.Expr.String() != calls[0].Name+"()" {
		return nil
	}
	for _, bound := range filter.Condition.Tree.Bounds() {
		isUpperBound := bound.Column.Kind == expr.FieldColumn && bound.Value.Type.Kind == column.Int && bound.Op[0] != '>'
		if isUpperBound && traceField(chain[1:], bound.Column.Index) == assignment.Field {
			return &RankLimit{append(chain, bottom), window, max(bound.Value.Ints[0], 0), calls[0].Name == "rank"}
		}
	}
	return nil
}

// traceField returns the field below a chain of projections that a field above them copies, or -1.
func traceField(projections []*Node, field int) int {
	for i := 0; i < len(projections) && field >= 0; i++ {
		switch op := projections[i].Op.(type) {
		case *Project:
			field = op.Exprs[field].Field
		case *Assign:
			if op.Assignments.Fields().Has(field) {
				field = -1
			}
		}
	}
	return field
}
