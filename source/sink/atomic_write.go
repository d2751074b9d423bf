package sink

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"edk/internal/fsutil"
)

// A temporary file's name is tempPrefix, 26 random characters and tempSuffix.
const (
	tempPrefix     = ".edk-"
	tempSuffix     = ".tmp"
	tempDirSuffix  = ".d"
	tempNameLength = len(tempPrefix) + 26 + len(tempSuffix)
)

// ReplaceFile atomically and durably gives path the bytes that write produces.
// It follows a symlink, and keeps the permissions of the file that it replaces.
func ReplaceFile(path string, write func(io.Writer) error) error {
	return replaceFile(path, write, func(string) error { return nil })
}

// replaceFile calls beforeRename once the temporary file is complete. A pipe or device is written directly.
func replaceFile(path string, write func(io.Writer) error, beforeRename func(tempPath string) error) (err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot write %s: %w", path, failed.Err)
		}
	}()
	old, _ := os.Stat(path)
	if old != nil && !old.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	target, mode := path, fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
		if target, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	dir := filepath.Dir(target)
	removeOrphanTempFiles(dir)
	temp, unlock, err := createLockedTemp(dir, mode)
	if err != nil {
		return err
	}
	defer unlock()
	defer os.Remove(temp.Name())
	if old != nil {
		_ = temp.Chmod(mode) // undoes the umask; not every file system can
	}
	w := &syncingWriter{file: temp}
	if err := cmp.Or(write(w), w.sync(), temp.Close()); err != nil {
		return err
	}
	if err := beforeRename(temp.Name()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), target); err != nil {
		return err
	}
	return fsutil.SyncDir(dir)
}

// createLockedTemp creates a temporary file that removeOrphanTempFiles skips until unlock is called.
func createLockedTemp(dir string, mode fs.FileMode) (temp *os.File, unlock func(), err error) {
	for {
		path := filepath.Join(dir, tempPrefix+rand.Text()+tempSuffix)
		if temp, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return nil, nil, err
		}
		unlock, err := tryLock(path)
		// Another process may have taken the file for an orphan before it was locked.
		if _, statErr := os.Lstat(path); !errors.Is(err, errLocked) && !errors.Is(statErr, fs.ErrNotExist) {
			return temp, unlock, nil
		}
		unlock()
		temp.Close()
	}
}

// createLockedTempDir creates a temporary directory in parent that removeOrphanTempFiles skips until remove is called.
// A lock file stands for it, since not every system can lock a directory.
func createLockedTempDir(parent string) (dir string, remove func(), err error) {
	removeOrphanTempFiles(parent)
	lock, unlock, err := createLockedTemp(parent, 0o666)
	if err != nil {
		return "", nil, err
	}
	dir = lock.Name() + tempDirSuffix
	remove = func() {
		os.RemoveAll(dir)
		lock.Close()
		os.Remove(lock.Name())
		unlock()
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// createStagedFile creates a file with no extension, so that no reader's glob matches it.
func createStagedFile(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

var errLocked = errors.New("another process has locked the file")

// removeOrphanTempFiles deletes the temporary files of killed processes. A failure only leaves them for the next call.
func removeOrphanTempFiles(dir string) {
	directory, err := os.Open(dir)
	if err != nil {
		return
	}
	defer directory.Close()
	names, _ := directory.Readdirnames(0)
	for _, name := range names {
		if len(name) != tempNameLength || !strings.HasPrefix(name, tempPrefix) || !strings.HasSuffix(name, tempSuffix) {
			continue
		}
		path := filepath.Join(dir, name)
		unlock, err := tryLock(path)
		if err == nil {
			os.RemoveAll(path + tempDirSuffix)
			os.Remove(path)
		}
		unlock()
	}
}

// A syncingWriter syncs a file in the background as it grows, so that the final sync has little to do.
type syncingWriter struct {
	file          *os.File
	unsyncedBytes int
	syncs         errgroup.Group // keeps the first failure, which a later sync need not repeat
	isSyncing     atomic.Bool
}

func (s *syncingWriter) Write(p []byte) (int, error) {
	const syncInterval = 8 << 20
	n, err := s.file.Write(p)
	s.unsyncedBytes += n
	if s.unsyncedBytes >= syncInterval && s.isSyncing.CompareAndSwap(false, true) {
		s.unsyncedBytes = 0
		s.syncs.Go(func() error {
			defer s.isSyncing.Store(false)
			return s.file.Sync()
		})
	}
	return n, err
}

func (s *syncingWriter) sync() error { return cmp.Or(s.syncs.Wait(), s.file.Sync()) }
