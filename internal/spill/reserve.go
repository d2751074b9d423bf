package spill

import (
	"edk/internal/memory"
	"edk/internal/parallel"
)

// MaxBytes is the most that one operator buffers. It keeps a column's 32-bit offsets and row indexes in range.
const MaxBytes = 3 << 30

// copyFactor covers the copy that is made when buffered batches are concatenated.
const copyFactor = 2

// TryReserveRows resizes r for size bytes of buffered rows, and reports whether they may stay in memory.
func TryReserveRows(r *memory.Reservation, size int64) bool {
	return size <= MaxBytes && r.TryResize(copyFactor*size)
}

// maxBlockSize is the bytes of rows that an operator may buffer when the pool is otherwise empty.
func maxBlockSize(job *parallel.Job) int64 { return min(job.Pool.Capacity()/2/copyFactor, MaxBytes) }

// minBlockSize is what an operator that is already spilling takes from a full pool, so that it makes progress.
func minBlockSize(job *parallel.Job) int64 { return maxBlockSize(job) / 8 }

// ReserveBlock reserves memory for an operator that processes its input a block
// at a time, and returns the bytes of rows that a block may have.
func ReserveBlock(job *parallel.Job) (r *memory.Reservation, blockSize int64) {
	r = job.Pool.NewReservation()
	blockSize = min(max(r.Limit()/copyFactor, minBlockSize(job)), MaxBytes)
	r.Resize(copyFactor * blockSize)
	return r, blockSize
}

// NewBlockPool returns a pool in which a single operator is granted blockSize
// bytes of rows. It subdivides what ReserveBlock reserved.
func NewBlockPool(blockSize int64) *memory.Pool { return memory.NewPool(2 * copyFactor * blockSize) }

// ReserveSmallBlock is ReserveBlock for an operator that also sorts, and leaves most of the pool to its sorts.
func ReserveSmallBlock(job *parallel.Job) (r *memory.Reservation, blockSize int64) {
	r, blockSize = ReserveBlock(job)
	r.Resize(copyFactor * blockSize / 4)
	return r, blockSize / 4
}
