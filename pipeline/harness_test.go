package pipeline_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/internal/block"
	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/template"
)

// The references work on ints, in which null is the least value, as it sorts.
const null = math.MinInt

type row struct{ key, fields []int }

func (r row) String() string { return fmt.Sprint(r.key, r.fields) }

func compareKeys(a, b row) int { return slices.Compare(a.key, b.key) }

func equalRows(a, b []row) bool {
	return slices.EqualFunc(a, b, func(a, b row) bool { return compareKeys(a, b) == 0 && slices.Equal(a.fields, b.fields) })
}

// Both test streams have a group, a time and a value, at these indexes.
const (
	group = iota
	time
	value
)

var schemas = map[string]column.Schema{"a": newIntSchema("g", "t", "x"), "b": newIntSchema("g", "u", "y")}

func newIntSchema(names ...string) column.Schema {
	s := column.Schema{Key: []column.Field{{Type: column.Int.Type()}}}
	for _, name := range names {
		s.Fields = append(s.Fields, column.Field{Name: name, Type: column.Int.Type()})
	}
	return s
}

func newRandomRow(r *rand.Rand, key, groups int) row {
	fields := []int{r.IntN(groups), r.IntN(12), r.IntN(20) - 5}
	for i := range fields {
		if r.IntN(8) == 0 {
			fields[i] = null
		}
	}
	return row{[]int{key}, fields}
}

func newRandomRows(r *rand.Rand, groups int) (rows []row) {
	for key := range []int{0, 2, 6, 25, 60}[r.IntN(5)] {
		if r.IntN(4) > 0 {
			rows = append(rows, newRandomRow(r, key, groups))
		}
	}
	return rows
}

func toBatch(s column.Schema, rows []row) *column.Batch {
	all := make([]*column.Vector, len(s.Key)+len(s.Fields))
	for c := range all {
		all[c] = column.New(column.Int.Type(), len(rows))
		for _, r := range rows {
			if n := slices.Concat(r.key, r.fields)[c]; n == null {
				all[c].AppendNull()
			} else {
				all[c].AppendInt(int64(n))
			}
		}
	}
	columns := column.Columns(all...)
	return &column.Batch{Len: len(rows), Key: columns[:len(s.Key):len(s.Key)], Fields: columns[len(s.Key):]}
}

// toRows reads a string as its first byte, and a struct as its fields.
func toRows(t *testing.T, b *column.Batch) []row {
	t.Helper()
	var ints func(vs []*column.Vector, i int) []int
	ints = func(vs []*column.Vector, i int) (out []int) {
		for _, v := range vs {
			switch {
			case v.IsNull(i):
				out = append(out, null)
			case v.Type.Kind == column.String:
				out = append(out, int(v.Text(i)[0]))
			case v.Type.Kind == column.Struct:
				out = append(out, ints(v.Children, i)...)
			default:
				out = append(out, int(v.Ints[i]))
			}
		}
		return out
	}
	all, err := column.Vectors(b.All())
	if err != nil {
		t.Fatal(err)
	}
	rows := make([]row, b.Len)
	for i := range rows {
		rows[i] = row{ints(all[:len(b.Key)], i), ints(all[len(b.Key):], i)}
	}
	return rows
}

// chunkedTable is a table that scans in batches of a given size.
type chunkedTable struct {
	column.Table

	rows *column.Batch
	size int
}

func (c chunkedTable) Scan() column.BatchStream { return c.ScanFrom(0) }

func (c chunkedTable) ScanFrom(offset int) column.BatchStream {
	return column.NewStream(c.splitRows(offset)...)
}

func (c chunkedTable) splitRows(offset int) (batches []*column.Batch) {
	for from := offset; from < c.rows.Len; from += c.size {
		batches = append(batches, c.rows.Slice(from, min(from+c.size, c.rows.Len)))
	}
	return batches
}

func (c chunkedTable) ScanWhere(columns []int, mayMatch func([]column.ZoneMap) bool) column.BatchStream {
	return column.NewStream(slices.DeleteFunc(c.splitRows(0), func(b *column.Batch) bool {
		var zones []column.ZoneMap
		for _, index := range columns {
			v, _ := b.All()[index].Vector()
			low, high := block.Bounds(v)
			zones = append(zones, column.ZoneMap{Min: low, Max: high, HasNulls: v.Nulls.Count() > 0})
		}
		return !mayMatch(zones)
	})...)
}

func newTable(job *parallel.Job, name string, rows []row) column.Table {
	b := toBatch(schemas[name], rows)
	return chunkedTable{column.NewTable(schemas[name], b), b, job.ChunkRows}
}

// newRandomJob varies all that must not matter.
func newRandomJob(t *testing.T, r *rand.Rand) *parallel.Job {
	job := parallel.NewJob(t.Context())
	job.Threads, job.ChunkRows = 1+r.IntN(4), []int{1, 3, 16, 8192}[r.IntN(4)]
	if r.IntN(3) == 0 {
		job.SetMemory(4000)
	}
	return job
}

// compileStages checks a pipeline from a. The stream pb is b partitioned by g.
func compileStages(stages string) (*pipeline.Plan, error) {
	text := "sources: {a: {value: []}, b: {value: []}, pb: {value: []}}\npipelines:\n  p:\n    from: a\n    stages: [" + stages + "]\n"
	t, err := template.Restore([]*diag.File{{Name: "t.yaml", Text: text}})
	if err != nil {
		return nil, err
	}
	return pipeline.Compile(t.Pipelines[0], pipeline.Env{Schemas: func(name string) (column.Schema, error) { return schemas[name], nil }})
}

func init() {
	pb := newIntSchema("g", "u", "y")
	pb.Key, pb.Partition = []column.Field{pb.Fields[group], pb.Key[0]}, []string{"g"}
	schemas["pb"] = pb
	schemas["keyed"] = column.Schema{Key: newIntSchema("id").Fields, Fields: newIntSchema("id", "g").Fields}
	schemas["numbered"], schemas["total"] = column.PositionalSchema(schemas["b"].Fields), column.PlainSchema(column.Int.Type())
}

func partitionByGroup(rows []row) []row {
	out := make([]row, len(rows))
	for i, r := range rows {
		out[i] = row{[]int{r.fields[group], r.key[0]}, r.fields}
	}
	slices.SortFunc(out, compareKeys)
	return out
}

func buildStreams(a, b []row) map[string][]row {
	return map[string][]row{"a": a, "b": b, "pb": partitionByGroup(b)}
}

// A runResult is all that a run leaves.
type runResult struct {
	rows     *column.Batch
	previous pipeline.Previous
}

// prepareIdentityProgram makes every exec stage return the rows that it is sent.
func prepareIdentityProgram(*parallel.Job, *pipeline.Program, column.BatchStream) (pipeline.StartProcess, error) {
	return func(_ *parallel.Job, rows column.BatchStream) column.BatchStream {
		return parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) { return &column.Batch{Len: b.Len, Fields: b.Fields}, nil })
	}, nil
}

func runPlan(job *parallel.Job, plan *pipeline.Plan, a, b []row) (res runResult, err error) {
	tables := map[string]column.Table{}
	for name, rows := range buildStreams(a, b) {
		tables[name] = newTable(job, name, rows)
	}
	res.previous.Reports, err = plan.Run(pipeline.WithPrograms(job, &pipeline.Programs{Prepare: prepareIdentityProgram}), tables, func(out pipeline.Output) error {
		if res.rows, err = column.Collect(job, plan.Schema(), out.Rows); err == nil {
			res.rows, _, err = res.rows.Load()
		}
		res.previous.State, res.previous.Writer = map[string]column.Table{}, memoryWriter{job}
		for name, state := range out.State() {
			if err == nil {
				res.previous.State[name], err = res.previous.Writer.Put(state.Schema, state.Rows)
			}
		}
		return err
	})
	return res, err
}

// A memoryWriter stores state tables in memory, and checks what a store requires of them.
type memoryWriter struct{ job *parallel.Job }

func (w memoryWriter) Put(schema column.Schema, stream column.BatchStream) (column.Table, error) {
	rows, err := column.Collect(w.job, schema, stream)
	if err == nil {
		rows, _, err = rows.Load()
	}
	if err != nil {
		return nil, err
	}
	key, err := column.Vectors(rows.Key)
	if _, strictly := column.Sorted(key, rows.Len); !strictly || slices.Contains(rows.Fields, column.Pruned) {
		return nil, errors.New("a state table is not in key order, or has a pruned column")
	}
	return column.NewTable(schema, rows), err
}

func (w memoryWriter) Patch(table column.Table, change column.Change) (column.Table, error) {
	rows, err := column.Collect(w.job, table.Schema(), table.Scan())
	if err != nil {
		return nil, err
	}
	patched, err := change.Apply(rows)
	if err != nil || patched.Len != rows.Len-change.Before.Len+change.After.Len {
		return nil, fmt.Errorf("the old rows of a change are not those of its table: %w", err)
	}
	return w.Put(table.Schema(), column.NewStream(patched))
}
