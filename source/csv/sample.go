package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"edk/source/format"
	"edk/source/infer"
)

// A sample is up to sampleRows rows of text, as one syntax divides them.
type sample struct {
	syntax

	rows     []infer.Row // without the blank ones
	starts   []int       // the offset of every row in the text, blank or not
	numbers  []int       // the index in starts of each of rows
	rowCount int         // counting blank rows
	end      int         // the offset after the last row
	unclosed int         // the offset of a row with an unclosed quote, or -1

	header    int   // an index in rows
	titleErr  error // set if the first row could be a title or the header
	candidate int   // the header if the first row is a title
}

// parseSample parses the rows at the start of text, which begins at line. all says that the file ends with it.
func parseSample(text []byte, all bool, line int64, syntax syntax) (*sample, error) {
	s, release := newScanner(text, syntax)
	defer release()
	if !all {
		s.data = text[:bytes.LastIndexByte(text, syntax.eol)+1]
	}
	// Scanning and unquoting both write to the text.
	s.data = append(make([]byte, 0, len(s.data)+infer.Padding), s.data...)
	if s.scan(0, sampleRows, 0) {
		return nil, &format.Error{Line: line, Err: infer.ErrTooManyFields}
	}
	capacity := min(s.rows, sampleRows)
	out := &sample{syntax: syntax, unclosed: -1, rows: make([]infer.Row, 0, capacity), starts: make([]int, 0, capacity), numbers: make([]int, 0, capacity)}
	original := string(s.data[:max(s.ends[len(s.ends)-1], 0)])
	for k, afterBlank := 0, false; out.rowCount < capacity; out.rowCount++ {
		start, end := out.end, s.findRowEnd(k)
		cells := make([]string, 0, end-k)
		for ; k < end; k++ {
			c := s.getCell(k)
			if c.From == c.To || s.data[c.From] != '"' || s.ignoresQuotes {
				cells = append(cells, original[c.From:c.To])
				continue
			}
			c, ok := s.unquote(c)
			if !ok {
				out.unclosed = start
				return out, nil
			}
			cells = append(cells, string(s.data[c.From:c.To]))
		}
		isBlank := !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
		if !isBlank {
			out.rows = append(out.rows, infer.Row{Line: line, Cells: cells, AfterBlank: afterBlank})
			out.numbers = append(out.numbers, out.rowCount)
		}
		out.starts = append(out.starts, start)
		out.end, afterBlank = min(int(s.ends[end]+1), len(text)), isBlank
		line += int64(bytes.Count(text[start:out.end], []byte{syntax.eol}))
	}
	if s.unclosed && all && s.rows <= sampleRows {
		out.unclosed = int(s.ends[len(s.ends)-1] + 1)
	}
	return out, nil
}

// parseHead is parseSample for the start of a file, and locates the header.
func parseHead(head []byte, all bool, line int64, syntax syntax, options *format.Options) (*sample, error) {
	s, err := parseSample(head, all, line, syntax)
	if err != nil || len(s.rows) == 0 {
		return s, err
	}
	if s.candidate, s.titleErr = options.FindHeader(s.rows); s.titleErr == nil {
		s.header = s.candidate
	}
	return s, nil
}

// detectDelimiter returns the sample of the candidate that makes head most like a table. syntax has the default delimiter.
func detectDelimiter(head []byte, all bool, line int64, syntax syntax, candidates string, options *format.Options) (*sample, error) {
	if len(candidates) == 1 {
		syntax.delimiter = candidates[0]
	} else if syntax.delimiter == ',' && options.Decimal == ',' {
		syntax.delimiter = ';' // so that the decimal commas of a single field are not delimiters
	}
	best, err := parseHead(head, all, line, syntax, options)
	if err != nil {
		return nil, err
	}
	titleErr := best.titleErr
	for _, delimiter := range []byte(candidates) {
		if delimiter == syntax.delimiter || bytes.IndexByte(head[:min(len(head), 8<<10)], delimiter) < 0 && best.getWidth() > 1 {
			continue
		}
		other := syntax
		other.delimiter = delimiter
		s, err := parseHead(head, all, line, other, options)
		if err != nil {
			continue
		}
		if s.getWidth() > 1 && (best.getWidth() < 2 || slices.Compare(s.computeScore(), best.computeScore()) > 0) {
			best = s
		}
		if titleErr == nil && s.titleErr != nil && len(s.rows[s.candidate].Cells) > 1 && s.computeAgreement(s.candidate) == 100 && !isIdentifier(s.rows[0].Cells[0]) {
			titleErr = s.titleErr
		}
	}
	if best.getWidth() > 1 {
		return best, best.titleErr
	}
	if titleErr != nil {
		return nil, fmt.Errorf("%w (and the delimiter, if it is a header)", titleErr)
	}
	return best, nil
}

// isIdentifier reports whether a first line is a lower-case name, and so heads one column whose values contain a delimiter.
func isIdentifier(line string) bool {
	return strings.Trim(line, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

func (s *sample) getWidth() int {
	if len(s.rows) == 0 {
		return 0
	}
	return len(s.rows[s.header].Cells)
}

// computeAgreement returns the percentage of rows[from:] that have as many cells as the first of them.
func (s *sample) computeAgreement(from int) int {
	count := 0
	for _, row := range s.rows[from:] {
		if len(row.Cells) == len(s.rows[from].Cells) {
			count++
		}
	}
	return 100 * count / len(s.rows[from:])
}

// computeScore ranks samples: by equal cell counts, then by fewer titles, then by more
// cells that are values and fewer that contain another delimiter.
func (s *sample) computeScore() []int {
	values := 0
	for _, row := range s.rows[s.header:min(s.header+10, len(s.rows))] {
		for _, cell := range row.Cells {
			if infer.LooksLikeValue(cell) {
				values++
			} else if strings.ContainsAny(cell, delimiters+`"`) {
				values--
			}
		}
	}
	agreement := s.computeAgreement(s.header)
	if s.unclosed >= 0 || s.header == len(s.rows)-1 && s.header > 0 {
		agreement /= 2
	}
	return []int{agreement, -s.header, values, s.getWidth()}
}

// buildDialect checks the header, names the fields and advances t to the first data row.
func (s *sample) buildDialect(t *format.TextReader, file *format.File, options *format.Options) (*dialect, error) {
	header := s.rows[s.header]
	d := &dialect{syntax: s.syntax, file: file, options: options, header: header, width: len(header.Cells), style: s.getCellStyle(options)}
	dataRow, dataStart := s.numbers[s.header]+options.CountHeaderRows(), s.end
	if dataRow < len(s.starts) {
		dataStart = s.starts[dataRow]
	}
	first, _ := slices.BinarySearch(s.numbers, dataRow)
	if err := t.Skip(dataStart); err != nil {
		return nil, err
	}
	if err := options.CheckHeader(s.rows[s.header:]); err != nil {
		return nil, err
	}
	if s.header > 0 {
		file.Reportf("%s", infer.DescribeTitles(s.rows[:s.header]))
	}
	var names []string
	fieldCount := d.width
	if options.HasHeader() {
		names = d.unquoteNames(header.Cells)
		fieldCount = d.dropTrailingDelimiters(names, s.rows[first:])
	}
	var err error
	if d.names, err = infer.BuildFieldNames(names, fieldCount); err != nil {
		return nil, &format.Error{Line: header.Line, Err: err}
	}
	return d, nil
}

// unquoteNames removes quotes that follow spaces, and records whether there were any.
func (d *dialect) unquoteNames(names []string) []string {
	for i := 0; i < len(names) && !d.ignoresQuotes; i++ {
		cell := []byte(names[i])
		if c, ok := unquoteSpaced(cell, infer.Span{To: uint32(len(cell))}); ok {
			names[i], d.spaced = string(cell[c.From:c.To]), true
		}
	}
	return names
}

// dropTrailingDelimiters returns the number of fields, and sets d.width. Last cells with
// neither a name nor a value come from a delimiter at the end of each line.
func (d *dialect) dropTrailingDelimiters(names []string, body []infer.Row) (fieldCount int) {
	isUnused := func(from int) bool {
		return !slices.ContainsFunc(body, func(r infer.Row) bool { return len(r.Cells) > from && infer.CountFilled(r.Cells[from:]) > 0 })
	}
	fieldCount = len(names)
	for fieldCount > 1 && infer.CountFilled(names[fieldCount-1:fieldCount]) == 0 && isUnused(fieldCount-1) {
		fieldCount--
	}
	if len(body) > 1 {
		width := len(body[0].Cells)
		hasOtherWidth := func(r infer.Row) bool { return len(r.Cells) != width }
		if width >= fieldCount && width <= d.width+1 && isUnused(fieldCount) && !slices.ContainsFunc(body, hasOtherWidth) {
			d.width = width
		}
	}
	return fieldCount
}
