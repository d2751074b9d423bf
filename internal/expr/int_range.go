package expr

import (
	"math"

	"edk/internal/column"
)

// An IntRange is the condition Low <= field <= High, on the ints or unscaled decimals that hold a field's values.
// A limit of math.MinInt64 or math.MaxInt64 is no limit.
type IntRange struct {
	Field     int
	Low, High int64
}

// AsIntRange returns e as an IntRange, if it compares such a field with a constant.
func (e *Expr) AsIntRange() (r IntRange, ok bool) {
	if e.op != opCall || e.name == "&&" || e.canFail {
		return r, false
	}
	bounds := e.Bounds()
	if len(bounds) != 1 || bounds[0].Column.Kind != FieldColumn {
		return r, false
	}
	operand := e.args[0]
	if operand.alias == nil {
		operand = e.args[1]
	}
	limit, ok := toUnscaledInt(bounds[0].Value, operand.typ)
	if !ok || limit <= math.MinInt64+1 || limit >= math.MaxInt64-1 {
		return r, false
	}
	r = IntRange{bounds[0].Column.Index, math.MinInt64, math.MaxInt64}
	switch bounds[0].Op {
	case "<":
		r.High = limit - 1
	case "<=":
		r.High = limit
	case ">":
		r.Low = limit + 1
	case ">=":
		r.Low = limit
	default:
		r.Low, r.High = limit, limit
	}
	return r, true
}

// toUnscaledInt returns the int that holds the constant v in a vector of type t, if there is one.
func toUnscaledInt(v *column.Vector, t column.Type) (int64, bool) {
	switch {
	case v.Type.Kind != t.Kind || v.Nanos != nil || v.Type.Scale > t.Scale:
		return 0, false
	case t.Kind == column.Decimal:
		padded, fits := v.Decimals[0].Pad(t.Scale - v.Type.Scale)
		n, isSmall := padded.Int64()
		return n, fits && isSmall
	case v.Ints != nil:
		return v.Ints[0], true
	}
	return 0, false
}

// SelectRows returns the rows of v, the field, that are in the range. ok is false if a value of v does not fit an int.
func (r IntRange) SelectRows(v *column.Vector) (rows []int32, ok bool) {
	if r.Low > r.High || v.Nanos != nil {
		return []int32{}, v.Nanos == nil
	}
	rows, count, low, span := make([]int32, v.Len), 0, r.Low, uint64(r.High-r.Low)
	for row, value := range v.Ints {
		rows[count] = int32(row)
		count += int(toBit(uint64(value-low) <= span))
	}
	var excess int64
	for row, value := range v.Decimals {
		rows[count] = int32(row)
		count += int(toBit(value.Lo-uint64(low) <= span))
		excess |= value.Hi ^ int64(value.Lo)>>63
	}
	return v.DropNullRows(rows[:count]), excess == 0
}
