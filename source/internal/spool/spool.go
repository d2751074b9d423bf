// Package spool keeps a query's rows in a temporary file, as untyped cells, so that
// they can be read more than once, and after their types are known.
package spool

import (
	"encoding/binary"
	"fmt"
	"sync"

	"edk/internal/column"
	"edk/internal/fsutil"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

// Rows are written in splits, column by column. A cell follows its length plus one; 0 is a null.
type Rows struct {
	// Fields is set by Splits and Stream.
	Fields []column.Field
	// DeleteCount is the number of leading rows that delete their key. It must be set before Splits or Stream.
	DeleteCount int

	file          *fsutil.TempFile
	size          int64
	columns       [][]byte // of the split being filled
	rowCount      int
	bufferedBytes int

	mutex     sync.Mutex // guards the rest
	progress  sync.Cond
	splits    []split
	isFilling bool
	err       error
}

type split struct {
	rowCount int
	offsets  []int64 // where each column starts, and the last ends
}

// A Parser appends a cell of the given field to a vector.
type Parser func(field int, into *column.Vector, cell []byte) error

// New returns an empty spool.
func New(job *parallel.Job) (*Rows, error) {
	file, err := fsutil.CreateTemp(job.TempDir)
	r := &Rows{file: file}
	r.progress.L = &r.mutex
	return r, err
}

// Close frees the rows, once they have all arrived.
func (r *Rows) Close() {
	_ = r.Wait() // the splits report the error
	r.file.Close()
}

// Add appends a row, in which a nil cell is a null.
func (r *Rows) Add(cells [][]byte) error {
	const splitRows, splitBytes = 1 << 14, 2 << 20
	if r.columns == nil {
		r.columns = make([][]byte, len(cells))
	}
	for i, cell := range cells {
		if cell == nil {
			r.columns[i] = append(r.columns[i], 0)
		} else {
			r.columns[i] = append(binary.AppendUvarint(r.columns[i], uint64(len(cell))+1), cell...)
		}
		r.bufferedBytes += len(cell) + 1
	}
	if r.rowCount++; r.rowCount == splitRows || r.bufferedBytes >= splitBytes {
		return r.flush()
	}
	return nil
}

func (r *Rows) flush() error {
	s := split{r.rowCount, []int64{r.size}}
	for i, c := range r.columns {
		if _, err := r.file.Write(c); err != nil {
			return fmt.Errorf("writing the query's rows to a temporary file: %w", err)
		}
		r.size += int64(len(c))
		s.offsets, r.columns[i] = append(s.offsets, r.size), c[:0]
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.splits, r.rowCount, r.bufferedBytes = append(r.splits, s), 0, 0
	r.progress.Broadcast()
	return nil
}

// Splits ends the rows and returns them.
func (r *Rows) Splits(fields []column.Field, parse Parser) (format.Splits, error) {
	return r.Stream(fields, parse, func() error { return nil })
}

// Stream runs fill, which adds the remaining rows, in the background. It returns the splits as
// they arrive, followed by any error of fill. If Stream fails, fill is not called.
func (r *Rows) Stream(fields []column.Field, parse Parser, fill func() error) (format.Splits, error) {
	if err := typeconv.CheckDistinctNames(fields); err != nil {
		return nil, err
	}
	if r.columns == nil {
		r.columns = make([][]byte, len(fields))
	}
	r.Fields, r.isFilling = fields, true
	go func() {
		_, err := parallel.RecoverPanic(func() (struct{}, error) { return struct{}{}, fill() })
		if err == nil && (r.rowCount > 0 || len(r.splits) == 0) {
			err = r.flush()
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.isFilling, r.err = false, err
		r.progress.Broadcast()
	}()
	return func(yield func(parallel.Task[format.Split]) bool) {
		for index, offset := 0, 0; ; index++ {
			s, ok := r.waitForSplit(index)
			if !ok {
				break
			}
			if !yield(parallel.Done[format.Split](r.newTypedSplit(s, offset, parse))) {
				return
			}
			offset += s.rowCount
		}
		if err := r.Wait(); err != nil {
			yield(parallel.Failed[format.Split](err))
		}
	}, nil
}

// waitForSplit blocks until the split at index has arrived, or never will.
func (r *Rows) waitForSplit(index int) (s split, ok bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for r.isFilling && index >= len(r.splits) {
		r.progress.Wait()
	}
	if index >= len(r.splits) {
		return s, false
	}
	return r.splits[index], true
}

// Wait blocks until no row is being added in the background, and returns the error that ended the rows.
func (r *Rows) Wait() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for r.isFilling {
		r.progress.Wait()
	}
	return r.err
}

// newTypedSplit returns s, which follows offset rows.
func (r *Rows) newTypedSplit(s split, offset int, parse Parser) *format.TypedSplit {
	typed := &format.TypedSplit{Fields: r.Fields, Len: s.rowCount, Lines: format.Lines{First: int64(offset) + 1}}
	for i, f := range r.Fields {
		load := func() (*column.Vector, error) { return r.loadColumn(s, i, f.Type, parse) }
		typed.Columns = append(typed.Columns, column.Lazy(f.Type, s.rowCount, column.LoadFunc(load)))
	}
	for row := range min(r.DeleteCount-offset, s.rowCount) {
		typed.Deleted.Set(row)
	}
	return typed
}

func (r *Rows) loadColumn(s split, field int, t column.Type, parse Parser) (*column.Vector, error) {
	data := make([]byte, s.offsets[field+1]-s.offsets[field])
	if _, err := r.file.ReadAt(data, s.offsets[field]); err != nil {
		return nil, err
	}
	v := column.New(t, s.rowCount)
	for row := range s.rowCount {
		size, used := binary.Uvarint(data)
		if data = data[used:]; size == 0 {
			v.AppendNull()
			continue
		}
		if err := parse(field, v, data[:size-1]); err != nil {
			return nil, &column.RowError{Row: row, Err: fmt.Errorf("field %q: %w", r.Fields[field].Name, err)}
		}
		data = data[size-1:]
	}
	return v, nil
}

// FindMax returns the greatest value of a field when it is parsed as t, or nil if every value is null.
func (r *Rows) FindMax(field int, t column.Type, parse Parser) (maximum *column.Vector, _ error) {
	if err := r.Wait(); err != nil {
		return nil, err
	}
	for _, s := range r.splits {
		v, err := r.loadColumn(s, field, t, parse)
		if err != nil {
			return nil, err
		}
		best := -1
		for row := range v.Len {
			if !v.IsNull(row) && (best < 0 || column.Compare(v, row, v, best) > 0) {
				best = row
			}
		}
		if best >= 0 && (maximum == nil || column.Compare(v, best, maximum, 0) > 0) {
			maximum = v.Take([]int32{int32(best)})
		}
	}
	return maximum, nil
}
