package window

import (
	"errors"

	"edk/internal/aggregate"
	"edk/internal/column"
)

// maxRepeatedBytes limits the size of the lists, maps and long strings that an aggregate repeats on the rows of its
// partitions. For collect and stringAgg, that size is quadratic in the row count.
const maxRepeatedBytes = 1 << 30

// minRepeatedStringBytes is the length from which a string counts toward maxRepeatedBytes.
const minRepeatedStringBytes = 1 << 16

// bindAggregate binds a function that gives every row the aggregate of its entire partition.
func bindAggregate(c call) (*Function, error) {
	f, err := aggregate.Bind(c.name, c.args)
	if err != nil {
		return nil, err
	}
	return &Function{Type: f.Type, Aggregate: f, apply: func(w Frame, args []*column.Vector) (*column.Vector, error) {
		groups, n := make([]int32, w.Len), 0
		for from, to := range w.partitions() {
			for i := from; i < to; i++ {
				groups[i] = int32(n)
			}
			n++
		}
		if w.Len == 0 {
			return column.New(f.Type, 0), nil
		}
		accumulator := f.New()
		accumulator.Add(groups, n, args)
		results, err := accumulator.Result(n)
		if err == nil {
			err = CheckRepeats(w.Starts, results)
		}
		if err != nil {
			return nil, remapErrorRow(err, w.Starts)
		}
		return results.Take(groups), nil
	}}, nil
}

// CheckRepeats returns an error if results, which has one value for each partition, holds values that
// are too large to repeat on every row.
func CheckRepeats(starts []int32, results *column.Vector) error {
	var size int64
	for p := 0; p < results.Len && (results.Type.Kind.Nested() || results.Type.Kind == column.String); p++ {
		if results.Type.Kind == column.String && len(results.Text(p)) < minRepeatedStringBytes {
			continue
		}
		rows := int64(starts[p+1] - starts[p])
		if size += results.Slice(p, p+1).Size() * (rows - 1); size > maxRepeatedBytes {
			return &column.RowError{Row: p, Err: errors.New(
				"repeating the result on every row of its partition takes more than 1 GB; use smaller partitions, or an aggregate stage")}
		}
	}
	return nil
}
