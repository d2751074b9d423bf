package boltfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"edk/internal/fsutil"
)

// Create makes a workspace file, and its directory if necessary. The file appears only after fill has succeeded.
func Create(ctx context.Context, path string, fill func(*File) error) error {
	if err := checkAbsent(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	lock, err := acquireLock(ctx, path, txnLockName, nil)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := checkAbsent(path); err != nil {
		return err
	}
	return replaceAtomically(path, fill)
}

func checkAbsent(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		return fmt.Errorf("%s: %w", path, ErrExists)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Rewrite replaces a workspace file that no process has open with a new one that fill writes.
func Rewrite(ctx context.Context, path string, fill func(from, to *File) error) error {
	return withExclusiveLease(ctx, path, func(target string) error {
		return replaceAtomically(target, func(to *File) error {
			from, err := Open(target, nil)
			if err != nil {
				return err
			}
			defer from.Close() // before the rename, as Windows requires
			return fill(from, to)
		})
	})
}

// replaceAtomically fills a draft file, syncs it and renames it to path.
func replaceAtomically(path string, fill func(*File) error) error {
	draftPath := sidecarPath(path, draftName)
	defer os.Remove(draftPath)
	draft, err := createDraft(draftPath)
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draftPath, path); err != nil {
		return err
	}
	return fsutil.SyncDir(filepath.Dir(path))
}

func createDraft(path string) (*File, error) {
	created, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{File: created}
	if err := f.withBolt(treeState{}, true, 0, initializeBuckets); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Delete removes a workspace file that no process has open, even a corrupt one.
func Delete(ctx context.Context, path string) error {
	return withExclusiveLease(ctx, path, func(target string) error { return removeFiles(path, target) })
}

// DeleteIfEmpty is Delete for a workspace with no versions. It keeps any other.
func DeleteIfEmpty(ctx context.Context, path string) error {
	return withExclusiveLease(ctx, path, func(target string) error {
		f, err := Open(target, nil)
		if err != nil {
			return err
		}
		var latest int
		err = f.View(func(t *Tx) error {
			latest = t.Head.Latest
			return nil
		})
		if err := errors.Join(err, f.Close()); err != nil || latest > 0 {
			return err
		}
		return removeFiles(path, target)
	})
}

// removeFiles removes path, which resolves to target.
func removeFiles(path, target string) error {
	_ = os.Remove(sidecarPath(target, draftName)) // exists only if a rewrite was killed
	if err := os.Remove(path); err != nil {
		return err
	}
	return fsutil.SyncDir(filepath.Dir(path))
}
