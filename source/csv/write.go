package csv

import (
	"bytes"
	"io"
	"strings"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
)

// Write writes CSV, with every value exactly as it is.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	return writer{delimiter: ',', eol: "\n"}.write(job, w, out)
}

// WriteTabs writes CSV with tabs for commas.
func WriteTabs(job *parallel.Job, w io.Writer, out format.Output) error {
	return writer{delimiter: '\t', eol: "\n"}.write(job, w, out)
}

// WriteExcel writes CSV for a spreadsheet to open: with a byte-order mark, CRLF,
// and an apostrophe before text that would be taken for a formula.
func WriteExcel(job *parallel.Job, w io.Writer, out format.Output) error {
	return writer{delimiter: ',', eol: "\r\n", excel: true}.write(job, w, out)
}

type writer struct {
	delimiter byte
	eol       string
	excel     bool
}

func (f writer) write(job *parallel.Job, w io.Writer, out format.Output) error {
	var header []byte
	if f.excel {
		header = []byte("\ufeff")
	}
	for i, field := range out.Schema.Fields {
		if i > 0 {
			header = append(header, f.delimiter)
		}
		// A reader finds the delimiter from the header, so no other may stand bare there.
		header = f.appendCell(header, []byte(field.Name), len(out.Schema.Fields) == 1 && strings.ContainsAny(field.Name, delimiters))
	}
	if _, err := w.Write(append(header, f.eol...)); err != nil {
		return err
	}
	return format.WriteText(job, out.Batches, f.appendRows, format.EmitTo(w))
}

func (f writer) appendRows(dst []byte, b *column.Batch) ([]byte, error) {
	vectors, err := column.Vectors(b.Fields)
	if err != nil || len(vectors) == 0 {
		return dst, err
	}
	printers := make([]format.Printer, len(vectors))
	for c, v := range vectors {
		printers[c] = format.NewMemoizedPrinter(v, "", f.newPrinter)
	}
	for i := range b.Len {
		for _, printCell := range printers {
			dst = append(printCell(dst, i), f.delimiter)
		}
		if dst[len(dst)-1] = f.eol[0]; len(f.eol) > 1 {
			dst = append(dst, f.eol[1])
		}
	}
	return dst, nil
}

func (f writer) newPrinter(v *column.Vector) format.Printer {
	switch kind := v.Type.Kind; {
	case kind == column.String && f.allPlain(v):
		return format.NewVerbatimPrinter(v, "")
	case kind == column.String:
		return func(dst []byte, i int) []byte {
			if v.IsNull(i) {
				return dst
			}
			return f.appendCell(dst, v.Text(i), false)
		}
	case kind == column.Bytes || kind.Nested():
		var cell []byte
		return func(dst []byte, i int) []byte {
			if v.IsNull(i) {
				return dst
			}
			cell = text.Append(cell[:0], v, i)
			return f.appendCell(dst, cell, false)
		}
	}
	return format.NewPlainPrinter(v, "")
}

// allPlain reports, by a few sweeps over all its bytes, that no string of v needs quotes.
func (f writer) allPlain(v *column.Vector) bool {
	if f.excel || v.Codes != nil {
		return false
	}
	all := v.Bytes[v.Offsets[0]:v.Offsets[v.Len]]
	for _, c := range [...]byte{f.delimiter, '"', '\n', '\r'} {
		if bytes.IndexByte(all, c) >= 0 {
			return false
		}
	}
	for i, from := range v.Offsets[:v.Len] {
		if to := v.Offsets[i+1]; (from == to || v.Bytes[from] <= ' ') && isBlank(v.Bytes[from:to]) && !v.IsNull(i) {
			return false
		}
	}
	return true
}

func isBlank(s []byte) bool { return len(bytes.TrimLeft(s, " \t")) == 0 }

func (f writer) appendCell(dst, s []byte, quote bool) []byte {
	if f.excel && isFormula(s) {
		s = append([]byte{'\''}, s...)
	}
	quotes := false
	for _, c := range s {
		if c <= ',' && (c == f.delimiter || c == '\n' || c == '\r' || c == '"') {
			quote, quotes = true, quotes || c == '"'
		}
	}
	if !quote && len(s) > 0 && (s[0] > ' ' || !isBlank(s)) {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	for quotes {
		var before []byte
		if before, s, quotes = bytes.Cut(s, []byte{'"'}); quotes {
			dst = append(append(dst, before...), '"', '"')
		} else {
			s = before
		}
	}
	return append(append(dst, s...), '"')
}

func isFormula(s []byte) bool {
	s = bytes.TrimLeft(s, " ")
	return len(s) > 0 && strings.IndexByte("=+-@\t\r\n", s[0]) >= 0
}
