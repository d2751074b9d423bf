package source_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source"
	"edk/template"
)

// parseVector parses cells, with null for a null.
func parseVector(t *testing.T, spelled string, cells ...string) *column.Vector {
	t.Helper()
	declared, err := template.ParseType(spelled)
	v := column.New(declared.Type, len(cells))
	for _, cell := range cells {
		if cell == "null" {
			v.AppendNull()
		} else {
			err = errors.Join(err, text.Parse(v, []byte(cell)))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// newKeyedBatch makes a collection whose fields are named a, b, c and so on.
func newKeyedBatch(key []*column.Vector, fields ...*column.Vector) (schema column.Schema, rows *column.Batch) {
	for _, v := range key {
		schema.Key = append(schema.Key, column.Field{Type: v.Type})
	}
	for i, v := range fields {
		schema.Fields = append(schema.Fields, column.Field{Name: string(rune('a' + i)), Type: v.Type})
	}
	return schema, &column.Batch{Len: key[0].Len, Key: column.Columns(key...), Fields: column.Columns(fields...)}
}

func TestTextOutput(t *testing.T) {
	schema, rows := newKeyedBatch([]*column.Vector{column.OfStrings("k", "l", "m"), column.Sequence(1, 3)},
		parseVector(t, "string", `=x,"y"`, "", "null"), parseVector(t, "int", "-1", "2", "null"), parseVector(t, "double", "1", "NaN", "null"))
	for name, expected := range map[string]string{
		"json": `[{"key":["k","1"],"value":{"a":"=x,\"y\"","b":"-1","c":1.0}},
{"key":["l","2"],"value":{"a":"","b":"2","c":"NaN"}},
{"key":["m","3"],"value":{"a":null,"b":null,"c":null}}]
`,
		"jsonl":     `{"a":"=x,\"y\"","b":-1,"c":1.0}` + "\n" + `{"a":"","b":2,"c":"NaN"}` + "\n" + `{"a":null,"b":null,"c":null}` + "\n",
		"csv":       "a,b,c\n\"=x,\"\"y\"\"\",-1,1.0\n\"\",2,NaN\n,,\n",
		"tsv":       "a\tb\tc\n\"=x,\"\"y\"\"\"\t-1\t1.0\n\"\"\t2\tNaN\n\t\t\n",
		"excel-csv": "\ufeffa,b,c\r\n\"'=x,\"\"y\"\"\",-1,1.0\r\n\"\",2,NaN\r\n,,\r\n",
	} {
		assertOutcome(t, formatRows(t, name, schema, rows, false), expected)
	}
	assertOutcome(t, formatRows(t, "csv", schema, rows.Slice(2, 3), true), "key,a,b,c\n\"[\"\"m\"\",3]\",,,\n")
	assertOutcome(t, formatRows(t, "json", schema, rows.Slice(0, 0), false), "[]\n")
}

func readAsWrite(t *testing.T, schema column.Schema, name, content string) (source.Rows, *column.Batch, error) {
	return readAll(newTestJob(t, 1), source.Spec{Exact: &schema, Input: &source.Input{Name: "input", Reader: strings.NewReader(content), Format: name}})
}

func TestWritesReadBackEveryType(t *testing.T) {
	for _, key := range [][]*column.Vector{{column.OfStrings("007", "NA", "x")}, {column.OfStrings("a", "b", "c"), column.Sequence(0, 3)}} {
		schema, rows := newKeyedBatch(key,
			parseVector(t, "string", " ", "NA", "null"), parseVector(t, "bool", "true", "false", "null"),
			parseVector(t, "int", "9007199254740993", "0", "null"), parseVector(t, "double", "-Infinity", "1.234", "null"),
			parseVector(t, "decimal(3)", "1.234", "-1", "null"), parseVector(t, "bytes", "AP8=", "", "null"),
			parseVector(t, "date", "0001-01-01", "2021-04-05", "null"), parseVector(t, "duration", "1ns", "-1d", "null"),
			parseVector(t, "timestamp", "2021-04-05T00:00:00.000000001Z", "9999-12-31", "null"),
			parseVector(t, "list<int>", "[1,null]", "[]", "null"), parseVector(t, "map<int,string>", `{"1":"a"}`, "{}", "null"))
		expected := formatRows(t, "json", schema, rows, false)
		for _, name := range []string{"json", "jsonl", "csv", "tsv"} {
			read, back, err := readAsWrite(t, schema, name, formatRows(t, name, schema, rows, true))
			if err != nil || !read.Keyed {
				t.Fatalf("%s: %v", name, err)
			}
			n := len(schema.Fields)
			assertOutcome(t, formatRows(t, "json", schema, &column.Batch{Len: back.Len, Key: back.Fields[n:], Fields: back.Fields[:n]}, false), expected)
		}
	}
}

func TestWritesMustFit(t *testing.T) {
	schema, _ := newKeyedBatch([]*column.Vector{column.Sequence(0, 1)}, column.Sequence(0, 1), column.OfStrings(""))
	for _, c := range [][3]string{
		{"csv", "a,b\n1,x\n1.5,y\n", `!input:3|"a"|"1.5"`},
		{"csv", "a,b,bb\n1,x,y\n", `!unknown field "bb"`},
		{"csv", "a\n1\n", `!"b" is missing`},
		{"jsonl", "{\"a\":1,\"b\":null}\n{\"a\":1}\n", `!input:2|"b" is missing`},
		{"json", `[{"key":"0","value":{"a":"1","b":"x"}},{"a":1,"b":"x"}]`, "!as the first is"},
		{"json", `[{"key":"x","value":{"a":"1","b":"x"}}]`, `!key|"x"`},
	} {
		_, _, err := readAsWrite(t, schema, c[0], c[1])
		assertOutcome(t, fmt.Sprint("error: ", err), c[2])
	}
}

func TestWritesInEitherConvention(t *testing.T) {
	const comma, swapped, latin = `decimal: ","`, "date_format: '%Y-%d-%m'", "encoding: windows-1252"
	instant := parseVector(t, "timestamp", "2021-04-05T08:00:00Z")
	schema, rows := newKeyedBatch([]*column.Vector{column.Sequence(0, 1)}, instant)
	for _, c := range []struct{ options, typed, file, content, expected string }{
		{comma, "double", "w.csv", "a\n1.234\n2.125\n", `!w.csv:2|"1.234"|decimal|json`},
		{comma, "decimal(3)", "w.tsv", "a\n" + strings.Repeat("NA\n", 99) + "1.234\n", `!w.tsv:101|"1.234"`},
		{comma, "double", "w.csv", "a\n1.234\n2.5\n", `double {"a":1.234} {"a":2.5}`},
		{comma, "double", "w.csv", "a\n1.234\n2,5\n", `double {"a":1234.0} {"a":2.5}`},
		{comma, "double", "w.csv", "a;\n1.234;\n", `double {"a":1234.0}`},
		{comma, "double", "w.csv", "a\n1.5\n1.234\n2,5\n", `!w.csv:2|decimal comma`},
		{comma, "int", "w.csv", "a\n1.000\n", `int {"a":1000}`},
		{comma, "double", "w.jsonl", `{"a":1.234}`, `double {"a":1.234}`},
		{swapped, "date", "w.csv", "a\n2021-04-05\n", `!w.csv:2|date_format|json`},
		{swapped, "date", "w.csv", "a\n2021-04-25\n2021-25-04\n2021-04-05\n", `!w.csv:4|date_format`},
		{swapped, "date", "w.csv", "a\n2021-04-04\n", `date {"a":"2021-04-04"}`},
		{swapped, "date", "w.csv", "a\n2021-04-05\n2021-25-04\n", `date {"a":"2021-05-04"} {"a":"2021-04-25"}`},
		{"date_format: {a: '%Y-%d-%m'}", "date", "w.csv", "a\n2021-04-05\n2021-04-25\n", `date {"a":"2021-04-05"} {"a":"2021-04-25"}`},
		{"date_format: '%Y-%d-%m %H:%M'", "timestamp", "w.csv", "a\n2021-04-05 10:00\n", `timestamp {"a":"2021-05-04T10:00:00Z"}`},
		{"timezone: Europe/Paris", "timestamp", "w.xlsx", formatRows(t, "xlsx", schema, rows, false), `timestamp {"a":"2021-04-05T08:00:00Z"}`},
		{latin, "string", "w.csv", "a\n\xe9\n", "!w.csv:2|--encoding"},
		{latin, "string", "w.csv", "a\né\n", `string {"a":"é"}`},
		{"skip_footer: 1", "string", "w.csv", "a\nx\n(1 row)\n", "!w.csv:3|footer"},
		{"skip_footer: 0", "string", "w.csv", "a\n(1 row)\n", `string {"a":"(1 row)"}`},
	} {
		spec := declareSource(t, "file: t.csv, "+c.options, c.file, c.content)
		stored, _ := newKeyedBatch([]*column.Vector{column.Sequence(0, 0)}, parseVector(t, c.typed))
		spec.Exact, spec.Input = &stored, &source.Input{Name: filepath.Join(spec.Source.Dir, c.file)}
		assertOutcome(t, readOutcome(t, spec), c.expected)
	}
}

func TestPlainValues(t *testing.T) {
	n := column.Sequence(7, 1)
	total := &column.Vector{Type: column.StructOf(column.Field{Name: "n", Type: n.Type}), Len: 1, Children: []*column.Vector{n}}
	for value, spellings := range map[*column.Vector][3]string{
		n:                                  {"\"7\"\n", "7\n", "value\n7\n"},
		total:                              {"{\"n\":\"7\"}\n", "{\"n\":7}\n", "n\n7\n"},
		parseVector(t, "list<int>", "[7]"): {"[\"7\"]\n", "[7]\n", "value\n[7]\n"},
	} {
		schema := column.PlainSchema(value.Type)
		for i, name := range []string{"json", "jsonl", "csv"} {
			assertOutcome(t, formatRows(t, name, schema, column.Plain(value), true), spellings[i])
			_, back, err := readAsWrite(t, schema, name, spellings[i])
			if err != nil {
				t.Fatalf("%q: %v", spellings[i], err)
			}
			assertOutcome(t, formatRows(t, "json", schema, back, false), spellings[0])
		}
	}
	_, _, err := readAsWrite(t, column.PlainSchema(n.Type), "jsonl", "1\n2\n")
	assertOutcome(t, fmt.Sprint("error: ", err), "!exactly one")
	_, _, err = readAsWrite(t, column.PlainSchema(total.Type), "json", "{}")
	assertOutcome(t, fmt.Sprint("error: ", err), `!"n" is missing`)
}
