package formattest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// Scalars returns every type that is not nested, except null.
func Scalars() []column.Type {
	return []column.Type{
		column.Bool.Type(), column.Int.Type(), column.Double.Type(), column.DecimalOf(0), column.DecimalOf(2), column.DecimalOf(38),
		column.String.Type(), column.Bytes.Type(), column.Date.Type(), column.Timestamp.Type(), column.Duration.Type(),
	}
}

// Types returns every scalar type, null, and nestings of them.
func Types() []column.Type {
	ints, texts := column.Int.Type(), column.String.Type()
	record := column.StructOf(column.Field{Name: "x", Type: column.Timestamp.Type()}, column.Field{Name: "y z", Type: column.ListOf(texts)})
	return append(Scalars(), column.Null.Type(), column.ListOf(ints), column.ListOf(column.ListOf(column.Duration.Type())),
		column.ListOf(column.Null.Type()), record, column.ListOf(record), column.MapOf(texts, column.DecimalOf(3)), column.MapOf(ints, record),
		column.StructOf(column.Field{Name: "inner", Type: record}, column.Field{Name: "b", Type: column.Bool.Type()}))
}

// Sample returns n random rows with a field of each type. With nanos, times
// have nanoseconds and stay near 1970; otherwise they span all years.
func Sample(seed uint64, types []column.Type, n int, nanos bool) (rows Rows) {
	s := sampler{rand.New(rand.NewPCG(seed, 0)), nanos}
	for i, t := range types {
		v := column.New(t, n)
		for range n {
			s.add(v)
		}
		rows.Fields, rows.Vectors = append(rows.Fields, column.Field{Name: fmt.Sprint("f", i), Type: t}), append(rows.Vectors, v)
	}
	return rows
}

type sampler struct {
	*rand.Rand

	nanos bool
}

func pick[T any](s sampler, values ...T) T { return values[s.IntN(len(values))] }

func (s sampler) add(v *column.Vector) {
	if s.IntN(6) == 0 || v.Type.Kind == column.Null {
		v.AppendNull()
		return
	}
	day := pick(s, text.MinDate, text.MaxDate, s.Int64N(40000)-20000)
	switch v.Type.Kind {
	case column.Bool:
		v.AppendBool(s.IntN(2) == 0)
	case column.Int:
		v.AppendInt(pick(s, math.MinInt64, math.MaxInt64, s.Int64N(100)-50, s.Int64()))
	case column.Double:
		v.AppendDouble(pick(s, math.NaN(), math.Inf(-1), 2, 0.1+s.Float64(), s.NormFloat64()*1e200, math.SmallestNonzeroFloat64))
	case column.Decimal:
		nines, _ := text.ParseDecimal([]byte("99999999999999999999999999999999999999"), 0)
		v.AppendDecimal(pick(s, nines, nines.Neg(), decimal.FromInt(s.Int64N(20000)-10000), decimal.Int{}))
	case column.String:
		v.AppendString(pick(s, "", " a ", "=1+1", "a\tb\r\n\\N\"{,}'", "<&>\x01_x0041_", "_x0041\x02", "日本語🙂", fmt.Sprint("text number ", s.IntN(50))))
	case column.Bytes:
		v.AppendString(pick(s, "", "\x00\xff\\", fmt.Sprint(s.Uint64())))
	case column.Date:
		v.AppendInt(day)
	case column.Timestamp:
		if s.nanos {
			v.AppendTime(s.Int64N(1<<52)-1<<51, int16(s.IntN(1000)))
		} else {
			v.AppendTime(day*column.MicrosPerDay+pick(s, 0, 1000*s.Int64N(86_400_000), column.MicrosPerDay-1), 0)
		}
	case column.Duration:
		if d := pick(s, math.MaxInt64, math.MinInt64, s.Int64N(1e12)-5e11); s.nanos {
			v.AppendInt(d)
		} else {
			v.AppendInt(d / 1000 * 1000)
		}
	default:
		s.addNested(v)
	}
}

func (s sampler) addNested(v *column.Vector) {
	items := s.IntN(4)
	if v.Type.Kind == column.Struct {
		items = 1
	}
	for i := range items {
		for c, child := range v.Children {
			if v.Type.Kind == column.Map && c == 0 {
				_ = text.Parse(child, []byte{'0' + byte(i)}) // a digit suits any key here
			} else {
				s.add(child)
			}
		}
	}
	v.EndNested()
}
