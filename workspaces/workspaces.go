// Package workspaces is the API behind the edk command, its web view and its
// MCP server. A Root is a directory of workspaces, a Project is a template, and a
// Workspace holds every version that deploys and writes have made.
//
// A parameter named at or ref picks a version: a number, a tag, HEAD, any of
// those followed by ^ or ~N, or a timestamp. The empty string is HEAD.
package workspaces

import (
	"errors"
	"fmt"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/templatetest"
)

type (
	// A Schema describes a stream's key and fields.
	Schema = column.Schema
	// A Type is the type of a field.
	Type = column.Type
	// FieldInfo is a field's name, and its type as templates write it.
	FieldInfo = catalog.FieldInfo
	// A Batch is some rows, as columns that are read when first asked for.
	Batch = column.Batch
	// A Mistake is an error with a hint and, if it is in a template, a position.
	Mistake = diag.Error
	// Mistakes is every diagnostic of a template or a run.
	Mistakes = diag.List

	// A Plan is what a deploy would do.
	Plan = build.Plan
	// A Step is what a deploy would do to one stream, and why.
	Step = build.Step
	// A Loss is a dropped stream or field, or a changed type.
	Loss = build.Loss
	// Progress is the state of a running deploy or write.
	Progress = build.Progress
	// A Task is one run of one stream.
	Task = build.Task
	// Counts is the number of rows added, changed and removed.
	Counts = build.Counts
	// A Message is a check's report, or an error, in a Task.
	Message = catalog.Message
	// A TestResult is the outcome of one of a template's tests.
	TestResult = templatetest.Result
)

// The errors that errors.Is can tell apart.
var (
	// ErrNotFound is a missing workspace, version, tag, stream, field or row.
	ErrNotFound = errors.New("not found")
	// ErrDeclined is a deploy with losses that were not confirmed.
	ErrDeclined = errors.New("the deploy needs confirming")
	// ErrExists is an attempt to create a workspace that already exists.
	ErrExists = store.ErrExists
	// ErrBusy is a gc or delete of a workspace that another command has open.
	ErrBusy = store.ErrBusy
	// ErrDamaged is a workspace file that fails a check.
	ErrDamaged = store.ErrDamaged
)

// A notFoundError matches ErrNotFound without changing the message.
type notFoundError struct{ error }

func (notFoundError) Is(target error) bool { return target == ErrNotFound }

func notFoundErrorf(format string, args ...any) *Mistake {
	return &Mistake{Err: notFoundError{fmt.Errorf(format, args...)}}
}

func newErrorf(format string, args ...any) *Mistake { return diag.Errorf(diag.Pos{}, format, args...) }

// A SourceError says that a deploy with KeepGoing is committed without the refresh of some
// sources, which keep their stored rows and checkpoints. The Result is returned beside it.
type SourceError struct {
	Sources []string
	Err     error
}

func (e *SourceError) Error() string {
	return fmt.Sprintf("everything is deployed except the refresh of %s; the next deploy tries again\n%v", strings.Join(e.Sources, ", "), e.Err)
}

func (e *SourceError) Unwrap() error { return e.Err }

// A SinkError says that a version is committed but some sinks were not
// delivered. The Result is returned beside it.
type SinkError struct {
	Version int
	Err     error
}

func (e *SinkError) Error() string {
	return fmt.Sprintf("version %d is committed, but not every sink was delivered; the next deploy or write tries again\n%v", e.Version, e.Err)
}

func (e *SinkError) Unwrap() error { return e.Err }
