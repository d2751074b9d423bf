package workspaces

import (
	"context"
	"fmt"
	"io"
	"os"

	"edk/internal/fsutil"
	"edk/source"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// Input is the rows of a write: those of Reader, or else of the file at Path.
type Input struct {
	Path     string
	Reader   io.Reader
	Format   string // may be empty if Path's extension tells it
	Encoding string // of a text format; empty is UTF-8
}

// Replace sets a source's rows or value. Like every write, it reads its input
// against the stored types, brings the pipelines up to date, runs their checks,
// and only then commits.
func (w *Workspace) Replace(ctx context.Context, source string, in Input, o CommitOptions) (*Result, error) {
	return w.writeRows(ctx, "replace", source, in, build.Replace, o)
}

// Patch inserts or replaces whole rows by key. To a source keyed by position it appends rows that have no key.
func (w *Workspace) Patch(ctx context.Context, source string, in Input, o CommitOptions) (*Result, error) {
	return w.writeRows(ctx, "patch", source, in, build.Patch, o)
}

// DeleteKeys removes rows by key: 7, k7, or ["a", 1] for a key of several parts.
func (w *Workspace) DeleteKeys(ctx context.Context, source string, keys []string, o CommitOptions) (*Result, error) {
	return w.write(ctx, "delete from", source, build.DeleteKeys(keys), o)
}

// DeleteWhere removes the rows that satisfy a condition.
func (w *Workspace) DeleteWhere(ctx context.Context, source, where string, o CommitOptions) (*Result, error) {
	return w.write(ctx, "delete from", source, build.DeleteWhere(where), o)
}

// Reset discards a source's written rows, restoring the template's.
func (w *Workspace) Reset(ctx context.Context, source string, o CommitOptions) (*Result, error) {
	return w.write(ctx, "reset", source, build.Reset(), o)
}

// writeRows spools a pipe to a temporary file before it takes the writer lock,
// so that a slow producer blocks no other command.
func (w *Workspace) writeRows(ctx context.Context, verb, name string, in Input, edit func(source.Input) build.Edit, o CommitOptions) (*Result, error) {
	if in.Reader != nil && (in.Path == "" || in.Path == "-") {
		in.Path = "standard input"
	}
	if in.Reader != nil && mayBlock(in.Reader) && w.Exists() {
		job := w.root.job(ctx)
		job.TempDir = w.dir
		spool, err := fsutil.CreateTemp(job.TempDir)
		if err != nil {
			return nil, err
		}
		defer spool.Close()
		if err := copyToFile(ctx, spool.File, in.Reader); err != nil {
			return nil, fmt.Errorf("reading %s: %w", in.Path, err)
		}
		in.Reader = spool.File
	}
	return w.write(ctx, verb, name, edit(source.Input{Name: in.Path, Reader: in.Reader, Format: in.Format, Encoding: in.Encoding}), o)
}

func mayBlock(r io.Reader) bool {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return true
	}
	_, err := seeker.Seek(0, io.SeekCurrent)
	return err != nil
}

// copyToFile copies r to a file and rewinds that. It can be cancelled even while r blocks.
func copyToFile(ctx context.Context, to *os.File, r io.Reader) error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, r)
		if err == nil {
			_, err = to.Seek(0, io.SeekStart)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *Workspace) write(ctx context.Context, verb, name string, edit build.Edit, o CommitOptions) (*Result, error) {
	return w.transact(ctx, false, o, func(t *transaction) (*Result, error) {
		s, err := t.findWritable(name)
		if err != nil {
			return nil, err
		}
		options := t.options()
		options.IsWrite = true
		return t.run(build.Restore(t.head, w.dir), options, verb+" "+s.Name, func(b *build.Build) (*catalog.Draft, error) {
			return b.Write(map[string]build.Edit{s.Name: edit})
		})
	})
}

// findWritable returns a source of the latest version.
func (t *transaction) findWritable(name string) (*catalog.Stream, error) {
	s, err := t.find(t.head, name)
	if err == nil && !s.Source {
		return nil, newErrorf("%s is computed, so it cannot be written to", s.Qualified()).Hintf("write to a source that it reads")
	}
	return s, err
}
