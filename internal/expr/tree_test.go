package expr_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/text"
)

// formatEachRow evaluates e on each row alone, so that one failing row hides no other.
func formatEachRow(t *testing.T, rows *table, e *expr.Expr) []string {
	t.Helper()
	p, results := mustNewProgram(t, e, testLimit), make([]string, rows.batch.Len)
	for i := range results {
		c, err := p.Eval(newFrame(rows.batch.Slice(i, i+1)))
		if err != nil {
			results[i] = "error: " + err.Error()
			continue
		}
		v, _ := c.Vector()
		results[i] = string(text.AppendJSON(nil, v, 0, false))
	}
	return results
}

func assertEquivalent(t *testing.T, rows *table, e, expected *expr.Expr) {
	t.Helper()
	got, expectedRows := formatEachRow(t, rows, e), formatEachRow(t, rows, expected)
	if !e.Type().Equal(expected.Type()) || !slices.Equal(got, expectedRows) {
		t.Errorf("%s gives %s %q, but %s gives %s %q", e, e.Type(), got, expected, expected.Type(), expectedRows)
	}
}

func roundTripJSON(t *testing.T, e *expr.Expr) (decoded *expr.Expr) {
	t.Helper()
	data, err := json.Marshal(e)
	if err == nil {
		err = json.Unmarshal(data, &decoded)
	}
	if err != nil {
		t.Fatalf("%s: %v", e, err)
	}
	return decoded
}

// assertRoundTrips checks that the text and the JSON of e give equivalent trees.
func assertRoundTrips(t *testing.T, rows *table, e *expr.Expr) {
	t.Helper()
	for _, copied := range []*expr.Expr{mustCompile(t, e.String(), rows.scope()), roundTripJSON(t, e)} {
		assertEquivalent(t, rows, copied, e)
		if copied.String() != e.String() || copied.CanFail() != e.CanFail() || !slices.Equal(copied.Columns(), e.Columns()) {
			t.Errorf("%s became %s", e, copied)
		}
	}
}

func assertCanFailIsSound(t *testing.T, rows *table, e *expr.Expr) {
	t.Helper()
	if e.CanFail() {
		return
	}
	for _, result := range formatEachRow(t, rows, e) {
		if strings.HasPrefix(result, "error: ") && !strings.Contains(result, expr.ErrLimit.Error()) {
			t.Errorf("CanFail is false for %s, but a row gives %s", e, result)
		}
	}
}

func TestString(t *testing.T) {
	for src, expected := range map[string]string{
		`(fields.qty>10)`:                           `qty > 10`,
		`fields['Unit Price']*(1+0.150)`:            `fields["Unit Price"] * (1 + 0.150)`,
		`qty - (qty - 1) - -(2)`:                    `qty - (qty - 1) - -(2)`,
		`ok && (ok || !(!ok)) && ok && ok`:          `ok && (ok || !(!ok)) && ok && ok`,
		`(ok ? ok : ok) ? (ok ? 1 : 2) : 3`:         `(ok ? ok : ok) ? (ok ? 1 : 2) : 3`,
		`tags.map(qty, qty + fields.qty)`:           `tags.map(qty, qty + fields.qty)`,
		`name.lower() in inputs['allowed']`:         `name.lower() in inputs.allowed`,
		`[key[1], vars.least, size(row_key)]`:       `[key[1], vars.least, size(row_key)]`,
		`type(qty) == int && {'a': b'é'}.a != null`: `type(qty) == "int" && {"a": b"\xc3\xa9"}.a != null`,
	} {
		if got := mustCompile(t, src, newOrdersTable().scope()).String(); got != expected {
			t.Errorf("%s: got %s, expected %s", src, got, expected)
		}
	}
}

func TestCanFail(t *testing.T) {
	for expected, sources := range map[bool][]string{
		false: {
			`qty > 1`, `price <= 0.125`, `qty != price`, `on < at`, `!(name == "a") || ok && nothing`, `name != null`, `has(point.x)`,
			`type in ["x", "y"]`, `qty in [1, 2.5]`, `price in [1, 19.99]`, `name.startsWith("a") || name.endsWith(type) || name.contains("b")`,
			`fields["Unit Price"] * qty / 2.0 - -0.5 > price`, `qty > 2 * 3`, `key[1] >= 2`, `at >= timestamp("2021-01-01")`,
			`coalesce(qty, 0) > (ok ? 1 : 2)`, `year(at) == 2021`, `lower(name) == "tea"`, `qty > inputs.rate`,
		},
		true: {`qty + 1 > 0`, `int(name) == 1`, `ok && qty % qty == 0`, `1 / 0 == 1`, `price * price > 0`, `hour(at, name) == 1`, `name.matches(type)`},
	} {
		for _, src := range sources {
			if got := mustCompile(t, src, newOrdersTable().scope()).CanFail(); got != expected {
				t.Errorf("%s: got %t", src, got)
			}
		}
	}
}

func TestConjunctsReadOnlyTheirOwnColumns(t *testing.T) {
	rows := newOrdersTable()
	e := mustCompile(t, `qty > 1 && (key[1] < 3 && (ok || price > vars.least)) && type in inputs.kinds`, rows.scope())
	var got []string
	for _, conjunct := range e.Conjuncts() {
		got = append(got, fmt.Sprint(conjunct, conjunct.Columns(), conjunct.Fields(), conjunct.Vars(), conjunct.Inputs()))
	}
	expected := []string{
		"qty > 1 [{0 0 0}] [0] [] []", "key[1] < 3 [{1 1 0}] [] [] []",
		"ok || price > vars.least [{0 2 0} {0 5 0}] [2 5] [least] []", "type in inputs.kinds [{0 4 0}] [4] [] [kinds]",
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q", got)
	}
	rebuilt := roundTripJSON(t, expr.And(e.Conjuncts()...))
	assertEquivalent(t, rows, rebuilt, e)
	if bounds := rebuilt.Bounds(); len(bounds) != 2 || bounds[1].Column != (expr.ColumnRef{Kind: expr.KeyColumn, Index: 1}) || bounds[1].Op != "<" {
		t.Errorf("got the bounds %v", bounds)
	}
}

// Evaluating an expression over a projection equals evaluating it with the projection substituted.
func TestReplaceColumns(t *testing.T) {
	rows := newOrdersTable()
	projected := new(table).key(parseVector(intType, "0|1|2"))
	var projections []*expr.Expr
	for i, src := range []string{
		`qty`, `0.19`, `price`, `2`, `"("`, `name + "!"`, `ok ? 0.1 : 0.25`, `[1, 0.5]`, `{"a": qty, "b": name}`, `{0.19: 1}`, `null`, `tags.map(x, x + qty)`, `inputs.rate`,
	} {
		e := mustCompile(t, src, rows.scope())
		c, err := mustNewProgram(t, e, 0).Eval(newFrame(&rows.batch))
		if err != nil {
			t.Fatal(err)
		}
		v, _ := c.Vector()
		projected.field(fmt.Sprint("c", i), v)
		projections = append(projections, e)
	}
	shapes := []string{`@`, `@ * @ * 0.5`, `@ == @`, `@ in @`, `size(@)`, `@[@]`, `coalesce(@, @)`, `@.matches(@)`, `@.map(x, [x, @])`, `[fields.c0, size(fields)]`}
	r, compiledCount := rand.New(rand.NewPCG(6, 6)), 0
	for range 2000 {
		src := choose(r, shapes)
		for strings.Contains(src, "@") {
			src = strings.Replace(src, "@", fmt.Sprint("c", r.IntN(len(projections))), 1)
		}
		e, err := cel.Compile(source(src), projected.scope())
		if err != nil {
			continue
		}
		compiledCount++
		replaced := roundTripJSON(t, e.ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr { return projections[ref.Index] }))
		if got, expected := formatEachRow(t, rows, replaced), formatEachRow(t, projected, e); !slices.Equal(got, expected) || !replaced.Type().Equal(e.Type()) {
			t.Errorf("%s became %s: got %q, expected %q", e, replaced, got, expected)
		}
		assertCanFailIsSound(t, rows, replaced)
	}
	if compiledCount < 500 {
		t.Errorf("only %d expressions compiled", compiledCount)
	}
}

func TestConstantsRoundTrip(t *testing.T) {
	rows := newOrdersTable()
	vectors, _ := column.Vectors(rows.batch.Fields)
	for _, v := range append(vectors, column.OfDoubles(math.NaN(), math.Inf(-1), -1e-7), parseVector(column.Duration.Type(), "90s")) {
		for i := range v.Len {
			e := expr.NewConstant(v.Slice(i, i+1))
			assertEquivalent(t, rows, roundTripJSON(t, e), e)
			if got, expected := formatEachRow(t, rows, mustCompile(t, e.String(), &expr.Scope{})), formatEachRow(t, rows, e); got[0] != expected[0] && v.Type.Kind != column.Struct {
				t.Errorf("%s: got %s, expected %s", e, got[0], expected[0])
			}
		}
	}
}

func TestMalformedJSON(t *testing.T) {
	const one = `{"op":"literal","type":{"kind":2},"value":"1"}`
	for _, data := range []string{
		`{}`, `{"op":"column"}`, `{"op":"input"}`, `{"op":"local","name":"x"}`, `{"op":"call","name":"nope"}`, `{"op":"literal","type":{"kind":99},"value":1}`,
		`{"op":"literal","type":{"kind":2},"value":"x"}`, `{"op":"call","name":"&&","args":[` + one + `]}`, `{"op":"map","args":[` + one + `]}`,
		`{"op":"call","name":"abs","type":{"kind":5},"args":[` + one + `]}`, `{"op":"cast","type":{"kind":5},"args":[` + one + `]}`,
	} {
		if err := json.Unmarshal([]byte(data), new(expr.Expr)); err == nil {
			t.Errorf("%s was accepted", data)
		}
	}
}

func TestWideScope(t *testing.T) {
	scope := &expr.Scope{}
	for i := range 300 {
		name := fmt.Sprint("f", i)
		scope.Row.Fields = append(scope.Row.Fields, column.Field{Name: name, Type: intType})
		if got := mustCompile(t, name+" + f0", scope).Fields(); got[len(got)-1] != i {
			t.Fatalf("%s resolved to %v", name, got)
		}
	}
	scope.Row.Fields = scope.Row.Fields[:200]
	assertDiagnostic(t, source("f250"), scope, "unknown name")
}

func TestDefaultZone(t *testing.T) {
	rows := new(table).field("at", parseVector(column.Timestamp.Type(), "2031-01-31T23:30:00Z")).field("on", parseVector(column.Date.Type(), "2031-02-01"))
	scope := rows.scope()
	scope.Zone = "Europe/Berlin"
	for src, expected := range map[string]string{
		`month(at)`: `2`, `month(at, "UTC")`: `1`, `at.getHours()`: `0`, `month(on)`: `2`, `formatTime(at, "%F %R")`: `"2031-02-01 00:30"`,
		`date(at) == on`: `true`, `at >= on`: `true`, `at - on`: `"1800s"`, `on + duration("30m") == at`: `true`, `on in [truncate(at, "day")]`: `true`,
		`daysBetween(on, at)`: `0`, `addDays(on, 1)`: `"2031-02-02"`, `timestamp("2031-02-01 00:30") == at`: `true`, `parseTime("2031-02-01", "%F")`: `"2031-01-31T23:00:00Z"`,
	} {
		e := mustCompile(t, src, scope)
		assertRoundTrips(t, rows, e) // in a scope with no default zone
		if got := formatRows(t, e, newFrame(&rows.batch)); got != expected {
			t.Errorf("%s: got %s, expected %s", src, got, expected)
		}
	}
	assertDiagnostic(t, source("at in [on]"), scope, `date(t, "Europe/Berlin")`)
}

func TestSourceZoneRequiresAZoneArgument(t *testing.T) {
	timestamp := column.Timestamp.Type()
	scope := &expr.Scope{Row: column.Schema{Fields: []column.Field{
		{Name: "local", Type: timestamp.WithZone("Asia/Tokyo")}, {Name: "utc", Type: timestamp}, {Name: "on", Type: column.Date.Type()},
	}}}
	assertDiagnostic(t, source("1 + month(local)"), scope, "t:1:5: month has no zone", `month(local, "Asia/Tokyo")`, "top-level timezone")
	for _, src := range []string{
		`date(local)`, `local.getHours()`, `truncate(local, "day")`, `formatTime(local, "%F")`, `addMonths(local, 1)`, `daysBetween(utc, local)`,
		`day(local + duration("1h"))`, `day(truncate(local, "day", "Asia/Tokyo"))`, `day(coalesce(utc, local))`, `day(utc > local ? utc : local)`,
		`day(greatest(utc, local))`, `[utc, local].map(t, day(t))`, `day({"a": local, "b": 1}.a)`, `cel.bind(t, local, day(t))`, `local >= on`,
	} {
		assertDiagnostic(t, source(src), scope, "Asia/Tokyo")
	}
	for _, src := range []string{
		`month(utc)`, `month(local, "UTC")`, `month(date(local, "Asia/Tokyo"))`, `local.getSeconds()`, `truncate(local, "minute")`,
		`day(utc + (local - local))`, `day(local > utc ? utc : null)`, `day({"a": local, "b": utc, "c": 1}.b)`, `utc >= on`, `day(fields.utc)`,
	} {
		mustCompile(t, src, scope)
	}
}
