package exec

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/window"
	"edk/pipeline/logical"
)

// sortedWindowRows is all of a window's rows in memory. The batches stay in key
// order, and only what a function reads is gathered into window order.
type sortedWindowRows struct {
	c     *Context
	order []*column.Vector // the order_by values
	desc  []bool
	// rows lists the rows in window order, and positions is its inverse. Both are nil if that is key order.
	rows, positions []int32
	starts          []int32 // each partition's first position, and then the row count
	// applyCarry, if not nil, replaces applyCall for the calls that have a window.Carry.
	applyCarry func(call windowCall, args []*column.Vector) (*column.Vector, error)
}

func (w *windowOperator) runInMemory(c *Context, inputs []column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		m, err := c.materialize(inputs[0], w.SortOrder().By)
		if err != nil || m.rowCount == 0 {
			return column.NewStream(), err
		}
		s := &sortedWindowRows{c: c, order: m.values[len(w.PartitionBy):], desc: w.Order.Desc}
		if err := s.sortRows(m.values[:len(w.PartitionBy)], m.rowCount); err != nil {
			return nil, err
		}
		return w.evaluateAssignments(c, s, drainBatches(m.batches, func(b *column.Batch, _ int) *column.Batch { return w.padFields(b) }))
	})
}

func (s *sortedWindowRows) sortRows(partitionKeys []*column.Vector, rowCount int) error {
	partitions := column.NewGroupTable()
	ids, _ := partitions.Add(partitionKeys, rowCount)
	return s.sortPartitions(ids, partitions.Len())
}

func (s *sortedWindowRows) sortPartitions(ids []int32, partitionCount int) error {
	rowCount := len(ids)
	s.rows, s.starts = column.SortWithinGroups(s.c.job, ids, partitionCount, s.order, s.desc)
	if slices.IsSorted(s.rows) {
		s.rows = nil
		return nil
	}
	s.positions = make([]int32, rowCount)
	threads := s.c.job.Threads
	return parallel.For(s.c.job, threads, func(i int) error {
		for position := i * rowCount / threads; position < (i+1)*rowCount/threads; position++ {
			s.positions[s.rows[position]] = int32(position)
		}
		return nil
	})
}

// permute returns the rows of v at order[from:to]. A nil order is the identity.
func permute(v *column.Vector, order []int32, from, to int) *column.Vector {
	if order == nil {
		return v.Slice(from, to)
	}
	return v.Take(order[from:to])
}

func (s *sortedWindowRows) pushCall(
	rows column.BatchStream, call windowCall, pushArguments func(column.BatchStream) (column.BatchStream, error),
) (column.BatchStream, error) {
	rows, err := pushArguments(rows)
	if err != nil {
		return nil, err
	}
	args := make([]*logical.Expr, len(call.args))
	for i, arg := range call.args {
		args[i] = arg.Expr
	}
	m, err := s.c.collectValues(popArguments(s.c, rows, call), args)
	if err != nil {
		return nil, err
	}
	results, err := s.applyCall(call, m.values)
	if err != nil {
		return nil, s.c.wrapRowError(call.source, column.ChainBatches(m.batches...), err)
	}
	return drainBatches(m.batches, func(b *column.Batch, offset int) *column.Batch {
		return pushStack(b, permute(results, s.positions, offset, offset+b.Len).Column())
	}), nil
}

// applyCall takes arguments in key order, and returns results in window order. It runs on groups of partitions in parallel.
func (s *sortedWindowRows) applyCall(call windowCall, inputs []*column.Vector) (*column.Vector, error) {
	if call.Carry != nil && s.applyCarry != nil {
		return s.applyCarry(call, inputs)
	}
	if call.ReadsOrder {
		inputs = slices.Concat(inputs, s.order)
	}
	ranges := column.Ranges(s.starts, 8*s.c.job.ChunkRows)
	parts := make([]*column.Vector, len(ranges))
	err := parallel.For(s.c.job, len(ranges), func(i int) (err error) {
		from, to := int(ranges[i][0]), int(ranges[i][len(ranges[i])-1])
		frame, gathered := window.Frame{Len: to - from, Desc: s.desc}, make([]*column.Vector, len(inputs))
		for _, start := range ranges[i] {
			frame.Starts = append(frame.Starts, start-int32(from))
		}
		for j, v := range inputs {
			gathered[j] = permute(v, s.rows, from, to)
		}
		frame.Order = gathered[len(call.args):]
		parts[i], err = call.Apply(frame, gathered[:len(call.args)])
		if rowErr, ok := errors.AsType[*column.RowError](err); ok {
			if rowErr.Row += from; s.rows != nil {
				rowErr.Row = int(s.rows[rowErr.Row])
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return column.Concat(call.Type, parts...), nil
}
