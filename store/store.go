// Package store keeps a workspace's versions in one file.
//
// A version names tables. A table is a base run and a few delta runs over it; a run is a list of key-ordered
// chunks; a chunk is a block for each column. Package pack stores the blocks, and package boltfile holds the
// file. Any number of processes may read while one writes. docs/storage.md has the format and its invariants.
package store

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

// Format is the version of the storage format that this package reads and writes.
const Format = boltfile.Format

// The errors that callers may distinguish.
var (
	ErrNotFound  = boltfile.ErrNotFound
	ErrExists    = boltfile.ErrExists
	ErrBusy      = boltfile.ErrBusy
	ErrDamaged   = boltfile.ErrCorrupt
	ErrNewer     = boltfile.ErrNewer
	ErrNoVersion = errors.New("no such version")
)

type (
	// Options are a Store's callbacks.
	Options = boltfile.Options
	// A Ref is the address of a table. It is valid only in its own workspace and in copies of that.
	Ref = pack.Ref
	// A Record is a small value kept outside the versions, such as the log of a
	// run. Writing one with a nil Value deletes it.
	Record = boltfile.Record
)

// A Store is an open workspace. It sees the versions that other processes commit, and is
// safe for concurrent use.
type Store struct {
	file   *boltfile.File
	blocks *pack.Reader

	onWait     func()
	lease, pin io.Closer // nil if the caller holds the exclusive lease
	isResident bool      // file outlives the Store
	wasPruned  bool      // when it was opened, so that a block outside its versions may be swept
	isWriting  atomic.Bool
}

func newStore(f *boltfile.File) *Store { return &Store{file: f, blocks: pack.NewReader(f)} }

// Open opens a workspace. Until Close it cannot be garbage-collected or deleted, and every version that the Store
// has returned stays readable, even if Prune drops it.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	return openStore(ctx, path, options, func(target string) (*Store, error) {
		f, err := boltfile.Open(target, options.Warn)
		if err != nil {
			return nil, err
		}
		return newStore(f), nil
	})
}

// openStore calls openFile under a lease, with the symlinks in path resolved, and pins the current epoch.
func openStore(ctx context.Context, path string, options Options, openFile func(target string) (*Store, error)) (*Store, error) {
	target, lease, err := boltfile.AcquireLease(ctx, path, options.Waiting)
	if err != nil {
		return nil, err
	}
	s, err := openFile(target)
	if err != nil {
		return nil, errors.Join(err, lease.Close())
	}
	s.onWait, s.lease = options.Waiting, lease
	err = s.file.View(func(t *boltfile.Tx) (err error) {
		s.wasPruned = t.Head.Epoch > 0
		s.pin, err = t.Pin()
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the workspace. Its tables can no longer be read.
func (s *Store) Close() (err error) {
	if !s.isResident {
		err = s.file.Close()
	}
	if s.pin != nil {
		err = errors.Join(err, s.pin.Close())
	}
	return errors.Join(err, s.lease.Close())
}

// IsReadOnly reports whether a write failed because the workspace or its directory is read-only.
func IsReadOnly(err error) bool { return boltfile.IsReadOnlyDir(err) }

// Create makes a workspace with no versions, and its directory if necessary.
func Create(path string) error {
	return boltfile.Create(context.Background(), path, func(*boltfile.File) error { return nil })
}

// Delete removes a workspace that no process has open, even a corrupt one.
func Delete(ctx context.Context, path string) error { return boltfile.Delete(ctx, path) }

// DeleteIfEmpty is Delete for a workspace with no versions. It keeps any other.
func DeleteIfEmpty(ctx context.Context, path string) error { return boltfile.DeleteIfEmpty(ctx, path) }

// view returns the result of read in a read-only transaction.
func view[T any](s *Store, read func(*boltfile.Tx) (T, error)) (result T, err error) {
	err = s.file.View(func(t *boltfile.Tx) error {
		result, err = read(t)
		return err
	})
	return result, err
}
