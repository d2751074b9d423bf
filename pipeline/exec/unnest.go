package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

func newUnnest(n *logical.Node, op *logical.Unnest) operator {
	input := n.Inputs[0]
	indexKey := n.Schema.Key[len(input.Schema.Key):]
	return newMapOperator(func(c *Context, b *column.Batch) (*column.Batch, error) {
		frame, err := newFrame(input, b)
		if err != nil {
			return nil, err
		}
		collections, err := c.evaluateVector(op.Collection, frame)
		if err != nil {
			return nil, err
		}
		parents, items, indexes := listElements(collections, op.KeepEmpty)
		if op.Collection.Uncast().Type.Kind == column.Null {
			indexes = column.Nulls(column.Type{}, len(parents))
		}
		rows, err := c.applyAssignments(op.Assignments, expr.Frame{Batch: frame.Batch.Take(parents), Variables: column.Columns(items, indexes)})
		if err != nil {
			return nil, err
		}
		return withKey(rows, slices.Concat(rows.Key, splitKey(indexes, len(indexKey)))), nil
	})
}

// listElements returns, for each element of a list or map vector, its row, its value and its index.
func listElements(v *column.Vector, keepEmpty bool) (parents []int32, items, indexes *column.Vector) {
	count := int(v.Offsets[v.Len] - v.Offsets[0])
	parents, indexes = make([]int32, 0, count), column.New(column.Int.Type(), count)
	children := make([]int32, 0, count)
	for row := range v.Len {
		from, to := v.Range(row)
		if v.IsNull(row) {
			to = from
		}
		for i := from; i < to; i++ {
			parents, children = append(parents, int32(row)), append(children, int32(i))
			indexes.AppendInt(int64(i - from))
		}
		if from == to && keepEmpty {
			parents, children = append(parents, int32(row)), append(children, -1)
			indexes.AppendNull()
		}
	}
	if v.Type.Kind == column.Map {
		indexes = v.Children[0].Take(children)
	}
	return parents, v.Children[len(v.Children)-1].Take(children), indexes
}

// splitKey returns the partCount parts of keys, which expressions hold as structs or lists if there are several.
func splitKey(keys *column.Vector, partCount int) (parts []*column.Column) {
	for part := range partCount {
		values := keys
		switch keys.Type.Kind {
		case column.Struct:
			values = keys.Field(part)
		case column.List:
			rows := make([]int32, keys.Len)
			for i := range rows {
				if rows[i] = -1; !keys.IsNull(i) {
					rows[i] = int32(keys.Offsets[i]) + int32(part)
				}
			}
			values = keys.Children[0].Take(rows)
		}
		parts = append(parts, values.Column())
	}
	return parts
}
