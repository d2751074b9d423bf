package exec

import (
	"cmp"
	"math"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/pipeline/logical"
)

type asOfJoin struct {
	*logical.AsOfJoin

	node       *logical.Node
	projection joinProjection
}

// An asOfIndex is an as-of join's secondary input, with each group's rows in time order.
type asOfIndex struct {
	*asOfJoin

	table *joinHashTable
	times column.SortedSearcher // in the order of the table's members
}

func (j *asOfJoin) runInMemory(c *Context, inputs []column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		table, values, err := c.buildHashTable(inputs[logical.Secondary], j.node, &j.JoinSpec, j.Times[logical.Secondary])
		if err != nil {
			return nil, err
		}
		times := values[0]
		table.sortMembers(c, times)
		if table.members != nil {
			times = times.Take(table.members)
		}
		index, exprs := asOfIndex{j, table, column.NewSortedSearcher(times)}, j.MatchExprs(logical.Primary)
		return mapBatches(inputs[logical.Primary], func(b *column.Batch) (*column.Batch, error) {
			values, err := c.EvaluateVectors(exprs, b)
			if err != nil {
				return nil, err
			}
			rows := index.findMatches(table.probe(values[:len(values)-1], b.Len), values[len(values)-1])
			return j.projection.project(c, [2]*joinedSide{{Batch: b}, newJoinedSide(table.rows, rows)})
		}), nil
	})
}

// findMatches overwrites each probe row's group with its matching row, or -1.
func (index asOfIndex) findMatches(groups []int32, times *column.Vector) []int32 {
	from, to := make([]int32, len(groups)), make([]int32, len(groups))
	for row, group := range groups {
		if first, end := index.table.getMemberRange(group); !times.IsNull(row) {
			from[row], to[row] = int32(first), int32(end)
		}
	}
	if len(index.times.Nulls) > 0 {
		from = index.times.LowerBounds(column.Nulls(times.Type, times.Len), from, to, true)
	}
	// The backward candidate is just before backwardEnd, and the forward one at forwardStart.
	backwardEnd, forwardStart := from, to
	if index.Direction != "forward" {
		backwardEnd = index.times.LowerBounds(times, from, to, !index.Strict)
	}
	if index.Direction == "forward" || index.Direction == "nearest" {
		forwardStart = index.times.LowerBounds(times, from, to, index.Strict)
	}
	for row := range groups {
		groups[row] = -1
		hasBefore, hasAfter := backwardEnd[row] > from[row], forwardStart[row] < to[row]
		if member, ok := index.chooseNearer(int(backwardEnd[row])-1, int(forwardStart[row]), hasBefore, hasAfter, times, row); ok {
			groups[row] = index.table.getMember(member)
		}
	}
	return groups
}

// chooseNearer takes the nearer of the members on either side of a probe row, if it is within the tolerance.
func (index asOfIndex) chooseNearer(before, after int, hasBefore, hasAfter bool, times *column.Vector, row int) (member int, ok bool) {
	build, tolerance := index.times.Vector, index.Tolerance
	if hasBefore && hasAfter {
		hasBefore = isWithin(subtractTimes(times, row, build, before), subtractTimes(build, after, times, row))
	}
	if hasBefore {
		return before, tolerance == nil || isWithin(subtractTimes(times, row, build, before), *tolerance)
	}
	return after, hasAfter && (tolerance == nil || isWithin(subtractTimes(build, after, times, row), *tolerance))
}

func isWithin(distance, limit logical.TimeDistance) bool {
	return cmp.Or(distance.Units.Cmp(limit.Units), cmp.Compare(distance.Float, limit.Float)) <= 0
}

// subtractTimes returns later[i] - earlier[j], which is not negative.
func subtractTimes(later *column.Vector, i int, earlier *column.Vector, j int) logical.TimeDistance {
	switch later.Type.Kind {
	case column.Double:
		if later.Doubles[i] == earlier.Doubles[j] { // even if infinite
			return logical.TimeDistance{}
		}
		return logical.TimeDistance{Float: later.Doubles[i] - earlier.Doubles[j]}
	case column.Decimal:
		if units, fits := later.Decimals[i].Add(earlier.Decimals[j].Neg()); fits {
			return logical.TimeDistance{Units: units}
		}
		return logical.TimeDistance{Units: decimal.Int{Hi: math.MaxInt64}}
	}
	units := decimal.Int{Lo: uint64(later.Ints[i] - earlier.Ints[j])}
	if later.Type.Kind == column.Timestamp {
		units, _ = units.Pad(3)
		units, _ = units.Add(decimal.FromInt(int64(later.Nano(i) - earlier.Nano(j))))
	}
	return logical.TimeDistance{Units: units}
}
