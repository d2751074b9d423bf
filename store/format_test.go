package store

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"edk/internal/block/blocktest"
	"edk/internal/column"
)

var rewrite = flag.Bool("new-format", false, "write testdata's workspace for the current format, if it has none")

func computeDigest(b *column.Batch) []byte {
	sum, all := sha256.New(), must(column.Vectors(b.All()))
	for row := range b.Len {
		sum.Write(column.AppendKey(nil, all, row))
	}
	return sum.Sum(nil)
}

// Each workspace in testdata was written by a release, and must always be readable.
// Its versions' summaries are digests of the rows that were put in.
func TestReleasedFormatsStayReadable(t *testing.T) {
	if *rewrite {
		writeSample(t, fmt.Sprintf("testdata/format%d.workspace", Format))
	}
	for format := 1; format <= Format; format++ {
		job, path := newSmallJob(t), filepath.Join(t.TempDir(), "w.db")
		check(os.WriteFile(path, must(os.ReadFile(fmt.Sprintf("testdata/format%d.workspace", format))), 0o600))
		s := must(Open(job, path, Options{}))
		if must(s.Verify(job)).Versions == 0 {
			t.Errorf("format %d: no versions", format)
		}
		for _, v := range must(s.Versions()) {
			table := must(s.Table(must(s.Contents(v)).Tables["t"]))
			if !bytes.Equal(computeDigest(collect(job, table)), v.Summary) {
				t.Errorf("format %d: version %d (%s) reads differently", format, v.Number, v.Message)
			}
		}
		check(s.Close())
	}
}

func writeSample(t *testing.T, to string) {
	if _, err := os.Stat(to); err == nil {
		t.Fatalf("%s exists, and must never be rewritten", to)
	}
	const n = 600
	job, s, r := newSmallJob(t), newTestStore(t), rand.New(rand.NewPCG(1, 1))
	job.ChunkRows = 256
	w := must(s.Writer(job))
	defer w.Close()
	record := func(message string, table *Table, rows *column.Batch) {
		must(w.Commit(message, computeDigest(rows), Contents{Tables: map[string]Ref{"t": table.Ref()}}, Record{Key: message, Value: []byte("ran")}))
	}

	rows, schema := &column.Batch{Len: n, Key: column.Columns(column.Sequence(0, n))}, column.PositionalSchema(nil)
	for i := range 70 {
		v := blocktest.Vector(r, blocktest.Type(r, i%2), n)
		rows.Fields, schema.Fields = append(rows.Fields, v.Column()), append(schema.Fields, column.Field{Name: fmt.Sprint("f", i), Type: v.Type})
	}
	table := must(w.Put(job, schema, column.NewStream(rows)))
	record("put", table, rows)

	rows = collect(job, table).Take(column.RowRange(9, n))
	table = must(w.Put(job, schema, column.NewStream(rows)))
	record("filter", table, rows)

	for i := range 5 {
		change := column.Change{Before: rows.Slice(i, i+3), After: &column.Batch{Len: 2, Key: rows.Slice(i, i+2).Key, Fields: rows.Slice(99, 101).Fields}}
		table, rows = must(w.Patch(job, table, change)), must(change.Apply(rows))
		record("patch", table, rows)
	}
	check(w.Tag("patched", 4))
	check(os.WriteFile(to, must(os.ReadFile(s.file.Name())), 0o644))
}
