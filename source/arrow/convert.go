package arrow

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/source/infer"
	"edk/source/internal/typeconv"
)

// A converter copies arrays into vectors, which leaves the record batch free to go.
type converter struct {
	options      *infer.Options
	dictionaries sync.Map // from *arrow.DictionaryType to the latest dictionary of that field
}

type dictionary struct {
	data   arrow.ArrayData
	vector *column.Vector
}

func (c *converter) convert(a arrow.Array) (*column.Vector, error) {
	switch a := a.(type) {
	case *array.Null:
		return column.Nulls(column.Null.Type(), a.Len()), nil
	case array.ExtensionArray:
		v, err := c.convert(a.Storage())
		if err == nil && a.ExtensionType().ExtensionName() == uuidExtensionName {
			v = typeconv.UUIDs(v)
		}
		return v, err
	case *array.Dictionary:
		return c.convertDictionary(a)
	case *array.RunEndEncoded:
		return c.convertRunEnds(a)
	case *array.Struct:
		return c.convertStruct(a)
	case array.ListLike:
		return c.convertList(a)
	default:
		return c.convertScalars(a)
	}
}

func nullsOf(a arrow.Array) (nulls column.Bitmap) {
	if a.NullN() > 0 {
		for i := range a.Len() {
			if a.IsNull(i) {
				nulls.Set(i)
			}
		}
	}
	return nulls
}

func convertInts[T typeconv.Number](a arrow.Array, values []T) *column.Vector {
	return column.OfInts(column.Int, typeconv.Cast[int64](values[:a.Len()])...).WithNulls(nullsOf(a))
}

// buildVector builds a vector by calling add for every row that is not null.
func buildVector(a arrow.Array, t column.Type, add func(v *column.Vector, i int) error) (*column.Vector, error) {
	v, nulls := column.New(t, a.Len()), nullsOf(a)
	for i := range a.Len() {
		if nulls.Has(i) {
			v.AppendNull()
		} else if err := add(v, i); err != nil {
			return nil, &column.RowError{Row: i, Err: err}
		}
	}
	return v, nil
}

func convertBytes[T string | []byte](a arrow.Array, value func(int) T) *column.Vector {
	nulls, size := nullsOf(a), 0
	for i := range a.Len() {
		if !nulls.Has(i) {
			size += len(value(i))
		}
	}
	if size >= 1<<31 {
		panic("a few rows hold more than 2 GB of text") // views can repeat the same bytes without end
	}
	v := column.New(column.Bytes.Type(), a.Len())
	v.Bytes, v.Nulls = make([]byte, 0, size), nulls
	for i := range a.Len() {
		if !nulls.Has(i) {
			v.Bytes = append(v.Bytes, value(i)...)
		}
		v.EndText()
	}
	return v
}

func (c *converter) convertScalars(a arrow.Array) (*column.Vector, error) {
	switch a := a.(type) {
	case *array.Boolean:
		return buildVector(a, column.Bool.Type(), func(v *column.Vector, i int) error { v.AppendBool(a.Value(i)); return nil })
	case *array.Int8:
		return convertInts(a, a.Values()), nil
	case *array.Int16:
		return convertInts(a, a.Values()), nil
	case *array.Int32:
		return convertInts(a, a.Values()), nil
	case *array.Int64:
		return convertInts(a, a.Values()), nil
	case *array.Uint8:
		return convertInts(a, a.Values()), nil
	case *array.Uint16:
		return convertInts(a, a.Values()), nil
	case *array.Uint32:
		return convertInts(a, a.Values()), nil
	case *array.Uint64:
		return typeconv.Unsigned(convertInts(a, a.Values())), nil
	case *array.Float16:
		return buildVector(a, column.Double.Type(), func(v *column.Vector, i int) error { v.AppendDouble(float64(a.Value(i).Float32())); return nil })
	case *array.Float32:
		return column.OfDoubles(typeconv.Cast[float64](a.Values()[:a.Len()])...).WithNulls(nullsOf(a)), nil
	case *array.Float64:
		return column.OfDoubles(slices.Clone(a.Values()[:a.Len()])...).WithNulls(nullsOf(a)), nil
	case *array.String:
		return typeconv.Strings(convertBytes(a, a.Value))
	case *array.LargeString:
		return typeconv.Strings(convertBytes(a, a.Value))
	case *array.StringView:
		return typeconv.Strings(convertBytes(a, a.Value))
	case interface {
		arrow.Array
		Value(int) []byte
	}:
		return convertBytes(a, a.Value), nil
	default:
		if t, ok := a.DataType().(arrow.DecimalType); ok {
			return convertDecimals(a, int(t.GetScale()))
		}
		return c.convertTimes(a)
	}
}

func (c *converter) convertTimes(a arrow.Array) (*column.Vector, error) {
	var unit time.Duration
	if t, ok := a.DataType().(arrow.TemporalWithUnit); ok {
		unit = t.TimeUnit().Multiplier()
	}
	switch a := a.(type) {
	case *array.Date32:
		return typeconv.Dates(convertInts(a, a.Values()))
	case *array.Date64:
		const day = 86_400_000
		v := convertInts(a, a.Values())
		for i, millis := range v.Ints {
			if v.Ints[i] /= day; millis%day != 0 && !v.IsNull(i) {
				return nil, typeconv.NewRowError(i, "a date has a time of day; store it as a timestamp")
			}
		}
		return typeconv.Dates(v)
	case *array.Timestamp:
		if a.DataType().(*arrow.TimestampType).TimeZone == "" {
			return typeconv.LocalTimes(convertInts(a, a.Values()), unit, c.options)
		}
		return typeconv.Timestamps(convertInts(a, a.Values()), unit)
	case *array.Duration:
		return typeconv.Durations(convertInts(a, a.Values()), unit)
	case *array.Time32:
		return typeconv.TimesOfDay(convertInts(a, a.Values()), unit)
	case *array.Time64:
		return typeconv.TimesOfDay(convertInts(a, a.Values()), unit)
	case *array.MonthDayNanoInterval:
		return buildVector(a, column.Duration.Type(), func(v *column.Vector, i int) error {
			x := a.Value(i)
			nanos, err := typeconv.Interval(int64(x.Months), int64(x.Days), x.Nanoseconds, time.Nanosecond)
			v.AppendInt(nanos)
			return err
		})
	default:
		return nil, fmt.Errorf("edk has no type for Arrow's %s; convert the field to another type", a.DataType().Name())
	}
}

func convertDecimals(a arrow.Array, scale int) (*column.Vector, error) {
	if scale > decimal.MaxDigits {
		return nil, fmt.Errorf("its scale is %d, and %w", scale, typeconv.ErrDigits)
	}
	return buildVector(a, column.DecimalOf(max(scale, 0)), func(v *column.Vector, i int) error {
		d, fits := decimal.Int{}, true
		switch a := a.(type) {
		case *array.Decimal32:
			d = decimal.FromInt(int64(a.Value(i)))
		case *array.Decimal64:
			d = decimal.FromInt(int64(a.Value(i)))
		case *array.Decimal128:
			d = decimal.Int{Lo: a.Value(i).LowBits(), Hi: a.Value(i).HighBits()}
		case *array.Decimal256:
			d, fits = decimal.FromBig(a.Value(i).BigInt())
		}
		if scale < 0 && fits {
			d, fits = d.Pad(-scale)
		}
		if v.AppendDecimal(d); !fits || !d.Fits() {
			return typeconv.ErrDigits
		}
		return nil
	})
}

// convertReferencedValues converts values that rows refer to, so that a failure is at no one row.
func (c *converter) convertReferencedValues(a arrow.Array) (*column.Vector, error) {
	v, err := c.convert(a)
	if failed, ok := errors.AsType[*column.RowError](err); ok {
		return nil, failed.Err
	}
	return v, err
}

func (c *converter) convertDictionary(a *array.Dictionary) (*column.Vector, error) {
	latest, _ := c.dictionaries.Load(a.DataType())
	d, ok := latest.(dictionary)
	if !ok || d.data != a.Data().Dictionary() {
		v, err := c.convertReferencedValues(a.Dictionary())
		if err != nil {
			return nil, err
		}
		d = dictionary{a.Data().Dictionary(), v}
		c.dictionaries.Store(a.DataType(), d)
	}
	indices, err := c.convertScalars(a.Indices())
	if err != nil {
		return nil, err
	}
	codes := make([]int32, a.Len())
	for i := range codes {
		if indices.IsNull(i) {
			codes[i] = -1
		} else if codes[i] = int32(indices.Ints[i]); uint64(indices.Ints[i]) >= uint64(d.vector.Len) {
			return nil, newCorruptionError("a value is outside its dictionary")
		}
	}
	return typeconv.LookUp(d.vector, codes, indices.Nulls != nil), nil
}

func (c *converter) convertRunEnds(a *array.RunEndEncoded) (*column.Vector, error) {
	values, err := c.convertReferencedValues(a.LogicalValuesArray())
	if err != nil {
		return nil, err
	}
	rows, first := make([]int32, a.Len()), a.GetPhysicalOffset()
	for i := range rows {
		rows[i] = int32(a.GetPhysicalIndex(i) - first)
	}
	return values.Take(rows), nil
}

func (c *converter) convertStruct(a *array.Struct) (*column.Vector, error) {
	v := &column.Vector{Type: column.StructOf(), Len: a.Len(), Nulls: nullsOf(a)}
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		child, err := c.convert(a.Field(i))
		if err != nil {
			return nil, err
		}
		if child.Len != v.Len {
			return nil, errCount
		}
		v.Children, v.Type.Fields = append(v.Children, child), append(v.Type.Fields, column.Field{Name: f.Name, Type: child.Type})
	}
	return v, typeconv.CheckDistinctNames(v.Type.Fields)
}

// convertList reads any list or map. Its rows' items may be scattered, or lie under nulls.
func (c *converter) convertList(a array.ListLike) (*column.Vector, error) {
	const maxItems = 1 << 28
	v := &column.Vector{Len: a.Len(), Nulls: nullsOf(a), Offsets: make([]uint32, 1, a.Len()+1)}
	var items []int32
	for i := range a.Len() {
		if !v.IsNull(i) {
			from, to := a.ValueOffsets(i)
			if from < 0 || to < from || to > min(int64(a.ListValues().Len()), 1<<31-1) {
				return nil, newCorruptionError("a list points outside its items")
			}
			if int64(len(items))+to-from > maxItems {
				return nil, fmt.Errorf("a few rows hold more than %d items", maxItems)
			}
			for ; from < to; from++ {
				items = append(items, int32(from))
			}
		}
		v.Offsets = append(v.Offsets, uint32(len(items)))
	}
	var first, end int32
	if len(items) > 0 {
		first, end = slices.Min(items), slices.Max(items)+1
	}
	child, err := c.convert(array.NewSlice(a.ListValues(), int64(first), int64(end)))
	if err != nil {
		return nil, typeconv.MapErrorToParentRow(v, err)
	}
	inOrder := len(items) == child.Len
	for i := range items {
		items[i] -= first
		inOrder = inOrder && int(items[i]) == i
	}
	if !inOrder {
		child = child.Take(items)
	}
	if a.DataType().ID() == arrow.MAP {
		v.Type, v.Children = column.MapOf(child.Children[0].Type, child.Children[1].Type), child.Children
		return typeconv.Maps(v)
	}
	v.Type, v.Children = column.ListOf(child.Type), []*column.Vector{child}
	return v, nil
}
