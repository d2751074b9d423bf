package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/spool"
)

// A Snapshot runs queries in one read transaction on a file. It is not safe for concurrent use.
type Snapshot struct{ connection *connection }

// Close ends the transaction.
func (s *Snapshot) Close() {
	if s.connection != nil {
		s.connection.close()
	}
}

// Query runs a query and writes its rows to the spool. The first call opens path, read-only.
func (s *Snapshot) Query(ctx context.Context, path string, query spool.Query, rows *spool.Rows) (_ format.Splits, err error) {
	if s.connection == nil {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fs.ErrNotExist // SQLite says only that it cannot open it
		}
		// With _dqs=0, a double-quoted name that matches no column is an error instead of a string.
		if s.connection, err = beginTransaction(ctx, path, "mode=ro&_dqs=0", "BEGIN"); err != nil {
			return nil, err
		}
	}
	decoders, err := s.connection.spoolQuery(query, rows)
	if err != nil {
		return nil, s.connection.wrapError(err)
	}
	fields := make([]column.Field, len(decoders))
	for i, d := range decoders {
		if d.seen&classBlob != 0 && d.seen&^(classBlob|classText) != 0 {
			return nil, fmt.Errorf("field %q holds both blobs and numbers; cast it in the query", d.name)
		}
		fields[i] = column.Field{Name: d.name, Type: d.inferType()}
	}
	if cursor := query.Cursor; cursor != nil {
		cursor.FindMax = func() (*column.Vector, error) {
			index := column.Lookup(fields, cursor.Field)
			return findMax(rows, index, decoders[index])
		}
	}
	return rows.Splits(fields, func(_ int, into *column.Vector, cell []byte) error {
		if query.ResolveLocalTime != nil && into.Type.Kind == column.Timestamp {
			if moment, ok := text.ParseMoment(cell); ok {
				return query.ResolveLocalTime(into, moment)
			}
		}
		return parseCell(into, cell)
	})
}

func (c *connection) spoolQuery(query spool.Query, rows *spool.Rows) ([]*decoder, error) {
	var parameters []any
	if query.Cursor.IsBounded() {
		query.SQL, parameters = applyCursor(query.SQL, query.Cursor)
	}
	result, err := c.conn.QueryContext(c.ctx, query.SQL, parameters...)
	if err != nil {
		return nil, err
	}
	defer func() { result.Close() }()
	columns, err := result.ColumnTypes()
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, spool.ErrNoFields
	}
	decoders, targets, cells := make([]*decoder, len(columns)), make([]any, len(columns)), make([][]byte, len(columns))
	for i, c := range columns {
		decoders[i] = newDecoder(c.Name(), c.DatabaseTypeName())
		// The rows after a cursor may be too few to show the type that all rows have.
		if previous := spool.FindScalarType(query.Previous, c.Name()); query.Cursor.IsBounded() && previous.Kind != column.Null {
			decoders[i].declared = slices.Insert(decoders[i].declared, 0, previous)
		}
		targets[i] = decoders[i]
	}
	if query.ResolveLocalTime != nil && slices.ContainsFunc(decoders, (*decoder).isParsedByDriver) {
		result.Close()
		unparsed, err := c.conn.QueryContext(c.ctx, hideDeclaredTypes(query.SQL, len(columns)), parameters...)
		if err != nil {
			return nil, err
		}
		result = unparsed
	}
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		for i, d := range decoders {
			cells[i] = d.cell
		}
		if err := rows.Add(cells); err != nil {
			return nil, err
		}
	}
	return decoders, result.Err()
}

// hideDeclaredTypes wraps a query so that the driver returns times as their text, which shows whether they have an offset.
func hideDeclaredTypes(query string, columnCount int) string {
	names := make([]string, columnCount)
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	return fmt.Sprintf("WITH edk_query(%s) AS (%s\n) SELECT +%s FROM edk_query",
		strings.Join(names, ", "), spool.TrimTerminator(query), strings.Join(names, ", +"))
}
