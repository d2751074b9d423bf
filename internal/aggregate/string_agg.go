package aggregate

import (
	"errors"

	"edk/internal/column"
)

// maxJoinedBytes keeps the results of stringAgg within what a vector's offsets can address.
const maxJoinedBytes = 2 << 30

// A stringAggAccumulator joins each group's collected strings.
type stringAggAccumulator struct {
	collectAccumulator

	separator []byte
}

func bindStringAgg(args []Arg) (*Function, error) {
	separator := []byte(",")
	if len(args) > 1 {
		separator = args[1].Constant.Text(0)
	}
	return &Function{column.String.Type(), func() Accumulator {
		return &stringAggAccumulator{collectAccumulator{resultType: column.ListOf(args[0].Type)}, separator}
	}}, nil
}

func (s *stringAggAccumulator) Merge(other Accumulator, groups []int32, n int) {
	s.collectAccumulator.Merge(&other.(*stringAggAccumulator).collectAccumulator, groups, n)
}

func (s *stringAggAccumulator) Result(n int) (*column.Vector, error) {
	lists, err := s.collectAccumulator.Result(n)
	if err != nil {
		return nil, err
	}
	items, size := lists.Children[0], 0
	for g := range n {
		for i, to := lists.Range(g); i < to; i++ {
			size += len(items.Text(i)) + len(s.separator)
		}
		if size > maxJoinedBytes {
			return nil, &column.RowError{Row: g, Err: errors.New("the results of stringAgg take more than 2 GB together; keep the values as rows")}
		}
	}
	out := column.New(column.String.Type(), n)
	out.Bytes = make([]byte, 0, size)
	for g := range n {
		from, to := lists.Range(g)
		if from == to {
			out.AppendNull()
			continue
		}
		for i := from; i < to-1; i++ {
			out.Bytes = append(append(out.Bytes, items.Text(i)...), s.separator...)
		}
		out.AppendText(items.Text(to - 1))
	}
	return out, nil
}
