package exec

import (
	"errors"
	"math"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/window"
)

// streamingWindowRows is one partition of any size, in window order. Each batch
// has the order_by values at the bottom of its stack.
type streamingWindowRows struct {
	*windowOperator

	c     *Context
	input column.BatchStream // before any assignment
}

// runStreaming takes one partition in window order, with the window's sort key
// before each row's key. It makes a pass for each aggregate call, and one more.
func (w *windowOperator) runStreaming(c *Context, sorted column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		keyParts := len(w.PartitionBy) + len(w.Order.By)
		rows := parallel.Map(sorted, func(b *column.Batch) (*column.Batch, error) {
			fields := slices.Concat(w.padFields(b).Fields, b.Key[len(w.PartitionBy):keyParts])
			return &column.Batch{Len: b.Len, Key: b.Key[keyParts:], Fields: fields}, nil
		})
		return w.evaluateAssignments(c, &streamingWindowRows{w, c, rows}, rows)
	})
}

func (s *streamingWindowRows) pushCall(
	rows column.BatchStream, call windowCall, pushArguments func(column.BatchStream) (column.BatchStream, error),
) (column.BatchStream, error) {
	source := rows
	if call.Aggregate != nil && call.readsOnlyInput { // its pass need not repeat the earlier calls
		source = s.input
	}
	source, err := pushArguments(source)
	if err != nil {
		return nil, err
	}
	if call.Aggregate == nil {
		var rowCount int64
		if call.ReadsRowCount {
			err = parallel.Each(s.c.job, s.input, func(b *column.Batch) error {
				rowCount += int64(b.Len)
				return nil
			})
		}
		return s.streamCall(source, call, rowCount), err
	}
	result, err := s.aggregatePartition(source, call)
	return parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		return pushStack(b, result.Repeat(0, b.Len).Column()), nil
	}), err
}

func (s *streamingWindowRows) aggregatePartition(rows column.BatchStream, call windowCall) (*column.Vector, error) {
	var first *column.Batch
	var rowCount int
	result, err := s.c.aggregateExternally(call.Aggregate, 1, newSequentialStream(func(emit func(*column.Batch) bool) error {
		for b, err := range popArguments(s.c, rows, call) {
			if err != nil || !emit(&column.Batch{Len: b.Len, Fields: column.Columns(b.values...)}) {
				return err
			}
			rowCount += b.Len
			if first == nil && b.Len > 0 {
				first = b.Batch
			}
		}
		return nil
	}))
	if err == nil {
		err = window.CheckRepeats([]int32{0, int32(min(rowCount, math.MaxInt32))}, result)
	}
	if err != nil {
		return nil, s.c.wrapRowError(call.source, first, err)
	}
	return result, nil
}

// streamCall replaces call's arguments with its results. A batch is held back
// until the rows that those depend on have arrived.
func (s *streamingWindowRows) streamCall(rows column.BatchStream, call windowCall, rowCount int64) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		stream, ready := call.NewStream(s.Order.Desc), column.New(call.Type, 0)
		stream.RowCount = rowCount
		var pending []*column.Batch
		advance := func(atEnd bool) (more bool, _ error) {
			results, err := stream.Next(atEnd)
			if rowErr, ok := errors.AsType[*column.RowError](err); ok {
				for rowErr.Row += ready.Len; rowErr.Row >= pending[0].Len; pending = pending[1:] {
					rowErr.Row -= pending[0].Len
				}
				err = s.c.wrapRowError(call.source, pending[0], rowErr)
			}
			if err != nil {
				return false, err
			}
			ready = column.Concat(call.Type, ready, results)
			for len(pending) > 0 && pending[0].Len <= ready.Len {
				b := pushStack(pending[0], ready.Slice(0, pending[0].Len).Column())
				pending[0], pending, ready = nil, pending[1:], ready.Slice(b.Len, ready.Len)
				if !emit(b) {
					return false, nil
				}
			}
			return true, nil
		}
		for b, err := range popArguments(s.c, rows, call) {
			var order []*column.Vector
			if err == nil && call.ReadsOrder {
				order, err = column.Vectors(b.Fields[len(s.node.Schema.Fields):][:len(s.Order.By)])
			}
			if err != nil {
				return err
			}
			stream.Add(b.Len, b.values, order)
			pending = append(pending, b.Batch)
			if more, err := advance(false); !more {
				return err
			}
		}
		_, err := advance(true)
		return err
	})
}
