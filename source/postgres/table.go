package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/internal/sqltable"
	"edk/source/internal/typeconv"
)

// A Table is a sink's destination.
type Table struct {
	config *config
	schema string // quoted; empty uses the search path
	name   string // quoted, with any schema
}

// NewTable names a table, as NAME or SCHEMA.NAME. It does not connect.
func NewTable(dsn, name string) (*Table, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	parts := strings.SplitN(name, ".", 2)
	for i, part := range parts {
		if err := checkIdentifier(part); err != nil {
			return nil, err
		}
		parts[i] = typeconv.Identifier(part)
	}
	return &Table{config, strings.Join(parts[:len(parts)-1], ""), strings.Join(parts, ".")}, nil
}

func checkIdentifier(name string) error {
	const maxLength = 63 // PostgreSQL would truncate a longer name
	if name == "" || len(name) > maxLength || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%q is not a valid PostgreSQL identifier, which has 1 to %d bytes, none of them zero", name, maxLength)
	}
	return nil
}

// ID is equal for DSNs that reach the table through the same host, whatever their password.
func (t *Table) ID() string {
	return fmt.Sprintf("%s %q %q %s", t.config.database, t.config.settings["search_path"], t.config.RuntimeParams["options"], t.name)
}

// Transact calls use in a transaction, which it commits if use succeeds and writable is set.
func (t *Table) Transact(job *parallel.Job, writable bool, use func(sqltable.Transaction) error) error {
	// Each statement needs a snapshot from after the lock was granted. The time zone and float digits make casts lossless.
	// The planner settings keep ANALYZE short, make a small change use the key's index, and let a large join spill less.
	const settings = `SET LOCAL synchronous_commit = on; SET LOCAL timezone = 'UTC'; SET LOCAL extra_float_digits = 3;
		SET LOCAL jit = off; SET LOCAL default_statistics_target = 10; SET LOCAL random_page_cost = 1; SET LOCAL work_mem = '64MB'`
	c, err := beginTransaction(job, t.config, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'")
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.Exec(settings); err != nil {
		return err
	}
	if err := use(&transaction{connection: c, job: job, table: t}); err != nil || !writable {
		return err
	}
	return c.Exec("COMMIT")
}

// transaction implements sqltable.Transaction.
type transaction struct {
	*connection
	dialect

	job   *parallel.Job
	table *Table

	// These are set by Describe.
	oid, qualifiedName, relation, comment string
	isOwner                               bool
}

func (tx *transaction) Name() string { return cmp.Or(tx.qualifiedName, tx.table.name) }

// markerPattern matches the last line of a table's comment, if it is a marker.
var markerPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)\n?^edk: (.*)$`) })

func (tx *transaction) Describe() (*sqltable.Definition, error) {
	rows, err := tx.queryRows(`SELECT oid, relkind, format('%s.%I', relnamespace::regnamespace, relname),
		obj_description(oid, 'pg_class'), pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)`, tx.Name())
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	row := rows[0]
	tx.oid, tx.qualifiedName, tx.comment, tx.isOwner = row[0], row[2], row[3], row[4] == "t"
	switch row[1] {
	case "r":
		tx.relation = "ONLY " + tx.qualifiedName // the rows of inheriting tables are not the sink's
	case "p":
		tx.relation = tx.qualifiedName
	default:
		return nil, errors.New("the name belongs to a view or another relation that is not a table")
	}
	table := &sqltable.Definition{Relation: tx.relation, ID: tx.oid}
	if match := markerPattern().FindStringSubmatch(tx.comment); match != nil {
		table.Marker = match[1]
	}
	if err := tx.describeActivity(table); err != nil {
		return nil, err
	}
	rows, err = tx.queryRows(`SELECT attname, format_type(atttypid, atttypmod),
			CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) END, attgenerated <> '', attidentity = 'a',
			EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)), attnotnull
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, tx.oid)
	for _, row := range rows {
		table.Columns = append(table.Columns, sqltable.Column{
			Name: row[0], Type: row[1], StorageType: row[1], BaseType: cmp.Or(row[2], row[1]),
			Generated: row[3] == "t", Immutable: row[4] == "t", NotNull: row[6] == "t",
		})
		if row[5] == "t" {
			table.PrimaryKey = append(table.PrimaryKey, row[0])
		}
	}
	return table, err
}

// describeActivity sets Revision and HasTriggers from the table and its partitions. The revision combines their files, which
// TRUNCATE replaces, with the server's counts of written rows, including those that this backend has yet to publish.
func (tx *transaction) describeActivity(table *sqltable.Definition) error {
	rows, err := tx.queryRows(`SELECT sum(relfilenode::bigint) || '/' || sum(
				pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid) +
				pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid)),
			bool_or(relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid AND NOT tgisinternal))
		FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))`, tx.oid)
	if err == nil {
		table.Revision, table.HasTriggers = rows[0][0], rows[0][1] == "t"
	}
	return err
}

// SetMarker keeps the marker on a line of the table's comment, which only the table's owner can set.
func (tx *transaction) SetMarker(marker string) error {
	if _, err := tx.Describe(); err != nil || !tx.isOwner {
		return err
	}
	comment := strings.TrimPrefix(markerPattern().ReplaceAllString(tx.comment, "")+"\nedk: "+marker, "\n")
	return tx.Exec("COMMENT ON TABLE " + tx.Name() + " IS " + quoteLiteral(comment))
}

// Lock also blocks new foreign key references to the table's rows, which could otherwise cascade after checkCascades.
func (tx *transaction) Lock() error {
	if err := tx.Exec("LOCK TABLE " + tx.relation + " IN EXCLUSIVE MODE"); err != nil {
		return err
	}
	return tx.checkRowSecurity(tx.oid, tx.Name(), "{r,w,d}")
}

func (tx *transaction) Create(columns string) error {
	if schema := tx.table.schema; schema != "" {
		// CREATE SCHEMA IF NOT EXISTS needs the CREATE privilege even if the schema exists.
		missing, err := tx.queryRows("SELECT 1 WHERE to_regnamespace($1) IS NULL", schema)
		if err == nil && len(missing) > 0 {
			err = tx.Exec("CREATE SCHEMA " + schema)
		}
		if err != nil {
			return err
		}
	}
	if err := tx.Exec("CREATE TABLE " + tx.Name() + " (" + columns + ")"); err != nil {
		return err
	}
	_, err := tx.Describe()
	return err
}

// CreateKeyIndex leaves the table without the index if a key is too long for a B-tree.
func (tx *transaction) CreateKeyIndex(key []column.Field) error {
	if !tx.isOwner {
		return nil
	}
	columns := sqltable.ListNames(tx, key)
	isTooLong, err := tx.tryIndexWrite(fmt.Sprintf("CREATE INDEX IF NOT EXISTS edk_key_%s_%08x ON %s (%s)", tx.oid, crc32.ChecksumIEEE([]byte(columns)), tx.Name(), columns))
	if isTooLong {
		return nil
	}
	if err != nil {
		return err
	}
	return tx.Analyze(tx.Name(), columns)
}

// DropKeyIndex keeps the index, since dropping it would block readers. It does not hinder a migration.
func (tx *transaction) DropKeyIndex() error { return nil }

// tryIndexWrite runs a statement. If that fails because a value is too long to index, the transaction is still usable.
func (tx *transaction) tryIndexWrite(statement string) (isTooLong bool, _ error) {
	const programLimitExceeded = "54000"
	err := tx.Exec("SAVEPOINT edk_index; " + statement + "; RELEASE edk_index")
	failure, _ := errors.AsType[serverError](err)
	return failure.code == programLimitExceeded && tx.Exec("ROLLBACK TO edk_index; RELEASE edk_index") == nil, err
}

// writeRows runs a statement, and drops edk's indexes if they reject a long key.
func (tx *transaction) writeRows(statement string) error {
	isTooLong, err := tx.tryIndexWrite(statement)
	if !isTooLong {
		return err
	}
	indexes, _ := tx.QueryValue(`SELECT string_agg(oid::regclass::text, ', ') FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE relname ~ '^edk_key_' AND indrelid = ` + tx.oid)
	if indexes == "" || !tx.isOwner {
		return err
	}
	return tx.Exec("DROP INDEX " + indexes + "; " + statement)
}

func (tx *transaction) CreateTemp(name, definition string, isQuery bool) (string, error) {
	if isQuery {
		definition = "ON COMMIT DROP AS " + definition
	} else {
		definition += " ON COMMIT DROP"
	}
	return "pg_temp." + name, tx.Exec("CREATE TEMPORARY TABLE " + name + " " + definition)
}

func (tx *transaction) Load(table string, fields []column.Field, rows column.BatchStream) (int64, error) {
	for _, f := range fields {
		if err := checkIdentifier(f.Name); err != nil {
			return 0, err
		}
	}
	r, w := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		_, err := parallel.RecoverPanic(func() (struct{}, error) {
			return struct{}{}, typeconv.Write(w, tx.job, fields, rows, appendRows)
		})
		w.CloseWithError(err)
		encoded <- err
	}()
	// Every table that is loaded is new in this transaction. Freezing its rows spares later reads from rewriting its pages.
	tag, err := tx.CopyFrom(tx.job, io.MultiReader(strings.NewReader(copyHeader), r, strings.NewReader(copyTrailer)),
		"COPY "+table+" FROM STDIN (FORMAT binary, FREEZE)")
	r.Close()
	if encodeErr := <-encoded; encodeErr != nil && !errors.Is(encodeErr, io.ErrClosedPipe) {
		return 0, encodeErr
	}
	return tag.RowsAffected(), tx.wrapError(err)
}

// Analyze collects statistics, which autovacuum never does for a temporary table.
func (tx *transaction) Analyze(table, key string) error {
	return tx.Exec("ANALYZE " + table + " (" + key + ")")
}

func (tx *transaction) Index(_, _ string) error { return nil }

func (tx *transaction) Retype(c sqltable.Column, to column.Type) error {
	name := tx.Quote(c.Name)
	alter := "ALTER TABLE " + tx.Name() + " ALTER COLUMN " + name + " TYPE "
	if base, _ := splitModifier(c.Type); base == "numeric" && to.Kind == column.Decimal {
		return tx.Exec(alter + "numeric") // another scale would rewrite the table, which older snapshots then see as empty
	}
	alter += typeName(to)
	if err := tx.Exec("SAVEPOINT edk_retype"); err != nil {
		return err
	}
	err := tx.Exec(fmt.Sprintf("%s USING %s::text::%s", alter, name, typeName(to)))
	const dataException = "22"
	if failure, _ := errors.AsType[serverError](err); !strings.HasPrefix(failure.code, dataException) {
		return err
	}
	if rollbackErr := tx.Exec("ROLLBACK TO SAVEPOINT edk_retype"); rollbackErr != nil {
		return rollbackErr
	}
	return fmt.Errorf("%w: %w", sqltable.ErrUnconvertible, err)
}

// Apply uses one statement, so that foreign keys are checked only after all three steps.
// Each step reads the row count of the one before, which forces their order.
func (tx *transaction) Apply(s sqltable.Statements) error {
	var steps []string
	addStep := func(statement string) {
		if len(steps) > 0 {
			statement += fmt.Sprintf(" AND (SELECT count(*) FROM edk_step%d) >= 0", len(steps)-1)
		}
		steps = append(steps, statement)
	}
	for _, deleted := range s.Deletes {
		if err := tx.checkCascades(s, deleted); err != nil {
			return err
		}
		addStep("DELETE FROM " + tx.relation + " t WHERE " + deleted)
	}
	if s.Update != nil {
		addStep(s.Update.Format(tx.relation))
	}
	for _, insert := range s.Inserts {
		addStep(fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s", tx.Name(), insert.Columns, insert.Query))
	}
	last := len(steps) - 1
	if last == 0 {
		return tx.writeRows(steps[0])
	}
	for i, step := range steps[:last] {
		steps[i] = fmt.Sprintf("edk_step%d AS (%s RETURNING 1)", i, step)
	}
	return tx.writeRows("WITH " + strings.Join(steps[:last], ", ") + " " + steps[last])
}
