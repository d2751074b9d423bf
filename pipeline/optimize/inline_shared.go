package optimize

import "edk/pipeline/logical"

// inlineShared removes each Shared that has one consumer or is cheap to execute again, so that other rules can reach its subplan.
func inlineShared(root *logical.Node, _ *Context) *logical.Node {
	consumerCounts := countConsumers(root)
	var inline func(*logical.Node) *logical.Node
	inline = logical.MemoizeShared(func(n *logical.Node) *logical.Node {
		rewritten := n.MapChildren(inline)
		if n.IsShared() && (consumerCounts[n] <= 1 || rewritten.IsRescannable()) {
			return rewritten.Inputs[0]
		}
		return rewritten
	})
	return inline(root)
}
