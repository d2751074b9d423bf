package exec

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"edk/internal/column"
	"edk/internal/parallel"
)

// A cacheLookup is a batch of rows to send, and the results that the cache has for them.
type cacheLookup struct {
	sent *column.Batch
	// cached has the output fields of cache entries, and sources gives each row's index in it, or -1.
	cached  *column.Batch
	sources []int32
	misses  []int32 // the rows whose source is -1
}

// computeRowEntries returns a cache entry for each row, in the same batches. It runs the program on the rows that the cache lacks.
func (r *programRun) computeRowEntries(sent column.BatchStream) (column.BatchStream, error) {
	tables := r.cache.listTables()
	lookups := parallel.Map(sent, func(b *column.Batch) (cacheLookup, error) { return r.lookUpRows(tables, b) })
	results, err := r.distributeRows(parallel.Map(lookups, func(l cacheLookup) (*column.Batch, error) {
		b, _, err := withKey(l.sent, nil).Take(l.misses).Load()
		return b, err
	}))
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		reader := r.newBatchReader(results)
		defer reader.close()
		for l, err := range parallel.RunOrdered(r.job, lookups) {
			if err != nil {
				return err
			}
			output := l.cached
			if len(l.misses) > 0 {
				computed, err := reader.readRows(len(l.misses))
				if err != nil {
					return err
				}
				for i, row := range l.misses {
					l.sources[row] = int32(l.cached.Len + i)
				}
				output = column.ChainBatches(l.cached, computed)
			}
			if l.sent.Len > 0 && !emit(withFields(l.sent, slices.Concat(l.sent.Fields, output.Take(l.sources).Fields))) {
				break
			}
		}
		return nil
	}), err
}

// lookUpRows finds, for each row of sent, an entry of tables with the same key and identical input fields.
func (r *programRun) lookUpRows(tables []column.Table, sent *column.Batch) (cacheLookup, error) {
	l := cacheLookup{sent: sent, cached: column.Empty(column.Schema{Fields: r.op.Output}), sources: slices.Repeat([]int32{-1}, sent.Len)}
	for i := 0; i < len(tables) && sent.Len > 0; i++ {
		values, err := column.Vectors(sent.All())
		if err != nil {
			return l, err
		}
		keyParts := len(sent.Key)
		entries, err := tables[i].Seek(r.job, values[:keyParts])
		if err != nil {
			return l, err
		}
		stored, err := column.Vectors(entries.All()[:len(values)])
		if err != nil {
			return l, err
		}
		for row, entry := range column.Merge(stored[:keyParts], values[:keyParts]) {
			isIdentical := entry >= 0
			for field := keyParts; isIdentical && field < len(values); field++ {
				isIdentical = column.Identical(values[field], row, stored[field], int(entry))
			}
			if isIdentical && l.sources[row] < 0 {
				l.sources[row] = int32(l.cached.Len) + entry
			}
		}
		l.cached = column.ChainBatches(l.cached, &column.Batch{Len: entries.Len, Fields: r.getOutputFields(entries)})
	}
	l.misses = buildSelection(sent.Len, func(row int) bool { return l.sources[row] < 0 })
	return l, nil
}

// A processSegment is consecutive rows that went to one process.
type processSegment struct{ process, rowCount int }

// distributeRows sends rows to at most one process for each thread, in round-robin order, and returns their output in the order of rows.
func (r *programRun) distributeRows(rows column.BatchStream) (column.BatchStream, error) {
	group, ctx := errgroup.WithContext(r.job)
	job := *r.job
	job.Context = ctx
	var segments []processSegment
	outputs := make([]column.BatchStream, job.Threads)
	var queues []chan *column.Batch
	startProcess := func() {
		index, queue := len(queues), make(chan *column.Batch, 2)
		queues = append(queues, queue)
		group.Go(func() (err error) {
			outputs[index], err = parallel.RecoverPanic(func() (column.BatchStream, error) {
				return r.spool(r.start(&job, receiveBatches(ctx.Done(), queue)))
			})
			return err
		})
	}
	group.Go(func() error {
		_, err := parallel.RecoverPanic(func() (struct{}, error) {
			return struct{}{}, parallel.Each(&job, rows, func(b *column.Batch) error {
				if b.Len == 0 {
					return nil
				}
				if len(segments) == 0 || segments[len(segments)-1].rowCount > job.ChunkRows/2 { // a few rows are not worth another process
					segments = append(segments, processSegment{process: len(segments) % job.Threads})
				}
				segment := &segments[len(segments)-1]
				if segment.rowCount += b.Len; segment.process == len(queues) {
					startProcess()
				}
				select {
				case queues[segment.process] <- b:
				case <-ctx.Done():
				}
				return nil
			})
		})
		for i := 0; i < len(queues) && err == nil; i++ { // after a failure, the processes are killed instead
			close(queues[i])
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return r.interleaveSegments(outputs[:len(queues)], segments), nil
}

// receiveBatches returns a stream of the batches of queue. It ends early if done is closed.
func receiveBatches(done <-chan struct{}, queue <-chan *column.Batch) column.BatchStream {
	return func(yield func(column.Task) bool) {
		for {
			select {
			case b, ok := <-queue:
				if !ok || !yield(parallel.Done(b)) {
					return
				}
			case <-done:
				return
			}
		}
	}
}

// interleaveSegments takes each segment's rows from the output of its process.
func (r *programRun) interleaveSegments(outputs []column.BatchStream, segments []processSegment) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		readers := make([]*batchReader, len(outputs))
		for i, output := range outputs {
			readers[i] = r.newBatchReader(output)
			defer readers[i].close()
		}
		for _, segment := range segments {
			if b, err := readers[segment.process].readRows(segment.rowCount); err != nil || !emit(b) {
				return err
			}
		}
		return nil
	})
}
