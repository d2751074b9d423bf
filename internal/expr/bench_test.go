package expr_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"edk/internal/column"
	"edk/internal/expr"
)

func BenchmarkEval(b *testing.B) {
	const n = 8192
	r := rand.New(rand.NewPCG(1, 1))
	x, i, s, at := column.New(doubleType, n), column.New(intType, n), column.New(stringType, n), column.New(column.Timestamp.Type(), n)
	price, tags, codes := column.New(column.DecimalOf(2), n), column.New(column.ListOf(intType), n), make([]int32, n)
	var gaps column.Bitmap
	for row := range n {
		if r.IntN(3) == 0 {
			gaps.Set(row)
		}
		x.AppendDouble(r.NormFloat64() * 100)
		i.AppendInt(r.Int64N(100))
		s.AppendString(fmt.Sprintf("User-%d@example.org", r.IntN(1e6)))
		at.AppendTime(1.6e15+r.Int64N(1e14), 0)
		price.AppendFrom(parseVector(price.Type, fmt.Sprintf("%d.99", r.IntN(100))), 0)
		for range 4 {
			tags.Children[0].AppendInt(r.Int64N(10))
		}
		tags.EndNested()
		codes[row] = r.Int32N(3)
	}
	rows := new(table).field("x", x).field("i", i).field("s", s).field("at", at).field("price", price).field("tags", tags).
		field("gappy", i.WithNulls(gaps)).field("kind", column.OfStrings("w", "x", "y").Take(codes))
	kinds := expr.NewInput(streams["kinds"].schema, &streams["kinds"].batch)
	f := expr.Frame{Batch: &rows.batch, Inputs: func(string) (*expr.Input, error) { return kinds, nil }}
	for _, src := range []string{
		`x * i`, `i + 1`, `int(i / 7)`, `x > 0`, `x > 0 && i < 50`, `x > 0 ? x : 0`, `x > 0 ? "up" : "down"`, `abs(x)`, `sin(x)`, `round(x, 2)`, `round(price * 0.15, 2)`,
		`"key." + s`, `s == "a"`, `kind == "x"`, `kind in ["x", "z"]`, `s.contains("99")`, `s.startsWith("User-1")`, `s.matches("^U.*-[0-4]+@")`, `regexExtract(s, "[0-9]+")`,
		`regexReplace(s, "[0-9]+", "#")`, `lower(s)`, `string(i)`, `s.split("@")[1]`, `year(at)`, `hour(at, "Europe/Paris")`, `truncate(at, "month")`, `formatTime(at, "%Y-%m")`,
		`tags.exists(t, t == i)`, `tags.filter(t, t > 4).map(t, t * 2)`, `inputs.kinds[kind].label`,
		`regexExtract(s, "([0-9]+)@.*g$", 1)`, `coalesce(gappy, i)`, `nullIf(i, 7)`, `sqrt(abs(x))`, `log1p(i)`, `atan2(x, i)`,
	} {
		p := mustNewProgram(b, mustCompile(b, src, rows.scope()), 0)
		b.Run(src, func(b *testing.B) {
			for b.Loop() {
				if _, err := p.Eval(f); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
		})
	}
}

// BenchmarkCompile compiles an expression for each field of a row. The time for each should not grow with the width.
func BenchmarkCompile(b *testing.B) {
	for _, width := range []int{50, 5000} {
		scope := &expr.Scope{}
		for i := range width {
			scope.Row.Fields = append(scope.Row.Fields, column.Field{Name: fmt.Sprint("field", i), Type: intType})
		}
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				mustNewProgram(b, mustCompile(b, scope.Row.Fields[i*7919%width].Name+" + 1", scope), 0)
			}
		})
	}
}
