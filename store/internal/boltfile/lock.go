package boltfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// The files in .locks beside a workspace. Locks are acquired in this order, and their files are never removed,
// because a process may be waiting on them.
const (
	leaseName      = "lease"  // shared by every user of a File; exclusive for Rewrite and Delete
	sweepLockName  = "sweep"  // held while packs are swept or verified
	writerLockName = "writer" // held by the only writer
	txnLockName    = "turn"   // held for one transaction, so that bbolt's own lock, which it polls, is always free
	pinLockName    = "pin"    // followed by 0 or 1; shared by the readers of even or odd epochs, and never waited for
	draftName      = "draft"  // not a lock: the file that will replace the workspace
)

// exclusiveLockTimeout lets brief commands finish before an exclusive lease fails with ErrBusy.
const exclusiveLockTimeout = 2 * time.Second

func sidecarPath(path, name string) string {
	return filepath.Join(filepath.Dir(path), ".locks", filepath.Base(path)+"."+name)
}

func newLock(path, name string) *flock.Flock { return flock.New(sidecarPath(path, name)) }

// IsReadOnlyDir reports whether a lock failed because its directory is read-only, as a backup's may be.
// Readers proceed there without locks.
func IsReadOnlyDir(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EROFS)
}

// LockWriter blocks until the caller is the file's only writer, or ctx ends. onWait is Options.Waiting.
func (f *File) LockWriter(ctx context.Context, onWait func()) (io.Closer, error) {
	return acquireLock(ctx, f.Name(), writerLockName, onWait)
}

// TryLockSweep returns the lock that a sweep needs, or nil if it is taken.
func (f *File) TryLockSweep() (io.Closer, error) {
	lock := newLock(f.Name(), sweepLockName)
	if ok, err := lock.TryLock(); !ok {
		return nil, err
	}
	return lock, nil
}

// BlockSweeps waits for a running sweep, and prevents others until the result is closed.
func (f *File) BlockSweeps(ctx context.Context, onWait func()) (io.Closer, error) {
	return acquireSharedLock(ctx, f.Name(), sweepLockName, onWait)
}

// AcquireLease prevents the workspace at path from being rewritten or deleted until lease is closed. target is
// path with its symlinks resolved.
func AcquireLease(ctx context.Context, path string, onWait func()) (target string, lease io.Closer, err error) {
	if target, err = resolvePath(path); err != nil {
		return "", nil, err
	}
	lease, err = acquireSharedLock(ctx, target, leaseName, onWait)
	return target, lease, err
}

func acquireSharedLock(ctx context.Context, path, name string, onWait func()) (io.Closer, error) {
	lock := newLock(path, name)
	if err := waitForLock(ctx, lock, lock.TryRLock, lock.RLock, onWait); err != nil && !IsReadOnlyDir(err) {
		return nil, err
	}
	return lock, nil
}

func (t *Tx) newPinLock(epoch int) *flock.Flock {
	return newLock(t.file.Name(), pinLockName+strconv.Itoa(epoch%2))
}

// Pin registers a reader in the current epoch. Until the result is closed, the epoch advances at most once.
func (t *Tx) Pin() (io.Closer, error) {
	lock := t.newPinLock(t.Head.Epoch)
	if err := lock.RLock(); err != nil && !IsReadOnlyDir(err) {
		return nil, err
	}
	return lock, nil
}

// AdvanceEpoch increments the epoch, unless a reader of the previous one remains.
func (t *Tx) AdvanceEpoch() error {
	lock := t.newPinLock(t.Head.Epoch + 1)
	isFree, err := lock.TryLock()
	if isFree {
		t.Head.Epoch++
	}
	return errors.Join(err, lock.Close())
}

// withExclusiveLease calls body, with the symlinks in path resolved, while no process has the workspace open.
func withExclusiveLease(ctx context.Context, path string, body func(target string) error) error {
	target, err := resolvePath(path)
	if err != nil {
		return err
	}
	busy := fmt.Errorf("%s: %w; try again when that has finished", target, ErrBusy)
	ctx, cancel := context.WithTimeoutCause(ctx, exclusiveLockTimeout, busy)
	defer cancel()
	lease, err := acquireLock(ctx, target, leaseName, nil)
	if err != nil {
		return err
	}
	defer lease.Close()
	return body(target)
}

func acquireLock(ctx context.Context, path, name string, onWait func()) (*flock.Flock, error) {
	lock := newLock(path, name)
	return lock, waitForLock(ctx, lock, lock.TryLock, lock.Lock, onWait)
}

// waitForLock calls tryLock and, if the lock is taken, onWait and blockingLock.
func waitForLock(ctx context.Context, lock *flock.Flock, tryLock func() (bool, error), blockingLock func() error, onWait func()) error {
	if err := os.Mkdir(filepath.Dir(lock.Path()), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if ok, err := tryLock(); ok || err != nil {
		return err
	}
	if onWait != nil {
		onWait()
	}
	locked := make(chan error)
	go func() {
		select {
		case locked <- blockingLock():
		case <-ctx.Done(): // the caller has returned
			lock.Close()
		}
	}()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
