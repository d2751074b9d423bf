package aggregate

import (
	"math"

	"edk/internal/column"
)

// A varianceAccumulator computes the sample variance or standard deviation. It keeps exact sums of the values
// and of their squares, so the textbook formula has no cancellation error.
type varianceAccumulator struct {
	isStddev  bool
	scale     int // decimals are summed unscaled
	counter   countAccumulator
	groupSums doubleSums // a group's sums are adjacent, so that a row costs one cache miss
}

// Offsets of a group's sums. A square is two doubles, summed separately so that each sum fits a doubleDouble.
const (
	valueSumOffset = iota
	squareHiSumOffset
	squareLoSumOffset
	sumsPerGroup
)

func bindVariance(isStddev bool) func([]Arg) (*Function, error) {
	return func(args []Arg) (*Function, error) {
		newAccumulator := func() Accumulator { return &varianceAccumulator{isStddev: isStddev, scale: args[0].Type.Scale} }
		return &Function{column.Double.Type(), newAccumulator}, nil
	}
}

func (s *varianceAccumulator) Size() int64 { return s.counter.Size() + s.groupSums.size() }

func (s *varianceAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	s.groupSums.grow(sumsPerGroup * n)
	s.counter.Add(groups, n, args)
	v, doubleDoubles := args[0], s.groupSums.doubleDoubles
	isNonNullDoubles := v.Doubles != nil && len(v.Nulls) == 0
	for i, g := range groups {
		if i%blockRows == 0 && len(doubleDoubles) > prefetchThreshold {
			s.groupSums.prefetch(groups[i:], sumsPerGroup)
		}
		var x float64
		if isNonNullDoubles && canSquareExactly(v.Doubles[i]) {
			x = v.Doubles[i]
		} else {
			x = s.prepareValue(int(g), v, i, 1)
		}
		square, first := twoProduct(x, x), sumsPerGroup*int(g)
		p := (*[sumsPerGroup]doubleDouble)(doubleDoubles[first:])
		if sum, exact := p[valueSumOffset].add(x); exact {
			p[valueSumOffset] = sum
		} else {
			s.groupSums.addSlowPath(first+valueSumOffset, x, 1)
		}
		if sum, exact := p[squareHiSumOffset].add(square.hi); exact {
			p[squareHiSumOffset] = sum
		} else {
			s.groupSums.addSlowPath(first+squareHiSumOffset, square.hi, 1)
		}
		if sum, exact := p[squareLoSumOffset].add(square.lo); exact {
			p[squareLoSumOffset] = sum
		} else {
			s.groupSums.addSlowPath(first+squareLoSumOffset, square.lo, 1)
		}
	}
}

func (s *varianceAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*varianceAccumulator)
	s.counter.Merge(&source.counter, groups, n)
	s.groupSums.mergeAdjacent(&source.groupSums, groups, n, sumsPerGroup)
}

// prepareValue returns v[i] as a double that can be squared exactly. If there is none, it adds sign times the
// terms of v[i] to group g by the slow path and returns 0.
func (s *varianceAccumulator) prepareValue(g int, v *column.Vector, i int, sign int64) float64 {
	if v.IsNull(i) {
		return 0
	}
	if x, isExact := getFactor(v, i); isExact {
		return x
	}
	if x := getExactFactor(v, i); x != nil {
		signed := x.multiply(new(dyadic).set(float64(sign)))
		s.groupSums.addExact(sumsPerGroup*g+squareHiSumOffset, signed.multiply(x))
		s.groupSums.addExact(sumsPerGroup*g+valueSumOffset, signed)
	} else {
		s.groupSums.addSlowPath(sumsPerGroup*g+valueSumOffset, v.Doubles[i], sign)
	}
	return 0
}

func (s *varianceAccumulator) Result(n int) (*column.Vector, error) {
	s.groupSums.grow(sumsPerGroup * n)
	out := column.New(column.Double.Type(), n)
	for g, count := range s.counter.grow(n) {
		s.appendResult(out, g, count)
	}
	return out, nil
}

func (s *varianceAccumulator) appendResult(out *column.Vector, g int, count int64) {
	if count < 2 {
		out.AppendNull()
		return
	}
	first := sumsPerGroup * g
	m := moments{&s.groupSums, first + valueSumOffset, first + valueSumOffset, first + squareHiSumOffset, s.scale, s.scale, count}
	variance := m.computeCovariance()
	if s.isStddev {
		variance = math.Sqrt(variance)
	}
	out.AppendDouble(variance)
}

func (s *varianceAccumulator) slide(v *column.Vector, spans []Span) (*column.Vector, error) {
	s.groupSums.grow(sumsPerGroup)
	out, countValues := column.New(column.Double.Type(), len(spans)), s.counter.newSpanCounter(v)
	factors := getFactors(v)
	addRow := func(row int32, sign float64) {
		x := factors[row]
		if !canSquareExactly(x) || v.IsNull(int(row)) {
			x = s.prepareValue(0, v, int(row), int64(sign))
		}
		square := twoProduct(sign*x, x)
		s.groupSums.addTerms(0, []float64{sign * x, square.hi, square.lo})
	}
	var current Span
	var lastValue float64
	var lastValueRow, lastDifferentRow int32 // a span that starts after lastDifferentRow has one distinct value
	for _, span := range spans {
		if span.From >= current.To {
			s.groupSums.reset()
			clear(s.groupSums.doubleDoubles)
			current = Span{span.From, span.From}
		}
		for ; current.From < span.From; current.From++ {
			addRow(current.From, -1)
		}
		for ; current.To < span.To; current.To++ {
			if x := factors[current.To]; !v.IsNull(int(current.To)) {
				if x != lastValue || !isFinite(x) {
					lastDifferentRow = lastValueRow
				}
				lastValue, lastValueRow = x, current.To
				addRow(current.To, 1)
			}
		}
		for sum := 0; s.groupSums.residualCount > 0 && sum < sumsPerGroup; sum++ {
			s.groupSums.normalize(sum) // drops the residual of rows that have left the span
		}
		if count := countValues(span); count >= 2 && span.From > lastDifferentRow {
			out.AppendDouble(0) // only slow exact arithmetic could prove this from the sums
		} else {
			s.appendResult(out, 0, count)
		}
	}
	return out, nil
}
