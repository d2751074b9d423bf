package optimize

import "edk/pipeline/logical"

// streamWindow marks a window whose input is, or may well be, in window order.
func streamWindow(n *logical.Node) *logical.Node {
	op, ok := n.Op.(*logical.Window)
	switch {
	case !ok:
	case op.SortOrder().IsKeyOrder():
		return editOp(n, op, func(window *logical.Window) { window.InputOrder = logical.Presorted })
	case len(op.PartitionBy) == 0 && op.Order.IsAscending() && !op.HasAggregate() && n.Inputs[0].IsRescannable():
		return editOp(n, op, func(window *logical.Window) { window.InputOrder = logical.PossiblySorted })
	}
	return n
}
