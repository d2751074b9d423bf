package infer

import (
	"bytes"
	"fmt"
	"math"

	"edk/internal/column"
	"edk/internal/text"
)

// Convert gives a vector from a typed file the parser's type, losing nothing.
// A failure is a *column.RowError.
func (r *FieldParser) Convert(v *column.Vector) (*column.Vector, error) {
	if v = r.withoutNullValues(v); v.Type.Equal(r.Type) && (len(r.NullValues) == 0 || v.Type.Kind != column.String) {
		return v, nil
	}
	if text.IsTuple(r.Type) && v.Type.Kind == column.Struct && len(v.Children) == len(r.Fields) {
		v = text.Tuple(v.Children).WithNulls(v.Nulls)
	}
	unified, ok := column.Unify(r.Type, v.Type)
	switch widens := ok && unified.Equal(r.Type); {
	case !widens && (r.declared == nil || r.isUnified):
		return nil, &column.RowError{Err: r.WrapError(fmt.Errorf("it is %s, not %s", v.Type, r.Type))}
	case !widens, v.Type.Kind == column.String, v.Type.Kind == column.Date && r.Zone != nil:
	case findRoundedNumber(v, r.Type) == nil:
		return v.Widen(r.Type)
	case r.isUnified: // double was not declared
		for i := range int32(v.Len) {
			if number := findRoundedNumber(v.Take([]int32{i}), r.Type); number != nil {
				return nil, &column.RowError{Row: int(i), Err: r.WrapError(fmt.Errorf(
					"%s would lose digits as a double, which other files have; declare one type for the field under fields", number))}
			}
		}
	}
	// Other conversions go through text, like a CSV cell.
	b, style := NewBuilder(r, v.Len), Value
	if v.Type.Kind == column.String {
		style = TextCell
	}
	var cell []byte
	for i := range v.Len {
		if v.IsNull(i) {
			b.AddNull()
			continue
		}
		if v.Type.Kind == column.String && r.Type.Kind == column.Bytes {
			b.Vector.AppendText(v.Text(i))
			continue
		}
		cell = text.Append(cell[:0], v, i)
		if err := b.Add(cell, style); err != nil {
			return nil, &column.RowError{Row: i, Err: err}
		}
	}
	return b.Vector, nil
}

// withoutNullValues makes nulls of the numbers and dates that null_values lists.
func (r *FieldParser) withoutNullValues(v *column.Vector) *column.Vector {
	if !v.Type.Kind.Numeric() && v.Type.Kind != column.Date {
		return v
	}
	for _, formatted := range r.NullValues {
		null := column.New(v.Type, 1)
		if text.Parse(null, []byte(formatted)) != nil {
			continue
		}
		rows := column.RowRange(0, v.Len)
		for i := range rows {
			if column.Compare(v, i, null, 0) == 0 {
				rows[i] = -1
			}
		}
		v = v.Take(rows)
	}
	return v
}

// findRoundedNumber formats a number of v that would be rounded on its way to t, if there is one.
func findRoundedNumber(v *column.Vector, t column.Type) (number []byte) {
	for i, child := range v.Children {
		if !text.IsTuple(t) {
			i = column.Lookup(t.Fields, v.Type.Fields[i].Name)
		}
		if number = findRoundedNumber(child, t.Fields[i].Type); number != nil {
			return number
		}
	}
	if t.Kind != column.Double {
		return nil
	}
	rounded := func(i int, f float64) bool {
		number = text.Append(number[:0], v, i)
		return !v.IsNull(i) && !isRepresentationOf(math.Abs(f), bytes.TrimPrefix(number, []byte("-")))
	}
	for i, n := range v.Ints {
		if (n > maxExactInt || n < -maxExactInt) && rounded(i, float64(n)) {
			return number
		}
	}
	for i, d := range v.Decimals {
		if math.Abs(d.Float(0)) >= 1e15 && rounded(i, d.Float(v.Type.Scale)) {
			return number
		}
	}
	return nil
}
