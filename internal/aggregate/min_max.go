package aggregate

import (
	"math"

	"edk/internal/column"
	"edk/internal/kernel"
)

// A direction is an XOR mask for ranks, chosen so that the selected row always has the smallest masked rank.
type direction int64

const (
	minimum direction = 0
	maximum direction = -1
)

// isBetter reports whether a[i] is strictly less (minimum) or greater (maximum) than b[j].
func (d direction) isBetter(a *column.Vector, i int, b *column.Vector, j int) bool {
	return column.Compare(a, i, b, j)*int(d|1) < 0
}

// A minMaxAccumulator keeps the value of x at the first row whose by is the minimum or maximum. For min and
// max, x and by are the same argument.
type minMaxAccumulator struct {
	direction  direction
	exactRanks bool // whether equal ranks of by imply equal values
	// isCommutative is false if tied rows can differ, as 0 and -0 do.
	isCommutative bool
	x, by         *valueSlots // by aliases x for min and max, and when exactRanks is true
	bestRanks     []int64     // masked rank of each group's by, which decides most comparisons
}

func bindMinMax(d direction) func([]Arg) (*Function, error) {
	return func(args []Arg) (*Function, error) {
		return &Function{args[0].Type, func() Accumulator {
			e := &minMaxAccumulator{direction: d, exactRanks: hasExactRanks(args[len(args)-1].Type.Kind), x: newValueSlots(args[0].Type)}
			e.isCommutative = len(args) == 1 && args[0].Type.Kind != column.Double && !args[0].Type.Kind.Nested()
			if e.by = e.x; len(args) > 1 && !e.exactRanks {
				e.by = newValueSlots(args[1].Type)
			}
			return e
		}}, nil
	}
}

// bindAllAny relies on false < true: all is min, and any is max.
func bindAllAny(d direction) func([]Arg) (*Function, error) {
	return func([]Arg) (*Function, error) { return bindMinMax(d)([]Arg{{Type: column.Bool.Type()}}) }
}

func (e *minMaxAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	e.x.grow(n)
	e.by.grow(n)
	e.bestRanks = growSlice(e.bestRanks, n, math.MaxInt64)
	x, by := args[0], args[len(args)-1]
	if n == 1 && e.x.rows[0] >= 0 && e.exactRanks && !e.hasBetterRank(by) {
		return
	}
	bestRanks, nulls, exact := e.bestRanks, x.Nulls.Or(by.Nulls), e.exactRanks
	var rankBuffer [blockRows]int64
	var rows [blockRows]int32
	for from := 0; from < len(groups); from += blockRows {
		ranks := computeRanksInto(rankBuffer[:min(blockRows, len(groups)-from)], by, from)
		for _, blockIndex := range e.selectCandidates(rows[:], groups[from:], ranks) {
			i := from + int(blockIndex)
			g, rank := groups[i], ranks[blockIndex]^int64(e.direction)
			if rank > bestRanks[g] || nulls.Has(i) {
				continue
			}
			if rank == bestRanks[g] && e.x.rows[g] >= 0 && (exact || !e.direction.isBetter(by, i, e.by.values, int(e.by.rows[g]))) {
				continue
			}
			bestRanks[g] = rank
			e.x.set(g, x, i)
			if e.x != e.by {
				e.by.set(g, by, i)
			}
		}
	}
	e.x.compact()
	e.by.compact()
}

// hasBetterRank reports whether some value of by, which has exact ranks, may improve on group 0.
func (e *minMaxAccumulator) hasBetterRank(by *column.Vector) bool {
	low, high := kernel.FindIntRange(by.Ints)
	if by.Type.Kind == column.Double {
		minValue, maxValue := kernel.FindDoubleRange(by.Doubles)
		if _, maxExponent := kernel.FindExponentRange(by.Doubles); maxExponent == kernel.NonFiniteExponent {
			return true
		}
		low, high = doubleToRank(minValue), doubleToRank(maxValue)
	}
	return min(low^int64(e.direction), high^int64(e.direction)) < e.bestRanks[0]
}

// Merge adds each group's selected row of other as an input row.
func (e *minMaxAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*minMaxAccumulator)
	args := []*column.Vector{source.x.toVector(len(groups))}
	switch {
	case e.exactRanks: // by is not stored, and its ranks order the same way
		byRanks := growSlice(source.bestRanks, len(groups), 0)
		for i := range byRanks {
			byRanks[i] ^= int64(e.direction)
		}
		args = append(args, column.OfInts(column.Int, byRanks...))
	case e.by != e.x:
		args = append(args, source.by.toVector(len(groups)))
	}
	e.Add(groups, n, args)
}

// selectCandidates fills rows with the indexes whose rank is no worse than their group's best. It is
// branch-free, so its cache misses overlap.
func (e *minMaxAccumulator) selectCandidates(rows, groups []int32, ranks []int64) []int32 {
	bestRanks, mask, n := e.bestRanks, int64(e.direction), 0
	tieCredit := int64(boolToInt(e.exactRanks)) // an exact tie changes nothing, unless the group is still empty
	for i, g := range groups[:len(ranks)] {
		rank := ranks[i] ^ mask
		rows[n] = int32(i)
		n += boolToInt(rank+tieCredit <= bestRanks[g]) // the greatest rank wraps around, and so is always a candidate
	}
	return rows[:n]
}

func (e *minMaxAccumulator) Result(n int) (*column.Vector, error) { return e.x.Result(n) }

func (e *minMaxAccumulator) Size() int64 {
	size := e.x.Size() + sliceBytes(e.bestRanks)
	if e.by != e.x {
		size += e.by.Size()
	}
	return size
}

func (e *minMaxAccumulator) slide(v *column.Vector, spans []Span) (*column.Vector, error) {
	rank, mask, exact := computeRanks(v), int64(e.direction), hasExactRanks(v.Type.Kind)
	// queue[head:] is a monotonic deque: the span's rows that no later row improves on. Its first row is the
	// result.
	queue, head, next := make([]int32, 0, v.Len), 0, int32(0)
	rows := make([]int32, len(spans))
	for i, span := range spans {
		for ; next < span.To; next++ {
			if v.IsNull(int(next)) {
				continue
			}
			for len(queue) > head {
				last := queue[len(queue)-1]
				a, b := rank[next]^mask, rank[last]^mask
				if a > b || a == b && (exact || !e.direction.isBetter(v, int(next), v, int(last))) {
					break
				}
				queue = queue[:len(queue)-1]
			}
			queue = append(queue, next)
		}
		for head < len(queue) && queue[head] < span.From {
			head++
		}
		if rows[i] = -1; head < len(queue) {
			rows[i] = queue[head]
		}
	}
	return v.Take(rows), nil
}
