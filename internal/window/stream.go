package window

import (
	"errors"

	"edk/internal/column"
)

// A boundsFunc takes the buffered rows of a partition. It returns how many have a result that later rows
// cannot change, and the first row that the remaining results depend on.
type boundsFunc func(w Frame) (finalCount, firstRequired int)

// An evaluator returns the results of rows [from, to), which follow the rows of its previous call.
type evaluator func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error)

// newRowBounds returns the boundsFunc of a function that reads before preceding rows and after following rows.
func newRowBounds(before, after int64) boundsFunc {
	return func(w Frame) (finalCount, firstRequired int) {
		n := max(int64(w.Len)-after, 0)
		return int(n), int(max(n-before, 0))
	}
}

// A Stream applies a function to one partition that arrives in batches. It buffers only the rows that future
// results depend on.
type Stream struct {
	// RowCount is the partition's row count. Set it before Next if the function ReadsRowCount.
	RowCount int64

	f        *Function
	evaluate evaluator
	argCount int
	desc     []bool

	buffers      [][]*column.Vector // buffered vectors of each argument, then of each order_by value
	bufferedRows int                // rows in buffers
	retainedRows int                // buffered rows that the last evaluation retained
	emittedRows  int                // buffered rows whose results have been returned
	droppedRows  int64              // rows that are no longer buffered
}

// NewStream starts a partition. f.Aggregate must be nil.
func (f *Function) NewStream(desc []bool) *Stream {
	s := &Stream{f: f, desc: desc, evaluate: f.evaluateRange}
	if f.newEvaluator != nil {
		s.evaluate = f.newEvaluator()
	}
	return s
}

// evaluateRange is the evaluator of a function that keeps no state between batches.
func (f *Function) evaluateRange(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
	out, err := f.apply(w, args)
	if err != nil {
		return nil, offsetErrorRow(err, -from)
	}
	return out.Slice(from, to), nil
}

// offsetErrorRow adds offset to the Row of a *column.RowError, clamping it at 0.
func offsetErrorRow(err error, offset int) error {
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		return &column.RowError{Row: max(rowErr.Row+offset, 0), Err: rowErr.Err}
	}
	return err
}

// Add buffers the next n rows.
func (s *Stream) Add(n int, args, order []*column.Vector) {
	if !s.f.ReadsOrder {
		order = nil
	}
	if s.buffers == nil {
		s.argCount, s.buffers = len(args), make([][]*column.Vector, len(args)+len(order))
	}
	for i, v := range append(args[:len(args):len(args)], order...) {
		s.buffers[i] = append(s.buffers[i], v)
	}
	s.bufferedRows += n
}

// Next returns the results that follow those of its previous call: the final ones, or all if end is true. The
// Row of an error is relative to the first of these results.
func (s *Stream) Next(end bool) (*column.Vector, error) {
	// Waiting for the buffer to double amortizes rescanning a wide window over small batches.
	if s.bufferedRows == s.emittedRows || !end && s.bufferedRows < 2*s.retainedRows {
		return column.New(s.f.Type, 0), nil
	}
	all := make([]*column.Vector, len(s.buffers))
	for i, vectors := range s.buffers {
		all[i] = column.Concat(vectors[0].Type, vectors...)
	}
	w := Frame{Len: s.bufferedRows, Starts: []int32{0, int32(s.bufferedRows)}, Order: all[s.argCount:], Desc: s.desc, args: all[:s.argCount]}
	w.streamOffset, w.streamRowCount = s.droppedRows, s.RowCount
	finalCount, firstRequired := s.bufferedRows, s.bufferedRows
	if !end {
		finalCount, firstRequired = s.f.getBounds(w)
	}
	out, err := s.evaluate(w, all[:s.argCount], s.emittedRows, finalCount)
	for i, v := range all {
		s.buffers[i] = []*column.Vector{v.Slice(firstRequired, s.bufferedRows)}
	}
	s.bufferedRows, s.emittedRows = s.bufferedRows-firstRequired, finalCount-firstRequired
	s.retainedRows, s.droppedRows = s.bufferedRows, s.droppedRows+int64(firstRequired)
	return out, err
}

// newSeededEvaluator returns the evaluator of a function whose previous result summarizes all earlier rows.
func (f *Function) newSeededEvaluator() evaluator {
	last := column.Nulls(f.Type, 1)
	return func(w Frame, args []*column.Vector, _, _ int) (*column.Vector, error) {
		x, err := args[0].Widen(f.Type)
		if err != nil {
			return nil, err
		}
		w.Len, w.Starts = w.Len+1, []int32{0, int32(w.Len + 1)}
		out, err := f.evaluateRange(w, []*column.Vector{column.Concat(f.Type, last, x)}, 1, w.Len)
		if err == nil {
			last = out.Slice(out.Len-1, out.Len).Flat()
		}
		return out, err
	}
}
