// Package aggregate implements the aggregate functions. They operate on vectors and dense group ids,
// independently of expressions and stages.
package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"edk/internal/column"
)

// An Accumulator holds the state of one function for groups with ids from 0. In every method, n is the current
// group count; some groups may have no rows. It does not retain the groups slice, and is not safe for
// concurrent use.
type Accumulator interface {
	// Add accumulates the next rows in order: row i of args belongs to groups[i]. An argument that must be a
	// constant is not read, and may be nil or omitted.
	Add(groups []int32, n int, args []*column.Vector)
	// Merge adds the rows of other, an accumulator of the same Function whose rows
	// all come later, with exactly the effect of passing them to Add. Group i of other
	// is group groups[i] here; groups has a distinct entry for each of other's groups.
	// Merge takes over other's memory, so other must not be used again.
	Merge(other Accumulator, groups []int32, n int)
	// Result returns a value for each group. The only error is a *column.RowError whose Row is the first group
	// whose result overflows.
	Result(n int) (*column.Vector, error)
	// Size returns the memory use in bytes.
	Size() int64
}

// A Retractable is the accumulator of a function that has a State. Its results and saved state depend only on
// the rows that it contains, not on the order of operations.
type Retractable interface {
	Accumulator
	// Remove is the inverse of Add. It may precede the Add or Restore that it cancels.
	Remove(groups []int32, n int, args []*column.Vector)
	// Save returns a row of state for each group. The state is part of the storage format.
	Save(n int) []*column.Vector
	// Restore merges row i of a saved state into group groups[i].
	Restore(groups []int32, n int, state []*column.Vector)
}

// A Function is an aggregate bound to the types of its arguments.
type Function struct {
	Type column.Type

	newAccumulator func() Accumulator
}

// New returns an accumulator with no rows.
func (f *Function) New() Accumulator { return f.newAccumulator() }

// IsCommutative reports whether the result is the same in any order of Add and Merge calls.
func (f *Function) IsCommutative() bool {
	switch a := f.New().(type) {
	case Retractable, *varianceAccumulator, *pairAccumulator:
		return true
	case *minMaxAccumulator:
		return a.isCommutative
	default:
		return false
	}
}

// State returns the types of the vectors that Save returns, or nil if the function's accumulators are not
// Retractable.
func (f *Function) State() (types []column.Type) {
	if r, ok := f.New().(Retractable); ok {
		for _, v := range r.Save(0) {
			types = append(types, v.Type)
		}
	}
	return types
}

type definition struct {
	signature Signature
	bind      func(args []Arg) (*Function, error)
}

var definitions = map[string]definition{
	"count":         {Signature{{Name: "x", Optional: true}}, bindCount(false)},
	"countIf":       {Signature{conditionParam}, bindCount(true)},
	"countDistinct": {Signature{Value}, bindCountDistinct},
	"sum":           {Signature{Amount}, bindSum},
	"mean":          {Signature{Amount}, bindMean},
	"min":           {Signature{Value}, bindMinMax(minimum)},
	"max":           {Signature{Value}, bindMinMax(maximum)},
	"argMin":        {Signature{Value, {Name: "by"}}, bindMinMax(minimum)},
	"argMax":        {Signature{Value, {Name: "by"}}, bindMinMax(maximum)},
	"all":           {Signature{conditionParam}, bindAllAny(minimum)},
	"any":           {Signature{conditionParam}, bindAllAny(maximum)},
	"median":        {Signature{Amount}, bindQuantile},
	"quantile":      {Signature{Amount, quantileParam}, bindQuantile},
	"variance":      {Signature{Number}, bindVariance(false)},
	"stddev":        {Signature{Number}, bindVariance(true)},
	"first":         {Signature{Value}, bindFirstLast(false)},
	"last":          {Signature{Value}, bindFirstLast(true)},
	"collect":       {Signature{Value}, bindCollect},
	"firstValue":    {Signature{Value}, bindFirstLastRow(false)},
	"lastValue":     {Signature{Value}, bindFirstLastRow(true)},
	"mode":          {Signature{Value}, bindMode},
	"corr":          {Signature{Number, Number.withName("y")}, bindPair(pairFullWidth, (*pairAccumulator).computeCorrelation)},
	"covariance":    {Signature{Number, Number.withName("y")}, bindPair(pairWidth, (*pairAccumulator).computeCovariance)},
	"weightedMean":  {Signature{Number, Number.withName("weight")}, bindPair(pairWidth, (*pairAccumulator).computeWeightedMean)},
	"stringAgg":     {Signature{stringParam, separatorParam}, bindStringAgg},
}

// Is reports whether name is an aggregate function.
func Is(name string) bool { return definitions[name].bind != nil }

// Names returns the aggregate functions' names in order.
func Names() []string { return slices.Sorted(maps.Keys(definitions)) }

// Bind type-checks a call's arguments. Its errors are user-facing.
func Bind(name string, args []Arg) (*Function, error) {
	d, ok := definitions[name]
	if !ok {
		return nil, fmt.Errorf("%s is not an aggregate function", name)
	}
	if err := d.signature.Check(name, args); err != nil {
		return nil, err
	}
	return d.bind(args)
}

// growSlice extends s to at least n elements, setting new ones to fill. It doubles the capacity, because
// append's smaller growth factor copies a large slice about five times.
func growSlice[T any](s []T, n int, fill T) []T {
	if n > cap(s) {
		s = append(make([]T, 0, max(n, 2*cap(s))), s...)
	}
	for len(s) < n {
		s = append(s, fill)
	}
	return s
}

// blockRows is the number of rows that a loop with fixed-size buffers processes in one pass.
const blockRows = 256

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func sliceBytes[T any](s []T) int64 {
	var item T
	return int64(cap(s)) * int64(unsafe.Sizeof(item))
}
