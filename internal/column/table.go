package column

import (
	"iter"

	"edk/internal/parallel"
)

// A BatchStream is batches in order. Ranging over it does the part of the work
// that must be serial; each task that it yields does the rest, on any core (see
// parallel.RunOrdered). A batch may be empty. A stream may be ranged over again.
type BatchStream = iter.Seq[Task]

// A Task makes one batch.
type Task = parallel.Task[*Batch]

// NewStream returns a stream of batches that already exist.
func NewStream(batches ...*Batch) BatchStream {
	return func(yield func(Task) bool) {
		for _, b := range batches {
			if !yield(parallel.Done(b)) {
				return
			}
		}
	}
}

// ConcatStreams returns the batches of each stream in turn.
func ConcatStreams(streams ...BatchStream) BatchStream {
	return func(yield func(Task) bool) {
		for _, stream := range streams {
			for task := range stream {
				if !yield(task) {
					return
				}
			}
		}
	}
}

// NewDeferredStream returns a stream that calls start each time it is ranged over.
func NewDeferredStream(start func() (BatchStream, error)) BatchStream {
	return func(yield func(Task) bool) {
		if stream, err := start(); err != nil {
			yield(parallel.Failed[*Batch](err))
		} else {
			stream(yield)
		}
	}
}

// Collect runs a stream and returns all its rows as one lazy batch.
func Collect(job *parallel.Job, s Schema, stream BatchStream) (*Batch, error) {
	parts := []*Batch{Empty(s)}
	err := parallel.Each(job, stream, func(b *Batch) error {
		parts = append(parts, b)
		return nil
	})
	return ChainBatches(parts...), err
}

// A Table is a stream's rows at rest, in key order.
type Table interface {
	Schema() Schema
	Len() int
	Scan() BatchStream
	// Seek returns the rows whose key equals, or begins with, one of the given
	// tuples, which are sorted, unique and of the key's own types.
	Seek(job *parallel.Job, keys []*Vector) (*Batch, error)
}

// A ChunkedTable is a Table that can skip stored chunks without decoding them.
type ChunkedTable interface {
	Table
	// ScanFrom is Scan without the first offset rows.
	ScanFrom(offset int) BatchStream
	// ScanWhere is Scan, but may leave out the chunks that mayMatch rejects. That
	// is given the zone maps of the listed columns, which count as in Batch.All.
	ScanWhere(columns []int, mayMatch func([]ZoneMap) bool) BatchStream
}

// A ZoneMap bounds one column of one chunk. Min and Max have one row, which is null if the bound is unknown.
type ZoneMap struct {
	Min, Max *Vector
	HasNulls bool
}

// NewTable returns a table held in one batch.
func NewTable(s Schema, rows *Batch) Table { return batchTable{s, rows} }

type batchTable struct {
	schema Schema
	rows   *Batch
}

func (t batchTable) Schema() Schema    { return t.schema }
func (t batchTable) Len() int          { return t.rows.Len }
func (t batchTable) Scan() BatchStream { return NewStream(t.rows) }

func (t batchTable) Seek(_ *parallel.Job, keys []*Vector) (*Batch, error) {
	own, err := Vectors(t.rows.Key)
	if err != nil {
		return nil, err
	}
	var rows []int32
	for i := range keys[0].Len {
		for row, to := Search(own, keys, i); row < to; row++ {
			rows = append(rows, int32(row))
		}
	}
	return t.rows.Take(rows), nil
}
