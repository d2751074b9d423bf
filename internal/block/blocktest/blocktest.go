// Package blocktest makes seeded vectors that reach every encoding, for tests.
package blocktest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"edk/internal/column"
	"edk/internal/decimal"
)

// Type returns a type, nested at most that deep.
func Type(r *rand.Rand, depth int) column.Type {
	kinds := column.List
	if depth > 0 {
		kinds = column.Struct + 1
	}
	switch kind := column.Kind(r.IntN(int(kinds))); kind {
	case column.Decimal:
		return column.DecimalOf(r.IntN(6))
	case column.List:
		return column.ListOf(Type(r, depth-1))
	case column.Map:
		return column.MapOf(column.Int.Type(), Type(r, depth-1))
	case column.Struct:
		return column.StructOf(column.Field{Name: "a", Type: Type(r, depth-1)}, column.Field{Name: "b", Type: Type(r, depth-1)})
	default:
		return kind.Type()
	}
}

// Vector returns n values in one of several patterns. Null rows hide other values.
func Vector(r *rand.Rand, t column.Type, n int) *column.Vector {
	if t.Kind == column.Null {
		return column.Nulls(t, n)
	}
	v, nulls := values(r, t, n), []float64{0, 0, 0, 0.02, 0.5, 0.98, 1}[r.IntN(7)]
	for i := range n {
		if r.Float64() < nulls {
			v.Nulls.Set(i)
		}
	}
	return v
}

func values(r *rand.Rand, t column.Type, n int) *column.Vector {
	v, next, style := column.New(t, n), ints(r), r.IntN(5)
	if t.Kind.Nested() {
		return nested(r, v, n)
	}
	for range n {
		switch x := next(); t.Kind {
		case column.Bool:
			v.AppendBool(x&1 != 0)
		case column.Double:
			v.AppendDouble(double(r, x, style))
		case column.Decimal:
			v.AppendDecimal([]decimal.Int{decimal.FromInt(x), {Lo: uint64(x), Hi: r.Int64N(9) - 4}}[style/4])
		case column.Timestamp:
			v.AppendTime(x, int16(style/4*r.IntN(1000)))
		case column.String, column.Bytes:
			v.AppendString(text(r, x, style))
		default:
			v.AppendInt(x)
		}
	}
	return v
}

func nested(r *rand.Rand, v *column.Vector, n int) *column.Vector {
	items := n
	if v.Len = n; v.Type.Kind != column.Struct {
		items = 0
		for range n {
			items += r.IntN(4)
			v.Offsets = append(v.Offsets, uint32(items))
		}
	}
	for i, f := range v.Type.Fields {
		v.Children[i] = Vector(r, f.Type, items)
	}
	if v.Type.Kind == column.Map {
		v.Children[0] = column.Sequence(0, items)
	}
	return v
}

func ints(r *rand.Rand) func() int64 {
	x, width := int64(r.Uint64())>>r.IntN(64), r.IntN(65)
	return []func() int64{
		func() int64 { return x },
		func() int64 { x += 3; return x },
		func() int64 { x += r.Int64N(9) - 2; return x },
		func() int64 { return r.Int64N(7) },
		func() int64 { return r.Int64N(20000) - 500 },
		func() int64 { return x + r.Int64N(5000)*1_000_000 },
		func() int64 { return x + int64(r.Uint64()>>width) },
		func() int64 { return []int64{math.MinInt64, math.MaxInt64, 0, -1}[r.IntN(4)] },
	}[r.IntN(8)]
}

func double(r *rand.Rand, x int64, style int) float64 {
	switch {
	case style == 0:
		return r.NormFloat64()
	case style == 1:
		return float64(x) / 100 * float64(r.IntN(9))
	case style == 2 && r.IntN(20) == 0:
		return []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 5e-324, math.MaxFloat64}[r.IntN(6)]
	default:
		return float64(x) / 1000
	}
}

func text(r *rand.Rand, x int64, style int) string {
	switch style {
	case 0:
		return fmt.Sprint(x)
	case 1:
		return fmt.Sprintf("a-long-shared-prefix-%08d", x)
	case 2:
		return fmt.Sprint(x, strings.Repeat(" é\x00 and so on", r.IntN(12)))
	case 3:
		return fmt.Sprint("key.", x)
	default:
		return strings.Repeat("\xff", int(x&3)*30)
	}
}

// Differ describes the first difference between two vectors, or returns "".
func Differ(got, expected *column.Vector) string {
	if got.Len != expected.Len || !got.Type.Equal(expected.Type) {
		return fmt.Sprintf("got %d of %s, want %d of %s", got.Len, got.Type, expected.Len, expected.Type)
	}
	for i := range expected.Len {
		if !column.Identical(got, i, expected, i) {
			key := func(v *column.Vector) []byte { return column.AppendKey(nil, []*column.Vector{v}, i) }
			return fmt.Sprintf("row %d of %d of %s: got %q, want %q", i, expected.Len, expected.Type, key(got), key(expected))
		}
	}
	return ""
}
