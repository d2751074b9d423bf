package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
	"edk/template"
)

// A reader holds the state of one read of a source.
type reader struct {
	job      *parallel.Job
	spec     Spec
	source   *template.Source
	format   string // if empty, taken from each file's extension
	options  *format.Options
	declared []infer.Declared

	inputs     []input
	isMixed    bool // the inputs differ in format
	isAppended bool // the inputs are only those that follow the checkpoint of a source in mode replace
	checkpoint Checkpoint
	load       Load
	// listSiblings, if set, lists the unnamed objects to which the named ones may have been renamed.
	listSiblings func(names []string) []object
	accumulation *accumulation // nil unless the inputs are files in mode append or merge
	evidence     *infer.State  // of the earlier rows that the inputs follow, or nil
	storedType   column.Type   // of those rows, if they are accumulated
	// postconditions run after the read, and fail it if an input has changed meanwhile.
	postconditions []func() error

	mutex    sync.Mutex
	cleanups []func()
	messages map[inputMessage]bool
}

// An input is one file, download or query.
type input struct {
	name   string // for messages, with secrets redacted
	format string
	weight int64 // the estimated bytes to parse
	splits func(*parallel.Job) format.Splits

	sheet      string // the suffix of name, if several sheets of a workbook are read
	partitions []partition
	progress   *fileProgress // nil without an accumulation
}

// wrapError adds the input's name, and any line number, to an error.
func (in input) wrapError(err error) error {
	if failed, ok := errors.AsType[*format.Error](err); ok {
		return fmt.Errorf("%s:%d: %w", in.name, failed.Line, err)
	}
	return fmt.Errorf("%s: %w", in.name, stripPath(err))
}

// stripPath drops the real path from a system error, since it may hold a secret.
func stripPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// withReader opens a source's inputs, calls read, and releases them.
func withReader(job *parallel.Job, spec Spec, read func(*reader) error) error {
	if spec.Session == nil {
		spec.Session = &Session{}
		defer spec.Session.Close()
	}
	r := &reader{job: job, spec: spec, source: cmp.Or(spec.Source, &template.Source{})}
	defer func() {
		for _, cleanup := range r.cleanups {
			cleanup()
		}
	}()
	if err := r.configure(); err != nil {
		return err
	}
	if err := newConnector(spec).Open(r); err != nil {
		return err
	}
	readErr := read(r)
	for _, check := range r.postconditions {
		if err := check(); err != nil {
			return err
		}
	}
	if readErr == nil && r.load.FindPosition != nil {
		r.checkpoint.Position, readErr = r.load.FindPosition()
	}
	return readErr
}

// addCleanup registers a function to run when the read ends.
func (r *reader) addCleanup(cleanup func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *reader) configure() (err error) {
	reading := r.source.Reading
	r.format = reading.Format
	if in := r.spec.Input; in != nil {
		if r.format = in.Format; r.format == "" {
			if r.format = inferFormat(in.Name); r.format == "" {
				return fmt.Errorf("cannot tell the format of %s from its name; give --format", in.Name)
			}
		}
		reading = selectWriteOptions(reading, r.format, in.Encoding)
	}
	if r.options, err = compileOptions(reading); err == nil {
		r.options.Stored, r.declared = r.spec.Exact, r.listDeclaredFields()
		isWrite := r.spec.Exact != nil
		r.options.HasRejects, r.options.IgnoreUnknown = !isWrite && r.source.Rejects != nil, !isWrite && r.source.UnknownFields == "ignore"
	}
	return err
}

// addContent adds the inputs that c, the bytes of o, holds. in has their format and progress.
func (r *reader) addContent(o object, c content, in input, growth *format.Growth) error {
	in.name, in.weight, in.partitions = o.name, c.size, o.partitions
	read, err := lookupReader(in.format)
	if err != nil {
		return fmt.Errorf("%s: %w", o.name, err)
	}
	if compressionOf(o.path) != "" {
		in.weight *= 32
	}
	stored := &storedFile{reader: r, size: c.size, open: c.open}
	return r.addInputs(in, format.File{Name: o.name, Size: c.size, Open: stored.openReader, Section: stored.openSection, Growth: growth}, read)
}
