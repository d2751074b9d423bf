// Package arrow reads and writes Arrow IPC files and streams.
package arrow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

func newCorruptionError(what string) error { return fmt.Errorf("the Arrow file is corrupt: %s", what) }

// recoverCorruption stands in for the checks that arrow-go leaves to Go's bounds checking.
func recoverCorruption(err *error) {
	switch r := recover().(type) {
	case nil:
	case runtime.Error:
		*err = newCorruptionError("it points outside itself")
	default:
		*err = wrapReadError(fmt.Errorf("%v", r))
	}
}

func wrapReadError(err error) error {
	if errors.Is(err, errExpansionLimit) {
		return errExpansionLimit
	}
	return fmt.Errorf("the Arrow file is corrupt or unsupported: %w", err)
}

// Read is a format.Reader. Record batches are loaded whole, a few at a time.
func Read(job *parallel.Job, input *format.File, options *format.Options) format.Splits {
	return func(yield func(parallel.Task[format.Split]) bool) {
		if err := yieldSplits(input, &converter{options: &options.Options}, max(job.Memory, minBatchLimit), yield); err != nil {
			yield(parallel.Failed[format.Split](err))
		}
	}
}

// A batchLoader gives a record batch. It may be called on any goroutine.
type batchLoader func() (arrow.RecordBatch, error)

// minBatchLimit is the size of record batch that any budget allows.
const minBatchLimit = 16 << 20

func yieldSplits(input *format.File, c *converter, limit int64, yield func(parallel.Task[format.Split]) bool) error {
	data, err := input.Section()
	if err != nil {
		return err
	}
	s, err := validateMetadata(data)
	if err != nil {
		return err
	}
	schema, next, err := s.open()
	if err != nil {
		return err
	}
	before := int64(0)
	for i, b := range s.batches {
		if b.bytes > limit {
			return fmt.Errorf("a record batch of %d MB must be held whole, which is over the memory budget; raise --memory, or write the file in smaller batches", b.bytes>>20)
		}
		if !c.yieldSlices(next(i), b, before, yield) {
			return nil
		}
		before += b.rows
	}
	if before == 0 {
		yield(func() (format.Split, error) { return c.newSplit(loadEmptyBatch(schema), 0, 0, 1) })
	}
	return nil
}

// yieldSlices divides a record batch, which follows rowsBefore rows, into splits. It reports whether yield needs more.
func (c *converter) yieldSlices(batch batchLoader, size extent, rowsBefore int64, yield func(parallel.Task[format.Split]) bool) bool {
	const slabBytes, slabRows = 2 << 20, 1 << 16
	step := min(max(slabBytes*size.rows/max(size.bytes, 1), 1), slabRows)
	for from := int64(0); from < size.rows; from += step {
		first, to := rowsBefore+from+1, min(from+step, size.rows)
		if !yield(func() (format.Split, error) { return c.newSplit(batch, from, to, first) }) {
			return false
		}
	}
	return true
}

// open returns the schema, and a function to call for each record batch in turn.
func (s *metadataValidator) open() (schema *arrow.Schema, next func(i int) batchLoader, err error) {
	defer recoverCorruption(&err)
	data, mem := io.NewSectionReader(s.data, 0, s.data.Size()), &allocator{}
	mem.left.Store(max(minExpansion, maxRatio*data.Size()))
	options := []ipc.Option{ipc.WithAllocator(mem), ipc.WithBodySizeLimit(data.Size())}
	if s.isFile {
		r, err := ipc.NewFileReader(data, options...)
		if err != nil {
			return nil, nil, wrapReadError(err)
		}
		return r.Schema(), func(i int) batchLoader {
			return sync.OnceValues(func() (arrow.RecordBatch, error) { return r.RecordBatchAt(i) })
		}, nil
	}
	r, err := ipc.NewReader(data, options...)
	if err != nil {
		return nil, nil, wrapReadError(err)
	}
	return r.Schema(), func(int) batchLoader {
		if !r.Next() {
			return batchLoader(parallel.Failed[arrow.RecordBatch](cmp.Or(r.Err(), io.ErrUnexpectedEOF)))
		}
		r.RecordBatch().Retain()
		return batchLoader(parallel.Done(r.RecordBatch()))
	}, nil
}

func loadEmptyBatch(schema *arrow.Schema) batchLoader {
	return func() (arrow.RecordBatch, error) {
		return array.NewRecordBuilder(memory.DefaultAllocator, schema).NewRecordBatch(), nil
	}
}

func (c *converter) newSplit(batch batchLoader, from, to, first int64) (_ format.Split, err error) {
	defer recoverCorruption(&err)
	b, err := batch()
	if err != nil {
		return nil, wrapReadError(err)
	}
	split := &format.TypedSplit{Len: int(to - from), Lines: format.Lines{First: first}}
	for i, a := range b.Columns() {
		name := b.ColumnName(i)
		v, err := c.convert(array.NewSlice(a, from, to))
		if failed, ok := errors.AsType[*column.RowError](err); ok {
			return nil, format.Errorf(first+int64(failed.Row), "field %q: %w", name, failed.Err)
		} else if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
		split.Fields, split.Columns = append(split.Fields, column.Field{Name: name, Type: v.Type}), append(split.Columns, v.Column())
	}
	return split, typeconv.CheckDistinctNames(split.Fields)
}

// Compressed buffers may grow to this many times the file, or this many bytes if that is more.
const maxRatio, minExpansion, maxBuffer = 1000, 1 << 30, 4 << 30

var errExpansionLimit = fmt.Errorf("the Arrow file expands to more than %d times its size, or has a buffer of over %d GB; "+
	"if it is not corrupt, write it in smaller batches or without compression", maxRatio, maxBuffer>>30)

// An allocator leaves freeing to the garbage collector, and rejects a decompression bomb.
type allocator struct{ left atomic.Int64 }

func (a *allocator) Allocate(size int) []byte {
	if size > maxBuffer || a.left.Add(-int64(size)) < 0 {
		panic(errExpansionLimit) // which arrow-go returns as an error
	}
	return make([]byte, size)
}

func (a *allocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}

func (a *allocator) Free([]byte) {}

// DurationUnits reads a schema message, and returns for each field that is not
// nested, depth first, its unit if it is a duration or else 0. It returns nil
// if the message cannot be read.
func DurationUnits(message []byte) (units []time.Duration) {
	s := &metadataValidator{data: io.NewSectionReader(bytes.NewReader(message), 0, int64(len(message))), views: map[int64]int{}}
	if _, err := s.validateMessage(0); err != nil {
		return nil
	}
	schema, _, err := s.open()
	if err != nil {
		return nil
	}
	var visit func(arrow.DataType)
	visit = func(t arrow.DataType) {
		switch t := t.(type) {
		case *arrow.DurationType:
			units = append(units, t.Unit.Multiplier())
		case *arrow.DictionaryType:
			visit(t.ValueType)
		case arrow.NestedType:
			for _, f := range t.Fields() {
				visit(f.Type)
			}
		default:
			units = append(units, 0)
		}
	}
	for _, f := range schema.Fields() {
		visit(f.Type)
	}
	return units
}
