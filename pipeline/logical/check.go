package logical

import (
	"edk/internal/column"
	"edk/internal/expr"
)

// A Report identifies what a node reports about the rows that it finds.
type Report struct {
	// Index numbers a plan's reports from 1, in template order. It is stored.
	Index int `json:"index"`
	// Level is "error", which fails the run, "warn" or "log".
	Level   string   `json:"level"`
	Message string   `json:"message"`
	Pos     Position `json:"pos,omitzero"`
}

// Check passes its rows on unchanged, and reports those for which Condition is true.
type Check struct {
	rowWise

	Report    Report `json:"report"`
	Condition *Expr  `json:"condition"`
	// AllowedValues, if not nil, makes Condition a value of any type, and
	// reports the rows at which it is none of these constants.
	AllowedValues []*expr.Expr `json:"allowedValues,omitzero"`
	// Message describes a reported row. If it is nil, the whole row does.
	Message *Expr `json:"message,omitempty"`
}

func (op *Check) describe(*Node) string {
	condition := op.Condition.String()
	if op.AllowedValues != nil {
		condition = "!(" + condition + " in " + formatList(op.AllowedValues) + ")"
	}
	return "Check " + op.Report.Level + " if " + condition
}

func (*Check) canFail(*Node) bool { return true }

func (op *Check) inputFields(n *Node, _ int, required column.Bitmap) []int {
	if op.Message == nil {
		return listFields(n)
	}
	return passThrough(n, required, op.Condition, op.Message)
}
