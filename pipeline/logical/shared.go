package logical

import (
	"slices"

	"edk/internal/column"
)

// Shared passes on the rows of a subplan that several nodes read, such as a common table expression. Those nodes
// have the same *Node as their input, and its rows are computed once. Only a Shared may have several consumers.
type Shared struct {
	rowWise

	Name string `json:"name"`
}

// NewShared returns a node with input's rows that may be the input of any number of nodes.
func NewShared(name string, input *Node) *Node {
	if input.IsShared() {
		return input
	}
	return &Node{Op: &Shared{Name: name}, Schema: input.Schema, Scalar: input.Scalar, Inputs: []*Node{input}}
}

// IsShared reports whether n is a Shared.
func (n *Node) IsShared() bool {
	_, ok := n.Op.(*Shared)
	return ok
}

func (op *Shared) describe(*Node) string { return "Shared " + op.Name }
func (*Shared) canFail(*Node) bool       { return false }

func (*Shared) inputFields(_ *Node, _ int, required column.Bitmap) []int {
	return slices.Collect(required.All())
}

// MemoizeShared returns f, called at most once for each Shared node. A traversal that recurses
// through the result takes time linear in the number of nodes, and a rewrite keeps them shared.
func MemoizeShared[T any](f func(*Node) T) func(*Node) T {
	var results map[*Node]T
	return func(n *Node) T {
		result, ok := results[n]
		if ok {
			return result
		}
		if result = f(n); n.IsShared() {
			if results == nil {
				results = map[*Node]T{}
			}
			results[n] = result
		}
		return result
	}
}
