package xlsx

import (
	"slices"
	"strings"

	"edk/source/format"
	"edk/source/infer"
)

// A header names the columns of a sheet.
type header struct {
	names       []string // by column; empty for one that is a field only if it has values
	left, width int      // the first column of the table, and the column after its last
	row         infer.Row
	lastRow     int64 // the last row that is not data
	titles      []infer.Row
}

// findHeader locates the header among rows, and checks it if asked to. It returns nil if skip passes them all.
func findHeader(c *cells, rows []row, options *format.Options, check bool) (*header, error) {
	const sampleRows = 100
	for options.Skip != nil && len(rows) > 0 && rows[0].number <= int64(*options.Skip) {
		rows = rows[1:]
	}
	if len(rows) == 0 {
		return nil, nil
	}
	rows = rows[:min(len(rows), sampleRows)]
	h := &header{left: maxColumns}
	for _, r := range rows {
		h.left, h.width = min(h.left, int(c.all[r.from].column)), max(h.width, int(c.all[r.to-1].column)+1)
	}
	sample := h.appendRows(nil, c, rows)
	index, err := options.FindHeader(sample)
	if err != nil {
		return nil, err
	}
	h.row, h.lastRow = sample[index], sample[index].Line-1+int64(options.CountHeaderRows())
	if index > 0 {
		h.titles = sample[:index]
	}
	if !options.HasHeader() {
		h.names, err = infer.BuildFieldNames(nil, h.width)
		return h, err
	}
	h.names = append(make([]string, h.left), h.row.Cells...)
	if !check {
		return h, nil
	}
	if err := c.checkFormulas(rows[index]); err != nil {
		return nil, err
	}
	if err := options.CheckHeader(sample[index:]); err != nil {
		return nil, err
	}
	if _, err := infer.BuildFieldNames(h.names, h.width); err != nil {
		return nil, &format.Error{Line: h.row.Line, Err: err}
	}
	return h, nil
}

// appendRows converts rows for package infer, from the table's first column. It drops those that are blank there.
func (h *header) appendRows(dst []infer.Row, c *cells, rows []row) []infer.Row {
	for _, r := range rows {
		width := max(h.width, int(c.all[r.to-1].column)+1) - h.left
		out := infer.Row{Line: r.number, Cells: make([]string, width), IsText: make([]bool, width)}
		out.AfterBlank = len(dst) > 0 && r.number > dst[len(dst)-1].Line+1
		for _, at := range c.all[r.from:r.to] {
			if i := int(at.column) - h.left; i >= 0 {
				out.Cells[i], out.IsText[i] = string(c.getValue(at)), at.isText
			}
		}
		if infer.CountFilled(out.Cells) > 0 {
			dst = append(dst, out)
		}
	}
	return dst
}

// hasSameNames reports whether two headers name the same fields, in any order.
func (h *header) hasSameNames(other *header) bool {
	listNames := func(h *header) (names []string) {
		for _, name := range h.names {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, infer.FoldName(name))
			}
		}
		slices.Sort(names)
		return names
	}
	return slices.Equal(listNames(h), listNames(other))
}
