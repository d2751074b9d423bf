package sink

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source"
	"edk/source/internal/formattest"
)

// A testDirectory is a partitioned sink, and a source that reads it back.
type testDirectory struct {
	*testTable

	path string // of a local directory
	spec source.Spec
}

func newLocalDirectory(t *testing.T, by string) *testDirectory {
	dir := t.TempDir()
	d := &testDirectory{testTable: &testTable{T: t, useDeltas: true}, path: filepath.Join(dir, "out")}
	d.spec, d.destination = loadConnection(t, dir, "file: 'out/**/*.parquet', allow_empty: true", "file: out, partition_by: ["+by+"]", nil)
	return d
}

func forEachDirectory(t *testing.T, by string, test func(d *testDirectory)) {
	t.Run("local", func(t *testing.T) { test(newLocalDirectory(t, by)) })
	t.Run("s3", func(t *testing.T) {
		d := &testDirectory{testTable: &testTable{T: t, useDeltas: true}}
		d.spec, d.destination = loadConnection(t, t.TempDir(), "url: '${env.X}/**/*.parquet', allow_empty: true", "url: '${env.X}/', partition_by: ["+by+"]",
			map[string]string{"X": formattest.Bucket(t) + "/" + rand.Text()})
		test(d)
	})
}

// requireContents compares the rows that the glob reads, in sorted order.
func (d *testDirectory) requireContents(expected string) {
	d.Helper()
	rows, err := fetchRows(parallel.NewJob(d.Context()), d.spec)
	var lines []string
	for i := 0; len(rows.Vectors) > 0 && i < rows.Vectors[0].Len; i++ {
		var cells []string
		for _, v := range rows.Vectors {
			cells = append(cells, string(text.Append(nil, v, i)))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	slices.Sort(lines)
	if actual := strings.Join(lines, " "); actual != expected || err != nil {
		d.Fatalf("got %s (%v), expected %s", actual, err, expected)
	}
}

func TestOnlyChangedPartitionsAreRewritten(t *testing.T) {
	for _, useDeltas := range []bool{false, true} {
		forEachDirectory(t, "a, b", func(d *testDirectory) {
			const fields, unchanged = "*id a b:string", "a=1/b=x/data.parquet"
			d.useDeltas = useDeltas
			d.deliver(fields, "1,1,x 2,1,y 3,2,x 4,,x 5,1,x")
			d.requireContents("1,1,x 2,1,y 3,2,x 4,,x 5,1,x")
			before := d.last.Files[unchanged][0]
			d.deliver(fields, "1,1,x 2,3,y 4,,x 5,1,x 6,,x")
			d.requireContents("1,1,x 2,3,y 4,,x 5,1,x 6,,x")
			if _, err := os.Stat(filepath.Join(d.path, "a=2")); d.last.Files[unchanged][0] != before || len(d.last.Files) != 3 || err == nil {
				d.Fatalf("the files are %v", d.last.Files)
			}
			d.deliver(fields, "")
			d.requireContents("")
		})
	}
}

func TestPartitionValuesStayInTheDirectory(t *testing.T) {
	forEachDirectory(t, "'../k'", func(d *testDirectory) {
		var rows []string
		for i, value := range []string{"..", "../../x", "/etc", `a\b`, ".", "%2F", "a+b", "a=b", "*?", "é😀", "\x00", source.HiveNull, "x.", "con:"} {
			rows = append(rows, fmt.Sprint(10+i, ",", value))
		}
		d.deliver("*id ../k:string", strings.Join(rows, " "))
		d.requireContents(strings.Join(rows, " "))
		for name := range d.last.Files {
			if strings.Count(name, "/") != 1 || !strings.HasPrefix(name, "%2E.%2Fk=") {
				d.Errorf("a file is named %q", name)
			}
		}
		d.requireFailure("*id ../k:string", "1,"+strings.Repeat("x", 255), "exceeds the limit of 255 bytes")
		d.requireContents(strings.Join(rows, " "))
	})
}

func TestDirectoryOwnership(t *testing.T) {
	d, elsewhere := newLocalDirectory(t, "k"), t.TempDir()
	writeFile := func(name string) {
		path := filepath.Join(d.path, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("foreign"), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	writeFile("notes/a.txt")
	formattest.AssertError(t, d.destination.Inspect(parallel.NewJob(t.Context()), nil), "did not write it")
	for _, edit := range []func(){
		func() { writeFile("k=1/data.parquet") },
		func() { writeFile("k=9/other.parquet") },
		func() { _ = os.Symlink(elsewhere, filepath.Join(d.path, "k=3")) },
	} {
		d.deliver("*id k", "1,1 2,2")
		edit()
		d.requireFailure("*id k", "1,1 2,3", "changed outside this workspace, at k=")
		d.last = nil // adopts
		d.deliver("*id k", "1,1 2,3")
		d.requireContents("1,1 2,3")
	}
	writeFile("k=1/.DS_Store")
	if err := os.RemoveAll(filepath.Join(d.path, "k=3")); err != nil {
		t.Fatal(err)
	}
	d.deliver("*id k", "1,4 2,3")
	d.requireContents("1,4 2,3")
	if entries, _ := os.ReadDir(elsewhere); len(entries) > 0 {
		t.Error("the sink wrote through a link")
	}
	if _, err := os.Stat(filepath.Join(d.path, "notes/a.txt")); err != nil {
		t.Error(err)
	}
}

// A failingDirectory fails after a number of changes, as a kill would stop them.
type failingDirectory struct {
	directory

	remaining *int
}

var errKilled = errors.New("killed")

func (d failingDirectory) publishFile(job *parallel.Job, name, stagedPath string, receipt *Receipt) error {
	if *d.remaining--; *d.remaining < 0 {
		return errKilled
	}
	return d.directory.publishFile(job, name, stagedPath, receipt)
}

func TestInterruptedDirectoryIsRecognized(t *testing.T) {
	forEachDirectory(t, "k", func(d *testDirectory) {
		job := parallel.NewJob(d.Context())
		job.Threads = 1
		d.deliver("*id k", "1,1 2,2 3,3")
		for limit, rows := range []string{"4,2 5,3 6,4", "7,1 8,2 9,3", "1,3 2,4 3,5"} {
			s := d.destination.sink.(directorySink)
			s.directory = failingDirectory{s.directory, &limit}
			schema, stream := d.parseStream("*id k", rows)
			delivery := newDelivery(schema, stream, d.last)
			delivery.Prepare = func(r *Receipt) error { d.last = r; return nil }
			if _, err := s.Replace(job, delivery); !errors.Is(err, errKilled) {
				d.Fatal(err)
			}
			if err := d.destination.Inspect(job, d.last); err != nil {
				d.Fatal(err)
			}
		}
		d.lastTable = nil
		d.deliver("*id k", "1,1 2,2 3,3")
		d.requireContents("1,1 2,2 3,3")
	})
}

func TestPartitionsSpill(t *testing.T) {
	const rowCount = 300_000
	d, ids, groups := newLocalDirectory(t, "k"), column.Sequence(0, rowCount), column.New(column.Int.Type(), 0)
	for i := range rowCount {
		groups.AppendInt(int64(i % 3))
	}
	rows := formattest.Rows{Fields: []column.Field{{Name: "id", Type: ids.Type}, {Name: "k", Type: ids.Type}}, Vectors: []*column.Vector{ids, groups}}
	job := parallel.NewJob(t.Context())
	job.Memory, job.Pool = 4<<20, memory.NewPool(4<<20)
	if _, err := d.destination.Replace(job, newDelivery(column.PositionalSchema(rows.Fields), rows.SplitIntoBatches(8000), nil)); err != nil {
		t.Fatal(err)
	}
	actual, err := fetchRows(parallel.NewJob(t.Context()), d.spec)
	if err != nil || actual.Vectors[0].Len != rowCount {
		t.Fatal(err)
	}
	for i, id := range actual.Vectors[0].Ints {
		if group := int64(i / (rowCount / 3)); actual.Vectors[1].Ints[i] != group || id != int64(i%(rowCount/3))*3+group {
			t.Fatalf("row %d has id %d", i, id)
		}
	}
}
