package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

func newProject(n *logical.Node, op *logical.Project) operator {
	required := n.RequiredFields()
	return newMapOperator(func(c *Context, b *column.Batch) (*column.Batch, error) {
		fields, err := c.evaluateRequired(op.Exprs, required, b)
		if err != nil {
			return nil, err
		}
		return withFields(b, fields), nil
	})
}

// evaluateRequired computes output fields, and prunes those that need not be evaluated.
func (c *Context) evaluateRequired(exprs []*logical.Expr, required column.Bitmap, b *column.Batch) (_ []*column.Column, err error) {
	fields := make([]*column.Column, len(exprs))
	for i, e := range exprs {
		if !logical.IsEvaluated(e, i, required) {
			fields[i] = column.Pruned
		} else if fields[i], err = c.evaluate(e, expr.Frame{Batch: b}); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func newAssign(op *logical.Assign) operator {
	return newMapOperator(func(c *Context, b *column.Batch) (*column.Batch, error) {
		return c.applyAssignments(op.Assignments, expr.Frame{Batch: b})
	})
}

func (c *Context) applyAssignments(assignments logical.Assignments, frame expr.Frame) (*column.Batch, error) {
	b := withFields(frame.Batch, slices.Clone(frame.Batch.Fields))
	frame.Batch = b
	for _, a := range assignments {
		value, err := c.evaluate(a.Expr, frame)
		if err != nil {
			return nil, err
		}
		if a.Field == len(b.Fields) {
			b.Fields = append(b.Fields, nil)
		}
		b.Fields[a.Field] = value
	}
	return b, nil
}

func newTransform(n *logical.Node, op *logical.Transform) operator {
	return newMapOperator(func(c *Context, b *column.Batch) (*column.Batch, error) {
		v, err := c.evaluateOver(n.Inputs[0], op.Expr, b)
		if err != nil {
			return nil, err
		}
		return withFields(b, column.Columns(v)), nil
	})
}

func newUnpack(n *logical.Node) operator {
	return newMapOperator(func(_ *Context, b *column.Batch) (*column.Batch, error) { return unpackStruct(b, len(n.Schema.Fields)) })
}

// unpackStruct returns rows of the first width fields of b's one field.
func unpackStruct(b *column.Batch, width int) (*column.Batch, error) {
	value, err := b.Fields[0].Vector()
	if err != nil {
		return nil, err
	}
	fields := make([]*column.Column, width)
	for i := range fields {
		fields[i] = value.Field(i).Column()
	}
	return withFields(b, fields), nil
}

// packStruct returns b's fields as one value of the struct type t.
func packStruct(t column.Type, b *column.Batch) (*column.Vector, error) {
	children, err := column.Vectors(b.Fields)
	return &column.Vector{Type: t, Len: b.Len, Children: children}, err
}
