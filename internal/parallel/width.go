package parallel

import "cmp"

// GetLookahead returns the number of tasks that RunOrdered keeps in flight.
func (j *Job) GetLookahead() int { return cmp.Or(j.Lookahead, 2*j.Threads+1) }

// ScaleToWidth returns the job for streaming rows of columnCount columns. Each column of a
// batch has a fixed cost, so wide batches need many rows to amortize it, and the memory for
// those comes from having fewer batches in flight.
func (j *Job) ScaleToWidth(columnCount int) *Job {
	const minWideColumns, bytesPerColumnPerTask, cellsPerChunk = 256, 24 << 10, 1 << 20
	if columnCount < minWideColumns {
		return j
	}
	scaled := *j
	scaled.Lookahead = int(min(max(j.Memory/int64(columnCount*bytesPerColumnPerTask), 1), int64(j.GetLookahead())))
	scaled.Threads = min(j.Threads, scaled.Lookahead)
	for scaled.ChunkRows*columnCount > cellsPerChunk*scaled.Lookahead {
		scaled.ChunkRows /= 2
	}
	return &scaled
}
