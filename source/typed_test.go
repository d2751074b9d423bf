package source_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/internal/text"
)

// encodeFile returns a file with the one field a.
func encodeFile(t *testing.T, name, spelled string, cells ...string) string {
	schema, rows := newKeyedBatch([]*column.Vector{column.Sequence(0, len(cells))}, parseVector(t, spelled, cells...))
	return formatRows(t, name, schema, rows, false)
}

func TestTimezoneOfTypedFiles(t *testing.T) {
	// In the footer, these bytes are a timestamp's type and whether it is in UTC.
	localParquet := strings.Replace(encodeFile(t, "parquet", "timestamp", "1969-04-05T10:00:00Z"), "\x8c\x11", "\x8c\x12", 1)
	micros := time.Date(1969, 4, 5, 10, 0, 0, 0, time.UTC).UnixMicro()
	var localArrow bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: &arrow.TimestampType{Unit: arrow.Microsecond}}}, nil)
	b, w := array.NewRecordBuilder(memory.DefaultAllocator, schema), ipc.NewWriter(&localArrow, ipc.WithSchema(schema))
	b.Field(0).(*array.TimestampBuilder).Append(arrow.Timestamp(micros))
	if err := w.Write(b.NewRecordBatch()); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	const zone, expected = "timezone: Asia/Tokyo", `timestamp {"a":"1969-04-05T01:00:00Z"}`
	for name, local := range map[string]string{"parquet": localParquet, "arrow": localArrow.String()} {
		runFileCases(t, "t."+name, []fileCase{
			{"local", zone, local, expected},
			{"UTC", zone, encodeFile(t, name, "timestamp", "1969-04-05T01:00:00Z"), expected},
			{"date", zone + ", fields: {a: timestamp}", encodeFile(t, name, "date", "2021-04-05"), `timestamp {"a":"2021-04-04T15:00:00Z"}`},
		})
	}
}

func TestNullValuesOfTypedFiles(t *testing.T) {
	const option = "null_values: ['-', '-999', '9999-12-31']"
	runFileCases(t, "t.parquet", []fileCase{
		{"int", option, encodeFile(t, "parquet", "int", "-999", "1"), `int {"a":null} {"a":1}`},
		{"double", option, encodeFile(t, "parquet", "double", "-999", "null", "1"), `double {"a":null} {"a":null} {"a":1.0}`},
		{"date", option, encodeFile(t, "parquet", "date", "9999-12-31"), `date {"a":null}`},
	})
}

func TestUnitingWithDoublesRoundsNothing(t *testing.T) {
	for _, c := range [][5]string{
		{"decimal(2)", "12345678901234567.89", "double", "1.5", "!1.arrow:2|12345678901234567.89|lose digits"},
		{"int", "9007199254740993", "double", "1.5", "!1.arrow:2|lose digits"},
		{"list<decimal(2)>", "[12345678901234567.89]", "list<double>", "[1.5]", "!1.arrow:2|lose digits"},
		{"decimal(18)", "-0.1", "double", "1.5", `double {"a":null} {"a":-0.1} {"a":1.5}`},
	} {
		assertOutcome(t, readOutcome(t, declareSource(t, "file: '*.arrow'", "1.arrow", encodeFile(t, "arrow", c[0], "null", c[1]), "2.arrow", encodeFile(t, "arrow", c[2], c[3]))), c[4])
	}
}

func TestParquetMetadataThatDoesNotMatterIsIgnored(t *testing.T) {
	rewriteFooter := func(edit func(*pq.FileMetaData), old, replacement string) string {
		file := []byte(encodeFile(t, "parquet", "int", "7"))
		start := len(file) - 8 - int(binary.LittleEndian.Uint32(file[len(file)-8:]))
		var metadata pq.FileMetaData
		if err := thrift.Unmarshal(new(thrift.CompactProtocol), file[start:len(file)-8], &metadata); err != nil {
			t.Fatal(err)
		}
		edit(&metadata)
		footer, err := thrift.Marshal(new(thrift.CompactProtocol), &metadata)
		if err != nil || !bytes.Contains(footer, []byte(old)) {
			t.Fatalf("the footer lacks %q: %v", old, err)
		}
		footer = bytes.ReplaceAll(footer, []byte(old), []byte(replacement))
		return string(file[:start]) + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
	}
	addEntries := func(m *pq.FileMetaData) {
		m.KeyValueMetadata = []pq.KeyValue{{Key: "k", Value: "gone"}}
		m.RowGroups[0].Columns[0].MetaData.KeyValueMetadata = m.KeyValueMetadata
	}
	annotate := func(m *pq.FileMetaData) { m.Schema[1].LogicalType.Value = &pq.UUIDType{} }
	// In the page header, these bytes are the value count, 1, and the encoding, PLAIN.
	unknownEncoding := strings.Replace(encodeFile(t, "parquet", "double", "7"), "\x15\x02\x15\x00", "\x15\x02\x15\x14", 1)
	runFileCases(t, "t.parquet", []fileCase{
		{"entry with no value", "", rewriteFooter(addEntries, "\x18\x04gone", ""), `int {"a":7}`},
		{"annotation of another type", "", rewriteFooter(annotate, "", ""), `int {"a":7}`},
		{"unknown encoding", "", unknownEncoding, "!number 10|unsupported"},
	})
}

func TestArrowUUID(t *testing.T) {
	storage := &arrow.FixedSizeBinaryType{ByteWidth: 16}
	metadata := arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName}, []string{"arrow.uuid"})
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: storage, Nullable: true, Metadata: metadata}}, nil)
	var file bytes.Buffer
	b, w := array.NewRecordBuilder(memory.DefaultAllocator, schema), ipc.NewWriter(&file, ipc.WithSchema(schema))
	b.Field(0).(*array.FixedSizeBinaryBuilder).Append([]byte("0123456789abcdef"))
	b.Field(0).AppendNull()
	if err := w.Write(b.NewRecordBatch()); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	assertOutcome(t, readOutcome(t, declareSource(t, "file: t.arrow", "t.arrow", file.String())), `string {"a":"30313233-3435-3637-3839-616263646566"} {"a":null}`)
}

func TestTupleMembersGetNames(t *testing.T) {
	schema, rows := newKeyedBatch([]*column.Vector{column.Sequence(0, 1)}, text.Tuple([]*column.Vector{column.OfStrings("x"), column.Sequence(7, 1)}))
	for _, name := range []string{"t.arrow", "t.parquet"} {
		assertOutcome(t, readOutcome(t, declareSource(t, "file: "+name, name, formatRows(t, name[2:], schema, rows, false))), `struct<key0:string,key1:int> {"a":{"key0":"x","key1":7}}`)
	}
}
