package expr_test

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/text"
)

// cases yields the two sides of each line of a file in testdata.
func cases(t testing.TB, name string) iter.Seq2[string, string] {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(string(data)) {
			if src, expected, ok := strings.Cut(strings.TrimSpace(line), " => "); ok && src[0] != '#' && !yield(src, expected) {
				return
			}
		}
	}
}

func TestResults(t *testing.T) {
	rows := newOrdersTable()
	for src, expected := range cases(t, "results.txt") {
		t.Run(src, func(t *testing.T) {
			e := mustCompile(t, src, rows.scope())
			assertRoundTrips(t, rows, e)
			assertCanFailIsSound(t, rows, e)
			got := formatRows(t, e, newFrame(&rows.batch))
			if strings.HasPrefix(expected, "row ") && strings.HasPrefix(got, expected) {
				return
			}
			if !strings.Contains(expected, "|") {
				expected = expected + "|" + expected + "|" + expected
			}
			var alone []string
			for i := range rows.batch.Len {
				alone = append(alone, formatRows(t, e, newFrame(rows.batch.Slice(i, i+1))))
			}
			if got != expected || strings.Join(alone, "|") != expected {
				t.Errorf("got %s, and %s a row at a time; expected %s", got, alone, expected)
			}
		})
	}
}

func assertDiagnostic(t *testing.T, src cel.Source, scope *expr.Scope, parts ...string) {
	t.Helper()
	_, err := cel.Compile(src, scope)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v\nexpected %s", src.Text, err, part)
		}
	}
}

func TestDiagnostics(t *testing.T) {
	for src, expected := range cases(t, "diagnostics.txt") {
		assertDiagnostic(t, source(src), newOrdersTable().scope(), strings.Split(expected, "|")...)
	}
}

func TestQuotedText(t *testing.T) {
	for _, s := range []string{"pending", "new-york", "hello, world!"} {
		assertDiagnostic(t, cel.Source{Text: s, Quoted: true}, newOrdersTable().scope(), `'"`+s+`"'`)
	}
	for _, s := range []string{"qty + prise", `"Mr " + nmae`, `'Mr ' + nmae`, `"Mr " +`} {
		if _, err := cel.Compile(cel.Source{Text: s, Quoted: true}, newOrdersTable().scope()); strings.Contains(err.Error(), "literal") {
			t.Errorf("an expression with a typo was taken for text: %v", err)
		}
	}
}

func TestAmbiguousNames(t *testing.T) {
	rows := new(table).key(parseVector(intType, "7")).field("key", parseVector(intType, "1")).field("item", parseVector(intType, "2"))
	scope := rows.scope()
	scope.Variables = []column.Field{{Name: "item", Type: intType}}
	assertDiagnostic(t, source("key"), scope, "fields.key", "row_key")
	assertDiagnostic(t, source("item"), scope, "ambiguous", "fields.item")
	if got := formatRows(t, mustCompile(t, "[fields.key, row_key, fields.item]", scope), newFrame(&rows.batch)); got != "[1,7,2]" {
		t.Errorf("got %s", got)
	}
	scope.Row.Key[0].Name = "key"
	if _, ok := mustCompile(t, "key", scope).KeyPart(); !ok {
		t.Error("a field named key that is the key is not the key")
	}
}

func TestReadsOnlyWhatItUses(t *testing.T) {
	rows := newOrdersTable()
	errCorrupt := errors.New("corrupt")
	rows.batch.Fields[1] = column.Lazy(doubleType, 3, column.LoadFunc(func() (*column.Vector, error) { return nil, errCorrupt }))
	bare := mustCompile(t, `fields["Unit Price"]`, rows.scope())
	if c, err := mustNewProgram(t, bare, 0).Eval(newFrame(&rows.batch)); err != nil || c != rows.batch.Fields[1] {
		t.Errorf("a bare field gave another column: %v", err)
	}
	e := mustCompile(t, "fields.price * qty + vars.least", rows.scope())
	if _, err := mustNewProgram(t, e, 0).Eval(newFrame(&rows.batch)); err != nil || !slices.Equal(e.Fields(), []int{0, 2}) || !slices.Equal(e.Vars(), []string{"least"}) {
		t.Errorf("read %v and %v: %v", e.Fields(), e.Vars(), err)
	}
	if _, err := mustNewProgram(t, mustCompile(t, `true || sqrt(fields["Unit Price"]) > 0`, rows.scope()), 0).Eval(newFrame(&rows.batch)); err != nil {
		t.Error(err)
	}
	if _, err := mustNewProgram(t, mustCompile(t, `sqrt(fields["Unit Price"]) > 0 || true`, rows.scope()), 0).Eval(newFrame(&rows.batch)); !errors.Is(err, errCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestInputs(t *testing.T) {
	src := source(`[1].map(x, inputs.a[x]) + inputs["b c@prev"] + fields.inputs.d`)
	got := cel.Inputs(src)
	if expected := []cel.Read{{Name: "a", Pos: src.At(18)}, {Name: "b c@prev", Pos: src.At(33)}}; !slices.Equal(got, expected) {
		t.Errorf("got %v", got)
	}
}

func TestAggregateCalls(t *testing.T) {
	inner := newOrdersTable().scope()
	outer := &expr.Scope{Explain: func(name string, _ bool) (string, string) { return name + " is not grouped", "wrap it" }}
	outer.ResolveAggregateCall = func(name string) (func([]*expr.Expr) (column.Type, error), *expr.Scope) {
		if name != "max" && name != "all" {
			return nil, nil
		}
		return func(args []*expr.Expr) (column.Type, error) {
			if len(args) != 1 {
				return column.Type{}, errors.New("takes one argument")
			}
			return args[0].Type(), nil
		}, inner
	}
	inner.ResolveAggregateCall = outer.ResolveAggregateCall
	e := mustCompile(t, "all(ok) && [1, 2].all(x, x < max(qty - max(qty + vars.least)))", outer)
	if calls := e.Calls(); len(calls) != 2 || len(calls[1].Args[0].Calls()) != 1 || len(e.Vars()) != 1 {
		t.Fatalf("got %v", calls)
	}
	f := expr.Frame{Batch: &column.Batch{Len: 2}, Calls: column.Columns(parseVector(boolType, "true|true"), parseVector(intType, "2|3"))}
	if got := formatRows(t, e, f); got != "false|true" {
		t.Errorf("got %s", got)
	}
	assertDiagnostic(t, source("1 + max(1, 2)"), outer, "t:1:5: takes one argument")
	assertDiagnostic(t, source("max(qty) - qty"), outer, "t:1:12: qty is not grouped", "wrap it")
	for _, src := range []string{"[1].map(x, max(x))", "[1].map(qty, max(qty))", "cel.bind(qty, 1, max(max(qty)))", "cel.bind(vars, 1, max(vars.least))"} {
		assertDiagnostic(t, source(src), outer, "see only the input's rows")
	}
	mustCompile(t, "cel.bind(qty, max(qty), qty + max(fields.qty) + max(tags.map(qty, qty)[0]))", outer)
}

func TestComparisonsAndBounds(t *testing.T) {
	rows := newOrdersTable()
	scope := &expr.Scope{Records: []expr.Record{{Name: "left", Fields: rows.schema.Fields}, {Name: "right", Fields: rows.schema.Fields}}}
	e := mustCompile(t, "right.price > left.qty + 1 && left.qty < 3 && (left.ok || left.qty < right.qty) && left.on != right.on", scope)
	found := e.Comparisons()
	if len(found) != 1 || found[0].Op != "<" || !slices.Equal(e.RecordFields(1), []int{0, 2, 6}) {
		t.Fatalf("got %v", found)
	}
	if got := formatRows(t, found[0].A, expr.Frame{Batch: &rows.batch, Records: [][]*column.Column{rows.batch.Fields, nil}}); got != "5|null|1" {
		t.Errorf("got %s", got)
	}
	var bounds []string
	for _, b := range mustCompile(t, `2.5 < qty && price == 0.1 && price > double(1) && name != "a" && name == null`, rows.scope()).Bounds() {
		bounds = append(bounds, fmt.Sprint(b.Column.Index, b.Op, string(text.Append(nil, b.Value, 0))))
	}
	if expected := []string{"0>2.5", "2==0.10"}; !slices.Equal(bounds, expected) {
		t.Errorf("got %v", bounds)
	}
}

func TestLimit(t *testing.T) {
	const rows, costlyRow = 3000, 1777
	n := column.Sequence(0, rows)
	for i := range n.Ints {
		n.Ints[i] = 9
	}
	n.Ints[costlyRow] = 20_000
	data := new(table).field("n", n)
	scope := data.scope()
	for _, src := range []string{
		`size(lists.range(n).map(i, i + 1))`,
		`size(padLeft("", n * n * n, "x"))`,
		`cel.bind(s, padLeft("", n), size(s.replace(" ", s)))`,
		`cel.bind(s, padLeft("", n), size(regexReplace(s, " ", s)))`,
		`cel.bind(s, padLeft("", n), size(s.split("").join(s)))`,
		`cel.bind(l, lists.range(int(n / 10)), l.all(a, l.all(b, l.exists(c, a + b >= c)))) || true`,
		`cel.bind(l, lists.range(int(n / 10)), size(l.map(a, l)))`,
	} {
		p := mustNewProgram(t, mustCompile(t, src, scope), 1<<18)
		_, err := p.Eval(newFrame(&data.batch))
		if failed, _ := errors.AsType[*column.RowError](err); failed == nil || failed.Row != costlyRow || !errors.Is(failed, expr.ErrLimit) {
			t.Errorf("%s: got %+v", src, err)
		}
		if _, err := p.Eval(newFrame(data.batch.Slice(0, costlyRow))); err != nil {
			t.Errorf("%s: rows within the limit failed together: %v", src, err)
		}
	}
}

func FuzzExpressions(f *testing.F) {
	for _, name := range []string{"results.txt", "diagnostics.txt"} {
		for src := range cases(f, name) {
			f.Add(src)
		}
	}
	rows := newOrdersTable()
	f.Fuzz(func(t *testing.T, src string) { assertSameByRow(t, rows, src) })
}

// assertSameByRow checks that a batch gives what its rows give one by one, if src compiles.
func assertSameByRow(t *testing.T, rows *table, src string) (compiled bool) {
	scope := rows.scope()
	scope.Limit = testLimit
	e, err := cel.Compile(source(src), scope)
	if err != nil {
		return false
	}
	assertRoundTrips(t, rows, e)
	assertCanFailIsSound(t, rows, e)
	var alone []string
	for i := range rows.batch.Len {
		row, failed := evalRows(t, e, newFrame(rows.batch.Slice(i, i+1)))
		if failed != nil {
			alone = []string{fmt.Sprintf("row %d: %v", i, failed)}
			break
		}
		alone = append(alone, row...)
	}
	if got, expected := formatRows(t, e, newFrame(&rows.batch)), strings.Join(alone, "|"); got != expected {
		t.Errorf("%s: a batch gave\n%s\nand single rows\n%s", src, got, expected)
	}
	return true
}
