package logical

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// ReadsKey reports whether e reads a key part that is not a field. e may be nil.
func (e *Expr) ReadsKey() bool {
	switch {
	case e == nil || e.Field >= 0:
		return false
	case e.Cast != nil:
		return e.Cast.Operand.KeyPart >= 0 || e.Cast.Operand.ReadsKey()
	}
	return e.KeyPart >= 0 || e.HiddenKeyParts > 0 ||
		e.Tree != nil && slices.ContainsFunc(e.Tree.Columns(), func(ref expr.ColumnRef) bool { return ref.Kind == expr.KeyColumn })
}

func anyReadsKey(exprs ...*Expr) bool { return slices.ContainsFunc(exprs, (*Expr).ReadsKey) }

// WithRekeyedInputs returns n over inputs that have the fields of its own, but may have other keys.
// It returns nil if n reads the key of an input, or is of a type that this function cannot rebuild.
func (n *Node) WithRekeyedInputs(inputs []*Node) *Node {
	if len(inputs) == 0 || slices.ContainsFunc(inputs, func(input *Node) bool { return input.Scalar || input.Schema.Partition != nil }) {
		return nil
	}
	input, rebuilt := inputs[0], n.WithOp(n.Op)
	rebuilt.Inputs = inputs
	// inheritKey gives the result the input's key, whose parts no longer name the overwritten fields.
	inheritKey := func(overwritten column.Bitmap) {
		rebuilt.Schema.Key, rebuilt.Schema.Positional = slices.Clone(input.Schema.Key), input.Schema.Positional
		nameCounts := countNames(n.Schema.Fields)
		for i, part := range NewKeyRefs(input.Schema) {
			if part.Field < 0 || overwritten.Has(part.Field) || n.Schema.Fields[part.Field].Name != part.Name || nameCounts[part.Name] > 1 {
				rebuilt.Schema.Key[i].Name = ""
			}
		}
	}
	var exprs []*Expr
	resolve := func(original []*Expr) []*Expr {
		exprs = append(exprs, original...)
		return resolveAll(original, input.Schema)
	}
	resolveOrder := func(order Ordering) Ordering { return Ordering{resolve(order.By), order.Desc} }
	switch op := n.Op.(type) {
	case *Filter:
		rebuilt.Op = &Filter{Condition: resolve([]*Expr{op.Condition})[0]}
		inheritKey(nil)
	case *Project:
		exprs, rebuilt = op.Exprs, NewProject(input, column.Names(n.Schema.Fields), op.Exprs)
	case *Limit, *Shared:
		inheritKey(nil)
	case *Distinct:
		rebuilt.Op = &Distinct{GroupBy: resolve(op.GroupBy), Order: resolveOrder(op.Order), KeepLast: op.KeepLast}
		inheritKey(nil)
	case *Window:
		window := *op
		window.PartitionBy, window.Order, window.InputOrder = resolve(op.PartitionBy), resolveOrder(op.Order), ""
		rebuilt.Op, exprs = &window, op.Exprs()
		if slices.ContainsFunc(op.Assignments.Exprs(), (*Expr).IsColumnRef) {
			return nil
		}
		inheritKey(op.Assignments.Fields())
	case *Sort:
		rebuilt.Op = &Sort{Order: resolveOrder(op.Order), PartitionParts: op.PartitionParts, TopN: op.TopN}
	case *Rekey:
		rebuilt.Op = &Rekey{Key: resolve(op.Key), Property: op.Property, Pos: op.Pos}
	case *Aggregate:
		aggregate := *op
		aggregate.GroupBy, rebuilt.Op = resolve(op.GroupBy), &aggregate
		for _, output := range op.Outputs {
			exprs = append(exprs, output.ListArguments()...)
		}
		if op.Pivot != nil {
			return nil
		}
	case *Expand:
		rebuilt, _ = NewExpand(input, resolve(op.Keys), op.Sets)
		rebuilt.Schema.Fields = n.Schema.Fields
	case *Join:
		if !op.IsRelational {
			return nil
		}
		kind := op.Kind
		if op.IsSingle(n) {
			kind = SingleJoin
		}
		rebuilt = NewJoin(kind, input, inputs[Secondary], op.On, op.Pos)
	default:
		return nil
	}
	if anyReadsKey(exprs...) {
		return nil
	}
	return rebuilt
}
