package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A joinedSide is one input's row for each output row of a join.
type joinedSide struct {
	*column.Batch // null where the input's row is missing

	source *column.Batch
	rows   []int32 // of source; nil if none is missing

	// Expressions see only the rows that are present. scatter gives each output row's index in present, or -1.
	present *column.Batch
	scatter *column.Selection
}

func newJoinedSide(source *column.Batch, rows []int32) *joinedSide {
	side := &joinedSide{Batch: source.Take(rows), source: source}
	if slices.Contains(rows, -1) {
		side.rows = rows
	}
	return side
}

func (s *joinedSide) evaluate(c *Context, e *logical.Expr) (*column.Column, error) {
	if s.rows == nil || e.IsColumnRef() {
		return c.evaluate(e, expr.Frame{Batch: s.Batch})
	}
	if s.present == nil {
		present := buildSelection(s.Len, func(row int) bool { return s.rows[row] >= 0 })
		s.present, s.scatter = s.source.Take(column.Gather(s.rows, present)), &column.Selection{Rows: slices.Repeat([]int32{-1}, s.Len)}
		for index, row := range present {
			s.scatter.Rows[row] = int32(index)
		}
	}
	result, err := c.evaluate(e, expr.Frame{Batch: s.present})
	if err != nil {
		return nil, err
	}
	return result.Take(s.scatter), nil
}

// A joinProjection computes a join's output rows.
type joinProjection struct {
	key, fields []logical.JoinOutput
	required    column.Bitmap
}

func newJoinProjection(n *logical.Node, spec *logical.JoinSpec) joinProjection {
	return joinProjection{spec.OutputKey, spec.OutputFields, n.RequiredFields()}
}

func (p joinProjection) project(c *Context, sides [2]*joinedSide) (_ *column.Batch, err error) {
	b := &column.Batch{Len: sides[0].Len, Key: make([]*column.Column, len(p.key)), Fields: make([]*column.Column, len(p.fields))}
	for i, output := range p.key {
		if b.Key[i], err = evaluateJoinOutput(c, sides, output); err != nil {
			return nil, err
		}
	}
	for i, output := range p.fields {
		if !output.IsEvaluated(i, p.required) {
			b.Fields[i] = column.Pruned
		} else if b.Fields[i], err = evaluateJoinOutput(c, sides, output); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func evaluateJoinOutput(c *Context, sides [2]*joinedSide, output logical.JoinOutput) (*column.Column, error) {
	side := sides[output.Input]
	result, err := side.evaluate(c, output.Expr)
	if err != nil || output.Fallback == nil || side.rows == nil {
		return result, err
	}
	fallback, err := sides[1-output.Input].evaluate(c, output.Fallback)
	if err != nil {
		return nil, err
	}
	rows := column.RowRange(0, side.Len)
	for i, row := range side.rows {
		if row < 0 {
			rows[i] += int32(side.Len)
		}
	}
	return column.Chain(result, fallback).Take(&column.Selection{Rows: rows}), nil
}

// withLateMaterialization restores key order to a join that gives at most one row
// for each primary row, under its key. matchFields is what finding matches reads of those rows.
func (p joinProjection) withLateMaterialization(n *logical.Node, matchFields []int, unordered operator) operator {
	sources := make(fieldSources, len(p.fields))
	for i, output := range p.fields {
		switch sources[i] = computedField; {
		case output.Input != logical.Primary:
		case output.Expr.Field >= 0:
			sources[i] = output.Expr.Field
		default:
			matchFields = append(matchFields, logical.ListFields(output.Expr)...)
		}
	}
	primary, fields := n.Inputs[logical.Primary].Schema, logical.NewFieldSet(matchFields)
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		results := unordered(c, withItem(inputs, 0, keepFields(inputs[0], len(primary.Fields), fields)))
		return c.mergeComputedFields(inputs[0], c.sortComputedFields(results, sources, len(primary.Key)), sources)
	}
}
