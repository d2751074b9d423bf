package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newDistinct(n *logical.Node, op *logical.Distinct) operator {
	buffer := inputBuffer{node: n, fields: logical.NewFieldSet(logical.ListFields(op.Exprs()...)), rowOverhead: indexOverhead}
	inMemory := newDistinctOn(op)
	external := applyByRowID(len(n.Schema.Fields), buffer.fields, buffer.runByGroups(inMemory, buffer.runTwoPhase(inMemory)),
		func(b *column.Batch, isKept func(int) bool) *column.Batch {
			return b.Take(buildSelection(b.Len, isKept))
		})
	return buffer.withSpillFallback(inMemory, external)
}

// runTwoPhase runs a distinctOn on each block, and then on the rows that those keep. It suits few groups of any size.
func (b inputBuffer) runTwoPhase(distinctOn operator) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		candidates := parallel.Map(b.runByBlocks(distinctOn)(c, inputs), func(batch *column.Batch) (*column.Batch, error) {
			batch, _, err := batch.Load() // so that the dropped rows are not retained
			return batch, err
		})
		return distinctOn(c, []column.BatchStream{candidates})
	}
}

// newDistinctOn returns the in-memory operator. It reads only its last input.
func newDistinctOn(op *logical.Distinct) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			m, err := c.materialize(inputs[len(inputs)-1], op.Exprs())
			if err != nil {
				return nil, err
			}
			groupIDs, keptRows := column.NewGroupTable().Add(m.values[:len(op.GroupBy)], m.rowCount)
			if order := m.values[len(op.GroupBy):]; op.KeepLast || len(order) > 0 {
				for row, group := range groupIDs {
					if isLater := column.CompareBy(order, row, order, int(keptRows[group]), op.Order.Desc) >= 0; isLater == op.KeepLast {
						keptRows[group] = int32(row)
					}
				}
			}
			var kept column.Bitmap
			for _, row := range keptRows {
				kept.Set(int(row))
			}
			return drainBatches(m.batches, func(b *column.Batch, offset int) *column.Batch {
				return b.Take(buildSelection(b.Len, func(row int) bool { return kept.Has(offset + row) }))
			}), nil
		})
	}
}
