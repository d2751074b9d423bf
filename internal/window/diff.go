package window

import (
	"errors"
	"fmt"
	"math/big"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/decimal"
)

var diffParam = aggregate.Param{
	Name: "x", Wants: "a number, a date, a timestamp or a duration",
	Kinds: []column.Kind{column.Int, column.Double, column.Decimal, column.Duration, column.Date, column.Timestamp},
}

// bindLagComparison binds a function of each value and the value n rows earlier. compare fills out, whose
// nulls are already set, and may reuse the memory of earlier.
func bindLagComparison(c call, t column.Type, compare func(out, x, earlier *column.Vector) error) (*Function, error) {
	n, err := c.getRowCount(0)
	if err != nil {
		return nil, fmt.Errorf("%w; to compare with a later row, use lead(x, n)", err)
	}
	return &Function{Type: t, Reach: &Reach{Before: n}, getBounds: newRowBounds(n, 0), apply: func(w Frame, args []*column.Vector) (*column.Vector, error) {
		x, earlier := args[0], w.shiftVector(args[0], -n)
		out := &column.Vector{Type: t, Len: w.Len, Nulls: x.Nulls.Or(earlier.Nulls)}
		if err := compare(out, x, earlier); err != nil {
			return nil, err
		}
		return out, nil
	}}, nil
}

func bindDiff(c call) (*Function, error) {
	switch t := c.args[0].Type; t.Kind {
	case column.Double:
		return bindLagComparison(c, t, subtractDoubles)
	case column.Decimal:
		return bindLagComparison(c, t, subtractDecimals)
	case column.Date, column.Timestamp:
		return bindLagComparison(c, column.Duration.Type(), subtractTimes)
	default:
		return bindLagComparison(c, t, subtractInts)
	}
}

func subtractDoubles(out, x, earlier *column.Vector) error {
	out.Doubles = earlier.Doubles
	for i, a := range x.Doubles {
		out.Doubles[i] = a - earlier.Doubles[i]
	}
	return nil
}

func subtractDecimals(out, x, earlier *column.Vector) error {
	out.Decimals = earlier.Decimals
	for i, a := range x.Decimals {
		var fits bool
		if out.Decimals[i], fits = a.Add(earlier.Decimals[i].Neg()); !fits && !out.IsNull(i) {
			return newOverflowError(out, i)
		}
	}
	return nil
}

func subtractInts(out, x, earlier *column.Vector) error {
	out.Ints = earlier.Ints
	for i, a := range x.Ints {
		b := earlier.Ints[i]
		if out.Ints[i] = a - b; (a^b)&(a^(a-b)) < 0 && !out.IsNull(i) {
			return newOverflowError(out, i)
		}
	}
	return nil
}

func subtractTimes(out, x, earlier *column.Vector) error {
	const maxSafeMicros = 9e15 // microseconds
	out.Ints = earlier.Ints
	unit := getMicrosPerUnit(x)
	for i, a := range x.Ints {
		micros, nanos := (a-earlier.Ints[i])*unit, int64(x.Nano(i)-earlier.Nano(i))
		if out.Ints[i] = micros*1000 + nanos; -maxSafeMicros < micros && micros < maxSafeMicros || out.IsNull(i) {
			continue
		}
		wide, _ := decimal.FromInt(micros).Pad(3)
		wide, _ = wide.Add(decimal.FromInt(nanos))
		if _, fits := wide.Int64(); !fits {
			return newOverflowError(out, i)
		}
	}
	return nil
}

// getMicrosPerUnit returns the microseconds in one unit of v.Ints, for a date or timestamp.
func getMicrosPerUnit(v *column.Vector) int64 {
	if v.Type.Kind == column.Date {
		return column.MicrosPerDay
	}
	return 1
}

func newOverflowError(out *column.Vector, row int) error {
	err := errors.New("int overflow: the difference does not fit 64 bits; use diff(decimal(x, 0)) or diff(double(x))")
	switch out.Type.Kind {
	case column.Decimal:
		err = fmt.Errorf("decimal overflow: the difference needs more than %d digits; use diff(double(x))", decimal.MaxDigits)
	case column.Duration:
		err = errors.New("duration overflow: the difference is more than 292 years; for days, use daysBetween(lag(x), x)")
	default:
	}
	return &column.RowError{Row: row, Err: err}
}

// bindPctChange subtracts ints and decimals before it converts them to doubles, which
// would round close values above 2^53 to the same number. A decimal's scale cancels in the ratio.
func bindPctChange(c call) (*Function, error) {
	return bindLagComparison(c, column.Double.Type(), func(out, x, earlier *column.Vector) error {
		out.Doubles = earlier.Doubles
		if x.Type.Kind != column.Double {
			out.Doubles = make([]float64, x.Len)
		}
		for i, a := range x.Doubles {
			out.Doubles[i] = (a - earlier.Doubles[i]) / earlier.Doubles[i]
		}
		for i, a := range x.Ints {
			b := earlier.Ints[i]
			difference := float64(a - b)
			if (a^b)&(a^(a-b)) < 0 { // a-b overflows
				difference = subtractToDouble(decimal.FromInt(a), decimal.FromInt(b))
			}
			out.Doubles[i] = difference / float64(b)
		}
		for i, a := range x.Decimals {
			out.Doubles[i] = subtractToDouble(a, earlier.Decimals[i]) / earlier.Decimals[i].Float(0)
		}
		return nil
	})
}

// subtractToDouble returns the double nearest to a-b.
func subtractToDouble(a, b decimal.Int) float64 {
	if difference, fits := a.Add(b.Neg()); fits {
		return difference.Float(0)
	}
	nearest, _ := new(big.Int).Sub(a.Big(), b.Big()).Float64()
	return nearest
}
