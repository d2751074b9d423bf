package template_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"edk/internal/diag"
)

// stage puts a stage on line 6, from column 9.
func stage(text string) string {
	return "sources: {s: {value: 1}}\npipelines:\n  p:\n    from: s\n    stages:\n      - " + text + "\n"
}

// source puts a source on line 2, from column 6.
func source(text string) string { return "sources:\n  s: " + text + "\n" }

func aliasBomb() string {
	text := "vars:\n  a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		text += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	return text
}

func sparseRows(n int) string {
	var rows strings.Builder
	for i := range n {
		fmt.Fprintf(&rows, "{f%d: 1},", i)
	}
	return source("{value: [" + rows.String() + "]}")
}

// Each has exactly one diagnostic.
var diagnosticCases = []struct{ text, position, message string }{
	{stage(`filter: !done`), "6:17", `'!done'`},
	{stage(`filter: ! done`), "6:17", `'! done'`},
	{stage(`filter: !a && b`), "6:", `'!a && b'`},
	{stage(`filter: !(a || b) # why`), "6:", `'!(a || b)'`},
	{stage(`{filter: !done}`), "6:", `'!done'`},
	{stage(`warn: {if: !done, message: m}`), "6:", `'!done'`},
	{stage(`filter: a ? b : c`), "6:23", `'a ? b : c'`},
	{stage(`withFields: {n: 1, x: a ? 'b' : c, y: 2}`), "6:", `'a ? ''b'' : c'`},
	{stage(`filter: "x" + y`), "6:21", `'"x" + y'`},
	{stage(`filter: [1, 2].exists(x, x > n)`), "6:", `'[1, 2].exists(x, x > n)'`},
	{stage(`withFields: {x: fields["a b"] * 2}`), "6:", `'fields["a b"] * 2'`},
	{stage(`withFields: {x: round(x, 2), y: 1}`), "6:32", `'round(x, 2)'`},
	{stage(`withFields: {x: a + (clip(x, 0, 1))}`), "6:", `'a + (clip(x, 0, 1))'`},
	{stage(`sort: [round(x, 2), y]`), "6:", `'round(x, 2)'`},
	{stage(`sort: [y, key[0]]`), "6:", `'key[0]'`},
	{stage(`filter: y == "no #1" # why`), "6:26", `'y == "no #1"'`},
	{stage(`withFields: {x: [1, 2]}`), "6:25", `'[1, 2]'`},
	{stage(`withFields: {x: ""}`), "6:25", `'""'`},
	{stage(`withFields: {x: 2021-04-05}`), "6:25", `date("2021-04-05")`},
	{stage(`filter:`), "6:", "has no value"},
	{stage(`filter:x`), "6:9", "space after the colon"},
	{stage(`leftjoin: {right_input: s}`), "6:9", `"leftJoin"`},
	{stage(`group_by: [a]`), "6:9", `"aggregate"`},
	{stage(`leftJoin: {right_imput: s}`), "6:20", `"right_input"`},
	{stage("leftJoin:\n        right_input: s"), "7:9", "indent it further"},
	{stage(`leftJoin: {}`), "6:19", "needs right_input"},
	{stage(`leftJoin: {right_input: s, using: a, left_key: a}`), "6:46", "cannot be given with using"},
	{stage(`leftJoin: {right_input: s, many: yes}`), "6:42", "true or false"},
	{stage(`semiJoin: {right_input: s, many: true}`), "6:36", "only filters"},
	{stage(`select: [a]`), "6:17", "selections, output_key"},
	{stage(`select: {selections: [a, {a: 1}]}`), "6:35", `"a" twice`},
	{stage(`distinct: {keep: lats}`), "6:26", `"last"`},
	{stage(`sort: []`), "6:15", "is empty"},
	{stage(`sort: [{down: a}]`), "6:16", "{desc: expression}"},
	{stage(`unpivot: {}`), "6:9", "fields or except"},
	{stage(`pivot: {name: a, values: [x, x], aggregation: b}`), "6:38", "twice"},
	{stage(`partitionedTransform: {from: other, stages: []}`), "6:32", "no other"},
	{source(`{file: a.csv, file: b.csv}`), "2:20", "first at t.yaml:2"},
	{source(`{file: a.csv, url: 'https://x'}`), "2:20", "cannot be given with file"},
	{source(`{file: "C:\data\a.csv"}`), "2:", `'C:\data\a.csv'`},
	{source(`{file: ${env.DATA}/a.csv}`), "2:", `'${env.DATA}/a.csv'`},
	{source("\n    file: *.csv"), "3:", `'*.csv'`},
	{source(`{file: '${dir}/a'}`), "2:13", `unknown variable "dir"`},
	{source(`{file: '${dir'}`), "2:13", "a name and }"},
	{source(`{file: 's3://b/a'}`), "2:13", "write url"},
	{source(`{url: a.csv}`), "2:12", "must start with"},
	{source(`{file: a, on_duplicate: last}`), "2:16", "without key"},
	{source(`{value: 1, delimiter: ;}`), "2:17", "no meaning"},
	{source(``), "2:3", "does not say what it holds"},
	{source(`{type: integer}`), "2:13", `"int"`},
	{source(`{type: 'list<int'}`), "2:13", "expected >"},
	{source(`{type: map<string,int>}`), "2:23", `'map<string,int>'`},
	{source(`{type: 'decimal(10,2)'}`), "2:13", "one number"},
	{source(`{type: int!}`), "2:13", "forbids"},
	{source(`{value: [{a: 1, n:1}]}`), "2:22", "space after the colon"},
	{source(`{type: struct<a:int,b:int>}`), "2:25", `'struct<a:int,b:int>'`},
	{source(`{value: [{n: 1,000}]}`), "2:20", `'1,000'`},
	{source(`{value: [{n: 1}, {n: x}], fields: {n: int}}`), "2:27", `field "n" is of type int, which cannot hold "x"`},
	{source(`{value: [{n: 1.234}], fields: {n: decimal(2)}}`), "2:19", "cannot hold"},
	{source(`{value: 9007199254740993, type: double}`), "2:14", "cannot hold"},
	{source(`{value: [{n: 1}, {}], fields: {n: int!}}`), "2:23", "forbids"},
	{source(`{value: [{price: 1}], fields: {Price: int}}`), "2:37", `"price"`},
	{source(`{value: [{n: 1}, {n: [1]}]}`), "2:27", "the same type"},
	{source(`{value: [{n: 1}, 2], key: n}`), "2:23", "not a row"},
	{source(`{value: {a: 1, b: 2}, type: {a: int}}`), "2:21", `no field "b"`},
	{source(`{value: {1: a, 1.0: b}, type: 'map<double,string>'}`), "2:21", "equals"},
	{source(`{value: &a [*a]}`), "2:18", "inside the value"},
	{source(`{value: {<<: 1}}`), "2:19", "merges mappings"},
	{source("\n    value: *gone"), "3:12", "no anchor"},
	{source("{value: " + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"), "2:", "nested more than"},
	{source("{value: " + strings.Repeat("[", 20_000)), "2:", "nested more than"},
	{source(`{file: a.csv`) + "  t: {value: 1}\n", "2:6", "close this bracket"},
	{source("\n    file: 'a.csv\n"), "3:11", "close this quote"},
	{source("\n    file: a.csv\n      key: id"), "4:10", "line this key up"},
	{source("\n    file: a.csv\n   key: id"), "4:4", "line this up"},
	{source("\n\tfile: a.csv"), "3:1", "indent with spaces"},
	{source("\n    file: a.csv\n    key\n    id"), "4:5", "space after the colon"},
	{stage("filter: a ? b : c\n      - filter: x ? y : z"), "6:23", `'a ? b : c'`},
	{source("{value: K\xf6ln}"), "2:15", "UTF-8"},
	{source("{value: \x1b}"), "2:14", "U+001B"},
	{"source: {s: {value: 1}}\nsinks: {o: {from: s, file: a}}", "1:1", `"sources"`},
	{"sources: {a@b: {value: 1}}", "1:11", "@prev"},
	{source("{value: 1}") + "sinks: {o: {from: t, file: a}}", "3:19", "unknown stream"},
	{source("{value: 1}") + "sinks: {o: {from: s}}", "3:9", "no destination"},
	{source("{value: 1}") + "sinks: {o: {from: s, file: a}, p: {from: s, file: ./a}}", "3:32", "same destination"},
	{source("{value: 1}") + "tests: {t: {given: {s: 2}}}", "3:9", "expects nothing"},
	{"```yaml\n" + source("{value: 1}") + "```\n", "1:1", "Markdown fence"},
	{source("\n    file:\u00a0a.csv\n    key: id"), "4:", "no-break space"},
	{"# nothing\n", "1:1", "is empty"},
	{aliasBomb(), "8:", "aliases expand"},
	{sparseRows(5000), "2:", "cells at most"},
}

func TestDiagnostics(t *testing.T) {
	for _, m := range diagnosticCases {
		_, err := parse(m.text)
		list, _ := errors.AsType[diag.List](err)
		if len(list) != 1 || list[0].Hint == "" || !strings.HasPrefix(err.Error(), "t.yaml:"+m.position) || !strings.Contains(list[0].Err.Error()+list[0].Hint, m.message) {
			t.Errorf("%.200s\nexpected one mistake at %s that says %s, got:\n%.1000v", m.text, m.position, m.message, err)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	for _, text := range []string{strings.Repeat("#", 17<<20), strings.Repeat("1,", 3<<20)} {
		_, err := parse(text)
		assertError(t, err, "past its limit")
	}
}
