package exec

import (
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// A hashAggregate gives each group a dense id, and accumulates each call by id.
type hashAggregate struct {
	*logical.Aggregate

	node        *logical.Node
	calls       []aggregateCall
	pivotCells  *column.GroupTable // the index of each pivot value
	singleGroup bool               // every group key is a constant
}

type aggregateCall struct {
	*aggregate.Function

	name   string
	args   []*logical.Expr
	cell   int           // the pivot cell whose rows it takes, or allCells
	output *logical.Expr // the expression that it is part of
}

const allCells = -1

// countsRows reports whether the call is count(), the one function that takes no argument, over all rows.
func (call aggregateCall) countsRows() bool { return len(call.args) == 0 && call.cell == allCells }

func newHashAggregate(n *logical.Node, op *logical.Aggregate) (*hashAggregate, error) {
	a := &hashAggregate{Aggregate: op, node: n, pivotCells: indexConstants(op.PivotValues)}
	a.singleGroup = !slices.ContainsFunc(op.GroupBy, func(e *logical.Expr) bool { return !e.IsConstant() })
	for i, output := range op.Outputs {
		cell := allCells
		if op.Pivot != nil {
			cell = i
		}
		for _, call := range output.Calls() {
			f, err := aggregate.Bind(call.Name, logical.DescribeArguments(call.Args))
			if err != nil {
				return nil, err
			}
			a.calls = append(a.calls, aggregateCall{f, call.Name, output.Arguments(call), cell, output})
		}
	}
	if op.Stateful && !slices.ContainsFunc(a.calls, aggregateCall.countsRows) { // the count tells when a group has no rows left
		count, err := aggregate.Bind("count", nil)
		if err != nil {
			return nil, err
		}
		a.calls = append(a.calls, aggregateCall{Function: count, cell: allCells})
	}
	return a, nil
}

// An aggregateInput is what one batch contributes: either its rows' arguments,
// or accumulators that hold its rows already.
type aggregateInput struct {
	rowCount int
	// groupKeys has keyCount rows: one for each input row, or for each group of
	// partial. With a single group it holds only the first of them.
	groupKeys []*column.Vector
	keyCount  int
	groupIDs  []int32 // for each of the keyCount rows, once assigned

	args     [][]*column.Vector // for each call
	cellRows [][]int32          // for each pivot cell
	partial  []aggregate.Accumulator
}

func (a *hashAggregate) evaluateInput(c *Context, b *column.Batch, calls []aggregateCall) (input aggregateInput, err error) {
	input = aggregateInput{rowCount: b.Len, keyCount: b.Len, args: make([][]*column.Vector, len(calls))}
	keyRows := b
	if a.singleGroup {
		keyRows = b.Slice(0, min(b.Len, 1))
	}
	if input.groupKeys, err = c.EvaluateVectors(a.GroupBy, keyRows); err != nil {
		return input, err
	}
	if a.Pivot != nil {
		values, err := c.evaluateVector(a.Pivot, expr.Frame{Batch: b})
		if err != nil {
			return input, err
		}
		input.cellRows = groupRowsByCell(a.pivotCells.Find([]*column.Vector{values}, b.Len), len(a.Outputs))
	}
	for i, call := range calls {
		rows := b
		if call.cell != allCells {
			rows = b.Take(input.cellRows[call.cell])
		}
		if input.args[i], err = c.EvaluateVectors(call.args, rows); err != nil {
			return input, err
		}
	}
	return input, nil
}

// groupRowsByCell lists the rows of each of cellCount cells, and leaves out those of cell -1.
func groupRowsByCell(cells []int32, cellCount int) [][]int32 {
	counts, rows, free := make([]int, cellCount+1), make([][]int32, cellCount+1), make([]int32, len(cells))
	for _, cell := range cells {
		counts[cell+1]++
	}
	for i, count := range counts {
		rows[i], free = free[:0:count], free[count:]
	}
	for row, cell := range cells {
		rows[cell+1] = append(rows[cell+1], int32(row))
	}
	return rows[1:]
}

// getGroupIDs returns the groups of the rows that call takes.
func (input aggregateInput) getGroupIDs(call aggregateCall) []int32 {
	if call.cell == allCells {
		return input.groupIDs
	}
	return column.Gather(input.groupIDs, input.cellRows[call.cell])
}

func (input aggregateInput) size() int64 {
	size := 8 * int64(input.keyCount)
	for _, args := range input.args {
		for _, v := range args {
			size += v.Size()
		}
	}
	for _, accumulator := range input.partial {
		size += accumulator.Size()
	}
	return size
}

// projectResults computes the output rows from rows of call results.
func (a *hashAggregate) projectResults(c *Context, results *column.Batch) (*column.Batch, error) {
	b, callResults := withFields(results, slices.Clone(results.Key[a.PartitionParts:])), results.Fields
	for _, output := range a.Outputs {
		callCount := len(output.Calls())
		value, err := c.evaluate(output, expr.Frame{Batch: b, Calls: callResults[:callCount]})
		if err != nil {
			return nil, err
		}
		b.Fields, callResults = append(b.Fields, value), callResults[callCount:]
	}
	if !a.node.Scalar {
		return b, nil
	}
	value, err := packStruct(a.node.Schema.Fields[0].Type, b)
	return withFields(b, column.Columns(value)), err
}

// emitInOrder returns the rows of b that order lists, in chunks.
func (c *Context) emitInOrder(b *column.Batch, order []int32) column.BatchStream {
	if len(b.Key) == 0 {
		return column.NewStream(b)
	}
	slicesOfOrder := func(yield func(parallel.Task[[]int32]) bool) {
		for rows := range slices.Chunk(order, 8*c.job.ChunkRows) {
			if !yield(parallel.Done(rows)) {
				return
			}
		}
	}
	return column.Rechunk(c.job, parallel.Map(slicesOfOrder, func(rows []int32) (*column.Batch, error) {
		loaded, _, err := b.Take(rows).Load()
		return loaded, err
	}))
}
