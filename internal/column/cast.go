package column

import (
	"cmp"
	"fmt"
	"slices"

	"edk/internal/decimal"
	"edk/internal/kernel"
)

// MicrosPerDay converts a date to the timestamp of its UTC midnight.
const MicrosPerDay = 86_400_000_000

// Unify returns the common type of a and b: null unifies with any type, numbers widen from int to decimal to
// double, a date widens to a timestamp, and structs merge their fields by name.
func Unify(a, b Type) (Type, bool) {
	switch {
	case a.Kind == Null:
		return b, true
	case b.Kind == Null:
		return a, true
	case a.Kind.Numeric() && b.Kind.Numeric() && (a.Kind != Int || b.Kind != Int):
		if a.Kind == Double || b.Kind == Double {
			return Double.Type(), true
		}
		return DecimalOf(max(a.Scale, b.Scale)), true
	case min(a.Kind, b.Kind) == Date && max(a.Kind, b.Kind) == Timestamp:
		return Type{Kind: Timestamp, Zone: cmp.Or(a.Zone, b.Zone)}, true
	case a.Kind != b.Kind:
		return Type{}, false
	}
	matcher := fieldMatcher{source: a.Fields, target: b.Fields}
	a.Fields, a.Zone = slices.Clone(a.Fields), cmp.Or(a.Zone, b.Zone)
	for targetIndex, f := range b.Fields {
		i := matcher.findSourceIndex(targetIndex)
		if i < 0 && f.Name == "" {
			return Type{}, false
		} else if i < 0 {
			a.Fields = append(a.Fields, f)
			continue
		}
		var ok bool
		if a.Fields[i].Type, ok = Unify(a.Fields[i].Type, f.Type); !ok {
			return Type{}, false
		}
	}
	return a, true
}

// MatchFields returns, for each field of target, the index of the corresponding field of source, or -1.
func MatchFields(target, source []Field) []int {
	matcher := fieldMatcher{source: source, target: target}
	indexes := make([]int, len(target))
	for i := range indexes {
		indexes[i] = matcher.findSourceIndex(i)
	}
	return indexes
}

// A fieldMatcher finds the field of source that corresponds to each field of target:
// by name, or by position in tuples of equal length.
type fieldMatcher struct {
	source, target []Field
	indexByName    map[string]int // of source; built on first use
}

// findSourceIndex returns the index in source of target[i], or -1.
func (m *fieldMatcher) findSourceIndex(i int) int {
	const maxLinearLookups = 16 // up to this many scans cost less than building a map
	name := m.target[i].Name
	switch {
	case name == "" && len(m.source) != len(m.target):
		return -1
	case i < len(m.source) && m.source[i].Name == name:
		return i
	case name == "":
		return -1
	case len(m.target) <= maxLinearLookups:
		return Lookup(m.source, name)
	}
	if m.indexByName == nil {
		m.indexByName = make(map[string]int, len(m.source))
		for index, f := range m.source {
			m.indexByName[f.Name] = index
		}
	}
	if index, found := m.indexByName[name]; found {
		return index
	}
	return -1
}

// A RowError is a failure at one row of a vector or batch.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// Widen converts v to a type that Unify gave for it. The only failure is a
// *RowError for a decimal that would need more than 38 digits.
func (v *Vector) Widen(t Type) (*Vector, error) {
	if v.Type.Equal(t) {
		return v, nil
	}
	if v.Type.Kind == Null {
		return Nulls(t, v.Len), nil
	}
	out := &Vector{Type: t, Len: v.Len, Nulls: v.Nulls}
	switch t.Kind {
	case Double:
		out.Doubles = kernel.Allocate[float64](v.Len)
		kernel.ConvertInts(out.Doubles[:len(v.Ints)], v.Ints)
		for i, d := range v.Decimals {
			out.Doubles[i] = d.Float(v.Type.Scale)
		}
	case Decimal:
		out.Decimals = make([]decimal.Int, v.Len)
		for i := range out.Decimals {
			var ok bool
			if out.Decimals[i], ok = v.toDecimal(i).Pad(t.Scale - v.Type.Scale); !ok && !v.IsNull(i) {
				return nil, &RowError{i, fmt.Errorf("%s does not fit %s", v.toDecimal(i).Append(nil, v.Type.Scale), t)}
			}
		}
	case Timestamp:
		out.Ints = make([]int64, v.Len)
		for i, days := range v.Ints {
			out.Ints[i] = days * MicrosPerDay
		}
	default:
		return v.widenChildren(out)
	}
	return out, nil
}

func (v *Vector) toDecimal(i int) decimal.Int {
	if v.Type.Kind == Int {
		return decimal.FromInt(v.Ints[i])
	}
	return v.Decimals[i]
}

func (v *Vector) widenChildren(out *Vector) (*Vector, error) {
	out.Offsets = v.Offsets
	matcher := fieldMatcher{source: v.Type.Fields, target: out.Type.Fields}
	for targetIndex, f := range out.Type.Fields {
		i := matcher.findSourceIndex(targetIndex)
		if i < 0 {
			out.Children = append(out.Children, Nulls(f.Type, v.Len))
			continue
		}
		child, err := v.Children[i].Widen(f.Type)
		if rowErr, ok := err.(*RowError); ok { //nolint:errorlint // Widen does not wrap
			if v.Type.Kind != Struct {
				next, _ := slices.BinarySearch(v.Offsets, uint32(rowErr.Row)+1)
				rowErr.Row = min(max(next-1, 0), max(v.Len-1, 0))
			}
			return nil, rowErr
		}
		out.Children = append(out.Children, child)
	}
	return out, nil
}
