package logical

import (
	"fmt"
	"slices"
	"strconv"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/window"
)

// Window is an Assign whose expressions may call window and aggregate functions.
type Window struct {
	PartitionBy []*Expr     `json:"partitionBy,omitempty"`
	Order       Ordering    `json:"order,omitzero"`
	Assignments Assignments `json:"assignments"`
	// Frame, if not nil, restricts the aggregate calls to some of the partition's rows.
	Frame      *Frame     `json:"frame,omitempty"`
	InputOrder InputOrder `json:"inputOrder,omitempty"`
	// TopN, if positive, lets the window drop any row whose rank in its partition is greater.
	TopN int `json:"topN,omitempty"`
}

// A Frame is the rows, in window order, that an aggregate call sees for each row.
type Frame struct {
	// Peers makes offsets count groups of rows with equal sort keys, as in RANGE and GROUPS, and not rows.
	Peers bool       `json:"peers,omitempty"`
	Start FrameBound `json:"start"`
	End   FrameBound `json:"end"`
}

// A FrameBound is the first or last row of a Frame. The zero value is the current row.
type FrameBound struct {
	Unbounded bool  `json:"unbounded,omitempty"`
	Offset    int64 `json:"offset,omitempty"` // negative for a preceding row
	// Value, if not nil, gives the value of the last sort key at the bound. It requires Peers.
	// The bound of a row whose sort key is null is that of its peers.
	Value *Expr `json:"value,omitempty"`
}

// ListValues returns the Value of each bound that has one. f may be nil.
func (f *Frame) ListValues() []*Expr {
	if f == nil {
		return nil
	}
	return slices.DeleteFunc([]*Expr{f.Start.Value, f.End.Value}, func(e *Expr) bool { return e == nil })
}

func (f *Frame) String() string {
	unit := " rows "
	if f.Peers {
		unit = " peers "
	}
	return "frame" + unit + formatList([]FrameBound{f.Start, f.End})
}

func (b FrameBound) String() string {
	switch {
	case b.Unbounded:
		return "unbounded"
	case b.Value != nil:
		return "value " + b.Value.String()
	}
	return strconv.FormatInt(b.Offset, 10)
}

func (b FrameBound) toWindowBound() window.Bound {
	return window.Bound{Unbounded: b.Unbounded, Offset: b.Offset, ByValue: b.Value != nil}
}

// IsFramed reports whether a call of the named function is computed over op.Frame.
func (op *Window) IsFramed(name string) bool { return op.Frame != nil && window.UsesExtent(name) }

// An InputOrder says whether a window's input is in window order, so that it can be streamed without a sort.
type InputOrder string

// The input orders. The zero value is unknown.
const (
	Presorted InputOrder = "presorted"
	// PossiblySorted asks for a pass over the input that finds out.
	PossiblySorted InputOrder = "possibly sorted"
)

// SortOrder returns the window order: by partition, and then by Order.
func (op *Window) SortOrder() Ordering { return op.Order.Prepend(op.PartitionBy) }

// Exprs returns every expression that the window evaluates, the arguments of calls included.
func (op *Window) Exprs() []*Expr {
	exprs := append(op.SortOrder().By, op.Frame.ListValues()...)
	for _, a := range op.Assignments {
		exprs = append(append(exprs, a.Expr), a.Expr.ListArguments()...)
	}
	return exprs
}

// BindCall returns the function for a call in this window.
func (op *Window) BindCall(name string, args []*expr.Expr) (*window.Function, error) {
	if f := op.Frame; op.IsFramed(name) {
		return window.Extent{Peers: f.Peers, Start: f.Start.toWindowBound(), End: f.End.toWindowBound()}.Bind(name, DescribeArguments(args))
	}
	orderTypes := make([]column.Type, len(op.Order.By))
	for i, e := range op.Order.By {
		orderTypes[i] = e.Type
	}
	return window.Bind(name, DescribeArguments(args), orderTypes)
}

// HasAggregate reports whether a call needs its whole partition before it gives a result.
func (op *Window) HasAggregate() bool {
	for _, e := range op.Exprs() {
		for _, call := range e.Calls() {
			if window.UsesExtent(call.Name) || window.ReadsRowCount(call.Name) {
				return true
			}
		}
	}
	return false
}

func (op *Window) describe(n *Node) string {
	return "Window " + op.Assignments.format(n) +
		formatIf(len(op.PartitionBy) > 0, " partition by "+formatList(op.PartitionBy)) +
		formatIf(len(op.Order.By) > 0, " order by "+op.Order.String()) +
		formatIf(op.Frame != nil, fmt.Sprint(" ", op.Frame)) + formatIf(op.InputOrder != "", " "+string(op.InputOrder)) +
		formatIf(op.TopN > 0, " top "+strconv.Itoa(op.TopN))
}

func (*Window) canFail(*Node) bool { return true } // a sum or a difference can overflow

func (op *Window) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{op.PartitionBy}}
}

func (op *Window) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Exprs()...)
}
