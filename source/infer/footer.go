package infer

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"edk/internal/text"
)

// TailLines is the number of lines at the end of a file that CheckFooter examines.
const TailLines = 16

// A CellScanner calls visit for every data cell above a line. It reports whether it could read them all.
type CellScanner func(endLine int64, visit func(column int, cell []byte)) bool

// CheckFooter rejects notes, a summary or a totals row at the end of tail, the last rows below header.
// The error is at the first line of the footer. scan is called only if a row resembles a total.
func (o *Options) CheckFooter(header Row, tail []Row, scan CellScanner) *LineError {
	if o.SkipFooter != nil || len(tail) == 0 {
		return nil
	}
	body := tail[:(len(tail)+1)/2] // gives the column types
	start := o.findNotes(header, body, tail)
	cause, lines := "this line is not a row of the table", int64(1)
	if index := o.findTotalsRow(header, tail[:start], scan); index >= 0 {
		start, cause = index, "this row holds the totals of the rows above, which would be counted twice"
	}
	if start == len(tail) {
		return nil
	}
	last := tail[len(tail)-1]
	if last.IsText == nil {
		lines += int64(strings.Count(strings.Join(last.Cells, ""), "\n"))
	}
	line := tail[start].Line
	if o.Stored != nil {
		return newLineError(line, "%s; remove the footer or, if it is data, write the rows as jsonl or set the source's skip_footer: 0", cause)
	}
	return newLineError(line, "%s; set skip_footer: %d to leave out the footer, or skip_footer: 0 if it is data", cause, last.Line-line+lines)
}

// findNotes returns the index in tail of the first row after the table.
func (o *Options) findNotes(header Row, body, tail []Row) int {
	start := len(tail)
	for i := len(tail) - 1; i >= 0; i-- {
		r := tail[i]
		if i+1 < start && !r.AfterBlank {
			continue // only a blank line starts a footer of several cells
		}
		if o.isNote(header, body[:min(len(body), i)], r) {
			start = i
		} else if r.AfterBlank {
			break
		}
	}
	return start
}

// isNote reports whether r cannot continue the table of header and body.
func (o *Options) isNote(header Row, body []Row, r Row) bool {
	isLone := r.countFilled() == 1
	if !isLone && !r.AfterBlank {
		return false
	}
	first, isWide := r.getFirstText(), header.countFilled() > 1
	if !unicode.IsDigit(rune(first[0])) && o.classifyCell(r, r.findFirstFilled()) == kindText {
		isProse := isLone && r.findFirstFilled() <= header.findFirstFilled() && strings.Contains(first, " ")
		hasOtherType := o.compareRow(r, body).labels > 0
		if isProse && (isRowCount(first) || isWide && (r.AfterBlank || hasOtherType || hasNoteLabel(first)) || r.AfterBlank && hasOtherType) {
			return true
		}
		return isWide && r.AfterBlank && len(body) > 0 && (hasOtherType || len(r.Cells) != len(body[0].Cells))
	}
	return false
}

// isRowCount reports whether s is like (2 rows affected), as database clients print.
func isRowCount(s string) bool {
	return s[0] == '(' && isBracketed(s) && countLeadingDigits([]byte(s[1:])) > 0 && strings.Contains(s, " row")
}

// hasNoteLabel reports whether s is like Source: census.
func hasNoteLabel(s string) bool {
	label, _, hasColon := strings.Cut(strings.ToLower(s), ":")
	return hasColon && slices.Contains([]string{"source", "sources", "note", "notes"}, label)
}

var totalLabels = []string{
	"total", "totals", "subtotal", "sum", "all", "overall", "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "insgesamt", "totale",
	"totaal", "eindtotaal", "totalt", "summa", "suma", "somme", "razem", "ogółem", "celkem", "yhteensä", "toplam",
	"итог", "итого", "всего", "合計", "総計", "合计", "总计", "합계",
}

func isTotalLabel(word string) bool { return slices.Contains(totalLabels, word) }

func splitWords(cell string) []string {
	return strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) })
}

// findTotalsRow returns the index of a totals row near the end of rows, or -1. An average or a tax may follow it.
func (o *Options) findTotalsRow(header Row, rows []Row, scan CellScanner) int {
	const maxSummaryRows = 4
	for i := max(len(rows)-maxSummaryRows, 1); i < len(rows); i++ {
		labelColumn, isLast := -1, i == len(rows)-1
		if isLast && slices.ContainsFunc(splitWords(rows[i].getFirstText()), isTotalLabel) {
			labelColumn = rows[i].findFirstFilled()
		} else if i > 1 { // below one row, any repeated number would equal a sum
			labelColumn = findTotalLabel(rows, i)
		}
		if (labelColumn >= 0 || isLast) && o.isTotalsRow(header, rows[:i+1], labelColumn, scan) {
			return i
		}
	}
	return -1
}

// findTotalLabel returns the column in which rows[index] has only a label such as Grand total, or -1.
// A label that another row repeats is a category of the data.
func findTotalLabel(rows []Row, index int) int {
	for c, cell := range rows[index].Cells {
		words := splitWords(cell)
		if len(words) == 0 || len(words) > 2 || words[len(words)-1] == "all" || !isTotalLabel(words[len(words)-1]) {
			continue
		}
		hasCell := func(r Row) bool { return c < len(r.Cells) && r.Cells[c] == cell }
		if !slices.ContainsFunc(rows[:index], hasCell) && !slices.ContainsFunc(rows[index+1:], hasCell) {
			return c
		}
	}
	return -1
}

// isTotalsRow reports whether the last of rows has a label in labelColumn and equals the sum of some
// column or, if labelColumn is -1, has no label and equals the sums of all its columns.
func (o *Options) isTotalsRow(header Row, rows []Row, labelColumn int, scan CellScanner) bool {
	last, above := rows[len(rows)-1], rows[:len(rows)-1]
	first, isLabelled := last.findFirstFilled(), labelColumn >= 0
	isUnlabelled := len(above) > 1 && first > above[len(above)-1].findFirstFilled() && o.classifyCell(last, first) == kindNumber
	if !isLabelled && !isUnlabelled || !o.hasValue(last) || header.countFilled() < 2 {
		return false
	}
	if isLabelled && o.classifyColumn(above, labelColumn).isValue() {
		return true // whatever it aggregates, the label does not fit its column
	}
	sums := make([]*columnSum, len(last.Cells))
	for c := range sums {
		if c == 0 && labelColumn > 0 && isNextID(above[len(above)-1], last) {
			continue // the ids 1, 2 and 3 add up by chance
		}
		if kind := o.classifyCell(last, c); kind == kindNumber {
			sums[c] = &columnSum{}
		} else if kind != kindMissing && !isLabelled {
			return false
		}
	}
	isComplete := scan(last.Line, func(c int, cell []byte) {
		if c < len(sums) && sums[c] != nil {
			sums[c].add(cell)
		}
	})
	matches, mismatches := 0, 0
	for c, sum := range sums {
		switch {
		case sum == nil:
		case sum.equals([]byte(last.Cells[c]), isLabelled):
			matches++
		default:
			mismatches++
		}
	}
	return isComplete && matches > 0 && (isLabelled || mismatches == 0)
}

// isNextID reports whether the first cell of r is one more than that of previous.
func isNextID(previous, r Row) bool {
	id, err := strconv.Atoi(previous.Cells[0])
	return err == nil && strconv.Itoa(id+1) == r.Cells[0]
}

var decimalMarkFormats = [...]valueFormat{pointDouble, commaDouble}

// A columnSum adds up a column under both decimal marks, since its format is not yet known.
type columnSum [len(decimalMarkFormats)]struct {
	sum   float64
	count int
}

// parseAmount returns the value of a cell, and the value of its last decimal digit or 0 for an integer.
func parseAmount(cell []byte, format valueFormat) (value, unit float64, ok bool) {
	var buffer [48]byte
	number, _ := stripAccounting(trimSpace(cell))
	if number, ok = format.normalizeNumber(number, buffer[:0]); !ok {
		return 0, 0, false
	}
	if point := bytes.IndexByte(number, '.'); point >= 0 {
		unit = math.Pow10(point + 1 - len(number))
	}
	value, ok = text.ParseDouble(number)
	return value, unit, ok
}

func (s *columnSum) add(cell []byte) {
	for i, format := range decimalMarkFormats {
		if value, _, ok := parseAmount(cell, format); ok && !math.IsNaN(value) {
			s[i].sum += value
			s[i].count++
		}
	}
}

// equals reports whether total is the sum. A labelled total may have been computed before
// the cells were rounded, and may have subtotals above it, which double the sum.
func (s *columnSum) equals(total []byte, isLabelled bool) bool {
	for i, format := range decimalMarkFormats {
		value, unit, ok := parseAmount(total, format)
		if !ok || value == 0 {
			continue
		}
		sum, count, tolerance := s[i].sum, s[i].count, 1e-9*math.Abs(value)
		if !isLabelled && count > 1 && math.Abs(sum-value) <= tolerance {
			return true
		}
		tolerance += min(unit*float64(count)/2, 1e-3*math.Abs(value))
		if isLabelled && (math.Abs(sum-value) <= tolerance || count > 3 && math.Abs(sum/2-value) <= tolerance) {
			return true
		}
	}
	return false
}
