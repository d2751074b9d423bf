package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/internal/sqltable"
	"edk/source/mysql"
	"edk/source/postgres"
	"edk/source/sqlite"
	"edk/template"
)

// A tableSink delivers to a table of any database that implements sqltable.Transaction.
type tableSink struct {
	// transact calls use in a transaction, which it commits if use succeeds and writable is set.
	transact func(job *parallel.Job, writable bool, use func(sqltable.Transaction) error) error
	withKey  bool
}

func openPostgres(d *Destination, decl *template.Sink, dsn source.Expanded) (Sink, error) {
	table, err := postgres.NewTable(dsn.Real, decl.Postgres.Table.Text)
	if err != nil {
		return nil, err
	}
	d.name, d.location = fmt.Sprintf("PostgreSQL table %q", decl.Postgres.Table.Text), "postgres "+table.ID()
	return tableSink{table.Transact, decl.WithKey}, nil
}

func openMySQL(d *Destination, decl *template.Sink, dsn source.Expanded) (Sink, error) {
	table, err := mysql.NewTable(dsn.Real, decl.MySQL.Table.Text)
	if err != nil {
		return nil, err
	}
	d.name, d.location = fmt.Sprintf("MySQL table %q", decl.MySQL.Table.Text), "mysql "+table.ID()
	return tableSink{table.Transact, decl.WithKey}, nil
}

func openSQLite(d *Destination, decl *template.Sink, file source.Expanded) (Sink, error) {
	if err := d.setPath(decl, file); err != nil {
		return nil, err
	}
	table := sqlite.Table{Path: d.path, Name: decl.SQLite.Table.Text}
	d.name, d.location = fmt.Sprintf("table %q in %s", table.Name, file.Shown), "sqlite "+strings.ToLower(table.Name)
	return tableSink{table.Transact, decl.WithKey}, nil
}

// describe calls use with the table's definition, or returns ErrMissing.
func (s tableSink) describe(job *parallel.Job, use func(sqltable.Dialect, *sqltable.Definition) error) error {
	err := s.transact(job, false, func(tx sqltable.Transaction) error {
		table, err := tx.Describe()
		if err != nil || table == nil {
			return cmp.Or(err, ErrMissing)
		}
		return use(tx, table)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrMissing
	}
	return err
}

func (s tableSink) Inspect(job *parallel.Job, last *Receipt) error {
	return s.describe(job, func(_ sqltable.Dialect, table *sqltable.Definition) error { return compareMarker(table, last) })
}

func compareMarker(table *sqltable.Definition, last *Receipt) error {
	switch {
	case last == nil:
		return errNotOwned
	case table.Marker == last.Marker:
		return nil
	case table.Marker != "":
		return &ConflictError{fmt.Sprintf("does not hold this workspace's last delivery: it was written by %s", table.Marker)}
	case table.ID != "" && table.ID == last.TableID: // only its comment was replaced
		return nil
	}
	return errModified
}

func (s tableSink) Replace(job *parallel.Job, d *Delivery) (receipt *Receipt, err error) {
	schema, rows := source.Flatten(d.Schema, d.Rows, s.withKey)
	last := cmp.Or(d.Last, &Receipt{})
	columns, key := keepKnownTypes(schema.Fields, last.Columns), s.findKey(d.Schema)
	keyColumns := column.Gather(columns, key)
	request := sqltable.Request{
		Fields: schema.Fields, Key: key, Rows: rows, Owned: last.Columns, AllowLoss: d.AllowLoss,
		Reindex: last.IsCreated && !slices.EqualFunc(last.Key, keyColumns, column.Field.Equal),
		Verify: func(table *sqltable.Definition) error {
			if d.Pending != nil && table.Marker != "" && table.Marker == d.Pending.Marker { // the server may finish a killed process's commit late
				return nil
			}
			return d.checkOwnership(compareMarker(table, d.Last))
		},
		BeforeCommit: func(added []column.Field) error {
			migrated := *last
			migrated.Columns, migrated.Key = slices.Concat(last.Columns, added), nil
			return d.Prepare(&migrated)
		},
	}
	if len(key) > 0 {
		if request.Delta, err = s.buildDelta(d); err != nil {
			return nil, err
		}
	}
	err = s.transact(job, true, func(tx sqltable.Transaction) error {
		isCreated, err := sqltable.Replace(tx, request)
		if err != nil {
			return err
		}
		if err := tx.SetMarker(d.Marker); err != nil {
			return err
		}
		table, err := tx.Describe() // a role may be unable to set the marker
		if err != nil {
			return err
		}
		receipt = &Receipt{
			Marker: table.Marker, TableID: table.ID, Revision: table.Revision,
			Columns: columns, Key: keyColumns, IsCreated: isCreated || last.IsCreated,
		}
		return d.Prepare(receipt)
	})
	return receipt, err
}

// minDeltaRowCount is the size below which comparing every row costs little more than a delta. That also
// undoes outside edits in a database that cannot report them. Tests lower it.
var minDeltaRowCount = 1000

// buildDelta returns nil if the change since the last delivery is not available.
func (s tableSink) buildDelta(d *Delivery) (*sqltable.Delta, error) {
	change, err := d.findChange()
	if change == nil || err != nil {
		return nil, err
	}
	before, after, err := change.Align()
	if err != nil {
		return nil, err
	}
	var removedRows []int32
	for i, row := range before {
		if after[i] < 0 {
			removedRows = append(removedRows, row)
		}
	}
	_, upserted := source.Flatten(d.Schema, column.NewStream(change.After), s.withKey)
	_, removed := source.Flatten(d.Schema, column.NewStream(change.Before.Take(removedRows)), s.withKey)
	return &sqltable.Delta{
		Upserted: upserted, Removed: removed, AddedCount: int64(len(before) - change.Before.Len), LastRowCount: int64(change.LastRowCount),
		IsCurrent: func(table *sqltable.Definition) bool {
			if table.Revision == "" && change.LastRowCount < minDeltaRowCount {
				return false
			}
			return table.Marker == d.Last.Marker && table.ID == d.Last.TableID && table.Revision == d.Last.Revision
		},
	}, nil
}

// keepKnownTypes gives each field of the null type its previous type, which its column still has.
func keepKnownTypes(fields, previous []column.Field) []column.Field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		if f.Type.Kind != column.Null {
			continue
		}
		if index := column.Lookup(previous, f.Name); index >= 0 {
			fields[i] = previous[index]
		}
	}
	return fields
}

// findKey returns the indexes of the delivered fields that hold the stream's key, or nil if none do.
// A position does not identify a row across versions, so it counts only under with_key.
func (s tableSink) findKey(schema column.Schema) []int {
	if schema.Plain() {
		return nil
	}
	flat, _ := source.Flatten(schema, nil, s.withKey)
	key := make([]int, len(schema.Key))
	for i, part := range schema.Key {
		key[i] = column.Lookup(flat.Fields, part.Name)
		if part.Name != "" && key[i] >= 0 {
			continue
		}
		if s.withKey {
			return []int{0}
		}
		return nil
	}
	return key
}

// ListColumns returns the columns that a stream has in a table, or nil if the destination is not one.
func (d *Destination) ListColumns(schema column.Schema) []column.Field {
	table, isTable := d.sink.(tableSink)
	if !isTable {
		return nil
	}
	flat, _ := source.Flatten(schema, nil, table.withKey)
	return flat.Fields
}

// A ColumnLoss is a column that a delivery would drop or retype.
type ColumnLoss struct {
	Name     string
	From, To string // the database's types; both are empty if the column would be dropped
}

// FindLosses lists the column changes for which a delivery of schema needs AllowLoss.
func (d *Destination) FindLosses(job *parallel.Job, last *Receipt, schema column.Schema) (losses []ColumnLoss, _ error) {
	table, isTable := d.sink.(tableSink)
	if !isTable {
		return nil, nil
	}
	fields, owned := d.ListColumns(schema), cmp.Or(last, &Receipt{}).Columns
	err := table.describe(job, func(dialect sqltable.Dialect, definition *sqltable.Definition) error {
		for _, change := range sqltable.PlanChanges(dialect, definition, owned, fields) {
			if change.To == nil {
				losses = append(losses, ColumnLoss{Name: change.Column.Name})
			} else if !change.Lossless {
				losses = append(losses, ColumnLoss{change.Column.Name, change.Column.Type, dialect.TypeName(*change.To)})
			}
		}
		return nil
	})
	if errors.Is(err, ErrMissing) {
		return nil, nil
	}
	return losses, d.redact(err)
}
