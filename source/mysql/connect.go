// Package mysql reads queries from MySQL and delivers rows to its tables.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"edk/source/internal/network"
)

// The driver's own messages may quote the DSN.
var errInvalidDSN = errors.New("the dsn is not valid; write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded, " +
	"or USER:PASSWORD@tcp(HOST:PORT)/DATABASE, and check its parameters")

// parseDSN accepts a URL or the driver's own form. Both take the driver's parameters.
func parseDSN(dsn string) (*driver.Config, error) {
	var user *url.Userinfo
	if strings.HasPrefix(dsn, "mysql://") {
		address, err := url.Parse(dsn)
		if err != nil {
			return nil, errInvalidDSN
		}
		user = address.User
		dsn = fmt.Sprintf("tcp(%s)/%s?%s", address.Host, url.PathEscape(strings.TrimPrefix(address.Path, "/")), address.Query().Encode())
	}
	if !strings.Contains(dsn, "tls=") { // like the mysql client, and unlike the driver, use TLS if the server has it
		separator := "?"
		if strings.Contains(dsn[strings.LastIndex(dsn, "/")+1:], "?") {
			separator = "&"
		}
		dsn += separator + "tls=preferred"
	}
	config, err := driver.ParseDSN(dsn)
	if err != nil {
		return nil, errInvalidDSN
	}
	if user != nil {
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	config.Timeout = cmp.Or(config.Timeout, network.ConnectTimeout)
	config.Logger = &driver.NopLogger{}
	// A query is one statement, with bound parameters, that reads no local file.
	config.MultiStatements, config.InterpolateParams, config.AllowAllFiles = false, false, false
	config.ParseTime, config.ColumnsWithAlias = false, false
	return config, config.Apply(driver.Charset("utf8mb4", config.Collation), driver.AddParam("time_zone", "'+00:00'"), driver.TinyInt1IsBool(false))
}

// DatabaseID is equal for DSNs that reach one database through the same host.
func DatabaseID(dsn string) (string, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%q %q", config.Addr, config.DBName), nil
}

// A connection is one session, in UTC and utf8mb4. Closing it rolls back what was not committed.
type connection struct {
	ctx  context.Context
	db   *sql.DB
	conn *sql.Conn
}

func connect(ctx context.Context, config *driver.Config) (*connection, error) {
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, errInvalidDSN
	}
	c := &connection{ctx: ctx, db: sql.OpenDB(connector)}
	err = network.Retry(ctx, func() (err error) {
		handshake, cancel := context.WithTimeout(ctx, config.Timeout) // the driver's timeout covers only the dial
		defer cancel()
		c.conn, err = c.db.Conn(handshake)
		return c.wrapError(err)
	})
	if err != nil {
		c.db.Close()
		return nil, fmt.Errorf("connecting: %w", err)
	}
	return c, nil
}

func (c *connection) close() {
	c.conn.Close()
	c.db.Close()
}

// Exec runs one statement.
func (c *connection) Exec(statement string) error {
	_, err := c.conn.ExecContext(c.ctx, statement)
	return c.wrapError(err)
}

// The server's error numbers that edk handles.
const tooManyConnections = 1040

func (c *connection) wrapError(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if response, ok := errors.AsType[*driver.MySQLError](err); ok && response.Number == tooManyConnections {
		return network.TransientError{Err: response}
	}
	if errors.Is(err, driver.ErrInvalidConn) {
		return network.TransientError{Err: errors.New("the connection closed before the response was complete")}
	}
	return network.WrapError(err)
}
