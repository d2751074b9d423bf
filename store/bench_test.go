package store

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
)

var orderRows = flag.Int("orders", 3_000_000, "rows in the benchmarks' table")

// generateOrders returns a table's worth of batches, with fields like a shop's orders.
func generateOrders(job *parallel.Job) (column.Schema, column.BatchStream) {
	r, n := rand.New(rand.NewPCG(1, 1)), job.ChunkRows
	var schema column.Schema
	var batches []*column.Batch
	for from := 0; from < *orderRows; from += n {
		customer, status, note := column.OfStrings(), column.OfStrings(), column.OfStrings()
		at, quantity, price := column.OfInts(column.Timestamp), column.OfInts(column.Int), column.OfDoubles()
		for range n {
			customer.AppendString(fmt.Sprintf("C%07d", r.IntN(300_000)))
			status.AppendString([]string{"new", "paid", "shipped", "returned"}[r.IntN(4)])
			note.AppendString([]string{"", "leave at the door, please", "gift"}[r.IntN(3)])
			at.AppendTime((17e8+r.Int64N(3e7))*1e6, 0)
			quantity.AppendInt(r.Int64N(20))
			price.AppendDouble(float64(r.IntN(50_000)) / 100)
		}
		fields := column.Columns(column.Sequence(int64(from), n), customer, status, note, at, quantity, price)
		batches = append(batches, &column.Batch{Len: n, Key: fields[:1], Fields: fields})
	}
	for i, c := range batches[0].Fields {
		schema.Fields = append(schema.Fields, column.Field{Name: fmt.Sprint("f", i), Type: c.Type})
	}
	schema.Key = schema.Fields[:1]
	return schema, column.NewStream(batches...)
}

func randomKeys(r *rand.Rand, n int) []*column.Vector {
	keys := make([]int64, n)
	for i := range keys {
		keys[i] = r.Int64N(int64(*orderRows))
	}
	slices.Sort(keys)
	return []*column.Vector{column.OfInts(column.Int, slices.Compact(keys)...)}
}

func loadBatch(b *column.Batch) (*column.Batch, error) {
	b, _, err := b.Load()
	return b, err
}

func BenchmarkPut(b *testing.B) {
	job := parallel.NewJob(b.Context())
	schema, stream := generateOrders(job)
	for b.Loop() {
		s := must(Open(job, newPath(b), Options{}))
		measureAddedBytes(job, s, func(w *Writer) *Table { return must(w.Put(job, schema, stream)) })
		b.ReportMetric(float64(must(getFileSize(s.file.Name())))/1e6, "MB")
		check(s.Close())
	}
}

// BenchmarkTable opens the workspace afresh for each operation, as a command does.
func BenchmarkTable(b *testing.B) {
	job, path, r := parallel.NewJob(b.Context()), newPath(b), rand.New(rand.NewPCG(2, 2))
	opened := func(f func(s *Store, latest *Table)) {
		s := must(Open(job, path, Options{}))
		defer s.Close()
		var latest *Table
		if v := must(s.Latest()); v.Number > 0 {
			latest = must(s.Table(must(s.Contents(v)).Tables["0"]))
		}
		f(s, latest)
	}
	run := func(name string, f func(s *Store, latest *Table)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				opened(f)
			}
		})
	}
	patch := func(rows int) func(*Store, *Table) {
		return func(s *Store, t *Table) {
			w := must(s.Writer(job))
			defer w.Close()
			before := must(loadBatch(must(t.Seek(job, randomKeys(r, rows)))))
			after := *before
			after.Fields = slices.Clone(before.Fields)
			after.Fields[5] = column.Sequence(r.Int64N(99), before.Len).Column()
			commit(w, must(w.Patch(job, t, column.Change{Before: before, After: &after})))
		}
	}
	reads := func(state string) {
		run(state+"/scan", func(_ *Store, t *Table) {
			check(parallel.Each(job, parallel.Map(t.Scan(), loadBatch), func(*column.Batch) error { return nil }))
		})
		run(state+"/seek 1", func(_ *Store, t *Table) { must(loadBatch(must(t.Seek(job, randomKeys(r, 1))))) })
		run(state+"/seek 1000", func(_ *Store, t *Table) { must(loadBatch(must(t.Seek(job, randomKeys(r, 1000))))) })
		opened(patch(100))
		run(state+"/diff 100", func(s *Store, t *Table) {
			previous := must(s.Contents(must(s.Version(must(s.Latest()).Number - 1)))).Tables["0"]
			for _, err := range Diff(job, must(s.Table(previous)), t) {
				check(err)
			}
		})
	}
	opened(func(s *Store, _ *Table) {
		schema, stream := generateOrders(job)
		measureAddedBytes(job, s, func(w *Writer) *Table { return must(w.Put(job, schema, stream)) })
	})
	reads("fresh")
	for range 360 { // just short of a fold, where reads are at their slowest
		opened(patch(1000))
	}
	reads("patched")
	run("patch 1000", patch(1000))
	b.Logf("%d MB", must(getFileSize(path))/1e6)
}
