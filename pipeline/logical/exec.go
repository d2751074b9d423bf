package logical

import (
	"fmt"
	"slices"
	"time"

	"edk/internal/column"
)

// Exec sends rows through an external program.
//
// With row scope it appends Output to each row's fields. With stream scope its rows are those that the
// program returns for each partition, keyed by the partition values and their position.
type Exec struct {
	// Index numbers a plan's Exec nodes from 0, in template order.
	Index   int      `json:"index"`
	Command []string `json:"command"`
	Format  string   `json:"format"`
	// Input describes the rows that are sent, and InputExprs computes them.
	Input          []column.Field `json:"input"`
	InputExprs     []*Expr        `json:"inputExprs"`
	Output         []column.Field `json:"output"`
	RequiredOutput []string       `json:"requiredOutput,omitempty"` // the fields that must not be null
	IsStreamScope  bool           `json:"streamScope,omitempty"`
	PartitionParts int            `json:"partitionParts,omitempty"`
	Timeout        time.Duration  `json:"timeoutNanoseconds"`
	MaxOutputBytes int64          `json:"maxOutputBytes,omitempty"` // 0 is the default limit
	Pos            Position       `json:"pos,omitzero"`
}

func (op *Exec) describe(*Node) string {
	return fmt.Sprintf("Exec %q %s to %s", op.Command, formatList(op.InputExprs), formatList(column.Names(op.Output))) +
		formatIf(op.IsStreamScope, " scope stream")
}

func (*Exec) canFail(*Node) bool { return true }

func (op *Exec) dependency(n *Node) Dependency {
	if op.IsStreamScope {
		return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{NewKeyRefs(n.Inputs[0].Schema)[:op.PartitionParts]}}
	}
	return Dependency{Scope: ScopeRow, PreservesKey: true}
}

func (op *Exec) inputFields(n *Node, _ int, required column.Bitmap) []int {
	if op.IsStreamScope {
		return ListFields(op.InputExprs...)
	}
	return passThrough(n, required, op.InputExprs...)
}

// CacheSchema describes the stored results of n, whose operation is op. Each row has the fields
// that were sent or, with stream scope, a digest of its partition's input, and then Output.
func (op *Exec) CacheSchema(n *Node) column.Schema {
	sent := op.Input
	if op.IsStreamScope {
		sent = []column.Field{{Type: column.Bytes.Type()}}
	}
	schema := column.Schema{Key: slices.Clone(n.Schema.Key), Fields: slices.Concat(sent, op.Output)}
	for part := range schema.Key {
		schema.Key[part].Name = ""
	}
	for i := range schema.Fields {
		schema.Fields[i].Name = fmt.Sprint("field", i) // an input and an output may have the same name
	}
	return schema
}

// ListCacheablePrograms returns the Exec nodes from n down whose results can be stored and reused, and whether there are no others.
// The others take a whole stream, or run once for each partition of a correlated body.
func (n *Node) ListCacheablePrograms() (nodes []*Node, isComplete bool) {
	isComplete = true
	n.Find(func(n *Node) bool {
		switch op := n.Op.(type) {
		case *Exec:
			if op.IsStreamScope && op.PartitionParts == 0 {
				isComplete = false
			} else {
				nodes = append(nodes, n)
			}
		case *Partitioned:
			inner, isInnerComplete := op.Body.ListCacheablePrograms()
			if op.Correlated != nil && inner != nil {
				inner, isInnerComplete = nil, false
			}
			nodes, isComplete = append(nodes, inner...), isComplete && isInnerComplete
		}
		return false
	})
	return nodes, isComplete
}
