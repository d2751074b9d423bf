package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/parallel"
	"edk/source/arrow"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

// A rowGroup is encoded rows. The offsets in its metadata count from its own start.
type rowGroup struct {
	meta pq.RowGroup
	data []byte
}

// Write is a format.Writer. Each row group is encoded on a core of its own.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	fields := out.Schema.Fields
	units, err := typeconv.TimeUnits(job, fields, out.Batches)
	if err != nil {
		return err
	}
	meta, err := buildMetadata(fields, units)
	if err != nil {
		return err
	}
	s, err := parseSchema(meta.Schema)
	if err != nil {
		return err
	}
	// Readers ignore the bounds of a column that declares no order.
	meta.ColumnOrders = slices.Repeat([]pq.ColumnOrder{{Value: &pq.TypeDefinedOrder{}}}, len(s.leaves))
	offset := int64(0)
	write := func(data []byte) error {
		offset += int64(len(data))
		_, err := w.Write(data)
		return err
	}
	if err := write([]byte(magic)); err != nil {
		return err
	}
	const groupCells = 1 << 20
	parts := typeconv.Parts(job, fields, out.Batches, min(max(groupCells/len(s.leaves), 1<<12), 1<<17))
	groups := parallel.Map(parts, func(p *typeconv.Part) (*rowGroup, error) {
		g := &rowGroup{meta: pq.RowGroup{NumRows: int64(p.Len)}}
		for i, n := range s.root.children {
			if err := g.add(n, p.Vectors[i], units[i]); err != nil {
				return nil, typeconv.WrapRowError(p.Before, n.Name, err)
			}
		}
		return g, nil
	})
	err = parallel.Each(job, groups, func(g *rowGroup) error {
		for i := range g.meta.Columns {
			c := &g.meta.Columns[i].MetaData
			if c.DataPageOffset += offset; len(c.Encoding) > 2 {
				c.DictionaryPageOffset += offset
			}
		}
		g.meta.Ordinal = int16(len(meta.RowGroups))
		meta.RowGroups, meta.NumRows = append(meta.RowGroups, g.meta), meta.NumRows+g.meta.NumRows
		return write(g.data)
	})
	if err != nil {
		return err
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), meta)
	if err != nil {
		return err
	}
	return write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

// buildMetadata returns the metadata of a file with no rows.
func buildMetadata(fields []column.Field, units []time.Duration) (*pq.FileMetaData, error) {
	if len(fields) == 0 {
		return nil, errors.New("a Parquet file needs at least one field")
	}
	meta := &pq.FileMetaData{
		Version: 1, CreatedBy: "edk", RowGroups: []pq.RowGroup{},
		Schema: []pq.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(fields)))}},
	}
	var err error
	for i, f := range fields {
		if meta.Schema, err = appendElements(meta.Schema, f, pq.Optional, units[i]); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	message, err := arrow.SchemaMessage(fields, units)
	meta.KeyValueMetadata = []pq.KeyValue{{Key: arrowSchema, Value: base64.StdEncoding.EncodeToString(message)}}
	return meta, err
}

func appendElements(all []pq.SchemaElement, f column.Field, repetition pq.FieldRepetitionType, unit time.Duration) (_ []pq.SchemaElement, err error) {
	e := pq.SchemaElement{Name: f.Name, RepetitionType: thrift.New(repetition)}
	annotate := func(logical pq.LogicalTypeValue, older deprecated.ConvertedType) {
		e.LogicalType.Value, e.ConvertedType = logical, thrift.New(older)
	}
	children := typeconv.NameMembers(f.Type)
	wrapper := pq.SchemaElement{RepetitionType: thrift.New(pq.Repeated), NumChildren: thrift.New(int32(len(children)))}
	if !f.Type.Kind.Nested() {
		e.Type.Set([...]pq.Type{
			column.Null: pq.Int32, column.Bool: pq.Boolean, column.Int: pq.Int64, column.Double: pq.Double,
			column.Decimal: pq.FixedLenByteArray, column.String: pq.ByteArray, column.Bytes: pq.ByteArray,
			column.Date: pq.Int32, column.Timestamp: pq.Int64, column.Duration: pq.Int64,
		}[f.Type.Kind])
	}
	switch f.Type.Kind {
	case column.Null:
		e.LogicalType.Value = &pq.NullType{}
	case column.Decimal:
		e.TypeLength, e.Precision, e.Scale = thrift.New[int32](16), thrift.New[int32](decimal.MaxDigits), thrift.New(int32(f.Type.Scale))
		annotate(&pq.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}, deprecated.Decimal)
	case column.String:
		annotate(&pq.StringType{}, deprecated.UTF8)
	case column.Date:
		annotate(&pq.DateType{}, deprecated.Date)
	case column.Timestamp:
		if unit == time.Nanosecond {
			e.LogicalType.Value = &pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.NanoSeconds{}}}
		} else {
			annotate(&pq.TimestampType{IsAdjustedToUTC: true, Unit: pq.TimeUnit{Value: &pq.MicroSeconds{}}}, deprecated.TimestampMicros)
		}
	case column.List:
		annotate(&pq.ListType{}, deprecated.List)
		e.NumChildren, wrapper.Name, children = thrift.New[int32](1), "list", []column.Field{{Name: "element", Type: f.Type.Item()}}
	case column.Map:
		annotate(&pq.MapType{}, deprecated.Map)
		e.NumChildren, wrapper.Name = thrift.New[int32](1), "key_value"
	case column.Struct:
		if e.NumChildren = wrapper.NumChildren; len(children) == 0 {
			return nil, errors.New("a struct with no fields cannot be written to Parquet; drop it, or write arrow or jsonl")
		}
	}
	if all = append(all, e); wrapper.Name != "" {
		all = append(all, wrapper)
	}
	for i, child := range children {
		repetition := pq.Optional
		if f.Type.Kind == column.Map && i == 0 {
			repetition = pq.Required
		}
		if all, err = appendElements(all, child, repetition, unit); err != nil {
			return nil, err
		}
	}
	return all, nil
}
