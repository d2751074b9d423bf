package exec

import (
	"errors"
	"iter"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// evaluate computes e for each row of frame.
func (c *Context) evaluate(e *logical.Expr, frame expr.Frame) (*column.Column, error) {
	b := frame.Batch
	switch {
	case e.Cast != nil:
		v, err := c.evaluateVector(e.Cast.Operand, frame)
		if err != nil {
			return nil, err
		}
		if v, err = castVector(v, e.Type, e.Cast.Policy); err != nil {
			return nil, c.wrapRowError(e, b, err)
		}
		return v.Column(), nil
	case e.KeyPart >= 0:
		return b.Key[e.KeyPart], nil
	case e.Field >= 0:
		return b.Fields[e.Field], nil
	case e.Tree == nil:
		return column.Nulls(e.Type, b.Len).Column(), nil
	}
	frame.Batch = withKey(b, b.Key[e.HiddenKeyParts:])
	result, err := c.evaluateTree(e.Tree, frame)
	if err != nil {
		return nil, c.wrapRowError(e, b, err)
	}
	return result, nil
}

// evaluateTree compiles tree on first use, and evaluates it.
func (c *Context) evaluateTree(tree *expr.Expr, frame expr.Frame) (*column.Column, error) {
	program, ok := c.programs.Load(tree)
	if !ok {
		compiled, err := expr.NewProgram(tree, c.plan.CostLimit)
		if err != nil {
			return nil, err
		}
		program, _ = c.programs.LoadOrStore(tree, compiled)
	}
	frame.Inputs, frame.Context = c.lookUpInput, c.job
	return program.(*expr.Program).Eval(frame)
}

func (c *Context) evaluateVector(e *logical.Expr, frame expr.Frame) (*column.Vector, error) {
	result, err := c.evaluate(e, frame)
	if err != nil {
		return nil, err
	}
	return result.Vector()
}

func (c *Context) evaluateColumns(exprs []*logical.Expr, b *column.Batch) ([]*column.Column, error) {
	columns := make([]*column.Column, len(exprs))
	for i, e := range exprs {
		var err error
		if columns[i], err = c.evaluate(e, expr.Frame{Batch: b}); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// EvaluateVectors computes and loads each of exprs for the rows of b.
func (c *Context) EvaluateVectors(exprs []*logical.Expr, b *column.Batch) ([]*column.Vector, error) {
	columns, err := c.evaluateColumns(exprs, b)
	if err != nil {
		return nil, err
	}
	return column.Vectors(columns)
}

// newFrame lays out a batch of input's rows as expressions over input expect it.
func newFrame(input *logical.Node, b *column.Batch) (expr.Frame, error) {
	if !input.Scalar {
		return expr.Frame{Batch: b}, nil
	}
	row, err := unpackStruct(b, len(logical.ScalarFields(input.Schema.Fields[0].Type)))
	return expr.Frame{Batch: row, Variables: b.Fields}, err
}

// evaluateOver computes e for a batch of input's rows.
func (c *Context) evaluateOver(input *logical.Node, e *logical.Expr, b *column.Batch) (*column.Vector, error) {
	frame, err := newFrame(input, b)
	if err != nil {
		return nil, err
	}
	return c.evaluateVector(e, frame)
}

// wrapRowError adds the plan, the expression and the row's key to an error at a row of b.
func (c *Context) wrapRowError(e *logical.Expr, b *column.Batch, err error) error {
	rowErr, ok := errors.AsType[*column.RowError](err)
	if !ok {
		return err
	}
	var location string
	switch {
	case len(b.Key) == 0:
	case c.locateRow != nil:
		location = " at " + c.locateRow(b.Key[0], rowErr.Row)
	default:
		location = " at key " + formatKey(b.Key, rowErr.Row)
	}
	return e.Source.Errorf("%s: %s fails%s: %w", c.plan.Owner, e.Source.Text, location, rowErr.Err)
}

// formatKey returns the key of a row, for a message.
func formatKey(key []*column.Column, row int) string {
	parts, err := column.Vectors(key)
	if err != nil {
		return "?"
	}
	return text.Describe(parts, row)
}

// An evaluatedBatch is a batch and some values for each of its rows.
type evaluatedBatch struct {
	*column.Batch

	values []*column.Vector
}

// evaluateKey returns b with its key as the values.
func evaluateKey(b *column.Batch) (evaluatedBatch, error) {
	key, err := column.Vectors(b.Key)
	return evaluatedBatch{b, key}, err
}

// follows reports whether b's first values are no less than the last of previous, which may be the zero value.
func (b evaluatedBatch) follows(previous evaluatedBatch) bool {
	return previous.Batch == nil || b.Len == 0 || column.CompareRows(previous.values, previous.Len-1, b.values, 0) <= 0
}

// evaluateStream computes exprs in parallel and yields the batches in order.
func (c *Context) evaluateStream(stream column.BatchStream, exprs []*logical.Expr) iter.Seq2[evaluatedBatch, error] {
	return parallel.RunOrdered(c.job, mapBatches(stream, func(b *column.Batch) (evaluatedBatch, error) {
		values, err := c.EvaluateVectors(exprs, b)
		return evaluatedBatch{b, values}, err
	}))
}

// materialized is all of a stream's batches that are not empty, and some values for all its rows.
type materialized struct {
	batches  []*column.Batch
	values   []*column.Vector
	rowCount int
}

// materialize collects a stream, and loads only what exprs read.
func (c *Context) materialize(stream column.BatchStream, exprs []*logical.Expr) (materialized, error) {
	return c.collectValues(c.evaluateStream(stream, exprs), exprs)
}

// collectValues concatenates each batch's values, which are those of exprs.
func (c *Context) collectValues(batches iter.Seq2[evaluatedBatch, error], exprs []*logical.Expr) (m materialized, _ error) {
	parts := make([][]*column.Vector, len(exprs))
	for b, err := range batches {
		if err != nil {
			return m, err
		}
		if b.Len == 0 {
			continue
		}
		m.batches, m.rowCount = append(m.batches, b.Batch), m.rowCount+b.Len
		for i, v := range b.values {
			parts[i] = append(parts[i], v)
		}
	}
	m.values = make([]*column.Vector, len(exprs))
	return m, parallel.For(c.job, len(exprs), func(i int) error {
		m.values[i] = column.Concat(exprs[i].Type, parts[i]...)
		return nil
	})
}
