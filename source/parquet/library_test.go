package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/formattest"
)

// generateOrders returns an id, a price with nulls, a status with few values and a customer with many.
func generateOrders(rowCount int) formattest.Rows {
	random := rand.New(rand.NewPCG(1, 2))
	price, status, customer := column.New(column.Double.Type(), 0), column.New(column.String.Type(), 0), column.New(column.String.Type(), 0)
	for range rowCount {
		if random.IntN(20) == 0 {
			price.AppendNull()
		} else {
			price.AppendDouble(float64(random.IntN(50_000)) / 100)
		}
		status.AppendText([]byte([]string{"paid", "open", "refunded"}[random.IntN(3)]))
		customer.AppendText(fmt.Appendf(nil, "customer-%d", random.IntN(1e7)))
	}
	rows := formattest.Rows{Vectors: []*column.Vector{column.Sequence(0, rowCount), price, status, customer}}
	for i, v := range rows.Vectors {
		rows.Fields = append(rows.Fields, column.Field{Name: fmt.Sprint("f", i), Type: v.Type})
	}
	return rows
}

// writeWithLibrary uses the column writers of parquet-go, which avoid its reflection and its rows.
func writeWithLibrary(rows formattest.Rows, w io.Writer) error {
	writer := library.NewWriter(w, library.Compression(&library.Snappy), library.MaxRowsPerRowGroup(1<<17), library.NewSchema("orders", library.Group{
		"f0": library.Optional(library.Int(64)), "f1": library.Optional(library.Leaf(library.DoubleType)),
		"f2": library.Optional(library.Encoded(library.String(), &library.RLEDictionary)), "f3": library.Optional(library.String()),
	}))
	var values []library.Value
	for c, v := range rows.Vectors {
		for i := range v.Len {
			value, level := library.NullValue(), 1
			switch {
			case v.IsNull(i):
				level = 0
			case v.Type.Kind == column.Int:
				value = library.Int64Value(v.Ints[i])
			case v.Type.Kind == column.Double:
				value = library.DoubleValue(v.Doubles[i])
			default:
				value = library.ByteArrayValue(v.Text(i))
			}
			if values = append(values, value.Level(0, level, c)); len(values) < 1024 && i < v.Len-1 {
				continue
			}
			if _, err := writer.ColumnWriters()[c].WriteRowValues(values); err != nil {
				return err
			}
			values = values[:0]
		}
	}
	return writer.Close()
}

// readWithLibrary converts each page to a vector through the value reader of parquet-go, and counts the cells.
func readWithLibrary(data []byte) (cellCount int, err error) {
	file, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return 0, err
	}
	values := make([]library.Value, 1024)
	for _, group := range file.RowGroups() {
		for c, chunk := range group.ColumnChunks() {
			kind, pages := [...]column.Kind{column.Int, column.Double, column.String, column.String}[c], chunk.Pages()
			for {
				page, err := pages.ReadPage()
				if errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					return 0, err
				}
				v, reader := column.New(kind.Type(), int(page.NumValues())), page.Values()
				for n := 0; err == nil; appendValues(v, values[:n]) {
					n, err = reader.ReadValues(values)
				}
				cellCount += v.Len
				library.Release(page)
			}
			pages.Close()
		}
	}
	return cellCount, nil
}

func appendValues(v *column.Vector, values []library.Value) {
	for _, value := range values {
		switch {
		case value.IsNull():
			v.AppendNull()
		case v.Type.Kind == column.Int:
			v.AppendInt(value.Int64())
		case v.Type.Kind == column.Double:
			v.AppendDouble(value.Double())
		default:
			v.AppendText(value.ByteArray())
		}
	}
}

func TestReadsWhatTheLibraryWrites(t *testing.T) {
	rows := generateOrders(3000)
	var file bytes.Buffer
	if err := writeWithLibrary(rows, &file); err != nil {
		t.Fatal(err)
	}
	actual, err := formattest.Read(t, Read, file.Bytes())
	formattest.AssertRows(t, actual, err, rows.String())
}

// BenchmarkPages compares this package with parquet-go on one thread.
func BenchmarkPages(b *testing.B) {
	const rowCount = 1_000_000
	rows, job := generateOrders(rowCount), parallel.NewJob(b.Context())
	job.Threads = 1
	file, err := rows.Write(b, Write, 8192)
	if err != nil {
		b.Fatal(err)
	}
	parser, err := infer.NewState(&infer.Options{}, rows.Declared()).Resolve()
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, operation func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := operation(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("read/edk", func() error {
		return parallel.Each(job, Read(job, formattest.File(file), &format.Options{}), func(s format.Split) error {
			_, err := s.Read(parser)
			return err
		})
	})
	run("read/parquet-go", func() error {
		cellCount, err := readWithLibrary(file)
		if err == nil && cellCount != rowCount*len(rows.Fields) {
			return fmt.Errorf("read %d cells", cellCount)
		}
		return err
	})
	run("write/edk", func() error {
		return Write(job, io.Discard, format.Output{Schema: column.PositionalSchema(rows.Fields), Batches: rows.SplitIntoBatches(8192)})
	})
	run("write/parquet-go", func() error { return writeWithLibrary(rows, io.Discard) })
}
