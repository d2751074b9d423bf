package incremental

import (
	"math"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A topNChain is nodes whose output depends on only the first rows of each group of their input.
type topNChain struct {
	nodes    []*logical.Node // from the top
	groupBy  []*logical.Expr
	order    logical.Ordering
	rowCount int
}

func (c *topNChain) getInput() *logical.Node { return c.nodes[len(c.nodes)-1].Inputs[0] }

// findTopN returns the chain that ends at n, or nil.
func (p *Plan) findTopN(n *logical.Node) *topNChain {
	c := &topNChain{nodes: []*logical.Node{n}}
	switch op := n.Op.(type) {
	case *logical.Distinct:
		if c.groupBy, c.order, c.rowCount = op.GroupBy, op.Order.AppendKey(n.Inputs[0], false), 1; op.KeepLast {
			c.order = reverseOrder(c.order)
		}
		return c
	case *logical.Limit:
		nodes := n.ListProjections(p.logical.Lenient)
		bottom := nodes[len(nodes)-1].Inputs[0]
		if sort, ok := bottom.Op.(*logical.Sort); ok && sort.PartitionParts == op.PartitionParts {
			c.nodes, c.order = append(nodes, bottom), logical.Ordering{By: sort.Order.By[op.PartitionParts:], Desc: sort.Order.Desc[op.PartitionParts:]}
		}
		c.groupBy, c.order = logical.NewKeyRefs(c.getInput().Schema)[:op.PartitionParts], c.order.AppendKey(c.getInput(), false)
		c.rowCount = min(op.Offset, maxRowCount) + min(op.Count, maxRowCount)
		return c
	case *logical.Filter:
		found := logical.FindRankLimit(n, p.logical.Lenient)
		if found == nil {
			return nil
		}
		c.nodes, c.groupBy, c.order, c.rowCount = found.Chain, found.Window.PartitionBy, found.Window.Order, int(min(found.Limit, maxRowCount))
		if !found.KeepsPeers {
			c.order = c.order.AppendKey(c.getInput(), false)
		}
		if len(c.order.By) > 0 {
			return c
		}
	}
	return nil
}

// maxRowCount exceeds the rows of any batch, and leaves room to add to it.
const maxRowCount = math.MaxInt / 4

// A topNRule runs a topNChain on the first rows of the affected groups.
type topNRule struct {
	nodes  []*logical.Node
	buffer *topKBuffer
}

func (p *Plan) planTopN(c *topNChain) topNRule {
	return topNRule{c.nodes, p.planBuffer(c.getInput(), c.groupBy, c.order, c.rowCount)}
}

func reverseOrder(order logical.Ordering) logical.Ordering {
	desc := make([]bool, len(order.Desc))
	for i := range desc {
		desc[i] = !order.Desc[i]
	}
	return logical.Ordering{By: order.By, Desc: desc}
}

func (r topNRule) propagate(u *updater, changes []column.Change) (column.Change, error) {
	change := changes[0]
	groups, err := u.collectGroups(r.buffer.groupRows.exprs, change.Before, change.After)
	if err != nil {
		return change, err
	}
	unchanged, err := r.buffer.fetchUnchanged(u, change, groups, nil)
	if err == nil {
		change, err = restoreChange(unchanged, change)
	}
	for i := len(r.nodes) - 1; i >= 0 && err == nil; i-- {
		change, err = u.executeChange(r.nodes[i], change)
	}
	return change, err
}
