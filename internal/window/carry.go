package window

import (
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
)

// A Carry continues a cumulative function from a summary of each partition's earlier rows.
// The summary is part of the storage format.
type Carry struct {
	Types []column.Type

	// apply takes, and returns, a row of summary for each partition of w. That of a partition with no earlier rows is null.
	apply func(w Frame, args, summary []*column.Vector) (out *column.Vector, next []*column.Vector, err error)
	// summarize, if not nil, returns the same summary for less work.
	summarize func(w Frame, args, summary []*column.Vector) []*column.Vector
}

// Apply returns the results for w, whose partitions are not empty and follow the rows in summary, and the summary
// that includes them. If the function ReadsOrder, no earlier row may be a peer of one in w.
func (c *Carry) Apply(w Frame, args, summary []*column.Vector) (out *column.Vector, next []*column.Vector, err error) {
	return c.apply(w, args, summary)
}

// Summarize returns only the summary that Apply does.
func (c *Carry) Summarize(w Frame, args, summary []*column.Vector) (next []*column.Vector, err error) {
	if c.summarize != nil {
		return c.summarize(w, args, summary), nil
	}
	_, next, err = c.apply(w, args, summary)
	return next, err
}

func (w Frame) listLastRows() []int32 {
	rows := slices.Clone(w.Starts[1:])
	for i := range rows {
		rows[i]--
	}
	return rows
}

// newSeededCarry is for a function whose previous result, put before a partition's rows, stands for all earlier rows.
func (f *Function) newSeededCarry() *Carry {
	return &Carry{Types: []column.Type{f.Type}, apply: func(w Frame, args, summary []*column.Vector) (*column.Vector, []*column.Vector, error) {
		x, err := args[0].Widen(f.Type)
		if err != nil {
			return nil, nil, err
		}
		seeded, ownRows := Frame{Starts: []int32{0}}, make([]int32, 0, w.Len)
		var rows []int32
		for from, to := range w.partitions() {
			rows = append(rows, int32(w.Len+len(seeded.Starts)-1))
			for row := from; row < to; row++ {
				ownRows, rows = append(ownRows, int32(len(rows))), append(rows, row)
			}
			seeded.Len, seeded.Starts = len(rows), append(seeded.Starts, int32(len(rows)))
		}
		out, err := f.apply(seeded, []*column.Vector{column.Concat(f.Type, x, summary[0]).Take(rows)})
		if err != nil {
			return nil, nil, offsetErrorRow(err, -len(rows))
		}
		return out.Take(ownRows), []*column.Vector{out.Take(seeded.listLastRows())}, nil
	}}
}

// newRankCarry is for a numbering that earlier rows shift: by their last number if it is dense, and otherwise by their count.
func (f *Function) newRankCarry(dense bool) *Carry {
	return &Carry{Types: []column.Type{f.Type}, apply: func(w Frame, args, summary []*column.Vector) (*column.Vector, []*column.Vector, error) {
		out, err := f.apply(w, args)
		if err != nil {
			return nil, nil, err
		}
		offsets, partition := slices.Clone(column.FillNulls(summary[0].Ints, summary[0].Nulls, 0)), 0
		for from, to := range w.partitions() {
			for row := from; row < to; row++ {
				out.Ints[row] += offsets[partition]
			}
			if offsets[partition] += int64(to - from); dense {
				offsets[partition] = out.Ints[to-1]
			}
			partition++
		}
		return out, []*column.Vector{column.OfInts(column.Int, offsets...)}, nil
	}}
}

// newAccumulatorCarry is for a retractable aggregate over spans that start with their partition. It returns nil for any other.
func newAccumulatorCarry(f *aggregate.Function, computeSpans func(Frame) []aggregate.Span) *Carry {
	if f.State() == nil {
		return nil
	}
	summarize := func(w Frame, args, summary []*column.Vector) []*column.Vector {
		accumulator, count := f.New().(aggregate.Retractable), len(w.Starts)-1
		groups, stored := make([]int32, 0, w.Len), []int32(nil)
		for partition := range int32(count) {
			groups = append(groups, slices.Repeat([]int32{partition}, int(w.Starts[partition+1]-w.Starts[partition]))...)
			if hasSummary(summary, partition) {
				stored = append(stored, partition)
			}
		}
		accumulator.Restore(stored, count, column.TakeAll(summary, stored))
		accumulator.Add(groups, count, args)
		return accumulator.Save(count)
	}
	apply := func(w Frame, args, summary []*column.Vector) (*column.Vector, []*column.Vector, error) {
		spans, parts := computeSpans(w), make([]*column.Vector, len(w.Starts)-1)
		for partition := range int32(len(parts)) {
			cursor, from := f.NewCursor(), w.Starts[partition]
			var state []*column.Vector
			if hasSummary(summary, partition) {
				state = column.TakeAll(summary, []int32{partition})
			}
			cursor.Restart(from, state)
			var err error
			if parts[partition], err = cursor.Evaluate(args, spans[from:w.Starts[partition+1]]); err != nil {
				return nil, nil, offsetErrorRow(err, int(from))
			}
		}
		return column.Concat(f.Type, parts...), summarize(w, args, summary), nil
	}
	return &Carry{f.State(), apply, summarize}
}

func hasSummary(summary []*column.Vector, partition int32) bool {
	return slices.ContainsFunc(summary, func(v *column.Vector) bool { return !v.IsNull(int(partition)) })
}
