// Package program sends rows through an external process: to its standard input, and back from its standard output.
package program

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/arrow"
	"edk/source/csv"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/json"
)

// A Spec describes a program and the rows that it exchanges.
type Spec struct {
	Command        []string
	Dir            string // the working directory
	Format         string // arrow, jsonl or csv
	Input, Output  []column.Field
	RequiredOutput []string // the fields that must not be null
	// IsRowScope requires exactly one output row for each input row.
	IsRowScope     bool
	Timeout        time.Duration
	MaxOutputBytes int64 // 0 is the default limit
}

// A Program starts processes that all see the same input schema.
type Program struct {
	Spec

	write   format.Writer
	read    format.Reader
	options *format.Options
	parser  *infer.FieldParser
}

// New returns the program of spec. rows is all the input of its processes, which determines the unit of Arrow timestamps.
func New(job *parallel.Job, spec Spec, rows column.BatchStream) (_ *Program, err error) {
	p := &Program{Spec: spec, options: &format.Options{Delimiter: ",", Quote: `"`, KeepEmptyRows: true}}
	p.options.Decimal, p.options.Layout = '.', infer.Layout{Header: new(true), Skip: new(0), HeaderRows: new(1), SkipFooter: new(0)}
	declared := make([]infer.Declared, len(spec.Output))
	for i, field := range spec.Output {
		declared[i] = infer.Declared{Field: field, Required: slices.Contains(spec.RequiredOutput, field.Name)}
	}
	if p.parser, err = infer.NewState(&p.options.Options, declared).Resolve(); err != nil {
		return nil, err
	}
	p.parser.Complete = true
	switch spec.Format {
	case "jsonl":
		p.write, p.read = json.WriteLines, json.ReadLines
	case "csv":
		p.write, p.read = csv.Write, csv.Read
	default:
		p.read = arrow.ReadStream
		p.write, err = arrow.NewStreamWriter(job, spec.Input, rows)
	}
	return p, err
}

// An Error is a failure of the program, as opposed to one of the rows that it was to be given.
type Error struct {
	Err          error
	Hint, Stderr string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v; its standard error ends with:\n%s", e.Err, e.Stderr)
}

func newError(hint, format string, args ...any) *Error {
	return &Error{Err: fmt.Errorf(format, args...), Hint: hint}
}

const rowCountHint = "return one row for each input row, in order, or set scope: stream"

var errConsumerStopped = errors.New("the consumer of the program's output has stopped")

// Run starts a process, writes rows to it, and meanwhile calls use with each batch of its output until
// that returns false. The process and its descendants have been killed when Run returns.
func (p *Program) Run(job *parallel.Job, rows column.BatchStream, use func(*column.Batch) bool) error {
	ctx, cancel := context.WithCancelCause(job)
	defer cancel(nil)
	timer := time.AfterFunc(p.Timeout, func() {
		cancel(newError("raise timeout if it needs longer", "did not finish within its timeout of %s", p.Timeout))
	})
	defer timer.Stop()
	process, err := startProcess(ctx, cancel, p.Spec)
	if err != nil {
		return err
	}
	var sentCount atomic.Int64
	written := make(chan struct{})
	go func() {
		defer close(written)
		if _, err := parallel.RecoverPanic(func() (struct{}, error) { return struct{}{}, p.writeRows(job, process, rows, &sentCount) }); err != nil {
			cancel(err)
		}
		process.closeInput()
	}()
	receivedCount, readErr := parallel.RecoverPanic(func() (int64, error) { return p.readRows(job, process, &sentCount, use) })
	exitErr := process.wait(readErr != nil)
	// A process that crashes truncates its output, so its exit status is the better explanation.
	for _, err = range []error{context.Cause(ctx), exitErr, readErr} {
		if err != nil {
			cancel(err)
			break
		}
	}
	if err != nil && p.IsRowScope { // the writer may be waiting for rows that are meant for this process
		return attachStderr(err, process)
	}
	<-written
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil && p.IsRowScope && receivedCount != sentCount.Load() {
		err = newError(rowCountHint, "returned a wrong row count: %d rows for %d input rows", receivedCount, sentCount.Load())
	}
	return attachStderr(err, process)
}

func attachStderr(err error, process *process) error {
	if errors.Is(err, errConsumerStopped) {
		return nil
	}
	if failure, ok := errors.AsType[*Error](err); ok && failure.Stderr == "" {
		return &Error{failure.Err, failure.Hint, process.stderr.String()}
	}
	return err
}

// writeRows encodes rows to the process's standard input, and counts each row before it is written.
func (p *Program) writeRows(job *parallel.Job, process *process, rows column.BatchStream, sentCount *atomic.Int64) error {
	counted := parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		sentCount.Add(int64(b.Len))
		return b, nil
	})
	writerJob := *job
	if p.IsRowScope { // each process has a thread
		writerJob.Threads, writerJob.Lookahead = 1, 1
	}
	return p.write(&writerJob, process, format.Output{Schema: column.PositionalSchema(p.Input), Batches: counted})
}

// readRows decodes the process's standard output, and returns its row count.
func (p *Program) readRows(job *parallel.Job, process *process, sentCount *atomic.Int64, use func(*column.Batch) bool) (rowCount int64, _ error) {
	stdout := bufio.NewReader(process)
	if _, err := stdout.Peek(1); errors.Is(err, io.EOF) { // no header or schema is needed for no rows
		return 0, nil
	}
	file := &format.File{Name: "standard output", Open: func() (io.ReadCloser, error) { return io.NopCloser(stdout), nil }}
	for task := range p.read(job, file, p.options) {
		var rows *format.Rows
		split, err := task()
		if err == nil {
			rows, err = split.Read(p.parser)
		}
		if err != nil {
			return 0, p.wrapReadError(err)
		}
		if rowCount += int64(rows.Len); p.IsRowScope && rowCount > sentCount.Load() {
			return 0, newError(rowCountHint, "returned a wrong row count: at least %d rows for %d input rows", rowCount, sentCount.Load())
		}
		if rows.Len > 0 {
			if process.resetRowlessBytes(); !use(&column.Batch{Len: rows.Len, Fields: rows.Fields}) {
				return 0, errConsumerStopped
			}
		}
	}
	return rowCount, nil
}

func (p *Program) wrapReadError(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	position := ""
	if located, ok := errors.AsType[*format.Error](err); ok && p.Format == "arrow" {
		position = fmt.Sprintf(" at row %d", located.Line)
	} else if ok {
		position = fmt.Sprintf(" at line %d", located.Line)
	}
	return newError("standard output must hold only rows, with exactly the stage's fields; write any messages to standard error",
		"wrote invalid %s output%s: %w", p.Format, position, err)
}
