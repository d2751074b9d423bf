package spill

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// Sort orders rows, stably, by the first keyParts parts of their key. The
// result's batches are loaded and not empty.
func (f *File) Sort(job *parallel.Job, stream column.BatchStream, keyParts int, desc []bool) column.BatchStream {
	s := externalSorter{f, job, keyParts, desc}
	return func(yield func(column.Task) bool) {
		reservation := job.Pool.NewReservation()
		defer reservation.Release()
		packer := &rowPacker{pageSize: s.pageSize()}
		buffer, err := s.consume(parallel.Map(stream, packer.packBatch), reservation)
		batchSize := min(max(maxBlockSize(job)/int64(16*max(job.Threads, 2)), s.pageSize()), 8<<20) // each thread holds a few
		switch {
		case err != nil:
			yield(parallel.Failed[*column.Batch](err))
		case buffer.runs != nil:
			reservation.Release()
			packer.unpackStream(job, s.mergeRuns(buffer.runs, batchSize))(yield)
		default:
			reservation.Resize(buffer.size) // the copy replaces the batches before any row is yielded
			packer.unpackStream(job, s.sortInMemory(buffer.batches, buffer.size, batchSize))(yield)
		}
	}
}

// sortInMemory sorts batches of size bytes in total into batches of about
// batchSize bytes. It clears batches, so that the rows are not retained twice.
func (s externalSorter) sortInMemory(batches []*column.Batch, size, batchSize int64) column.BatchStream {
	return func(yield func(column.Task) bool) {
		if len(batches) == 0 {
			return
		}
		rows := column.ChainBatches(batches...)
		clear(batches)
		rows, err := rows.LoadOn(s.job)
		if err != nil {
			yield(parallel.Failed[*column.Batch](err))
			return
		}
		key, _ := column.Vectors(rows.Key[:s.keyParts]) // loaded, so it cannot fail
		order := column.SortIndices(key, s.desc, rows.Len, s.job.Threads)
		batchRows := int(max(int64(rows.Len)*batchSize/max(size, 1), 1))
		for from := 0; from < len(order); from += batchRows {
			take := func() (*column.Batch, error) {
				b, err := loadBatch(rows.Take(order[from:min(from+batchRows, len(order))]))
				return b.Batch, err
			}
			if !yield(take) {
				return
			}
		}
	}
}

// mergeRuns reads runs a key range at a time. Radix-sorting a range again is
// faster than a comparison merge, and uses every core.
func (s externalSorter) mergeRuns(runs []sortedRun, batchSize int64) column.BatchStream {
	return func(yield func(column.Task) bool) {
		reservation, blockSize := ReserveBlock(s.job)
		defer reservation.Release()
		for _, keys := range s.splitKeys(runs, blockSize) {
			var buffer sortBuffer
			for b, err := range parallel.RunOrdered(s.job, parallel.Map(s.readRange(runs, keys), loadBatch)) {
				switch {
				case err != nil:
					yield(parallel.Failed[*column.Batch](err))
					return
				case b.Len == 0:
				case keys.hasOneKey(): // run by run is the input order
					if !yield(parallel.Done(b.Batch)) {
						return
					}
				default:
					buffer.add(b)
				}
			}
			for task := range s.sortInMemory(buffer.batches, buffer.size, batchSize) {
				if !yield(task) {
					return
				}
			}
		}
	}
}
