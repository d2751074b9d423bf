package exec

import (
	"edk/internal/column"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// runPartitioned hash-partitions the inputs to disk by their group keys, and runs
// op on each partition with a memory pool of its own. op's inputs are
// rewindable, and in key order only within each group.
func (c *Context) runPartitioned(inputs []column.BatchStream, groups [][]*logical.Expr, op operator) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		keyed := make([]spill.Input, len(inputs))
		for i, rows := range inputs {
			keyed[i] = spill.Input{Rows: rows, GroupKeys: func(b *column.Batch) ([]*column.Vector, error) { return c.EvaluateVectors(groups[i], b) }}
		}
		partitions, err := c.spill.Partition(c.job, keyed...)
		if err != nil {
			return err
		}
		reservation, blockSize := spill.ReserveBlock(c.job)
		defer reservation.Release()
		partial := c.withoutSharing()
		partial.job, partial.saveState = c.job.WithPool(spill.NewBlockPool(blockSize)), nil
		for streams := range partitions.Split(blockSize) {
			if !emit(op(partial, streams)) {
				break
			}
		}
		return nil
	})
}
