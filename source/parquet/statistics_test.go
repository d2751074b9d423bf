package parquet

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/formattest"
)

func TestStatistics(t *testing.T) {
	decimals := &column.Vector{Type: column.DecimalOf(2), Len: 2, Decimals: []decimal.Int{decimal.FromInt(1), decimal.FromInt(-1)}}
	binary := column.New(column.Bytes.Type(), 0)
	binary.AppendText([]byte("a" + strings.Repeat("\xff", 70)))
	withNull := column.OfInts(column.Int, 5)
	withNull.AppendNull()
	long := strings.Repeat("x", 62)
	for _, test := range []struct {
		values       *column.Vector
		lower, upper string // empty if there are no bounds
	}{
		{column.OfInts(column.Int, 3, -7, 3, 3), "-7", "3"},
		{withNull, "5", "5"},
		{column.Nulls(column.Int.Type(), 2), "", ""},
		{column.OfInts(column.Bool, 1, 0), "false", "true"},
		{column.OfInts(column.Date, 9, -1), "-1", "9"},
		{column.OfDoubles(0), "-0", "0"},
		{column.OfDoubles(math.Copysign(0, -1), math.Inf(-1)), "-Inf", "0"},
		{column.OfDoubles(1, math.NaN()), "", ""},
		{decimals, strings.Repeat("\xff", 16), strings.Repeat("\x00", 15) + "\x01"},
		{column.OfStrings("é", "", "z"), "", "é"},
		{column.OfStrings(long + "a€€"), long + "a", long + "b"},
		{column.OfStrings(long + "éé"), long + "é", long + "ê"},
		{column.OfStrings(strings.Repeat("\U0010FFFF", 20)), "", ""},
		{binary, "a" + strings.Repeat("\xff", 63), "b"},
	} {
		rows := formattest.One(test.values)
		var data bytes.Buffer
		if err := Write(parallel.NewJob(t.Context()), &data, format.Output{Schema: column.PositionalSchema(rows.Fields), Batches: rows.SplitIntoBatches(10)}); err != nil {
			t.Fatal(err)
		}
		file, err := library.OpenFile(bytes.NewReader(data.Bytes()), int64(data.Len()))
		if err != nil || len(file.Metadata().ColumnOrders) != 1 {
			t.Fatalf("%s: no column order: %v", rows, err)
		}
		var lower, upper string
		if low, high, ok := file.RowGroups()[0].ColumnChunks()[0].(*library.FileColumnChunk).Bounds(); ok {
			lower, upper = fmt.Sprint(low), fmt.Sprint(high)
		}
		if lower != test.lower || upper != test.upper {
			t.Errorf("%s: got %q to %q, expected %q to %q", rows, lower, upper, test.lower, test.upper)
		}
	}
}
