package format

import (
	"bytes"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/infer"
)

// A Divisible is a Split in which a row that cannot be read can be isolated by bisection. No method consumes it.
type Divisible interface {
	Split
	// Copy returns a split of the same rows, for one call of Infer or Read.
	Copy() Divisible
	// CopyHeader returns a split with the same fields and no rows.
	CopyHeader() Split
	// Bisect divides the rows in two. It returns nil if there is only one.
	Bisect() []Divisible
	// Describe returns the line and text of the only row, which failed with err.
	// ok is false if err leaves it uncertain where the row ends.
	Describe(err error) (line int64, text string, ok bool)
}

// Slice returns a view of Data[from:to], which must be copied before it is parsed.
func (c *Chunk) Slice(from, to int) *Chunk {
	part := &Chunk{Data: c.Data[from:to], Offset: c.Offset + int64(from), eol: c.eol, legacyEncoding: c.legacyEncoding}
	part.Line, part.Lines = c.Line+int64(bytes.Count(c.Data[:from], []byte{c.eol})), bytes.Count(part.Data, []byte{c.eol})
	return part
}

// Copy returns a chunk with its own padded Data.
func (c *Chunk) Copy() *Chunk {
	own := *c
	own.Data, own.buffer = append(make([]byte, 0, len(c.Data)+infer.Padding), c.Data...), nil
	return &own
}

// Bisect returns two views of whole rows, or nil if there is only one row.
// findBoundary gives the length of the whole rows at the start of some text.
func (c *Chunk) Bisect(findBoundary func([]byte) int) []*Chunk {
	for excluded := len(c.Data) / 2; excluded > 0; excluded /= 2 {
		if n := findBoundary(c.Data[:len(c.Data)-excluded]); n > 0 {
			return []*Chunk{c.Slice(0, n), c.Slice(n, len(c.Data))}
		}
	}
	return nil
}

// IsBlank reports whether the chunk holds only white space.
func (c *Chunk) IsBlank() bool { return len(bytes.TrimSpace(c.Data)) == 0 }

func (l Lines) slice(from, to int) Lines {
	if l.Each != nil {
		return Lines{Each: l.Each[from:to]}
	}
	return Lines{First: l.First + int64(from)}
}

func sliceBitmap(rows column.Bitmap, from, to int) (part column.Bitmap) {
	for row := from; row < to && len(rows) > 0; row++ {
		if rows.Has(row) {
			part.Set(row - from)
		}
	}
	return part
}

func bisectRows(rowCount int, slice func(from, to int) Divisible) []Divisible {
	if rowCount < 2 {
		return nil
	}
	return []Divisible{slice(0, rowCount/2), slice(rowCount/2, rowCount)}
}

// formatRow formats the first row of cells as a JSON object.
func formatRow(names []string, cells []*column.Vector) string {
	row := []byte{'{'}
	for i, name := range names {
		row = append(text.AppendJSON(row, column.OfStrings(name), 0, false), ':')
		row = append(text.AppendJSON(row, cells[i], 0, false), ',')
	}
	return string(bytes.TrimSuffix(row, []byte{','})) + "}"
}

func (t *TypedSplit) slice(from, to int) Divisible {
	part := &TypedSplit{Fields: t.Fields, Len: to - from, Deleted: sliceBitmap(t.Deleted, from, to), Lines: t.Lines.slice(from, to)}
	for _, c := range t.Columns {
		part.Columns = append(part.Columns, c.Slice(from, to))
	}
	return part
}

// Copy implements Divisible.
func (t *TypedSplit) Copy() Divisible { return t }

// CopyHeader implements Divisible.
func (t *TypedSplit) CopyHeader() Split { return t.slice(0, 0) }

// Bisect implements Divisible.
func (t *TypedSplit) Bisect() []Divisible { return bisectRows(t.Len, t.slice) }

// Describe implements Divisible.
func (t *TypedSplit) Describe(error) (line int64, text string, ok bool) {
	cells, err := column.Vectors(t.Columns)
	if err != nil || t.Len == 0 {
		return 0, "", false
	}
	return t.Line(0), formatRow(column.Names(t.Fields), cells), true
}

func (g *GridSplit) slice(from, to int) Divisible {
	part := &GridSplit{Names: g.Names, Len: to - from, Lines: g.Lines.slice(from, to)}
	for c, cells := range g.Cells {
		part.Cells, part.Text = append(part.Cells, cells.Slice(from, to)), append(part.Text, sliceBitmap(g.Text[c], from, to))
	}
	return part
}

// Copy implements Divisible.
func (g *GridSplit) Copy() Divisible { return g }

// CopyHeader implements Divisible.
func (g *GridSplit) CopyHeader() Split { return g.slice(0, 0) }

// Bisect implements Divisible.
func (g *GridSplit) Bisect() []Divisible { return bisectRows(g.Len, g.slice) }

// Describe implements Divisible.
func (g *GridSplit) Describe(error) (line int64, text string, ok bool) {
	return g.Line(0), formatRow(g.Names, g.Cells), true
}
