// Package postgres reads queries from PostgreSQL and delivers rows to its tables.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"edk/source/internal/network"
)

// A connection runs one transaction. It keeps no session state, so it works through a transaction pooler.
type connection struct {
	*pgconn.PgConn

	ctx context.Context
}

func dial(ctx context.Context, config *pgconn.Config) (*connection, error) {
	c := &connection{ctx: ctx}
	err := network.Retry(ctx, func() (err error) {
		c.PgConn, err = pgconn.ConnectConfig(ctx, config)
		return wrapError(err)
	})
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	return c, nil
}

// beginTransaction connects, runs the begin statements and applies the DSN's server settings.
func beginTransaction(ctx context.Context, config *config, begin string) (*connection, error) {
	c, err := dial(ctx, config.Config)
	if err != nil {
		return nil, err
	}
	err = c.Exec(begin)
	for name, value := range config.settings {
		if err == nil {
			_, err = c.queryRows("SELECT set_config($1, $2, true)", name, value)
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// close rolls back an open transaction first, because a pooler discards a server connection that is left in one.
func (c *connection) close() {
	ctx, cancel := context.WithTimeout(c.ctx, network.ConnectTimeout)
	defer cancel()
	const idle = 'I'
	if c.TxStatus() != idle {
		_ = c.PgConn.Exec(ctx, "ROLLBACK").Close() // disconnecting rolls back too
	}
	_ = c.Close(ctx)
}

// Exec runs one or more statements.
func (c *connection) Exec(statements string) error {
	return c.wrapError(c.PgConn.Exec(c.ctx, statements).Close())
}

// queryRows returns a query's rows as text, in which a null is "".
func (c *connection) queryRows(query string, arguments ...string) ([][]string, error) {
	parameters := make([][]byte, len(arguments))
	for i, argument := range arguments {
		parameters[i] = []byte(argument)
	}
	result := c.ExecParams(c.ctx, query, parameters, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, cells := range result.Rows {
		for _, cell := range cells {
			rows[i] = append(rows[i], string(cell))
		}
	}
	return rows, c.wrapError(result.Err)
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
	return wrapError(err)
}

// The SQLSTATE codes that edk handles.
const (
	uniqueViolation    = "23505"
	exclusionViolation = "23P01"
	tooManyConnections = "53300"
	objectInUse        = "55006"
	undefinedObject    = "42704"
	cannotConnectNow   = "57P03"
)

// A serverError is an error response from PostgreSQL.
type serverError struct{ code, message string }

func (e serverError) Error() string { return fmt.Sprintf("%s (SQLSTATE %s)", e.message, e.code) }

func wrapError(err error) error {
	response, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return network.WrapError(err)
	}
	failure := serverError{response.Code, response.Message}
	for _, detail := range []string{response.Detail, response.Hint} {
		if detail != "" {
			failure.message += "; " + strings.TrimSuffix(detail, ".")
		}
	}
	if failure.code == cannotConnectNow || failure.code == tooManyConnections {
		return network.TransientError{Err: failure}
	}
	return failure
}
