package transfer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"edk/internal/fsutil"
	"edk/source/sink"
)

// A directoryBackend is the absolute path of a remote. A small file's revision is its contents.
type directoryBackend string

func openDirectory(path string) (backend, error) {
	path, err := filepath.Abs(path)
	return directoryBackend(path), err
}

func (d directoryBackend) getLocation() string { return string(d) }

func (d directoryBackend) getPath(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

func (d directoryBackend) read(_ context.Context, name string, consume func(io.Reader) error) (string, error) {
	file, err := os.Open(d.getPath(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, maxHeadSize))
	if err != nil {
		return "", err
	}
	return string(start), consume(io.MultiReader(bytes.NewReader(start), file))
}

func (d directoryBackend) exists(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(d.getPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (d directoryBackend) write(_ context.Context, name string, data []byte) error {
	path := d.getPath(name)
	if err := d.createDir(filepath.Dir(path)); err != nil {
		return err
	}
	return sink.ReplaceFile(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// createDir durably creates dir and its parents. A new remote is private to its owner, as a workspace is.
func (d directoryBackend) createDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return err
	}
	if err := d.createDir(filepath.Dir(dir)); err != nil {
		return err
	}
	mode := fs.FileMode(0o777)
	if dir == string(d) {
		mode = 0o700
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsutil.SyncDir(filepath.Dir(dir))
}

func (d directoryBackend) swap(ctx context.Context, name, revision string, data []byte) error {
	lock := flock.New(d.getPath(name+".lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	current, err := d.read(ctx, name, func(io.Reader) error { return nil })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if current != revision {
		return errHeadMoved
	}
	return d.write(ctx, name, data)
}
