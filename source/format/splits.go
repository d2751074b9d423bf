package format

import (
	"errors"
	"fmt"

	"edk/internal/column"
	"edk/source/infer"
)

// TypedSplit is a split whose file or database gives the types. Its values are
// widened to those of the other files, or converted to the declared ones.
type TypedSplit struct {
	Fields  []column.Field
	Len     int
	Columns []*column.Column // may be lazy: inference loads none of them
	// Deleted marks the rows of a delta that delete their key. Their other fields may be null, even if required.
	Deleted column.Bitmap
	Lines
}

// Infer records the fields' types.
func (t *TypedSplit) Infer(row *infer.State) error {
	fields, err := row.GetFields(column.Names(t.Fields))
	if err != nil {
		return err
	}
	for i, f := range t.Fields {
		fields[i].AddType(f.Type, "")
		if f.Type.Kind != column.String || !fields[i].IsDeclaredNumber() {
			continue
		}
		// The strings determine the decimal mark and the currency sign, as in a text file.
		v, err := t.Columns[i].Vector()
		if err != nil {
			return err
		}
		for row := range v.Len {
			if !v.IsNull(row) {
				fields[i].Add(v.Text(row), infer.TextCell, t.Line(row))
			}
		}
	}
	return nil
}

// Read loads and converts the columns.
func (t *TypedSplit) Read(row *infer.FieldParser) (*Rows, error) {
	return readColumns(row, column.Names(t.Fields), &Rows{Len: t.Len, Deleted: t.Deleted, Lines: t.Lines}, func(i int, r *infer.FieldParser) (*column.Vector, error) {
		v, err := t.Columns[i].Vector()
		if err != nil {
			return nil, err
		}
		return r.Convert(v)
	})
}

// A GridSplit is a split of cells that each have a type of their own, as in a
// spreadsheet. The columns' types are inferred as in any other file.
type GridSplit struct {
	Names []string
	Len   int
	// Cells are string vectors. Numbers, bools, dates and times are formatted as
	// the package text prints them, with no offset on a time that has none.
	Cells []*column.Vector
	// Text marks, by column, the cells stored as text, which are never inferred
	// to be numbers or bools.
	Text []column.Bitmap
	Lines
}

// Infer looks at every cell.
func (g *GridSplit) Infer(row *infer.State) error {
	fields, err := row.GetFields(g.Names)
	if err != nil {
		return err
	}
	for c, e := range fields {
		for i := 0; i < g.Len && !e.IsText(); i++ {
			if !g.Cells[c].IsNull(i) {
				e.Add(g.Cells[c].Text(i), g.style(c, i), g.Line(i))
			}
		}
	}
	return nil
}

func (g *GridSplit) style(c, i int) infer.Style {
	if g.Text[c].Has(i) {
		return infer.TextCell
	}
	return infer.Value
}

// Read parses every cell.
func (g *GridSplit) Read(row *infer.FieldParser) (*Rows, error) {
	return readColumns(row, g.Names, &Rows{Len: g.Len, Lines: g.Lines}, func(c int, r *infer.FieldParser) (*column.Vector, error) {
		b := infer.NewBuilder(r, g.Len)
		for i := range g.Len {
			if g.Cells[c].IsNull(i) {
				b.AddNull()
			} else if err := b.Add(g.Cells[c].Text(i), g.style(c, i)); err != nil {
				return nil, &column.RowError{Row: i, Err: err}
			}
		}
		return b.Vector, nil
	})
}

// readColumns reads each named column into rows, and reports the first row that fails in any.
func readColumns(row *infer.FieldParser, names []string, rows *Rows, read func(int, *infer.FieldParser) (*column.Vector, error)) (*Rows, error) {
	at, err := row.MapHeader(names)
	if err != nil {
		return nil, err
	}
	rows.Fields = make([]*column.Column, len(row.Fields))
	var first *column.RowError
	for i, f := range at {
		if f == infer.Ignored {
			continue
		}
		v, err := read(i, row.Fields[f])
		if err == nil && row.Fields[f].Required {
			for null := range v.Nulls.All() {
				if !rows.Deleted.Has(null) {
					err = &column.RowError{Row: null, Err: row.Fields[f].NewNullError()}
					break
				}
			}
		}
		if failed, ok := errors.AsType[*column.RowError](err); ok {
			if first == nil || failed.Row < first.Row {
				first = failed
			}
		} else if err != nil {
			return nil, fmt.Errorf("field %q: %w", names[i], err)
		} else {
			rows.Fields[f] = v.Column()
		}
	}
	if first != nil {
		return nil, &Error{Line: rows.Line(first.Row), Err: first.Err}
	}
	return rows, nil
}
