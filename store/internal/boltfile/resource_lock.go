package boltfile

import (
	"context"
	"io"
)

// LockResource blocks until it holds the lock of the resource called name, such as a sink's destination, or ctx ends.
func (f *File) LockResource(ctx context.Context, name string, onWait func()) (io.Closer, error) {
	return acquireLock(ctx, f.Name(), name, onWait)
}
