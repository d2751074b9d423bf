package exec

import (
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/internal/window"
	"edk/pipeline/logical"
)

// A windowOperator evaluates its assignments as a stack machine over batches.
// The stack is the last fields of each batch, after the output's fields.
type windowOperator struct {
	*logical.Window

	node  *logical.Node
	exprs []windowExpr // one for each assignment
}

type windowExpr struct {
	*logical.Expr

	calls []windowCall
}

type windowCall struct {
	*window.Function

	args   []windowExpr
	source *logical.Expr // the expression that it is part of
	// readsOnlyInput says that the arguments depend on no assignment and no other call.
	readsOnlyInput bool
}

// A windowRows is the way in which a window function sees its partition's rows: sorted in memory, or streamed.
type windowRows interface {
	// pushCall pushes call's results on the stack of each batch. pushArguments pushes its arguments on any stream of the same rows.
	pushCall(rows column.BatchStream, call windowCall, pushArguments func(column.BatchStream) (column.BatchStream, error)) (column.BatchStream, error)
}

func newWindowOperator(n *logical.Node, op *logical.Window) (*windowOperator, error) {
	w := &windowOperator{Window: op, node: n}
	var assigned column.Bitmap
	for _, a := range op.Assignments {
		e, err := w.bindExpr(a.Expr, assigned)
		if err != nil {
			return nil, err
		}
		w.exprs = append(w.exprs, e)
		assigned.Set(a.Field)
	}
	return w, nil
}

func (w *windowOperator) bindExpr(e *logical.Expr, assigned column.Bitmap) (bound windowExpr, _ error) {
	bound.Expr = e
	for _, call := range e.Calls() {
		f, err := w.BindCall(call.Name, call.Args)
		if err != nil {
			return bound, err
		}
		boundCall := windowCall{Function: f, source: e, readsOnlyInput: true}
		args := e.Arguments(call)
		if w.IsFramed(call.Name) {
			args = append(args, w.Frame.ListValues()...)
		}
		for _, arg := range args {
			boundArg, err := w.bindExpr(arg, assigned)
			if err != nil {
				return bound, err
			}
			boundCall.args = append(boundCall.args, boundArg)
			if boundArg.calls != nil || slices.ContainsFunc(logical.ListFields(arg), assigned.Has) {
				boundCall.readsOnlyInput = false
			}
		}
		bound.calls = append(bound.calls, boundCall)
	}
	return bound, nil
}

// padFields gives b a placeholder for each field that the window adds.
func (w *windowOperator) padFields(b *column.Batch) *column.Batch {
	padding := slices.Repeat([]*column.Column{column.Pruned}, len(w.node.Schema.Fields)-len(b.Fields))
	return withFields(b, slices.Concat(b.Fields, padding))
}

// evaluateAssignments applies every assignment to padded rows.
func (w *windowOperator) evaluateAssignments(c *Context, partition windowRows, rows column.BatchStream) (_ column.BatchStream, err error) {
	for i, a := range w.Assignments {
		if rows, err = pushExpr(c, partition, rows, w.exprs[i]); err != nil {
			return nil, err
		}
		rows = mapBatches(rows, func(b *column.Batch) (*column.Batch, error) {
			return withFields(b, withItem(b.Fields[:len(b.Fields)-1], a.Field, peekStack(b, 1)[0])), nil
		})
	}
	return truncateFields(rows, len(w.node.Schema.Fields)), nil
}

func pushExpr(c *Context, partition windowRows, rows column.BatchStream, e windowExpr) (_ column.BatchStream, err error) {
	for _, call := range e.calls {
		rows, err = partition.pushCall(rows, call, func(rows column.BatchStream) (_ column.BatchStream, err error) {
			for i := 0; i < len(call.args) && err == nil; i++ {
				rows, err = pushExpr(c, partition, rows, call.args[i])
			}
			return rows, err
		})
		if err != nil {
			return nil, err
		}
	}
	return mapBatches(rows, func(b *column.Batch) (*column.Batch, error) {
		value, err := c.evaluate(e.Expr, expr.Frame{Batch: b, Calls: peekStack(b, len(e.calls))})
		if err != nil {
			return nil, err
		}
		return pushStack(popStack(b, len(e.calls)), value), nil
	}), nil
}

func peekStack(b *column.Batch, count int) []*column.Column { return b.Fields[len(b.Fields)-count:] }

// popStack copies the fields, so that the popped columns can be freed.
func popStack(b *column.Batch, count int) *column.Batch {
	return withFields(b, slices.Clone(b.Fields[:len(b.Fields)-count]))
}

func pushStack(b *column.Batch, value *column.Column) *column.Batch {
	return withFields(b, withItem(b.Fields, len(b.Fields), value))
}

// popArguments takes call's arguments off each batch's stack and loads them in parallel.
func popArguments(c *Context, rows column.BatchStream, call windowCall) iter.Seq2[evaluatedBatch, error] {
	return parallel.RunOrdered(c.job, parallel.Map(rows, func(b *column.Batch) (evaluatedBatch, error) {
		args, err := column.Vectors(peekStack(b, len(call.args)))
		return evaluatedBatch{popStack(b, len(call.args)), args}, err
	}))
}
