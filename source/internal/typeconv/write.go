package typeconv

import (
	"fmt"
	"io"
	"iter"

	"edk/internal/column"
	"edk/internal/parallel"
)

// A Part is some rows to write.
type Part struct {
	Fields  []column.Field
	Vectors []*column.Vector
	Len     int
	Before  int64 // how many rows came earlier
}

// Errorf rejects the value at one of the part's rows and fields.
func (p *Part) Errorf(row, field int, format string, args ...any) error {
	return WrapRowError(p.Before, p.Fields[field].Name, &column.RowError{Row: row, Err: fmt.Errorf(format, args...)})
}

// Parts regroups a stream's fields into parts of a fixed number of rows, so that
// a file's layout does not depend on how the rows were batched. A part ends
// early where its rows are wide enough to threaten memory.
func Parts(job *parallel.Job, fields []column.Field, rows column.BatchStream, size int) iter.Seq[parallel.Task[*Part]] {
	const maxBytes = 32 << 20
	type loaded struct {
		*column.Batch

		size int64
	}
	load := func(b *column.Batch) (loaded, error) {
		b, size, err := (&column.Batch{Len: b.Len, Fields: b.Fields}).Load()
		return loaded{b, size}, err
	}
	return func(yield func(parallel.Task[*Part]) bool) {
		var held []*column.Batch
		var bytes int64
		next := &Part{Fields: fields}
		flush := func() bool {
			part, batch := next, column.ChainBatches(held...)
			held, bytes, next = nil, 0, &Part{Fields: fields, Before: part.Before + int64(part.Len)}
			return yield(func() (_ *Part, err error) {
				part.Vectors, err = column.Vectors(batch.Fields)
				return part, err
			})
		}
		for b, err := range parallel.RunOrdered(job, parallel.Map(rows, load)) {
			if err != nil {
				yield(parallel.Failed[*Part](err))
				return
			}
			for from := 0; from < b.Len; {
				n := min(size-next.Len, b.Len-from)
				held = append(held, b.Slice(from, from+n))
				from, next.Len, bytes = from+n, next.Len+n, bytes+b.size*int64(n)/int64(b.Len)
				if (next.Len == size || bytes > maxBytes) && !flush() {
					return
				}
			}
		}
		if next.Len > 0 {
			flush()
		}
	}
}

// Write encodes the rows on all cores and writes them in order.
func Write(w io.Writer, job *parallel.Job, fields []column.Field, rows column.BatchStream, encode func([]byte, *Part) ([]byte, error)) error {
	const cells = 1 << 15
	parts := Parts(job, fields, rows, cells/max(len(fields), 1)+1)
	encoded := parallel.Map(parts, func(p *Part) ([]byte, error) { return encode(make([]byte, 0, 16*p.Len*len(fields)), p) })
	return parallel.Each(job, encoded, func(data []byte) error {
		_, err := w.Write(data)
		return err
	})
}
