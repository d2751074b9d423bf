package store

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"edk/internal/block"
	"edk/internal/block/blocktest"
	"edk/internal/column"
	"edk/internal/parallel"
)

// A model is a table as a list of rows of a pool, which has several variants of every key.
type model struct {
	*rand.Rand
	t      *testing.T
	job    *parallel.Job
	schema column.Schema
	keys   *column.Batch
	pool   *column.Batch // variant v of key k is row v*keys.Len+k
}

// A state gives each key's variant, or -1.
type state []int

const variants = 3

func newModel(t *testing.T, seed uint64) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, job: newSmallJob(t)}
	m.job.Threads = 1 + m.IntN(3)
	n := 1 + m.IntN([]int{20, 1500}[min(m.IntN(5), 1)])
	ids, groups, names := column.Sequence(-5, n), column.New(column.Int.Type(), n), column.New(column.String.Type(), n)
	for i := range n {
		groups.AppendInt(int64(i / 90))
		names.AppendString(fmt.Sprintf("k%05d", i))
	}
	ids.Nulls.Set(0)
	key := [][]*column.Vector{{column.Sequence(0, n)}, {ids}, {names}, {groups, names}}[m.IntN(4)]
	m.keys = &column.Batch{Len: n, Key: column.Columns(key...)}
	m.pool = column.ChainBatches(slices.Repeat([]*column.Batch{m.keys}, variants)...)
	m.pool.Fields = []*column.Column{m.pool.Key[0]}
	for range m.IntN(4) {
		m.pool.Fields = append(m.pool.Fields, blocktest.Vector(m.Rand, blocktest.Type(m.Rand, 1), variants*n).Column())
	}
	for _, c := range m.pool.Key {
		m.schema.Key = append(m.schema.Key, column.Field{Type: c.Type})
	}
	for i, c := range m.pool.Fields {
		m.schema.Fields = append(m.schema.Fields, column.Field{Name: fmt.Sprint("f", i), Type: c.Type})
	}
	return m
}

func (m *model) rows(s state, keep func(key int) bool) *column.Batch {
	var rows []int32
	for key, variant := range s {
		if variant >= 0 && (keep == nil || keep(key)) {
			rows = append(rows, int32(variant*len(s)+key))
		}
	}
	return m.pool.Take(rows)
}

func (m *model) change(from, to state) column.Change {
	changed := func(key int) bool { return from[key] != to[key] }
	return column.Change{Before: m.rows(from, changed), After: m.rows(to, changed)}
}

func (m *model) edit(s state) state {
	s = slices.Clone(s)
	from, width := 0, len(s)
	if m.IntN(3) == 0 {
		from = m.IntN(len(s))
		width = min(len(s)-from, 30)
	}
	for range 1 + m.IntN([]int{3, 12, 60}[m.IntN(3)]) {
		s[from+m.IntN(width)] = m.IntN(variants+1) - 1
	}
	return s
}

func (m *model) put(w *Writer, s state) *Table {
	var batches []*column.Batch
	for rows, from := m.rows(s, nil), 0; from < rows.Len; {
		to := min(from+m.IntN([]int{4, 100, 700}[m.IntN(3)]), rows.Len)
		batches, from = append(batches, rows.Slice(from, to)), to
	}
	return must(w.Put(m.job, m.schema, column.NewStream(batches...)))
}

// filter stores some of a table's rows as selections of its blocks.
func (m *model) filter(w *Writer, table *Table, s state) (*Table, state) {
	s, next := slices.Clone(s), 0
	var batches []*column.Batch
	for b, err := range parallel.RunOrdered(m.job, table.Scan()) {
		check(err)
		var rows []int32
		for row := range b.Len {
			for s[next] < 0 {
				next++
			}
			if m.IntN(10) > 0 {
				rows = append(rows, int32(row))
			} else {
				s[next] = -1
			}
			next++
		}
		batches = append(batches, b.Take(rows))
	}
	return must(w.Put(m.job, m.schema, column.NewStream(batches...))), s
}

func (m *model) checkScans(table *Table, s state) {
	expected := m.rows(s, nil)
	if table.Len() != expected.Len {
		m.t.Fatalf("Len is %d, expected %d", table.Len(), expected.Len)
	}
	assertRows(m.t, "Scan", collect(m.job, table), expected)
	offset := m.IntN(expected.Len + 2)
	assertRows(m.t, "ScanFrom", must(column.Collect(m.job, m.schema, table.ScanFrom(offset))), expected.Slice(min(offset, expected.Len), expected.Len))

	for i, got := range must(table.Describe(m.job)) {
		v := must(expected.Fields[i].Vector())
		low, high := block.Bounds(v)
		if got.Rows != v.Len || got.Nulls != v.Nulls.Count() || column.Compare(got.Min, 0, low, 0) != 0 || column.Compare(got.Max, 0, high, 0) != 0 {
			m.t.Fatalf("Describe is wrong about a field of %s: %+v", v.Type, got)
		}
	}
}

// checkWhere looks for the rows that share a value with some row.
func (m *model) checkWhere(table *Table, s state) {
	col := m.IntN(len(m.pool.All()))
	value := must(m.pool.All()[col].Vector()).Repeat(m.IntN(m.pool.Len), 1)
	matching := func(b *column.Batch) *column.Batch {
		var rows []int32
		for v, row := must(b.All()[col].Vector()), 0; row < b.Len; row++ {
			if column.Compare(v, row, value, 0) == 0 {
				rows = append(rows, int32(row))
			}
		}
		return b.Take(rows)
	}
	stream := table.ScanWhere([]int{col}, func(s []column.ZoneMap) bool {
		if value.IsNull(0) {
			return s[0].HasNulls
		}
		return value.Type.Kind.Nested() || column.Compare(s[0].Min, 0, value, 0) <= 0 && column.Compare(value, 0, s[0].Max, 0) <= 0
	})
	assertRows(m.t, "ScanWhere", matching(must(column.Collect(m.job, m.schema, stream))), matching(m.rows(s, nil)))
}

func (m *model) checkSeek(table *Table, s state) {
	keys := must(column.Vectors(m.keys.Key[:1+m.IntN(len(m.keys.Key))]))
	var rows []int32
	for row, odds := 0, 1+m.IntN(200); row < m.keys.Len; row++ {
		if m.IntN(odds) == 0 && (rows == nil || column.CompareRows(keys, row, keys, int(rows[len(rows)-1])) > 0) {
			rows = append(rows, int32(row))
		}
	}
	keys = column.TakeAll(keys, rows)
	assertRows(m.t, "Seek", must(table.Seek(m.job, keys)), must(column.NewTable(m.schema, m.rows(s, nil)).Seek(m.job, keys)))
}

func (m *model) checkDiff(a, b *Table, from, to state) {
	before, after := []*column.Batch{column.Empty(m.schema)}, []*column.Batch{column.Empty(m.schema)}
	for c, err := range Diff(m.job, a, b) {
		check(err)
		before, after = append(before, c.Before), append(after, c.After)
	}
	expected := must(m.change(from, to).Trim())
	assertRows(m.t, "Diff's Before", column.ChainBatches(before...), expected.Before)
	assertRows(m.t, "Diff's After", column.ChainBatches(after...), expected.After)
}

func TestTablesAgreeWithModel(t *testing.T) {
	maxRuns := 0
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m, s := newModel(t, seed), newTestStore(t)
			w := must(s.Writer(m.job))
			defer w.Close()
			first := make(state, m.keys.Len)
			for key := range first {
				first[key] = -min(m.IntN(int(seed%3)*4+1)/4+key*6/(5*len(first)), 1)
			}
			tables, states := []*Table{m.put(w, first)}, []state{first}
			for range 25 {
				table, was := tables[len(tables)-1], states[len(states)-1]
				is := m.edit(was)
				switch m.IntN(16) {
				case 0:
					table = m.put(w, is)
				case 1:
					table, is = m.filter(w, table, was)
				default:
					table = must(w.Patch(m.job, table, m.change(was, is)))
				}
				tables, states, maxRuns = append(tables, table), append(states, is), max(maxRuns, len(table.stored.Runs))
				m.checkScans(table, is)
				m.checkWhere(table, is)
				m.checkSeek(table, is)
				other := max(len(tables)-1-m.IntN(8), 0)
				m.checkDiff(tables[other], table, states[other], is)
			}
			commit(w, tables...)

			path := filepath.Join(t.TempDir(), "clone.db")
			check(s.Clone(m.job, path, nil))
			clone := must(Open(t.Context(), path, Options{}))
			defer clone.Close()
			must(clone.Verify(m.job))
			for i, refs := 0, must(clone.Contents(must(clone.Latest()))).Tables; i < len(tables); i += 5 {
				copied := must(clone.Table(refs[fmt.Sprint(i)]))
				assertRows(t, "the clone", collect(m.job, copied), m.rows(states[i], nil))
				m.checkDiff(copied, tables[1], states[i], states[1])
			}
		})
	}
	if maxRuns < 5 {
		t.Errorf("no table had over %d runs", maxRuns)
	}
}

func TestLargeAppendsExtendTheBaseRun(t *testing.T) {
	appendCount := 0
	for seed := range uint64(6) {
		m, w := newModel(t, seed), must(newTestStore(t).Writer(newSmallJob(t)))
		s := slices.Repeat(state{-1}, m.keys.Len)
		table := m.put(w, s)
		for from := 0; from < len(s); from += 300 {
			next := slices.Clone(s)
			for key := from; key < min(from+300, len(s)); key++ {
				next[key] = 0
			}
			deltas := table.stored.Runs[1:]
			if table, s = must(w.Patch(m.job, table, m.change(s, next))), next; len(deltas) > 0 && slices.Equal(table.stored.Runs[1:], deltas) {
				appendCount++
			}
			m.checkScans(table, s)
			next = slices.Clone(s)
			next[from] = 1 + m.IntN(variants-1)
			table, s = must(w.Patch(m.job, table, m.change(s, next))), next
		}
		m.checkScans(table, s)
		check(w.Close())
	}
	if appendCount == 0 {
		t.Error("no append left the delta runs as they were")
	}
}
