package exec

import (
	"cmp"
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// zipFields appends to each row of rows the fields of the row at the same position in added. It keeps the batches of rows.
func (c *Context) zipFields(rows, added column.BatchStream) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		reader := c.newBatchReader(added)
		defer reader.close()
		for b, err := range parallel.RunOrdered(c.job, rows) {
			if err != nil {
				return err
			}
			if b.Len == 0 {
				continue
			}
			next, err := reader.readRows(b.Len)
			if err != nil || !emit(withFields(b, slices.Concat(b.Fields, next.Fields))) {
				return err
			}
		}
		return nil
	})
}

// readRows returns the next rowCount rows, which must be positive.
func (r *batchReader) readRows(rowCount int) (*column.Batch, error) {
	var parts []*column.Batch
	for rowCount > 0 {
		b, err := r.read()
		if b == nil {
			return nil, cmp.Or(err, errors.New("internal error: a stream has fewer rows than its counterpart"))
		}
		if b.Len > rowCount {
			r.unread(b.Slice(rowCount, b.Len))
			b = b.Slice(0, rowCount)
		}
		parts, rowCount = append(parts, b), rowCount-b.Len
	}
	return column.ChainBatches(parts...), nil
}
