package parquet

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/source/internal/typeconv"
)

// A conversion gives stored values, which are bools, ints, doubles or bytes
// and have no nulls, their meaning. It may change them.
type conversion func(*column.Vector) (*column.Vector, error)

func asStored(v *column.Vector) (*column.Vector, error) { return v, nil }

func (l *leaf) set(t column.Type, convert conversion) { l.node.Type, l.convert = t, convert }

func (l *leaf) setCounted(k column.Kind, unit time.Duration, read func(*column.Vector, time.Duration) (*column.Vector, error)) {
	l.set(k.Type(), func(v *column.Vector) (*column.Vector, error) { return read(v, unit) })
}

// physicalKind returns the kind of vector that the leaf's physical values decode to.
func (l *leaf) physicalKind() column.Kind {
	switch l.Type.V {
	case pq.Boolean:
		return column.Bool
	case pq.Int32, pq.Int64:
		return column.Int
	case pq.Float, pq.Double:
		return column.Double
	default:
		return column.Bytes
	}
}

// getValueWidth returns the bytes that a plain value takes, or 0 if they vary or are not whole.
func (l *leaf) getValueWidth() int {
	return [...]int{pq.Int32: 4, pq.Int64: 8, pq.Int96: 12, pq.Float: 4, pq.Double: 8, pq.FixedLenByteArray: int(l.TypeLength.V)}[l.Type.V]
}

func (l *leaf) chooseType() error {
	if !l.Type.Valid || l.Type.V < pq.Boolean || l.Type.V > pq.FixedLenByteArray || l.Type.V == pq.FixedLenByteArray && l.getValueWidth() <= 0 {
		return newCorruptionError("the field has no type")
	}
	ints, bytes := l.physicalKind() == column.Int, l.physicalKind() == column.Bytes
	l.set(l.physicalKind().Type(), asStored)
	fits := true
	switch t := logicalType(l.SchemaElement).(type) {
	case *pq.StringType, *pq.EnumType, *pq.JsonType:
		fits = bytes && l.Type.V != pq.Int96
		l.set(column.String.Type(), typeconv.Strings)
	case *pq.UUIDType:
		fits = l.getValueWidth() == 16
		l.set(column.String.Type(), func(v *column.Vector) (*column.Vector, error) { return typeconv.UUIDs(v), nil })
	case *pq.Float16Type:
		fits = l.getValueWidth() == 2
		l.set(column.Double.Type(), convertFloat16)
	case *pq.NullType:
		l.set(column.Null.Type(), func(v *column.Vector) (*column.Vector, error) { return column.Nulls(column.Null.Type(), v.Len), nil })
	case *pq.DecimalType:
		if t.Scale > decimal.MaxDigits {
			return fmt.Errorf("its scale is %d, and %w", t.Scale, typeconv.ErrDigits)
		}
		fits = (ints || bytes) && t.Scale >= 0
		l.set(column.DecimalOf(int(t.Scale)), l.convertDecimals)
	case *pq.DateType:
		fits = ints
		l.set(column.Date.Type(), typeconv.Dates)
	case *pq.TimeType:
		if fits = ints && t.Unit.Value != nil; fits {
			l.setCounted(column.String, t.Unit.Value.Duration(), typeconv.TimesOfDay)
		}
	case *pq.TimestampType:
		if fits = ints && t.Unit.Value != nil; fits {
			l.setCounted(column.Timestamp, t.Unit.Value.Duration(), typeconv.Timestamps)
		}
	case *pq.IntType:
		if fits, l.unsigned = ints, !t.IsSigned && l.Type.V == pq.Int64; !t.IsSigned && l.Type.V == pq.Int32 {
			l.convert = unsigned32
		}
	default:
		if l.ConvertedType.V == deprecated.Interval && l.getValueWidth() == 12 {
			l.set(column.Duration.Type(), convertIntervals)
		}
	}
	if !fits {
		// The format tells readers to ignore an annotation that does not apply to the physical type.
		l.set(l.physicalKind().Type(), asStored)
	}
	if l.Type.V == pq.Int96 && l.node.Type.Kind == column.Bytes {
		l.set(column.Timestamp.Type(), convertInt96)
	}
	return nil
}

func unsigned32(v *column.Vector) (*column.Vector, error) {
	for i, n := range v.Ints {
		v.Ints[i] = int64(uint32(n))
	}
	return v, nil
}

// convertDecimals reads ints, or big-endian two's-complement bytes.
func (l *leaf) convertDecimals(v *column.Vector) (*column.Vector, error) {
	out := &column.Vector{Type: l.node.Type, Len: v.Len, Decimals: make([]decimal.Int, v.Len)}
	for i := range out.Decimals {
		if v.Type.Kind == column.Int {
			out.Decimals[i] = decimal.FromInt(v.Ints[i])
			continue
		}
		var d decimal.Int
		fits, b := true, v.Text(i)
		if len(b) == 16 {
			d = decimal.Int{Hi: int64(binary.BigEndian.Uint64(b)), Lo: binary.BigEndian.Uint64(b[8:])}
		} else if len(b) > 0 {
			d = decimal.FromInt(int64(int8(b[0])))
			for _, digit := range b[1:] {
				fits = fits && d.Hi<<8>>8 == d.Hi
				d = decimal.Int{Hi: d.Hi<<8 | int64(d.Lo>>56), Lo: d.Lo<<8 | uint64(digit)}
			}
		}
		if out.Decimals[i] = d; !fits || !d.Fits() {
			return nil, &column.RowError{Row: i, Err: typeconv.ErrDigits}
		}
	}
	return out, nil
}

func convertFloat16(v *column.Vector) (*column.Vector, error) {
	out := make([]float64, v.Len)
	for i := range out {
		out[i] = float64(float16.FromLEBytes(v.Text(i)).Float32())
	}
	return column.OfDoubles(out...), nil
}

// convertInt96 reads INT96 timestamps: nanoseconds into a Julian day.
func convertInt96(v *column.Vector) (*column.Vector, error) {
	const epoch = 2440588
	out := column.New(column.Timestamp.Type(), v.Len)
	for i := range v.Len {
		b := v.Text(i)
		nanos, day := binary.LittleEndian.Uint64(b), int64(binary.LittleEndian.Uint32(b[8:]))-epoch
		if day < text.MinDate || day > text.MaxDate || nanos >= uint64(24*time.Hour) {
			return nil, typeconv.NewRowError(i, "the timestamp %w", typeconv.ErrYears)
		}
		out.AppendTime(day*column.MicrosPerDay+int64(nanos/1000), int16(nanos%1000))
	}
	return out, nil
}

// convertIntervals reads months, days and milliseconds.
func convertIntervals(v *column.Vector) (*column.Vector, error) {
	out := make([]int64, v.Len)
	for i := range out {
		part := func(at int) int64 { return int64(binary.LittleEndian.Uint32(v.Text(i)[at:])) }
		var err error
		if out[i], err = typeconv.Interval(part(0), part(4), part(8), time.Millisecond); err != nil {
			return nil, &column.RowError{Row: i, Err: err}
		}
	}
	return column.OfInts(column.Duration, out...), nil
}
