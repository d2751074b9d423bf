package logical

import (
	"slices"

	"edk/internal/column"
)

// Repartition keys rows by Leading and then by Trailing, the rest of their old key.
type Repartition struct {
	Leading  []*Expr `json:"leading"`
	Trailing []*Expr `json:"trailing,omitempty"`
	// SkipSort leaves the rows in input order: either that is the new key order
	// already, or the only consumer groups them by hashing.
	SkipSort bool `json:"skipSort,omitempty"`
}

// Key returns the expressions of the new key.
func (op *Repartition) Key() []*Expr { return slices.Concat(op.Leading, op.Trailing) }

func (op *Repartition) describe(*Node) string {
	return "Repartition " + formatList(op.Leading) + formatIf(op.SkipSort, " without sort")
}

func (op *Repartition) canFail(*Node) bool { return AnyCanFail(op.Leading...) }

func (op *Repartition) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeRow, LeadingKey: op.Leading}
}

func (op *Repartition) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Leading...)
}

// Partitioned runs Body on each partition of its input, or on each pair of
// partitions of its two inputs. Body treats the partition values as a key
// prefix to group and match by, so it normally runs once for all partitions.
type Partitioned struct {
	PartitionParts int `json:"partitionParts"`
	// Unpaired is "drop", "empty" or "error": what becomes of a partition that only one input has.
	Unpaired string `json:"unpaired,omitempty"`
	Report   Report `json:"report,omitzero"`
	// Correlated lists the sides that expressions in Body read through `inputs`. With any, Body runs once for each partition.
	Correlated []PartitionSide `json:"correlated,omitempty"`
	Body       *Node           `json:"body"`
}

// WithBody returns a copy of op with another body.
func (op *Partitioned) WithBody(body *Node) *Partitioned {
	partitioned := *op
	partitioned.Body = body
	return &partitioned
}

// ListReaders returns the nodes of Body that read side.
func (op *Partitioned) ListReaders(side PartitionSide) (readers []*Node) {
	op.Body.Find(func(n *Node) bool {
		if n.IsPartitionInput(side) {
			readers = append(readers, n)
		}
		return false
	})
	return readers
}

// IsSinglePass reports whether Body needs nothing but one pass over one input.
func (op *Partitioned) IsSinglePass(n *Node) bool {
	return len(n.Inputs) == 1 && op.Correlated == nil && len(op.ListReaders(This)) == 1 && op.ListReaders(PartitionKeys) == nil
}

func (op *Partitioned) describe(n *Node) string {
	return "Partitioned by " + formatList(n.Schema.Partition) +
		formatIf(len(n.Inputs) > 1, " unpaired "+op.Unpaired) + formatIf(op.Correlated != nil, " one partition at a time")
}

func (op *Partitioned) canFail(n *Node) bool { return len(n.Inputs) > 1 || op.Body.TreeCanFail() }

func (op *Partitioned) dependency(n *Node) Dependency {
	d := Dependency{Scope: ScopeGroup}
	for _, input := range n.Inputs {
		d.Groups = append(d.Groups, NewKeyRefs(input.Schema)[:op.PartitionParts])
	}
	return d
}

func (op *Partitioned) inputFields(n *Node, input int, _ column.Bitmap) (fields []int) {
	if op.Correlated != nil {
		return listFields(n.Inputs[input])
	}
	for _, reader := range op.ListReaders(PartitionSides[input]) {
		fields = slices.AppendSeq(fields, reader.RequiredFields().All())
	}
	return fields
}

// A PartitionSide names something that the body of a Partitioned can read.
type PartitionSide string

// The sides. This and Other are also their names in a template.
const (
	This          PartitionSide = "this"
	Other         PartitionSide = "other"
	PartitionKeys PartitionSide = "keys" // a row, with no fields, for each partition
)

// PartitionSides gives the side for each input of a Partitioned.
var PartitionSides = [2]PartitionSide{This, Other}

// PartitionInput reads one side of the innermost Partitioned.
type PartitionInput struct {
	leaf

	Side PartitionSide `json:"side"`
}

func (op *PartitionInput) describe(*Node) string { return "PartitionInput " + string(op.Side) }

// IsPartitionInput reports whether n is the PartitionInput for side.
func (n *Node) IsPartitionInput(side PartitionSide) bool {
	op, ok := n.Op.(*PartitionInput)
	return ok && op.Side == side
}

// Broadcast repeats its second input for each partition that its first input lists.
type Broadcast struct{}

func (*Broadcast) describe(*Node) string       { return "Broadcast" }
func (*Broadcast) canFail(*Node) bool          { return false }
func (*Broadcast) dependency(*Node) Dependency { return Dependency{Scope: ScopeGlobal} }

func (*Broadcast) inputFields(_ *Node, input int, required column.Bitmap) []int {
	if input == 0 {
		return nil
	}
	return slices.Collect(required.All())
}
