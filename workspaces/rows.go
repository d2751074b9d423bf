package workspaces

import (
	"cmp"
	"io"
	"iter"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/sink"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// Rows is a selection of rows from one version of a stream. Until they are closed they may be read
// any number of times, in constant memory and without blocking a writer.
type Rows struct {
	Stream   string
	Version  int // 0 for a preview
	Schema   Schema
	Total    int       // rows in the whole stream; -1 for a SQL query
	Messages []Message // the reports of its checks

	job     *parallel.Job
	matches column.BatchStream // before any offset and limit; nil if every row matches
	page    column.BatchStream
	close   func() error
}

func newRows(job *parallel.Job, s *catalog.Stream, table *store.Table, release func() error) *Rows {
	return &Rows{
		Stream: s.Qualified(), Schema: s.Schema, Total: table.Len(), Messages: s.Messages(),
		job: job, page: table.Scan(), close: sync.OnceValue(release),
	}
}

// Close lets the workspace be collected or deleted again.
func (r *Rows) Close() error { return r.close() }

// Output says how to write rows.
type Output struct {
	Format  string // one of Formats; by default json, or what a file's extension says
	WithKey bool   // put the key first, in a format that holds only fields
	Width   int    // of the terminal, for table; 0 is unbounded
}

// Formats lists the output formats.
func Formats() []string { return source.OutputFormats() }

// Write writes the rows to w.
func (r *Rows) Write(w io.Writer, o Output) error {
	return source.Write(r.job, w, cmp.Or(o.Format, "json"), r.Schema, r.page, source.WriteOptions{WithKey: o.WithKey, Width: o.Width})
}

// WriteFile atomically replaces the file at path with the rows.
func (r *Rows) WriteFile(path string, o Output) error {
	return sink.WriteFile(r.job, path, o.Format, r.Schema, r.page, source.WriteOptions{WithKey: o.WithKey, Width: o.Width})
}

// Count returns how many rows match the query, whatever its Offset and Limit.
func (r *Rows) Count() (n int, err error) {
	if r.matches == nil {
		return r.Total, nil
	}
	err = parallel.Each(r.job, r.matches, func(b *Batch) error {
		n += b.Len
		return nil
	})
	return n, err
}

// Batches yields the rows as columns, which is the fastest way to read them. A batch may be empty.
func (r *Rows) Batches() iter.Seq2[*Batch, error] { return parallel.RunOrdered(r.job, r.page) }
