package logical

import (
	"slices"

	"edk/internal/column"
)

// The inputs of a Recursive.
const (
	Anchor = iota
	RecursiveStep
)

// Recursive gives the rows of its anchor, and then those of its step, which it evaluates on
// the rows of the previous iteration until there are none. It keys rows by position.
type Recursive struct {
	Name string `json:"name"`
	// Distinct drops each row whose fields equal those of an earlier one.
	Distinct bool     `json:"distinct,omitempty"`
	Pos      Position `json:"pos,omitzero"`
}

// NewRecursive returns a Recursive. The fields of step have the types of anchor's.
func NewRecursive(name string, anchor, step *Node, distinct bool, pos Position) *Node {
	return &Node{Op: &Recursive{name, distinct, pos}, Schema: column.PositionalSchema(anchor.Schema.Fields), Inputs: []*Node{anchor, step}}
}

func (op *Recursive) describe(*Node) string {
	return "Recursive " + op.Name + formatIf(op.Distinct, " distinct")
}

func (*Recursive) canFail(*Node) bool                                { return true } // it has limits
func (*Recursive) dependency(*Node) Dependency                       { return Dependency{Scope: ScopeGlobal} }
func (*Recursive) inputFields(n *Node, _ int, _ column.Bitmap) []int { return listFields(n) }

// WorkingTable reads the previous iteration of the innermost Recursive of that name, keyed by position.
type WorkingTable struct {
	leaf

	Name string `json:"name"`
}

// NewWorkingTable returns a WorkingTable with the fields of its Recursive.
func NewWorkingTable(name string, fields []column.Field) *Node {
	return &Node{Op: &WorkingTable{Name: name}, Schema: column.PositionalSchema(fields)}
}

func (op *WorkingTable) describe(*Node) string { return "WorkingTable " + op.Name }

// IsCorrelated reports whether n's rows may depend on the current partition or iteration of a node above it.
func (n *Node) IsCorrelated() bool {
	// listUnbound returns the names of the working tables that a node reads from above, and "" for a partition.
	var listUnbound func(*Node) []string
	listUnbound = MemoizeShared(func(n *Node) (names []string) {
		switch op := n.Op.(type) {
		case *PartitionInput:
			return []string{""}
		case *WorkingTable:
			return []string{op.Name}
		case *Recursive:
			names = slices.DeleteFunc(slices.Clone(listUnbound(n.Inputs[RecursiveStep])), func(name string) bool { return name == op.Name })
			return append(names, listUnbound(n.Inputs[Anchor])...)
		}
		for _, input := range n.Inputs {
			names = append(names, listUnbound(input)...)
		}
		slices.Sort(names)
		return slices.Compact(names)
	})
	return len(listUnbound(n)) > 0
}
