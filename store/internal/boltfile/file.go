// Package boltfile is a workspace's bbolt file: its locks, its checksummed transactions, the location of its
// packs, and the checks that bbolt omits. It does not interpret packs or versions.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	bolt "go.etcd.io/bbolt"
)

// The errors that callers may distinguish.
var (
	ErrNotFound = errors.New("no such workspace")
	ErrExists   = errors.New("the workspace already exists")
	ErrBusy     = errors.New("the workspace is in use by another command")
	ErrCorrupt  = errors.New("the workspace file is damaged")
	ErrNewer    = errors.New("the workspace was written by a newer edk")
)

// CorruptionErrorf returns an ErrCorrupt for the file with that name.
func CorruptionErrorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", name, ErrCorrupt, fmt.Sprintf(format, args...))
}

// Options are an open workspace's callbacks. Either may be nil.
type Options struct {
	// Waiting is called when a call blocks on another process's lock.
	Waiting func()
	// Warn is called, once, if the file's newest commit may be lost but the one
	// before can be read. Without it, that is an error. Cloning repairs such a file.
	Warn func(error)
}

// A File is an open workspace file, which is safe for concurrent use. Other processes are excluded only during
// a transaction, and packs are read with ReadAt.
type File struct {
	*os.File

	warn       func(error)
	generation atomic.Int64 // Head.Generation in the latest transaction

	mu           sync.Mutex
	txnLock      *flock.Flock // nil for a draft, which is private and is synced once, when complete
	warned       bool
	growthBytes  int         // what a write adds to the file beyond its need, so that later ones need not sync its size
	db           *openedBolt // nil unless bbolt stayed open after the last transaction
	checkedState treeState   // the last state whose pages are known to be consistent
}

// Open opens a workspace file. The caller must hold a lease on path whenever it uses the file. warn is Options.Warn.
func Open(path string, warn func(error)) (*File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, wrapNotFound(path, err)
	}
	return &File{File: opened, warn: warn, txnLock: newLock(path, txnLockName)}, nil
}

// Preallocate makes the file grow in large steps, which saves most commits one of their three syncs.
func (f *File) Preallocate() { f.growthBytes = 4 << 20 }

// IsAt reports whether path still names this file, which gc, pull and delete replace or remove.
func (f *File) IsAt(path string) bool {
	opened, openedErr := f.Stat()
	named, namedErr := os.Stat(path)
	return path == f.Name() && openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// Generation changes when a transaction finds that stored packs have been deleted or replaced.
func (f *File) Generation() int64 { return f.generation.Load() }

// resolvePath follows symlinks, so that every name of a workspace has the same locks.
func resolvePath(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	return target, wrapNotFound(path, err)
}

func wrapNotFound(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, ErrNotFound)
	}
	return err
}

// Close closes the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(f.closeBolt(), f.File.Close())
}

func (f *File) corruptionErrorf(format string, args ...any) error {
	return CorruptionErrorf(f.Name(), format, args...)
}

// View runs a read-only transaction. Other processes wait for it, so read must be brief.
func (f *File) View(read func(*Tx) error) error { return f.transact(false, 0, read) }

// Update runs a transaction that stores packs and then calls write, if it is not nil, and syncs it.
func (f *File) Update(packs []Pack, write func(*Tx) error) error {
	return f.transact(true, TotalSize(packs), func(t *Tx) error {
		if err := t.putPacks(packs); err != nil || write == nil {
			return err
		}
		return write(t)
	})
}

func (f *File) transact(writable bool, addedBytes int, body func(*Tx) error) error {
	var warning error
	defer func() { // after the locks are released
		if warning != nil {
			f.warn(warning)
		}
	}()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.txnLock != nil {
		if err := f.txnLock.Lock(); err != nil && (writable || !IsReadOnlyDir(err)) {
			return err
		}
		defer f.txnLock.Close()
	}
	meta, err := f.readMeta()
	if err != nil {
		return err
	}
	if meta.invalidMetaPageErr != nil {
		if writable || f.warn == nil {
			return meta.invalidMetaPageErr
		}
		if !f.warned {
			f.warned, warning = true, meta.invalidMetaPageErr
		}
	}
	t := &Tx{file: f, meta: meta}
	err = f.withBolt(meta.treeState, writable, int(meta.pageCount)*pageSize+addedBytes, func(tx *bolt.Tx) error {
		t.tx = tx
		if err := t.readHead(); err != nil {
			return err
		}
		f.generation.Store(t.Head.Generation)
		if !writable {
			return body(t)
		}
		if err := t.CheckPagesOnce(); err != nil {
			return err
		}
		t.Head.Format = Format // format 2 extends format 1, so this is the whole migration
		if err := body(t); err != nil {
			return err
		}
		return t.writeHead()
	})
	if err == nil {
		f.generation.Store(t.Head.Generation)
	}
	return err
}
