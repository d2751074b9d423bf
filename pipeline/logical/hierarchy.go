package logical

import (
	"slices"

	"edk/internal/column"
)

// MaxHierarchyDepth bounds the depth of a row, since the paths of a chain take space quadratic in its length.
const MaxHierarchyDepth = 10_000

// Hierarchy appends two fields to each row: the keys, without partition values, from its root down to it, and its depth.
type Hierarchy struct {
	// Key is the row's key, and Parent that of its parent, in the same types. Both start with the partition values.
	Key            []*Expr  `json:"key"`
	Parent         []*Expr  `json:"parent"`
	PartitionParts int      `json:"partitionParts,omitempty"`
	Pos            Position `json:"pos,omitzero"`
}

// Exprs returns Key and then Parent.
func (op *Hierarchy) Exprs() []*Expr { return slices.Concat(op.Key, op.Parent) }

func (op *Hierarchy) describe(*Node) string {
	return "Hierarchy parent " + formatList(op.Parent[op.PartitionParts:])
}

func (*Hierarchy) canFail(*Node) bool { return true } // on a cycle

func (op *Hierarchy) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{op.Key[:op.PartitionParts]}}
}

func (op *Hierarchy) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Exprs()...)
}
