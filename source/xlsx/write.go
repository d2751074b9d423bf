package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

const (
	prolog    = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas   = "http://schemas.openxmlformats.org/"
	mainSpace = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	relations = prolog + `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	related   = schemas + "officeDocument/2006/relationships"
	mediaType = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// fixedParts is every part but the styles and the sheet.
var fixedParts = [][2]string{
	{"[Content_Types].xml", prolog + `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + mediaType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + mediaType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", relations + `<Relationship Id="rId1" Type="` + related + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", prolog + `<workbook ` + mainSpace + ` xmlns:r="` + related + `"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", relations + `<Relationship Id="rId1" Type="` + related + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + related + `/styles" Target="styles.xml"/></Relationships>`},
}

// The cell styles, in the order that styles lists them.
const (
	plainStyle = iota
	headerStyle
	quotedStyle // stays text when the cell is edited
	dateStyle
	timestampStyle
	scaleStyle // for scale 0; the next are for one, two and so on
)

func buildStyles() string {
	const maxPlaces, firstCustom = 30, 164                                      // the most that a spreadsheet shows; the first free id
	codes := []string{"yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss &quot;UTC&quot;", "0"} // a cell cannot otherwise store a zone
	for scale := 1; scale <= decimal.MaxDigits; scale++ {
		codes = append(codes, "0."+strings.Repeat("0", min(scale, maxPlaces)))
	}
	var formats, uses string
	for i, code := range codes {
		formats += fmt.Sprintf(`<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustom+i, code)
		uses += fmt.Sprintf(`<xf numFmtId="%d" fontId="0" applyNumberFormat="1"/>`, firstCustom+i)
	}
	return prolog + `<styleSheet ` + mainSpace + `><numFmts>` + formats + `</numFmts>` +
		`<fonts><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>` +
		`<cellXfs><xf numFmtId="0" fontId="0"/><xf numFmtId="0" fontId="1" applyFont="1"/><xf numFmtId="0" fontId="0" quotePrefix="1"/>` + uses + `</cellXfs>` +
		`<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
}

// Write is a format.Writer. A value that a spreadsheet would round is written as text.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	fields := out.Schema.Fields
	if len(fields) > maxColumns {
		return fmt.Errorf("a sheet holds at most %d columns, and there are %d fields", maxColumns, len(fields))
	}
	rows := 0
	if err := parallel.Each(job, out.Batches, func(b *column.Batch) error { rows += b.Len; return nil }); err != nil {
		return err
	}
	if rows >= maxRows {
		return fmt.Errorf("a sheet holds at most %d rows under its header, and there are %d; write fewer, or use csv or parquet", maxRows-1, rows)
	}
	names := make([]string, len(fields))
	for i := range names {
		names[i] = columnName(i)
	}
	head, err := sheetHead(fields, names, rows)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 2) })
	var part io.Writer
	for _, p := range append(fixedParts, [2]string{"xl/styles.xml", buildStyles()}, [2]string{"xl/worksheets/sheet1.xml", head}) {
		const firstDay = 1<<5 | 1 // 1980-01-01; the real time would make equal rows give unequal files
		header := &zip.FileHeader{Name: p[0], Method: zip.Deflate, ModifiedDate: firstDay}
		if part, err = archive.CreateHeader(header); err == nil {
			_, err = io.WriteString(part, p[1])
		}
		if err != nil {
			return err
		}
	}
	err = typeconv.Write(part, job, fields, out.Batches, func(dst []byte, p *typeconv.Part) ([]byte, error) { return appendRows(dst, p, names) })
	if err != nil {
		return err
	}
	if _, err := io.WriteString(part, "</sheetData></worksheet>"); err != nil {
		return err
	}
	return archive.Close()
}

// sheetHead returns the sheet up to the end of its header row, which stays in view.
func sheetHead(fields []column.Field, names []string, rows int) (string, error) {
	var columns, header []byte
	for i, f := range fields {
		width := min(max(utf8.RuneCountInString(f.Name)+2, 14), 60)
		if f.Type.Kind == column.Timestamp || f.Type.Kind.Numeric() {
			width = max(width, 23) // or it would show as ####
		}
		columns = fmt.Appendf(columns, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, width)
		var err error
		if header, err = appendString(fmt.Appendf(header, `<c r="%s1"`, names[i]), []byte(f.Name), headerStyle); err != nil {
			return "", fmt.Errorf("the name of field %d: %w", i+1, err)
		}
	}
	if columns != nil {
		columns = fmt.Appendf(nil, "<cols>%s</cols>", columns)
	}
	return fmt.Sprintf(prolog+`<worksheet `+mainSpace+`><dimension ref="A1:%s%d"/><sheetViews><sheetView workbookViewId="0">`+
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>%s<sheetData><row r="1">%s</row>`,
		columnName(max(len(fields)-1, 0)), rows+1, columns, header), nil
}

func appendRows(dst []byte, p *typeconv.Part, names []string) (_ []byte, err error) {
	var number, value []byte
	for row := range p.Len {
		number = strconv.AppendInt(number[:0], p.Before+int64(row)+2, 10)
		dst = append(append(append(dst, `<row r="`...), number...), `">`...)
		for i, v := range p.Vectors {
			if v.IsNull(row) {
				continue
			}
			dst = append(append(append(append(dst, `<c r="`...), names[i]...), number...), '"')
			if v.Type.Kind == column.Bool {
				dst = append(text.AppendInt(append(dst, ` t="b"><v>`...), v.Ints[row]), "</v></c>"...)
				continue
			}
			var style int
			var exact bool
			if value, style, exact = appendStored(value[:0], v, row); exact {
				dst = append(append(append(appendStyle(dst, style), "><v>"...), value...), "</v></c>"...)
				continue
			}
			if value, style = text.Append(value[:0], v, row), plainStyle; len(value) > 0 && strings.IndexByte("=+-@", value[0]) >= 0 {
				style = quotedStyle
			}
			if dst, err = appendString(dst, value, style); err != nil {
				return nil, p.Errorf(row, i, "%w", err)
			}
		}
		dst = append(dst, "</row>"...)
	}
	return dst, nil
}

// appendStored formats a value as a cell's number, and reports whether a spreadsheet keeps that exactly.
func appendStored(dst []byte, v *column.Vector, i int) (_ []byte, style int, exact bool) {
	const maxDigits, limit = 15, 1e15
	switch v.Type.Kind {
	case column.Int:
		return text.AppendInt(dst, v.Ints[i]), scaleStyle, -limit < v.Ints[i] && v.Ints[i] < limit
	case column.Double:
		return text.AppendDouble(dst, v.Doubles[i]), plainStyle, math.Abs(v.Doubles[i]) <= math.MaxFloat64
	case column.Decimal:
		dst = text.Append(dst, v, i)
		digits := bytes.Trim(dst, "-0.")
		return dst, scaleStyle + v.Type.Scale, len(digits)-bytes.Count(digits, []byte(".")) <= maxDigits
	case column.Date:
		serial := v.Ints[i] - epoch1900
		return text.AppendInt(dst, serial), dateStyle, serial > leapDay
	case column.Timestamp:
		millis := v.Ints[i]/1000 - epoch1900*millisPerDay
		return strconv.AppendFloat(dst, float64(millis)/millisPerDay, 'f', -1, 64), timestampStyle,
			millis/millisPerDay > leapDay && v.Ints[i]%1000 == 0 && v.Nano(i) == 0
	default:
		return dst, plainStyle, false
	}
}

func appendStyle(dst []byte, style int) []byte {
	if style == plainStyle {
		return dst
	}
	return append(strconv.AppendInt(append(dst, ` s="`...), int64(style), 10), '"')
}

// appendString ends a cell, whose tag is open, with text.
func appendString(dst, s []byte, style int) ([]byte, error) {
	const maxCharacters = 32767
	if len(s) > maxCharacters && len(utf16.Encode(bytes.Runes(s))) > maxCharacters {
		return nil, fmt.Errorf("a cell holds at most %d characters; shorten the value, or use csv or parquet", maxCharacters)
	}
	dst = append(appendStyle(dst, style), ` t="inlineStr"><is><t`...)
	if len(s) > 0 && (s[0] <= ' ' || s[len(s)-1] <= ' ') {
		dst = append(dst, ` xml:space="preserve"`...)
	}
	dst = append(dst, '>')
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		switch {
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '\r':
			dst = append(dst, "&#13;"...)
		case r < ' ' && r != '\t' && r != '\n', r == 0xFFFE, r == 0xFFFF, r == '_' && beginsEscape(s):
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
		s = s[size:]
	}
	return append(dst, "</t></is></c>"...), nil
}

// beginsEscape reports whether s could be read as an escape, even if its closing _ were that of another.
func beginsEscape(s []byte) bool {
	if len(s) < escapeSize || s[1] != 'x' {
		return false
	}
	_, ok := parseEscape(append(s[:escapeSize-1:escapeSize-1], '_'))
	return ok
}
