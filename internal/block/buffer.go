package block

import "edk/internal/parallel"

var (
	buffers     parallel.Pool[int64]
	byteBuffers parallel.Pool[byte]
)
