package mysql

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/internal/sqltable"
	"edk/source/internal/typeconv"
)

// markerTable records which delivery last wrote each table of a database. Unlike a comment, it changes within the transaction.
const markerTable = "_edk_deliveries"

// A Table is a sink's destination.
type Table struct {
	config         *driver.Config
	database, name string
}

// NewTable names a table, as NAME or DATABASE.NAME. It does not connect.
func NewTable(dsn, name string) (*Table, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	t := &Table{config, config.DBName, name}
	if database, table, isQualified := strings.Cut(name, "."); isQualified {
		t.database, t.name = database, table
	}
	if t.database == "" || t.name == "" {
		return nil, fmt.Errorf("%q does not name a MySQL table; write DATABASE.TABLE, or end the dsn with the database", name)
	}
	return t, nil
}

// ID is equal for DSNs that reach the table through the same host, whatever their password.
func (t *Table) ID() string { return fmt.Sprintf("%q %q %q", t.config.Addr, t.database, t.name) }

// Transact calls use in a transaction, which it commits if use succeeds and writable is set.
func (t *Table) Transact(job *parallel.Job, writable bool, use func(sqltable.Transaction) error) error {
	c, err := connect(job, t.config)
	if err != nil {
		return err
	}
	defer c.close()
	tx := &transaction{connection: c, job: job, table: t, name: t.name}
	if !writable {
		return use(tx)
	}
	if err := tx.begin(); err != nil {
		return err
	}
	if err = use(tx); err == nil {
		err = tx.Exec("COMMIT")
	}
	if tx.name == t.name {
		return err
	}
	if err == nil {
		err = tx.Exec("RENAME TABLE " + tx.Name() + " TO " + tx.qualify(t.name))
	}
	if err != nil && tx.Exec("ROLLBACK") == nil {
		_ = tx.Exec("DROP TABLE " + tx.Name()) // or else the next delivery does
	}
	return err
}

// transaction implements sqltable.Transaction.
type transaction struct {
	*connection
	dialect

	job   *parallel.Job
	table *Table
	name  string // after Create, a provisional name that Transact replaces
}

func (tx *transaction) qualify(name string) string {
	return tx.Quote(tx.table.database) + "." + tx.Quote(name)
}

func (tx *transaction) Name() string { return tx.qualify(tx.name) }

// provisionalName names the table while it is being created, and the lock on its deliveries.
func (t *Table) provisionalName() string {
	return fmt.Sprintf("_edk_%.16x", sha256.Sum256([]byte(t.database+"."+t.name)))
}

// begin excludes other deliveries with a named lock, which outlasts the commits that DDL causes. Under SERIALIZABLE,
// each read locks its rows against other writers; LOCK TABLES would block readers too.
func (tx *transaction) begin() error {
	err := tx.Exec(`SET SESSION autocommit = 0, transaction_isolation = 'SERIALIZABLE', foreign_key_checks = 1, unique_checks = 1,
		sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
		lock_wait_timeout = 60, innodb_lock_wait_timeout = 60, join_buffer_size = 67108864`)
	if err != nil {
		return err
	}
	isLocked, err := tx.QueryValue("SELECT get_lock('" + tx.table.provisionalName() + "', 60)")
	if err != nil || isLocked != "1" {
		return cmp.Or(err, errors.New("another delivery has held the table for 60 s"))
	}
	// CREATE IF NOT EXISTS needs the CREATE privilege even if the object exists.
	if engine, err := tx.findEngine(markerTable); err != nil || engine != "" {
		return err
	}
	databases, err := tx.listRows("SELECT 1 FROM information_schema.schemata WHERE schema_name = ?", tx.table.database)
	if err == nil && len(databases) == 0 {
		err = tx.Exec("CREATE DATABASE IF NOT EXISTS " + tx.Quote(tx.table.database))
	}
	if err != nil {
		return err
	}
	return tx.Exec("CREATE TABLE IF NOT EXISTS " + tx.qualify(markerTable) + " (table_name varbinary(256) PRIMARY KEY, marker text NOT NULL) ENGINE = InnoDB")
}

// listRows returns a query's rows as text, in which a null is "".
func (tx *transaction) listRows(query string, arguments ...any) (rows [][]string, _ error) {
	result, err := tx.conn.QueryContext(tx.job, query, arguments...)
	if err != nil {
		return nil, tx.wrapError(err)
	}
	defer result.Close()
	names, err := result.Columns()
	cells, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for err == nil && result.Next() {
		err = result.Scan(targets...)
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
	}
	return rows, tx.wrapError(cmp.Or(err, result.Err()))
}

func (tx *transaction) findValue(query string, arguments ...any) (string, error) {
	rows, err := tx.listRows(query, arguments...)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (tx *transaction) QueryValue(query string) (string, error) { return tx.findValue(query) }

// findEngine returns "" if the table does not exist.
func (tx *transaction) findEngine(name string) (string, error) {
	return tx.findValue("SELECT coalesce(engine, 'a view') FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", tx.table.database, name)
}

// Describe never sets HasTriggers: a MySQL trigger can neither write its own table nor suppress a row.
func (tx *transaction) Describe() (*sqltable.Definition, error) {
	engine, err := tx.findEngine(tx.name)
	if err != nil || engine == "" {
		return nil, err
	}
	if engine != "InnoDB" {
		return nil, fmt.Errorf("it is %s, but a delivery needs an InnoDB table for its transaction", engine)
	}
	table := &sqltable.Definition{Relation: tx.Name()}
	if engine, err = tx.findEngine(markerTable); engine != "" {
		table.Marker, err = tx.findValue("SELECT marker FROM "+tx.qualify(markerTable)+" WHERE table_name = ?", tx.table.name)
	}
	if err != nil {
		return nil, err
	}
	rows, err := tx.listRows(`SELECT column_name, concat_ws(' collate ', column_type, collation_name), data_type, generation_expression, is_nullable, column_key
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, tx.table.database, tx.name)
	for _, row := range rows {
		table.Columns = append(table.Columns, sqltable.Column{
			Name: row[0], Type: row[1], StorageType: row[1], BaseType: row[2], Generated: row[3] != "", NotNull: row[4] == "NO",
		})
		if row[5] == "PRI" {
			table.PrimaryKey = append(table.PrimaryKey, row[0])
		}
	}
	return table, err
}

func (tx *transaction) SetMarker(marker string) error {
	_, err := tx.conn.ExecContext(tx.job, "REPLACE INTO "+tx.qualify(markerTable)+" VALUES (?, ?)", tx.table.name, marker)
	return tx.wrapError(err)
}

// Lock has nothing to do after begin.
func (tx *transaction) Lock() error { return nil }

// Create uses a provisional name, so that the table appears only with its rows and its marker.
func (tx *transaction) Create(columns string) error {
	if columns == "" {
		return errors.New("a MySQL table needs at least one field")
	}
	tx.name = tx.table.provisionalName()
	if err := tx.Exec("DROP TABLE IF EXISTS " + tx.Name()); err != nil {
		return err
	}
	return tx.Exec("CREATE TABLE " + tx.Name() + " (" + columns + ") ENGINE = InnoDB")
}

// CreateKeyIndex indexes a prefix of each string, to stay within InnoDB's 3,072 bytes and 16 columns.
func (tx *transaction) CreateKeyIndex(key []column.Field) error {
	parts := make([]string, min(len(key), 16))
	for i := range parts {
		parts[i] = tx.Quote(key[i].Name)
		if strings.HasPrefix(tx.TypeName(key[i].Type), "long") {
			parts[i] += fmt.Sprintf("(%d)", min(700/len(parts), 191))
		}
	}
	return tx.Exec("CREATE INDEX edk_key ON " + tx.Name() + " (" + strings.Join(parts, ", ") + ")")
}

func (tx *transaction) DropKeyIndex() error {
	const noSuchIndex = 1091
	err := tx.Exec("DROP INDEX edk_key ON " + tx.Name())
	if failure, ok := errors.AsType[*driver.MySQLError](err); ok && failure.Number == noSuchIndex {
		return nil
	}
	return err
}

func (tx *transaction) CreateTemp(name, definition string, _ bool) (string, error) {
	return tx.qualify(name), tx.Exec("CREATE TEMPORARY TABLE " + tx.qualify(name) + " " + definition)
}

func (tx *transaction) Load(table string, fields []column.Field, rows column.BatchStream) (rowCount int64, _ error) {
	const cellsPerPart = 1 << 16
	type inserts struct {
		statements []string
		rowCount   int
	}
	encoded := parallel.Map(typeconv.Parts(tx.job, fields, rows, cellsPerPart/max(len(fields), 1)+1), func(part *typeconv.Part) (inserts, error) {
		statements, err := encodeInserts(table, part)
		return inserts{statements, part.Len}, err
	})
	err := parallel.Each(tx.job, encoded, func(part inserts) error {
		rowCount += int64(part.rowCount)
		return tx.execAll(part.statements)
	})
	return rowCount, err
}

func (tx *transaction) execAll(statements []string) error {
	for _, statement := range statements {
		if err := tx.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}

// Analyze and Index would commit the transaction. MySQL hashes or materializes the temporary table instead.
func (tx *transaction) Analyze(_, _ string) error { return nil }
func (tx *transaction) Index(_, _ string) error   { return nil }

// Retype keeps NOT NULL. MODIFY replaces the column's other attributes, such as its default.
func (tx *transaction) Retype(c sqltable.Column, to column.Type) error {
	statement := "ALTER TABLE " + tx.Name() + " MODIFY " + tx.Quote(c.Name) + " " + tx.TypeName(to)
	if c.NotNull {
		statement += " NOT NULL"
	}
	err := tx.Exec(statement)
	const outOfRange, truncated, wrongValue, wrongValueForField = 1264, 1265, 1292, 1366
	if failure, ok := errors.AsType[*driver.MySQLError](err); ok {
		switch failure.Number {
		case outOfRange, truncated, wrongValue, wrongValueForField:
			return fmt.Errorf("%w: %w", sqltable.ErrUnconvertible, err)
		}
	}
	return err
}

func (tx *transaction) Apply(s sqltable.Statements) error {
	if err := tx.deleteRows(s.Deletes); err != nil {
		return err
	}
	var statements []string
	if u := s.Update; u != nil {
		assignments := "t." + strings.Join(u.Assignments, ", t.")
		statements = append(statements, fmt.Sprintf("UPDATE %s t, %s s SET %s WHERE %s", tx.Name(), u.Source, assignments, u.Condition))
	}
	for _, insert := range s.Inserts {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s) %s", tx.Name(), insert.Columns, insert.Query))
	}
	return tx.execAll(statements)
}
