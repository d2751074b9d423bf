package logical

import (
	"fmt"

	"edk/internal/column"
)

// Range generates Count rows, keyed by position, whose one field is Start, Start + Step and so on.
type Range struct {
	leaf

	Start int64 `json:"start"`
	Step  int64 `json:"step"`
	Count int   `json:"count"`
}

// NewRange returns a Range whose field has the given name.
func NewRange(name string, start, step int64, count int) *Node {
	return &Node{Op: &Range{Start: start, Step: step, Count: count}, Schema: column.PositionalSchema([]column.Field{{Name: name, Type: column.Int.Type()}})}
}

func (op *Range) describe(*Node) string {
	return fmt.Sprintf("Range start %d step %d count %d", op.Start, op.Step, op.Count)
}
