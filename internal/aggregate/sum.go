package aggregate

import (
	"errors"
	"fmt"

	"edk/internal/column"
	"edk/internal/decimal"
)

// exactSums holds an exact sum for each group. No order of additions causes rounding or overflow.
type exactSums interface {
	grow(n int)
	// add adds sign times row from+i of v to groups[i], skipping nulls.
	add(groups []int32, v *column.Vector, from int, sign int64)
	// addAll adds every row of v, which has no null, to group 0.
	addAll(groups []int32, v *column.Vector)
	// slide returns the sum over each span, or nil if the fast path cannot compute one exactly.
	slide(v *column.Vector, spans []Span) *column.Vector
	// reset sets the sum of group 0 to zero.
	reset()
	// appendSum reports false if the sum does not fit out's type.
	appendSum(out *column.Vector, g int) bool
	appendMean(out *column.Vector, g int, count int64)
	save(n int) []*column.Vector
	restore(groups []int32, state []*column.Vector)
	// merge adds group i of other, which has the same concrete type, to groups[i].
	merge(other exactSums, groups []int32)
	size() int64
}

// A sumAccumulator computes sum, or mean if counter is not nil.
type sumAccumulator struct {
	resultType column.Type
	groupSums  exactSums
	counter    *countAccumulator
}

func newSumAccumulator(arg, result column.Type, c *countAccumulator) *sumAccumulator {
	if arg.Kind == column.Double {
		return &sumAccumulator{result, &doubleSums{}, c}
	}
	return &sumAccumulator{result, &integerSums{scale: arg.Scale}, c}
}

func bindSum(args []Arg) (*Function, error) {
	t := args[0].Type
	if t.Kind == column.Null {
		t = column.Int.Type()
	}
	return &Function{t, func() Accumulator { return newSumAccumulator(t, t, nil) }}, nil
}

func bindMean(args []Arg) (*Function, error) {
	t := getInterpolatedType(args[0].Type)
	return &Function{t, func() Accumulator { return newSumAccumulator(args[0].Type, t, &countAccumulator{}) }}, nil
}

// getInterpolatedType returns the result type of the mean or a quantile of values of type t.
func getInterpolatedType(t column.Type) column.Type {
	if t.Kind == column.Duration {
		return t
	}
	return column.Double.Type()
}

func (s *sumAccumulator) Add(groups []int32, n int, args []*column.Vector) { s.add(groups, n, args, 1) }
func (s *sumAccumulator) Remove(groups []int32, n int, args []*column.Vector) {
	s.add(groups, n, args, -1)
}

func (s *sumAccumulator) add(groups []int32, n int, args []*column.Vector, sign int64) {
	s.groupSums.grow(n)
	if n == 1 && sign > 0 && len(args[0].Nulls) == 0 {
		s.groupSums.addAll(groups, args[0])
	} else {
		s.groupSums.add(groups, args[0], 0, sign)
	}
	if s.counter != nil {
		s.counter.add(groups, n, args, sign)
	}
}

func (s *sumAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*sumAccumulator)
	s.groupSums.grow(n)
	s.groupSums.merge(source.groupSums, groups)
	if s.counter != nil {
		s.counter.Merge(source.counter, groups, n)
	}
}

func (s *sumAccumulator) Result(n int) (*column.Vector, error) {
	s.groupSums.grow(n)
	out := column.New(s.resultType, n)
	if s.counter != nil {
		for g, count := range s.counter.grow(n) {
			s.appendMean(out, g, count)
		}
		return out, nil
	}
	for g := range n {
		if !s.groupSums.appendSum(out, g) {
			return nil, s.newOverflowError(g)
		}
	}
	return out, nil
}

func (s *sumAccumulator) appendMean(out *column.Vector, g int, count int64) {
	if count > 0 {
		s.groupSums.appendMean(out, g, count)
	} else {
		out.AppendNull()
	}
}

func (s *sumAccumulator) newOverflowError(row int) error {
	err := errors.New("int overflow: the sum does not fit 64 bits; sum decimal(x, 0) or double(x) instead")
	switch s.resultType.Kind {
	case column.Decimal:
		err = fmt.Errorf("decimal overflow: the sum needs more than %d digits; sum double(x) instead", decimal.MaxDigits)
	case column.Duration:
		err = errors.New("duration overflow: the sum is more than 292 years; sum a number of seconds instead")
	default:
	}
	return &column.RowError{Row: row, Err: err}
}

func (s *sumAccumulator) Size() int64 {
	if s.counter != nil {
		return s.groupSums.size() + s.counter.Size()
	}
	return s.groupSums.size()
}

func (s *sumAccumulator) Save(n int) []*column.Vector {
	s.groupSums.grow(n)
	state := s.groupSums.save(n)
	if s.counter != nil {
		state = append(state, s.counter.Save(n)...)
	}
	return state
}

func (s *sumAccumulator) Restore(groups []int32, n int, state []*column.Vector) {
	s.groupSums.grow(n)
	s.groupSums.restore(groups, state)
	if s.counter != nil {
		s.counter.Restore(groups, n, state[len(state)-1:])
	}
}

// finalizeSpans divides the sums over spans of v by their counts if s computes mean.
func (s *sumAccumulator) finalizeSpans(sums, v *column.Vector, spans []Span) *column.Vector {
	if s.counter != nil {
		count := s.counter.newSpanCounter(v)
		for i, span := range spans {
			if n := count(span); n > 0 {
				sums.Doubles[i] /= float64(n)
			} else {
				sums.Nulls.Set(i)
			}
		}
	}
	return sums
}

func (s *sumAccumulator) slide(v *column.Vector, spans []Span) (*column.Vector, error) {
	if s.counter == nil || v.Type.Kind == column.Double {
		if sums := s.groupSums.slide(v, spans); sums != nil {
			return s.finalizeSpans(sums, v, spans), nil
		}
	}
	var count func(Span) int64
	if s.counter != nil {
		count = s.counter.newSpanCounter(v)
	}
	s.groupSums.grow(1)
	out, group0, current := column.New(s.resultType, len(spans)), make([]int32, v.Len), Span{}
	for i, span := range spans {
		switch {
		case span.From >= current.To:
			s.groupSums.reset()
			current.To = span.From
		case span.From > current.From:
			s.groupSums.add(group0[:span.From-current.From], v, int(current.From), -1)
		}
		s.groupSums.add(group0[:span.To-current.To], v, int(current.To), 1)
		current = span
		if count != nil {
			s.appendMean(out, 0, count(span))
		} else if !s.groupSums.appendSum(out, 0) {
			return nil, s.newOverflowError(i)
		}
	}
	return out, nil
}
