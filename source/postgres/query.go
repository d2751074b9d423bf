package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/spool"
	"edk/source/internal/typeconv"
)

// A Snapshot runs queries in one consistent, read-only view of a database. It is not safe for concurrent use.
type Snapshot struct {
	connections map[string]*connection // by DSN
	first       *connection
	exportedID  string      // if set, the snapshot that the first connection imports
	streaming   *spool.Rows // the rows of the last query, which may still be arriving
}

// DatabaseID is equal for DSNs that reach one database through the same host, and so can share a Snapshot.
func DatabaseID(dsn string) (string, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return "", err
	}
	return config.database, nil
}

// connect returns the transaction for dsn. Each DSN after the first imports the first one's snapshot.
func (s *Snapshot) connect(ctx context.Context, dsn string) (*connection, error) {
	s.waitUntilIdle()
	if c := s.connections[dsn]; c != nil {
		return c, nil
	}
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	id := s.exportedID
	if s.first != nil {
		if id, err = s.first.QueryValue("SELECT pg_export_snapshot()"); err != nil {
			return nil, err
		}
	}
	if id != "" {
		begin += "; SET TRANSACTION SNAPSHOT " + quoteLiteral(id)
	}
	c, err := beginTransaction(ctx, config, begin)
	if err != nil {
		return nil, err
	}
	if s.first == nil {
		s.first, s.connections = c, map[string]*connection{}
	}
	s.connections[dsn] = c
	return c, nil
}

func quoteLiteral(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// Close ends the transactions.
func (s *Snapshot) Close() {
	s.waitUntilIdle()
	for _, c := range s.connections {
		c.close()
	}
}

func (s *Snapshot) waitUntilIdle() {
	if s.streaming != nil {
		_ = s.streaming.Wait() // the query's splits report the error
	}
}

// Query runs one statement and writes its rows to the spool.
func (s *Snapshot) Query(ctx context.Context, dsn string, query spool.Query, rows *spool.Rows) (format.Splits, error) {
	c, err := s.connect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	var parameters [][]byte
	if cursor := query.Cursor; cursor.IsBounded() {
		field, parameter := typeconv.Identifier(cursor.Field), "$1"
		if cursor.From.Type.Kind == column.Int {
			parameter += "::bigint" // a lookback may leave the range of a narrower type
		}
		query.SQL, parameters = cursor.Wrap(query.SQL, field, field+" >= "+parameter), [][]byte{text.Append([]byte{}, cursor.From, 0)}
	}
	var decoders []*decoder
	err = c.withSavepoint(func() (err error) {
		decoders, err = c.describeQuery(query)
		return err
	})
	if err != nil {
		return nil, err
	}
	if cursor := query.Cursor; cursor != nil {
		cursor.FindMax = func() (*column.Vector, error) {
			index := column.Lookup(rows.Fields, cursor.Field)
			d := *decoders[index]
			if d.oid == localTimestampOID {
				d.read = readTimestamp
			}
			return rows.FindMax(index, d.field().Type, func(_ int, into *column.Vector, cell []byte) error { return d.append(into, cell) })
		}
	}
	return s.streamRows(rows, decoders, func() error { return c.fetchRows(query.SQL, parameters, decoders, rows.Add) })
}

// streamRows calls fill, which adds rows to the spool. The splits arrive meanwhile, unless a type depends on every row.
func (s *Snapshot) streamRows(rows *spool.Rows, decoders []*decoder, fill func() error) (format.Splits, error) {
	if slices.ContainsFunc(decoders, func(d *decoder) bool { return d.infersScale }) {
		if err := fill(); err != nil {
			return nil, err
		}
		fill = func() error { return nil }
	}
	fields := make([]column.Field, len(decoders))
	for i, d := range decoders {
		fields[i] = d.field()
	}
	s.streaming = rows
	return rows.Stream(fields, func(i int, into *column.Vector, cell []byte) error { return decoders[i].append(into, cell) }, fill)
}

// withSavepoint calls run. A failure of run does not abort the transaction.
func (c *connection) withSavepoint(run func() error) error {
	if err := c.Exec("SAVEPOINT edk_query"); err != nil {
		return err
	}
	if err := run(); err != nil {
		return cmp.Or(c.wrapError(err), c.Exec(rollbackSavepoint))
	}
	return c.Exec("RELEASE SAVEPOINT edk_query")
}

const rollbackSavepoint = "ROLLBACK TO SAVEPOINT edk_query; RELEASE SAVEPOINT edk_query"

// describeQuery returns a decoder for each field. The locks that it takes keep the fields as they are until the transaction ends.
func (c *connection) describeQuery(query spool.Query) ([]*decoder, error) {
	statement, err := c.Prepare(c.ctx, "", query.SQL, nil)
	if err != nil {
		return nil, err
	}
	if len(statement.Fields) == 0 {
		return nil, spool.ErrNoFields
	}
	decoders := make([]*decoder, len(statement.Fields))
	for i, f := range statement.Fields {
		decoders[i] = newDecoder(f, query)
	}
	return decoders, nil
}

// fetchRows passes each row of query to add, in the formats that decoders read.
func (c *connection) fetchRows(query string, parameters [][]byte, decoders []*decoder, add func(cells [][]byte) error) error {
	formats := make([]int16, len(decoders))
	for i, d := range decoders {
		if d.binary {
			formats[i] = binaryFormat
		}
	}
	return c.forEachRow(query, parameters, formats, func(cells [][]byte) error {
		for i, d := range decoders {
			if d.infersScale && cells[i] != nil {
				d.observeScale(cells[i])
			}
		}
		return add(cells)
	})
}

const binaryFormat = 1

// forEachRow runs a query, whose failure and settings do not affect the next one. use must not keep cells.
func (c *connection) forEachRow(query string, parameters [][]byte, formats []int16, use func(cells [][]byte) error) error {
	if err := c.Exec("SAVEPOINT edk_query"); err != nil {
		return err
	}
	// The extended protocol accepts a single statement, so the query cannot end the transaction and then write.
	result := c.ExecParams(c.ctx, query, parameters, nil, nil, formats)
	for result.NextRow() {
		if err := use(result.Values()); err != nil {
			_ = c.Conn().Close() // draining the remaining rows could take long
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return cmp.Or(c.wrapError(err), c.Exec(rollbackSavepoint))
}
