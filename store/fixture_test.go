package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"edk/internal/block/blocktest"
	"edk/internal/column"
	"edk/internal/parallel"
)

// must stops a test, by panicking, on an error that it does not expect.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// newSmallJob makes small tables behave as large ones do: many chunks, many packs.
func newSmallJob(t testing.TB) *parallel.Job {
	job := parallel.NewJob(t.Context())
	job.ChunkRows, job.Memory, job.TempDir = 64, 2<<20, t.TempDir()
	return job
}

func newPath(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "w.db")
	check(Create(path))
	return path
}

// newTestStore opens a new workspace, and verifies it when the test ends.
func newTestStore(t testing.TB) *Store {
	s := must(Open(t.Context(), newPath(t), Options{}))
	t.Cleanup(func() {
		if _, err := s.Verify(parallel.NewJob(context.Background())); err != nil {
			t.Error(err)
		}
		check(s.Close())
	})
	return s
}

var itemSchema = column.Schema{
	Key:    []column.Field{{Name: "id", Type: column.Int.Type()}},
	Fields: []column.Field{{Name: "id", Type: column.Int.Type()}, {Name: "n", Type: column.Int.Type()}, {Name: "s", Type: column.String.Type()}},
}

// generateItems returns n rows of itemSchema that depend on the seed.
func generateItems(seed, n int) *column.Batch {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	id, numbers, texts := column.Sequence(0, n).Column(), column.New(column.Int.Type(), n), column.New(column.String.Type(), n)
	for range n {
		numbers.AppendInt(r.Int64())
		texts.AppendString(fmt.Sprint(r.Int32()))
	}
	return &column.Batch{Len: n, Key: []*column.Column{id}, Fields: []*column.Column{id, numbers.Column(), texts.Column()}}
}

// commitItems commits a version whose table "t" is items(its number, n).
func commitItems(job *parallel.Job, s *Store, n int) (Version, error) {
	w, err := s.Writer(job)
	if err != nil {
		return Version{}, err
	}
	defer w.Close()
	latest, err := s.Latest()
	if err != nil {
		return Version{}, err
	}
	table, err := w.Put(job, itemSchema, column.NewStream(generateItems(latest.Number+1, n)))
	if err != nil {
		return Version{}, err
	}
	number := []byte(fmt.Sprint(latest.Number + 1))
	return w.Commit("items", number, Contents{Tables: map[string]Ref{"t": table.Ref()}}, Record{Key: "latest", Value: number})
}

// errWrongRows is what no corruption may cause.
var errWrongRows = errors.New("wrong rows")

// readItems checks a version that commitItems made.
func readItems(job *parallel.Job, s *Store, v Version, n int) error {
	c, err := s.Contents(v)
	if err != nil {
		return err
	}
	table, err := s.Table(c.Tables["t"])
	if err != nil {
		return err
	}
	got, err := column.Collect(job, itemSchema, table.Scan())
	if err == nil {
		got, _, err = got.Load()
	}
	if err == nil && describeDifference(got, generateItems(v.Number, n)) != "" {
		return errWrongRows
	}
	return err
}

func describeDifference(got, expected *column.Batch) string {
	if got.Len != expected.Len {
		return fmt.Sprintf("got %d rows, expected %d", got.Len, expected.Len)
	}
	expectedVectors := must(column.Vectors(expected.All()))
	for i, v := range must(column.Vectors(got.All())) {
		if d := blocktest.Differ(v, expectedVectors[i]); d != "" {
			return fmt.Sprintf("column %d: %s", i, d)
		}
	}
	return ""
}

func assertRows(t testing.TB, what string, got, expected *column.Batch) {
	t.Helper()
	if d := describeDifference(got, expected); d != "" {
		t.Fatalf("%s: %s", what, d)
	}
}

func collect(job *parallel.Job, t *Table) *column.Batch {
	return must(column.Collect(job, t.Schema(), t.Scan()))
}

func commit(w *Writer, tables ...*Table) {
	c := Contents{Tables: map[string]Ref{}}
	for i, t := range tables {
		c.Tables[fmt.Sprint(i)] = t.Ref()
	}
	must(w.Commit("", nil, c))
}
