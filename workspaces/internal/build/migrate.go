package build

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/source"
	"edk/template"
)

// unifyFields returns fields that hold both the stored rows and the loaded ones.
// Only an accumulating source keeps a field that its input has lost.
func (a *accumulator) unifyFields() (fields []column.Field, err error) {
	decl, stored := a.node.Decl.Source, a.table.Schema().Fields
	if decl.Accumulates() {
		fields = slices.Clone(stored)
	}
	storedIndexes := column.MatchFields(a.rows.Fields, stored)
	for i, f := range a.rows.Fields {
		index := storedIndexes[i]
		if index >= 0 {
			if f.Type, err = a.unifyType(f, index); err != nil {
				return nil, err
			}
		}
		if index >= 0 && decl.Accumulates() {
			fields[index] = f
		} else {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// unifyType returns the type for f, a field of the loaded rows that is at index in the stored ones.
func (a *accumulator) unifyType(f column.Field, index int) (column.Type, error) {
	decl, stored := a.node.Decl.Source, a.table.Schema().Fields[index].Type
	unified, ok := column.Unify(stored, f.Type)
	isDeclared := slices.ContainsFunc(decl.Fields, func(e template.Entry[template.Type]) bool { return e.Name.Text == f.Name })
	switch {
	case ok && (!isDeclared || f.Type.Kind.Nested()):
		return unified, nil
	case isDeclared || !decl.Accumulates():
		return f.Type, nil
	}
	stats, err := a.table.Describe(a.job)
	switch {
	case err != nil || stats[index].Nulls == stats[index].Rows:
		return f.Type, err
	case stored.Kind == column.String:
		return stored, nil
	}
	return stored, diag.Errorf(diag.Pos{}, "field %q is %s in the new rows, but %s in the stored rows", f.Name, f.Type, stored).
		Hintf("declare it under fields: as %s to find or reject the rows that do not fit, or as string to convert the stored values", stored)
}

// migrateRows gives a.table and the undo log the schema of key. isRedefined says that the key's expressions may have changed.
func (a *accumulator) migrateRows(key pipeline.CompiledKey, isRedefined bool) error {
	old, schema := a.table.Schema(), key.Schema
	keepsKeys := old.Positional && schema.Positional || !isRedefined && slices.EqualFunc(old.Key, schema.Key, column.Field.Equal)
	if keepsKeys && old.Equal(schema) {
		return nil
	}
	convert, err := source.NewConverter(a.node.Decl.Source, old.Fields, schema.Fields)
	if err != nil {
		return err
	}
	rows := parallel.Map(a.table.Scan(), func(b *column.Batch) (*column.Batch, error) { return convert(b), nil })
	var r tableDiff
	put := func(_ column.Schema, rows column.BatchStream) (err error) {
		r, err = a.putRows(a.job, a.table.Ref(), schema, rows)
		return err
	}
	if keepsKeys {
		err = put(schema, rows)
	} else {
		keying := a.keying
		keying.OnDuplicate, keying.ExtraWidth, keying.Locate = "error", 0, func(int64) string { return "a stored row" }
		err = pipeline.Key(a.job, keying, schema.Fields, parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) { return withPositions(b), nil }), put)
	}
	if err != nil {
		return a.wrapMigrationError(err)
	}
	a.recordStep(r)
	switch {
	case a.undoLog == nil:
	case old.Positional != schema.Positional:
		a.undoLog = nil
	case keepsKeys:
		a.undoLog = convert(a.undoLog)
	default:
		if a.undoLog, err = a.evaluateKeys(key, withPositions(convert(a.undoLog))); err == nil {
			a.undoLog, err = a.sortUndoLog(a.undoLog)
		}
	}
	return err
}

// withPositions replaces the key of b by positions, which key expressions expect.
func withPositions(b *column.Batch) *column.Batch {
	return &column.Batch{Len: b.Len, Key: column.Columns(column.Sequence(0, b.Len)), Fields: b.Fields}
}

func (a *accumulator) wrapMigrationError(err error) error {
	if positioned, ok := errors.AsType[*diag.Error](err); ok {
		err = positioned.Err
	} else if _, ok := errors.AsType[*column.RowError](err); !ok {
		return err
	}
	return diag.Errorf(diag.Pos{}, "the stored rows do not fit the new key or types: %w", err).
		Hintf("change them in a pipeline, or pass --reload %s to read the source from scratch", a.node.Name)
}
