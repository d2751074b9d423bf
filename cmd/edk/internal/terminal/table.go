package terminal

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

// A Table is a report in aligned columns, with no borders, so that it can be searched and cut.
type Table struct {
	right []bool
	whole []bool // never truncated
	rows  [][]string
}

// NewTable starts a table. A heading that begins with ">" aligns its column to
// the right. That, or "=", also prevents truncation, for cells that users copy.
func NewTable(headings ...string) *Table {
	t := &Table{right: make([]bool, len(headings)), whole: make([]bool, len(headings))}
	cells := make([]string, len(headings))
	for i, heading := range headings {
		cells[i] = strings.TrimLeft(heading, ">=")
		t.right[i], t.whole[i] = strings.HasPrefix(heading, ">"), cells[i] != heading
	}
	t.Add(cells...)
	return t
}

// Add appends a row of one cell per heading.
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = OneLine(cell)
	}
	t.rows = append(t.rows, row)
}

// Render lays the table out. If columns is not 0, the widest cells are truncated until it fits.
// A table with no rows is no text.
func (t *Table) Render(columns int) string {
	if len(t.rows) == 1 {
		return ""
	}
	widths := t.widths(columns)
	var text strings.Builder
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			fill := runewidth.FillRight
			if t.right[i] {
				fill = runewidth.FillLeft
			}
			cells[i] = fill(runewidth.Truncate(cell, widths[i], "…"), widths[i])
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, gap), " ") + "\n")
	}
	return text.String()
}

const gap = "  "

func (t *Table) widths(columns int) []int {
	const narrowest = 12
	widths := make([]int, len(t.right))
	total := len(gap) * (len(widths) - 1)
	for i := range widths {
		for _, row := range t.rows {
			widths[i] = max(widths[i], runewidth.StringWidth(row[i]))
		}
		total += widths[i]
	}
	for ; columns > 0 && total > columns; total-- {
		widest := -1
		for i, w := range widths {
			if w > narrowest && !t.whole[i] && (widest < 0 || w >= widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}
