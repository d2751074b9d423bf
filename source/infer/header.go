package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
)

// A Layout is the source options that locate the table in a file. Each is nil unless it
// is stated, and stating one disables the check that would ask for it.
type Layout struct {
	Header     *bool
	Skip       *int // lines above the header
	HeaderRows *int
	SkipFooter *int // lines below the table, up to the last that is not blank
}

// HasHeader reports whether the first row of the table holds names.
func (l *Layout) HasHeader() bool { return l.Header == nil || *l.Header }

// CountHeaderRows returns the number of lines from the header to the first data row.
func (l *Layout) CountHeaderRows() int {
	switch {
	case !l.HasHeader():
		return 0
	case l.HeaderRows == nil:
		return 1
	}
	return *l.HeaderRows
}

// BuildFieldNames returns the names of width fields from the cells of a header.
// An unnamed field is named by position: column1, column2 and so on.
func BuildFieldNames(header []string, width int) ([]string, error) {
	if width > MaxFields {
		return nil, ErrTooManyFields
	}
	names, indexes := make([]string, width), make(map[string]int, width)
	for i := range names {
		if i < len(header) {
			names[i] = strings.Clone(strings.TrimSpace(header[i]))
		}
		if names[i] == "" {
			names[i] = "column" + strconv.Itoa(i+1)
		}
		if first, ok := indexes[names[i]]; ok {
			return nil, fmt.Errorf("the header name %q is repeated, in cells %d and %d; rename one, or set header: false if this row is data", names[i], first+1, i+1)
		}
		indexes[names[i]] = i
	}
	return names, nil
}

// FindHeader returns the index of the header among the first rows of a file, which are not empty.
//
// The header is the first row that fills two cells. The rows above it are skipped only if they
// cannot be rows of the table: a blank line or a # sets them apart, or they are narrower than a
// header of names over typed columns. Otherwise the error asks for skip, and the index is a candidate.
func (o *Options) FindHeader(rows []Row) (int, error) {
	if o.Skip != nil || !o.HasHeader() || o.Stored != nil && column.Lookup(o.Stored.Fields, rows[0].Cells[0]) >= 0 {
		return 0, nil
	}
	index := o.findFirstWideRow(rows)
	if index < 0 {
		return o.findSingleColumnHeader(rows)
	}
	if index > 0 && o.isHeaderWithGaps(rows[index-1:]) {
		index--
	}
	if index == 0 {
		return 0, nil
	}
	titles, table := rows[:index], rows[index:]
	header, lastTitle := table[0], titles[index-1]
	isText := func(r Row) bool { return !r.isComment() }
	hasBlankLine := slices.ContainsFunc(rows[1:index+1], func(r Row) bool { return r.AfterBlank })
	isSeparated := header.AfterBlank || !slices.ContainsFunc(titles, isText)
	// Lone cells may be a table of one column, some of whose values contain the delimiter.
	isSingleColumn := len(rows[0].Cells) == 1 && !isSeparated &&
		(len(table) == 1 || len(table[1].Cells) == 1 || o.hasValue(header) && !o.namesColumns(table) && !hasBlankLine)
	switch {
	case isSingleColumn:
		return 0, nil
	case o.formsColumn(titles), slices.ContainsFunc(header.Cells, func(cell string) bool { return strings.EqualFold(cell, "n/a") }):
	case isSeparated, lastTitle.isNarrowerThan(header) && (hasBlankLine || o.namesColumns(table)):
		return index, nil
	}
	return index, newAmbiguousTitleError(rows[0], header)
}

func newAmbiguousTitleError(first, header Row) error {
	return newLineError(first.Line, "%.80q could be a title or the header; set skip: %d to start at line %d, or skip: %d to keep it",
		first.getFirstText(), header.Line-1, header.Line, first.Line-1)
}

// findFirstWideRow returns the index of the first row that fills two cells, or -1.
// A comment or title that contains the delimiter does not count.
func (o *Options) findFirstWideRow(rows []Row) int {
	for i, r := range rows {
		if r.countFilled() < 2 {
			continue
		}
		next := i + 1 + slices.IndexFunc(rows[i+1:], func(below Row) bool { return below.countFilled() > 1 && !below.isComment() })
		if next == i {
			return i
		}
		isComment := r.isComment() && (len(r.Cells) != len(rows[next].Cells) || r.isNarrowerThan(rows[next]) && o.namesColumns(rows[next:]))
		isTitle := rows[i+1].AfterBlank && r.isNarrowerThan(rows[next]) && o.namesColumns(rows[next:])
		if !isComment && !isTitle {
			return i
		}
	}
	return -1
}

// isHeaderWithGaps reports whether rows[0] is a header with one name, directly above data:
// the name of one of two columns, or of the column after an unnamed index.
func (o *Options) isHeaderWithGaps(rows []Row) bool {
	header, first := rows[0], rows[1]
	if first.AfterBlank || len(header.Cells) != len(first.Cells) || o.namesColumns(rows[1:]) {
		return false
	}
	isLast := CountFilled(first.Cells[header.findFirstFilled()+1:]) == 0
	return isLast || first.countFilled() == 2 && o.hasValue(first)
}

// formsColumn reports whether would-be titles could be a table of one column:
// many lines, several single words or values, or a name above a number.
func (o *Options) formsColumn(titles []Row) bool {
	const maxTitleLines, maxTitleWords = 4, 2
	lines, words, values := 0, 0, 0
	for _, r := range titles {
		if r.AfterBlank {
			lines, words = 0, 0
		}
		if r.isComment() {
			continue
		}
		lines++
		if r.countFilled() == 1 && o.hasValue(r) {
			values++
		}
		first := r.getFirstText()
		if r.countFilled() == 1 && !strings.Contains(first, " ") && strings.Trim(first, "-=_*") != "" {
			words++
		}
		isNamedNumber := words == 2 && o.classifyCell(r, r.findFirstFilled()) == kindNumber && !isYear(first)
		if lines > maxTitleLines || words > maxTitleWords || values > 1 || isNamedNumber {
			return true
		}
	}
	return false
}

// findSingleColumnHeader is FindHeader for one column, where a blank line may also be a null.
func (o *Options) findSingleColumnHeader(rows []Row) (int, error) {
	index := slices.IndexFunc(rows, func(r Row) bool { return !strings.HasPrefix(r.Cells[0], "# ") })
	if index > 0 && !o.hasValue(rows[index]) {
		return index, nil
	}
	index = 1 + slices.IndexFunc(rows[1:], func(r Row) bool { return r.AfterBlank })
	switch {
	case index == 0 || o.formsColumn(rows[:index]) || o.classifyCell(rows[index], rows[index].findFirstFilled()) != kindText:
		return 0, nil
	case o.namesColumns(rows[index:]) && !slices.ContainsFunc(rows[:index], o.hasValue):
		return index, nil
	case index == 1 && strings.Contains(rows[0].getFirstText(), " "):
		return index, newAmbiguousTitleError(rows[0], rows[1])
	}
	return 0, nil
}

// DescribeTitles returns the summary message for the rows that FindHeader skipped.
func DescribeTitles(titles []Row) string {
	first, last := titles[0], titles[len(titles)-1]
	lines := fmt.Sprintf("line %d", first.Line)
	if len(titles) > 1 {
		lines = fmt.Sprintf("lines %d to %d", first.Line, last.Line)
	}
	return fmt.Sprintf("skipped %s above the header (%.80q); the option skip overrides this", lines, first.getFirstText())
}

// CheckHeader rejects a header, rows[0], that could be data, span several rows, or belong to another table.
func (o *Options) CheckHeader(rows []Row) error {
	if !o.HasHeader() || o.Stored != nil { // the names and types of a write are known
		return nil
	}
	return cmp.Or(o.checkHeaderIsNotData(rows), o.checkHeaderRowCount(rows), o.checkSingleTable(rows))
}

func (o *Options) checkHeaderIsNotData(rows []Row) error {
	header := rows[0]
	if o.Header != nil || o.HeaderRows != nil || !o.hasValue(header) || isPositionalHeader(header.Cells) {
		return nil
	}
	if fit := o.compareRow(header, takeBlock(rows[1:])); fit.labels > 0 || fit.values == 0 {
		return nil
	}
	return newLineError(header.Line, "this row has the types of a data row, so the file may have no header; "+
		"set header: false if it is data, header: true if it holds the names, or skip if the table starts below it")
}

// isPositionalHeader reports whether cells are an unnamed index and then 0, 1, 2 and so on, as pandas writes.
func isPositionalHeader(cells []string) bool {
	for i, cell := range cells[1:] {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return cells[0] == ""
}

// checkHeaderRowCount rejects units or further names between the header and typed columns.
// A single label beside other text is more likely a data row with one bad cell.
func (o *Options) checkHeaderRowCount(rows []Row) error {
	const maxHeaderRows = 4
	header := rows[0]
	for i := 1; o.HeaderRows == nil && i < min(len(rows)-1, maxHeaderRows) && !rows[i].AfterBlank && !o.hasValue(rows[i]); i++ {
		r := rows[i]
		fit, texts := o.compareRow(r, takeBlock(rows[i+1:])), 0
		for c := range r.Cells {
			if o.classifyCell(r, c) == kindText {
				texts++
			}
		}
		isUnderline := !slices.ContainsFunc(r.Cells, func(cell string) bool { return len(cell) < 2 || strings.Trim(cell, "- ") != "" })
		hasUnit := fit.units > 0 || isUnderline || texts == 1 && header.countFilled() > 1
		isUnderProse := header.isSpaced() && !r.isSpaced() || strings.HasPrefix(header.Cells[0], "# ") || strings.HasSuffix(header.Cells[0], ":")
		if fit.labels > 1 || fit.labels == 1 && (hasUnit || isUnderProse || texts > header.countFilled() && len(r.Cells) == len(header.Cells)) {
			return newLineError(r.Line, "this row has text above columns of numbers or dates, so it may be part of the header; "+
				"set header_rows: %d to use the names on line %d, skip: %d to use these, or header_rows: 1 if it is data", r.Line-header.Line+1, header.Line, r.Line-1)
		}
	}
	return nil
}

var commonUnits = strings.Fields("mg g kg t lb mm cm m km ft ml mL l L ms s min h W kW kWh MWh V mV mA Hz Pa hPa kPa bar psi K degC " +
	"mol ppm rpm dB mph pcs EUR USD GBP CHF JPY metres meters grams tonnes litres liters seconds minutes hours days years percent")

// isUnit reports whether a cell is a unit of measure, or a ratio with one, such as 1/s.
func isUnit(cell string) bool {
	cell = strings.TrimSpace(cell)
	isSymbolic := len(cell) <= 8 && strings.ContainsAny(cell, "°%µ²³$€£¥") && !strings.ContainsAny(cell, "0123456789")
	isCommon := func(part string) bool { return slices.Contains(commonUnits, strings.TrimRight(part, "^23")) }
	return isSymbolic || isBracketed(cell) || slices.ContainsFunc(strings.Split(cell, "/"), isCommon)
}

func isBracketed(cell string) bool {
	cell = strings.TrimSpace(cell)
	return len(cell) > 2 && (cell[0] == '(' && cell[len(cell)-1] == ')' || cell[0] == '[' && cell[len(cell)-1] == ']')
}

// checkSingleTable rejects a second header: names that follow a blank line or are wider than every row above.
func (o *Options) checkSingleTable(rows []Row) error {
	maxFilled := rows[0].countFilled()
	for i := 1; o.Skip == nil && i < len(rows)-1; i++ {
		r, filled := rows[i], rows[i].countFilled()
		isWider := filled > maxFilled
		maxFilled = max(maxFilled, filled)
		if filled < 2 || !isWider && !r.AfterBlank || rows[i+1].AfterBlank || len(r.Cells) != len(rows[i+1].Cells) {
			continue
		}
		isStatedHeaderRow := o.HeaderRows != nil && !r.AfterBlank
		if !isStatedHeaderRow && (o.namesColumns(rows[i:]) || isWider && r.AfterBlank && !o.hasValue(r)) {
			return newLineError(r.Line, "this row could be the header of a second table; set skip: %d to read that table, "+
				"skip_footer to leave it out, or skip: %d if all the rows are one table", r.Line-1, rows[0].Line-1)
		}
	}
	return nil
}
