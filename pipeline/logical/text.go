package logical

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"edk/internal/column"
)

// Metrics are measurements of one node's operator during one execution.
type Metrics struct {
	Operator string `json:"operator"`
	Rows     int64  `json:"rows"`
	// Time includes the time of the node's inputs, and is summed over the threads that ran its tasks.
	Time         time.Duration `json:"nanoseconds"`
	PeakMemory   int64         `json:"memoryBytes"`
	SpilledBytes int64         `json:"spilledBytes"`
}

func (m *Metrics) String() string {
	return fmt.Sprintf("%s: rows %d, time %s, memory %s, spilled %s", m.Operator, m.Rows, m.Time.Round(time.Microsecond),
		humanize.Bytes(uint64(m.PeakMemory)), humanize.Bytes(uint64(m.SpilledBytes)))
}

// String returns a line for each node, root first, with inputs indented under their consumer.
func (p *Plan) String() string {
	var text strings.Builder
	writeNode(&text, p.Root, "", "", map[*Node]bool{})
	return text.String()
}

// writeNode writes the subplan of a Shared only once, and adds the node to written.
func writeNode(text *strings.Builder, n *Node, indent, label string, written map[*Node]bool) {
	if written[n] {
		text.WriteString(indent + label + n.Op.describe(n) + " (as above)\n")
		return
	}
	written[n] = n.IsShared()
	text.WriteString(indent + label + n.Op.describe(n))
	if n.Metrics != nil {
		fmt.Fprintf(text, "  (%s)", n.Metrics)
	}
	text.WriteByte('\n')
	if op, ok := n.Op.(*Partitioned); ok {
		writeNode(text, op.Body, indent+"  ", "body: ", written)
	}
	for _, input := range n.Inputs {
		writeNode(text, input, indent+"  ", "", written)
	}
}

func formatList[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func formatIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// formatOutput returns `name: expression`, or only the name for a field that keeps its own.
func formatOutput(field column.Field, e *Expr) string {
	return formatIf(e.Field < 0 || e.Name != field.Name, formatField(field)+": ") + e.String()
}

// formatOutputs lists the fields of n that are evaluated.
func formatOutputs(n *Node, exprs []*Expr) string {
	var outputs []string
	required := n.RequiredFields()
	for i, e := range exprs {
		if IsEvaluated(e, i, required) {
			outputs = append(outputs, formatOutput(n.Schema.Fields[i], e))
		}
	}
	return formatList(outputs)
}
