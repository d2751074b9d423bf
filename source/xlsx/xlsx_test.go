package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/formattest"
)

func check(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, file []byte, options format.Options) (formattest.Rows, error) {
	job := parallel.NewJob(t.Context())
	return formattest.Collect(job, Read(job, formattest.File(file), &options))
}

// withSheet returns a workbook whose sheet is the given XML.
func withSheet(t testing.TB, sheet string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, p := range append(fixedParts, [2]string{"xl/styles.xml", buildStyles()}, [2]string{"xl/worksheets/sheet1.xml", sheet}) {
		header := &zip.FileHeader{Name: p[0]}
		if len(p[1]) > maxSmallPart { // packing small parts would only slow the fuzzer
			header.Method = zip.Deflate
		}
		w, _ := archive.CreateHeader(header)
		_, err := io.WriteString(w, p[1])
		check(t, err)
	}
	check(t, archive.Close())
	return file.Bytes()
}

func sheetOf(cells ...string) string {
	return `<worksheet><sheetData><row><c t="str"><v>a</v></c></row><row>` + strings.Join(cells, "</row><row>") + "</row></sheetData></worksheet>"
}

func TestRoundTrip(t *testing.T) {
	rows := formattest.Sample(1, formattest.Types(), 3000, false)
	rows.Vectors[1] = column.Sequence(1<<53-1000, 3000) // a row with no values would be a blank one
	file, err := rows.Write(t, Write, 700)
	check(t, err)
	got, err := formattest.Read(t, Read, file, rows.Declared()...)
	formattest.AssertRows(t, got, err, rows.String())
}

func TestTypesComeBackUndeclared(t *testing.T) {
	var rows formattest.Rows
	for kind, texts := range [][]string{
		column.Bool: {"true", "false"}, column.Int: {"1", "-999999999999999"}, column.Double: {"1", "0.30000000000000004"},
		column.String: {"007", "12"}, column.Date: {"1899-12-31", "9999-12-31"}, column.Timestamp: {"2021-04-05T00:00:00Z", "2021-04-05T01:02:03.000000004Z"},
	} {
		if texts != nil {
			v := formattest.Values(t, column.Kind(kind).Type(), texts...)
			rows.Fields, rows.Vectors = append(rows.Fields, column.Field{Name: v.Type.String(), Type: v.Type}), append(rows.Vectors, v)
		}
	}
	file, _ := rows.Write(t, Write, 1)
	got, err := formattest.Read(t, Read, file)
	formattest.AssertRows(t, got, err, rows.String())
}

func TestExcelizeReadsWhatIsWritten(t *testing.T) {
	for _, c := range []struct {
		v     *column.Vector
		shown string
	}{
		{column.OfStrings("=1+1"), "=1+1"},
		{column.OfStrings(" <é>\n_x0041_"), " <é>\n_x0041_"},
		{column.OfInts(column.Int, 1<<53+1), "9007199254740993"},
		{column.OfInts(column.Bool, 1), "TRUE"},
		{formattest.Values(t, column.DecimalOf(2), "19.9"), "19.90"},
		{formattest.Values(t, column.Date.Type(), "2021-04-05"), "2021-04-05"},
		{formattest.Values(t, column.Timestamp.Type(), "2021-04-05T06:07:08Z"), "2021-04-05 06:07:08 UTC"},
	} {
		file, _ := formattest.One(c.v).Write(t, Write, 1)
		book, err := excelize.OpenReader(bytes.NewReader(file))
		check(t, err)
		shown, _ := book.GetCellValue("Sheet1", "A2")
		if formula, _ := book.GetCellFormula("Sheet1", "A2"); shown != c.shown || formula != "" {
			t.Errorf("shows %q with formula %q, expected %q", shown, formula, c.shown)
		}
	}
}

func TestWritingPastTheLimits(t *testing.T) {
	_, err := formattest.One(column.Sequence(0, maxRows)).Write(t, Write, 8192)
	formattest.AssertError(t, err, "at most 1048575 rows")
	_, err = formattest.One(column.OfStrings(strings.Repeat("é", 32767), strings.Repeat("🙂", 16384))).Write(t, Write, 1)
	formattest.AssertError(t, err, `row 2, field "a"`, "32767 characters")
}

func TestWorkbookAsPeopleMakeThem(t *testing.T) {
	for _, epoch04 := range []bool{false, true} {
		book := excelize.NewFile()
		_, err := book.NewSheet("Sales")
		percent, _ := book.NewStyle(&excelize.Style{NumFmt: 9})
		day, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new(`[$-409]d\ mmm\ yy;@`)})
		hours, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new(`[Red]0.0 "days"`)})
		check(t, err, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &epoch04}),
			book.SetCellValue("Sheet1", "A1", "notes"),
			book.SetCellValue("Sales", "B2", "Sales report"),
			book.SetSheetRow("Sales", "B4", &[]any{" code ", "share", "day", "at", "wait"}),
			book.SetSheetRow("Sales", "B5", &[]any{"0042", 0.256, time.Date(2021, 4, 5, 0, 0, 0, 0, time.UTC), time.Date(2021, 4, 5, 6, 7, 8, 0, time.UTC), 2}),
			book.SetSheetRow("Sales", "B7", &[]any{"", 1}),
			book.SetCellRichText("Sales", "B7", []excelize.RichTextRun{{Text: "1"}, {Text: "2", Font: &excelize.Font{Bold: true}}}),
			book.SetCellStyle("Sales", "C5", "C9", percent), book.SetCellStyle("Sales", "D5", "D9", day), book.SetCellStyle("Sales", "F5", "F9", hours))
		file, err := book.WriteToBuffer()
		check(t, err)

		const expected = "struct<code:string,share:double,day:date,at:timestamp,wait:int>\n" +
			`"0042" 0.256 "2021-04-05" "2021-04-05T06:07:08Z" 2` + "\n" + `"12" 1.0 null null null`
		for _, skip := range []*int{nil, new(3)} {
			got, err := read(t, file.Bytes(), format.Options{Sheets: []string{"Sales"}, Options: infer.Options{Layout: infer.Layout{Skip: skip}}})
			formattest.AssertRows(t, got, err, expected)
		}
		got, err := read(t, file.Bytes(), format.Options{Options: infer.Options{Layout: infer.Layout{Header: new(false)}}})
		formattest.AssertRows(t, got, err, "struct<column1:string>\n"+`"notes"`)
		_, err = read(t, file.Bytes(), format.Options{Sheets: []string{"Sale"}})
		formattest.AssertError(t, err, `did you mean "Sales"`)

		check(t, book.SetCellValue("Sheet1", "A1", "Exported in April"))
		file, _ = book.WriteToBuffer()
		_, err = read(t, file.Bytes(), format.Options{})
		formattest.AssertError(t, err, "looks like a note", `["Sales"]`)
	}
}

var cellCases = []struct{ sheet, expected string }{
	{sheetOf(`<c><v>1.5</v><is><t>99</t></is></c>`, `<c><is><t>99</t></is><v>2.5</v></c>`), "struct<a:double>\n1.5\n2.5"},
	{sheetOf(`<c t="inlineStr"><v>1</v><is><t>x</t></is></c>`, `<c t="inlineStr"><is><t>y</t></is><v>1</v></c>`), "struct<a:string>\n\"x\"\n\"y\""},
	{sheetOf(`<c><v>1.5</v><extLst><ext><v>99</v></ext></extLst></c><extLst><ext><c><v>7</v></c></ext></extLst>`), "struct<a:double>\n1.5"},
	{sheetOf(`<c s="3"><v>-1</v></c>`, `<c s="3"><v>-18260</v></c>`), "struct<a:date>\n\"1899-12-29\"\n\"1850-01-01\""},
	{sheetOf(`<c s="4"><v>-1.25</v></c>`), "struct<a:timestamp>\n\"1899-12-28T18:00:00Z\""},
	{sheetOf(`<c><f>1+1</f><v>2</v></c>`, `<c t="e"><f>NA()</f><v>#N/A</v></c>`), "struct<a:int>\n2\nnull"},
	{sheetOf(`<c><v>19.899999999999999</v></c>`, `<c><v>1E-3</v></c>`), "struct<a:double>\n19.9\n0.001"},
	{sheetOf(`<c s="3"><v>59</v></c>`, `<c s="3"><v>61</v></c>`, `<c t="d"><v>2021-04-05</v></c>`), "struct<a:date>\n\"1900-02-28\"\n\"1900-03-01\"\n\"2021-04-05\""},
	{sheetOf(`<c s="4"><v>44291.999999999993</v></c>`), "struct<a:timestamp>\n\"2021-04-06T00:00:00Z\""},
	{sheetOf(`<c><v>1</v></c>`, `<c r="C3"><v>2</v></c>`), "struct<a:int,column3:int>\n1 null\nnull 2"},
	{sheetOf("<c t = 'inlineStr'>\n<is><t>a<![CDATA[<b>]]><!-- > -->&#xe9;_xD83D__xDE42_</t><rPh><t>no</t></rPh></is></c>"), "struct<a:string>\n\"a<b>é🙂\""},
	{strings.NewReplacer("</", "</x:", "<", "<x:").Replace(sheetOf(`<c><v>1</v></c>`)), "struct<a:int>\n1"},
}

func TestCells(t *testing.T) {
	for _, c := range cellCases {
		got, err := formattest.Read(t, Read, withSheet(t, c.sheet))
		formattest.AssertRows(t, got, err, c.expected)
	}
}

func TestRowsKeepTheirNumbersAcrossFragments(t *testing.T) {
	cells := append(slices.Repeat([]string{`<c><v>1</v></c>`}, 60_000), `<c><f>A1</f></c>`)
	_, err := formattest.Read(t, Read, withSheet(t, sheetOf(cells...)))
	formattest.AssertError(t, err, "cell A60002", "no stored result")
}

func TestInvalidFiles(t *testing.T) {
	whole := sheetOf(`<c><v>1</v></c>`)
	for words, file := range map[string][]byte{
		"not an XLSX file": []byte("a,b\n"),
		"old .xls":         []byte("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"),
		"malformed":        withSheet(t, whole[:strings.Index(whole, "</sheetData>")]),
		"header_rows: 2": withSheet(t, `<worksheet><row><c t="str"><v>Who</v></c><c r="C1" t="str"><v>What</v></c></row><row>`+
			`<c t="str"><v>a</v></c><c t="str"><v>b</v></c><c t="str"><v>c</v></c></row><row><c><v>1</v></c></row></worksheet>`),
		"is empty":           withSheet(t, "<worksheet><sheetData/></worksheet>"),
		"not a value":        withSheet(t, sheetOf(`<c t="s"><v>0</v></c>`)),
		"out of order":       withSheet(t, sheetOf(`<c r="B2"><v>1</v></c><c r="A2"><v>1</v></c>`)),
		"200 times its size": withSheet(t, strings.Repeat(" ", maxSmallPart+1)),
	} {
		_, err := formattest.Read(t, Read, file)
		formattest.AssertError(t, err, words)
	}
}

func TestCorruptionNeverChangesTheRows(t *testing.T) {
	file, _ := formattest.Sample(1, formattest.Scalars(), 20, false).Write(t, Write, 20)
	expected, _ := formattest.ReadWithoutPanic(t, Read, file)
	for at := 0; at < len(file); at += 11 {
		changed := bytes.Clone(file)
		changed[at] ^= 1 << (at % 8)
		if got, ok := formattest.ReadWithoutPanic(t, Read, changed); ok && got != expected {
			t.Fatalf("a changed bit in byte %d gave other rows", at)
		}
	}
}

func FuzzSheet(f *testing.F) {
	for _, c := range cellCases {
		f.Add(c.sheet)
	}
	f.Fuzz(func(t *testing.T, sheet string) { formattest.ReadWithoutPanic(t, Read, withSheet(t, sheet)) })
}

func BenchmarkParse(b *testing.B) {
	var fragment []byte
	for i := 1; i <= 5000; i++ {
		fragment = fmt.Appendf(fragment, `<row r="%d"><c r="A%[1]d"><v>%[1]d.25</v></c><c r="B%[1]d" t="inlineStr"><is><t>some text</t></is></c></row>`, i)
	}
	b.SetBytes(int64(len(fragment)))
	for b.Loop() {
		_, err := new(workbook).parse(fragment, 0)
		check(b, err)
	}
}
