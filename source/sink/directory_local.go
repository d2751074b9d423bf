package sink

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"edk/internal/fsutil"
	"edk/internal/parallel"
	"edk/source"
)

// A localDirectory implements directory for a path.
type localDirectory string

func (d localDirectory) resolve(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// listFiles follows no link, and enters only partitions. A link named like a partition is listed as a file of it, with a trailing slash.
func (d localDirectory) listFiles(*parallel.Job) (map[string]string, error) {
	info, err := os.Stat(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	if err == nil && !info.IsDir() {
		return nil, &ConflictError{"is a file, but partition_by writes a directory; remove the file"}
	}
	files := map[string]string{}
	err = fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && isInPartition(name+"/") && !isHidden(name):
		case entry.IsDir():
			files[name] = ""
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0 && !strings.Contains(name, "/"):
			files[name+"/"] = ""
		default:
			files[name] = ""
		}
		return nil
	})
	return files, err
}

func (d localDirectory) inspectFile(job *parallel.Job, name, _ string, last *Receipt) error {
	return fileSink{path: d.resolve(name)}.Inspect(job, last)
}

func (d localDirectory) findStagingDir(*parallel.Job) (string, error) {
	if err := os.MkdirAll(string(d), 0o777); err != nil {
		return "", err
	}
	return string(d), nil
}

func (d localDirectory) publishFile(_ *parallel.Job, name, stagedPath string, receipt *Receipt) error {
	target := d.resolve(name)
	old, _ := os.Lstat(target)
	if old != nil && old.Mode().IsRegular() {
		_ = os.Chmod(stagedPath, old.Mode().Perm()) // not every file system can
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(target), 0o777), os.Rename(stagedPath, target)); err != nil {
		return err
	}
	if renamed, err := source.StatFile(target); err == nil {
		receipt.Fingerprint.Changed = renamed.Changed
	}
	receipt.Marker = ""
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		if err := fsutil.SyncDir(d.resolve(dir)); err != nil || old != nil || dir == "." { // a new file's parents may be new too
			return err
		}
	}
}

// removeFile also removes the directories that this leaves empty.
func (d localDirectory) removeFile(_ *parallel.Job, name string) error {
	if err := os.Remove(d.resolve(name)); err != nil {
		return err
	}
	dir := path.Dir(path.Clean(name))
	for dir != "." && os.Remove(d.resolve(dir)) == nil {
		dir = path.Dir(dir)
	}
	return fsutil.SyncDir(d.resolve(dir))
}
