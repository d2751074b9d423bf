package xlsx

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"edk/internal/text"
	"edk/source/format"
)

// The size of a sheet.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

// cells are the values in a fragment of a sheet.
type cells struct {
	rows []row // those that are not blank
	all  []cell
	text []byte
}

type row struct {
	number   int64
	from, to int // in all
}

type cell struct {
	column     int32
	from, to   uint32 // in text
	isText     bool
	isUncached bool // a formula with no stored result, which is an error unless its row is skipped
}

func (c *cells) getValue(at cell) []byte { return c.text[at.from:at.to] }

// nextRow numbers the row just opened, which need not say its number.
func (s *scanner) nextRow(previous int64) int64 {
	if stated, ok := text.ParseInt(s.attribute('r')); ok {
		return stated
	}
	return previous + 1
}

// findLastRowNumber returns the number of a fragment's last row, given that of the row before the fragment.
func findLastRowNumber(fragment []byte, number int64) int64 {
	if at := bytes.LastIndex(fragment, []byte(`<row r="`)); at >= 0 {
		fragment = fragment[at:]
	}
	for s := (&scanner{data: fragment}); s.next(); {
		if s.opens("row") {
			number = s.nextRow(number)
		}
	}
	return number
}

// parse reads a fragment of a sheet that follows the numbered row.
func (w *workbook) parse(fragment []byte, number int64) (*cells, error) {
	c := &cells{all: make([]cell, 0, len(fragment)/32), text: make([]byte, 0, len(fragment)/4)}
	s := &scanner{data: fragment}
	for s.next() {
		if !s.opens("row") {
			continue
		}
		previous := number
		if number = s.nextRow(number); number <= previous {
			return nil, newCorruptionError("its rows are out of order")
		}
		from, column := len(c.all), -1
		for name := range s.inside {
			if string(name) != "c" {
				s.skipElement()
				continue
			}
			if column = s.nextColumn(column); column < 0 {
				return nil, &format.Error{Line: number, Err: newCorruptionError("its cells are out of order")}
			}
			if err := w.parseCell(s, c, column); err != nil {
				return nil, format.Errorf(number, "cell %s%d: %w", columnName(column), number, err)
			}
		}
		if slices.ContainsFunc(c.all[from:], func(at cell) bool { return len(bytes.TrimSpace(c.getValue(at))) > 0 }) {
			c.rows = append(c.rows, row{number, from, len(c.all)})
		}
	}
	return c, s.err
}

// nextColumn returns the column of the cell just opened, or returns -1 if it cannot follow the previous one.
func (s *scanner) nextColumn(previous int) int {
	n := parseColumn(s.attribute('r'))
	if n == 0 {
		n = previous + 2
	}
	if n <= previous+1 || n > maxColumns {
		return -1
	}
	return n - 1
}

// parseColumn returns the column of a reference such as C7, counting from 1, or 0 if it has none.
func parseColumn(reference []byte) (n int) {
	for _, letter := range reference {
		if 'A' <= letter && letter <= 'Z' {
			n = min(26*n+int(letter-'A')+1, maxColumns+1)
		}
	}
	return n
}

// checkFormulas rejects a row that has a formula with no stored result.
func (c *cells) checkFormulas(r row) error {
	for _, at := range c.all[r.from:r.to] {
		if at.isUncached {
			return format.Errorf(r.number, "cell %s%d: the formula has no stored result; open the workbook in a spreadsheet program and save it, "+
				"or leave the row out with skip or skip_footer", columnName(int(at.column)), r.number)
		}
	}
	return nil
}

func columnName(i int) string {
	if i < 26 {
		return string(rune('A' + i))
	}
	return columnName(i/26-1) + columnName(i%26)
}

// parseCell adds the cell just opened, if it has a value.
func (w *workbook) parseCell(s *scanner, c *cells, column int) error {
	kind, style, start := s.attribute('t'), s.attribute('s'), len(c.text)
	var hasFormula, hasValue bool
	for name := range s.inside {
		// An inline string is the value only of that cell type, or if there is no other.
		switch {
		case string(name) == "v" && (string(kind) != "inlineStr" || !hasValue):
			c.text = c.text[:start]
			if !s.empty {
				c.text = s.appendString(c.text)
			}
			hasValue = len(c.text) > start || string(kind) == "str"
		case string(name) == "is" && (string(kind) == "inlineStr" || !hasValue):
			c.text, hasValue = s.appendRich(c.text[:start]), true
		default:
			hasFormula = hasFormula || string(name) == "f"
			s.skipElement()
		}
	}
	if s.err != nil {
		return s.err
	}
	if !hasValue {
		if hasFormula {
			c.text = append(c.text, '=')
			c.all = append(c.all, cell{int32(column), uint32(start), uint32(len(c.text)), true, true})
		}
		return nil
	}
	// What is stored gives way to what it means, which is appended after it and then moved down.
	stored, end, isText, ok := bytes.TrimSpace(c.text[start:]), len(c.text), false, true
	switch string(kind) {
	case "", "n":
		d := asNumber
		if i, ok := text.ParseInt(style); ok && uint64(i) < uint64(len(w.styles)) {
			d = w.styles[i]
		}
		c.text, ok = w.appendNumber(c.text, stored, d)
	case "s":
		i, numbered := text.ParseInt(stored)
		if isText, ok = true, numbered && uint64(i) < uint64(w.strings.Len); ok {
			c.text = append(c.text, w.strings.Text(int(i))...)
		}
	case "b":
		b, err := strconv.ParseBool(string(stored))
		c.text, ok = strconv.AppendBool(c.text, b), err == nil
	case "str", "inlineStr":
		end, isText = start, true
	default: // an error such as #N/A, or a date already in ISO form
		end = start
	}
	if !ok {
		return newCorruptionError(text.Quote(stored) + " is not a value of its type")
	}
	if c.text = append(c.text[:start], c.text[end:]...); len(c.text) > 4*format.MaxRow {
		return fmt.Errorf("a few rows hold more than the limit of %d MB", 4*format.MaxRow>>20)
	}
	c.all = append(c.all, cell{int32(column), uint32(start), uint32(len(c.text)), isText, false})
	return nil
}
