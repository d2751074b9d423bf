package xlsx

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"edk/internal/text"
)

// A cellRange is a rectangle of cells. Rows count from 1 and columns from 0; both ends are inclusive.
type cellRange struct {
	top, bottom int64
	left, right int32
}

func (r cellRange) String() string {
	return fmt.Sprintf("%s%d:%s%d", columnName(int(r.left)), r.top, columnName(int(r.right)), r.bottom)
}

// parseRange parses a reference such as A2:C5.
func parseRange(reference []byte) (r cellRange, ok bool) {
	first, last, _ := bytes.Cut(reference, []byte(":"))
	parseRow := func(cell []byte) int64 {
		number, _ := text.ParseInt(bytes.TrimLeft(cell, "$ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return number
	}
	r = cellRange{parseRow(first), parseRow(last), int32(parseColumn(first) - 1), int32(parseColumn(last) - 1)}
	return r, 0 < r.top && r.top <= r.bottom && 0 <= r.left && r.left <= r.right && r.right < maxColumns
}

// containsRow reports whether every cell of a row is in the range.
func (r cellRange) containsRow(c *cells, row row) bool {
	return r.top <= row.number && row.number <= r.bottom && r.left <= c.all[row.from].column && c.all[row.to-1].column <= r.right
}

// findTotalsRows returns the totals rows that the tables of a sheet declare.
func (w *workbook) findTotalsRows(s sheet) (totals []cellRange, err error) {
	if dir, name := path.Split(s.part); w.parts[strings.ToLower(dir+"_rels/"+name+".rels")] == nil {
		return nil, nil
	}
	related, err := w.readRelations(s.part)
	if err != nil {
		return nil, err
	}
	for _, relation := range related {
		if !strings.HasSuffix(relation.Type, "/table") {
			continue
		}
		var table struct {
			Reference string `xml:"ref,attr"`
			RowCount  int64  `xml:"totalsRowCount,attr"`
		}
		if err := decode(w, relation.Target, &table); err != nil {
			return nil, err
		}
		if r, ok := parseRange([]byte(table.Reference)); ok && table.RowCount > 0 {
			r.top = max(r.top, r.bottom+1-table.RowCount)
			totals = append(totals, r)
		}
	}
	return totals, nil
}

// parseMergedRanges returns the merged ranges of several rows, from the last fragment of a sheet, by top row.
func parseMergedRanges(data []byte) (ranges []cellRange) {
	for s := (&scanner{data: data[findLastClosingTag(data, "row"):]}); s.next(); {
		if !s.opens("mergeCell") {
			continue
		}
		if r, ok := parseRange(bytes.Trim(s.attributes, "ref= \t\r\n\"'/")); ok && r.bottom > r.top {
			ranges = append(ranges, r)
		}
	}
	slices.SortStableFunc(ranges, func(a, b cellRange) int { return cmp.Compare(a.top, b.top) })
	return ranges
}

// A mergedFiller repeats the value of each merged range down its first column. It takes fragments in order.
type mergedFiller struct {
	pending []cellRange // by top row
	active  []mergedValue
}

type mergedValue struct {
	cell
	value  []byte
	bottom int64
}

func newMergedFiller(ranges []cellRange) *mergedFiller { return &mergedFiller{pending: ranges} }

func (m *mergedFiller) fill(c *cells) error {
	for i := range m.active {
		a := &m.active[i]
		a.from, a.to = uint32(len(c.text)), uint32(len(c.text)+len(a.value))
		c.text = append(c.text, a.value...)
	}
	compareColumns := func(a, b cell) int { return cmp.Compare(a.column, b.column) }
	filled := make([]cell, 0, len(c.all))
	for i, r := range c.rows {
		own, start := c.all[r.from:r.to], len(filled)
		m.active = slices.DeleteFunc(m.active, func(a mergedValue) bool { return a.bottom < r.number })
		for _, a := range m.active {
			filled = append(filled, a.cell)
		}
		filled = append(filled, own...)
		if len(filled) > maxGridCells {
			return errTooManyCells
		}
		// The stable sort puts a repeated value before any cell that the range hides.
		slices.SortStableFunc(filled[start:], compareColumns)
		filled = filled[:start+len(slices.CompactFunc(filled[start:], func(a, b cell) bool { return a.column == b.column }))]
		c.rows[i].from, c.rows[i].to = start, len(filled)
		for ; len(m.pending) > 0 && m.pending[0].top <= r.number; m.pending = m.pending[1:] {
			merged := m.pending[0]
			if j, found := slices.BinarySearchFunc(own, cell{column: merged.left}, compareColumns); found && merged.top == r.number {
				m.active = append(m.active, mergedValue{own[j], bytes.Clone(c.getValue(own[j])), merged.bottom})
			}
		}
	}
	c.all = filled
	return nil
}
