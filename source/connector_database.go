package source

import (
	"fmt"
	"math"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/spool"
	"edk/source/mysql"
	"edk/source/postgres"
	"edk/source/sqlite"
	"edk/template"
)

// A queryFunc runs a query, whose SQL it supplies, and writes its rows to the spool.
type queryFunc func(spool.Query, *spool.Rows) (format.Splits, error)

// addQuery runs a query and spools its rows, so that every pass reads the same ones. redact is applied to its errors.
func (r *reader) addQuery(name string, redact func(error) error, run queryFunc) error {
	query := spool.Query{Previous: r.spec.PreviousFields, ResolveLocalTime: r.newLocalTimeResolver()}
	for _, f := range r.source.Fields {
		query.Declared = append(query.Declared, column.Field{Name: f.Name.Text, Type: f.Value.Type})
	}
	fetch := func(query spool.Query) ([]column.Field, error) {
		rows, err := spool.New(r.job)
		if err != nil {
			return nil, err
		}
		r.addCleanup(rows.Close)
		splits, err := run(query, rows)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, redact(err))
		}
		r.inputs = []input{{name: name, weight: math.MaxInt64, splits: func(*parallel.Job) format.Splits { return redactSplits(splits, redact) }}}
		return rows.Fields, nil
	}
	if r.source.Cursor != nil {
		return r.fetchAfterCursor(query, fetch)
	}
	_, err := fetch(query)
	return err
}

// redactSplits applies redact to the errors that arrive after some rows.
func redactSplits(splits format.Splits, redact func(error) error) format.Splits {
	return func(yield func(parallel.Task[format.Split]) bool) {
		for task := range splits {
			redacted := func() (format.Split, error) {
				split, err := task()
				return split, redact(err)
			}
			if !yield(redacted) {
				return
			}
		}
	}
}

// newLocalTimeResolver returns what reads a database time with no offset in the source's zone, or nil if that is UTC.
func (r *reader) newLocalTimeResolver() func(*column.Vector, text.Moment) error {
	if zone := r.options.Zone; zone == nil || zone == time.UTC {
		return nil
	}
	return func(into *column.Vector, local text.Moment) error {
		micros, nanos, err := r.options.ResolveTime(local)
		into.AppendTime(micros, nanos)
		return err
	}
}

func (e Expanded) redactAddress(err error) error { return RedactAddresses(err, e) }

type postgresConnector struct{ spec Spec }

func newPostgresConnector(spec Spec) Connector {
	if spec.Source.Postgres == nil {
		return nil
	}
	return postgresConnector{spec}
}

func (postgresConnector) LocalFiles() []template.Pattern { return nil }

// resolveDatabase returns the DSN, and the key of its database's snapshot in a Session.
func (c postgresConnector) resolveDatabase() (dsn Expanded, key string, err error) {
	if dsn, err = c.spec.variables().Expand(c.spec.Source.Postgres.DSN); err != nil {
		return dsn, "", err
	}
	databaseID, err := postgres.DatabaseID(dsn.Real)
	if err != nil {
		return dsn, "", fmt.Errorf("postgres: %w", dsn.redactAddress(err))
	}
	return dsn, "postgres " + databaseID, nil
}

func (c postgresConnector) Open(r *reader) error {
	dsn, key, err := c.resolveDatabase()
	if err != nil {
		return err
	}
	if c.spec.Source.IsReplicated() {
		return r.addReplicatedTable(dsn, key)
	}
	return r.addQuery("postgres", dsn.redactAddress, func(query spool.Query, rows *spool.Rows) (format.Splits, error) {
		query.SQL = c.spec.Source.Postgres.Query.Text
		snapshot, unlock := lockSnapshot[postgres.Snapshot](r.spec.Session, key)
		defer unlock()
		return snapshot.Query(r.job, dsn.Real, query, rows)
	})
}

type mysqlConnector struct{ spec Spec }

func newMySQLConnector(spec Spec) Connector {
	if spec.Source.MySQL == nil {
		return nil
	}
	return mysqlConnector{spec}
}

func (mysqlConnector) LocalFiles() []template.Pattern { return nil }

func (c mysqlConnector) Open(r *reader) error {
	dsn, err := c.spec.variables().Expand(c.spec.Source.MySQL.DSN)
	if err != nil {
		return err
	}
	return r.addQuery("mysql", dsn.redactAddress, func(query spool.Query, rows *spool.Rows) (format.Splits, error) {
		query.SQL = c.spec.Source.MySQL.Query.Text
		snapshot, unlock := lockSnapshot[mysql.Snapshot](r.spec.Session, "mysql "+dsn.Real) // MySQL sessions cannot share a snapshot
		defer unlock()
		return snapshot.Query(r.job, dsn.Real, query, rows)
	})
}

type sqliteConnector struct{ spec Spec }

func newSQLiteConnector(spec Spec) Connector {
	if spec.Source.SQLite == nil {
		return nil
	}
	return sqliteConnector{spec}
}

func (c sqliteConnector) LocalFiles() []template.Pattern {
	return []template.Pattern{c.spec.Source.SQLite.File}
}

func (c sqliteConnector) Open(r *reader) error {
	file, err := c.spec.variables().Expand(c.spec.Source.SQLite.File)
	if err != nil {
		return err
	}
	path := file.ResolvePath(c.spec.Source.Dir)
	return r.addQuery(file.Shown, file.Redact, func(query spool.Query, rows *spool.Rows) (format.Splits, error) {
		query.SQL = c.spec.Source.SQLite.Query.Text
		snapshot, unlock := lockSnapshot[sqlite.Snapshot](r.spec.Session, "sqlite "+resolveSymlinks(path))
		defer unlock()
		return snapshot.Query(r.job, path, query, rows)
	})
}
