package aggregate

import "edk/internal/column"

// A Sorted computes a holistic aggregate in constant memory per group. It takes two passes over the rows, and
// the caller sorts them for the second.
type Sorted interface {
	// Count is the first pass, with rows in input order. It returns the vectors, if any, to sort along with v.
	Count(groups []int32, v *column.Vector) (payload []*column.Vector)
	// Add is the second pass, with the same rows sorted stably by group and then by value. args is v and its payload.
	Add(groups []int32, args []*column.Vector)
	// Result returns a value for each group.
	Result() *column.Vector
}

// NewSorted returns a Sorted for n groups, or nil if f is not a quantile, countDistinct or mode.
func (f *Function) NewSorted(n int) Sorted {
	switch a := f.New().(type) {
	case *quantileAccumulator:
		return &sortedQuantile{
			quantileSpec: a, counter: countAccumulator{counts: make([]int64, n)},
			seenCounts: make([]int64, n), neighborRanks: make([][2]int64, n),
		}
	case *distinctAccumulator:
		return &sortedDistinct{counts: make([]int64, n)}
	case *modeAccumulator:
		modes := newValueSlots(f.Type)
		modes.grow(n)
		return &sortedMode{modes: modes, best: make([]valueRun, n)}
	default:
		return nil
	}
}

type sortedQuantile struct {
	quantileSpec  *quantileAccumulator
	counter       countAccumulator
	seenCounts    []int64
	neighborRanks [][2]int64 // the ranks of the values on either side of each group's quantile
}

func (s *sortedQuantile) Count(groups []int32, v *column.Vector) []*column.Vector {
	s.counter.Add(groups, len(s.seenCounts), []*column.Vector{v})
	return nil
}

func (s *sortedQuantile) Add(groups []int32, args []*column.Vector) {
	groups, v := dropNulls(groups, args[0])
	for i, rank := range computeQuantileRanks(v) {
		g := groups[i]
		switch k, fraction := s.quantileSpec.locate(s.counter.counts[g]); {
		case s.seenCounts[g] == k:
			s.neighborRanks[g] = [2]int64{rank, rank}
		case s.seenCounts[g] == k+1 && fraction > 0:
			s.neighborRanks[g][1] = rank
		}
		s.seenCounts[g]++
	}
}

func (s *sortedQuantile) Result() *column.Vector {
	out := column.New(getInterpolatedType(s.quantileSpec.argType), len(s.seenCounts))
	for g, count := range s.seenCounts {
		if count == 0 {
			out.AppendNull()
			continue
		}
		_, fraction := s.quantileSpec.locate(count)
		s.quantileSpec.appendInterpolated(out, s.neighborRanks[g][0], s.neighborRanks[g][1], fraction)
	}
	return out
}

type sortedDistinct struct {
	counts   []int64
	previous *column.Vector // the previous input to Add
}

func (*sortedDistinct) Count([]int32, *column.Vector) []*column.Vector { return nil }

func (s *sortedDistinct) Add(groups []int32, args []*column.Vector) {
	groups, v := dropNulls(groups, args[0])
	if v.Len == 0 {
		return
	}
	if g := groups[0]; s.counts[g] == 0 || column.Compare(s.previous, s.previous.Len-1, v, 0) != 0 {
		s.counts[g]++
	}
	compare := column.Comparer([]*column.Vector{v}, []*column.Vector{v})
	for i := 1; i < v.Len; i++ {
		if groups[i-1] != groups[i] || compare(i-1, i) != 0 {
			s.counts[groups[i]]++
		}
	}
	s.previous = v
}

func (s *sortedDistinct) Result() *column.Vector { return column.OfInts(column.Int, s.counts...) }
