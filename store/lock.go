package store

import (
	"context"
	"io"

	"edk/store/internal/boltfile"
)

// LockResource blocks until the caller is the workspace's only user of the resource called name, or ctx ends.
// It must not be called with a Writer open.
func (s *Store) LockResource(ctx context.Context, name string) (io.Closer, error) {
	return s.file.LockResource(ctx, name, s.onWait)
}

// Save writes records without the writer lock. The caller must exclude the other writers of their keys.
func (s *Store) Save(records ...Record) error {
	return s.file.Update(nil, func(t *boltfile.Tx) error { return t.PutRecords(records) })
}
