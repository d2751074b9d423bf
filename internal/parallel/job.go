package parallel

import (
	"context"
	"os"
	"runtime"

	"edk/internal/memory"
)

// A Job is one command's cancellation and resource limits.
type Job struct {
	context.Context

	Threads   int
	Memory    int64        // the whole budget in bytes, from which buffers take their sizes
	Pool      *memory.Pool // the part of Memory that operators reserve
	TempDir   string       // directory for unlinked temporary files
	Lookahead int          // tasks that RunOrdered keeps in flight; 0 derives it from Threads
	ChunkRows int          // rows in a typical batch; results never depend on it
	AllowExec bool         // exec stages may start processes
}

// NewJob returns a job with every core and a gigabyte, for the caller to adjust.
func NewJob(ctx context.Context) *Job {
	job := &Job{Context: ctx, Threads: runtime.GOMAXPROCS(0), TempDir: os.TempDir(), ChunkRows: 8192}
	job.SetMemory(1 << 30)
	return job
}

// SetMemory sets Memory and gives the job a new Pool. A fifth of the budget
// stays outside the pool, for batches in flight and the store's buffers.
func (j *Job) SetMemory(bytes int64) {
	j.Memory = bytes
	j.Pool = memory.NewPool(bytes / 5 * 4)
}

// WithPool returns a copy of j that reserves from pool.
func (j *Job) WithPool(pool *memory.Pool) *Job {
	job := *j
	job.Pool = pool
	return &job
}
