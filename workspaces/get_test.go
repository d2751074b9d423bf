package workspaces_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"edk/workspaces"
)

func TestQueries(t *testing.T) {
	text := []byte("id,g,n\n")
	for i := range 1000 {
		text = fmt.Appendf(text, "%d,%c,%d\n", i, 'a'+i%3, 2*i)
	}
	d := newTestProject(t, "vars: {top: 4}\nsources: {s: {file: s.csv, key: id}}\npipelines: {p: {from: s, stages: [{partitionBy: [g]}]}}", "s.csv", string(text))
	d.root.ChunkRows = 32
	d.deploy()
	d.formatResult(d.patch("s", "id,g,n\n500,c,-1\n"))
	_, err := d.w.Tag(background, "first", "1")
	d.requireNoError(err)
	log, err := d.w.Log(background, 0)
	d.requireNoError(err)
	type q = workspaces.Query
	for _, c := range []struct {
		stream string
		query  q
		want   string
	}{
		{"s", q{Key: new("500")}, "n -1"},
		{"Writable.s", q{Key: new("500"), Prev: true}, "n 1000"},
		{"s@prev", q{Key: new("500")}, "n 1000"},
		{"s", q{Key: new("500"), At: "first"}, "n 1000"},
		{"s", q{Key: new("500"), At: "2~1"}, "n 1000"},
		{"s", q{Key: new("500"), At: log[1].Time.Format(time.RFC3339Nano)}, "n 1000"},
		{"s", q{Where: "n < vars.top"}, "n 0 2 -1"},
		{"s", q{Where: "n > 1000", Offset: 100, Limit: new(2)}, "n 1202 1204"},
		{"s", q{Offset: 499, Limit: new(3)}, "n 998 -1 1002"},
		{"s", q{Offset: 2000}, "n"},
		{"s", q{Limit: new(0)}, "n"},
		{"p", q{Partition: []string{"b"}, Offset: 331}, "n 1988 1994"},
		{"p", q{Partition: []string{"c"}, Where: "n < 5"}, "n 4 -1"},
		{"p", q{Partition: []string{"c"}, Key: new("500")}, "n -1"},
		{"p", q{Key: new(`["c", 500]`)}, "n -1"},
		{"p", q{Key: new("c,500")}, "n -1"},
	} {
		c.query.Fields = []string{"n"}
		d.requireEqual(d.formatCSV(d.w.Get(background, c.stream, c.query)), c.want)
	}
	for expected, query := range map[string]q{
		"no row with the key":  {Key: new("1000")},
		`key "x"`:              {Key: new("x")},
		"not partitioned":      {Partition: []string{"a"}},
		`did you mean "id"`:    {Fields: []string{"ID"}},
		`did you mean "first"`: {At: "frist"},
		"HEAD is version 2":    {At: "HEAD~2"},
		"as old as":            {At: "2001-01-01"},
		"not a version":        {At: "HEAD~x"},
	} {
		_, err := d.w.Get(background, "s", query)
		d.requireError(err, expected)
	}
}

func TestDiffAcrossSchemas(t *testing.T) {
	d := newTestProject(t, "sources: {s: {file: s.csv, key: id}, v: {value: 1}}", "s.csv", "id,a\n1,\n2,\n")
	diff := func(stream string) string {
		diff, err := d.w.Diff(background, stream, "", "")
		d.requireNoError(err)
		defer diff.Close()
		stat, err := diff.Stat()
		d.requireNoError(err)
		out := fmt.Append(nil, stat.Counts)
		for row, err := range diff.All() {
			d.requireNoError(err)
			out = fmt.Appendf(out, " %s %s %s %s", row.Change, row.Key, row.Before, row.After)
		}
		return strings.ReplaceAll(string(out), `"`, "")
	}
	d.deploy()
	d.requireEqual(diff("v"), "{1 0 0} added null null 1")
	d.writeFile("s.csv", "id,a\n0,5\n1,\n2,6\n")
	d.editTemplate("value: 1", "value: 2")
	d.deploy()
	d.requireEqual(diff("v"), "{0 1 0} changed null 1 2")
	d.requireEqual(diff("s"), "{1 1 0} added 0 null {id:0,a:5} changed 2 {id:2,a:null} {id:2,a:6}")
	d.writeFile("s.csv", "id\nx\n")
	d.editTemplate(", v: {value: 2}", "")
	d.deploy()
	d.requireEqual(diff("v"), "{0 0 1} removed null 2 null")
	d.requireEqual(diff("s")[:30], "{1 0 3} removed 0 {id:0,a:5} n")
	history, err := d.w.History(background, "v", nil)
	d.requireNoError(err)
	d.requireEqual(history[0].Change+history[1].Change+history[2].Change, "removedchangedadded")
}

func TestScan(t *testing.T) {
	d := newTestProject(t, `
sources:
  s:
    fields: {unit price: decimal(2), took: duration, sizes: "map<string,int>"}
    value:
      k: {unit price: 1.5, on: 2021-04-05, took: 90s, tags: [a, null], sizes: {x: 300}, inner: {ok: true}, none: null}`)
	d.deploy()
	rows, err := d.w.Get(background, "s", workspaces.Query{})
	d.requireNoError(err)
	defer rows.Close()
	type row struct {
		Key       string `edk:",key"`
		UnitPrice *big.Rat
		Text      string  `edk:"unit price"`
		Near      float64 `edk:"unit price"`
		On        time.Time
		Took      time.Duration
		Tags      []*string
		Sizes     map[string]int
		Inner     struct{ OK bool }
		None      *int
		Skipped   int `edk:"-"`
	}
	r, err := scanFirst[row](rows)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprintln(r.Key, r.UnitPrice, r.Text, r.Near, r.On.Day(), r.Took, *r.Tags[0], r.Tags[1], r.Sizes, r.Inner, r.None),
		"k 3/2 1.50 1.5 5 1m30s a <nil> map[x:300] {true} <nil>\n")
	_, err = scanFirst[struct{ None int }](rows)
	d.requireError(err, "use *int")
	_, err = scanFirst[struct{ Sizes map[string]int8 }](rows)
	d.requireError(err, "300 does not fit int8")
	_, err = scanFirst[struct{ Took bool }](rows)
	d.requireError(err, "duration does not fit bool")
	_, err = scanFirst[struct{ Tagz []string }](rows)
	d.requireError(err, `did you mean "tags"`)
}

func TestScanRejectsRoundingAndAmbiguousFields(t *testing.T) {
	d := newTestProject(t, "sources: {s: {value: [{exact: 9007199254740992, odd: 9007199254740993, unit price: 1, unit_price: 2}]}}")
	d.deploy()
	rows, err := d.w.Get(background, "s", workspaces.Query{})
	d.requireNoError(err)
	defer rows.Close()
	row, err := scanFirst[struct{ Exact float64 }](rows)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprintf("%.0f", row.Exact), "9007199254740992")
	_, err = scanFirst[struct{ Odd float64 }](rows)
	d.requireError(err, "9007199254740993 does not fit float64")
	_, err = scanFirst[struct{ UnitPrice int }](rows)
	d.requireError(err, `both "unit price" and "unit_price"`)
}

func scanFirst[T any](rows *workspaces.Rows) (row T, err error) {
	for row, err = range workspaces.Scan[T](rows) {
		break
	}
	return row, err
}
