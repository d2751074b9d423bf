package aggregate

import (
	"slices"

	"edk/internal/column"
)

// A countAccumulator counts rows, non-null values, or true conditions.
type countAccumulator struct {
	onlyTrue bool
	counts   []int64
}

func bindCount(onlyTrue bool) func([]Arg) (*Function, error) {
	return func([]Arg) (*Function, error) {
		return &Function{column.Int.Type(), func() Accumulator { return &countAccumulator{onlyTrue: onlyTrue} }}, nil
	}
}

func (c *countAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	c.add(groups, n, args, 1)
}
func (c *countAccumulator) Remove(groups []int32, n int, args []*column.Vector) {
	c.add(groups, n, args, -1)
}

func (c *countAccumulator) add(groups []int32, n int, args []*column.Vector, sign int64) {
	counts := c.grow(n)
	switch {
	case c.onlyTrue:
		for i, isTrue := range args[0].Ints {
			counts[groups[i]] += sign * isTrue
		}
	case n == 1:
		counts[0] += sign * int64(len(groups))
	default:
		for _, g := range groups {
			counts[g] += sign
		}
	}
	if len(args) == 0 {
		return
	}
	// Subtracting the nulls afterwards keeps the loops above branch-free.
	for i := range args[0].Nulls.All() {
		if !c.onlyTrue || args[0].Ints[i] != 0 {
			counts[groups[i]] -= sign
		}
	}
}

func (c *countAccumulator) grow(n int) []int64 {
	c.counts = growSlice(c.counts, n, 0)
	return c.counts[:n]
}

func (c *countAccumulator) Result(n int) (*column.Vector, error) { return c.Save(n)[0], nil }
func (c *countAccumulator) Size() int64                          { return sliceBytes(c.counts) }

func (c *countAccumulator) Save(n int) []*column.Vector {
	return []*column.Vector{column.OfInts(column.Int, slices.Clone(c.grow(n))...)}
}

func (c *countAccumulator) Restore(groups []int32, n int, state []*column.Vector) {
	c.addCounts(groups, n, state[0].Ints)
}

func (c *countAccumulator) Merge(other Accumulator, groups []int32, n int) {
	c.addCounts(groups, n, other.(*countAccumulator).grow(len(groups)))
}

func (c *countAccumulator) addCounts(groups []int32, n int, partialCounts []int64) {
	counts := c.grow(n)
	for i, g := range groups {
		counts[g] += partialCounts[i]
	}
}

// newSpanCounter returns a function that gives the count for any span of v in constant time.
func (c *countAccumulator) newSpanCounter(v *column.Vector) func(Span) int64 {
	if len(v.Nulls) == 0 && !c.onlyTrue {
		return func(s Span) int64 { return int64(s.To - s.From) }
	}
	prefixCounts := make([]int32, v.Len+1) // prefixCounts[i] is the count for rows [0, i)
	for i := range v.Len {
		prefixCounts[i+1] = prefixCounts[i]
		if !v.IsNull(i) && (!c.onlyTrue || v.Ints[i] != 0) {
			prefixCounts[i+1]++
		}
	}
	return func(s Span) int64 { return int64(prefixCounts[s.To] - prefixCounts[s.From]) }
}

func (c *countAccumulator) slide(v *column.Vector, spans []Span) (*column.Vector, error) {
	counts, count := make([]int64, len(spans)), c.newSpanCounter(v)
	for i, s := range spans {
		counts[i] = count(s)
	}
	return column.OfInts(column.Int, counts...), nil
}
