package source_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// A testSheet is rows, in which a string that starts with = is a formula with no stored result.
type testSheet struct {
	name   string
	rows   [][]any
	merged [][2]string
	table  string // the range of a table whose last row is its totals row
}

func buildWorkbook(t *testing.T, sheets ...testSheet) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	book := excelize.NewFile()
	check(book.SetSheetName("Sheet1", sheets[0].name))
	for _, s := range sheets {
		_, err := book.NewSheet(s.name)
		check(err)
		for i, row := range s.rows {
			for c, value := range row {
				cell := fmt.Sprintf("%c%d", 'A'+c, i+1)
				if formula, _ := value.(string); strings.HasPrefix(formula, "=") {
					check(book.SetCellFormula(s.name, cell, formula[1:]))
				} else if value != nil {
					check(book.SetCellValue(s.name, cell, value))
				}
			}
		}
		for _, r := range s.merged {
			check(book.MergeCell(s.name, r[0], r[1]))
		}
		if s.table != "" {
			check(book.AddTable(s.name, &excelize.Table{Range: s.table}))
		}
	}
	file, err := book.WriteToBuffer()
	check(err)
	in, err := zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	check(err)
	var out strings.Builder
	archive, edits := zip.NewWriter(&out), strings.NewReplacer("<table ", `<table totalsRowCount="1" `, ` t="str"><f>`, "><f>")
	for _, part := range in.File {
		r, err := part.Open()
		check(err)
		content, err := io.ReadAll(r)
		check(err)
		w, err := archive.Create(part.Name)
		check(err)
		_, err = edits.WriteString(w, string(content))
		check(err)
	}
	check(archive.Close())
	return out.String()
}

func TestXLSXLayout(t *testing.T) {
	const expected = `string int {"a":"x","n":3} {"a":"y","n":4}`
	sheet := func(rows ...[]any) string { return buildWorkbook(t, testSheet{name: "S", rows: rows}) }
	header, x, y := []any{"a", "n"}, []any{"x", 3}, []any{"y", 4}
	merged := buildWorkbook(t, testSheet{name: "S", rows: [][]any{header, x, {nil, 4}, {nil, 5}}, merged: [][2]string{{"A2", "A3"}}})
	runFileCases(t, "t.xlsx", []fileCase{
		{"formula as title", "", sheet([]any{"=TODAY()"}, nil, header, x, y), expected},
		{"formula skipped", "skip: 1", sheet([]any{"=1", "=2"}, header, x, y), expected},
		{"formula in the footer", "skip_footer: 1", sheet(header, x, y, []any{"Total", "=SUM(B2:B3)"}), expected},
		{"formula in the data", "", sheet(header, x, []any{"y", "=1"}), "!t.xlsx:3|B3|no stored result"},
		{"no header", "", sheet(x, y), "!t.xlsx:1|header: false"},
		{"units", "", sheet(header, []any{nil, "kg"}, x, y), "!t.xlsx:2|header_rows: 2"},
		{"units skipped", "header_rows: 2", sheet(header, []any{nil, "kg"}, x, y), expected},
		{"total", "", sheet(header, x, y, []any{"Total", 7}), "!t.xlsx:4|skip_footer: 1"},
		{"note", "", sheet(header, x, y, nil, []any{"Made by Ledger"}), "!t.xlsx:5|skip_footer: 1"},
		{"note with no blank row", "", sheet(header, x, y, []any{"Source: census"}), "!t.xlsx:4|skip_footer: 1"},
		{"summary", "", sheet(header, x, y, nil, []any{"of", "min", "max"}, []any{"n", 3, 4}), "!t.xlsx:5|skip"},
		{"declared total", "", buildWorkbook(t, testSheet{name: "S", rows: [][]any{header, x, y, {"Mean", "=1"}}, table: "A1:B4"}), expected},
		{"merged", "", merged, "!t.xlsx:2|A2:A3|merged_cells"},
		{"merged repeat", "merged_cells: repeat", merged, `string int {"a":"x","n":3} {"a":"x","n":4} {"a":null,"n":5}`},
		{"merged first", "merged_cells: first", merged, `string int {"a":"x","n":3} {"a":null,"n":4} {"a":null,"n":5}`},
	})
}

func TestXLSXSheets(t *testing.T) {
	january, february := testSheet{name: "Jan", rows: [][]any{{"n"}, {1}}}, testSheet{name: "Feb", rows: [][]any{{"N"}, {2.5}}}
	months := buildWorkbook(t, january, testSheet{name: "Empty"}, february)
	runFileCases(t, "t.xlsx", []fileCase{
		{"same header", "", months, `!"Jan"|"Feb"|sheet`},
		{"one", "sheet: Feb", months, `double {"N":2.5}`},
		{"list", "sheet: [Feb, jan]", months, `double {"N":2.5} {"N":1.0}`},
		{"all", "sheet: '*', file_field: f", months, `double string {"n":1.0,"f":"t.xlsx"} {"n":2.5,"f":"t.xlsx"}`},
		{"position", "sheet: '*', fields: {n: int}", months, "!t.xlsx[Feb]:2"},
	})
	rows, _, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: t.xlsx", "t.xlsx", buildWorkbook(t, january, testSheet{name: "Rates", rows: [][]any{{"rate"}}})))
	if err != nil {
		t.Fatal(err)
	}
	assertOutcome(t, strings.Join(rows.ListMessages(), "\n"), `t.xlsx: read the sheet "Jan" but not ["Rates"]; the option sheet selects others`)
}

func TestXLSXBlankRowsAreReported(t *testing.T) {
	for expected, rows := range map[string][][]any{
		"t.xlsx: skipped the rows whose cells are all empty": {{"a", "b"}, {1, 2}, nil, {3, 4}},
		"": append([][]any{nil, {"a", "b"}}, slices.Repeat([][]any{{1, 2}}, 20_000)...),
	} {
		read, _, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: t.xlsx", "t.xlsx", buildWorkbook(t, testSheet{name: "S", rows: rows})))
		if err != nil {
			t.Fatal(err)
		}
		if messages := strings.Join(read.ListMessages(), "\n"); messages != expected {
			t.Errorf("got %q, expected %q", messages, expected)
		}
	}
}

// A stored source is reused only if its definition has the text that it had.
func TestSingleSheetKeepsItsDefinition(t *testing.T) {
	assertOutcome(t, declareSource(t, "file: t.xlsx, sheet: Feb").Source.Definition(), `{file:["t.xlsx",],sheet:"Feb",} in "."`)
}
