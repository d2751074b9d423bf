// Package aggregatetest provides random edge-case values and a naive reference implementation of each
// aggregate, for the tests of aggregate and window functions.
package aggregatetest

import (
	"math"
	"math/rand/v2"
	"strings"

	"edk/internal/column"
	"edk/internal/decimal"
)

// Types returns a type of each kind.
func Types() []column.Type {
	types := []column.Type{
		column.DecimalOf(2), column.DecimalOf(30), column.ListOf(column.Int.Type()),
		column.StructOf(column.Field{Name: "s", Type: column.String.Type()}),
	}
	for k := column.Null; !k.Nested(); k++ {
		types = append(types, k.Type())
	}
	return types
}

// Random returns n values. Some vectors have only small values, and others have values at the limits of type
// t.
func Random(r *rand.Rand, t column.Type, n int) *column.Vector {
	v, nullQuarters, extremity := column.New(t, n), r.IntN(3), r.IntN(4)
	for range n {
		appendRandom(r, v, extremity)
	}
	for i := range n {
		if r.IntN(4) < nullQuarters || t.Kind == column.Null {
			v.Nulls.Set(i) // the underlying value remains, and must be ignored
		}
	}
	return v
}

func chooseRandom[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func appendRandom(r *rand.Rand, v *column.Vector, extremity int) {
	small := r.Int64N(9) - 4
	switch v.Type.Kind {
	case column.Null:
		v.AppendInt(0)
	case column.Bool:
		v.AppendBool(small > 0)
	case column.Date:
		v.AppendInt(small * [...]int64{1, 1, 30, 20_000}[extremity])
	case column.Timestamp:
		v.AppendTime(small, int16(extremity*333*r.IntN(2)))
	case column.Double:
		v.AppendDouble([...]float64{
			float64(small) / 10,
			1e9 + r.NormFloat64(),
			math.Ldexp(chooseRandom(r, 1, -1, r.NormFloat64()), chooseRandom(r, 0, 53, -53, 106, r.IntN(2000)-1070)),
			chooseRandom(r, 1, 0, math.Copysign(0, -1), math.MaxFloat64, -math.MaxFloat64, 5e-324, 0x1p970,
				chooseRandom(r, 1, math.NaN(), math.Inf(1), math.Inf(-1))),
		}[extremity])
	case column.Decimal:
		d, _ := decimal.FromInt(small).Pad([...]int{0, 14, 19, 37}[extremity])
		d, _ = d.Add(decimal.FromInt(r.Int64N(3)))
		v.AppendDecimal(d)
	case column.String, column.Bytes:
		v.AppendString(strings.Repeat("é", 2*extremity) + chooseRandom(r, "", "a", "a\x00", "ab", "b"))
	case column.List, column.Struct:
		for i := 0; i == 0 || v.Type.Kind == column.List && r.IntN(2) == 0; i++ {
			appendRandom(r, v.Children[0], extremity)
		}
		v.EndNested()
	default:
		v.AppendInt([...]int64{small, r.Int64N(1e6), 1<<55 + small, chooseRandom(r, small, math.MaxInt64, math.MinInt64)}[extremity])
	}
}
