package logical

import (
	"fmt"

	"edk/internal/column"
	"edk/internal/expr"
)

// Scan reads a stored stream.
type Scan struct {
	leaf

	Stream string `json:"stream"`
	// KeyPrefix has a constant for each of the key's first parts. Only rows with those values are read.
	KeyPrefix []*expr.Expr `json:"keyPrefix,omitempty"`
	// Predicate, if not nil, lets the scan skip chunks whose min/max statistics
	// rule it out. A Filter above must still evaluate it.
	Predicate *Expr `json:"predicate,omitempty"`
	// RuntimeFilters let it skip chunks likewise.
	RuntimeFilters []RuntimeFilterUse `json:"runtimeFilters,omitempty"`
	// Offset is the number of leading rows to skip. It excludes KeyPrefix and Predicate.
	Offset int `json:"offset,omitempty"`
}

func (op *Scan) describe(n *Node) string {
	text := "Scan " + op.Stream
	if op.KeyPrefix != nil {
		text += " key prefix " + formatList(op.KeyPrefix)
	}
	if op.Predicate != nil {
		text += " min/max " + op.Predicate.String()
	}
	if op.Offset > 0 {
		text += fmt.Sprintf(" offset %d", op.Offset)
	}
	if n.Pruned != nil {
		var names []string
		for field := range n.RequiredFields().All() {
			names = append(names, formatField(n.Schema.Fields[field]))
		}
		text += " fields " + formatList(names)
	}
	return text
}

// leaf is embedded by the operations that have no inputs.
type leaf struct{}

func (leaf) dependency(*Node) Dependency                 { return Dependency{} }
func (leaf) inputFields(*Node, int, column.Bitmap) []int { return nil }
func (leaf) canFail(*Node) bool                          { return false }
