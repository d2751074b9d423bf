package template_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"edk/internal/diag"
	"edk/template"
)

const shop = `vars: {year: 2024}
sources:
  orders:
    description: Größe
    file: ['in/${year}/*.csv']
    key: id
    fields: {price: decimal(2)!}
    date_format: {day: '%d/%m/%Y'}

  rates: {value: {eur: {rate: 1.1}}}
pipelines:
  big:
    from: orders
    # Only the large ones.
    stages:
      - filter: |
          price > 10 &&
          qty > 0
      - leftJoin: {right_input: rates, left_key: currency, right_selections: []}
      - sort: [id, {desc: price}]
      - partitionBy: [currency]
      - partitionedTransform:
          other: rates@prev
          stages: [{concatenate: {inputs: [other, {input: Writable.rates}]}}, {withFields: {n: 1.}}]
      - merge: {}
sinks:
  out: {from: big, file: out.csv}
tests:
  none: {given: {orders: []}, expect: {big: []}}
`

func parse(text string) (*template.Template, error) {
	return template.Restore([]*diag.File{{Name: "t.yaml", Text: text}})
}

func mustParse(tb testing.TB, text string) *template.Template {
	tb.Helper()
	t, err := parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func definitions(t *template.Template) (all string) {
	for _, s := range t.Sources {
		all += s.Name.Text + s.Definition() + "\n"
	}
	for _, p := range t.Pipelines {
		all += p.Name.Text + p.Definition() + "\n"
	}
	for _, s := range t.Sinks {
		all += s.Name.Text + s.Definition() + "\n"
	}
	return all
}

func reads(p *template.Pipeline) (names []template.Name) {
	p.Walk(func(n template.Name) { names = append(names, n) }, func(template.Expr, func(string) bool) {})
	return names
}

func assertEqual[T comparable](t *testing.T, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("got  %v\nexpected %v", got, expected)
	}
}

func assertError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("expected an error with %q, got:\n%v", part, err)
		}
	}
}

func TestDeclarations(t *testing.T) {
	tpl := mustParse(t, shop)
	price := tpl.Sources[0].Fields[0].Value
	assertEqual(t, fmt.Sprint(price.Type, price.Required, price.Pos), "decimal(2) true t.yaml:7:21")
	join, _ := tpl.Pipelines[0].Stages[1].(*template.Join)
	assertEqual(t, join.Kind(), template.LeftJoin)
	assertEqual(t, join.LeftSelections == nil && join.RightSelections != nil, true)

	var exprs []string
	tpl.Pipelines[0].Walk(func(template.Name) {}, func(e template.Expr, local func(string) bool) {
		exprs = append(exprs, fmt.Sprint(e.Text, " ", local("other")))
	})
	assertEqual(t, strings.Join(exprs, "|"), "price > 10 &&\nqty > 0 false|currency false|id false|price false|1.0 true")
	assertEqual(t, fmt.Sprint(template.Texts(reads(tpl.Pipelines[0]))), "[orders rates rates@prev Writable.rates]")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(shop)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM":       "\uFEFF" + shop,
		"UTF-16":    utf16,
		"CRLF":      strings.ReplaceAll(shop, "\n", "\r\n"),
		"CR":        strings.ReplaceAll(shop, "\n", "\r"),
		"tabs":      strings.NewReplacer("\n\n", "\n\t\n", "    # Only", "\t# Only", "key: id", "key:\tid\t").Replace(shop),
		"documents": "---\n" + strings.Replace(shop, "pipelines:", "---\npipelines:", 1) + "---\n",
	} {
		t.Run(name, func(t *testing.T) { assertEqual(t, definitions(mustParse(t, text)), definitions(mustParse(t, shop))) })
	}
}

func TestDefinitions(t *testing.T) {
	base := definitions(mustParse(t, shop))
	for _, edit := range []struct {
		from, to string
		same     bool
	}{
		{"Größe", "other words", true},
		{"key: id", "key: ['id']\n    on_duplicate: error", true},
		{"{rate: 1.1}", "{<<: [{rate: 1.1}, {rate: 2}]}", true},
		{"{rate: 1.1}", "{<<: &a {rate: 2}, rate: 1.1}", true},
		{"rate: 1.1", "rate: '1.1'", false},
		{"leftJoin", "innerJoin", false},
		{", right_selections: []", "", false},
		{"desc:", "asc:", false},
		{"(2)!", "(2)", false},
		{"%d/%m", "%m/%d", false},
		{"key: id", "key: id\n    header: false", false},
		{"key: id", "key: id\n    skip: 0", false},
		{"n: 1.", "n: 1", false},
		{"out.csv", "out.tsv", false},
	} {
		if same := definitions(mustParse(t, strings.Replace(shop, edit.from, edit.to, 1))) == base; same != edit.same {
			t.Errorf("%q to %q: same definition is %t", edit.from, edit.to, same)
		}
	}
}

func TestExprAt(t *testing.T) {
	for raw, expected := range map[string]string{
		`é + X`: "4:17", `'f(''a'') + X'`: "4:25", `"\"a\\\"\n+ X"`: "4:25", "&a a + X": "4:20",
		"| # X\n        a +\n          X": "6:11", ">-\n        a\n\n        + X": "7:11", "a +\n        X": "5:9",
	} {
		tpl := mustParse(t, "pipelines:\n p:\n  stages:\n  - filter: "+raw+"\n  from: s")
		filter, _ := tpl.Pipelines[0].Stages[0].(*template.Filter)
		before, _, _ := strings.Cut(filter.Condition.Text, "X")
		assertEqual(t, filter.Condition.At(len(before)).String(), "t.yaml:"+expected)
	}
}

func TestInclude(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	load := func() (*template.Template, error) {
		return template.Load(filepath.Join(dir, "t.yaml"), template.Disk{})
	}
	write("t.yaml", "include: ['**/*.yaml', sub/b.yaml]\npipelines: {p: {from: a}}")
	write("sub/a.yaml", "include: b.yaml\nsources: {a: {file: '${v}.csv'}}")
	write("sub/b.yaml", "vars: {v: x}")
	write("sub/.a.yaml", "an editor's litter")
	tpl, err := load()
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, len(tpl.Files), 3)
	assertEqual(t, tpl.Sources[0].Dir, filepath.Join(dir, "sub"))
	assertEqual(t, strings.Contains(definitions(tpl), dir), false)

	write("sub/b.yaml", "include: [../t.yaml, gone.yaml, 'no/*.yaml']\nsources: {p: {value: 1}}")
	_, err = load()
	assertError(t, err, "in a cycle", "a.yaml -> ", "gone.yaml", "no file matches", `"p" is already declared`)
	assertEqual(t, errors.Is(err, os.ErrNotExist), true)

	restored, err := template.Restore(tpl.Files)
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, definitions(restored), definitions(tpl))
}

func TestResolveAndOrder(t *testing.T) {
	tpl := mustParse(t, `
sources: {orders: {value: 1}, Pipeline.odd: {value: 1}}
pipelines:
  late: {from: Pipeline.early@prev}
  early: {from: Writable.orders}
  odd one: {from: Pipeline.odd}
  a: {from: b}
  b: {from: a}
  self: {from: self@prev}
  slip: {from: ordres}
  kind: {from: Pipeline.orders}`)
	order, err := tpl.Order(reads)
	var names []string
	for _, p := range order {
		names = append(names, p.Name.Text)
	}
	assertEqual(t, strings.Join(names, ","), "early,late,odd one,slip,kind")
	assertError(t, err, "a -> b -> a", "self -> self@prev", `did you mean "orders"`, `did you mean "Writable.orders"`)
}

func TestBrokenDeclarationsStay(t *testing.T) {
	tpl, err := parse(`
sources:
  s: {fiel: a.csv}
pipelines:
  p:
    from: s
    stages:
      - filter: a > 0
      - filter: !done
      - limit: 1
      - limit: -1
  q:
    from: p
    stages:
      - filter: [a]
  fine: {from: q}`)
	assertError(t, err, "t.yaml:3:7", "t.yaml:9:", "t.yaml:11:", "t.yaml:15:")
	assertEqual(t, strings.Count(err.Error(), "hint:"), 4)
	assertEqual(t, fmt.Sprint(tpl.Sources[0].Broken, tpl.Pipelines[0].Broken, len(tpl.Pipelines[0].Stages), tpl.Pipelines[2].Broken), "true true 1 false")
	_, err = tpl.Order(reads)
	assertEqual(t, err, nil)
}

func TestVars(t *testing.T) {
	tpl := mustParse(t, "vars: {year: 2024, name: x, since: 2021-04-05, tags: [a], open: null}")
	vars, err := tpl.Bind([]string{"year=1", "year=2025", "name=${env.KEY}=null", "tags=[b, c]"})
	if err != nil {
		t.Fatal(err)
	}
	env := func(name string) (string, bool) { return "hush", name == "KEY" }
	e, err := template.Pattern{Text: "${year}/${name}/${env.KEY}/${since}$${x}${tags}"}.Expand(vars, env)
	assertEqual(t, err, nil)
	assertEqual(t, e.Real, `2025/${env.KEY}=null/hush/2021-04-05${x}["b","c"]`)
	assertEqual(t, e.Shown, strings.Replace(e.Real, "hush", "${env.KEY}", 1))
	assertEqual(t, slices.Equal(e.Secrets, []template.Secret{{Shown: "${env.KEY}", Value: "hush"}}), true)

	_, err = template.Pattern{Text: "${env.GONE}"}.Expand(vars, env)
	assertError(t, err, "GONE is not set")
	_, err = template.Pattern{Text: "${open}"}.Expand(vars, env)
	assertError(t, err, "--var open=")
	_, err = tpl.Bind([]string{"yaer=1", "year=1.5", "since=", "year", "tags=[a"})
	assertError(t, err, `did you mean "year"`, `int, which cannot hold "1.5"`, "type date", "gives no value", "list<string>")
}

func TestJSONSchema(t *testing.T) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(template.JSONSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(document)
	}
	assertEqual(t, validate(shop), nil)
	for _, wrong := range []string{
		source("{fiel: a}"), stage("leftJoin: {}"), stage("leftjoin: {right_input: s}"), stage("distinct: {keep: all}"),
		stage("partitionedTransform: {stages: [{limit: -1}]}"),
	} {
		if validate(wrong) == nil {
			t.Errorf("the schema accepts:\n%s", wrong)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(shop)
	for _, m := range diagnosticCases {
		if len(m.text) < 1000 {
			f.Add(m.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		tpl, err := parse(text)
		_, disorder := tpl.Order(reads)
		_ = fmt.Sprint(err, disorder)
		for _, p := range tpl.Pipelines {
			p.Walk(func(template.Name) {}, func(e template.Expr, _ func(string) bool) { e.At(len(e.Text)) })
			if p.Broken && err == nil && disorder == nil {
				t.Errorf("%s is broken with no error", p.Name.Text)
			}
		}
		for _, s := range tpl.Sources {
			if s.Broken && err == nil {
				t.Errorf("%s is broken with no error", s.Name.Text)
			}
		}
		if err == nil {
			again, err := template.Restore(tpl.Files)
			assertEqual(t, err, nil)
			assertEqual(t, definitions(again), definitions(tpl))
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	var pipelines, rows strings.Builder
	for i := range 500 {
		fmt.Fprintf(&pipelines, "  p%d:\n    from: s\n    stages:\n      - filter: n > %[1]d\n      - leftJoin: {right_input: s, using: [n]}\n", i)
	}
	for i := range 50_000 {
		fmt.Fprintf(&rows, "      - {id: %d, name: row %[1]d, price: %[1]d.5, day: 2021-04-05}\n", i)
	}
	for name, text := range map[string]string{"pipelines": "pipelines:\n" + pipelines.String(), "rows": "sources:\n  s:\n    value:\n" + rows.String()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, text)
			}
		})
	}
}
