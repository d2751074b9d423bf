package exec

import (
	"cmp"
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// A batchReader pulls a stream's batches one at a time.
type batchReader struct {
	next     func() (*column.Batch, error, bool)
	close    func()
	pushback []*column.Batch
}

func (c *Context) newBatchReader(stream column.BatchStream) *batchReader {
	next, stop := iter.Pull2(parallel.RunOrdered(c.job, stream))
	return &batchReader{next: next, close: stop}
}

// read returns the next batch, or nil at the end.
func (r *batchReader) read() (*column.Batch, error) {
	if len(r.pushback) > 0 {
		b := r.pushback[0]
		r.pushback[0], r.pushback = nil, r.pushback[1:]
		return b, nil
	}
	b, err, _ := r.next()
	if err != nil {
		return nil, err
	}
	return b, nil
}

// unread makes batches the next ones that read returns.
func (r *batchReader) unread(batches ...*column.Batch) {
	r.pushback = slices.Concat(batches, r.pushback)
}

// readWhile returns a stream, valid for one pass, of the next rows. countRows
// says how many of a batch's rows belong to it, and it ends when that is not all.
func (r *batchReader) readWhile(countRows func(*column.Batch) (int, error)) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		for {
			b, err := r.read()
			if b == nil {
				return err
			}
			count, err := countRows(b)
			if err != nil {
				return err
			}
			if count < b.Len {
				r.unread(b.Slice(count, b.Len))
			}
			if count > 0 && !emit(b.Slice(0, count)) || count < b.Len {
				return nil
			}
		}
	})
}

// readRest returns a stream, valid for one pass, of the remaining rows.
func (r *batchReader) readRest() column.BatchStream {
	return r.readWhile(func(b *column.Batch) (int, error) { return b.Len, nil })
}

// A block is consecutive batches that are not empty.
type block struct {
	batches []*column.Batch
	size    int64
	isLast  bool // the stream ended before the block was full
}

// readBlock reads batches until fits rejects their size, which counts rowOverhead bytes for each row.
func (r *batchReader) readBlock(rowOverhead int64, fits func(size int64) bool) (result block, _ error) {
	counted := map[*column.Column]bool{}
	for {
		b, err := r.read()
		if b == nil {
			result.isLast = true
			return result, err
		}
		if b.Len == 0 {
			continue
		}
		result.batches = append(result.batches, b)
		result.size += rowOverhead*int64(b.Len) + b.RetainedBytes(counted)
		if !fits(result.size) {
			return result, nil
		}
	}
}

// isAtMost returns the fits for blocks of a fixed size.
func isAtMost(limit int64) func(int64) bool {
	return func(size int64) bool { return size <= limit }
}

// countRowsBefore returns a function that counts the rows of a sorted batch whose
// first keyParts key parts are less than those of b's last row or, with inclusive, equal.
func countRowsBefore(b *column.Batch, keyParts int, inclusive bool) func(*column.Batch) (int, error) {
	bound, boundErr := column.Vectors(b.Key[:keyParts])
	return func(other *column.Batch) (int, error) {
		key, err := column.Vectors(other.Key[:keyParts])
		if err = cmp.Or(boundErr, err); err != nil {
			return 0, err
		}
		return column.Gallop(0, other.Len, func(row int) bool {
			order := column.CompareRows(key, row, bound, b.Len-1)
			return order > 0 || order == 0 && !inclusive
		}), nil
	}
}
