package exec

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

func newUnion(n *logical.Node, op *logical.Union) operator {
	required := n.RequiredFields()
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		streams := slices.Clone(inputs)
		for i, input := range op.Inputs {
			if op.Renumber {
				streams[i] = c.keyByPosition(streams[i], op.PartitionParts, 0)
			}
			index, label := column.OfInts(column.Int, int64(i)), column.OfStrings(input.Label)
			streams[i] = mapBatches(streams[i], func(b *column.Batch) (*column.Batch, error) {
				key, err := c.evaluateColumns(input.Key, b)
				if err != nil {
					return nil, err
				}
				key = slices.Insert(key, op.PartitionParts, index.Repeat(0, b.Len).Column())
				fields, err := c.evaluateRequired(input.Fields, required, b)
				if err != nil {
					return nil, err
				}
				return &column.Batch{Len: b.Len, Key: key, Fields: append(fields, label.Repeat(0, b.Len).Column())}, nil
			})
		}
		// A pruned field may have been evaluated for some inputs, but must be pruned in every batch.
		stream := keepFields(column.ConcatStreams(streams...), len(n.Schema.Fields), required)
		if op.PartitionParts > 0 {
			return c.sortIntoChunks(stream, op.PartitionParts)
		}
		return stream
	}
}
