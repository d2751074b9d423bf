package source_test

import (
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const expected = `int string {"id":1,"name":"é"} {"id":2,"name":"b"}`
	var cases []fileCase
	for name, content := range map[string]string{
		"clean":              "id,name\n1,é\n2,b\n",
		"crlf":               "id,name\r\n1,é\r\n2,\"b\"\r\n",
		"cr":                 "id,name\r1,é\r2,b\r",
		"no final newline":   "id,name\n1,é\n2,\"b\"",
		"bom":                "\ufeff\"id\",name\n1,é\n2,b\n",
		"utf-16":             "\xff\xfei\x00d\x00\t\x00n\x00a\x00m\x00e\x00\n\x001\x00\t\x00\xe9\x00\n\x002\x00\t\x00b\x00",
		"semicolons":         "id;name\n1;é\n2;b\n",
		"pipes":              "id|name\n1|é\n2|b\n",
		"sep line":           "sep=:\nid:name\n1:é\n2:b\n",
		"blank rows":         "\n,\nid,name\n\n1,é\n , \n,,,\n2,b\n\n\n",
		"spaces":             " id , name\n 1 ,é\n2 ,b\n",
		"trailing separator": "id,name,\r\n1,é,\r\n2,b,\r\n",
		"trailing in rows":   "id,name\n1,é,\n2,b,\n",
		"title":              "Report\nid;name\n1;é\n2;b\n",
		"padded titles":      "Stock report,\nAll shops,\n,\nid,name\n1,é\n2,b\n",
		"notes":              "Sales, 2024\nMade: today\nid\tname\n1\té\n2\tb\n",
	} {
		cases = append(cases, fileCase{name, "", content, expected})
	}
	runFileCases(t, "t.csv", append(cases, []fileCase{
		{"skip", "skip: 2", "1,2\n\"\nid,name\n1,é\n2,b\n", expected},
		{"encoding", "encoding: windows-1252", "id,name\n1,\xe9\n2,b\n", expected},
		{"no header", "header: false", "1,a\n2,b\n", `int string {"column1":1,"column2":"a"} {"column1":2,"column2":"b"}`},
		{"title over one field", "", "Stock report\n\nqty\n1\n", `int {"qty":1}`},
		{"gap in one field", "", "Net weight\n\nNA\n1\n", `int {"Net weight":null} {"Net weight":1}`},
		{"decimal commas in one field", `decimal: ","`, "kg\n1,5\n2,5\n", `double {"kg":1.5} {"kg":2.5}`},
		{"unnamed field", "", ",a\n0,x\n", `int string {"column1":0,"a":"x"}`},
		{"header only", "", "a,b", "null null"},
		{"separators in values", "", "id,m\n1,a;b;c\n2,d;e;f\n", `int string {"id":1,"m":"a;b;c"} {"id":2,"m":"d;e;f"}`},
		{"separators in one field", "", "m\na;b\nd;e\n", `string {"m":"a;b"} {"m":"d;e"}`},
		{"comma in a name", "", "a;b, EUR\nx;1,5\n", `string double {"a":"x","b, EUR":1.5}`},
		{"stray quotes", "", "a,b\n3\" nail,\"Big\" Al\n5\"\",x\n", `string string {"a":"3\" nail","b":"\"Big\" Al"} {"a":"5\"\"","b":"x"}`},
		{"spaces before quotes", "", `"a", "b", "c"` + "\n" + `"1", "x""y", "2"` + "\n" + `2," ""z""", ""`, `int string int {"a":1,"b":"x\"y","c":2} {"a":2,"b":" \"z\"","c":null}`},
		{"space before a quoted delimiter", "", "a,b\n2, \"y, z\"\n", "!t.csv:2|space before a quote"},
		{"line breaks", "", "a,b\n\"x\r\n\"\"y\"\"\",1\n", `string int {"a":"x\r\n\"y\"","b":1}`},
		{"empty cells", "", "a,b,c\n,,1\n\"\",\"\",2\nx,3,3\n", `string int int {"a":null,"b":null,"c":1} {"a":"","b":null,"c":2} {"a":"x","b":3,"c":3}`},

		{"header of two rows", "", "Who,,What\nid,name,n\n1,a,2\n", "!t.csv:2|header_rows: 2|skip: 1"},
		{"too many", "", "a,b\n\"x\ny\",1\n\n1,2,3\n", "!t.csv:5|has 3"},
		{"too few", "", "a,b\n1,2\n3\n4,5\n", "!t.csv:3|has 1"},
		{"all too many", "", "a,b\nx,y,z\np,q,r\n", "!t.csv:2"},
		{"bare decimal comma", "", "kg\n1,5\n2,5\n", "!t.csv:2|delimiter"},
		{"unclosed quote", "", "a,b\n1,2\n3,\"x\n4,y\n", "!t.csv:3|quote"},
		{"quote closed by another cell's", "", "a,b\n3,\"x\n4,\"y\"\n", "!t.csv:2|quote"},
		{"unclosed in the header", "", "a,\"b\n1,2\n", "!t.csv:1|quote"},
		{"repeated name", "", "\na,b, a\n1,2,3\n", `!t.csv:2|"a"`},
		{"not UTF-8", "", "a\nx\nK\xf6ln\n", "!t.csv:3|encoding"},
		{"not the encoding", "encoding: shift_jis", "a\nx\n\x81\n", "!t.csv:3|encoding"},
		{"UTF-16 with no mark", "", "a\x00,\x00b\x00\n\x00", "!t.csv:1|encoding"},
		{"zero bytes", "", "", "!t.csv|empty"},
		{"blank lines only", "", "\n \n", "!t.csv|no header"},
		{"title or header", "", "People\nname;town\nAnn;Oslo\n", "!t.csv:1|skip: 1"},
		{"too many fields", "", strings.Repeat(",a", 20_000), "!limit"},
	}...))
}

func TestCSVTypes(t *testing.T) {
	var cases []fileCase
	for _, c := range []struct{ options, cells, expected string }{
		{"", "1|-2|NA", "int 1 -2 null"},
		{"", "1|0.5|1e3|NaN", `double 1.0 0.5 1000.0 "NaN"`},
		{"", "1|1.50|x|NA", `string "1" "1.50" "x" "NA"`},
		{"", "1|0042", `string "1" "0042"`},
		{"", "+614", `string "+614"`},
		{"", "30000000000000000001", `string "30000000000000000001"`},
		{"", "9007199254740993|0.5", `string "9007199254740993" "0.5"`},
		{"", "0.30000000000000004|1.000000000000000056e-01", "double 0.30000000000000004 0.1"},
		{"", "1234567890123456.78", `string "1234567890123456.78"`},
		{"", "1e-999", `string "1e-999"`},
		{"", `NA|\N`, `string "NA" "\\N"`},
		{"", "NA|None|true|FALSE", "bool null null true false"},
		{"", "1|1.234|1.234,50|−2,5", "double 1.0 1234.0 1234.5 -2.5"},
		{"", "1,234|1,234.50", "double 1234.0 1234.5"},
		{"", "1,234|1,234,567", "int 1234 1234567"},
		{"", "1 234,5|1'234,5", "double 1234.5 1234.5"},
		{"", "192.168.100.200|172.217.168.206", `string "192.168.100.200" "172.217.168.206"`},
		{"", "1.200.100.200|1.200.300.000", "int 1200100200 1200300000"},
		{"fields: {v: int}", "1.200.100.200", "int 1200100200"},
		{"", "555 123 456", `string "555 123 456"`},
		{"", "1,5|2.5", `string "1,5" "2.5"`},
		{"", "7|1,234", `!t.csv:32|"1,234"|decimal`},
		{"", "1.234", "!decimal"},
		{`decimal: ","`, "1,234", "double 1.234"},
		{`decimal: "."`, "1,234", "int 1234"},
		{"", "2021/04/05", `date "2021-04-05"`},
		{"", "05/04/2021|25/04/2021", `date "2021-04-05" "2021-04-25"`},
		{"", "4/5/2021|4/25/2021 9:30 PM", `timestamp "2021-04-05T00:00:00Z" "2021-04-25T21:30:00Z"`},
		{"", "5 Apr 2021|6-September-2021", `date "2021-04-05" "2021-09-06"`},
		{"", "Apr 5 2021|April 6, 2021", `date "2021-04-05" "2021-04-06"`},
		{"", "2021-04-05|25.04.2021", `string "2021-04-05" "25.04.2021"`},
		{"", "2021-02-28|2021-02-30", `string "2021-02-28" "2021-02-30"`},
		{"", "05.04.2021", `!t.csv:2|date_format: "%d.%m.%Y"`},
		{"date_format: '%m/%d/%Y'", "05/04/2021", `date "2021-05-04"`},
		{"date_format: {v: '%Y%m%d'}", "20210405", `date "2021-04-05"`},
		{"date_format: {v: '%Y%m%d'}", "20210405|soon", `!t.csv:32|"soon"|%Y%m%d`},
		{"timezone: Asia/Tokyo", "2021-04-05 09:00:00|2021-04-05T09:00:00.000000001Z", `timestamp "2021-04-05T00:00:00Z" "2021-04-05T09:00:00.000000001Z"`},
		{"timezone: Mars", "1", "!template.yaml:2|Mars"},
		{"null_values: ['-', '999']", "1|-|999", "int 1 null null"},
		{"null_values: [NA]", "x|NA", `string "x" null`},
		{"fields: {v: string}", "1|NA", `string "1" "NA"`},
		{"fields: {v: int}", "0042|3.0|NA", "int 42 3 null"},
		{"fields: {v: int}", "1|1.5", `!t.csv:32|field "v"|"1.5"`},
		{"fields: {v: int!}", "1||x", `!t.csv:32|field "v"|null`},
		{"fields: {v: double}", "9007199254740993", "!t.csv:2|lose digits"},
		{"fields: {v: decimal(2)}", "1|1.234,5", "decimal(2) 1.00 1234.50"},
		{"fields: {v: decimal(2)}", "1.5|1.0055", `!t.csv:32|"1.0055"`},
		{"fields: {v: date}", "05/04/2021|25/04/2021", `date "2021-04-05" "2021-04-25"`},
		{"fields: {v: date}", "2021-04-05T10:00:00Z", "!t.csv:2|time of day|timestamp"},
		{"fields: {v: bool}", "yes|0", "bool true false"},
		{"fields: {v: list<duration>}", `["1d"]`, `list<duration> ["86400s"]`},
		{"fields: {V: int}", "1", `!"V"|"v"|letter case`},
	} {
		// Each cell fills splits of its own, so that a later one overturns a guess.
		content, expected := "v;i\n", c.expected
		for cell := range strings.SplitSeq(c.cells, "|") {
			content += strings.Repeat(cell+";0\n", 30)
		}
		if words := splitValues(expected); expected[0] != '!' {
			expected = words[0] + " int"
			for _, value := range words[1:] {
				expected += strings.Repeat(` {"v":`+value+`,"i":0}`, 30)
			}
		}
		cases = append(cases, fileCase{c.options + " " + c.cells, c.options, content, expected})
	}
	runFileCases(t, "t.csv", append(cases, []fileCase{
		{"points in a comma file", "", "a,b\n1.234,\"1,2\"\n", `double string {"a":1.234,"b":"1,2"}`},
		{"points in a tab file", "", "a\tb\n1.234\tx,y\n", `double string {"a":1.234,"b":"x,y"}`},
		{"points beside decimal commas", "", "a\tb\n" + strings.Repeat("1.234\t1\n", 30) + "2.500\t7,25\n", `!t.csv:2|"1.234"|decimal`},
		{"points settled beside them", "", "a|b\n1.234|7,25\n1.5|1\n", `double double {"a":1.234,"b":7.25} {"a":1.5,"b":1.0}`},
		{"no thousands in a declared int", "fields: {a: int}", "a,b\n1.234,x\n", `!t.csv:2|"1.234"`},
		{"first fault by row", "fields: {a: int, b: int}", "a,b\n1,1\n2,x\ny,3\n", `!t.csv:3|"x"`},
	}...))
}

// splitValues splits at the spaces that are outside quotes.
func splitValues(s string) []string {
	quoted := false
	return strings.FieldsFunc(s, func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ' ' && !quoted
	})
}

func TestCSVRowLimit(t *testing.T) {
	spec := declareSource(t, "file: t.csv", "t.csv", "a,b\n1,2\n3,\""+strings.Repeat("x\n", 33<<20))
	_, _, err := readAll(newTestJob(t, 1<<30), spec)
	assertOutcome(t, fmt.Sprint("error: ", err), "!t.csv:3|64 MB|quote")
}

// agreeWithEncodingCSV reads rows of three strings both ways.
func agreeWithEncodingCSV(t *testing.T, body string) {
	content := "a,b,c\n" + body
	spec := declareSource(t, "file: t.csv, delimiter: ',', skip: 0, header_rows: 1, skip_footer: 0, quote: '\"', fields: {a: string, b: string, c: string}", "t.csv", content)
	expected, invalid := csv.NewReader(strings.NewReader(content)).ReadAll()
	for _, memory := range []int64{1 << 30, 1} {
		_, all, err := readAll(newTestJob(t, memory), spec)
		if err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
		// encoding/csv rewrites the CRs inside quotes.
		if invalid != nil || !utf8.ValidString(body) || strings.Contains(body, "\r") {
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		columns, _ := column.Vectors(all.Fields)
		got := [][]string{expected[0]}
		for i := range all.Len {
			got = append(got, []string{columns[0].Str(i), columns[1].Str(i), columns[2].Str(i)})
		}
		blank := func(row []string) bool { return strings.Trim(strings.Join(row, ""), " \t") == "" }
		if got, expected := slices.DeleteFunc(got, blank), slices.DeleteFunc(slices.Clone(expected), blank); !slices.EqualFunc(got, expected, slices.Equal) {
			t.Fatalf("got %.300q, expected %.300q", got, expected)
		}
	}
}

func TestCSVAgreesWithEncodingCSV(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", `"`, ",", "\n", " ", "a rather longer piece", "0", "1", "2", "3", "4", "5"}
	for round := range 12 {
		var body strings.Builder
		w := csv.NewWriter(&body)
		for range random.IntN(6000) {
			row := make([]string, 3)
			for c := range row {
				for range random.IntN(2 + round%3*c*2) {
					row[c] += pieces[random.IntN(len(pieces))]
				}
			}
			_ = w.Write(row)
		}
		w.Flush()
		agreeWithEncodingCSV(t, body.String())
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("1,\"x\"\"\n,\",\n\n,,z")
	f.Add("Title\n\na;b\r\n1,5;25/04/2021\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		agreeWithEncodingCSV(t, content)
		_, _, err := readAll(newTestJob(t, 1), declareSource(t, "file: t.csv", "t.csv", content))
		if err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}

func generateOrders(rows int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var content strings.Builder
	content.WriteString("id,customer,placed,quantity,price,status,note\n")
	for i := range rows {
		fmt.Fprintf(&content, "%d,C%d,2024-01-%02dT10:%02d:00Z,%d,%.2f,%s,%s\n", i, random.IntN(300_000), 1+i%28, i%60, random.IntN(20),
			random.Float64()*500, []string{"paid", "open", "refunded"}[random.IntN(3)], []string{"", "", "", "gift", `"at the door, please"`}[random.IntN(5)])
	}
	return content.String()
}

// benchmarkText reads, and then writes, the same orders in a format.
func benchmarkText(b *testing.B, name string) {
	job := newTestJob(b, 1<<30)
	rows, all, err := readAll(job, declareSource(b, "file: t.csv", "t.csv", generateOrders(300_000)))
	if err != nil {
		b.Fatal(err)
	}
	schema := column.PositionalSchema(rows.Fields)
	content := formatRows(b, name, schema, all, false)
	spec := declareSource(b, "file: t."+name, "t."+name, content)
	var batches []*column.Batch
	for from := 0; from < all.Len; from += job.ChunkRows {
		batches = append(batches, all.Slice(from, min(from+job.ChunkRows, all.Len)))
	}
	for direction, run := range map[string]func() error{
		"read": func() error {
			return source.Read(job, spec, func(r source.Rows) error {
				return parallel.Each(job, r.Batches, func(*column.Batch) error { return nil })
			})
		},
		"write": func() error {
			return source.Write(job, io.Discard, name, schema, column.NewStream(batches...), source.WriteOptions{})
		},
	} {
		b.Run(direction, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCSV(b *testing.B)       { benchmarkText(b, "csv") }
func BenchmarkJSONLines(b *testing.B) { benchmarkText(b, "jsonl") }
