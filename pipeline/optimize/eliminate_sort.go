package optimize

import (
	"slices"

	"edk/pipeline/logical"
)

// eliminateSort skips a sort whose input is in order already, or whose consumer does not need the order.
func eliminateSort(n *logical.Node) *logical.Node {
	skipSort := func(op *logical.Repartition) { op.SkipSort = true }
	switch op := n.Op.(type) {
	case *logical.Sort:
		if op.Order.IsKeyOrder() {
			return editOp(n, op, func(sort *logical.Sort) { sort.Presorted = true })
		}
	case *logical.Repartition:
		if logical.IsKeyPrefix(op.Leading) {
			return editOp(n, op, skipSort)
		}
	case *logical.Aggregate:
		if expand, ok := n.Inputs[0].Op.(*logical.Expand); ok && groupsBySet(op, n.Inputs[0]) {
			return n.WithInput(0, editOp(n.Inputs[0], expand, func(op *logical.Expand) { op.Unordered = true }))
		}
	case *logical.Partitioned:
		if repartition, ok := n.Inputs[0].Op.(*logical.Repartition); ok && op.IsSinglePass(n) && op.Body.Find(aggregatesThis) != nil {
			return n.WithInput(0, editOp(n.Inputs[0], repartition, skipSort))
		}
	}
	return n
}

// aggregatesThis reports whether n hashes the partition's rows into groups, and so needs them in order only within each group.
func aggregatesThis(n *logical.Node) bool {
	_, ok := n.Op.(*logical.Aggregate)
	return ok && n.Inputs[0].IsPartitionInput(logical.This)
}

// groupsBySet reports whether each group of op has rows of only one grouping set of expand.
func groupsBySet(op *logical.Aggregate, expand *logical.Node) bool {
	return slices.ContainsFunc(op.GroupBy, func(e *logical.Expr) bool { return e.Field == len(expand.Schema.Fields)-1 })
}
