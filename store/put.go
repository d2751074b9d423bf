package store

import (
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// Put stores rows, which are in key order with no key repeated. Batches become
// chunks as they come, unless they are very small or very large. Columns that are already
// stored, or are most of the rows of one that is, are shared and not read.
func (w *Writer) Put(job *parallel.Job, schema column.Schema, rows column.BatchStream) (*Table, error) {
	base, err := w.putRun(job, layoutOf(schema), rows, w.loadDedupIndex)
	if err != nil {
		return nil, err
	}
	return w.addTable(storedTable{schema, base.Rows, []storedRun{base}})
}

var errUnsorted = errors.New("internal error: rows reached the store out of key order")

// putRun calls loadDedupIndex before it stores a chunk that is not small.
func (w *Writer) putRun(job *parallel.Job, layout layout, rows column.BatchStream, loadDedupIndex func()) (storedRun, error) {
	e := &encoder{job: job, packs: w.packs, layout: layout, loadDedupIndex: loadDedupIndex}
	list := newRunBuilder(layout)
	add := func(chunks []chunkMetadata, err error) error {
		for _, c := range chunks {
			if err == nil && !list.add(c) {
				return errUnsorted
			}
		}
		return err
	}

	var buffer batchBuffer
	flush := func() error {
		if buffer.rowCount == 0 {
			return nil
		}
		b := column.ChainBatches(buffer.batches...)
		buffer = batchBuffer{}
		return add(e.encodeChunks(b))
	}
	maxBufferBytes := max(job.Memory/64, int64(len(layout.types))*minBlockBytes)
	err := parallel.Each(job, parallel.Map(rows, e.prepareBatch), func(p preparedBatch) error {
		if p.small != nil {
			if err := buffer.add(p.small, p.bytes); err != nil {
				return err
			}
		}
		if len(p.chunks) > 0 || buffer.rowCount >= job.ChunkRows || buffer.bytes >= maxBufferBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		return add(p.chunks, nil)
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return storedRun{}, err
	}
	return list.write(w.packs)
}

// Each column of a batch or chunk has a fixed cost of a few hundred bytes. If wide tables had chunks of a fixed size
// in bytes, that cost would grow with the square of the width.
const (
	minBlockBytes      = 1024    // the mean size of a column at which small batches make a chunk
	minWideChunkRows   = 64      // the rows at which a wide batch is a chunk by itself
	maxBufferedColumns = 1 << 14 // in all the batches of a batchBuffer
)

// A batchBuffer collects small batches, which are stored together.
type batchBuffer struct {
	batches  []*column.Batch
	rowCount int
	bytes    int64
}

func (buf *batchBuffer) add(b *column.Batch, bytes int64) error {
	buf.batches = append(buf.batches, b)
	buf.rowCount += b.Len
	buf.bytes += bytes
	if (len(buf.batches)-1)*len(b.Fields) < maxBufferedColumns {
		return nil
	}
	concatenated, _, err := column.ChainBatches(buf.batches...).Load()
	buf.batches = []*column.Batch{concatenated}
	return err
}

// A preparedBatch is a batch that a worker has stored or, if it is small, only loaded.
type preparedBatch struct {
	chunks []chunkMetadata
	small  *column.Batch
	bytes  int64
}

// isSmall reports whether b has too few rows, and too few values, to be a chunk by itself.
func (e *encoder) isSmall(b *column.Batch) bool {
	return b.Len < e.job.ChunkRows/16 && (b.Len < minWideChunkRows || b.Len*len(b.Fields) < 4*e.job.ChunkRows)
}

func (e *encoder) prepareBatch(b *column.Batch) (p preparedBatch, err error) {
	if b.Len == 0 {
		return p, nil
	}
	if err := e.checkLayout(b); err != nil {
		return p, err
	}
	if !e.isSmall(b) {
		p.chunks, err = e.encodeChunks(b)
		return p, err
	}
	if b, err = takeBatch(b, column.RowRange(0, b.Len)); err == nil {
		p.small, p.bytes, err = b.Load()
	}
	return p, err
}

// checkLayout catches a caller's bug before it becomes a version that cannot be read.
func (e *encoder) checkLayout(b *column.Batch) error {
	fits := func(c *column.Column, t column.Type) bool { return c.Len == b.Len && c.Type.Equal(t) }
	if len(b.Key) != e.layout.keyCount || !slices.EqualFunc(b.All(), e.layout.types, fits) {
		types := make([]column.Type, 0, len(e.layout.types))
		for _, c := range b.All() {
			types = append(types, c.Type)
		}
		return fmt.Errorf("internal error: a batch of %v does not match a table of %v", types, e.layout.types)
	}
	return nil
}

// encodeChunks stores a batch, in several parts if it is very large.
func (e *encoder) encodeChunks(b *column.Batch) ([]chunkMetadata, error) {
	if !e.isSmall(b) {
		e.loadDedupIndex()
	}
	n := 1
	if b.Len > 6*e.job.ChunkRows {
		n = b.Len / e.job.ChunkRows
	}
	chunks := make([]chunkMetadata, n)
	return chunks, parallel.For(e.job, n, func(i int) (err error) {
		from, to := i*e.job.ChunkRows, (i+1)*e.job.ChunkRows
		if i == n-1 {
			to = b.Len
		}
		chunks[i], err = e.encodeChunk(sliceBatch(b, from, to))
		return err
	})
}

// sliceBatch is Slice, but leaves selections and stored columns recognisable.
func sliceBatch(b *column.Batch, from, to int) *column.Batch {
	if to-from == b.Len {
		return b
	}
	s := &column.Selection{Rows: column.RowRange(from, to)}
	return b.Map(to-from, func(c *column.Column) *column.Column {
		switch c.Loader.(type) {
		case column.SelectedColumn, *storedColumn:
			return c.Take(s)
		default:
			return c.Slice(from, to)
		}
	})
}
