package source_test

import (
	"strings"
	"testing"

	"edk/source"
)

func TestDecimalMarkIsDecidedPerDelimiter(t *testing.T) {
	files := []string{"grouped.csv", "i;p\n1;2,125\n", "point.csv", "i,p\n2,0.5\n", "semicolon.csv", "i;p\n3;1.234\n", "comma.csv", "i;p\n4;0,5\n", "text.csv", "i;p\n5;x\n"}
	for yaml, expected := range map[string]string{
		"file: [grouped.csv, point.csv]":                    `!grouped.csv:2|"2,125"|decimal`,
		"file: [point.csv, grouped.csv]":                    `!grouped.csv:2|"2,125"|decimal`,
		"file: [point.csv, semicolon.csv]":                  `!semicolon.csv:2|"1.234"|decimal`,
		"file: [point.csv, grouped.csv], decimal: '.'":      `int double {"i":2,"p":0.5} {"i":1,"p":2125.0}`,
		"file: [point.csv, comma.csv]":                      `!comma.csv:2|decimal commas|point.csv|fields`,
		"file: [point.csv, comma.csv, text.csv]":            `int string {"i":2,"p":"0.5"} {"i":4,"p":"0,5"} {"i":5,"p":"x"}`,
		"file: [point.csv, comma.csv], fields: {p: string}": `int string {"i":2,"p":"0.5"} {"i":4,"p":"0,5"}`,
		"file: [grouped.csv, comma.csv]":                    `int double {"i":1,"p":2.125} {"i":4,"p":0.5}`,
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, yaml, files...)), expected)
	}
}

func TestNameVariantsAcrossFiles(t *testing.T) {
	files := []string{"upper.csv", "Café\n1\n", "lower.jsonl", "{\"cafe\u0301\":2.5}", "lower.csv", "café\n3\n", "both.csv", "Café,café\n4,5\n"}
	for yaml, expected := range map[string]string{
		"file: [upper.csv, lower.jsonl]":                        `double {"Café":1.0} {"Café":2.5}`,
		"file: [upper.csv, lower.csv]":                          `int {"Café":1} {"Café":3}`,
		"file: [upper.csv, lower.csv], fields: {café: string!}": `string {"café":"1"} {"café":"3"}`,
		"file: [lower.csv, both.csv]":                           `int int {"café":3,"Café":null} {"café":5,"Café":4}`,
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, yaml, files...)), expected)
	}
}

func TestHivePartitions(t *testing.T) {
	files := []string{"a=1/year=2030/to=x%20y/f.csv", "id\n1\n", "a=1/year=2031/to=__HIVE_DEFAULT_PARTITION__/f.csv", "id\n2\n", "own/id=7/f.csv", "id\n8\n"}
	for yaml, expected := range map[string]string{
		"file: 'a=1/**/*.csv'":                           `int int string {"id":1,"year":2030,"to":"x y"} {"id":2,"year":2031,"to":null}`,
		"file: 'a=1/*0/*/f.csv', fields: {year: string}": `int string string {"id":1,"year":"2030","to":"x y"}`,
		"file: 'a=1/**/*.csv', fields: {to: int}":        `!f.csv|to=x y|"x y"`,
		"file: 'a=1/**/*.csv', fields: {to: string!}":    `!year=2031|"to"|null`,
		"file: 'own/*/f.csv'":                            `int {"id":8}`,
		"file: 'a=1/year=2030/to=x%20y/f.csv'":           `int {"id":1}`,
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, yaml, files...)), expected)
	}
}

func TestAmbiguousValues(t *testing.T) {
	const amount, berlin = "fields: {v: decimal(2)}", "timezone: Europe/Berlin"
	padding := strings.Repeat("0\t1\n", 40) // so that later cells are in later splits
	runFileCases(t, "t.tsv", []fileCase{
		{"dollars", amount, "v\n$1,400.00\n($30.00)\n-$9\n$ (2)\n5\n", `decimal(2) {"v":1400.00} {"v":-30.00} {"v":-9.00} {"v":-2.00} {"v":5.00}`},
		{"euros", "fields: {v: double}", "v\n1.234,56-\n-2,5 €\n", `double {"v":-1234.56} {"v":-2.5}`},
		{"mixed currencies", amount, "i\tv\n0\t$1\n" + padding + "0\t€2\n", `!t.tsv:43|"€2"|$`},
		{"two negations", amount, "v\n(-1)\n", `!t.tsv:2|"(-1)"`},
		{"undeclared currency", "", "v\n$1\n", `string {"v":"$1"}`},
		{"code", "", "i\tv\n0\t0.5\n" + padding + "0\t32E0134\n", `!t.tsv:43|"32E0134"|fields`},
		{"code among strings", "", "v\n12E3\nA7\n", `string {"v":"12E3"} {"v":"A7"}`},
		{"code declared", "fields: {v: double}", "v\n12E3\n", `double {"v":12000.0}`},
		{"exponents", "", "v\n1E3\n12e3\n12E+3\n1.2E3\n", `double {"v":1000.0} {"v":12000.0} {"v":12000.0} {"v":1200.0}`},
		{"digit layout", "date_format: '%Y%m%d'", "d\tid\n20310106\t10010203\n", `!"id"|date_format: {d: "%Y%m%d"}`},
		{"digit layout for one field", "date_format: '%Y%m%d'", "d\tid\n20310106\t7\n", `date int {"d":"2031-01-06","id":7}`},
		{"repeated time", berlin, "v\n2031-10-26 02:30\n", "!t.tsv:2|twice|ambiguous_time"},
		{"skipped time", berlin, "v\n2031-03-30 02:30\n", "!t.tsv:2|never|ambiguous_time"},
		{"earlier time", berlin + ", ambiguous_time: earlier", "v\n2031-10-26 02:30\n", `timestamp {"v":"2031-10-26T00:30:00Z"}`},
		{"later time", berlin + ", ambiguous_time: later", "v\n2031-10-26 02:30\n", `timestamp {"v":"2031-10-26T01:30:00Z"}`},
	})
	local := strings.Replace(encodeFile(t, "parquet", "timestamp", "2031-10-26T02:30:00Z"), "\x8c\x11", "\x8c\x12", 1)
	runFileCases(t, "t.parquet", []fileCase{
		{"typed time", berlin, local, "!t.parquet:1|ambiguous_time"},
		{"typed later time", berlin + ", ambiguous_time: later", local, `timestamp {"a":"2031-10-26T01:30:00Z"}`},
		{"typed amounts", "fields: {a: int}", encodeFile(t, "parquet", "string", "$1", "($2)"), `int {"a":1} {"a":-2}`},
		{"typed currencies", "fields: {a: int}", encodeFile(t, "parquet", "string", "$1", "£2"), `!t.parquet:2|"£2"`},
	})
}

func TestDescribeMismatches(t *testing.T) {
	content := "n,code,name\n" + strings.Repeat("1,7,x\n", 2000) + "oops,007,3\n"
	messages := source.DescribeMismatches(newTestJob(t, 1<<30), declareSource(t, "file: t.csv", "t.csv", content), []string{"n", "name"})
	assertOutcome(t, strings.Join(messages, "\n"), `t.csv:2002: field "n" is a string because of the value "oops"`)
}
