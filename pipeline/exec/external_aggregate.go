package exec

import (
	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/parallel"
)

// aggregateExternally computes f without keeping its values in memory. The fields of
// rows are its arguments, and their key, if there are several groups, is a group id.
func (c *Context) aggregateExternally(f *aggregate.Function, groupCount int, rows column.BatchStream) (*column.Vector, error) {
	sorted := f.NewSorted(groupCount)
	if sorted == nil {
		accumulator := f.New()
		err := c.forEachArguments(rows, func(_ *column.Batch, ids []int32, args []*column.Vector) bool {
			accumulator.Add(ids, groupCount, args)
			return true
		})
		if err != nil {
			return nil, err
		}
		return accumulator.Result(groupCount)
	}
	keyedByValue := newSequentialStream(func(emit func(*column.Batch) bool) error {
		return c.forEachArguments(rows, func(b *column.Batch, ids []int32, args []*column.Vector) bool {
			payload := sorted.Count(ids, args[0])
			return emit(&column.Batch{Len: b.Len, Key: withItem(b.Key, len(b.Key), b.Fields[0]), Fields: column.Columns(payload...)})
		})
	})
	idParts := min(groupCount-1, 1)
	inOrder := parallel.Map(c.spill.Sort(c.job, keyedByValue, idParts+1, nil), func(b *column.Batch) (*column.Batch, error) {
		return &column.Batch{Len: b.Len, Key: b.Key[:idParts], Fields: b.All()[idParts:]}, nil
	})
	err := c.forEachArguments(inOrder, func(_ *column.Batch, ids []int32, args []*column.Vector) bool {
		sorted.Add(ids, args)
		return true
	})
	return sorted.Result(), err
}

// forEachArguments gives use each batch's group ids and arguments, until it returns false.
func (c *Context) forEachArguments(rows column.BatchStream, use func(b *column.Batch, ids []int32, args []*column.Vector) bool) error {
	loaded := parallel.Map(rows, func(b *column.Batch) (evaluatedBatch, error) {
		values, err := column.Vectors(b.All())
		return evaluatedBatch{b, values}, err
	})
	for b, err := range parallel.RunOrdered(c.job, loaded) {
		if err != nil {
			return err
		}
		ids := make([]int32, b.Len)
		if len(b.Key) > 0 {
			ids = convertInts[int32](b.values[0].Ints)
		}
		if !use(b.Batch, ids, b.values[len(b.Key):]) {
			break
		}
	}
	return nil
}

func convertInts[To, From int32 | int64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
