package window

import (
	"fmt"
	"math"
	"slices"
	"time"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/text"
)

var widthParam = aggregate.Param{
	Name: "n", Wants: `an integer row count or a duration, such as 7 or duration("7d")`,
	Kinds: []column.Kind{column.Int, column.Duration, column.String}, Constant: true,
}

// bindMoving binds the named aggregate over the last n rows, over the last duration n or, without n, over all
// rows up to the current one.
func bindMoving(name string) func(call) (*Function, error) {
	return func(c call) (*Function, error) {
		f, err := aggregate.Bind(name, c.args[:1])
		if err != nil {
			return nil, err
		}
		switch {
		case len(c.args) == 1:
			return newCumulativeFunction(name, f), nil
		case c.args[1].Type.Kind != column.Int:
			return bindTimeWindow(c, f)
		}
		n, err := c.getRowCount(1)
		if err != nil {
			return nil, err
		}
		rolling := newRollingFunction(f, n)
		rolling.Reach = &Reach{Before: n - 1}
		return rolling, nil
	}
}

// newRangeFunction returns a Function for a stateless evaluator, which can compute any row range of a frame.
func newRangeFunction(t column.Type, r boundsFunc, s evaluator) *Function {
	apply := func(w Frame, args []*column.Vector) (*column.Vector, error) { return s(w, args, 0, w.Len) }
	return &Function{Type: t, apply: apply, getBounds: r, newEvaluator: func() evaluator { return s }}
}

func newRollingFunction(f *aggregate.Function, n int64) *Function {
	return newRangeFunction(f.Type, newRowBounds(n-1, 0), func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
		return f.Slide(args[0], w.computeRowSpans(int32(n))[from:to])
	})
}

func newCumulativeFunction(name string, f *aggregate.Function) *Function {
	c := newRollingFunction(f, math.MaxInt32)
	c.getBounds, c.newEvaluator, c.Carry = newRowBounds(0, 0), c.newSeededEvaluator, c.newSeededCarry()
	if name == "sum" { // a rounded sum of doubles cannot seed the next batch
		c.Carry = newAccumulatorCarry(f, func(w Frame) []aggregate.Span { return w.computeRowSpans(math.MaxInt32) })
		c.newEvaluator = func() evaluator {
			sum := f.RunningSum()
			return func(_ Frame, args []*column.Vector, _, _ int) (*column.Vector, error) { return sum(args[0]) }
		}
	}
	return c
}

func (w Frame) computeRowSpans(n int32) []aggregate.Span {
	spans := make([]aggregate.Span, w.Len)
	for from, to := range w.partitions() {
		for i := from; i < to; i++ {
			spans[i] = aggregate.Span{From: max(from, i+1-n), To: i + 1}
		}
	}
	return spans
}

func bindTimeWindow(c call, f *aggregate.Function) (*Function, error) {
	n := c.args[1].Constant
	if n.Type.Kind == column.String {
		n = column.New(column.Duration.Type(), 1)
		if text.Parse(n, c.args[1].Constant.Text(0)) != nil {
			return nil, fmt.Errorf("in %s, n must be %s, not %q", c.name, widthParam.Wants, c.args[1].Constant.Str(0))
		}
	}
	switch {
	case n.Ints[0] <= 0:
		return nil, fmt.Errorf("in %s, n must be longer than zero, not %s", c.name, time.Duration(n.Ints[0]))
	case len(c.order) == 0:
		return nil, fmt.Errorf("%s over a duration requires a time for each row: add an order_by that starts with a date or timestamp", c.name)
	case !slices.Contains([]column.Kind{column.Date, column.Timestamp, column.Null}, c.order[0].Kind):
		return nil, fmt.Errorf("%s over a duration needs order_by to be a date or timestamp, not %s; "+
			"convert it with parseTime or fromEpoch, or give n as a number of rows", c.name, c.order[0])
	}
	spans := func(w Frame) []aggregate.Span { return w.computeTimeSpans(n.Ints[0]) }
	timed := newRangeFunction(f.Type, newTimeBounds(spans), func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
		out, err := f.Slide(args[0], spans(w)[from:to])
		if err != nil {
			return nil, err
		}
		return out.WithNulls(w.Order[0].Slice(from, to).Nulls), nil
	})
	timed.ReadsOrder, timed.Reach = true, &Reach{Nanos: n.Ints[0]}
	return timed, nil
}

// newTimeBounds returns the boundsFunc of a duration window. A result is final if its span ends before the
// last buffered row, or if the row's time is null.
func newTimeBounds(computeSpans func(Frame) []aggregate.Span) boundsFunc {
	return func(w Frame) (finalCount, firstRequired int) {
		if w.Order[0].IsNull(w.Len - 1) {
			return w.Len, w.Len
		}
		spans := computeSpans(w)
		finalCount = slices.IndexFunc(spans, func(s aggregate.Span) bool { return int(s.To) == w.Len })
		return finalCount, int(spans[finalCount].From)
	}
}

// computeTimeSpans returns, for each row at time t, the rows in (t - nanos, t]. In descending order they
// follow the row. A row with a null time gets an empty span.
func (w Frame) computeTimeSpans(nanos int64) []aggregate.Span {
	t, desc := w.Order[0], len(w.Desc) > 0 && w.Desc[0]
	unit, spans := getMicrosPerUnit(t), make([]aggregate.Span, w.Len)
	// isOlderBy reports whether row j's time is at least micros and nanos before row i's.
	isOlderBy := func(j, i int32, micros, nanos int64) bool {
		excessMicros := (t.Ints[i]-t.Ints[j])*unit - micros
		return min(max(excessMicros, -2), 2)*1000+int64(t.Nano(int(i))-t.Nano(int(j))) >= nanos
	}
	micros, nanos := nanos/1000, nanos%1000
	for from, to := range w.partitions() {
		s := aggregate.Span{From: from, To: from}
		for i := from; i < to; i++ {
			switch {
			case t.IsNull(int(i)):
				s = aggregate.Span{From: i + 1, To: i + 1}
			case desc:
				for !isOlderBy(s.From, i, 0, 0) {
					s.From++
				}
				for s.To < to && !t.IsNull(int(s.To)) && !isOlderBy(s.To, i, micros, nanos) {
					s.To++
				}
			default:
				for isOlderBy(s.From, i, micros, nanos) {
					s.From++
				}
				for s.To < to && isOlderBy(s.To, i, 0, 0) {
					s.To++
				}
			}
			spans[i] = s
		}
	}
	return spans
}
