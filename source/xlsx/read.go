package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// Read is a format.Reader for one sheet: the first of options.Sheets, or else the first visible one.
// The sheet is decompressed in order, and its fragments are parsed in parallel.
func Read(_ *parallel.Job, file *format.File, options *format.Options) format.Splits {
	return func(yield func(parallel.Task[format.Split]) bool) {
		r, err := newSheetReader(file, options)
		if err == nil {
			err = r.yieldSplits(yield)
		}
		if err != nil {
			yield(parallel.Failed[format.Split](err))
		}
	}
}

// A sheetReader reads the table of one sheet.
type sheetReader struct {
	*workbook

	file    *format.File
	options *format.Options
	sheet   sheet
	header  *header
	totals  []cellRange   // the totals rows that the sheet's tables declare
	filler  *mergedFiller // nil unless merged cells are repeated
	endRow  int64         // the first row of the footer
}

func newSheetReader(file *format.File, options *format.Options) (*sheetReader, error) {
	w, err := openWorkbook(file)
	if err != nil {
		return nil, err
	}
	r := &sheetReader{workbook: w, file: file, options: options, endRow: math.MaxInt64}
	if r.sheet, err = w.findSheet(options.Sheets); err != nil {
		return nil, err
	}
	if err := w.loadCellData(); err != nil {
		return nil, err
	}
	if r.totals, err = w.findTotalsRows(r.sheet); err != nil {
		return nil, err
	}
	return r, r.prescan()
}

// prescan finds what the options need from the end of the sheet: its last row, and its merged cells.
func (r *sheetReader) prescan() error {
	skipsFooter := r.options.SkipFooter != nil && *r.options.SkipFooter > 0
	if !skipsFooter && r.options.MergedCells != "repeat" {
		return nil
	}
	var last fragment
	for f, err := range r.readFragments(r.sheet) {
		if err != nil {
			return err
		}
		last = f
		if !skipsFooter {
			continue
		}
		c, err := f.parse()
		if err != nil {
			return err
		}
		if len(c.rows) > 0 {
			r.endRow = c.rows[len(c.rows)-1].number + 1 - int64(*r.options.SkipFooter)
		}
	}
	if r.options.MergedCells == "repeat" {
		r.filler = newMergedFiller(parseMergedRanges(last.data))
	}
	return nil
}

// A fragment is some whole rows of a sheet's XML. The last one also holds all that follows the rows.
type fragment struct {
	data        []byte
	previousRow int64                  // the number of the last row before data
	parse       func() (*cells, error) // parses once
}

func (w *workbook) readFragments(s sheet) iter.Seq2[fragment, error] {
	return func(yield func(fragment, error) bool) {
		part, err := w.open(s.part, math.MaxUint64)
		if err != nil {
			yield(fragment{}, err)
			return
		}
		defer part.Close()
		lastRow, isComplete := int64(0), false
		for data, err := range splitXML(part, "row") {
			previousRow := lastRow
			lastRow, isComplete = findLastRowNumber(data, lastRow), findLastClosingTag(data[max(len(data)-256, 0):], "worksheet") > 0
			parse := sync.OnceValues(func() (*cells, error) { return w.parse(data, previousRow) })
			if !yield(fragment{data, previousRow, parse}, err) || err != nil {
				return
			}
		}
		if !isComplete {
			yield(fragment{}, errXML)
		}
	}
}

func (r *sheetReader) yieldSplits(yield func(parallel.Task[format.Split]) bool) error {
	const heldCount = 2 // fragments held back for the footer check; the last may have no rows
	var held []fragment
	yieldFirst := func() bool {
		f := held[0]
		held = held[1:]
		return yield(func() (format.Split, error) { return r.buildGrid(f) })
	}
	for f, err := range r.readFragments(r.sheet) {
		if err == nil {
			err = r.prepareFragment(f)
		}
		if err != nil {
			return err
		}
		if r.header != nil {
			held = append(held, f)
		}
		if len(held) > heldCount && !yieldFirst() {
			return nil
		}
	}
	if r.header == nil {
		return errors.New("the sheet is empty; name another with sheet, or check skip")
	}
	if err := r.checkEnd(held); err != nil {
		return err
	}
	for len(held) > 0 {
		if !yieldFirst() {
			break
		}
	}
	return nil
}

// prepareFragment does the work that must be done in order: repeating merged cells, and finding the header.
func (r *sheetReader) prepareFragment(f fragment) error {
	if r.header != nil && r.filler == nil {
		return nil
	}
	c, err := f.parse()
	if err == nil && r.filler != nil {
		err = r.filler.fill(c)
	}
	if err != nil || r.header != nil {
		return err
	}
	// The first fragment with any rows holds far more than titles take.
	rows := r.selectRows(c, 0)
	r.header, err = findHeader(c, rows, r.options, true)
	if err != nil || r.header == nil {
		return err
	}
	if r.header.titles != nil {
		r.file.Reportf("%s", infer.DescribeTitles(r.header.titles))
	}
	if len(r.options.Sheets) > 0 {
		return nil
	}
	return r.checkOtherSheets(c)
}

// selectRows returns the rows of c below lastSkipped, without the footer and declared totals.
func (r *sheetReader) selectRows(c *cells, lastSkipped int64) []row {
	return slices.DeleteFunc(slices.Clone(c.rows), func(candidate row) bool {
		isTotals := slices.ContainsFunc(r.totals, func(totals cellRange) bool { return totals.containsRow(c, candidate) })
		return candidate.number <= lastSkipped || candidate.number >= r.endRow || isTotals
	})
}

// checkOtherSheets rejects a default sheet that is a note or shares its header, and reports the unread ones.
func (r *sheetReader) checkOtherSheets(first *cells) error {
	var unread []string
	for _, s := range r.sheets {
		if s == r.sheet || !s.isVisible {
			continue
		}
		c, err := r.readFirstRows(s)
		if c == nil && err == nil {
			continue
		}
		unread = append(unread, s.name)
		if err != nil {
			continue // an unread sheet need not be valid
		}
		if other, _ := findHeader(c, c.rows, r.options, false); r.options.HasHeader() && other != nil && other.hasSameNames(r.header) {
			return fmt.Errorf("the sheets %q and %q have the same header; set sheet to one name, to a list of names or to '*' for all", r.sheet.name, s.name)
		}
	}
	switch {
	case unread == nil:
	case first.isNote():
		return fmt.Errorf("the first sheet looks like a note, not a table; set sheet to it, or to one of %q", unread)
	default:
		r.file.Reportf("read the sheet %q but not %q; the option sheet selects others", r.sheet.name, unread)
	}
	return nil
}

// readFirstRows returns the first fragment of a sheet that has any rows, or nil.
func (w *workbook) readFirstRows(s sheet) (*cells, error) {
	for f, err := range w.readFragments(s) {
		if err != nil {
			return nil, err
		}
		if c, err := f.parse(); err != nil || len(c.rows) > 0 {
			return c, err
		}
	}
	return nil, nil
}

// isNote reports whether a whole sheet is only a few phrases, one to a row.
func (c *cells) isNote() bool {
	return len(c.rows) < 10 && !slices.ContainsFunc(c.rows, func(r row) bool {
		first := c.all[r.from]
		return r.to-r.from > 1 || !first.isText || !bytes.Contains(c.getValue(first), []byte(" "))
	})
}

// checkEnd rejects a footer or merged data cells that no option accounts for. last is the final fragments.
func (r *sheetReader) checkEnd(last []fragment) error {
	var tail []infer.Row
	for _, f := range last {
		c, err := f.parse()
		if err != nil {
			return nil //nolint:nilerr // its split reports it, after any earlier error
		}
		rows := r.selectRows(c, r.header.lastRow)
		tail = r.header.appendRows(tail, c, rows[max(len(rows)-infer.TailLines, 0):])
	}
	tail = tail[max(len(tail)-infer.TailLines, 0):]
	if err := r.options.CheckFooter(r.header.row, tail, r.scanCells); err != nil {
		return err
	}
	for _, totals := range r.totals {
		if totals.top > r.header.lastRow {
			r.file.Reportf("left out row %d, the totals row of a table", totals.top)
		}
	}
	if r.options.MergedCells != "" {
		return nil
	}
	endRow := r.endRow
	if len(tail) > 0 {
		endRow = tail[len(tail)-1].Line
	}
	for _, merged := range parseMergedRanges(last[len(last)-1].data) {
		if merged.top > r.header.lastRow && merged.top < endRow {
			return format.Errorf(merged.top, "the cells %s are merged down data rows; set merged_cells: repeat to give each row the value, "+
				"or merged_cells: first to leave null below the first", merged)
		}
	}
	return nil
}

// scanCells is an infer.CellScanner.
func (r *sheetReader) scanCells(endLine int64, visit func(int, []byte)) bool {
	for f, err := range r.readFragments(r.sheet) {
		if err != nil {
			return false
		}
		c, err := f.parse()
		if err != nil {
			return false
		}
		for _, row := range r.selectRows(c, r.header.lastRow) {
			for _, at := range c.all[row.from:row.to] {
				if row.number < endLine && int(at.column) >= r.header.left {
					visit(int(at.column)-r.header.left, c.getValue(at))
				}
			}
		}
	}
	return true
}

const maxGridCells = 32 << 20

var errTooManyCells = errors.New("the sheet's values are scattered over too many columns")

// buildGrid arranges the data cells of a fragment by column, with nulls where rows are short.
func (r *sheetReader) buildGrid(f fragment) (format.Split, error) {
	c, err := f.parse()
	if err != nil {
		return nil, err
	}
	h, rows := r.header, r.selectRows(c, r.header.lastRow)
	if len(rows) > 0 && rows[len(rows)-1].number-max(f.previousRow, h.lastRow) > int64(len(rows)) {
		r.file.Reportf("skipped the rows whose cells are all empty")
	}
	g := &format.GridSplit{Len: len(rows), Lines: format.Lines{Each: make([]int64, len(rows))}}
	sizes := make([]int, len(h.names))
	for _, row := range rows {
		if err := c.checkFormulas(row); err != nil {
			return nil, err
		}
		for _, at := range c.all[row.from:row.to] {
			sizes = append(sizes, make([]int, max(int(at.column)+1-len(sizes), 0))...)
			sizes[at.column] += int(at.to - at.from)
		}
	}
	names, err := infer.BuildFieldNames(h.names, len(sizes))
	if err != nil {
		return nil, &format.Error{Line: h.row.Line, Err: err}
	}
	fieldIndexes := slices.Repeat([]int{-1}, len(sizes))
	for i, size := range sizes {
		if size == 0 && (i >= len(h.names) || infer.CountFilled(h.names[i:i+1]) == 0) {
			continue
		}
		if (len(g.Names)+1)*len(rows) > maxGridCells || size > 4*format.MaxRow {
			return nil, errTooManyCells
		}
		v := column.New(column.String.Type(), len(rows))
		v.Bytes = make([]byte, 0, size)
		fieldIndexes[i], g.Names, g.Cells = len(g.Names), append(g.Names, names[i]), append(g.Cells, v)
	}

	g.Text = make([]column.Bitmap, len(g.Names))
	for i, row := range rows {
		g.Each[i] = row.number
		for _, at := range c.all[row.from:row.to] {
			field := fieldIndexes[at.column]
			if field < 0 {
				continue
			}
			g.Cells[field].AppendText(c.getValue(at))
			if at.isText {
				g.Text[field].Set(i)
			}
		}
		for _, v := range g.Cells {
			if v.Len == i {
				v.AppendNull()
			}
		}
	}
	return g, nil
}
