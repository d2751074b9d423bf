package exec

import (
	"slices"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newExpand(n *logical.Node, op *logical.Expand) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		copies := mapBatches(keepInputFields(inputs[0], n, 0), func(b *column.Batch) ([]*column.Batch, error) {
			keys, err := c.evaluateColumns(op.Keys, b)
			if err != nil {
				return nil, err
			}
			return copyForEachSet(b, keys, op.Sets), nil
		})
		if !op.Unordered {
			return parallel.Map(copies, func(copies []*column.Batch) (*column.Batch, error) { return interleaveRows(copies), nil })
		}
		return func(yield func(column.Task) bool) {
			for task := range copies {
				getCopies := sync.OnceValues(task)
				for set := range op.Sets {
					getCopy := func() (*column.Batch, error) {
						batches, err := getCopies()
						if batches == nil {
							return nil, err
						}
						return batches[set], err
					}
					if !yield(getCopy) {
						return
					}
				}
			}
		}
	}
}

// copyForEachSet returns b's rows for each grouping set. They share b's columns.
func copyForEachSet(b *column.Batch, keys []*column.Column, sets [][]int) (copies []*column.Batch) {
	for i, set := range sets {
		fields := slices.Clone(b.Fields)
		for index, key := range keys {
			if !slices.Contains(set, index) {
				key = column.Nulls(key.Type, b.Len).Column()
			}
			fields = append(fields, key)
		}
		setIndex := column.OfInts(column.Int, int64(i)).Repeat(0, b.Len).Column()
		copies = append(copies, &column.Batch{Len: b.Len, Key: append(slices.Clone(b.Key), setIndex), Fields: append(fields, setIndex)})
	}
	return copies
}

// interleaveRows returns the first row of each of batches, then the second of each, and so on. They have equal lengths.
func interleaveRows(batches []*column.Batch) *column.Batch {
	rowCount := batches[0].Len
	rows := make([]int32, rowCount*len(batches))
	for i := range rows {
		rows[i] = int32(i%len(batches)*rowCount + i/len(batches))
	}
	return column.ChainBatches(batches...).Take(rows)
}
