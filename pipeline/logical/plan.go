// Package logical is query plans as plain data. A plan says what to compute,
// holds no closures, and has a text form and a JSON form that decodes again.
package logical

import (
	"slices"

	"edk/internal/column"
)

// A Plan is a tree of nodes, and what it reads besides its scans.
type Plan struct {
	// Owner names the plan in error messages, as in `pipeline "sales"`.
	Owner string `json:"owner"`
	Root  *Node  `json:"root"`
	// Vars lists the template variables whose values are constants in the plan.
	Vars []string `json:"vars,omitempty"`
	// UsesNow says that the value of now() is a constant in the plan.
	UsesNow bool `json:"usesNow,omitempty"`
	// NonIncrementalInputs lists the streams in which any row can affect every output row.
	NonIncrementalInputs []string `json:"nonIncrementalInputs,omitempty"`
	// CostLimit bounds an expression's work on one row. Zero is the default limit.
	CostLimit int `json:"costLimit,omitempty"`
	// Unordered says that the reader needs no order but that of a Sort, so joins and groups may come in any order, under any key.
	Unordered bool `json:"unordered,omitempty"`
	// Lenient says that, as in SQL, a row that does not reach the result need not be evaluated, even if that would fail.
	Lenient bool `json:"lenient,omitempty"`
}

// A Node applies an operation to its inputs. Its rows are in key order, and it
// is never modified once built.
type Node struct {
	Op     Operation     `json:"-"`
	Schema column.Schema `json:"schema"`
	// Scalar marks a plain value: one in all, or one for each partition inside a Partitioned.
	Scalar bool `json:"scalar,omitempty"`
	// Pruned lists the fields that no later node reads. An operator may give column.Pruned for them.
	Pruned  []int    `json:"pruned,omitempty"`
	Metrics *Metrics `json:"metrics,omitempty"`
	Inputs  []*Node  `json:"inputs,omitempty"`
}

// An Operation is a pointer to one of this package's operation structs.
type Operation interface {
	// describe returns the operation's line in the text form.
	describe(n *Node) string
	dependency(n *Node) Dependency
	// inputFields returns the fields of one input that are read to produce the required fields.
	inputFields(n *Node, input int, required column.Bitmap) []int
	canFail(n *Node) bool
}

// A DependencyScope says which input rows an output row can depend on.
type DependencyScope int

// The scopes.
const (
	ScopeGlobal   DependencyScope = iota // any row of any input
	ScopeRow                             // one row of one input
	ScopeGroup                           // the rows of all inputs that are in one group
	ScopeProbeRow                        // one row of the first input, and its group in the second
)

// A Dependency is all that updates and spilling need to know in order to run an operator on a subset of its input.
type Dependency struct {
	Scope DependencyScope
	// Groups has, for each input, the expressions that give a row's group.
	Groups [][]*Expr
	// PreservesKey says that an output row's key starts with the key of its row of the first input.
	PreservesKey bool
	// LeadingKey, if not nil, computes the first parts of the output key from a row of the first input.
	LeadingKey []*Expr
}

// rowWise is embedded by the operations that map each row independently and keep its key.
type rowWise struct{}

func (rowWise) dependency(*Node) Dependency { return Dependency{Scope: ScopeRow, PreservesKey: true} }

// Dependency describes how n's rows depend on those of its inputs.
func (n *Node) Dependency() Dependency { return n.Op.dependency(n) }

// CanFail reports whether n itself can fail on a row or report it. Such a node must see every row.
func (n *Node) CanFail() bool { return n.Op.canFail(n) }

// TreeCanFail reports whether n or a node below it can fail.
func (n *Node) TreeCanFail() bool { return n.Find((*Node).CanFail) != nil }

// IsRescannable reports whether executing n again costs less than spooling its rows.
func (n *Node) IsRescannable() bool {
	switch op := n.Op.(type) {
	case *Scan, *Range, *WorkingTable:
		return true
	case *PartitionInput:
		return op.Side == PartitionKeys
	case *Exec:
		return false
	}
	d := n.Dependency()
	return d.Scope == ScopeRow && d.PreservesKey && n.Inputs[0].IsRescannable()
}

// RequiredFields returns the fields that are not pruned.
func (n *Node) RequiredFields() column.Bitmap {
	pruned := NewFieldSet(n.Pruned)
	return NewFieldSet(slices.DeleteFunc(listFields(n), pruned.Has))
}

// InputFields returns the fields of one input that n reads to produce its required fields.
func (n *Node) InputFields(input int) column.Bitmap {
	if n.Inputs[input].Scalar {
		return NewFieldSet(listFields(n.Inputs[input]))
	}
	return NewFieldSet(n.Op.inputFields(n, input, n.RequiredFields()))
}

// NewFieldSet returns the set of the listed field indexes.
func NewFieldSet(fields []int) (set column.Bitmap) {
	for _, field := range fields {
		set.Set(field)
	}
	return set
}

func listFields(n *Node) []int {
	fields := make([]int, len(n.Schema.Fields))
	for i := range fields {
		fields[i] = i
	}
	return fields
}

// passThrough is inputFields for a node whose first fields are its first input's, and which evaluates exprs.
func passThrough(n *Node, required column.Bitmap, exprs ...*Expr) []int {
	width := len(n.Inputs[0].Schema.Fields)
	fields := slices.AppendSeq(ListFields(exprs...), required.All())
	return slices.DeleteFunc(fields, func(field int) bool { return field >= width })
}

// Find returns the first node that satisfies match, from n down, or nil. It does not enter the body of a Partitioned.
func (n *Node) Find(match func(*Node) bool) *Node {
	var find func(*Node) *Node
	find = MemoizeShared(func(n *Node) *Node {
		if match(n) {
			return n
		}
		for _, input := range n.Inputs {
			if found := find(input); found != nil {
				return found
			}
		}
		return nil
	})
	return find(n)
}

// WithOp returns a copy of n with another operation.
func (n *Node) WithOp(op Operation) *Node {
	node := *n
	node.Op = op
	return &node
}

// WithInput returns a copy of n with another input at index.
func (n *Node) WithInput(index int, input *Node) *Node {
	node := *n
	node.Inputs = slices.Clone(n.Inputs)
	node.Inputs[index] = input
	return &node
}

// MapChildren returns a copy of n with f applied to its inputs and, for a Partitioned, to its body.
func (n *Node) MapChildren(f func(*Node) *Node) *Node {
	node := *n
	node.Inputs = make([]*Node, len(n.Inputs))
	for i, input := range n.Inputs {
		node.Inputs[i] = f(input)
	}
	if op, ok := n.Op.(*Partitioned); ok {
		node.Op = op.WithBody(f(op.Body))
	}
	return &node
}

// Rewrite returns the tree with f applied to every node, from the leaves up.
func (n *Node) Rewrite(f func(*Node) *Node) *Node {
	var rewrite func(*Node) *Node
	rewrite = MemoizeShared(func(n *Node) *Node { return f(n.MapChildren(rewrite)) })
	return rewrite(n)
}
