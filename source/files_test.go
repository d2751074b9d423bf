package source_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
)

func compressGzip(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	w.Close()
	return out.String()
}

func TestSeveralFiles(t *testing.T) {
	files := []string{"in/2.csv", "c,a\ntrue,2.5\n", "in/1.csv", "a,b\n1,x\n", "in/.hidden.csv", "", "z.jsonl.gz", compressGzip(`{"a":3}`), "d[1].csv", "a\n4\n", "cut.csv.gz", compressGzip("a\n1\n")[:20]}
	for yaml, expected := range map[string]string{
		"file: in/*.csv, file_field: f":         `double string bool string {"a":1.0,"b":"x","c":null,"f":"in/1.csv"} {"a":2.5,"b":null,"c":true,"f":"in/2.csv"}`,
		"file: [z.jsonl.gz, '**/1.csv']":        `int string {"a":3,"b":null} {"a":1,"b":"x"}`,
		"file: 'd[1].csv'":                      `int {"a":4}`,
		"file: no/*.csv":                        "!no/*.csv|allow_empty",
		"file: no/*.csv, allow_empty: true":     "",
		"file: no/*, allow_empty: true, key: a": "null",
		"file: in":                              "!in is a directory",
		"file: in/3.csv":                        "!in/3.csv",
		"file: in/*.csv, fields: {b: string!}":  `!in/2.csv:2|"b"`,
		"file: in/*.csv, fields: {d: int}":      `!"d"`,
		"file: in/*.csv, file_field: a":         "!file_field",
		"file: cut.csv.gz":                      "!cut.csv.gz|gzip",
		"file: template.yaml":                   "!format",
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, yaml, files...)), expected)
	}
}

func TestDecimalCommasDoNotDecideOtherDelimiters(t *testing.T) {
	files := []string{"point.csv", "i,p\n1,1.234\n", "comma.csv", "i;p\n2;1.234,5\n", "group.csv", "i;p\n3;1.234\n", "tab.tsv", "i\tp\n4\t1.234\n5\t2,5\n"}
	for yaml, expected := range map[string]string{
		"file: [point.csv, comma.csv]":               `!point.csv:2|"1.234"|decimal: ","`,
		"file: [comma.csv, point.csv]":               `!point.csv:2|"1.234"|decimal: ","`,
		"file: [comma.csv, point.csv], decimal: ','": `int double {"i":2,"p":1234.5} {"i":1,"p":1234.0}`,
		"file: [comma.csv, group.csv]":               `int double {"i":2,"p":1234.5} {"i":3,"p":1234.0}`,
		"file: [comma.csv, tab.tsv]":                 `int double {"i":2,"p":1234.5} {"i":4,"p":1234.0} {"i":5,"p":2.5}`,
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, yaml, files...)), expected)
	}
}

func TestTypedFilesUnite(t *testing.T) {
	for second, expected := range map[*column.Vector]string{
		column.OfDoubles(2):           `double {"a":1.0} {"a":2.0}`,
		column.OfStrings("2"):         `!"a"|int in 1.arrow|string in 2.arrow`,
		column.OfInts(column.Null, 0): `int {"a":1} {"a":null}`,
	} {
		var files []string
		for i, v := range []*column.Vector{column.Sequence(1, 1), second} {
			schema, rows := newKeyedBatch([]*column.Vector{column.Sequence(0, 1)}, v)
			files = append(files, fmt.Sprint(i+1, ".arrow"), formatRows(t, "arrow", schema, rows, false))
		}
		assertOutcome(t, readOutcome(t, declareSource(t, "file: '*.arrow'", files...)), expected)
		assertOutcome(t, readOutcome(t, declareSource(t, "file: [1.arrow, 3.csv]", append(files, "3.csv", "a\n2.0\n")...)), `double {"a":1.0} {"a":2.0}`)
		assertOutcome(t, readOutcome(t, declareSource(t, "file: 1.arrow, fields: {a: decimal(1)}", files...)), `decimal(1) {"a":1.0}`)
	}
}

func TestPathsKeepSecrets(t *testing.T) {
	for yaml, expected := range map[string]string{
		"file: '${env.D}/*.csv', file_field: f":        `string string {"a":"x","f":"${env.D}/1.csv"}`,
		"file: './${env.D}/*.csv', fields: {a: int}":   "!./${env.D}/1.csv:2",
		"file: '${env.D}/2.csv'":                       "!${env.D}/2.csv",
		"file: 'hu*/../${env.D}/1.csv/x', format: csv": "!${env.D}",
	} {
		spec := declareSource(t, yaml, "hunter2/1.csv", "a\nx\n")
		spec.Env = func(string) (string, bool) { return "hunter2", true }
		got := readOutcome(t, spec)
		if assertOutcome(t, got, expected); strings.Contains(got, "hunter2") {
			t.Errorf("%s shows the secret: %s", yaml, got)
		}
	}
}

func TestDanglingLink(t *testing.T) {
	spec := declareSource(t, "file: '*.csv'")
	if err := os.Symlink("gone", filepath.Join(spec.Source.Dir, "b.csv")); err != nil {
		t.Skip(err)
	}
	assertOutcome(t, readOutcome(t, spec), "!b.csv|is a link")
}

func TestRowPositions(t *testing.T) {
	rows, all, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: '*.csv'", "a.csv", "n\n1\n\n\"2\n\"\n3\n", "b.csv", "n\n4\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	places, _ := all.Key[0].Vector()
	for _, place := range places.Ints {
		got = append(got, rows.Locate(place))
	}
	assertOutcome(t, strings.Join(got, " "), "a.csv:2 a.csv:4 a.csv:6 b.csv:2")
}

func TestTypesHoldForRowsThatWereNotUsed(t *testing.T) {
	var kinds []string
	err := source.Read(newTestJob(t, 1), declareSource(t, "file: t.csv", "t.csv", "n\n"+strings.Repeat("1\n", 999)+"x\n"), func(r source.Rows) error {
		kinds = append(kinds, r.Fields[0].Type.String())
		return nil
	})
	assertOutcome(t, fmt.Sprint(kinds, err), "[int string] <nil>")
}

func TestFileThatChangesWhileRead(t *testing.T) {
	spec := declareSource(t, "file: t.csv", "t.csv", "n\n1\n")
	err := source.Read(newTestJob(t, 1<<30), spec, func(source.Rows) error {
		writeTestFile(t, filepath.Join(spec.Source.Dir, "t.csv"), "n\n1\n2\n")
		return nil
	})
	assertOutcome(t, fmt.Sprint("error: ", err), "!t.csv changed")
}

func TestExpansionLimit(t *testing.T) {
	packer, _ := zstd.NewWriter(nil)
	frame := packer.EncodeAll(bytes.Repeat([]byte("x"), 8<<20), nil)
	job := newTestJob(t, 1<<30)
	err := source.Read(job, declareSource(t, "file: t.parquet.zst", "t.parquet.zst", strings.Repeat(string(frame), 100)), func(r source.Rows) error {
		return parallel.Each(job, r.Batches, func(*column.Batch) error { return nil })
	})
	assertOutcome(t, fmt.Sprint("error: ", err), "!t.parquet.zst|limit")
}

func TestStamps(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows gives no change time")
	}
	job, spec := newTestJob(t, 1<<30), declareSource(t, "file: '*.csv'", "1.csv", "n,d\n1,25/04/2021\n")
	path := func(name string) string { return filepath.Join(spec.Source.Dir, name) }
	original, err := os.Stat(path("1.csv"))
	if err != nil {
		t.Fatal(err)
	}
	for spec.Previous.ObjectHash == "" {
		time.Sleep(10 * time.Millisecond)
		rows, _, err := readAll(job, spec)
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := json.Marshal(rows.Checkpoint)
		if err := json.Unmarshal(stored, &spec.Previous.Checkpoint); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := readAll(job, spec); !errors.Is(err, source.ErrUnchanged) {
		t.Errorf("an unchanged file gave %v", err)
	}

	writeTestFile(t, path("2.csv"), "d\n05/04/2021\n")
	assertOutcome(t, readOutcome(t, spec), `int date {"n":null,"d":"2021-04-05"}`)
	writeTestFile(t, path("2.csv"), "n\n0.5\n")
	if _, _, err := readAll(job, spec); !errors.Is(err, source.ErrRetyped) {
		t.Errorf("a wider type gave %v", err)
	}

	writeTestFile(t, path("1.csv"), "n,d\n2,25/04/2021\n")
	if err := os.Chtimes(path("1.csv"), time.Time{}, original.ModTime()); err != nil {
		t.Fatal(err)
	}
	assertOutcome(t, readOutcome(t, spec), `double date {"n":2.0,"d":"2021-04-25"} {"n":0.5,"d":null}`)
}

func TestMatches(t *testing.T) {
	spec := declareSource(t, "file: in/*.csv", "in/1.csv", "a\n")
	for name, expected := range map[string]bool{"in/1.csv": true, "in/../in/new.csv": true, "in/1.json": false, "1.csv": false} {
		if got := source.Matches(spec, spec.Source.Dir+"/"+name); got != expected {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
