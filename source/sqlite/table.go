package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/internal/sqltable"
	"edk/source/internal/typeconv"
)

// markerTable records which delivery last wrote each table of the file.
const markerTable = "_edk_deliveries"

// A Table is a sink's destination.
type Table struct {
	Path, Name string
}

// Transact calls use in a transaction. If writable is set, it creates a missing file, and commits if use succeeds.
// Otherwise a missing file is fs.ErrNotExist.
func (t Table) Transact(job *parallel.Job, writable bool, use func(sqltable.Transaction) error) error {
	// Even a read opens the file for writing, so that it can roll back a crashed transaction.
	parameters, begin := "mode=rw", "BEGIN"
	_, err := os.Stat(t.Path)
	if writable {
		parameters, begin = "mode=rwc", "BEGIN IMMEDIATE"
		if errors.Is(err, fs.ErrNotExist) {
			defer removeIfEmpty(t.Path) // as a failure leaves it
		}
		err = os.MkdirAll(filepath.Dir(t.Path), 0o777)
	}
	if err != nil {
		return err
	}
	c, err := beginTransaction(job, t.Path, parameters, begin)
	if err != nil {
		return err
	}
	defer c.close()
	if err := use(&transaction{connection: c, job: job, name: t.Name}); err != nil || !writable {
		return err
	}
	return c.Exec("COMMIT")
}

func removeIfEmpty(path string) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		os.Remove(path)
	}
}

// transaction implements sqltable.Transaction.
type transaction struct {
	*connection
	dialect

	job  *parallel.Job
	name string
}

func (tx *transaction) Name() string { return "main." + tx.Quote(tx.name) }

func (tx *transaction) Describe() (*sqltable.Definition, error) {
	rows, err := tx.queryRows(`SELECT type, strict,
			EXISTS (SELECT 1 FROM main.sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND (type = 'trigger' OR sql LIKE '%conflict%'))
		FROM pragma_table_list(?1) WHERE schema = 'main'`, tx.name)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	if rows[0][0] != "table" {
		return nil, errors.New("the name belongs to a view or a virtual table")
	}
	tx.isStrict = rows[0][1] == "1"
	table := &sqltable.Definition{Relation: tx.Name(), HasTriggers: rows[0][2] == "1"}
	if table.Marker, err = tx.readMarker(); err != nil {
		return nil, err
	}
	rows, err = tx.queryRows(`SELECT name, type, hidden, pk, "notnull" FROM pragma_table_xinfo(?, 'main')`, tx.name)
	for _, row := range rows {
		c := sqltable.Column{Name: row[0], Type: row[1], BaseType: strings.ToUpper(row[1]), Generated: row[2] != "0", NotNull: row[4] != "0"}
		if tx.isStrict && c.BaseType == "ANY" {
			c.BaseType = ""
		}
		c.StorageType = affinityOf(c.BaseType)
		table.Columns = append(table.Columns, c)
		if row[3] != "0" {
			table.PrimaryKey = append(table.PrimaryKey, c.Name)
		}
	}
	return table, err
}

func (tx *transaction) readMarker() (string, error) {
	rows, err := tx.queryRows("SELECT 1 FROM main.sqlite_schema WHERE name = ?", markerTable)
	if err == nil && len(rows) > 0 {
		rows, err = tx.queryRows("SELECT marker FROM main."+markerTable+" WHERE table_name = ?", tx.name)
	}
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (tx *transaction) SetMarker(marker string) error {
	err := tx.Exec("CREATE TABLE IF NOT EXISTS main." + markerTable + " (table_name TEXT COLLATE NOCASE PRIMARY KEY, marker TEXT NOT NULL) WITHOUT ROWID")
	if err == nil {
		_, err = tx.queryRows("REPLACE INTO main."+markerTable+" VALUES (?, ?)", tx.name, marker)
	}
	return err
}

// Lock has nothing to do: BEGIN IMMEDIATE has locked the file.
func (tx *transaction) Lock() error { return nil }

func (tx *transaction) Create(columns string) error {
	if columns == "" || strings.ContainsRune(tx.name+columns, 0) {
		return errors.New("a SQLite table needs at least one field, and no zero byte in a name")
	}
	return tx.Exec("CREATE TABLE " + tx.Name() + " (" + columns + ")")
}

func (tx *transaction) keyIndexName() string { return "main." + tx.Quote("_edk_key_"+tx.name) }

func (tx *transaction) CreateKeyIndex(key []column.Field) error {
	if err := tx.DropKeyIndex(); err != nil { // a table that was renamed keeps its index's name
		return err
	}
	return tx.Exec(fmt.Sprintf("CREATE INDEX %s ON %s (%s)", tx.keyIndexName(), tx.Quote(tx.name), sqltable.ListNames(tx, key)))
}

func (tx *transaction) DropKeyIndex() error {
	return tx.Exec("DROP INDEX IF EXISTS " + tx.keyIndexName())
}

func (tx *transaction) CreateTemp(name, definition string, isQuery bool) (string, error) {
	if isQuery {
		definition = "AS " + definition
	}
	return "temp." + name, tx.Exec("CREATE TABLE temp." + name + " " + definition)
}

// Load inserts several rows with each statement, because the driver's cost per statement dominates.
func (tx *transaction) Load(table string, fields []column.Field, rows column.BatchStream) (rowCount int64, _ error) {
	if len(fields) == 0 {
		return 0, errors.New("a SQLite table needs at least one field")
	}
	const valuesPerInsert = 64
	rowsPerInsert := max(valuesPerInsert/len(fields), 1)
	formatInsert := func(n int) string {
		return "INSERT INTO " + table + " VALUES " + strings.Repeat(",(?"+strings.Repeat(",?", len(fields)-1)+")", n)[1:]
	}
	insert, err := tx.conn.PrepareContext(tx.job, formatInsert(rowsPerInsert))
	if err != nil {
		return 0, err
	}
	defer insert.Close()
	var values []any
	err = parallel.Each(tx.job, typeconv.Parts(tx.job, fields, rows, tx.job.ChunkRows), func(p *typeconv.Part) error {
		for row := range p.Len {
			for _, v := range p.Vectors {
				values = append(values, encodeValue(v, row))
			}
			if rowCount++; rowCount%int64(rowsPerInsert) != 0 {
				continue
			}
			// With a context, the driver would start a goroutine for every statement.
			if _, err := insert.Exec(values...); err != nil {
				return err
			}
			values = values[:0]
		}
		return nil
	})
	if err == nil && len(values) > 0 {
		_, err = tx.conn.ExecContext(tx.job, formatInsert(len(values)/len(fields)), values...)
	}
	return rowCount, err
}

func encodeValue(v *column.Vector, i int) any {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return nil
	case kind == column.Int || kind == column.Bool:
		return v.Ints[i]
	case kind == column.Double && !math.IsNaN(v.Doubles[i]):
		return v.Doubles[i]
	case kind == column.String:
		return v.Str(i)
	case kind == column.Bytes:
		return append([]byte{}, v.Text(i)...) // nil would be a null
	default:
		return string(text.Append(nil, v, i))
	}
}

func (tx *transaction) Analyze(_, _ string) error { return nil }

func (tx *transaction) Index(table, key string) error {
	return tx.Exec(fmt.Sprintf("CREATE INDEX %s_key ON %s (%s)", table, strings.TrimPrefix(table, "temp."), key))
}

// Retype edits the table's stored definition, by the procedure of https://www.sqlite.org/lang_altertable.html#otheralter,
// because SQLite has no ALTER COLUMN TYPE and recreating the column would lose its position, constraints and indexes.
func (tx *transaction) Retype(c sqltable.Column, to column.Type) error {
	rows, err := tx.queryRows(`SELECT sql, schema_version, (SELECT count(*) = 1 AND max(name) = ?2 FROM pragma_table_info(?1, 'main') WHERE pk)
		FROM main.sqlite_schema, pragma_schema_version WHERE type = 'table' AND name = ?1 COLLATE NOCASE`, tx.name, c.Name)
	if err != nil {
		return err
	}
	definition, isPrimaryKey, newType := rows[0][0], rows[0][2] == "1", tx.TypeName(to)
	if isPrimaryKey && (c.BaseType == "INTEGER" || newType == "INTEGER") {
		return errors.New("an INTEGER PRIMARY KEY is stored as the rowid, so SQLite cannot retype it; recreate the table")
	}
	name := regexp.QuoteMeta(c.Name)
	pattern, err := regexp.Compile(fmt.Sprintf("(?i)[(,]\\s*(?:%s|`%s`|\\[%[2]s\\]|%[2]s\\b)(\\s*%s)", regexp.QuoteMeta(tx.Quote(c.Name)), name, regexp.QuoteMeta(c.Type)))
	if err != nil {
		return err
	}
	matches := pattern.FindAllStringSubmatchIndex(definition, -1)
	if len(matches) != 1 {
		return fmt.Errorf("its declaration is ambiguous; recreate the column as %s", newType)
	}
	definition = definition[:matches[0][2]] + " " + newType + " " + definition[matches[0][3]:]
	version, _ := strconv.Atoi(rows[0][1])
	if err := tx.Exec("PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	if _, err := tx.queryRows("UPDATE main.sqlite_schema SET sql = ? WHERE type = 'table' AND name = ? COLLATE NOCASE", definition, tx.name); err != nil {
		return err
	}
	// The UPDATE applies the new affinity to the stored values.
	err = tx.Exec(fmt.Sprintf("PRAGMA main.schema_version = %d; PRAGMA writable_schema = RESET; UPDATE %s SET %s = %[3]s; REINDEX %[2]s",
		version+1, tx.Name(), tx.Quote(c.Name)))
	if err != nil {
		return err
	}
	rows, err = tx.queryRows("SELECT 1 FROM pragma_table_info(?, 'main') WHERE name = ? AND type = ?", tx.name, c.Name, newType)
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("its declaration is ambiguous; recreate the column as %s", newType)
	}
	return err
}

// Apply leaves foreign keys unenforced, so that nothing cascades, and instead rejects any new violation.
func (tx *transaction) Apply(s sqltable.Statements) error {
	before, err := tx.countViolations()
	if err != nil {
		return err
	}
	var statements []string
	for _, deleted := range s.Deletes {
		statements = append(statements, "DELETE FROM "+tx.Name()+" AS t WHERE "+deleted)
	}
	if s.Update != nil {
		statements = append(statements, s.Update.Format(tx.Name()))
	}
	for _, insert := range s.Inserts {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s) %s", tx.Name(), insert.Columns, insert.Query))
	}
	if err := tx.Exec(strings.Join(statements, ";")); err != nil {
		return err
	}
	after, err := tx.countViolations()
	for _, child := range slices.Sorted(maps.Keys(after)) {
		if after[child] > before[child] {
			return fmt.Errorf("the change would violate or cascade through a foreign key of table %q", child)
		}
	}
	return err
}

// countViolations counts, by referencing table, the violations of the foreign keys to and from the table.
func (tx *transaction) countViolations() (map[string]int, error) {
	children, err := tx.queryRows(`SELECT DISTINCT s.name FROM main.sqlite_schema s, pragma_foreign_key_list(s.name, 'main') k
		WHERE s.type = 'table' AND ? COLLATE NOCASE IN (s.name, k."table")`, tx.name)
	counts := map[string]int{}
	for _, child := range children {
		rows, err := tx.queryRows("SELECT count(*) FROM pragma_foreign_key_check(?, 'main')", child[0])
		if err != nil && strings.Contains(err.Error(), "foreign key mismatch") {
			continue // the parent has no unique index, so SQLite could never enforce the key
		}
		if err != nil {
			return nil, err
		}
		counts[child[0]], _ = strconv.Atoi(rows[0][0])
	}
	return counts, err
}
