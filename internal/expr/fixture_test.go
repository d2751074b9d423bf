package expr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/text"
)

// parseVector makes a vector from cells separated by |, with ~ for a null.
func parseVector(t column.Type, all string) *column.Vector {
	v := column.New(t, 0)
	for cell := range strings.SplitSeq(all, "|") {
		if cell == "~" {
			v.AppendNull()
		} else if err := text.Parse(v, []byte(cell)); err != nil {
			panic(err)
		}
	}
	return v
}

// A table is a stream under construction.
type table struct {
	schema column.Schema
	batch  column.Batch
}

func (t *table) key(v *column.Vector) *table {
	t.schema.Key, t.batch.Key = append(t.schema.Key, column.Field{Type: v.Type}), append(t.batch.Key, v.Column())
	return t
}

func (t *table) field(name string, v *column.Vector) *table {
	t.schema.Fields, t.batch.Fields = append(t.schema.Fields, column.Field{Name: name, Type: v.Type}), append(t.batch.Fields, v.Column())
	t.batch.Len = v.Len
	return t
}

var (
	boolType   = column.Bool.Type()
	intType    = column.Int.Type()
	doubleType = column.Double.Type()
	stringType = column.String.Type()
)

func newOrdersTable() *table {
	point := column.StructOf(column.Field{Name: "x", Type: intType}, column.Field{Name: "tag", Type: stringType})
	return new(table).key(parseVector(stringType, "a|b|c")).key(parseVector(intType, "1|2|3")).
		field("qty", parseVector(intType, "4|~|0")).
		field("Unit Price", parseVector(doubleType, "1.5|2.5|0.5")).
		field("price", parseVector(column.DecimalOf(2), "1.50|19.99|-0.10")).
		field("name", parseVector(stringType, "Tea|Été|~")).
		field("type", parseVector(stringType, "x|y|x")).
		field("ok", parseVector(boolType, "true|~|false")).
		field("on", parseVector(column.Date.Type(), "2021-01-31|1969-12-31|~")).
		field("at", parseVector(column.Timestamp.Type(), "2021-03-28T00:30:00.000000001Z|2021-10-31T01:30:00Z|1969-12-31T23:59:59.5Z")).
		field("tags", parseVector(column.ListOf(intType), "[1,null,3]|[]|~")).
		field("point", parseVector(point, `{"x":1,"tag":"p"}|~|{"x":3,"tag":null}`)).
		field("counts", parseVector(column.MapOf(stringType, intType), `{"x":1,"y":2}|{}|~`)).
		field("nothing", column.Nulls(column.Type{}, 3))
}

var streams = map[string]*table{
	"rate":    new(table).field("value", column.OfDoubles(0.5)),
	"allowed": new(table).field("value", parseVector(column.ListOf(stringType), `["y","z"]`)),
	"fx":      new(table).field("value", parseVector(column.StructOf(column.Field{Name: "x", Type: intType}, column.Field{Name: "z", Type: doubleType}), `{"x":2,"z":0.5}`)),
	"kinds":   new(table).key(parseVector(stringType, "w|x")).field("label", parseVector(stringType, "West|Ex")).field("n", parseVector(intType, "1|2")),
	"sizes":   new(table).key(parseVector(intType, "0|4")).field("label", parseVector(stringType, "none|four")),
	"vat":     new(table).key(parseVector(doubleType, "1.5|19.99")).field("label", parseVector(stringType, "low|high")),
	"prices":  new(table).key(parseVector(column.DecimalOf(2), "1.50|19.99")).field("label", parseVector(stringType, "low|high")),
	"pairs":   new(table).key(parseVector(stringType, "a|c")).key(parseVector(intType, "1|2")).field("n", parseVector(intType, "10|20")),
}

func (t *table) scope() *expr.Scope {
	return &expr.Scope{
		Row:  t.schema,
		Vars: map[string]*column.Vector{"least": column.OfInts(column.Int, 2)},
		Inputs: func(name string) (column.Schema, error) {
			if streams[name] == nil {
				return column.Schema{}, fmt.Errorf("unknown stream %q", name)
			}
			return streams[name].schema, nil
		},
	}
}

func newFrame(b *column.Batch) expr.Frame {
	return expr.Frame{Batch: b, Inputs: func(name string) (*expr.Input, error) {
		return expr.NewInput(streams[name].schema, &streams[name].batch), nil
	}}
}

func source(s string) cel.Source {
	file := &diag.File{Name: "t", Text: s}
	return cel.Source{Text: s, At: func(offset int) diag.Pos { return diag.Pos{File: file, Line: 1, Column: len([]rune(s[:offset])) + 1} }}
}

func mustCompile(t testing.TB, s string, scope *expr.Scope) *expr.Expr {
	t.Helper()
	e, err := cel.Compile(source(s), scope)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func mustNewProgram(t testing.TB, e *expr.Expr, limit int) *expr.Program {
	t.Helper()
	p, err := expr.NewProgram(e, limit)
	if err != nil {
		t.Fatalf("%s: %v", e, err)
	}
	return p
}

// testLimit keeps random expressions from using much memory.
const testLimit = 1 << 20

// evalRows returns each row as JSON, or the first failure.
func evalRows(t testing.TB, e *expr.Expr, f expr.Frame) ([]string, *column.RowError) {
	t.Helper()
	c, err := mustNewProgram(t, e, testLimit).Eval(f)
	if failed, ok := errors.AsType[*column.RowError](err); ok {
		return nil, failed
	} else if err != nil {
		t.Fatal(err)
	}
	v, err := c.Vector()
	if err != nil || !v.Type.Equal(e.Type()) || f.Batch != nil && v.Len != f.Batch.Len {
		t.Fatalf("got %d rows of %s for %s: %v", v.Len, v.Type, e.Type(), err)
	}
	rows := make([]string, v.Len)
	for i := range rows {
		rows[i] = string(text.AppendJSON(nil, v, i, false))
	}
	return rows, nil
}

// formatRows returns the rows separated by |, or the first failure after its row.
func formatRows(t testing.TB, e *expr.Expr, f expr.Frame) string {
	t.Helper()
	rows, failed := evalRows(t, e, f)
	if failed != nil {
		return fmt.Sprintf("row %d: %v", failed.Row, failed)
	}
	return strings.Join(rows, "|")
}
