// Package sink delivers streams to files, S3 objects and database tables.
package sink

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source"
	"edk/template"
)

// A Sink reads the state of one kind of destination and writes to it.
type Sink interface {
	// Inspect compares the destination with the receipt of the last delivery, which is nil if there was none.
	// It returns nil if they match, ErrMissing, a *ConflictError, or another error if it cannot tell.
	// It may refresh the receipt so that the next comparison is cheaper.
	Inspect(job *parallel.Job, last *Receipt) error
	// Replace durably makes the destination hold the delivery's rows: atomically, or for a directory one file at a time.
	// Unless Adopt is set, it returns a *ConflictError where Inspect would.
	Replace(job *parallel.Job, delivery *Delivery) (*Receipt, error)
}

// A Delivery is one version of a stream on its way to a destination.
type Delivery struct {
	Schema column.Schema
	Rows   column.BatchStream
	// Diff returns the change since Last, or nil if that is unknown or too large to be of use. Diff itself may be nil.
	Diff func() (*Change, error)
	// Marker identifies the delivery, in printable ASCII. Tables and S3 objects record it.
	Marker  string
	Last    *Receipt // nil if the workspace has not written the destination
	Pending *Receipt // of a later delivery that may have taken effect, or nil

	Adopt     bool // overwrite a destination that does not match Last
	AllowLoss bool // drop and retype a table's columns as needed
	// Prepare is called just before the destination changes, with a receipt that will match it
	// afterwards. Saving that receipt lets the caller recognize its own write after a crash.
	Prepare func(*Receipt) error
}

// A Change is the difference between two deliveries of one sink that have the same schema.
type Change struct {
	column.Change

	LastRowCount int
}

// findChange returns nil if the whole destination must be compared, as when it is being adopted.
func (d *Delivery) findChange() (*Change, error) {
	if d.Diff == nil || d.Last == nil || d.Pending != nil || d.Adopt {
		return nil, nil
	}
	return d.Diff()
}

// A Receipt describes a destination as a delivery left it. It is stored as JSON.
// The zero Receipt matches any destination that has no marker.
type Receipt struct {
	Fingerprint source.FileFingerprint `json:"stamp,omitzero"`
	Checksum    uint32                 `json:"sum,omitempty"` // a file's CRC-32
	ETag        string                 `json:"etag,omitempty"`
	Marker      string                 `json:"marker,omitempty"`
	TableID     string                 `json:"table,omitempty"`
	Columns     []column.Field         `json:"columns,omitempty"` // those of a table that the sink owns
	Revision    string                 `json:"revision,omitempty"`
	// IsCreated is set if edk created the table, and so maintains an index on Key.
	IsCreated bool           `json:"created,omitempty"`
	Key       []column.Field `json:"key,omitempty"`

	// Files has the versions that each file of a partitioned directory may be in. There is one unless IsPartial is set,
	// which also allows files to be missing.
	Files     map[string][]*Receipt `json:"files,omitempty"`
	IsPartial bool                  `json:"partial,omitempty"`
	Digest    string                `json:"digest,omitempty"` // a 128-bit hash of one such file
}

// ErrMissing is returned by Inspect if the destination does not exist.
var ErrMissing = errors.New("the destination does not exist")

// A ConflictError reports a destination whose contents are not the workspace's last delivery.
type ConflictError struct{ Reason string }

func (e *ConflictError) Error() string { return e.Reason }

// IsConflict reports whether err is a *ConflictError.
func IsConflict(err error) bool {
	_, ok := errors.AsType[*ConflictError](err)
	return ok
}

var (
	errNotOwned = &ConflictError{"already exists, and this workspace did not write it"}
	errModified = &ConflictError{"was changed outside this workspace"}
)

// checkOwnership returns the conflict, if any, that stops a delivery.
func (d *Delivery) checkOwnership(inspectErr error) error {
	if IsConflict(inspectErr) && d.Adopt || errors.Is(inspectErr, ErrMissing) {
		return nil
	}
	return inspectErr
}

// A Destination is a sink with its variables resolved. Of its results, only Path may contain what ${env.NAME} expanded to.
type Destination struct {
	sink     Sink
	name     string // for messages
	path     string // absolute; empty unless it is, or is in, a local file
	location string // what identifies it beside its path
	redact   func(error) error
}

// A kind is one entry of the registry.
type kind struct {
	// address returns the declaration's path, URL or DSN, which is not Given if it is of another kind.
	address func(*template.Sink) template.Pattern
	open    func(*Destination, *template.Sink, source.Expanded) (Sink, error)
}

var kinds = []kind{
	{func(s *template.Sink) template.Pattern { return s.File }, openFile},
	{func(s *template.Sink) template.Pattern { return s.URL }, openObject},
	{func(s *template.Sink) template.Pattern { return cmp.Or(s.Postgres, &template.ServerTable{}).DSN }, openPostgres},
	{func(s *template.Sink) template.Pattern { return cmp.Or(s.MySQL, &template.ServerTable{}).DSN }, openMySQL},
	{func(s *template.Sink) template.Pattern { return cmp.Or(s.SQLite, &template.SQLiteTable{}).File }, openSQLite},
}

func findKind(decl *template.Sink) kind {
	return kinds[max(slices.IndexFunc(kinds, func(k kind) bool { return k.address(decl).Given() }), 0)]
}

// AddressOf returns the path, URL or DSN of a sink, which is its only option that expands variables.
func AddressOf(decl *template.Sink) template.Pattern { return findKind(decl).address(decl) }

// Resolve determines where a sink delivers, without any I/O. Its errors have positions in the template.
func Resolve(decl *template.Sink, variables source.Variables) (*Destination, error) {
	pattern := AddressOf(decl)
	address, err := variables.Expand(pattern)
	if err != nil {
		return nil, err
	}
	d := &Destination{name: address.Shown, redact: func(err error) error { return source.RedactAddresses(err, address) }}
	if d.sink, err = findKind(decl).open(d, decl, address); err != nil {
		return nil, &diag.Error{Pos: pattern.Pos, Err: d.redact(err)}
	}
	return d, nil
}

// setPath records the local file that the destination is in.
func (d *Destination) setPath(decl *template.Sink, file source.Expanded) (err error) {
	d.redact = func(err error) error {
		// These name parent directories and temporary files, whose paths may contain part of a secret.
		if failed, ok := errors.AsType[*fs.PathError](err); ok && len(file.Secrets) > 0 {
			err = failed.Err
		}
		return file.Redact(err)
	}
	d.path, err = filepath.Abs(file.ResolvePath(decl.Dir))
	return err
}

// String names the destination for a message.
func (d *Destination) String() string { return d.name }

// Path returns the local file or directory that a delivery writes, or "".
func (d *Destination) Path() string { return d.path }

// ID identifies the destination, however the template writes it and whatever
// its password. A file's path is relative to base, so that both can move together.
func (d *Destination) ID(base string) string {
	path := d.path
	if base, err := filepath.Abs(base); err == nil && path != "" {
		if relative, err := filepath.Rel(base, path); err == nil {
			path = relative
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(filepath.ToSlash(path)+"\x00"+d.location)))
}

// Inspect implements Sink.
func (d *Destination) Inspect(job *parallel.Job, last *Receipt) error {
	return d.redactError(d.sink.Inspect(job, last))
}

// Replace implements Sink.
func (d *Destination) Replace(job *parallel.Job, delivery *Delivery) (*Receipt, error) {
	receipt, err := d.sink.Replace(job, delivery)
	return receipt, d.redactError(err)
}

func (d *Destination) redactError(err error) error {
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		return conflict
	}
	return d.redact(err)
}

// findFormat returns the sink's format option, or else the format that path's extension names.
func findFormat(decl *template.Sink, path string) (string, error) {
	if decl.Format != "" {
		return decl.Format, nil
	}
	return source.FormatOf(path)
}
