package bind

import (
	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/window"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindWindow(input *logical.Node, stage *template.Window) *logical.Node {
	s := b.newRowScope(input)
	op := &logical.Window{PartitionBy: s.prependPartition(s.bindTuple(stage.PartitionBy...)), Order: s.bindOrdering(stage.OrderBy)}
	s.AggregateNames = window.Names()
	s.ResolveAggregateCall = func(name string) (func([]*expr.Expr) (column.Type, error), *expr.Scope) {
		if !window.Is(name) {
			return nil, nil
		}
		return func(args []*expr.Expr) (column.Type, error) {
			if len(args) == 3 && args[0].Type().Kind == column.Decimal { // so that lag(price, 1, 0.0) stays a decimal
				args[2] = args[2].Exact()
			}
			f, err := op.BindCall(name, args)
			if err != nil {
				return column.Type{}, err
			}
			return f.Type, nil
		}, &s.Scope
	}
	op.Assignments = s.bindAssignments(stage.Selections)
	return newNode(op, s.schema, input)
}
