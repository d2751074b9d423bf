// Package typeconv converts between edk's values and those of systems that have
// types of their own. A value that does not fit is a *column.RowError, never
// a rounded value. Functions that take a vector may change it.
package typeconv

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	simd "github.com/segmentio/asm/utf8"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// findOutOfRange returns the first row that is not from lo to hi, or -1. It clears
// such slots under nulls, where other systems leave anything.
func findOutOfRange(v *column.Vector, lo, hi int64) int {
	for i, n := range v.Ints {
		if n < lo || n > hi {
			if !v.IsNull(i) {
				return i
			}
			v.Ints[i] = 0
		}
	}
	return -1
}

// Unsigned reads ints as unsigned ones. They stay ints unless one is too large, and are then decimal(0).
func Unsigned(v *column.Vector) *column.Vector {
	if findOutOfRange(v, 0, math.MaxInt64) < 0 {
		return v
	}
	out := &column.Vector{Type: column.DecimalOf(0), Len: v.Len, Nulls: v.Nulls, Decimals: make([]decimal.Int, v.Len)}
	for i, n := range v.Ints {
		out.Decimals[i].Lo = uint64(n)
	}
	return out
}

// ErrDigits is the cause of rejecting a decimal.
var ErrDigits = errors.New("a decimal holds at most " + strconv.Itoa(decimal.MaxDigits) + " digits")

// UUIDs prints 16-byte values as text.
func UUIDs(v *column.Vector) *column.Vector {
	out := column.New(column.String.Type(), v.Len)
	for i := range v.Len {
		if id := v.Text(i); len(id) == 16 {
			out.Bytes = AppendUUID(out.Bytes, id)
		}
		out.EndText()
	}
	out.Nulls = v.Nulls
	return out
}

// AppendUUID prints 16 bytes.
func AppendUUID(dst, id []byte) []byte {
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

// Strings reads bytes, which have no codes, as UTF-8 text.
func Strings(v *column.Vector) (*column.Vector, error) {
	v.Type = column.String.Type()
	all := v.Bytes[:v.Offsets[v.Len]]
	splits := func(at uint32) bool { return int(at) < len(all) && !utf8.RuneStart(all[at]) }
	if simd.Valid(all[v.Offsets[0]:]) && !slices.ContainsFunc(v.Offsets, splits) {
		return v, nil
	}
	for i := range v.Len {
		if s := v.Text(i); !v.IsNull(i) && !utf8.Valid(s) {
			return nil, NewRowError(i, "the text %.40q is not UTF-8; store it as binary data or convert it", s)
		}
	}
	return v, nil
}

// Maps puts the entries of each map in key order.
func Maps(v *column.Vector) (*column.Vector, error) {
	keys := v.Children[0]
	order, moved := column.RowRange(0, keys.Len), false
	compare := func(a, b int32) int { return column.Compare(keys, int(a), keys, int(b)) }
	for row := range v.Len {
		if v.IsNull(row) {
			continue
		}
		entries := order[v.Offsets[row]:v.Offsets[row+1]]
		if !slices.IsSortedFunc(entries, compare) {
			slices.SortFunc(entries, compare)
			moved = true
		}
		for i, e := range entries {
			if keys.IsNull(int(e)) || i > 0 && compare(entries[i-1], e) == 0 {
				return nil, NewRowError(row, "a map has a null or repeated key")
			}
		}
	}
	if moved {
		v.Children = column.TakeAll(v.Children, order)
	}
	return v, nil
}

// CheckDistinctNames rejects fields that share a name.
func CheckDistinctNames(fields []column.Field) error {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		if seen[f.Name] {
			return fmt.Errorf("two fields are named %q; give each its own name", f.Name)
		}
		if !utf8.ValidString(f.Name) {
			return fmt.Errorf("the field name %.40q is not UTF-8", f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

// Identifier quotes a table's or field's name for SQL.
func Identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// LookUp returns the values of a dictionary at the given codes, where -1, if
// there are nulls, is a null. Text stays coded.
func LookUp(dictionary *column.Vector, codes []int32, nulls bool) *column.Vector {
	out := &column.Vector{Type: dictionary.Type, Len: len(codes)}
	switch kind := dictionary.Type.Kind; {
	case dictionary.Len == 0 || dictionary.Nulls != nil:
		return dictionary.Take(codes)
	case kind == column.String || kind == column.Bytes:
		for i := 0; nulls && i < len(codes); i++ {
			if codes[i] < 0 {
				codes[i] = 0
				out.Nulls.Set(i)
			}
		}
		out.Codes, out.Offsets, out.Bytes = codes, dictionary.Offsets, dictionary.Bytes
	case !nulls && kind == column.Double:
		out.Doubles = column.Gather(dictionary.Doubles, codes)
	case !nulls && dictionary.Ints != nil && dictionary.Nanos == nil:
		out.Ints = column.Gather(dictionary.Ints, codes)
	default:
		return dictionary.Take(codes)
	}
	return out
}

// Number is a type that Cast converts.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Cast converts each number.
func Cast[To, From Number](values []From) []To {
	out := make([]To, len(values))
	for i, x := range values {
		out[i] = To(x)
	}
	return out
}

// AppendBits packs bools, the first into the lowest bit.
func AppendBits(dst []byte, bools []int64) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, (len(bools)+7)/8)...)
	for i, b := range bools {
		dst[start+i>>3] |= byte(b&1) << (i & 7)
	}
	return dst
}

// NameMembers returns the fields of t, with the unnamed members of a tuple named key0, key1 and so on.
func NameMembers(t column.Type) []column.Field {
	if !text.IsTuple(t) {
		return t.Fields
	}
	fields := slices.Clone(t.Fields)
	for i := range fields {
		fields[i].Name = "key" + strconv.Itoa(i)
	}
	return fields
}
