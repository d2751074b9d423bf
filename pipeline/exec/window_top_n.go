package exec

import (
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// dropBeyondTopN drops most of the rows that cannot be among the first op.TopN of their partition.
// Every pass over the result drops the same rows, so its memory limit does not depend on the pool.
func (c *Context) dropBeyondTopN(op *logical.Window, rows column.BatchStream) column.BatchStream {
	by, desc := op.Order.GetFirstValueKey()
	return func(yield func(column.Task) bool) {
		partitions, thresholds := column.NewGroupTable(), aggregate.NewTopNThresholds(op.TopN, desc)
		reservation := c.job.Pool.NewReservation()
		defer reservation.Release()
		for b, err := range c.evaluateStream(rows, append(slices.Clone(op.PartitionBy), by)) {
			if err != nil {
				yield(parallel.Failed[*column.Batch](err))
				return
			}
			if size := partitions.Size() + thresholds.Size(); size <= c.job.Memory/16 {
				reservation.Resize(size)
				ids, _ := partitions.Add(b.values[:len(op.PartitionBy)], b.Len)
				b.Batch = b.Take(thresholds.Filter(ids, partitions.Len(), b.values[len(op.PartitionBy)]))
			}
			if !yield(parallel.Done(b.Batch)) {
				return
			}
		}
	}
}
