package exec

import (
	"bytes"
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
)

// computeStreamEntries returns the cache entries for each partition of sent. Partitions that the cache lacks run in parallel, a process each.
func (r *programRun) computeStreamEntries(sent column.BatchStream) (column.BatchStream, error) {
	if r.op.PartitionParts == 0 {
		entries, err := r.runPartition(r.job, nil, nil, sent)
		return column.Rechunk(r.job, entries), err
	}
	return column.Rechunk(r.job, newCompositeStream(func(emit func(column.BatchStream) bool) error {
		job := *r.job
		var cancel context.CancelCauseFunc
		job.Context, cancel = context.WithCancelCause(r.job)
		defer cancel(nil)
		reader := r.newBatchReader(sent)
		defer reader.close()
		tasks := func(yield func(parallel.Task[column.BatchStream]) bool) {
			for {
				partition, rows, err := r.spoolPartition(reader)
				if partition == nil && err == nil {
					return
				}
				if err != nil {
					yield(parallel.Failed[column.BatchStream](err))
					return
				}
				if !yield(func() (column.BatchStream, error) { return r.computePartitionEntries(&job, partition, rows) }) {
					return
				}
			}
		}
		for entries, err := range parallel.RunOrdered(r.job, tasks) {
			if err != nil || !emit(entries) {
				cancel(err) // RunOrdered waits for the running processes
				return err
			}
		}
		return nil
	})), nil
}

// spoolPartition returns the values and the rows of reader's next partition, or nil values at the end.
func (r *programRun) spoolPartition(reader *batchReader) (partition []*column.Vector, rows column.BatchStream, err error) {
	b, err := reader.read()
	for b != nil && b.Len == 0 {
		b, err = reader.read()
	}
	if b == nil {
		return nil, nil, err
	}
	reader.unread(b)
	first := b.Slice(0, 1)
	if partition, err = column.Vectors(first.Key[:r.op.PartitionParts]); err == nil {
		rows, err = r.spool(reader.readWhile(countRowsBefore(first, r.op.PartitionParts, true)))
	}
	return partition, rows, err
}

func (r *programRun) computePartitionEntries(job *parallel.Job, partition []*column.Vector, rows column.BatchStream) (column.BatchStream, error) {
	if r.cache == nil {
		return r.runPartition(job, partition, nil, rows)
	}
	if r.side == BeforeSide {
		entries, err := r.cache.Stored.Seek(job, partition)
		return column.NewStream(entries), err
	}
	digest, err := computeDigest(job, rows)
	if err != nil {
		return nil, err
	}
	for _, table := range r.cache.listTables() {
		entries, err := table.Seek(job, partition)
		if err != nil {
			return nil, err
		}
		if entries.Len == 0 {
			continue
		}
		stored, err := entries.Fields[0].Vector()
		if err != nil || bytes.Equal(stored.Text(0), digest) {
			return column.NewStream(entries), err
		}
	}
	return r.runPartition(job, partition, digest, rows)
}

// computeDigest hashes the fields of rows. The result does not depend on their batches or encodings.
func computeDigest(job *parallel.Job, rows column.BatchStream) ([]byte, error) {
	hash := xxh3.New()
	var line []byte
	err := parallel.Each(job, rows, func(b *column.Batch) error {
		values, err := column.Vectors(b.Fields)
		for row := 0; err == nil && row < b.Len; row++ {
			line = line[:0]
			for _, v := range values {
				line = append(text.AppendJSON(line, v, row, false), ',')
			}
			_, err = hash.Write(line)
		}
		return err
	})
	digest := hash.Sum128().Bytes()
	return digest[:], err
}

// runPartition runs one process on rows, and returns its output as cache entries.
func (r *programRun) runPartition(job *parallel.Job, partition []*column.Vector, digest []byte, rows column.BatchStream) (column.BatchStream, error) {
	output, err := r.spool(r.start(job, rows))
	digests := column.New(column.Bytes.Type(), 1)
	digests.AppendText(digest)
	return r.mapWithPositions(output, 0, 0, func(b *column.Batch, positions []int64) *column.Batch {
		var key []*column.Column
		for _, value := range partition {
			key = append(key, value.Repeat(0, b.Len).Column())
		}
		return &column.Batch{
			Len: b.Len, Key: append(key, column.OfInts(column.Int, positions...).Column()),
			Fields: slices.Concat(column.Columns(digests.Repeat(0, b.Len)), b.Fields),
		}
	}), err
}
