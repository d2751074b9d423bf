// Package text turns values into text and back. Every value format that edk prints
// or reads is defined here, once.
package text

import (
	"encoding/base64"
	"math"
	"strconv"
	"unsafe"

	"edk/internal/column"
)

// Append prints row i as in a CSV cell, unquoted: a null as nothing, and a
// nested value as JSON.
func Append(dst []byte, v *column.Vector, i int) []byte {
	if v.IsNull(i) {
		return dst
	}
	switch v.Type.Kind {
	case column.Null:
		return dst
	case column.Bool:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case column.Int:
		return AppendInt(dst, v.Ints[i])
	case column.Double:
		return AppendDouble(dst, v.Doubles[i])
	case column.Decimal:
		return v.Decimals[i].Append(dst, v.Type.Scale)
	case column.String:
		return append(dst, v.Text(i)...)
	case column.Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Text(i))
	case column.Date:
		return AppendDate(dst, v.Ints[i])
	case column.Timestamp:
		return AppendTimestamp(dst, v.Ints[i], v.Nano(i))
	case column.Duration:
		return AppendDuration(dst, v.Ints[i])
	default:
		return AppendJSON(dst, v, i, false)
	}
}

// AppendJSON prints row i as JSON. The wire form has ints and decimals as strings.
func AppendJSON(dst []byte, v *column.Vector, i int, wire bool) []byte {
	if v.IsNull(i) || v.Type.Kind == column.Null {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case column.Bool:
		return Append(dst, v, i)
	case column.Int, column.Decimal:
		if !wire {
			return Append(dst, v, i)
		}
	case column.Double:
		if f := v.Doubles[i]; math.Abs(f) <= math.MaxFloat64 {
			return AppendDouble(dst, f)
		}
	case column.String:
		return AppendQuoted(dst, v.Text(i))
	case column.List, column.Map:
		return appendItems(dst, v, i, wire)
	case column.Struct:
		return appendStruct(dst, v, i, wire)
	}
	return append(Append(append(dst, '"'), v, i), '"')
}

func appendItems(dst []byte, v *column.Vector, i int, wire bool) []byte {
	brackets := "[]"
	if v.Type.Kind == column.Map {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	from, to := v.Range(i)
	for j := from; j < to; j++ {
		if j > from {
			dst = append(dst, ',')
		}
		if v.Type.Kind == column.Map {
			var key [64]byte
			dst = append(AppendQuoted(dst, Append(key[:0], v.Children[0], j)), ':')
		}
		dst = AppendJSON(dst, v.Children[len(v.Children)-1], j, wire)
	}
	return append(dst, brackets[1])
}

func appendStruct(dst []byte, v *column.Vector, i int, wire bool) []byte {
	brackets, tuple := "{}", IsTuple(v.Type)
	if tuple {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for c, f := range v.Type.Fields {
		if c > 0 {
			dst = append(dst, ',')
		}
		if !tuple {
			dst = append(AppendQuoted(dst, f.Name), ':')
		}
		dst = AppendJSON(dst, v.Children[c], i, wire)
	}
	return append(dst, brackets[1])
}

// Tuple returns a key as one value: its only part, or a struct of unnamed
// fields, which is formatted as a JSON array.
func Tuple(parts []*column.Vector) *column.Vector {
	if len(parts) == 1 {
		return parts[0]
	}
	fields := make([]column.Field, len(parts))
	for i, p := range parts {
		fields[i].Type = p.Type
	}
	return &column.Vector{Type: TupleType(fields), Len: parts[0].Len, Children: parts}
}

// TupleType returns the type of what Tuple makes of a key with those parts.
func TupleType(parts []column.Field) column.Type {
	if len(parts) == 1 {
		return parts[0].Type
	}
	fields := make([]column.Field, len(parts))
	for i, p := range parts {
		fields[i].Type = p.Type
	}
	return column.StructOf(fields...)
}

// IsTuple reports whether t is the type of a key of several parts.
func IsTuple(t column.Type) bool {
	return t.Kind == column.Struct && len(t.Fields) > 1 && t.Fields[0].Name == "" && t.Fields[1].Name == ""
}

// AppendQuoted prints s as a JSON string, escaping only what must be.
func AppendQuoted[S string | []byte](dst []byte, s S) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	from := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, from = append(dst, s[from:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[from:]...), '"')
}

// maxMessageValueBytes is the length at which a value in a message is truncated.
const maxMessageValueBytes = 100

// Describe formats row i of a value or key for a message: 7, "k7" or ["a", 1].
func Describe(parts []*column.Vector, i int) string {
	var out []byte
	for p, v := range parts {
		if p > 0 {
			out = append(out, ", "...)
		}
		switch kind := v.Type.Kind; {
		case kind == column.String && !v.IsNull(i):
			out = append(out, Quote(v.Text(i))...)
		case kind == column.Null || v.IsNull(i):
			out = append(out, "null"...)
		default:
			out = append(out, truncateValue(Append(nil, v, i))...)
		}
	}
	if len(parts) == 1 {
		return string(out)
	}
	return "[" + string(out) + "]"
}

// Quote formats a user's text for a message: quoted, escaped, and truncated if long.
func Quote(s []byte) string { return strconv.Quote(truncateValue(s)) }

func truncateValue(s []byte) string {
	truncated, _ := Clip(s, maxMessageValueBytes)
	return truncated
}

// unsafeString is s as a string, for a callee that does not keep it.
func unsafeString(s []byte) string { return unsafe.String(unsafe.SliceData(s), len(s)) }
