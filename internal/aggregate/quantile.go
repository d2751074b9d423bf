package aggregate

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"edk/internal/column"
)

// A quantileAccumulator stores every value as its rank, which is a reversible encoding.
type quantileAccumulator struct {
	q       float64
	argType column.Type
	ranks   groupedValues[int64]
}

func bindQuantile(args []Arg) (*Function, error) {
	q, t := 0.5, args[0].Type
	if len(args) > 1 {
		if q = args[1].Constant.Float(0); q < 0 || q > 1 || math.IsNaN(q) {
			return nil, fmt.Errorf("in quantile(x, q), q must be from 0 to 1, not %v; the 95th percentile is 0.95", q)
		}
	}
	return &Function{getInterpolatedType(t), func() Accumulator { return &quantileAccumulator{q: q, argType: t} }}, nil
}

func (a *quantileAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	groups, v := dropNulls(groups, args[0])
	a.ranks.add(groups, n, computeQuantileRanks(v))
}

func (a *quantileAccumulator) Merge(other Accumulator, groups []int32, n int) {
	a.ranks.merge(&other.(*quantileAccumulator).ranks, groups, n)
}

func computeQuantileRanks(v *column.Vector) []int64 {
	if v.Type.Kind == column.Decimal { // use unscaled values, so that the midpoint of 0.10 and 0.20 is exactly 0.15
		unscaled := make([]float64, v.Len)
		for i, d := range v.Decimals {
			unscaled[i] = d.Float(0)
		}
		v = column.OfDoubles(unscaled...)
	}
	return computeRanks(v)
}

func (a *quantileAccumulator) Size() int64 { return a.ranks.size }

func (a *quantileAccumulator) Result(n int) (*column.Vector, error) {
	all, starts := a.ranks.sortByGroup(n)
	out := column.New(getInterpolatedType(a.argType), n)
	for g := range n {
		group := all[starts[g]:starts[g+1]]
		if len(group) == 0 {
			out.AppendNull()
			continue
		}
		k, fraction := a.locate(int64(len(group)))
		below := quickselect(group, int(k))
		above := below
		if fraction > 0 {
			above = slices.Min(group[k+1:])
		}
		a.appendInterpolated(out, below, above, fraction)
	}
	return out, nil
}

// locate returns the position of the quantile among n sorted values: fraction of the way from index k to k+1.
func (a *quantileAccumulator) locate(n int64) (k int64, fraction float64) {
	position := float64(a.q * float64(n-1)) // the conversion prevents a fused multiply-add, whose result varies by CPU
	return int64(position), position - math.Floor(position)
}

func (a *quantileAccumulator) appendInterpolated(out *column.Vector, below, above int64, fraction float64) {
	switch a.argType.Kind {
	case column.Duration:
		out.AppendInt(below + int64(uint64(math.Round(fraction*float64(uint64(above-below))))))
	case column.Int:
		out.AppendDouble(interpolate(float64(below), float64(above), fraction))
	default:
		out.AppendDouble(interpolate(rankToDouble(below), rankToDouble(above), fraction) / math.Pow10(a.argType.Scale))
	}
}

// interpolate returns the linear interpolation from a (fraction 0) to b (fraction 1).
func interpolate(a, b, fraction float64) float64 {
	switch {
	case a == b:
		return a
	case fraction == 0.5 || !isFinite(b-a):
		return float64(a*(1-fraction)) + float64(b*fraction)
	default:
		return a + float64((b-a)*fraction)
	}
}

// quickselect returns the element at index k of the sorted order, and moves the elements that follow it to
// s[k+1:]. It falls back to sorting after too many unbalanced partitions.
func quickselect(s []int64, k int) int64 {
	for remainingDepth := 2 * bits.Len(uint(len(s))); len(s) > 8 && remainingDepth > 0; remainingDepth-- {
		a, b, c := s[len(s)/4], s[len(s)/2], s[len(s)/4*3]
		pivot := max(min(a, b), min(max(a, b), c))
		less := partition(s, pivot)
		if less == 0 { // the pivot is the minimum, so partition out the elements equal to it
			if pivot == math.MaxInt64 {
				return pivot
			}
			if less = partition(s, pivot+1); k < less {
				return pivot
			}
		}
		if k < less {
			s = s[:less]
		} else {
			s, k = s[less:], k-less
		}
	}
	slices.Sort(s)
	return s[k]
}

// partition moves the elements less than limit to the front and returns their count. It is branch-free.
func partition(s []int64, limit int64) (below int) {
	for i, x := range s {
		s[i], s[below] = s[below], x
		below += boolToInt(x < limit)
	}
	return below
}
