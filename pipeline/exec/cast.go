package exec

import (
	"fmt"
	"math"

	"edk/internal/column"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// castVector implements logical.Cast.
func castVector(v *column.Vector, t column.Type, policy logical.LossyCastPolicy) (*column.Vector, error) {
	if v.Type.Kind == column.Struct && t.Kind == column.Map {
		return castStructToMap(v, t, policy)
	}
	widened, err := v.Widen(t)
	if err != nil || t.Kind != column.Double || v.Type.Kind == column.Null || v.Type.Kind == column.Double || policy == logical.CastRounding {
		return widened, err
	}
	var inexact column.Bitmap
	for row := range v.Len {
		isSmallInt := v.Ints != nil && math.Abs(widened.Doubles[row]) < 1<<53
		if isSmallInt || column.Compare(v, row, widened, row) == 0 {
			continue
		}
		if policy == logical.CastOrError {
			return nil, &column.RowError{Row: row, Err: fmt.Errorf(
				"%s would be rounded on becoming a double; convert it with double() if that is fine", text.Append(nil, v, row))}
		}
		inexact.Set(row)
	}
	return widened.WithNulls(inexact), nil
}

// castStructToMap returns, for each row, a map of the fields that are not null.
func castStructToMap(v *column.Vector, t column.Type, policy logical.LossyCastPolicy) (_ *column.Vector, err error) {
	names := column.OfStrings(column.Names(v.Type.Fields)...)
	fields := make([]*column.Vector, names.Len)
	for i := range fields {
		if fields[i], err = castVector(v.Field(i), t.Item(), policy); err != nil {
			return nil, err
		}
	}
	var keys, values []int32
	offsets := make([]uint32, v.Len+1)
	order := column.SortIndices([]*column.Vector{names}, nil, names.Len, 1)
	for row := range v.Len {
		for _, i := range order {
			if !fields[i].IsNull(row) {
				keys, values = append(keys, i), append(values, i*int32(v.Len)+int32(row))
			}
		}
		offsets[row+1] = uint32(len(keys))
	}
	entries := []*column.Vector{names.Take(keys), column.Concat(t.Item(), fields...).Take(values)}
	return &column.Vector{Type: t, Len: v.Len, Offsets: offsets, Children: entries}, nil
}
