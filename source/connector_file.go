package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edk/internal/fsutil"
	"edk/template"
)

// A fileConnector reads the local files that a source's paths and globs match.
type fileConnector struct{ spec Spec }

func (c fileConnector) LocalFiles() []template.Pattern { return c.spec.Source.File }

func (c fileConnector) Open(r *reader) error {
	matches, err := c.spec.matches()
	if err != nil {
		return err
	}
	r.listSiblings = func(names []string) []object { return c.listSiblings(r, names, matches) }
	return c.addFiles(r, matches...)
}

// listSiblings lists the regular files beside the named ones that are not among matches. An editor's backup is not a rotated file.
func (c fileConnector) listSiblings(r *reader, names []string, matches []match) (siblings []object) {
	isSeen, partitions := map[string]bool{}, map[string][]partition{}
	for _, m := range matches {
		isSeen[m.path], partitions[filepath.Dir(m.path)] = true, m.partitions
	}
	for _, name := range names {
		prefix, _ := filepath.Split(name)
		directory := joinPath(c.spec.Source.Dir, prefix)
		if isSeen[directory] {
			continue
		}
		isSeen[directory] = true
		entries, _ := os.ReadDir(directory) // it may have been removed with its files
		for _, entry := range entries {
			m := match{path: filepath.Join(directory, entry.Name()), shown: prefix + entry.Name(), partitions: partitions[directory]}
			isBackup := slices.ContainsFunc([]string{"~", ".bak", ".orig"}, func(suffix string) bool { return strings.HasSuffix(m.path, suffix) })
			if isSeen[m.path] || isBackup || !entry.Type().IsRegular() {
				continue
			}
			if o, err := c.describeFile(r, m); err == nil {
				siblings = append(siblings, o)
			}
		}
	}
	return siblings
}

func (c fileConnector) addFiles(r *reader, matches ...match) (err error) {
	objects := make([]object, len(matches))
	for i, m := range matches {
		if objects[i], err = c.describeFile(r, m); err != nil {
			return err
		}
	}
	return r.addObjects(objects)
}

func (c fileConnector) describeFile(r *reader, m match) (object, error) {
	o := object{name: m.shown, path: m.path, partitions: m.partitions}
	if c.spec.Allow != nil {
		if err := c.spec.Allow(m.path); err != nil {
			return o, m.pattern.Redact(err)
		}
	}
	fingerprint, err := fingerprintFile(m)
	if errors.Is(err, errNotRegular) {
		o.fetch = func() (content, error) { return r.readPipe(m) }
		return o, nil
	}
	if err != nil {
		return o, m.wrapOpenError(err)
	}
	o.version = fingerprint.formatVersion()
	if fingerprint.Inode != 0 { // the birth time tells a new file that reuses an inode
		o.getFileID = func() string { return fmt.Sprintf("%x.%x", fingerprint.Inode, getBirthTime(m.path)) }
	}
	o.hasChanged = func() bool {
		current, _ := fingerprintFile(m)
		return !current.Equal(fingerprint)
	}
	o.fetch = func() (content, error) {
		return content{fingerprint.Size, func() (readerAtCloser, error) { return os.Open(m.path) }}, nil
	}
	return o, nil
}

func (r *reader) readPipe(m match) (content, error) {
	if info, err := os.Stat(m.path); err == nil && info.IsDir() {
		return content{}, fmt.Errorf("%s is a directory; name a file, or several with a glob such as *.csv", m.shown)
	}
	pipe, err := os.Open(m.path)
	if err != nil {
		return content{}, m.wrapOpenError(err)
	}
	defer pipe.Close()
	return r.spoolStream(m.shown, pipe)
}

// spoolStream copies a stream, which can be read only once, to a temporary file, unless it is in memory.
func (r *reader) spoolStream(name string, stream io.Reader) (content, error) {
	if body, ok := stream.(*bytes.Reader); ok && int64(body.Len()) == body.Size() {
		return content{body.Size(), func() (readerAtCloser, error) { return nopCloserAt{body}, nil }}, nil
	}
	file, err := fsutil.CreateTemp(r.job.TempDir)
	if err != nil {
		return content{}, err
	}
	r.addCleanup(func() { file.Close() })
	size, err := io.Copy(file, stream)
	if err != nil {
		return content{}, input{name: name}.wrapError(err)
	}
	return content{size, func() (readerAtCloser, error) { return nopCloserAt{file}, nil }}, nil
}

// An inputConnector reads the Input of a write.
type inputConnector struct{ spec Spec }

func newInputConnector(spec Spec) Connector {
	if spec.Input == nil {
		return nil
	}
	return inputConnector{spec}
}

func (inputConnector) LocalFiles() []template.Pattern { return nil }

func (c inputConnector) Open(r *reader) error {
	in := c.spec.Input
	if in.Reader != nil {
		return r.addObjects([]object{{name: in.Name, path: in.Name, fetch: func() (content, error) { return r.spoolStream(in.Name, in.Reader) }}})
	}
	return fileConnector(c).addFiles(r, match{path: in.Name, shown: in.Name})
}
