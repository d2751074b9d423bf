package infer

import (
	"slices"
	"strconv"
	"strings"
)

// A Row is a non-blank row from the start or the end of a file, for locating the header and the footer.
type Row struct {
	Line       int64
	Cells      []string
	IsText     []bool // by cell, whether the file stores it as text; nil in a text file
	AfterBlank bool   // the previous line is blank
}

// A cellKind is a coarse type, for comparing a cell with its column.
type cellKind uint8

const (
	kindMissing cellKind = iota
	kindText
	kindNumber
	kindTime
	kindBool
)

func (k cellKind) isValue() bool { return k > kindText }

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// CountFilled counts the cells that are not blank.
func CountFilled(cells []string) (count int) {
	for _, cell := range cells {
		if isFilled(cell) {
			count++
		}
	}
	return count
}

func (r Row) countFilled() int     { return CountFilled(r.Cells) }
func (r Row) findFirstFilled() int { return slices.IndexFunc(r.Cells, isFilled) }
func (r Row) getFirstText() string { return strings.TrimSpace(r.Cells[r.findFirstFilled()]) }
func (r Row) isComment() bool      { return strings.HasPrefix(r.Cells[0], "#") }

// isSpaced reports whether a space follows the first delimiter, as in prose.
func (r Row) isSpaced() bool { return len(r.Cells) > 1 && strings.HasPrefix(r.Cells[1], " ") }

// isNarrowerThan reports whether r is too narrow to be a row of a table with that header.
// One missing cell is not enough, because a header may leave one column unnamed.
func (r Row) isNarrowerThan(header Row) bool {
	return len(r.Cells) < len(header.Cells) || r.countFilled()+2 <= header.countFilled()
}

var defaultOptions = fieldOptions{Options: &Options{}}

func classifyValue(s []byte) cellKind {
	formats, _ := defaultOptions.matchFormats(s, Cell, anyFormat&^byLayout)
	switch {
	case formats&numberFormats != 0 || countLeadingDigits(s) == len(s):
		return kindNumber
	case formats&timeFormats != 0:
		return kindTime
	case formats != 0:
		return kindBool
	}
	if number, currency := stripAccounting(s); currency != nil {
		return classifyValue(number)
	}
	return kindText
}

// LooksLikeValue reports whether a cell could be a number, a bool or a date, and so is an unlikely name.
func LooksLikeValue(cell string) bool {
	s := trimSpace([]byte(cell))
	return len(s) > 0 && classifyValue(s).isValue()
}

// classifyCell returns the kind of cell c of a row. Placeholders such as n/a are missing values.
func (o *Options) classifyCell(r Row, c int) cellKind {
	if c >= len(r.Cells) {
		return kindMissing
	}
	cell := strings.TrimSpace(r.Cells[c])
	if isNullToken([]byte(cell), Cell) || cell == "-" || cell == "n/a" || strings.Trim(cell, "?.") == "" || slices.Contains(o.NullValues, cell) {
		return kindMissing
	}
	kind := classifyValue([]byte(cell))
	if r.IsText != nil && r.IsText[c] && kind != kindTime {
		return kindText
	}
	return kind
}

// classifyColumn returns the kind that all cells of column c share, or kindText if they differ.
func (o *Options) classifyColumn(rows []Row, c int) (common cellKind) {
	for _, r := range rows {
		switch kind := o.classifyCell(r, c); {
		case kind == kindMissing:
		case kind == kindText, common != kindMissing && kind != common:
			return kindText
		default:
			common = kind
		}
	}
	return common
}

// hasValue reports whether any cell of r is a number, a bool or a date.
func (o *Options) hasValue(r Row) bool {
	for c := range r.Cells {
		if o.classifyCell(r, c).isValue() {
			return true
		}
	}
	return false
}

// A rowFit compares the cells of a row with the typed columns of other rows.
type rowFit struct {
	labels int // cells of another kind than their column
	units  int // labels that are units of measure
	years  int // years over a column of other numbers
	values int // cells of the same kind as their column, years aside
}

func (o *Options) compareRow(r Row, others []Row) (fit rowFit) {
	for c, cell := range r.Cells {
		kind := o.classifyCell(r, c)
		if kind == kindMissing {
			continue
		}
		isOtherNumber := func(other Row) bool { return o.classifyCell(other, c) == kindNumber && !isYear(other.Cells[c]) }
		switch columnKind := o.classifyColumn(others, c); {
		case columnKind.isValue() && kind != columnKind:
			fit.labels++
			if isUnit(cell) {
				fit.units++
			}
		case kind == kindText:
		case isYear(cell) && (columnKind != kindNumber || slices.ContainsFunc(others, isOtherNumber)):
			fit.years++
		case columnKind != kindText:
			fit.values++
		}
	}
	return fit
}

// namesColumns reports whether rows[0] has names, or several years, over typed columns, and no data.
func (o *Options) namesColumns(rows []Row) bool {
	fit := o.compareRow(rows[0], takeBlock(rows[1:]))
	return fit.values == 0 && (fit.labels > 0 || fit.years > 1)
}

// takeBlock returns the rows up to the next blank line, and at most enough to type their columns.
func takeBlock(rows []Row) []Row {
	const maxRows = 20
	for i, r := range rows {
		if i == maxRows || i > 0 && r.AfterBlank {
			return rows[:i]
		}
	}
	return rows
}

func isYear(cell string) bool {
	n, err := strconv.Atoi(strings.TrimSpace(cell))
	return err == nil && 1900 <= n && n <= 2100
}
