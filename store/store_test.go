package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/boltfile"
)

func assertErrorIs(t *testing.T, got, expected error) {
	t.Helper()
	if !errors.Is(got, expected) {
		t.Fatalf("got error %v, expected %v", got, expected)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestCreateOpenDelete(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "w.db")
	assertErrorIs(t, errorOf(Open(t.Context(), path, Options{})), ErrNotFound)
	check(Create(path))
	assertErrorIs(t, Create(path), ErrExists)
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", mode)
	}
	s := must(Open(t.Context(), path, Options{}))
	if v := must(s.Latest()); v.Number != 0 || len(must(s.Contents(v)).Tables) != 0 {
		t.Errorf("a new workspace has %+v", v)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(ErrBusy)
	assertErrorIs(t, Delete(ctx, path), ErrBusy)
	check(s.Close())
	check(Delete(t.Context(), path))
	assertErrorIs(t, Delete(t.Context(), path), ErrNotFound)
}

func TestNewerFormatIsRejected(t *testing.T) {
	path := newPath(t)
	s := must(Open(t.Context(), path, Options{}))
	check(s.file.Update(nil, func(t *boltfile.Tx) error { t.Head.Format = 7; return nil }))
	check(s.Close())
	_, err := Open(t.Context(), path, Options{})
	if assertErrorIs(t, err, ErrNewer); !strings.Contains(err.Error(), "format 7") {
		t.Error(err)
	}
}

func TestTagsRecordsAndGC(t *testing.T) {
	job, path := newSmallJob(t), newPath(t)
	s := must(Open(job, path, Options{}))
	for range 6 {
		must(commitItems(job, s, 3000))
	}
	w := must(s.Writer(job))
	check(w.Tag("good", 1))
	check(w.Tag("good", 2))
	assertErrorIs(t, w.Tag("bad", 9), ErrNoVersion)
	check(w.Save(Record{Key: "run/1", Value: []byte{}}, Record{Key: "run/2", Value: []byte("b")}, Record{Key: "run/3", Value: []byte("c")}, Record{Key: "sink", Value: []byte("d")}))
	check(w.Save(Record{Key: "run/2", Value: nil}, Record{Key: "never", Value: nil}))
	if got := fmt.Sprintf("%s", must(s.Records("run/"))); got != "[{run/1 } {run/3 c}]" {
		t.Errorf("the records are %s", got)
	}
	check(errors.Join(w.Close(), s.Close()))

	c := must(GC(job, path, 2, func(key string) bool { return key != "sink" }))
	if c.Versions != 3 || c.After > c.Before*2/3 {
		t.Errorf("gc did %+v", c)
	}
	s = must(Open(job, path, Options{}))
	defer s.Close()
	var kept []string
	for _, v := range must(s.Versions()) {
		check(readItems(job, s, v, 3000))
		kept = append(kept, fmt.Sprint(v.Number, v.Tags))
	}
	if !slices.Equal(kept, []string{"2 [good]", "5 []", "6 []"}) || must(s.Record("sink")) != nil || must(s.Record("run/1")) == nil {
		t.Errorf("gc kept %v and %s", kept, must(s.Records("")))
	}
	assertErrorIs(t, errorOf(s.Version(3)), ErrNoVersion)
	if v := must(commitItems(job, s, 10)); v.Number != 7 || must(s.Verify(job)).Versions != 4 {
		t.Errorf("the next version is %d", v.Number)
	}
}

func TestImport(t *testing.T) {
	job, from, to := newSmallJob(t), newTestStore(t), newTestStore(t)
	c := must(from.Contents(must(commitItems(job, from, 2000))))
	c.Meta = map[string][]byte{"long": bytes.Repeat([]byte("x"), 5000), "empty": {}}
	w := must(to.Writer(job))
	defer w.Close()
	v := must(w.Commit("", nil, must(w.Import(job, from, c))))
	check(readItems(job, to, v, 2000))
	if meta := must(to.Contents(v)).Meta; len(meta) != 2 || len(meta["long"]) != 5000 {
		t.Errorf("the metadata is %q", meta)
	}
}

func TestPlainValue(t *testing.T) {
	job, schema := newSmallJob(t), column.PlainSchema(column.String.Type())
	w := Scratch(job, nil)
	defer w.Close()
	one, two := column.Plain(column.OfStrings("one")), column.Plain(column.OfStrings("two"))
	a := must(w.Put(job, schema, column.NewStream(one)))
	b := must(w.Patch(job, a, column.Change{Before: one, After: two}))
	assertRows(t, "the value", collect(job, b), two)
	changes := 0
	for c, err := range Diff(job, a, b) {
		check(err)
		assertRows(t, "before", c.Before, one)
		changes++
	}
	if changes != 1 {
		t.Errorf("got %d changes", changes)
	}
}

// measureAddedBytes returns the bytes of blocks that f has the workspace store.
func measureAddedBytes(job *parallel.Job, s *Store, f func(w *Writer) *Table) (*Table, int64) {
	before := boltfile.TotalSize(must(s.file.ListCommittedPacks(0)))
	w := must(s.Writer(job))
	defer w.Close()
	table := f(w)
	commit(w, table)
	return table, int64(boltfile.TotalSize(must(s.file.ListCommittedPacks(0))) - before)
}

func TestBlocksAreShared(t *testing.T) {
	const n = 40_000
	job, s := parallel.NewJob(t.Context()), newTestStore(t)
	put := func(schema column.Schema, stream column.BatchStream) (*Table, int64) {
		return measureAddedBytes(job, s, func(w *Writer) *Table { return must(w.Put(job, schema, stream)) })
	}
	job.ChunkRows = 2048
	source, totalSize := put(itemSchema, column.NewStream(generateItems(1, n)))
	if size := must(source.Size()); size > totalSize || size < totalSize*9/10 {
		t.Errorf("Size is %d of %d", size, totalSize)
	}

	right := generateItems(2, 500).Fields[2]
	right.Shared = true
	derive := map[string]func(b *column.Batch) *column.Batch{
		"a copy":       func(b *column.Batch) *column.Batch { return b },
		"equal values": func(b *column.Batch) *column.Batch { return must(loadBatch(b)) },
		"two filters": func(b *column.Batch) *column.Batch {
			return b.Take(column.RowRange(5, b.Len)).Take(column.RowRange(9, 900))
		},
		"a filtered join": func(b *column.Batch) *column.Batch {
			r, rows := rand.New(rand.NewPCG(1, 1)), make([]int32, b.Len)
			for i := range rows {
				rows[i] = r.Int32N(501) - 1
			}
			joined := &column.Batch{Len: b.Len, Key: b.Key, Fields: append(b.Fields[:2:2], right.Take(&column.Selection{Rows: rows}))}
			return joined.Take(column.RowRange(1, b.Len))
		},
	}
	for name, f := range derive {
		stream := parallel.Map(source.Scan(), func(b *column.Batch) (*column.Batch, error) { return f(b), nil })
		table, size := put(itemSchema, stream)
		expected := must(column.Collect(job, itemSchema, stream))
		assertRows(t, name, collect(job, table), expected)
		keys := []*column.Vector{column.OfInts(column.Int, 20, 21, 700, 9000)}
		assertRows(t, name, must(table.Seek(job, keys)), must(column.NewTable(itemSchema, expected).Seek(job, keys)))
		if size > totalSize/20 {
			t.Errorf("%s took %d bytes, and its source %d", name, size, totalSize)
		}
	}
}

func TestWideTablesHaveLongChunksAndShareThem(t *testing.T) {
	const width, rowCount = 2000, 256
	job, s := parallel.NewJob(t.Context()), newTestStore(t)
	job.Memory = 8 << 20
	rows, schema := &column.Batch{Len: rowCount, Key: column.Columns(column.Sequence(0, rowCount))}, column.PositionalSchema(nil)
	for i := range width {
		rows.Fields = append(rows.Fields, column.Sequence(int64(i), rowCount).Column())
		schema.Fields = append(schema.Fields, column.Field{Name: fmt.Sprint("f", i), Type: column.Int.Type()})
	}
	var batches []*column.Batch
	for from := 0; from < rowCount; from += 8 {
		batches = append(batches, rows.Slice(from, from+8))
	}
	w := must(s.Writer(job))
	defer w.Close()
	table := must(w.Put(job, schema, column.NewStream(batches...)))
	assertRows(t, "the wide table", collect(job, table), rows)
	if sizes := must(table.runs())[0].chunkSizes; !slices.Equal(sizes, []int64{128, 128}) {
		t.Errorf("the chunks have %v rows, expected two of 128", sizes)
	}

	var scanned []*column.Batch
	for b, err := range parallel.RunOrdered(job, table.Scan()) {
		check(err)
		scanned = append(scanned, b)
	}
	must(w.Put(job, schema, column.NewStream(scanned...)))
	if block := scanned[0].Fields[1].Loader.(*storedColumn).values; block.rowsRead.Load() != 0 {
		t.Error("storing a copy read the original's values")
	}
}

func getTxID(s *Store) int {
	return must(view(s, func(t *boltfile.Tx) (int, error) { return t.Head.TxID, nil }))
}

func TestSmallPatchIsOneSmallTransaction(t *testing.T) {
	job, s := parallel.NewJob(t.Context()), newTestStore(t)
	table, _ := measureAddedBytes(job, s, func(w *Writer) *Table {
		return must(w.Put(job, itemSchema, column.NewStream(generateItems(1, 300_000))))
	})
	txBefore, sizeBefore := getTxID(s), must(getFileSize(s.file.Name()))
	measureAddedBytes(job, s, func(w *Writer) *Table {
		return must(w.Patch(job, table, column.Change{Before: generateItems(1, 100), After: generateItems(2, 100)}))
	})
	if tx, size := getTxID(s), must(getFileSize(s.file.Name())); tx != txBefore+1 || size > sizeBefore*101/100 {
		t.Errorf("%d transactions grew the file from %d to %d bytes", tx-txBefore, sizeBefore, size)
	}
}

func TestScratchDoesNotModifyTheWorkspace(t *testing.T) {
	job, s := newSmallJob(t), newTestStore(t)
	source := must(s.Table(must(s.Contents(must(commitItems(job, s, 3000)))).Tables["t"]))
	before := must(os.ReadFile(s.file.Name()))
	w := Scratch(job, s)
	defer w.Close()
	unverified := must(w.Put(job, itemSchema, column.NewStream(generateItems(5, 9000))))
	assertRows(t, "a scratch table", collect(job, must(w.Table(unverified.Ref()))), generateItems(5, 9000))
	change := column.Change{Before: generateItems(1, 3), After: generateItems(2, 3)}
	patched := must(w.Patch(job, must(w.Put(job, itemSchema, source.Scan())), change))
	assertRows(t, "a patched copy", collect(job, patched), must(change.Apply(generateItems(1, 3000))))
	assertErrorIs(t, errorOf(w.Commit("", nil, Contents{})), errScratch)
	if !bytes.Equal(before, must(os.ReadFile(s.file.Name()))) {
		t.Error("the workspace changed")
	}
}

func TestKeepCopiesOnlyWhatIsNew(t *testing.T) {
	job, s, expected := newSmallJob(t), newTestStore(t), generateItems(1, 9000)
	job.ChunkRows = 1024
	expected.Fields[2] = generateItems(2, 9000).Fields[2]
	var sizes int64
	kept, size := measureAddedBytes(job, s, func(w *Writer) *Table {
		source, scratch, from := must(w.Put(job, itemSchema, column.NewStream(generateItems(1, 9000)))), Scratch(job, s), 0
		defer scratch.Close()
		var batches []*column.Batch
		for b, err := range parallel.RunOrdered(job, source.Scan()) {
			check(err)
			fields := append(b.Fields[:2:2], expected.Fields[2].Slice(from, from+b.Len))
			batches, from = append(batches, &column.Batch{Len: b.Len, Key: b.Key, Fields: fields}), from+b.Len
		}
		sizes = 2 * must(source.Size())
		return must(w.Keep(job, must(scratch.Put(job, itemSchema, column.NewStream(batches...)))))
	})
	if assertRows(t, "the kept table", collect(job, kept), expected); size > sizes*9/10 {
		t.Errorf("two tables of %d bytes in all took %d", sizes, size)
	}
}

func TestOrphanPacksAreReused(t *testing.T) {
	job, s := newSmallJob(t), newTestStore(t)
	v := must(commitItems(job, s, 100))
	var sizes []int64
	for seed := range 6 {
		w := must(s.Writer(job))
		must(w.Put(job, itemSchema, column.NewStream(generateItems(seed, 20_000))))
		w.packs.Wait()
		check(w.Close())
		sizes = append(sizes, must(getFileSize(s.file.Name())))
	}
	if sizes[5] > 2*sizes[0] || must(s.Latest()).Number != 1 {
		t.Errorf("the file's sizes were %v", sizes)
	}
	check(readItems(job, s, v, 100))
}

func TestPutRejectsInvalidBatches(t *testing.T) {
	job := newSmallJob(t)
	w := Scratch(job, nil)
	defer w.Close()
	assertErrorIs(t, errorOf(w.Put(job, itemSchema, column.NewStream(generateItems(1, 50), generateItems(1, 50)))), errUnsorted)
	if _, err := w.Put(job, column.PlainSchema(column.Int.Type()), column.NewStream(generateItems(1, 50))); err == nil {
		t.Error("a batch of other types was stored")
	}
}

func TestWritersQueue(t *testing.T) {
	job, path := newSmallJob(t), newPath(t)
	waiting := make(chan bool)
	s := must(Open(job, path, Options{Waiting: func() { waiting <- true }}))
	defer s.Close()
	first := must(s.Writer(job))

	cancellable, errs := *job, make(chan error)
	ctx, cancel := context.WithCancel(job)
	cancellable.Context = ctx
	go func() { errs <- errorOf(s.Writer(&cancellable)) }()
	<-waiting
	cancel()
	assertErrorIs(t, <-errs, context.Canceled)

	go func() { errs <- errorOf(commitItems(job, s, 5)) }()
	<-waiting
	commit(first)
	check(first.Close())
	if check(<-errs); must(s.Latest()).Number != 2 {
		t.Error("a write was lost")
	}
}
