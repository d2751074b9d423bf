package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newBroadcast(n *logical.Node) operator {
	inMemory := func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return newSequentialStream(func(emit func(*column.Batch) bool) error {
			rows, err := column.Collect(c.job, n.Inputs[1].Schema, inputs[1])
			if err != nil {
				return err
			}
			partitions, err := column.Collect(c.job, n.Inputs[0].Schema, inputs[0])
			for index, total := 0, partitions.Len*rows.Len; err == nil && index < total; {
				var partitionRows, copies []int32
				for ; index < total && len(copies) < c.job.ChunkRows; index++ {
					partitionRows, copies = append(partitionRows, int32(index/rows.Len)), append(copies, int32(index%rows.Len))
				}
				b := rows.Take(copies)
				if !emit(withKey(b, slices.Concat(partitions.Take(partitionRows).Key, b.Key))) {
					break
				}
			}
			return err
		})
	}
	buffer := inputBuffer{node: n, input: 1, fields: n.InputFields(1), rowOverhead: indexOverhead}
	rescanPerPartition := func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return newCompositeStream(func(emit func(column.BatchStream) bool) error {
			for partitions, err := range parallel.RunOrdered(c.job, inputs[0]) {
				if err != nil {
					return err
				}
				for row := range partitions.Len {
					if !emit(buffer.runByBlocks(inMemory)(c, withItem(inputs, 0, column.NewStream(partitions.Slice(row, row+1))))) {
						return nil
					}
				}
			}
			return nil
		})
	}
	return buffer.withSpillFallback(inMemory, rescanPerPartition)
}
