package table

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// cacheSmallStream returns rows as a stream that replays its first complete pass if that was small,
// so that an expensive query with a short result runs once.
func cacheSmallStream(job *parallel.Job, rows column.BatchStream) column.BatchStream {
	type loadedBatch struct {
		rows *column.Batch
		size int64
	}
	loads := parallel.Map(rows, func(b *column.Batch) (loaded loadedBatch, err error) {
		loaded.rows, loaded.size, err = b.Load()
		return loaded, err
	})
	var secondPass column.BatchStream
	return func(yield func(column.Task) bool) {
		if secondPass != nil {
			secondPass(yield)
			return
		}
		var cached []*column.Batch
		remainingBytes := min(job.Memory/16, 16<<20)
		for loaded, err := range parallel.RunOrdered(job, loads) {
			if !yield(func() (*column.Batch, error) { return loaded.rows, err }) || err != nil {
				return
			}
			if remainingBytes -= loaded.size; remainingBytes >= 0 {
				cached = append(cached, loaded.rows)
			}
		}
		if secondPass = rows; remainingBytes >= 0 {
			secondPass = column.NewStream(cached...)
		}
	}
}
