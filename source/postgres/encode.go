package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/source/internal/typeconv"
)

// isArray reports whether t is written as an array. Other nested values are JSON.
func isArray(t column.Type) bool { return t.Kind == column.List && !t.Item().Kind.Nested() }

// typeName returns the column type for t, as format_type prints it.
func typeName(t column.Type) string {
	switch {
	case isArray(t):
		return typeName(t.Item()) + "[]"
	case t.Kind.Nested():
		return "jsonb"
	case t.Kind == column.Decimal:
		return fmt.Sprintf("numeric(38,%d)", t.Scale)
	default:
		return [...]string{
			column.Null: "text", column.Bool: "boolean", column.Int: "bigint", column.Double: "double precision",
			column.String: "text", column.Bytes: "bytea", column.Date: "date",
			column.Timestamp: "timestamp with time zone", column.Duration: "interval",
		}[t.Kind]
	}
}

// The start and the end of COPY's binary format, which the server parses faster than text.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// appendRows encodes rows for columns that have the types of typeName.
func appendRows(dst []byte, part *typeconv.Part) (_ []byte, err error) {
	for row := range part.Len {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(part.Vectors)))
		for i, v := range part.Vectors {
			if dst, err = appendCell(dst, v, row); err != nil {
				return nil, part.Errorf(row, i, "%w", err)
			}
		}
	}
	return dst, nil
}

// appendCell encodes a value after its length, which is -1 for a null.
func appendCell(dst []byte, v *column.Vector, i int) (_ []byte, err error) {
	dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
	if v.IsNull(i) || v.Type.Kind == column.Null {
		return dst, nil
	}
	start := len(dst)
	if dst, err = appendValue(dst, v, i); err == nil {
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, err
}

func appendValue(dst []byte, v *column.Vector, i int) ([]byte, error) {
	const microsPerDay, jsonbVersion = 86_400_000_000, 1
	switch kind := v.Type.Kind; {
	case kind == column.Int:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Ints[i])), nil
	case kind == column.Double:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Doubles[i])), nil
	case kind == column.String && bytes.IndexByte(v.Text(i), 0) >= 0:
		return nil, errors.New("PostgreSQL's text cannot hold a zero byte; remove it, or convert the field to bytes")
	case kind == column.String || kind == column.Bytes:
		return append(dst, v.Text(i)...), nil
	case kind == column.Bool:
		return append(dst, byte(v.Ints[i])), nil
	case kind == column.Decimal:
		return appendNumeric(dst, v.Decimals[i], v.Type.Scale), nil
	case kind == column.Date:
		return binary.BigEndian.AppendUint32(dst, uint32(v.Ints[i]-epochDays)), nil
	case kind == column.Timestamp && v.Nano(i) != 0, kind == column.Duration && v.Ints[i]%1000 != 0:
		return nil, fmt.Errorf("PostgreSQL keeps microseconds and would round %s; truncate the field, or convert it to a string", text.Append(nil, v, i))
	case kind == column.Timestamp:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Ints[i]-epochDays*microsPerDay)), nil
	case kind == column.Duration: // with no days or months
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(v.Ints[i]/1000)), 0), nil
	case isArray(v.Type):
		return appendArray(dst, v, i)
	default:
		return text.Append(append(dst, jsonbVersion), v, i), nil
	}
}

// appendNumeric encodes groups of four digits, aligned on the decimal point. The server strips groups of zeros.
func appendNumeric(dst []byte, value decimal.Int, scale int) []byte {
	var buffer [decimal.MaxDigits + 4]byte
	padding, sign := -scale&3, 0
	digits := append(value.Abs().Append(buffer[:0], 0), "000"[:padding]...)
	if value.Hi < 0 {
		sign = signNegative
	}
	groupCount := (len(digits) + 3) / 4
	for _, word := range []int{groupCount, groupCount - (scale+padding)/4 - 1, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(word))
	}
	var group uint16
	for i, digit := range digits {
		if group = group*10 + uint16(digit-'0'); (len(digits)-i)%4 == 1 {
			dst, group = binary.BigEndian.AppendUint16(dst, group), 0
		}
	}
	return dst
}

// itemOIDs identifies the type that typeName gives each kind.
var itemOIDs = [...]int{
	column.Null: 25, column.Bool: 16, column.Int: 20, column.Double: 701, column.Decimal: 1700,
	column.String: 25, column.Bytes: 17, column.Date: 1082, column.Timestamp: 1184, column.Duration: 1186,
}

func appendArray(dst []byte, v *column.Vector, i int) (_ []byte, err error) {
	const dimensionCount, flags, lowerBound = 1, 0, 1
	from, to := v.Range(i)
	for _, word := range []int{dimensionCount, flags, itemOIDs[v.Type.Item().Kind], to - from, lowerBound} {
		dst = binary.BigEndian.AppendUint32(dst, uint32(word))
	}
	for item := from; item < to && err == nil; item++ {
		dst, err = appendCell(dst, v.Children[0], item)
	}
	return dst, err
}
