package source_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestJSONDocuments(t *testing.T) {
	const expected = `int {"a":1} {"a":2}`
	long := strings.Repeat(`"],[\"",`, 500)
	runFileCases(t, "t.json", []fileCase{
		{"array", "", "\ufeff[\n {\"a\": 1},\r\n {\n\"a\" : 2 }\n]\n", expected},
		{"lines", "", "{\"a\":1}\n{\n\"a\":2}", expected},
		{"path", "path: x.rows", `{"skip":[` + long + `1],"x":{"rows":[{"a":1},{"a":2}],"n":2},"z":[` + long + `1]}`, expected},
		{"scalars", "", "[1,null,2.5]", `double {"value":1.0} {"value":null} {"value":2.5}`},
		{"empty", "fields: {a: int}", " [ ] ", "int"},
		{"wrong path", "path: rows", `{"data":[]}`, `!"rows"|"data"`},
		{"path to no array", "path: rows", `{"rows":1}`, "!array"},
		{"cut in a row", "", "[{\"a\":1},\n{\"a\":", "!t.json:2|truncated"},
		{"cut after a row", "", "[{\"a\":1},\n", "!t.json:2|not closed"},
		{"cut after the rows", "path: rows", `{"rows":[{"a":1}],"n":`, "!truncated"},
		{"text after", "", "[1]\n[2]", "!t.json:2"},
		{"trailing comma", "", "[1,\n]", "!t.json:2"},
		{"zero bytes", "", "", "!empty"},
		{"too deep", "", strings.Repeat("[", 100_000), "!limit of 64"},
	})
}

func TestJSONLines(t *testing.T) {
	pad := strings.Repeat(" ", 200) + "\n" // puts each row in a split of its own
	rows := func(lines ...string) string { return strings.Join(lines, pad) }
	runFileCases(t, "t.jsonl", []fileCase{
		{"late and missing keys", "", rows(`{"a":1}`, `{"b":{"c":[1]},"a":2.5}`, `{"b":{"d":null,"c":[]}}`),
			`double struct<c:list<int>,d:null> {"a":1.0,"b":null} {"a":2.5,"b":{"c":[1],"d":null}} {"a":null,"b":{"c":[],"d":null}}`},
		{"strings stay strings", "", rows(`{"a":"1","b":"25/04/2021","c":"NaN"}`), `string string string {"a":"1","b":"25/04/2021","c":"NaN"}`},
		{"times", "", rows(`{"a":"2021-04-05","b":"2021-04-05"}`, `{"b":"2021-04-05T01:00:00+01:00"}`),
			`date timestamp {"a":"2021-04-05","b":"2021-04-05T00:00:00Z"} {"a":null,"b":"2021-04-05T00:00:00Z"}`},
		{"mixed scalars", "", rows(`{"a":1.50}`, `{"a":true}`, `{"a":"NA"}`), `string {"a":"1.50"} {"a":"true"} {"a":"NA"}`},
		{"a number in quotes", "", rows(`{"a":1}`, `{"a":"2"}`), `string {"a":"1"} {"a":"2"}`},
		{"non-finite", "", rows(`{"a":"NaN"}`, `{"a":-Infinity}`, `{"a":1}`), `double {"a":"NaN"} {"a":"-Infinity"} {"a":1.0}`},
		{"escapes", "", `{"\u0061":"\ud83d\ude00\n\/"}`, `string {"a":"😀\n/"}`},
		{"declared", "fields: {a: int, m: 'map<string,int>', j: string}", `{"a":"7","m":{"y":1,"x":2},"j":[1, {}]}`,
			`int map<string,int> string {"a":7,"m":{"x":2,"y":1},"j":"[1, {}]"}`},
		{"declared late", "fields: {b: date}", rows(`{"a":1}`, `{"b":"25/04/2021"}`), `int date {"a":1,"b":null} {"a":null,"b":"2021-04-25"}`},
		{"required", "fields: {a: int!}", rows(`{"a":1}`, `{}`), `!t.jsonl:2|"a"`},
		{"misfit", "fields: {a: int}", rows(`{"a":1}`, `{"a":[1]}`), `!t.jsonl:2|"a"|[1]`},
		{"mixed shapes", "", rows(`{"a":"x"}`, `{"a":{"b":1}}`), "!t.jsonl:2|t.jsonl:1|string"},
		{"repeated name", "", `{"a":1,"a":2}`, "!t.jsonl:1|repeated"},
		{"half a character", "", `{"a":"\ud83d and more"}`, "!t.jsonl:1"},
		{"broken line", "", rows(`{"a":1}`, `{"a":`, `2}`), "!t.jsonl:2|format: json"},
		{"not UTF-8", "", rows(`{}`, "{\"a\":\"\xf6\"}"), "!t.jsonl:2|encoding"},
		{"no rows", "", "", ""},
	})
}

func TestObjectWhoseNamesAreData(t *testing.T) {
	var content strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&content, `{"tags":{"k%d":1}}`+"\n", i)
	}
	_, _, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: t.jsonl", "t.jsonl", content.String()))
	assertOutcome(t, fmt.Sprint("error: ", err), `!t.jsonl:1|"tags"|1500|map<string,int>`)
	_, all, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: t.jsonl, fields: {tags: 'map<string,int>'}", "t.jsonl", content.String()))
	if err != nil || all.Len != 1500 {
		t.Errorf("a declared map gave %v", err)
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`"a\u00e9\n"`, `-1.5e3`, `{"a":[1,{"b":null}],"c":true}`, `[[],[1.5,"x"]]`, `01`} {
		f.Add(seed)
	}
	// What edk takes beyond JSON, or rejects within it.
	special := regexp.MustCompile(`NaN|Infinity|(?i)\\ud[89a-f]|(?s:[\[{].*){60}`)
	f.Fuzz(func(t *testing.T, value string) {
		document := `[{"v":` + value + `}]`
		if _, _, err := readAll(newTestJob(t, 1), declareSource(t, "file: t.json", "t.json", document)); err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
		_, all, err := readAll(newTestJob(t, 1), declareSource(t, "file: t.json, fields: {v: string}", "t.json", document))
		switch {
		case special.MatchString(value):
		case !json.Valid([]byte(document)) || !utf8.ValidString(value):
			if err == nil {
				t.Fatal("invalid JSON was accepted")
			}
		case json.Valid([]byte(value)):
			if err != nil {
				t.Fatal(err)
			}
			expected := strings.TrimSpace(value)
			var decoded *string
			if json.Unmarshal([]byte(value), &decoded) == nil {
				if expected = ""; decoded != nil {
					expected = *decoded
				}
			}
			if v, _ := all.Fields[0].Vector(); v.Str(0) != expected {
				t.Fatalf("got %q, expected %q", v.Str(0), expected)
			}
		}
	})
}
