package optimize

import "edk/pipeline/logical"

// limitSort tells a sort how many rows the limit above it keeps.
func limitSort(n *logical.Node) *logical.Node {
	limit, ok := n.Op.(*logical.Limit)
	if !ok || limit.PartitionParts > 0 || limit.Offset > 0 {
		return n
	}
	return n.WithInput(0, setTopN(n.Inputs[0], limit.Count))
}

func setTopN(n *logical.Node, count int) *logical.Node {
	switch op := n.Op.(type) {
	case *logical.Sort:
		return editOp(n, op, func(sort *logical.Sort) { sort.TopN = count })
	case *logical.Project, *logical.Assign: // these keep every row
		if !n.CanFail() {
			return n.WithInput(0, setTopN(n.Inputs[0], count))
		}
	}
	return n
}
