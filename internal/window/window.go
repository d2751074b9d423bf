// Package window implements the window functions. They operate on vectors whose rows are already in window
// order, independently of expressions and stages.
package window

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
)

// An Arg describes an argument at bind time.
type Arg = aggregate.Arg

// A Frame describes complete, consecutive partitions, each in window order.
type Frame struct {
	Len    int
	Starts []int32          // the first row of each partition, and then Len
	Order  []*column.Vector // the order_by values; required only if the function ReadsOrder
	Desc   []bool           // which of Order are descending; may be shorter than Order

	// Set by a Stream, whose frames hold a part of one partition.
	streamOffset   int64            // the partition's rows before the frame
	streamRowCount int64            // as Stream.RowCount
	args           []*column.Vector // the buffered arguments, for a boundsFunc
}

// partitions yields the row range [from, to) of each partition.
func (w Frame) partitions() iter.Seq2[int32, int32] {
	return func(yield func(from, to int32) bool) {
		for p := 1; p < len(w.Starts) && yield(w.Starts[p-1], w.Starts[p]); {
			p++
		}
	}
}

// A Function is a window function bound to the types of its arguments.
type Function struct {
	Type       column.Type
	ReadsOrder bool // whether Apply reads Frame.Order
	// ReadsRowCount says that a Stream must be told the partition's row count in advance.
	ReadsRowCount bool
	// Aggregate, if not nil, is the aggregate that the function computes over the entire partition.
	Aggregate *aggregate.Function
	// Reach is nil if a result can depend on rows at any distance.
	Reach *Reach
	// Carry is nil unless a result depends on only the rows up to its own, through a summary.
	Carry *Carry

	apply func(w Frame, args []*column.Vector) (*column.Vector, error)
	// For a Stream: the rows to buffer and, if not nil, the constructor of an evaluator with its own state.
	getBounds    boundsFunc
	newEvaluator func() evaluator
}

// Apply returns a value for each row. Each argument has w.Len rows, except that
// one which must be a constant is not read and may be nil. A failure is a
// *column.RowError at the first failing row. It is safe for concurrent use.
func (f *Function) Apply(w Frame, args []*column.Vector) (*column.Vector, error) {
	return f.apply(w, args)
}

// A call is a function call whose arguments match its signature.
type call struct {
	name  string
	args  []Arg
	order []column.Type
}

type definition struct {
	signature aggregate.Signature
	bind      func(call) (*Function, error)
}

var definitions = map[string]definition{
	"lag":           {aggregate.Signature{aggregate.Value, offsetParam, defaultParam}, bindShift(-1)},
	"lead":          {aggregate.Signature{aggregate.Value, offsetParam, defaultParam}, bindShift(1)},
	"diff":          {aggregate.Signature{diffParam, offsetParam}, bindDiff},
	"pctChange":     {aggregate.Signature{aggregate.Amount, offsetParam}, bindPctChange},
	"fillForward":   {aggregate.Signature{aggregate.Value}, bindFillForward},
	"rowNumber":     {nil, bindRowNumber},
	"rank":          {nil, bindRank},
	"denseRank":     {nil, bindDenseRank},
	"cumSum":        {aggregate.Signature{aggregate.Amount}, bindMoving("sum")},
	"cumMin":        {aggregate.Signature{aggregate.Value}, bindMoving("min")},
	"cumMax":        {aggregate.Signature{aggregate.Value}, bindMoving("max")},
	"rollingSum":    {aggregate.Signature{aggregate.Amount, widthParam}, bindMoving("sum")},
	"rollingMean":   {aggregate.Signature{aggregate.Amount, widthParam}, bindMoving("mean")},
	"rollingMin":    {aggregate.Signature{aggregate.Value, widthParam}, bindMoving("min")},
	"rollingMax":    {aggregate.Signature{aggregate.Value, widthParam}, bindMoving("max")},
	"rollingCount":  {aggregate.Signature{aggregate.Value, widthParam}, bindMoving("count")},
	"rollingStddev": {aggregate.Signature{aggregate.Number, widthParam}, bindMoving("stddev")},
	"fillBackward":  {aggregate.Signature{aggregate.Value}, bindFillBackward},
	"ntile":         {aggregate.Signature{bucketCountParam}, bindNtile},
	"percentRank":   {nil, bindPercentRank},
	"cumeDist":      {nil, bindCumeDist},
	"ewma":          {aggregate.Signature{aggregate.Number, alphaParam}, bindEwma},
	"cumProd":       {aggregate.Signature{aggregate.Number}, bindCumProd},
}

// Is reports whether name is a window function, as every aggregate is.
func Is(name string) bool { return definitions[name].bind != nil || aggregate.Is(name) }

// Names returns the names of the window functions and aggregates, in order.
func Names() []string {
	names := slices.AppendSeq(aggregate.Names(), maps.Keys(definitions))
	slices.Sort(names)
	return names
}

// Bind type-checks a call's arguments, given the types of the window's order_by. Its errors are user-facing.
func Bind(name string, args []Arg, order []column.Type) (*Function, error) {
	c := call{name, args, order}
	if aggregate.Is(name) {
		return bindAggregate(c)
	}
	d, ok := definitions[name]
	if !ok {
		return nil, fmt.Errorf("%s is not a window function", name)
	}
	if err := d.signature.Check(name, args); err != nil {
		return nil, err
	}
	return d.bind(c)
}

// remapErrorRow changes the Row of a *column.RowError from i to rows[i].
func remapErrorRow(err error, rows []int32) error {
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		return &column.RowError{Row: int(rows[rowErr.Row]), Err: rowErr.Err}
	}
	return err
}
