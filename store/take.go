package store

import "edk/internal/column"

// takeRows returns some rows of c, without reading all of a stored column for a few.
func takeRows(c *column.Column, rows []int32) (*column.Vector, error) {
	if len(rows) == 0 {
		return column.New(c.Type, 0), nil
	}
	switch o := c.Loader.(type) {
	case *storedColumn:
		return o.takeRows(rows)
	case column.SelectedColumn:
		if !c.Shared {
			return takeRows(o.From, composeRows(o.Selection.Rows, rows))
		}
	}
	v, err := c.Vector()
	if err != nil {
		return nil, err
	}
	return v.Take(rows), nil
}

// takeBatch returns some rows of b, loaded and holding on to nothing else.
func takeBatch(b *column.Batch, rows []int32) (taken *column.Batch, err error) {
	taken = b.Map(len(rows), func(c *column.Column) *column.Column {
		v, failed := takeRows(c, rows)
		if failed != nil {
			err = failed
			return c
		}
		return v.Column()
	})
	return taken, err
}

// composeRows returns the outer rows of the inner rows.
func composeRows(inner, outer []int32) []int32 {
	rows := make([]int32, len(outer))
	for i, row := range outer {
		if rows[i] = -1; row >= 0 {
			rows[i] = inner[row]
		}
	}
	return rows
}
