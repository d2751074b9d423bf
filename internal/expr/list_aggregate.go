package expr

import (
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
)

func listAggregateFunctions() []*function {
	return []*function{
		defineFunction("listSum(list)", "The `sum` of the items that are not null; 0 if there are none.", `listSum([1, null, 3])`, `4`, newListAggregate("sum")),
		defineFunction("listMean(list)", "Their `mean`; null if there are none.", `listMean([1, 2])`, `1.5`, newListAggregate("mean")),
		defineFunction("listMin(list)", "Their `min`.", `listMin([3, null, 1])`, `1`, newListAggregate("min")),
		defineFunction("listMax(list)", "Their `max`.", `listMax(["a", "c"])`, `"c"`, newListAggregate("max")),
	}
}

// newListAggregate returns the overload that applies the aggregate function name to the items of each list.
func newListAggregate(name string) overload {
	return newCustomOverload(unknownType, newParams(column.List), func(c *call) *node {
		fn, err := aggregate.Bind(name, []aggregate.Arg{{Type: c.args[0].typ.Item()}})
		if err != nil {
			return nil
		}
		return c.applyKernel(fn.Type, func(k *kernelContext, args []*column.Vector) {
			if tryAggregateInts(k, name, args[0]) {
				return
			}
			result, err := aggregateLists(fn, args[0])
			if err != nil { // an accumulator reports only its first overflow, but each failing row needs its own
				result = column.New(fn.Type, k.width)
				for k.row = range k.width {
					if one, err := aggregateLists(fn, args[0].Slice(k.row, k.row+1)); err != nil {
						k.fail(err)
						result.AppendNull()
					} else {
						result.AppendFrom(one, 0)
					}
				}
			}
			*k.out, k.nulls = *result, k.nulls.Or(result.Nulls)
		}, c.args[0])
	})
}

// tryAggregateInts fills k.out without an accumulator, and returns true, if the items are ints that are not
// null and too small for a sum to overflow or to be inexact as a double.
func tryAggregateInts(k *kernelContext, name string, lists *column.Vector) bool {
	items, from, to := lists.Children[0], lists.Offsets[0], lists.Offsets[lists.Len]
	if items.Type.Kind != column.Int || len(items.Nulls) > 0 {
		return false
	}
	var magnitudes int64
	for _, item := range items.Ints[from:to] {
		magnitudes |= item ^ item>>63
	}
	if magnitudes >= 1<<53/int64(to-from+1) {
		return false
	}
	isSum, isMean, isMin := name == "sum", name == "mean", name == "min"
	for k.row = range lists.Len {
		list := items.Ints[lists.Offsets[k.row]:lists.Offsets[k.row+1]]
		var result int64
		switch {
		case len(list) == 0 && !isSum:
			k.setNull()
		case isSum || isMean:
			for _, item := range list {
				result += item
			}
		case isMin:
			result = slices.Min(list)
		default:
			result = slices.Max(list)
		}
		if isMean {
			k.out.AppendDouble(float64(result) / float64(max(len(list), 1)))
		} else {
			k.out.AppendInt(result)
		}
	}
	return true
}

func aggregateLists(fn *aggregate.Function, lists *column.Vector) (*column.Vector, error) {
	from, to := int(lists.Offsets[0]), int(lists.Offsets[lists.Len])
	groups := make([]int32, to-from)
	for row := range lists.Len {
		for i, end := lists.Range(row); i < end; i++ {
			groups[i-from] = int32(row)
		}
	}
	accumulator := fn.New()
	if to > from {
		accumulator.Add(groups, lists.Len, []*column.Vector{lists.Children[0].Slice(from, to)})
	}
	return accumulator.Result(lists.Len)
}
