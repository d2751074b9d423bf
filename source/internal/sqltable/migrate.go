package sqltable

import (
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
)

// A ColumnChange drops or retypes an existing column.
type ColumnChange struct {
	Column Column
	To     *column.Type // nil drops the column
	// Lossless is set if the change widens a column that edk declared, and so needs no confirmation.
	Lossless bool
}

// A migration is what must change for a table to store some fields.
type migration struct {
	added   []column.Field
	changes []ColumnChange
}

func (m migration) isEmpty() bool { return len(m.added)+len(m.changes) == 0 }

// PlanChanges lists the columns to drop or retype in order to deliver fields.
// The owned fields are those of the last delivery; other columns are never dropped.
func PlanChanges(d Dialect, table *Definition, owned, fields []column.Field) []ColumnChange {
	return planMigration(d, table, owned, fields).changes
}

func planMigration(d Dialect, table *Definition, owned, fields []column.Field) (m migration) {
	oldTypes, newTypes := indexTypes(d, owned), indexTypes(d, fields)
	for _, c := range table.Columns {
		name := d.FoldName(c.Name)
		oldType, isOwned := oldTypes[name]
		newType, isDelivered := newTypes[name]
		delete(newTypes, name)
		if !isDelivered {
			if isOwned {
				m.changes = append(m.changes, ColumnChange{Column: c})
			}
			continue
		}
		if newType.Kind == column.Null || c.Generated || c.Type == d.TypeName(newType) {
			continue
		}
		// A column that edk declared follows its field, unless it stores every value of the new type.
		fit, declaredByEDK := d.Fit(c, newType), isOwned && c.Type == d.TypeName(oldType)
		if fit == Incompatible || declaredByEDK && (oldType.Kind == column.Null || fit == FitsSome && !oldType.Equal(newType)) {
			m.changes = append(m.changes, ColumnChange{c, &newType, declaredByEDK && isWidening(oldType, newType)})
		}
	}
	for _, f := range fields {
		if _, isMissing := newTypes[d.FoldName(f.Name)]; isMissing {
			m.added = append(m.added, f)
		}
	}
	return m
}

func indexTypes(d Dialect, fields []column.Field) map[string]column.Type {
	types := make(map[string]column.Type, len(fields))
	for _, f := range fields {
		types[d.FoldName(f.Name)] = f.Type
	}
	return types
}

// isWidening reports whether to differs from from only by a larger scale or in replacing the null type.
func isWidening(from, to column.Type) bool {
	if from.Kind == column.List && to.Kind == column.List {
		return isWidening(from.Item(), to.Item())
	}
	return from.Kind == column.Null || from.Kind == column.Decimal && to.Kind == column.Decimal && from.Scale <= to.Scale
}

// migrateTable brings the table's columns and key index up to date.
func (r *reconciler) migrateTable() error {
	m := planMigration(r.tx, r.table, r.Owned, r.Fields)
	if m.isEmpty() && !r.Reindex {
		return nil
	}
	for _, change := range m.changes {
		if !change.Lossless && !r.AllowLoss {
			return fmt.Errorf("column %q must be dropped or retyped; deploy with -y to confirm, and with --adopt if it was altered outside edk", change.Column.Name)
		}
	}
	if r.tx.Traits().CommitsDDL {
		if err := r.BeforeCommit(m.added); err != nil {
			return err
		}
	}
	if r.Reindex {
		if err := r.tx.DropKeyIndex(); err != nil {
			return err
		}
	}
	if err := r.alterColumns(m); err != nil {
		return err
	}
	if r.Reindex && len(r.Key) > 0 {
		if err := r.createKeyIndex(); err != nil {
			return err
		}
	}
	if err := r.describeTable(); err != nil {
		return err
	}
	return r.pairColumns()
}

// alterColumns adds, retypes and drops columns. Adding comes first, since a table needs at least one.
func (r *reconciler) alterColumns(m migration) error {
	for _, f := range m.added {
		if err := r.tx.Exec(fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", r.tx.Name(), r.tx.Quote(f.Name), r.tx.TypeName(f.Type))); err != nil {
			return fmt.Errorf("adding column %q: %w", f.Name, err)
		}
	}
	for _, change := range m.changes {
		name := change.Column.Name
		if change.To == nil {
			if err := r.tx.Exec(fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", r.tx.Name(), r.tx.Quote(name))); err != nil {
				return fmt.Errorf("dropping column %q: %w", name, err)
			}
		} else if err := r.retypeColumn(change.Column, *change.To); err != nil {
			return fmt.Errorf("changing the type of column %q: %w", name, err)
		}
	}
	return nil
}

// retypeColumn discards the column's old values if they cannot be converted, since the delivery replaces them.
func (r *reconciler) retypeColumn(c Column, to column.Type) error {
	err := r.tx.Retype(c, to)
	if !errors.Is(err, ErrUnconvertible) {
		return err
	}
	isKey := slices.ContainsFunc(r.Key, func(i int) bool { return r.tx.FoldName(r.Fields[i].Name) == r.tx.FoldName(c.Name) })
	if !isKey && !c.NotNull {
		err = r.tx.Exec(fmt.Sprintf("UPDATE %s SET %s = NULL", r.table.Relation, r.tx.Quote(c.Name)))
	} else if err = r.checkForeignValues("true", err.Error()); err == nil {
		err = r.tx.Apply(Statements{Deletes: []string{"true"}})
	}
	if err != nil {
		return err
	}
	return r.tx.Retype(c, to)
}
