package exec

import (
	"cmp"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newRekey(n *logical.Node, op *logical.Rekey) operator {
	width := len(n.Schema.Fields)
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		duplicateError := func(pair *column.Batch) error {
			oldKey := pair.Fields[width:]
			return op.Pos.Errorf("%s: %s is %s for two rows, those with keys %s and %s", c.plan.Owner, cmp.Or(op.Property, "output_key"),
				formatKey(pair.Key, 0), formatKey(oldKey, 0), formatKey(oldKey, 1)).
				Hintf("add a part that tells them apart, or keep one with distinct first")
		}
		sorted := c.spill.Sort(c.job, pruneFields(c.mapKey(inputs[0], op.Key, moveOldKeyToFields), n), len(op.Key), nil)
		return column.Rechunk(c.job, truncateFields(c.deduplicate(sorted, rejectDuplicates, duplicateError), width))
	}
}

// moveOldKeyToFields gives b a new key, and keeps the old one after the fields for error messages.
func moveOldKeyToFields(b *column.Batch, key []*column.Column) *column.Batch {
	return &column.Batch{Len: b.Len, Key: key, Fields: slices.Concat(b.Fields, b.Key)}
}

// Which of the rows with one key is kept. These are the values of on_duplicate.
const (
	rejectDuplicates = "error"
	keepFirst        = "first"
	keepLast         = "last"
)

// deduplicate leaves one row for each key of a sorted stream, or fails with
// duplicateError of the first two rows that share one.
func (c *Context) deduplicate(sorted column.BatchStream, keep string, duplicateError func(pair *column.Batch) error) column.BatchStream {
	withinBatch := func(b *column.Batch) (*column.Batch, error) {
		key, err := column.Vectors(b.Key)
		if err != nil {
			return nil, err
		}
		if _, strictly := column.Sorted(key, b.Len); strictly {
			return b, nil
		}
		repeats := func(row int) bool { return 0 < row && row < b.Len && column.CompareRows(key, row-1, key, row) == 0 }
		switch keep {
		case keepFirst:
			return b.Take(buildSelection(b.Len, func(row int) bool { return !repeats(row) })), nil
		case keepLast:
			return b.Take(buildSelection(b.Len, func(row int) bool { return !repeats(row + 1) })), nil
		}
		second := int(buildSelection(b.Len, repeats)[0])
		return b.Slice(0, second), duplicateError(b.Slice(second-1, second+1))
	}
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		var pending *column.Batch // waits until the next batch shows whether its last key repeats
		for b, inputErr := range parallel.RunOrdered(c.job, parallel.Map(sorted, withinBatch)) {
			if b != nil && b.Len > 0 && pending != nil {
				last, first := withFields(pending, nil).Slice(pending.Len-1, pending.Len), withFields(b, nil).Slice(0, 1)
				key, err := column.Vectors(column.ChainBatches(last, first).Key)
				switch {
				case err != nil:
					return err
				case column.CompareRows(key, 0, key, 1) != 0:
				case keep == keepFirst:
					b = b.Slice(1, b.Len)
				case keep == keepLast:
					pending = pending.Slice(0, pending.Len-1)
				default:
					return duplicateError(column.ChainBatches(pending.Slice(pending.Len-1, pending.Len), b.Slice(0, 1)))
				}
			}
			if inputErr != nil {
				return inputErr
			}
			if b.Len > 0 {
				if pending != nil && !emit(pending) {
					return nil
				}
				pending = b
			}
		}
		if pending != nil {
			emit(pending)
		}
		return nil
	})
}
