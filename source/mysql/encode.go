package mysql

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/internal/typeconv"
)

// encodeInserts returns INSERT statements for a part. Servers disable LOAD DATA LOCAL by default.
func encodeInserts(table string, part *typeconv.Part) (statements []string, err error) {
	const statementSize = 1 << 20 // well within max_allowed_packet
	var values []byte
	for row := range part.Len {
		values = append(values, ",("...)
		for i, v := range part.Vectors {
			if values, err = appendLiteral(values, v, row); err != nil {
				return nil, part.Errorf(row, i, "%w", err)
			}
			values = append(values, ',')
		}
		values[len(values)-1] = ')'
		if len(values) >= statementSize || row == part.Len-1 {
			statements = append(statements, "INSERT INTO "+table+" VALUES "+string(values[1:]))
			values = values[:0]
		}
	}
	return statements, nil
}

func appendLiteral(dst []byte, v *column.Vector, i int) ([]byte, error) {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return append(dst, "NULL"...), nil
	case kind == column.Bool || kind == column.Int || kind == column.Decimal:
		return text.Append(dst, v, i), nil
	case kind == column.Double:
		if math.IsNaN(v.Doubles[i]) || math.IsInf(v.Doubles[i], 0) {
			return nil, fmt.Errorf("MySQL cannot hold %v; replace it with null, or convert the field to a string", v.Doubles[i])
		}
		return strconv.AppendFloat(dst, v.Doubles[i], 'e', -1, 64), nil
	case kind == column.String:
		return appendString(dst, v.Text(i)), nil
	case kind == column.Bytes:
		return append(hex.AppendEncode(append(dst, "X'"...), v.Text(i)), '\''), nil
	case kind == column.Timestamp && v.Nano(i) != 0, kind == column.Duration && v.Ints[i]%1000 != 0:
		return nil, fmt.Errorf("MySQL keeps microseconds and would round %s; truncate the field, or convert it to a string", text.Append(nil, v, i))
	case kind == column.Timestamp:
		return time.UnixMicro(v.Ints[i]).UTC().AppendFormat(dst, "'2006-01-02 15:04:05.000000'"), nil
	case kind == column.Duration:
		return appendDuration(dst, time.Duration(v.Ints[i]))
	default:
		return appendString(dst, text.Append(nil, v, i)), nil
	}
}

// appendString needs the SQL mode NO_BACKSLASH_ESCAPES.
func appendString(dst, s []byte) []byte {
	for piece := range bytes.SplitSeq(s, []byte("'")) {
		dst = append(append(append(dst, '\''), piece...), '\'')
	}
	return dst
}

func appendDuration(dst []byte, d time.Duration) ([]byte, error) {
	const maxTime = 839*time.Hour - time.Second
	if d.Abs() > maxTime {
		return nil, fmt.Errorf("MySQL's TIME holds at most %v, not %v; convert the field to a number or a string", maxTime, d)
	}
	sign := ""
	if d < 0 {
		sign, d = "-", -d
	}
	return fmt.Appendf(dst, "'%s%d:%02d:%02d.%06d'", sign, d/time.Hour, d/time.Minute%60, d/time.Second%60, d.Microseconds()%1e6), nil
}
