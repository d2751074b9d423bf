package exec

import (
	"edk/internal/column"
	"edk/pipeline/logical"
)

func newRange(op *logical.Range) operator {
	return func(c *Context, _ []column.BatchStream) column.BatchStream {
		return func(yield func(column.Task) bool) {
			for from := 0; from < op.Count; from += c.job.ChunkRows {
				generate := func() (*column.Batch, error) {
					positions := column.Sequence(int64(from), min(c.job.ChunkRows, op.Count-from))
					values := make([]int64, positions.Len)
					for i, position := range positions.Ints {
						values[i] = op.Start + position*op.Step
					}
					return &column.Batch{Len: positions.Len, Key: column.Columns(positions), Fields: column.Columns(column.OfInts(column.Int, values...))}, nil
				}
				if !yield(generate) {
					return
				}
			}
		}
	}
}
