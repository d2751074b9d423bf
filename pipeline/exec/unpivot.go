package exec

import (
	"edk/internal/column"
	"edk/pipeline/logical"
)

func newUnpivot(n *logical.Node, op *logical.Unpivot) operator {
	names, valueType := column.OfStrings(op.Names...), n.Schema.Fields[len(n.Schema.Fields)-1].Type
	return newMapOperator(func(c *Context, b *column.Batch) (*column.Batch, error) {
		values, err := c.EvaluateVectors(op.Values, b)
		if err != nil {
			return nil, err
		}
		rowCount := b.Len * len(values)
		parents, nameRows, valueRows := make([]int32, 0, rowCount), make([]int32, 0, rowCount), make([]int32, 0, rowCount)
		for row := range b.Len {
			for i := range values {
				parents, nameRows, valueRows = append(parents, int32(row)), append(nameRows, int32(i)), append(valueRows, int32(i*b.Len+row))
			}
		}
		b = b.Take(parents)
		kept, err := c.evaluateColumns(op.Kept, b)
		if err != nil {
			return nil, err
		}
		name, value := names.Take(nameRows).Column(), column.Concat(valueType, values...).Take(valueRows).Column()
		return &column.Batch{Len: rowCount, Key: withItem(b.Key, len(b.Key), name), Fields: append(kept, name, value)}, nil
	})
}
