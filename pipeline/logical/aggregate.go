package logical

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// Aggregate reduces each group of its first input to one row. A second input
// lists partitions, which get a row even if the first input has none for them.
type Aggregate struct {
	// GroupBy starts with the partition values. If it has nothing else, the
	// node is a scalar and the outputs form one struct.
	GroupBy        []*Expr `json:"groupBy,omitempty"`
	PartitionParts int     `json:"partitionParts,omitempty"`
	// Outputs each see the group's fields and the outputs before them. The arguments of their calls see the input rows.
	Outputs []*Expr `json:"outputs"`

	// Pivot, if not nil, restricts the calls of output i to the rows at which it equals the constant PivotValues[i].
	Pivot       *Expr        `json:"pivot,omitempty"`
	PivotValues []*expr.Expr `json:"pivotValues,omitempty"`

	// Stateful marks an aggregate whose accumulators can be stored for later updates, under StateName.
	Stateful  bool   `json:"stateful,omitempty"`
	StateName string `json:"stateName,omitempty"`
}

func (op *Aggregate) describe(n *Node) string {
	fields := n.Schema.Fields
	if n.Scalar {
		fields = fields[0].Type.Fields
	}
	fields = fields[len(fields)-len(op.Outputs):]
	outputs := make([]string, len(fields))
	for i, field := range fields {
		outputs[i] = formatOutput(field, op.Outputs[i])
	}
	text := "Aggregate " + formatList(outputs) + formatIf(len(op.GroupBy) > 0, " group by "+formatList(op.GroupBy))
	if op.Pivot != nil {
		text += " pivot on " + op.Pivot.String()
	}
	return text
}

func (*Aggregate) canFail(*Node) bool { return true } // a sum can overflow

func (op *Aggregate) dependency(n *Node) Dependency {
	groups := [][]*Expr{op.GroupBy, op.GroupBy[:op.PartitionParts]}
	return Dependency{Scope: ScopeGroup, Groups: groups[:len(n.Inputs)]}
}

func (op *Aggregate) inputFields(_ *Node, input int, _ column.Bitmap) []int {
	if input > 0 {
		return nil
	}
	exprs := append(slices.Clone(op.GroupBy), op.Pivot)
	for _, output := range op.Outputs {
		exprs = append(exprs, output.ListArguments()...)
	}
	return ListFields(exprs...)
}
