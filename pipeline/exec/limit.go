package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newLimit(op *logical.Limit) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		if op.PartitionParts > 0 {
			return c.mapWithPositions(inputs[0], op.PartitionParts, -int64(op.Offset), func(b *column.Batch, positions []int64) *column.Batch {
				return b.Take(buildSelection(b.Len, func(row int) bool { return 0 <= positions[row] && positions[row] < int64(op.Count) }))
			})
		}
		return newSequentialStream(func(emit func(*column.Batch) bool) error {
			skip, remaining := op.Offset, op.Count
			if remaining == 0 && op.StopEarly {
				return nil
			}
			for b, err := range parallel.RunOrdered(c.job, inputs[0]) {
				if err != nil {
					return err
				}
				from := min(skip, b.Len)
				count := min(remaining, b.Len-from)
				skip, remaining = skip-from, remaining-count
				if count > 0 && !emit(b.Slice(from, from+count)) || remaining == 0 && op.StopEarly {
					break
				}
			}
			return nil
		})
	}
}
