package logical

import (
	"slices"

	"edk/internal/column"
)

// Expand repeats each row for each grouping set, so that one Aggregate computes them all. It appends to the
// fields each of Keys, which is null where the set lacks it, and then the set's index, which it also appends to the key.
type Expand struct {
	rowWise

	Keys []*Expr `json:"keys"`
	Sets [][]int `json:"sets"` // indexes into Keys
	// Unordered leaves the rows in key order only within each set, for a consumer that groups them by hashing.
	Unordered bool `json:"unordered,omitempty"`
}

// NewExpand returns an Expand of input, and references to the fields that it appends: the keys and then the set's index.
func NewExpand(input *Node, keys []*Expr, sets [][]int) (*Node, []*Expr) {
	index := column.Field{Type: column.Int.Type()}
	schema := column.Schema{Key: append(slices.Clone(input.Schema.Key), index), Fields: slices.Clone(input.Schema.Fields)}
	for _, key := range keys {
		schema.Fields = append(schema.Fields, column.Field{Type: key.Type})
	}
	schema.Fields = append(schema.Fields, index)
	refs := NewFieldRefs(schema)[len(input.Schema.Fields):]
	for i, key := range keys {
		refs[i].Source = key.Source
	}
	return &Node{Op: &Expand{Keys: keys, Sets: sets}, Schema: schema, Inputs: []*Node{input}}, refs
}

func (op *Expand) describe(*Node) string {
	sets := make([]string, len(op.Sets))
	for i, set := range op.Sets {
		sets[i] = formatList(column.Gather(op.Keys, set))
	}
	return "Expand " + formatList(sets) + formatIf(op.Unordered, " unordered")
}

func (op *Expand) canFail(*Node) bool { return AnyCanFail(op.Keys...) }

func (op *Expand) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Keys...)
}
