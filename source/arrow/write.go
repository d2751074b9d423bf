package arrow

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/bitpack/unsafecast"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

// Write is a format.Writer.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	fields := out.Schema.Fields
	units, err := typeconv.TimeUnits(job, fields, out.Batches)
	if err != nil {
		return err
	}
	schema := schemaOf(fields, units)
	file, err := ipc.NewFileWriter(w, ipc.WithSchema(schema))
	if err != nil {
		return err
	}
	const batchCells = 1 << 19
	parts := typeconv.Parts(job, fields, out.Batches, min(max(batchCells/max(len(fields), 1), 1<<10), 1<<16))
	batches := parallel.Map(parts, func(p *typeconv.Part) (arrow.RecordBatch, error) { return newRecordBatch(schema, p) })
	if err := parallel.Each(job, batches, file.Write); err != nil {
		return err
	}
	return file.Close()
}

func newRecordBatch(schema *arrow.Schema, p *typeconv.Part) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(p.Vectors))
	for i, v := range p.Vectors {
		data, err := dataOf(v, schema.Field(i).Type)
		if err != nil {
			return nil, typeconv.WrapRowError(p.Before, p.Fields[i].Name, err)
		}
		arrays[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, arrays, int64(p.Len)), nil
}

// SchemaMessage encodes the schema of fields whose timestamps have those units.
func SchemaMessage(fields []column.Field, units []time.Duration) ([]byte, error) {
	var message bytes.Buffer
	payload := ipc.GetSchemaPayload(schemaOf(fields, units), memory.DefaultAllocator)
	_, err := payload.WritePayload(&message)
	return message.Bytes(), err
}

func schemaOf(fields []column.Field, units []time.Duration) *arrow.Schema {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = fieldOf(f, units[i])
	}
	return arrow.NewSchema(out, nil)
}

func fieldOf(f column.Field, unit time.Duration) arrow.Field {
	children := make([]arrow.Field, len(f.Type.Fields))
	for i, child := range typeconv.NameMembers(f.Type) {
		children[i] = fieldOf(child, unit)
	}
	out := arrow.Field{Name: f.Name, Nullable: true}
	switch f.Type.Kind {
	case column.Decimal:
		out.Type = &arrow.Decimal128Type{Precision: decimal.MaxDigits, Scale: int32(f.Type.Scale)}
	case column.Timestamp:
		if out.Type = arrow.FixedWidthTypes.Timestamp_us; unit == time.Nanosecond {
			out.Type = arrow.FixedWidthTypes.Timestamp_ns
		}
	case column.List:
		out.Type = arrow.ListOfField(children[0])
	case column.Map:
		out.Type = arrow.MapOf(children[0].Type, children[1].Type)
	case column.Struct:
		out.Type = arrow.StructOf(children...)
	default:
		out.Type = [...]arrow.DataType{
			column.Null: arrow.Null, column.Bool: arrow.FixedWidthTypes.Boolean, column.Int: arrow.PrimitiveTypes.Int64,
			column.Double: arrow.PrimitiveTypes.Float64, column.String: arrow.BinaryTypes.String, column.Bytes: arrow.BinaryTypes.Binary,
			column.Date: arrow.FixedWidthTypes.Date32, column.Duration: arrow.FixedWidthTypes.Duration_ns,
		}[f.Type.Kind]
	}
	return out
}

func newBuffer[T any](values []T) *memory.Buffer {
	return memory.NewBufferBytes(unsafecast.Slice[byte](values))
}

// dataOf lays a vector out as t, sharing its memory where the two agree.
func dataOf(v *column.Vector, t arrow.DataType) (_ arrow.ArrayData, err error) {
	buffers, nulls := []*memory.Buffer{nil}, v.Nulls.Count()
	if nulls > 0 {
		valid := make([]uint64, (v.Len+63)/64)
		copy(valid, v.Nulls)
		for i := range valid {
			valid[i] = ^valid[i]
		}
		buffers[0] = newBuffer(valid)
		v = withClearNulls(v)
	}
	var children []arrow.ArrayData
	switch v.Type.Kind {
	case column.Null:
		buffers[0], nulls = nil, v.Len
	case column.Bool:
		buffers = append(buffers, newBuffer(typeconv.AppendBits(nil, v.Ints)))
	case column.Double:
		buffers = append(buffers, newBuffer(v.Doubles))
	case column.Decimal:
		buffers = append(buffers, newBuffer(v.Decimals))
	case column.Date:
		buffers = append(buffers, newBuffer(typeconv.Cast[int32](v.Ints)))
	case column.Timestamp:
		var counts []int64
		counts, err = typeconv.Counts(v, t.(*arrow.TimestampType).Unit.Multiplier())
		buffers = append(buffers, newBuffer(counts))
	case column.String, column.Bytes, column.List, column.Map:
		if v = rebaseOffsets(v.Flat()); v.Offsets[v.Len] > math.MaxInt32 {
			return nil, errors.New("a few rows hold more than the 2 GB that an Arrow array can")
		}
		if buffers = append(buffers, newBuffer(v.Offsets)); v.Children == nil {
			buffers = append(buffers, newBuffer(v.Bytes))
			break
		}
		items := v.Children[0]
		if v.Type.Kind == column.Map {
			items = &column.Vector{Type: column.StructOf(v.Type.Fields...), Len: items.Len, Children: v.Children}
		}
		children, err = childrenOf([]*column.Vector{items}, t)
	case column.Struct:
		children, err = childrenOf(v.Children, t)
	default:
		buffers = append(buffers, newBuffer(v.Ints))
	}
	if err != nil {
		return nil, typeconv.MapErrorToParentRow(v, err)
	}
	return array.NewData(t, v.Len, buffers, children, nulls, 0), nil
}

func childrenOf(vectors []*column.Vector, parent arrow.DataType) (children []arrow.ArrayData, _ error) {
	for i, f := range parent.(arrow.NestedType).Fields() {
		child, err := dataOf(vectors[i], f.Type)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

// withClearNulls returns v with nothing under its nulls. What lies there may be
// a value that the pipeline removed, and must not reach the file.
func withClearNulls(v *column.Vector) *column.Vector {
	out := *v
	switch {
	case v.Ints != nil && v.Nanos == nil:
		out.Ints = column.FillNulls(v.Ints, v.Nulls, 0)
	case v.Doubles != nil:
		out.Doubles = column.FillNulls(v.Doubles, v.Nulls, 0)
	case v.Codes != nil:
		return v.Flat()
	default:
		out = *column.New(v.Type, v.Len)
		for i := range v.Len {
			out.AppendFrom(v, i)
		}
	}
	return &out
}

// rebaseOffsets returns v with offsets that start at 0, and no bytes or items beyond its own.
func rebaseOffsets(v *column.Vector) *column.Vector {
	from, to := v.Offsets[0], v.Offsets[v.Len]
	out := &column.Vector{Type: v.Type, Len: v.Len, Offsets: v.Offsets[:v.Len+1]}
	if from > 0 {
		out.Offsets = slices.Clone(out.Offsets)
		for i := range out.Offsets {
			out.Offsets[i] -= from
		}
	}
	if v.Children == nil {
		out.Bytes = v.Bytes[from:to]
	}
	for _, child := range v.Children {
		out.Children = append(out.Children, child.Slice(int(from), int(to)))
	}
	return out
}
