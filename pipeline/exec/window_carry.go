package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/window"
	"edk/pipeline/logical"
)

// A WindowExtension is rows that follow the earlier rows of their partitions of a window.
type WindowExtension struct {
	// Rows is in key order. It also has as many of the earlier rows as calls with a window.Reach read.
	Rows  *column.Batch
	IsNew []bool
	// Partitions numbers the partitions of Rows. Each has a new row.
	Partitions     []int32
	PartitionCount int
	// Summary has a row for each partition, and the vectors of each call's window.Carry in turn.
	Summary []*column.Vector
	// SummaryOnly lets the calls with a carry give nulls.
	SummaryOnly bool
}

// ExtendWindow runs the window n on e.Rows, and returns the next summary. Only the new rows' results are
// valid. No call may read the result of one that has a carry.
func (c *Context) ExtendWindow(n *logical.Node, e WindowExtension) (rows *column.Batch, summary []*column.Vector, _ error) {
	op := n.Op.(*logical.Window)
	w, err := newWindowOperator(n, op)
	if err != nil {
		return nil, nil, err
	}
	s := &sortedWindowRows{c: c, desc: op.Order.Desc}
	if s.order, err = c.EvaluateVectors(op.Order.By, e.Rows); err != nil {
		return nil, nil, err
	}
	if err := s.sortPartitions(e.Partitions, e.PartitionCount); err != nil {
		return nil, nil, err
	}
	// newRows lists the new rows in window order, and indexes maps each position in that order to one of them, or -1.
	frame, indexes := window.Frame{Desc: s.desc, Starts: []int32{0}}, slices.Repeat([]int32{-1}, e.Rows.Len)
	var newRows []int32
	for partition, end := range s.starts[1:] {
		for position := s.starts[partition]; position < end; position++ {
			row := position
			if s.rows != nil {
				row = s.rows[position]
			}
			if e.IsNew[row] {
				indexes[position], newRows = int32(len(newRows)), append(newRows, row)
			}
		}
		frame.Len, frame.Starts = len(newRows), append(frame.Starts, int32(len(newRows)))
	}
	frame.Order = column.TakeAll(s.order, newRows)
	s.applyCarry = func(call windowCall, args []*column.Vector) (out *column.Vector, err error) {
		own := e.Summary[len(summary):][:len(call.Carry.Types)]
		if args = column.TakeAll(args, newRows); e.SummaryOnly {
			out = column.Nulls(call.Type, frame.Len)
			own, err = call.Carry.Summarize(frame, args, own)
		} else {
			out, own, err = call.Carry.Apply(frame, args, own)
		}
		if err != nil {
			return nil, err
		}
		summary = append(summary, own...)
		return out.Take(indexes), nil
	}
	stream, err := w.evaluateAssignments(c, s, column.NewStream(w.padFields(e.Rows)))
	if err != nil {
		return nil, nil, err
	}
	rows, err = column.Collect(c.job, n.Schema, stream)
	return rows, summary, err
}
