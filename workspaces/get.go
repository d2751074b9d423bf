package workspaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// A Query picks a version of a stream, and rows and fields of it. The zero Query is all of the latest.
type Query struct {
	At   string
	Prev bool // the version before At

	// Key picks one row, which must exist. With Partition, it is the key within the partition.
	Key *string
	// Partition has a value for each leading partition field, or one JSON array of them all.
	Partition []string
	Where     string
	Effort    int // bounds Where's work for one row; 0 is the usual limit

	Fields []string
	Offset int
	Limit  *int // nil is all
}

// Get opens a stream. Close the rows.
func (w *Workspace) Get(ctx context.Context, stream string, q Query) (*Rows, error) {
	stream, prev := strings.CutSuffix(stream, "@prev")
	if prev || q.Prev {
		q.At = cmp.Or(q.At, head) + "^"
	}
	s, snap, err := w.openAt(ctx, q.At)
	if err != nil {
		return nil, err
	}
	rows, err := s.get(snap, stream, q)
	if err != nil {
		s.close()
	}
	return rows, err
}

func (s *session) get(snap *catalog.Snapshot, name string, q Query) (*Rows, error) {
	stream, err := s.find(snap, name)
	if err != nil {
		return nil, err
	}
	table, err := s.store.Table(stream.Rows)
	if err != nil {
		return nil, err
	}
	rows := newRows(s.job, stream, table, s.close)
	rows.Version = snap.Version.Number
	if q.Limit != nil && *q.Limit < 0 || q.Offset < 0 {
		return nil, errors.New("a limit or offset cannot be negative")
	}
	isFiltered := q.Key != nil || len(q.Partition) > 0 || q.Where != ""
	if stream.Schema.Plain() {
		if isFiltered {
			return nil, fmt.Errorf("%s is a plain value, which has no rows to pick from", stream.Qualified())
		}
		return rows, rows.selectMembers(q.Fields)
	}

	query := pipeline.Query{Stream: stream.Name, Where: q.Where, CostLimit: q.Effort}
	if query.KeyPrefix, err = s.parseKeyPrefix(snap, stream, table, q); err != nil {
		return nil, err
	}
	// Parsing the stored template is needed only for its time zones, or if the condition does not compile without its vars.
	schema, env := stream.Schema, pipeline.Env{}
	plan, err := pipeline.CompileQuery(query, schema, env)
	if err != nil || q.Where != "" && schema.HasTimes() {
		schema, env = build.NewQueryEnv(s.job, build.Restore(snap, s.dir), snap, stream)
		if plan, err = pipeline.CompileQuery(query, schema, env); err != nil {
			return nil, err
		}
	}
	tables := pipeline.Tables{stream.Name: table}
	if isFiltered {
		rows.matches = plan.Stream(s.job, tables)
	}
	query.Offset, query.Limit = q.Offset, q.Limit
	if query.Fields, err = rows.findFields(schema.Fields, q.Fields); err != nil {
		return nil, err
	}
	if plan, err = pipeline.CompileQuery(query, schema, env); err != nil {
		return nil, err
	}
	rows.Schema, rows.page = plan.Schema(), plan.Stream(s.job, tables)
	return rows, nil
}

// parseKeyPrefix returns the query's partition values and then its key, which must exist.
func (s *session) parseKeyPrefix(snap *catalog.Snapshot, stream *catalog.Stream, table *store.Table, q Query) ([]*column.Vector, error) {
	prefix, err := partitionValues(stream, q.Partition)
	if err != nil || q.Key == nil {
		return prefix, err
	}
	key, err := parseKeyAfter(stream.Schema, prefix, *q.Key)
	if err != nil {
		return nil, err
	}
	row, err := table.Seek(s.job, key)
	if err == nil && row.Len == 0 {
		err = notFoundErrorf("%s has no row with the key %s in version %d", stream.Qualified(), *q.Key, snap.Version.Number)
	}
	return key, err
}

// parseKeyAfter returns the key that is prefix followed by the parts that a user typed.
func parseKeyAfter(schema Schema, prefix []*column.Vector, typed string) ([]*column.Vector, error) {
	parts := schema.Key[len(prefix):]
	if len(parts) == 0 {
		return nil, errors.New("there is no further key to pick a row by")
	}
	key, err := text.ParseKeys(parts, typed)
	return slices.Concat(prefix, key), err
}

func partitionValues(s *catalog.Stream, typed []string) (values []*column.Vector, err error) {
	fields := s.Schema.Partition
	switch {
	case len(typed) == 0:
		return nil, nil
	case len(fields) == 0:
		return nil, newErrorf("%s is not partitioned", s.Qualified()).Hintf("pick rows with --where")
	case len(typed) > len(fields):
		return nil, fmt.Errorf("%s is partitioned only by %s", s.Qualified(), strings.Join(fields, ", "))
	case len(typed) == 1 && len(fields) > 1 && (strings.HasPrefix(typed[0], "[") || strings.Count(typed[0], ",") == len(fields)-1):
		return text.ParseKeys(s.Schema.Key[:len(fields)], typed[0])
	}
	for i, value := range typed {
		values = append(values, column.New(s.Schema.Key[i].Type, 1))
		if err := text.ParseKeyPart(values[i], value); err != nil {
			return nil, fmt.Errorf("partition field %q: %w", fields[i], err)
		}
	}
	return values, nil
}

// findFields returns the index in fields of each name, or nil if there are no names.
func (r *Rows) findFields(fields []column.Field, names []string) (indexes []int, _ error) {
	byName, selected := map[string]int{}, map[string]bool{}
	for i, field := range fields {
		byName[field.Name] = i
	}
	for _, name := range names {
		index, ok := byName[name]
		switch {
		case !ok:
			return nil, notFoundErrorf("%s has no field %q", r.Stream, name).Suggest(name, column.Names(fields))
		case selected[name]:
			return nil, fmt.Errorf("the field %q is named twice", name)
		}
		indexes, selected[name] = append(indexes, index), true
	}
	return indexes, nil
}

// selectMembers keeps only the named members of a plain struct. Any other plain value has just the field "value".
func (r *Rows) selectMembers(names []string) error {
	t := r.Schema.Fields[0].Type
	if t.Kind != column.Struct {
		_, err := r.findFields(r.Schema.Fields, names)
		return err
	}
	indexes, err := r.findFields(t.Fields, names)
	if indexes == nil {
		return err
	}
	t = column.StructOf(column.Gather(t.Fields, indexes)...)
	r.Schema = column.PlainSchema(t)
	r.page = parallel.Map(r.page, func(b *Batch) (*Batch, error) {
		v, err := b.Fields[0].Vector()
		if err != nil {
			return nil, err
		}
		selected := *v
		selected.Type, selected.Children = t, column.Gather(v.Children, indexes)
		return &Batch{Len: b.Len, Fields: column.Columns(&selected)}, nil
	})
	return nil
}
