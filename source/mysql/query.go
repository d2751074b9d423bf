package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/spool"
)

// A Snapshot runs queries in one consistent, read-only view of a database. It is not safe for concurrent use.
type Snapshot struct {
	connection *connection
	err        error // why it can run no more queries
}

// Close ends the transaction.
func (s *Snapshot) Close() {
	if s.connection != nil {
		s.connection.close()
	}
}

func (s *Snapshot) begin(ctx context.Context, dsn string) error {
	config, err := parseDSN(dsn)
	if err != nil {
		return err
	}
	if s.connection, err = connect(ctx, config); err != nil {
		return err
	}
	// The session is read-only, and not just the transaction, because DDL commits the transaction first.
	if err := s.connection.Exec("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
		return err
	}
	return s.connection.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT")
}

// Query runs one statement and writes its rows to the spool. The first call connects to dsn.
func (s *Snapshot) Query(ctx context.Context, dsn string, query spool.Query, rows *spool.Rows) (format.Splits, error) {
	if s.connection == nil && s.err == nil {
		s.err = s.begin(ctx, dsn)
	}
	if s.err != nil {
		return nil, s.err
	}
	decoders, err := s.connection.spoolQuery(query, rows)
	if errors.Is(err, spool.ErrNoFields) {
		s.err = errors.New("another source's statement is not a query, and may have ended the snapshot")
	}
	if err != nil {
		return nil, s.connection.wrapError(err)
	}
	fields := make([]column.Field, len(decoders))
	for i, d := range decoders {
		fields[i] = d.Field
	}
	if cursor := query.Cursor; cursor != nil {
		cursor.FindMax = func() (*column.Vector, error) {
			index := column.Lookup(fields, cursor.Field)
			if decoders[index].typeName == "FLOAT" {
				return nil, errors.New("a FLOAT cannot be compared exactly; cast it to DOUBLE in the query")
			}
			return rows.FindMax(index, fields[index].Type, func(_ int, into *column.Vector, cell []byte) error { return parseCell(into, cell) })
		}
	}
	return rows.Splits(fields, func(i int, into *column.Vector, cell []byte) error {
		if query.ResolveLocalTime != nil && decoders[i].typeName == "DATETIME" {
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
	// A prepared statement's rows are binary. The text of a FLOAT has only six digits.
	statement, err := c.conn.PrepareContext(c.ctx, query.SQL)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	result, err := statement.QueryContext(c.ctx, parameters...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.ColumnTypes()
	if len(columns) == 0 {
		return nil, cmp.Or(result.Err(), spool.ErrNoFields, err)
	}
	decoders, targets, cells := make([]*decoder, len(columns)), make([]any, len(columns)), make([][]byte, len(columns))
	for i, c := range columns {
		decoders[i] = newDecoder(c, query)
		targets[i] = decoders[i]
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

// applyCursor returns query limited by cursor, and its parameters.
func applyCursor(query string, cursor *spool.Cursor) (string, []any) {
	field, from := "`"+strings.ReplaceAll(cursor.Field, "`", "``")+"`", cursor.From
	placeholder, parameter := "?", any(string(text.Append(nil, from, 0)))
	switch from.Type.Kind {
	case column.Int:
		parameter = from.Ints[0]
	case column.Double:
		parameter = from.Float(0)
	case column.Decimal: // text would be compared as a double
		placeholder = fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", from.Type.Scale)
	case column.Timestamp:
		parameter = text.Time(from, 0).UTC().Format("2006-01-02 15:04:05.000000")
	}
	return cursor.Wrap(query, field, field+" >= "+placeholder), []any{parameter}
}
