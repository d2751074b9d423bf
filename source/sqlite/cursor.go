package sqlite

import (
	"errors"
	"fmt"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/internal/spool"
	"edk/source/internal/typeconv"
)

// applyCursor returns query limited by cursor, and its parameters.
func applyCursor(query string, cursor *spool.Cursor) (string, []any) {
	field, from := typeconv.Identifier(cursor.Field), cursor.From
	condition, parameters := field+" >= ?1", []any{string(text.Append(nil, from, 0))}
	switch from.Type.Kind {
	case column.Int:
		parameters[0] = from.Ints[0]
	case column.Double:
		parameters[0] = from.Float(0)
	case column.Decimal: // it may be stored as text
		condition = "CAST(" + field + " AS REAL) >= CAST(?1 AS REAL)"
	case column.Timestamp:
		// Times differ in separator and offset, so their text order is only good for a bound on the date, which can use an index.
		day, _ := text.SplitDay(from.Ints[0])
		condition = fmt.Sprintf("%s >= ?2 AND coalesce(julianday(%[1]s) >= julianday(?1), true)", field)
		parameters = append(parameters, string(text.AppendDate(nil, max(day-1, text.MinDate))))
	}
	return cursor.Wrap(query, field, condition), parameters
}

// findMax returns the greatest value of the cursor field at index. Text is compared as times if it holds times.
func findMax(rows *spool.Rows, index int, d *decoder) (*column.Vector, error) {
	parse := func(_ int, into *column.Vector, cell []byte) error { return parseCell(into, cell) }
	t := d.inferType()
	if t.Kind != column.String {
		return rows.FindMax(index, t, parse)
	}
	if d.seen&^classText != 0 {
		return nil, errors.New("its values are both numbers and text; cast it in the query")
	}
	if maximum, err := rows.FindMax(index, column.Timestamp.Type(), parse); err == nil {
		return maximum, nil
	}
	return rows.FindMax(index, t, func(_ int, into *column.Vector, cell []byte) error {
		if _, isTime := text.ParseMoment(cell); isTime {
			return errors.New("only some of its values are times; replace the others with null in the query")
		}
		return parseCell(into, cell)
	})
}
