package optimize

import (
	"math"

	"edk/pipeline/logical"
)

// minBuildRatio is how many times larger a join's secondary input must be for
// hashing the primary one to repay probing both.
const minBuildRatio = 8

// unknownRows is the estimate for a node whose row count has no useful bound.
const unknownRows = math.MaxInt

// chooseBuildSides builds each join's hash table on its primary input where that is much the smaller.
func chooseBuildSides(root *logical.Node, c *Context) *logical.Node {
	return root.Rewrite(func(n *logical.Node) *logical.Node {
		switch op := n.Op.(type) {
		case *logical.Join:
			if op.Kind != logical.OuterJoin && c.shouldHashPrimary(n, &op.JoinSpec) {
				return editOp(n, op, func(join *logical.Join) { join.HashPrimary = true })
			}
		case *logical.AsOfJoin:
			if !op.Times[logical.Secondary].CanFail() && c.shouldHashPrimary(n, &op.JoinSpec) {
				return editOp(n, op, func(join *logical.AsOfJoin) { join.HashPrimary = true })
			}
		}
		return n
	})
}

func (c *Context) shouldHashPrimary(n *logical.Node, spec *logical.JoinSpec) bool {
	primary, keys := n.Inputs[logical.Primary], spec.Keys[logical.Primary]
	if c.isLenient {
		return len(keys) > 0 && c.estimateRows(primary) < c.estimateRows(n.Inputs[logical.Secondary]) &&
			c.estimatePassRate(n, spec, logical.Secondary) < maxPassRate && !primary.IsCorrelated()
	}
	primaryRows, secondaryRows := c.boundRows(primary), c.boundRows(n.Inputs[logical.Secondary])
	// Reading the primary input first would change which of two failures is reported.
	return len(keys) > 0 && secondaryRows != unknownRows && primaryRows <= secondaryRows/minBuildRatio &&
		!primary.TreeCanFail() && !logical.AnyCanFail(keys...)
}

// boundRows returns an upper bound on n's row count.
func (c *Context) boundRows(n *logical.Node) int {
	switch op := n.Op.(type) {
	case *logical.Scan:
		if rows, ok := c.RowCounts[op.Stream]; ok {
			return rows
		}
	case *logical.Limit:
		if op.PartitionParts == 0 {
			return min(op.Count, c.boundRows(n.Inputs[0]))
		}
	case *logical.Join:
		if op.TestsExistence() || !op.Many && op.Kind != logical.OuterJoin {
			return c.boundRows(n.Inputs[logical.Primary])
		}
	case *logical.Filter, *logical.Project, *logical.Assign, *logical.Merge, *logical.Check, *logical.Sort,
		*logical.Distinct, *logical.Rekey, *logical.Repartition, *logical.Window, *logical.AsOfJoin:
		return c.boundRows(n.Inputs[0])
	}
	return unknownRows
}
