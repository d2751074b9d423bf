package csv

import (
	"bytes"
	"slices"

	"edk/source/format"
	"edk/source/infer"
)

// A window is the rows of one scan.
type window struct {
	*scanner

	fields, width    int
	checksJoinedRows bool
	keepsEmptyRows   bool
	skippedEmptyRow  bool // a row had a cell for each field, all empty

	line       int64     // that the next row starts on
	rowStarts  []int32   // each row's first cell
	quotedRows [][]int32 // by column
	hasCR      bool      // some line may end in CRLF
	cells      []infer.Span
}

// findRows lists the rows that are not blank, up to the first with an error.
func (w *window) findRows(lines *format.Lines, have int) (err error) {
	if w.findRegularRows() {
		lines.Add(have, w.line, w.rows)
		w.line += int64(w.rows)
	} else {
		err = w.findIrregularRows(lines, have)
	}
	w.hasCR = bytes.IndexByte(w.getPaddedData()[w.ends[0]+1:w.ends[len(w.ends)-1]+1], '\r') >= 0
	w.findQuoted()
	if err == nil && w.unclosed {
		return newUnclosedQuoteError(w.line)
	}
	return err
}

// findQuoted sorts the cells that start with a quote into their columns.
func (w *window) findQuoted() {
	for c := range w.quotedRows {
		w.quotedRows[c] = w.quotedRows[c][:0]
	}
	if len(w.rowStarts) == 0 {
		return
	}
	row, last := 0, len(w.rowStarts)-1
	even := int(w.rowStarts[last]) == last*w.width // no blank line lies between
	for _, k := range slices.Compact(w.quoted) {
		if even {
			row = min(int(uint32(k)/uint32(w.width)), last)
		}
		for row < last && w.rowStarts[row+1] <= k {
			row++
		}
		if c := uint(k - w.rowStarts[row]); c < uint(w.fields) {
			w.quotedRows[c] = append(w.quotedRows[c], int32(row))
		}
	}
}

// findRegularRows lists the rows if each is one line with a cell for every name.
func (w *window) findRegularRows() bool {
	if w.multiline || w.width != w.fields || len(w.ends)-1 != w.rows*w.width {
		return false
	}
	data, ends, width, eol := w.getPaddedData(), w.ends, w.width, w.eol
	w.rowStarts = w.rowStarts[:0]
	for k := 0; k+width < len(ends); k += width {
		from, to := ends[k]+1, ends[k+width]
		if c := data[from]; data[to] != eol || (c <= ' ' || c == w.delimiter) && w.isBlankRow(data[from:to]) {
			return false
		}
		w.rowStarts = append(w.rowStarts, int32(k))
	}
	return true
}

func (w *window) isBlankRow(row []byte) bool {
	for _, c := range row {
		if c != w.delimiter && c != ' ' && c != '\t' && c != '\r' {
			return false
		}
	}
	return true
}

func (w *window) findIrregularRows(lines *format.Lines, have int) error {
	w.rowStarts = w.rowStarts[:0]
	for k, end := 0, 0; k < len(w.ends)-1; k = end {
		end = w.findRowEnd(k)
		row := w.data[w.ends[k]+1 : w.ends[end]]
		if !w.isBlankRow(row) || w.keepsEmptyRows && end-k == w.width {
			if err := w.checkCellCount(k, end); err != nil {
				return err
			}
			if w.multiline && w.checksJoinedRows && w.joinsRows(row) {
				return newQuoteError(w.line, `a quote here joins %d lines that each have the cells of a row; set quote: none if quotes are text, or quote: '"' if they enclose a cell`,
					bytes.Count(row, []byte{w.eol})+1)
			}
			lines.Add(have+len(w.rowStarts), w.line, 1)
			w.rowStarts = append(w.rowStarts, int32(k))
		} else if end-k == w.width && w.width > 1 {
			w.skippedEmptyRow = true
		}
		if w.line++; w.multiline {
			w.line += int64(bytes.Count(row, []byte{w.eol}))
		}
	}
	return nil
}

// joinsRows reports whether a row spans lines that would each be a row if its quotes were text.
// Addresses and prose contain commas, so with any delimiter but a tab the lines must also look like data.
func (w *window) joinsRows(row []byte) bool {
	if w.width < 2 || bytes.IndexByte(row, w.eol) < 0 {
		return false
	}
	delimiter := []byte{w.delimiter}
	for line := range bytes.SplitSeq(row, []byte{w.eol}) {
		if bytes.Count(line, delimiter) != w.width-1 && !w.isBlankRow(line) {
			return false
		}
	}
	if w.delimiter == '\t' {
		return true
	}
	lineCount, valueCounts := 0, make([]int, w.width)
	for line := range bytes.SplitSeq(row, []byte{w.eol}) {
		if w.isBlankRow(line) {
			continue
		}
		lineCount++
		for c, cell := range bytes.Split(line, delimiter) {
			if infer.LooksLikeValue(string(cell)) {
				valueCounts[c]++
			}
		}
	}
	hasSpacedDelimiter := bytes.Contains(row, []byte{w.delimiter, ' '})
	return lineCount > 1 && !hasSpacedDelimiter && slices.Contains(valueCounts, lineCount) ||
		lineCount > 2 && (!hasSpacedDelimiter || slices.Contains(valueCounts, lineCount))
}

func (w *window) checkCellCount(k, end int) error {
	fields, n := w.fields, end-k
	if n == w.width {
		if n == fields || len(bytes.Trim(w.data[w.ends[k+fields]:w.ends[end]], string(w.delimiter)+" \r\"")) == 0 {
			return nil
		}
		return format.Errorf(w.line, "this row has a value in cell %d, but the header names only %d", fields+1, fields)
	}
	hint := "a cell that holds the delimiter needs quotes"
	for ; k < end && !w.ignoresQuotes; k++ {
		c := w.getCell(k)
		if _, spaced := findQuoteAfterSpaces(w.data, c); spaced {
			hint = "a space before a quote keeps it from enclosing a delimiter, so remove the space"
		} else if c.From < c.To && w.data[c.From] == '"' {
			if _, ok := w.unquote(c); !ok {
				return newUnclosedQuoteError(w.line)
			}
		}
	}
	if n < w.width {
		hint = "an empty cell still needs its delimiter"
	}
	return format.Errorf(w.line, "expected %[2]d cells but this row has %[1]d; %[3]s (the delimiter is %[4]q; the options delimiter and skip override what was found, and skip_footer leaves out a footer)",
		n, w.width, hint, string(w.delimiter))
}

// collectColumn returns each row's cell c. They stop short at one whose quote is not closed.
func (w *window) collectColumn(c int) (cells []infer.Span, ok bool) {
	if cap(w.cells) < len(w.rowStarts) {
		w.cells = make([]infer.Span, len(w.rowStarts), 2*len(w.rowStarts))
	}
	cells = w.cells[:len(w.rowStarts)]
	data, ends := w.getPaddedData(), w.ends[min(c, len(w.ends)):]
	for i, k := range w.rowStarts {
		pair := ends[k : k+2]
		cells[i] = infer.Span{From: uint32(pair[0] + 1), To: uint32(pair[1])}
	}
	if c == w.width-1 && w.hasCR {
		for i := range cells {
			// Testing for the CR first keeps empty cells from upsetting the branch predictor.
			for c := &cells[i]; data[max(c.To, 1)-1] == '\r' && c.To > c.From; {
				c.To--
			}
		}
	}
	for _, row := range w.quotedRows[c] {
		if int(row) < len(cells) {
			if cells[row], ok = w.unquote(cells[row]); !ok {
				return cells[:row], false
			}
		}
	}
	return cells, true
}
