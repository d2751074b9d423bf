package sink

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/template"
)

// A directory holds the files of a partitioned sink. Names are relative to it, with slashes.
type directory interface {
	// listFiles returns the names of all files, each with its ETag if it has one. It returns ErrMissing if there is no directory.
	listFiles(job *parallel.Job) (map[string]string, error)
	// inspectFile is Sink.Inspect for one listed file.
	inspectFile(job *parallel.Job, name, etag string, last *Receipt) error
	// findStagingDir returns a local directory in which to prepare files.
	findStagingDir(job *parallel.Job) (string, error)
	// publishFile atomically and durably replaces a file with a staged one, and completes its receipt.
	publishFile(job *parallel.Job, name, stagedPath string, receipt *Receipt) error
	removeFile(job *parallel.Job, name string) error
}

// A directorySink writes one file for each partition. It stages every changed file before it replaces any.
type directorySink struct {
	directory

	by               []template.Name
	fileName, format string
	withKey          bool
}

// openDirectory takes the format from the option, or else from the extension of the directory's name. The default is Parquet.
func openDirectory(d *Destination, decl *template.Sink, dir directory, name string) Sink {
	format, _ := findFormat(decl, strings.TrimRight(name, "/"))
	format = cmp.Or(format, "parquet")
	fileName := "data." + strings.TrimPrefix(format, "excel-")
	if extension := strings.ToLower(path.Ext(strings.TrimRight(name, "/"))); extension == ".gz" || extension == ".zst" {
		fileName += extension
	}
	d.location += " partitioned"
	return directorySink{dir, decl.PartitionBy, fileName, format, decl.WithKey}
}

// CheckSchema reports whether the sink's options fit a stream.
func (d *Destination) CheckSchema(schema column.Schema) (err error) {
	if s, isDirectory := d.sink.(directorySink); isDirectory {
		_, err = newPartitioner(schema, s.by)
	}
	return err
}

// SamplePath returns Path or, for a local partitioned directory, a path like those of its files.
func (d *Destination) SamplePath() string {
	s, isDirectory := d.sink.(directorySink)
	if !isDirectory || d.path == "" {
		return d.path
	}
	sample := d.path
	for _, name := range s.by {
		sample = filepath.Join(sample, escapePathSegment(name.Text)+"=0")
	}
	return filepath.Join(sample, s.fileName)
}

// A directoryState is a directory compared with a receipt.
type directoryState struct {
	files   map[string]*Receipt // those under NAME=VALUE directories; nil for one that does not match
	verdict error               // what Inspect returns
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.Contains(name, "/.") }

func isInPartition(name string) bool {
	top, _, isNested := strings.Cut(name, "/")
	return isNested && strings.Contains(top, "=")
}

func (s directorySink) readState(job *parallel.Job, last *Receipt) (directoryState, error) {
	state := directoryState{files: map[string]*Receipt{}}
	listing, err := s.listFiles(job)
	if errors.Is(err, ErrMissing) {
		state.verdict = ErrMissing
		return state, nil
	}
	if err != nil {
		return state, err
	}
	maps.DeleteFunc(listing, func(name, _ string) bool { return isHidden(name) })
	if last == nil {
		last, state.verdict = &Receipt{}, ErrMissing
		if len(listing) > 0 {
			state.verdict = errNotOwned
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listing)) {
		if !isInPartition(name) {
			continue
		}
		if state.files[name], err = s.findMatch(job, name, listing[name], last.Files[name]); err != nil {
			return state, err
		}
		if state.files[name] == nil && state.verdict == nil {
			state.verdict = &ConflictError{fmt.Sprintf("%s, at %s", errModified.Reason, name)}
		}
	}
	if state.verdict == nil && !last.IsPartial && len(state.files) < len(last.Files) {
		state.verdict = ErrMissing
	}
	return state, nil
}

// findMatch returns the first of candidates that describes a file, or nil.
func (s directorySink) findMatch(job *parallel.Job, name, etag string, candidates []*Receipt) (*Receipt, error) {
	for _, candidate := range candidates {
		err := s.inspectFile(job, name, etag, candidate)
		if err == nil {
			return candidate, nil
		}
		if !errors.Is(err, errModified) && !errors.Is(err, ErrMissing) {
			return nil, err
		}
	}
	return nil, nil
}

func (s directorySink) Inspect(job *parallel.Job, last *Receipt) error {
	state, err := s.readState(job, last)
	return cmp.Or(err, state.verdict)
}

// A stagedFile is a partition's new contents.
type stagedFile struct {
	name, path string
	receipt    *Receipt
}

func (s directorySink) Replace(job *parallel.Job, d *Delivery) (*Receipt, error) {
	p, err := newPartitioner(d.Schema, s.by)
	if err != nil {
		return nil, err
	}
	state, err := s.readState(job, d.Last)
	if err := cmp.Or(err, d.checkOwnership(state.verdict)); err != nil {
		return nil, err
	}
	files := map[string]*Receipt{} // as the delivery will leave them
	var change *Change
	if state.verdict == nil {
		if change, err = d.findChange(); err != nil {
			return nil, err
		}
	}
	if change != nil {
		if _, err := p.assignIDs(column.ChainBatches(change.Before, change.After), true); err != nil {
			return nil, err
		}
		maps.Copy(files, state.files)
		for _, dir := range p.directories {
			delete(files, path.Join(dir, s.fileName))
		}
	}
	parent, err := s.findStagingDir(job)
	if err != nil {
		return nil, err
	}
	stagingDir, remove, err := createLockedTempDir(parent)
	if err != nil {
		return nil, err
	}
	defer remove()

	var mu sync.Mutex
	var staged []stagedFile
	err = p.splitRows(job, d.Rows, change == nil, func(dir string, rows column.BatchStream) error {
		name := path.Join(dir, s.fileName)
		file, err := s.stageFile(job, stagingDir, p.fileSchema, rows, state.files[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		mu.Lock()
		defer mu.Unlock()
		if files[name] = file.receipt; file.receipt != state.files[name] {
			file.name, file.receipt.Marker = name, d.Marker
			staged = append(staged, file)
		}
		return nil
	})
	if err == nil { // staging takes long enough for others to write
		err = d.checkOwnership(s.Inspect(job, d.Last))
	}
	if err != nil {
		return nil, err
	}
	return s.publishFiles(job, d, state.files, files, staged)
}

// stageFile writes a partition to dir. If that gives the bytes of old, which may be nil, the result has that receipt and no path.
func (s directorySink) stageFile(job *parallel.Job, dir string, schema column.Schema, rows column.BatchStream, old *Receipt) (stagedFile, error) {
	file, err := createStagedFile(dir)
	if err != nil {
		return stagedFile{}, err
	}
	defer file.Close()
	checksum, digest := crc32.NewIEEE(), xxh3.New()
	err = source.Write(job, io.MultiWriter(file, checksum, digest), s.format, schema, rows, source.WriteOptions{WithKey: s.withKey, FileName: s.fileName})
	if err != nil {
		return stagedFile{}, err
	}
	receipt := &Receipt{Checksum: checksum.Sum32(), Digest: fmt.Sprintf("%x", digest.Sum128().Bytes())}
	if old != nil && old.Digest == receipt.Digest {
		return stagedFile{receipt: old}, os.Remove(file.Name())
	}
	if err := file.Sync(); err != nil {
		return stagedFile{}, err
	}
	receipt.Fingerprint, err = source.StatFile(file.Name())
	return stagedFile{path: file.Name(), receipt: receipt}, cmp.Or(err, file.Close())
}

// publishFiles changes the directory from the old files to the current ones.
func (s directorySink) publishFiles(job *parallel.Job, d *Delivery, old, current map[string]*Receipt, staged []stagedFile) (*Receipt, error) {
	// A kill may leave any mixture of old and new files, and the prepared receipt matches each.
	prepared := &Receipt{Files: listVersions(old), IsPartial: true}
	for _, file := range staged {
		prepared.Files[file.name] = append(prepared.Files[file.name], new(*file.receipt))
	}
	if err := d.Prepare(prepared); err != nil {
		return nil, err
	}
	for name := range old { // first, since one may be a link where a partition's directory belongs
		if current[name] != nil {
			continue
		}
		if err := s.removeFile(job, name); err != nil {
			return nil, err
		}
	}
	err := parallel.For(job, len(staged), func(i int) error { return s.publishFile(job, staged[i].name, staged[i].path, staged[i].receipt) })
	if err != nil {
		return nil, err
	}
	receipt := &Receipt{Files: listVersions(current)}
	if err = s.Inspect(job, receipt); IsConflict(err) || errors.Is(err, ErrMissing) {
		return nil, errors.New("the directory does not have the files just written; either another program writes to it, " +
			"or the file system ignores case and two partitions differ only in that")
	}
	return receipt, err
}

func listVersions(files map[string]*Receipt) map[string][]*Receipt {
	versions := make(map[string][]*Receipt, len(files))
	for name, receipt := range files {
		if receipt != nil {
			versions[name] = []*Receipt{receipt}
		}
	}
	return versions
}
