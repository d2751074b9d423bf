package logical

import (
	"slices"

	"edk/internal/column"
)

// Unnest makes a row of each element of a list or map, and appends the
// element's index to the key. Assignments see the variables `item` and `index`.
type Unnest struct {
	Collection  *Expr       `json:"collection"`
	KeepEmpty   bool        `json:"keepEmpty,omitempty"`
	Assignments Assignments `json:"assignments"`
}

func (op *Unnest) describe(n *Node) string {
	return "Unnest " + op.Collection.String() + " as " + op.Assignments.format(n)
}

func (op *Unnest) canFail(*Node) bool {
	return AnyCanFail(append(op.Assignments.Exprs(), op.Collection)...)
}

func (*Unnest) dependency(n *Node) Dependency {
	return Dependency{Scope: ScopeRow, PreservesKey: !n.Inputs[0].Scalar}
}

func (op *Unnest) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, append(op.Assignments.Exprs(), op.Collection)...)
}

// Unpivot makes a row of each of Values. Its fields are Kept, then the value's
// name, which is also appended to the key, and then the value.
type Unpivot struct {
	rowWise

	Kept   []*Expr  `json:"kept"`
	Names  []string `json:"names"` // sorted
	Values []*Expr  `json:"values"`
}

func (op *Unpivot) describe(*Node) string { return "Unpivot " + formatList(op.Values) }
func (op *Unpivot) canFail(*Node) bool    { return AnyCanFail(op.Values...) }

func (op *Unpivot) inputFields(n *Node, input int, required column.Bitmap) []int {
	return append((&Project{Exprs: op.Kept}).inputFields(n, input, required), ListFields(op.Values...)...)
}

// Union concatenates its inputs. An input's index goes into the key, after the
// partition values, and its label into a last field.
type Union struct {
	PartitionParts int `json:"partitionParts,omitempty"`
	// Renumber replaces each row's key by its position first, because the inputs' keys differ in type.
	Renumber bool         `json:"renumber,omitempty"`
	Inputs   []UnionInput `json:"inputs"`
}

// A UnionInput converts one input's rows to the common key and fields.
type UnionInput struct {
	Label  string  `json:"label"`
	Key    []*Expr `json:"key"`
	Fields []*Expr `json:"fields"`
}

func (op *Union) describe(*Node) string {
	labels := make([]string, len(op.Inputs))
	for i, input := range op.Inputs {
		labels[i] = input.Label
	}
	return "Union" + formatIf(labels[0] != "", " "+formatList(labels))
}

func (op *Union) canFail(*Node) bool {
	return slices.ContainsFunc(op.Inputs, func(input UnionInput) bool { return AnyCanFail(slices.Concat(input.Key, input.Fields)...) })
}

func (op *Union) dependency(*Node) Dependency {
	if op.Renumber {
		return Dependency{Scope: ScopeGlobal}
	}
	return Dependency{Scope: ScopeRow}
}

func (op *Union) inputFields(n *Node, input int, required column.Bitmap) []int {
	return (&Project{Exprs: op.Inputs[input].Fields}).inputFields(n, input, required)
}
