package workspaces

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// QueryOptions adjust a SQL query.
type QueryOptions struct {
	// At is the version of the streams that have no AT clause. The default is the latest.
	At string
	// Now is the value of now(). Zero is the current time.
	Now time.Time
	// Name is what errors call the text, such as its file's path. The default is "query".
	Name string
	// StreamsOnly rejects a query that reads a file.
	StreamsOnly bool

	costLimit int // as Query.Effort
}

// Query runs a SELECT statement over the workspace's streams and over files. Close the rows.
// The query runs each time that they are read. Their Total is -1: use Count.
func (w *Workspace) Query(ctx context.Context, sql string, o QueryOptions) (*Rows, error) {
	return w.root.Query(ctx, w, sql, o)
}

// Query is Workspace.Query, but w may be nil if the query names no stream.
func (r *Root) Query(ctx context.Context, w *Workspace, sql string, o QueryOptions) (*Rows, error) {
	q, err := prepareQuery(r.job(ctx), w, sql, o)
	if err != nil {
		return nil, err
	}
	return q.newRows(), nil
}

// ExplainQuery returns the optimized plan of a query. With analyze it runs the plan, and adds each operator's metrics.
func (r *Root) ExplainQuery(ctx context.Context, w *Workspace, sql string, o QueryOptions, analyze bool) (*Explanation, error) {
	q, err := prepareQuery(r.job(ctx), w, sql, o)
	if err != nil {
		return nil, err
	}
	defer q.close()
	if analyze {
		return q.plan.Analyze(q.job, q.tables)
	}
	return q.plan.ExplainOn(q.tables), nil
}

// A preparedQuery is a compiled statement with its tables open.
type preparedQuery struct {
	job    *parallel.Job
	plan   *pipeline.Plan
	tables pipeline.Tables

	session  *session          // nil if the workspace is not needed
	snapshot *catalog.Snapshot // at QueryOptions.At
	files    *build.Build      // holds the tables of files
}

func prepareQuery(job *parallel.Job, w *Workspace, sql string, o QueryOptions) (*preparedQuery, error) {
	text, err := template.ReadSQL(cmp.Or(o.Name, "query"), []byte(sql))
	if err != nil {
		return nil, err
	}
	statement, err := pipeline.ParseStatement(text)
	if err != nil {
		return nil, err
	}
	q := &preparedQuery{job: job, tables: pipeline.Tables{}}
	if q.plan, err = parallel.RecoverPanic(func() (*pipeline.Plan, error) { return q.compile(w, statement, o) }); err != nil {
		_ = q.close() // it was only read
		return nil, err
	}
	return q, nil
}

func (q *preparedQuery) compile(w *Workspace, statement *pipeline.Statement, o QueryOptions) (_ *pipeline.Plan, err error) {
	var streams, files []pipeline.SQLTable
	for _, table := range statement.Tables() {
		switch {
		case !table.IsFile && w == nil:
			return nil, diag.Errorf(table.Pos, "%q is a stream, but no workspace is given", table.Name).
				Hintf("pass -w NAME or set EDK_WORKSPACE; write a file's path in single quotes")
		case !table.IsFile:
			streams = append(streams, table)
		case o.StreamsOnly:
			return nil, diag.Errorf(table.Pos, "this query can read streams, not files").Hintf("declare the file as a source, or use edk query")
		case table.Version != "":
			return nil, diag.Errorf(table.Pos, "a file has no versions").Hintf("remove the AT clause")
		default:
			files = append(files, table)
		}
	}
	env := pipeline.SQLEnv{Now: resolveNow(o.Now), CostLimit: o.costLimit}
	if w != nil && (len(streams) > 0 || o.At != "" || w.Exists()) {
		if q.session, q.snapshot, err = w.openAt(q.job, o.At); err != nil {
			return nil, err
		}
		project := build.Restore(q.snapshot, w.dir)
		env.Vars, env.Zone = project.Vars, project.Timezone.Text
	}
	if err := cmp.Or(q.openStreams(streams), q.readFiles(files, env.Zone)); err != nil {
		return nil, err
	}
	env.Schemas = func(id string) (column.Schema, error) { return q.tables[id].Schema(), nil }
	return pipeline.CompileSQL(statement, env)
}

func (q *preparedQuery) openStreams(tables []pipeline.SQLTable) error {
	for _, table := range tables {
		if err := q.openStream(table); err != nil {
			positioned := &diag.Error{Err: err}
			if hinted, ok := err.(*diag.Error); ok { //nolint:errorlint // a wrapped error keeps its wrapper's message
				*positioned = *hinted
			}
			positioned.Pos = table.Pos
			return positioned
		}
	}
	return nil
}

func (q *preparedQuery) openStream(table pipeline.SQLTable) (err error) {
	snapshot := q.snapshot
	if table.Version != "" {
		if snapshot, err = q.session.snapshot(table.Version); err != nil {
			return err
		}
	}
	name, isPrev := strings.CutSuffix(table.Name, "@prev")
	if isPrev {
		if snapshot, err = q.session.snapshot(strconv.Itoa(snapshot.Version.Number) + "^"); err != nil {
			return err
		}
	}
	stream, err := q.session.find(snapshot, template.FindSpelling(name, snapshot.Streams))
	if err != nil {
		return err
	}
	q.tables[table.ID()], err = q.session.store.Table(stream.Rows)
	return err
}

func (q *preparedQuery) readFiles(files []pipeline.SQLTable, zone string) (err error) {
	var paths []template.Name
	findPath := func(path string) int {
		return slices.IndexFunc(paths, func(name template.Name) bool { return name.Text == path })
	}
	for _, file := range files {
		if findPath(file.Name) < 0 {
			paths = append(paths, template.Name{Text: file.Name, Pos: file.Pos})
		}
	}
	if len(paths) == 0 {
		return nil
	}
	var tables []column.Table
	if q.files, tables, err = build.ReadFiles(q.job, paths, zone); err != nil {
		return err
	}
	for _, file := range files {
		q.tables[file.ID()] = tables[findPath(file.Name)]
	}
	return nil
}

func (q *preparedQuery) newRows() *Rows {
	stream := q.plan.Stream(q.job, q.tables)
	rows := &Rows{Stream: "query", Schema: q.plan.Schema(), Total: -1, job: q.job, matches: stream, page: stream, close: sync.OnceValue(q.close)}
	if q.snapshot != nil {
		rows.Version = q.snapshot.Version.Number
	}
	return rows
}

func (q *preparedQuery) close() (err error) {
	if q.files != nil {
		err = q.files.Close()
	}
	if q.session != nil {
		err = errors.Join(err, q.session.close())
	}
	return err
}
