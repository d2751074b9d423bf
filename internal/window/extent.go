package window

import (
	"math"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
)

// An Extent is SQL's window frame: the rows of its partition that each row's result is computed from.
type Extent struct {
	// Peers makes offsets count groups of rows with equal order values, not rows.
	Peers      bool
	Start, End Bound
}

// A Bound is the first or the last row of an Extent.
type Bound struct {
	Unbounded bool
	Offset    int64 // negative for a preceding row
	// ByValue takes the bound from an extra argument: the value of the last order_by expression at the bound.
	ByValue bool
}

// A spanFunction computes a value for each span of its arguments.
type spanFunction func(args []*column.Vector, spans []aggregate.Span) (*column.Vector, error)

const nthValue = "nthValue"

// UsesExtent reports whether the named function is computed over a frame, if its window has one.
func UsesExtent(name string) bool { return name == nthValue || aggregate.Is(name) }

// Bind is the package's Bind for a function that UsesExtent. The function
// takes args, and then the values of Start and End if those are ByValue.
func (e Extent) Bind(name string, args []Arg) (*Function, error) {
	if name == nthValue {
		position := offsetParam
		position.Optional = false
		if err := (aggregate.Signature{aggregate.Value, position}).Check(name, args); err != nil {
			return nil, err
		}
		return e.newFunction(args[0].Type, len(args), selectNth(args[1].Constant.Ints[0]), nil), nil
	}
	if e.Start.Unbounded && e.End.Unbounded {
		return bindAggregate(call{name: name, args: args})
	}
	f, err := aggregate.Bind(name, args)
	if err != nil {
		return nil, err
	}
	evaluate := spanFunction(f.EvaluateSpans)
	switch {
	case len(args) == 0:
		evaluate = countSpanRows
	case name == "firstValue":
		evaluate = selectNth(1)
	case name == "lastValue":
		evaluate = selectRow(func(span aggregate.Span) int64 { return int64(span.To) - 1 })
	case name == "first", name == "last":
		evaluate = selectNonNull(name == "last")
	}
	framed := e.newFunction(f.Type, len(args), evaluate, f)
	if e == (Extent{Start: Bound{Unbounded: true}}) && (name == "min" || name == "max") {
		framed.Carry = framed.newSeededCarry()
	}
	return framed, nil
}

// newFunction returns evaluate over the extent. cumulative, if not nil, is the same function as an
// aggregate, whose accumulator lets a Stream drop the preceding rows of an unbounded extent.
func (e Extent) newFunction(t column.Type, argCount int, evaluate spanFunction, cumulative *aggregate.Function) *Function {
	f := newRangeFunction(t, nil, func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
		return evaluate(args[:argCount], e.computeSpans(w, args[argCount:])[from:to])
	})
	if f.ReadsOrder = e.Peers; !e.Peers && !e.Start.Unbounded && !e.End.Unbounded {
		f.Reach = &Reach{Before: -min(max(e.Start.Offset, -math.MaxInt32), 0), After: min(max(e.End.Offset, 0), math.MaxInt32)}
	}
	isCumulative := cumulative != nil && e.Start.Unbounded && !e.End.ByValue
	f.getBounds = func(w Frame) (finalCount, firstRequired int) {
		spans := e.computeSpans(w, w.args[argCount:])
		finalCount = slices.IndexFunc(spans[:w.Len-1], func(span aggregate.Span) bool { return int(span.To) == w.Len })
		if finalCount < 0 {
			finalCount = w.Len - 1
		}
		if isCumulative && finalCount > 0 {
			return finalCount, min(int(e.locateBound(w, e.End, 0, nil)[finalCount-1]), finalCount-1)
		}
		return finalCount, e.extendByDay(w, min(int(spans[finalCount].From), finalCount))
	}
	if isCumulative && e.End == (Bound{}) {
		f.Carry = newAccumulatorCarry(cumulative, func(w Frame) []aggregate.Span { return e.computeSpans(w, nil) })
	}
	if isCumulative {
		f.newEvaluator = func() evaluator {
			cursor, previousEnd := cumulative.NewCursor(), 0
			return func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
				cursor.DropRows(int32(previousEnd - from))
				previousEnd = to
				return cursor.Evaluate(args, e.computeSpans(w, nil)[from:to])
			}
		}
	}
	return f
}

// extendByDay returns the first row that a later row's extent can start at, given that of an earlier row. Adding
// months to a timestamp is not monotonic: the last days of a month can give one day, each with its own time.
func (e Extent) extendByDay(w Frame, first int) int {
	if !e.Start.ByValue || first == 0 {
		return first
	}
	times, previous := w.Order[len(w.Order)-1], first-1
	for times.Type.Kind == column.Timestamp && first > 0 && !times.IsNull(first-1) &&
		max(times.Ints[previous]-times.Ints[first-1], times.Ints[first-1]-times.Ints[previous]) <= column.MicrosPerDay {
		first--
	}
	return first
}

// computeSpans returns each row's extent. values has a vector for each bound that is ByValue.
func (e Extent) computeSpans(w Frame, values []*column.Vector) []aggregate.Span {
	var startValues, endValues *column.Vector
	if len(values) > 0 {
		startValues, endValues = values[0], values[len(values)-1]
	}
	starts, ends := e.locateBound(w, e.Start, 0, startValues), e.locateBound(w, e.End, 1, endValues)
	spans := make([]aggregate.Span, w.Len)
	for i := range spans {
		spans[i] = aggregate.Span{From: starts[i], To: max(starts[i], ends[i])}
	}
	return spans
}

// locateBound returns, for each row, the index of the first row at bound or, if side is 1, of the first row after it.
func (e Extent) locateBound(w Frame, bound Bound, side int64, values *column.Vector) []int32 {
	indexes, offset := make([]int32, w.Len), min(max(bound.Offset, math.MinInt32), math.MaxInt32)+side
	if bound.Unbounded {
		offset = (2*side - 1) * math.MaxInt32
	}
	var startsGroup []bool
	if e.Peers && !bound.Unbounded {
		startsGroup = w.findOrderChanges()
	}
	var groupStarts []int32
	for from, to := range w.partitions() {
		groupStarts = groupStarts[:0]
		for i := from; i < to; i++ {
			if i == from || startsGroup == nil || startsGroup[i] {
				groupStarts = append(groupStarts, i)
			}
			indexes[i] = int32(len(groupStarts) - 1)
		}
		groupStarts = append(groupStarts, to)
		for i := from; i < to; i++ {
			indexes[i] = groupStarts[min(max(int64(indexes[i])+offset, 0), int64(len(groupStarts)-1))]
		}
		if bound.ByValue {
			w.searchValues(indexes, int(from), int(to), values, int(side))
		}
	}
	return indexes
}

// searchValues sets the bound of each row in [from, to) whose order value is not null. The others keep their peers'.
func (w Frame) searchValues(indexes []int32, from, to int, values *column.Vector, side int) {
	last := len(w.Order) - 1
	order, sign := w.Order[last], 1
	if last < len(w.Desc) && w.Desc[last] {
		sign = -1
	}
	for from < to && order.IsNull(from) {
		from++
	}
	for from < to && order.IsNull(to-1) {
		to--
	}
	for i, cursor := from, from; i < to; i++ {
		isAtOrAfterBound := func(row int) bool { return sign*column.Compare(order, row, values, i) >= side }
		for cursor > from && isAtOrAfterBound(cursor-1) {
			cursor--
		}
		cursor = column.Gallop(cursor, to, isAtOrAfterBound)
		indexes[i] = int32(cursor)
	}
}

func countSpanRows(_ []*column.Vector, spans []aggregate.Span) (*column.Vector, error) {
	counts := make([]int64, len(spans))
	for i, span := range spans {
		counts[i] = int64(span.To - span.From)
	}
	return column.OfInts(column.Int, counts...), nil
}

// selectRow returns the function that takes the row that locate returns, or null if that is outside the span.
func selectRow(locate func(aggregate.Span) int64) spanFunction {
	return func(args []*column.Vector, spans []aggregate.Span) (*column.Vector, error) {
		rows := make([]int32, len(spans))
		for i, span := range spans {
			if row := locate(span); int64(span.From) <= row && row < int64(span.To) {
				rows[i] = int32(row)
			} else {
				rows[i] = -1
			}
		}
		return args[0].Take(rows), nil
	}
}

func selectNth(n int64) spanFunction {
	return selectRow(func(span aggregate.Span) int64 { return int64(span.From) + min(max(n, 0), math.MaxInt32) - 1 })
}

// selectNonNull returns the function that takes each span's first or last value that is not null.
func selectNonNull(last bool) spanFunction {
	return func(args []*column.Vector, spans []aggregate.Span) (*column.Vector, error) {
		// nonNull has a sentinel at each end, and nonNull[ranks[row]] is the last of them before row.
		nonNull, ranks := []int64{-1}, make([]int32, args[0].Len+1)
		for row := range args[0].Len {
			if !args[0].IsNull(row) {
				nonNull = append(nonNull, int64(row))
			}
			ranks[row+1] = int32(len(nonNull) - 1)
		}
		nonNull = append(nonNull, -1)
		return selectRow(func(span aggregate.Span) int64 {
			if last {
				return nonNull[ranks[span.To]]
			}
			return nonNull[ranks[span.From]+1]
		})(args, spans)
	}
}
