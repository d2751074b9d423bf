package logical

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// An Ordering is sort keys and their directions.
type Ordering struct {
	By   []*Expr `json:"by,omitempty"`
	Desc []bool  `json:"desc,omitempty"` // one for each of By
}

// Prepend returns the ordering by leading, ascending, and then by o.
func (o Ordering) Prepend(leading []*Expr) Ordering {
	return Ordering{slices.Concat(leading, o.By), slices.Concat(make([]bool, len(leading)), o.Desc)}
}

// Append returns the ordering by o and then by e. Null is the least value, so its other position takes a sort key of its own.
func (o Ordering) Append(e *Expr, desc, nullsLast bool) Ordering {
	by, directions := slices.Clip(o.By), slices.Clip(o.Desc)
	if desc != nullsLast && e.Type.Kind != column.Null && !e.IsConstant() {
		by, directions = append(by, e.Uncast().mapTree(expr.IsNull)), append(directions, desc)
	}
	return Ordering{append(by, e), append(directions, desc)}
}

// GetFirstValueKey returns the first sort key, passing over one that Append added to position nulls. o must not be empty.
func (o Ordering) GetFirstValueKey() (by *Expr, desc bool) {
	if len(o.By) > 1 && o.By[0].Tree != nil && o.By[0].Tree.Equal(o.By[1].Uncast().mapTree(expr.IsNull).Tree) {
		return o.By[1], o.Desc[1]
	}
	return o.By[0], o.Desc[0]
}

// IsAscending reports whether no sort key descends.
func (o Ordering) IsAscending() bool { return !slices.Contains(o.Desc, true) }

// IsKeyOrder reports whether rows in key order are also in this order.
func (o Ordering) IsKeyOrder() bool { return o.IsAscending() && IsKeyPrefix(o.By) }

func (o Ordering) String() string {
	items := make([]string, len(o.By))
	for i, e := range o.By {
		items[i] = e.String() + formatIf(o.Desc[i], " desc")
	}
	return formatList(items)
}

// Sort orders rows, stably, and keys them by their position within their partition.
type Sort struct {
	// Order starts with the partition values.
	Order          Ordering `json:"order"`
	PartitionParts int      `json:"partitionParts,omitempty"`
	// TopN, if positive, lets the sort drop rows that are not among the first TopN.
	TopN int `json:"topN,omitempty"`
	// Presorted says that the input is in order already.
	Presorted bool `json:"presorted,omitempty"`
}

func (op *Sort) describe(*Node) string {
	return "Sort " + op.Order.String() + formatIf(op.TopN > 0, fmt.Sprintf(" top %d", op.TopN)) + formatIf(op.Presorted, " presorted")
}

func (op *Sort) canFail(*Node) bool       { return AnyCanFail(op.Order.By...) }
func (*Sort) dependency(*Node) Dependency { return Dependency{Scope: ScopeGlobal} }

func (op *Sort) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Order.By...)
}

// Limit keeps Count rows of each partition, after the first Offset.
type Limit struct {
	Offset         int `json:"offset,omitempty"`
	Count          int `json:"count"`
	PartitionParts int `json:"partitionParts,omitempty"`
	// StopEarly leaves the rest of the input unread. Otherwise it is read to the
	// end, so that a failing row fails the run even if it is not among the first.
	StopEarly bool `json:"stopEarly,omitempty"`
}

func (op *Limit) describe(*Node) string {
	return fmt.Sprintf("Limit %d", op.Count) + formatIf(op.Offset > 0, fmt.Sprintf(" offset %d", op.Offset)) + formatIf(op.StopEarly, " stop early")
}

func (*Limit) canFail(*Node) bool          { return false }
func (*Limit) dependency(*Node) Dependency { return Dependency{Scope: ScopeGlobal} }

func (*Limit) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required)
}

// Distinct keeps the first or last row, by Order, of each group.
type Distinct struct {
	GroupBy  []*Expr  `json:"groupBy"`
	Order    Ordering `json:"order,omitzero"`
	KeepLast bool     `json:"keepLast,omitempty"`
}

// Exprs returns the group keys and then the sort keys.
func (op *Distinct) Exprs() []*Expr { return slices.Concat(op.GroupBy, op.Order.By) }

func (op *Distinct) describe(*Node) string {
	return "Distinct on " + formatList(op.GroupBy) + formatIf(op.Order.By != nil, " order by "+op.Order.String()) + formatIf(op.KeepLast, " keep last")
}

func (op *Distinct) canFail(*Node) bool { return AnyCanFail(op.Exprs()...) }

func (op *Distinct) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{op.GroupBy}}
}

func (op *Distinct) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Exprs()...)
}

// Rekey gives rows a new key, and fails if two rows have the same one.
type Rekey struct {
	Key []*Expr `json:"key"`
	// Property is the template property that declares Key, for messages. The default is output_key.
	Property string   `json:"property,omitempty"`
	Pos      Position `json:"pos,omitzero"`
}

func (op *Rekey) describe(*Node) string { return "Rekey " + formatList(op.Key) }
func (*Rekey) canFail(*Node) bool       { return true }

func (op *Rekey) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{op.Key}}
}

func (op *Rekey) inputFields(n *Node, _ int, required column.Bitmap) []int {
	return passThrough(n, required, op.Key...)
}
