package column

import "edk/internal/parallel"

// Rechunk regroups a stream of keyed rows into chunks of about job.ChunkRows. A chunk
// ends at a row chosen by its key's hash, so an insert moves no later boundary
// and two versions of a stream share most of their chunks.
func Rechunk(job *parallel.Job, stream BatchStream) BatchStream {
	return func(yield func(Task) bool) {
		var parts []*Batch
		held := 0
		for b, err := range parallel.RunOrdered(job, stream) {
			var key []*Vector
			if err == nil {
				key, err = Vectors(b.Key)
			}
			if err != nil {
				yield(parallel.Failed[*Batch](err))
				return
			}
			typical := chunkRows(job, b)
			for from := 0; from < b.Len; {
				to, ends := boundary(key, from, held, typical)
				part := b
				if to-from < b.Len {
					part = b.Slice(from, to)
				}
				parts, held, from = append(parts, part), held+to-from, to
				if ends {
					if !yield(parallel.Done(ChainBatches(parts...))) {
						return
					}
					parts, held = nil, 0
				}
			}
		}
		if held > 0 {
			yield(parallel.Done(ChainBatches(parts...)))
		}
	}
}

// chunkRows halves the job's chunks, if their rows are as long as those of b, until the
// few that each thread holds fit its budget. It goes down to an eighth for a column to fit the cache.
func chunkRows(job *parallel.Job, b *Batch) int {
	const cache = 1 << 20
	var size, largest int64
	counted := map[*Column]bool{}
	for _, c := range b.All() {
		held := c.RetainedBytes(counted)
		size, largest = size+held, max(largest, held)
	}
	rows, n, maxValue := int64(job.ChunkRows), int64(b.Len), max(job.Memory/int64(12*max(job.GetLookahead()-1, 1)), cache)
	for rows > 1 && (size*rows > maxValue*n || largest*rows > cache*n && rows > int64(job.ChunkRows/8)) {
		rows /= 2
	}
	return int(rows)
}

// boundary returns how far a chunk that already holds some rows extends into
// key, and whether it ends there.
func boundary(key []*Vector, from, held, typical int) (to int, ends bool) {
	n, odds := key[0].Len, uint64(max(typical/4, 1))
	minValue, maxValue := from+typical-int(odds)-held, from+max(2*typical-held, 1)
	window := make([]*Vector, len(key))
	for at := max(from, minValue); at < min(n, maxValue); at += hashBlockRows {
		for p, v := range key {
			window[p] = v.Slice(at, min(at+hashBlockRows, n, maxValue))
		}
		for i, h := range Hashes(window, window[0].Len) {
			if (h>>32)*odds>>32 == 0 {
				return at + i + 1, true
			}
		}
	}
	return min(n, maxValue), maxValue <= n
}
