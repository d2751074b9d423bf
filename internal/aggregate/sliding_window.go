package aggregate

import "edk/internal/column"

// A Span is the row range [From, To).
type Span struct {
	From, To int32
}

type slidingAccumulator interface {
	slide(v *column.Vector, spans []Span) (*column.Vector, error)
}

var _ = []slidingAccumulator{(*countAccumulator)(nil), (*sumAccumulator)(nil), (*minMaxAccumulator)(nil), (*varianceAccumulator)(nil)}

// Slide returns f over each span of v, in time independent of the span widths. From and To must be
// non-decreasing across spans. It supports only count, sum, mean, min, max, variance and stddev, and fails as Result does.
func (f *Function) Slide(v *column.Vector, spans []Span) (*column.Vector, error) {
	return f.New().(slidingAccumulator).slide(v, spans)
}

// RunningSum returns a function that computes the cumulative sum at each row of v, continuing from its earlier
// calls. f must be sum.
func (f *Function) RunningSum() func(v *column.Vector) (*column.Vector, error) {
	s := f.New().(*sumAccumulator)
	s.groupSums.grow(1)
	return func(v *column.Vector) (*column.Vector, error) {
		out, group0 := column.New(s.resultType, v.Len), []int32{0}
		for i := range v.Len {
			s.groupSums.add(group0, v, i, 1)
			if !s.groupSums.appendSum(out, 0) {
				return nil, s.newOverflowError(i)
			}
		}
		return out, nil
	}
}
