// Package sqlite reads queries from SQLite files and delivers rows to their tables.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"

	driver "modernc.org/sqlite"
	engine "modernc.org/sqlite/lib"
)

// A connection runs one transaction. Closing it rolls back what was not committed.
type connection struct {
	ctx  context.Context
	db   *sql.DB
	conn *sql.Conn
}

// beginTransaction opens path with the given URI parameters, and runs the begin statement.
func beginTransaction(ctx context.Context, path, parameters, begin string) (*connection, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: parameters + "&_pragma=busy_timeout(30000)&_pragma=synchronous(EXTRA)",
	}
	c := &connection{ctx: ctx}
	if c.db, err = sql.Open("sqlite", uri.String()); err != nil {
		return nil, err
	}
	if c.conn, err = c.db.Conn(ctx); err != nil {
		c.db.Close()
		return nil, err
	}
	// ATTACH and VACUUM INTO would reach other files, even from a read-only connection.
	if _, err = driver.Limit(c.conn, engine.SQLITE_LIMIT_ATTACHED, 0); err == nil {
		err = c.Exec(begin)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) close() {
	c.conn.Close()
	c.db.Close()
}

// Exec runs one or more statements.
func (c *connection) Exec(statements string) error {
	_, err := c.conn.ExecContext(c.ctx, statements)
	return c.wrapError(err)
}

// queryRows returns the rows of a query that has no nulls, as text.
func (c *connection) queryRows(query string, arguments ...any) (rows [][]string, _ error) {
	result, err := c.conn.QueryContext(c.ctx, query, arguments...)
	if err != nil {
		return nil, c.wrapError(err)
	}
	defer result.Close()
	names, err := result.Columns()
	for err == nil && result.Next() {
		row, targets := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		rows, err = append(rows, row), result.Scan(targets...)
	}
	return rows, c.wrapError(cmp.Or(err, result.Err()))
}

// QueryValue returns the first value of the first row, or "" if there is no row.
func (c *connection) QueryValue(query string) (string, error) {
	rows, err := c.queryRows(query)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (c *connection) wrapError(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}
