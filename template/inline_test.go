package template_test

import (
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/text"
	"edk/template"
)

// show gives a line for the types and one for each row.
func show(t *testing.T, in *template.Inline) string {
	t.Helper()
	vectors, err := column.Vectors(in.Rows.All())
	if err != nil {
		t.Fatal(err)
	}
	lines := []string{column.StructOf(in.Schema.Fields...).String()}
	for i := range in.Rows.Len {
		var cells []string
		for _, v := range vectors {
			cells = append(cells, string(text.AppendJSON(nil, v, i, false)))
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return strings.Join(lines, "; ")
}

func TestInline(t *testing.T) {
	for raw, expected := range map[string]string{
		`value: 007`:                          `struct<value:string>; "007"`,
		`value: [no, +61, 0x1F, 1_0, 1e999]`:  `struct<value:list<string>>; ["no","+61","0x1F","1_0","1e999"]`,
		`value: [12345678901234567890, 1]`:    `struct<value:list<string>>; ["12345678901234567890","1"]`,
		`value: [9007199254740993, 0.50]`:     `struct<value:list<string>>; ["9007199254740993","0.50"]`,
		`value: [1, -.5, 1e3, 2., -.inf, ~]`:  `struct<value:list<double>>; [1.0,-0.5,1000.0,2.0,"-Infinity",null]`,
		`value: [True, FALSE]`:                `struct<value:list<bool>>; [true,false]`,
		`value: ['1', "null", !!str true]`:    `struct<value:list<string>>; ["1","null","true"]`,
		`value: [':(', a (b, c), x]`:          `struct<value:list<string>>; [":(","a (b","c)","x"]`,
		`value: 2021-04-05`:                   `struct<value:date>; "2021-04-05"`,
		`value: 2021-02-30`:                   `struct<value:string>; "2021-02-30"`,
		`value: {a: 1, b: {c: x}, d: }`:       `struct<value:struct<a:int,b:struct<c:string>,d:null>>; {"a":1,"b":{"c":"x"},"d":null}`,
		`value: {b: {n: 1}, 007: {m: x}}`:     `struct<n:int,m:string>; "007" null "x"; "b" 1 null`,
		`value: [{t: []}, {t: [1]}, {}]`:      `struct<t:list<int>>; 0 []; 1 [1]; 2 null`,
		`value: []`:                           `struct<>`,
		`fields: {id: int!, at: {x: double}}`: `struct<id:int,at:struct<x:double>>`,
		`type: list<date>`:                    `struct<value:list<date>>; null`,

		`value: [2021-04-05, 2021-04-05 01:02:03.000000004+01:00]`: `struct<value:list<timestamp>>; ["2021-04-05T00:00:00Z","2021-04-05T00:02:03.000000004Z"]`,
		`value: {10: 1d, 9: 90s}, type: 'map<int, duration>'`:      `struct<value:map<int,duration>>; {"9":"90s","10":"86400s"}`,
		`value: [{p: 1.5}], type: 'list<struct<p: decimal(2)>>'`:   `struct<value:list<struct<p:decimal(2)>>>; [{"p":1.50}]`,
		`value: [{a: 1.10}], fields: {b: int, a: string}`:          `struct<a:string,b:int>; 0 "1.10" null`,
	} {
		assertEqual(t, show(t, mustParse(t, source("{"+raw+"}")).Sources[0].Inline), expected)
	}
}

func TestValueAs(t *testing.T) {
	schema := column.Schema{
		Key:    []column.Field{{Type: column.Int.Type()}},
		Fields: []column.Field{{Name: "price", Type: column.Double.Type()}, {Name: "name", Type: column.String.Type()}},
	}
	as := func(value string) (*template.Inline, error) {
		return mustParse(t, source("{value: 1}")+"tests: {t: {expect: {s: "+value+"}}}").Tests[0].Expect[0].Value.As(schema)
	}
	in, err := as("{10: {name: 1},\n 9: {price: 2}}")
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, show(t, in), `struct<price:double,name:string>; 9 2.0 null; 10 null "1"`)
	assertEqual(t, in.Locate(0), "t.yaml:4")
	assertEqual(t, in.Names(0, "price") && !in.Names(0, "name"), true)
	_, err = as("[{prise: 1}]")
	assertError(t, err, `did you mean "price"`)
	_, err = as("3")
	assertError(t, err, "must be rows")
}
