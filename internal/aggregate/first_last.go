package aggregate

import "edk/internal/column"

// A firstLastAccumulator keeps each group's first or last non-null value.
type firstLastAccumulator struct {
	*valueSlots

	last bool
}

func bindFirstLast(last bool) func([]Arg) (*Function, error) {
	return func(args []Arg) (*Function, error) {
		t := args[0].Type
		return &Function{t, func() Accumulator { return firstLastAccumulator{newValueSlots(t), last} }}, nil
	}
}

func (e firstLastAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	e.grow(n)
	from, to := 0, len(groups)
	if n == 1 && len(args[0].Nulls) == 0 && to > 0 { // only the first or last row can affect the result
		if e.last {
			from = to - 1
		}
		to = from + 1
	}
	for i := from; i < to; i++ {
		if g := groups[i]; (e.last || e.rows[g] < 0) && !args[0].IsNull(i) {
			e.set(g, args[0], i)
		}
	}
	e.compact()
}

func (e firstLastAccumulator) Merge(other Accumulator, groups []int32, n int) {
	e.Add(groups, n, []*column.Vector{other.(firstLastAccumulator).toVector(len(groups))})
}

// A firstLastRowAccumulator keeps the value of each group's first or last row, even if that is null.
type firstLastRowAccumulator struct {
	*valueSlots

	last    bool
	hasRows []bool
}

func bindFirstLastRow(last bool) func([]Arg) (*Function, error) {
	return func(args []Arg) (*Function, error) {
		t := args[0].Type
		return &Function{t, func() Accumulator { return &firstLastRowAccumulator{valueSlots: newValueSlots(t), last: last} }}, nil
	}
}

func (e *firstLastRowAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	e.grow(n)
	e.hasRows = growSlice(e.hasRows, n, false)
	for i, g := range groups {
		switch {
		case !e.last && e.hasRows[g], e.last && i+1 < len(groups) && groups[i+1] == g:
		case args[0].IsNull(i):
			e.rows[g] = -1
		default:
			e.set(g, args[0], i)
		}
		e.hasRows[g] = true
	}
	e.compact()
}

func (e *firstLastRowAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*firstLastRowAccumulator)
	var nonEmpty []int32
	for g, hasRows := range source.hasRows {
		if hasRows {
			nonEmpty = append(nonEmpty, int32(g))
		}
	}
	e.Add(column.Gather(groups, nonEmpty), n, []*column.Vector{source.values.Take(column.Gather(source.rows, nonEmpty))})
}

func (e *firstLastRowAccumulator) Size() int64 { return e.valueSlots.Size() + sliceBytes(e.hasRows) }
