package logical

import (
	"slices"
	"strings"

	"edk/internal/column"
)

// Filter keeps the rows for which Condition is true.
type Filter struct {
	rowWise

	Condition *Expr `json:"condition"`
	// RuntimeFilters drop further rows, which a join above would not match.
	RuntimeFilters []RuntimeFilterUse `json:"runtimeFilters,omitempty"`
}

// NewFilter returns a node that filters input.
func NewFilter(input *Node, condition *Expr) *Node {
	return &Node{Op: &Filter{Condition: condition}, Schema: input.Schema, Inputs: []*Node{input}}
}

func (op *Filter) describe(*Node) string {
	return "Filter " + op.Condition.String() + formatRuntimeFilters(op.RuntimeFilters)
}

func (op *Filter) canFail(*Node) bool { return op.Condition.CanFail() }

func (op *Filter) inputFields(n *Node, _ int, required column.Bitmap) []int {
	exprs := []*Expr{op.Condition}
	for _, use := range op.RuntimeFilters {
		exprs = append(exprs, use.Field)
	}
	return passThrough(n, required, exprs...)
}

// Project computes each output field from the input row.
type Project struct {
	rowWise

	Exprs []*Expr `json:"exprs"`
}

func (op *Project) describe(n *Node) string { return "Project " + formatOutputs(n, op.Exprs) }
func (op *Project) canFail(*Node) bool      { return AnyCanFail(op.Exprs...) }

func (op *Project) inputFields(_ *Node, _ int, required column.Bitmap) (fields []int) {
	for i, e := range op.Exprs {
		if IsEvaluated(e, i, required) {
			fields = append(fields, ListFields(e)...)
		}
	}
	return fields
}

// IsEvaluated reports whether the expression for an output field must be
// evaluated: the field is required, or the expression can fail.
func IsEvaluated(e *Expr, field int, required column.Bitmap) bool {
	return required.Has(field) || e.CanFail()
}

// An Assignment sets one field, which is either an existing one or the next new one.
type Assignment struct {
	Field int   `json:"field"`
	Expr  *Expr `json:"expr"`
}

// Assignments are applied in order, and each sees the fields as the earlier ones left them.
type Assignments []Assignment

// Exprs returns each assignment's expression.
func (assignments Assignments) Exprs() []*Expr {
	exprs := make([]*Expr, len(assignments))
	for i, a := range assignments {
		exprs[i] = a.Expr
	}
	return exprs
}

// Fields returns the set of fields that are assigned.
func (assignments Assignments) Fields() (fields column.Bitmap) {
	for _, a := range assignments {
		fields.Set(a.Field)
	}
	return fields
}

func (assignments Assignments) format(n *Node) string {
	items := make([]string, len(assignments))
	for i, a := range assignments {
		items[i] = formatOutput(n.Schema.Fields[a.Field], a.Expr)
	}
	return strings.Join(items, ", ")
}

// Assign adds or replaces fields.
type Assign struct {
	rowWise

	Assignments Assignments `json:"assignments"`
}

func (op *Assign) describe(n *Node) string { return "Assign " + op.Assignments.format(n) }
func (op *Assign) canFail(*Node) bool      { return AnyCanFail(op.Assignments.Exprs()...) }

func (op *Assign) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Assignments.Exprs()...)
}

// Transform computes a scalar from a scalar. Expr sees the row that ScalarFields describes.
type Transform struct {
	rowWise

	Expr *Expr `json:"expr"`
}

func (op *Transform) describe(*Node) string                    { return "Transform " + op.Expr.String() }
func (op *Transform) canFail(*Node) bool                       { return op.Expr.CanFail() }
func (*Transform) inputFields(*Node, int, column.Bitmap) []int { return []int{0} }

// ScalarFields returns the fields that an expression over a scalar of type t can
// name besides the variable `value`: a struct's own, unless one of them would shadow it.
func ScalarFields(t column.Type) []column.Field {
	if t.Kind == column.Struct && column.Lookup(t.Fields, "value") < 0 {
		return t.Fields
	}
	return nil
}

// Unpack turns a scalar struct into a row of its fields.
type Unpack struct{ rowWise }

func (*Unpack) describe(*Node) string                       { return "Unpack" }
func (*Unpack) canFail(*Node) bool                          { return false }
func (*Unpack) inputFields(*Node, int, column.Bitmap) []int { return []int{0} }

// Merge ends a partitioning. Only the schema changes.
type Merge struct{ rowWise }

func (*Merge) describe(*Node) string { return "Merge" }
func (*Merge) canFail(*Node) bool    { return false }

func (*Merge) inputFields(_ *Node, _ int, required column.Bitmap) []int {
	return slices.Collect(required.All())
}
