package optimize

import (
	"edk/internal/column"
	"edk/pipeline/logical"
)

// pruneColumns marks the fields that no later node reads. Columns are lazy, so
// most operators pass such fields on for free; those that reorder or spill rows
// would otherwise have to load and move them.
func pruneColumns(root *logical.Node, _ *Context) *logical.Node {
	p := pruner{pendingConsumers: countConsumers(root), copies: map[*logical.Node]*logical.Node{}, required: map[*logical.Node]column.Bitmap{}}
	pruned := root.WithOp(root.Op)
	p.pruneInputs(pruned)
	return pruned
}

// A pruner holds each Shared node back until it knows what all of its consumers require.
type pruner struct {
	pendingConsumers map[*logical.Node]int
	copies           map[*logical.Node]*logical.Node
	required         map[*logical.Node]column.Bitmap
}

// countConsumers returns, for each Shared node, the number of inputs that it is.
func countConsumers(root *logical.Node) map[*logical.Node]int {
	counts := map[*logical.Node]int{}
	root.Find(func(n *logical.Node) bool {
		for _, input := range n.Inputs {
			if input.IsShared() {
				counts[input]++
			}
		}
		return false
	})
	return counts
}

// pruneNode returns a copy of n that must produce only the required fields.
func (p pruner) pruneNode(n *logical.Node, required column.Bitmap) *logical.Node {
	pruned := n.WithOp(n.Op)
	if n.IsShared() {
		if p.copies[n] == nil {
			p.copies[n] = pruned
		}
		pruned, required = p.copies[n], required.Or(p.required[n])
		p.required[n] = required
		if p.pendingConsumers[n]--; p.pendingConsumers[n] > 0 {
			return pruned
		}
	}
	pruned.Pruned = nil
	for field := range n.Schema.Fields {
		if !required.Has(field) {
			pruned.Pruned = append(pruned.Pruned, field)
		}
	}
	p.pruneInputs(pruned)
	return pruned
}

// pruneInputs modifies n, which must be a copy.
func (p pruner) pruneInputs(n *logical.Node) {
	if op, ok := n.Op.(*logical.Partitioned); ok { // what it reads of its inputs is what its body does
		n.Op = op.WithBody(p.pruneNode(op.Body, n.RequiredFields()))
	}
	inputs := make([]*logical.Node, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = p.pruneNode(input, n.InputFields(i))
	}
	n.Inputs = inputs
}
