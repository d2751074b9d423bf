package build

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// A conflictError is the reason why a source's written rows cannot be kept. Its
// text completes the sentence "source NAME has written rows, and …".
type conflictError string

func (e conflictError) Error() string { return string(e) }

func conflictErrorf(format string, args ...any) error {
	return conflictError(fmt.Sprintf(format, args...))
}

// mergeWrites applies the writes of source s to newBase, the rows that the template now declares.
// On a conflict it sets s.conflict and s takes newBase, which findConflicts allows only with --overwrite.
func (b *Build) mergeWrites(job *parallel.Job, s *Node, newBase *store.Table) error {
	written, err := b.Table(s.Rows)
	if err != nil {
		return err
	}
	m := merger{Build: b, job: job, node: s, newBase: newBase}
	merged, err := m.merge(written)
	if conflict, ok := errors.AsType[conflictError](err); ok {
		s.conflict = conflict
	} else if err != nil {
		return err
	}
	hasWrites := s.conflict == "" && !merged.unchanged
	if !hasWrites {
		merged.table = newBase
	}
	diff, err := diffTables(job, written, merged.table)
	if err != nil {
		return err
	}
	s.accept(diff, diff.action())
	if !hasWrites {
		s.markAsBase()
	} else if m.newBase.Ref() != s.BaseRows {
		s.BaseContentID, s.BaseRows = rand.Text(), m.newBase.Ref()
	}
	return nil
}

// A merger is a three-way merge by key. The writes are the difference between the old base
// and the written rows; the template's change is the difference between the old base and the new.
type merger struct {
	*Build

	job     *parallel.Job
	node    *Node
	newBase *store.Table
	caster  catalog.Caster // from the written rows' schema to newBase's
}

// merge returns newBase with the writes applied, or a conflictError.
func (m *merger) merge(written *store.Table) (merged tableDiff, err error) {
	oldBase, err := m.Table(m.node.BaseRows)
	if err != nil {
		return merged, err
	}
	if err := m.unifySchemas(written.Schema()); err != nil {
		return merged, err
	}
	// Positions do not identify rows across a read from scratch, and --overwrite asks for the template's rows.
	if written.Schema().Positional && !m.node.isContinued || namesStream(m.Head, m.node.old, m.Overwrite) {
		if err := m.requireSameRows(oldBase); err != nil {
			return merged, err
		}
	}
	writes := func(yield func(parallel.Task[column.Change]) bool) {
		for c, err := range store.Diff(m.job, oldBase, written) {
			if !yield(func() (column.Change, error) { return c, err }) {
				return
			}
		}
	}
	return m.patchRows(m.job, m.newBase, parallel.Map(writes, m.rebaseWrites))
}

// unifySchemas checks that rows of the old schema can be cast to newBase's. Where newBase
// has the null type, as for an empty file, it takes the old type, which the written values need.
func (m *merger) unifySchemas(old column.Schema) error {
	schema := m.newBase.Schema()
	if old.Positional != schema.Positional || !catalog.HasSameKeyTypes(old, schema) {
		return conflictErrorf("its key has changed: it held %s, and now holds %s", catalog.DescribeShape(old), catalog.DescribeShape(schema))
	}
	schema.Key, schema.Fields = slices.Clone(schema.Key), slices.Clone(schema.Fields)
	for i := range schema.Key {
		schema.Key[i].Type = old.Key[i].Type
	}
	m.caster = catalog.NewCaster(old, schema)
	for i, index := range m.caster.Indexes {
		if index < 0 {
			continue
		}
		f, oldType := &schema.Fields[i], old.Fields[index].Type
		unified, ok := column.Unify(f.Type, oldType)
		if !ok || !fillsNullTypes(f.Type, unified) {
			return conflictErrorf("the type of field %q has changed from %s to %s", f.Name, oldType, f.Type)
		}
		f.Type = unified
	}
	m.caster = catalog.NewCaster(old, schema)
	if schema.Equal(m.newBase.Schema()) {
		return nil
	}
	rows := column.NewStream()
	if m.newBase.Len() > 0 {
		rows = catalog.Cast(m.newBase, schema).Scan()
	}
	diff, err := m.putRows(m.job, m.node.BaseRows, schema, rows)
	m.newBase = diff.table
	return err
}

// fillsNullTypes reports whether to equals from, except where from has the null type.
func fillsNullTypes(from, to column.Type) bool {
	return from.Kind == column.Null || from.Kind == to.Kind && from.Scale == to.Scale &&
		slices.EqualFunc(from.Fields, to.Fields, func(a, b column.Field) bool { return a.Name == b.Name && fillsNullTypes(a.Type, b.Type) })
}

// requireSameRows returns a conflictError unless oldBase and newBase are equal in the fields that both have.
func (m *merger) requireSameRows(oldBase *store.Table) error {
	conflict := conflictError("the template's rows have changed too; a source keyed by position cannot merge the two")
	switch {
	case oldBase.Ref() == m.newBase.Ref():
		return nil
	case oldBase.Len() != m.newBase.Len():
		return conflict
	}
	return parallel.Each(m.job, pairWithExisting(m.job, oldBase, m.newBase.Scan()), func(c column.Change) (err error) {
		if c.After.Len == 0 {
			return nil
		}
		if c.Before, err = m.castRows(c.Before, c.After); err != nil {
			return err
		}
		if c, err = c.Trim(); err != nil || c.Empty() {
			return err
		}
		return conflict
	})
}

// rebaseWrites converts a change to the old base into the equivalent change to newBase.
func (m *merger) rebaseWrites(writes column.Change) (column.Change, error) {
	keys, err := unionRows(writes)
	if err != nil {
		return writes, err
	}
	current, err := seekKeys(m.job, m.newBase, keys)
	if err != nil {
		return writes, err
	}
	base, err := m.castRows(writes.Before, current)
	if err != nil {
		return writes, err
	}
	written, err := m.castRows(writes.After, current)
	if err != nil {
		return writes, err
	}
	templateChange, err := column.Change{Before: base, After: current}.Trim()
	if err != nil {
		return writes, err
	}
	rebased, err := column.Change{Before: current, After: written}.Trim()
	if err != nil {
		return writes, err
	}
	if err := m.checkKeys(base, written); err != nil {
		return writes, err
	}
	if err := m.checkValues(writes); err != nil {
		return writes, err
	}
	if err := m.checkRequiredFields(rebased.After); err != nil {
		return writes, err
	}
	return rebased, requireDisjointKeys(templateChange, rebased)
}

// castRows casts rows to newBase's schema. An added field takes its value from the row of current with the same key, or else null.
func (m *merger) castRows(rows, current *column.Batch) (*column.Batch, error) {
	cast := m.caster.Cast(rows)
	if !slices.Contains(m.caster.Indexes, -1) || current.Len == 0 {
		return cast, nil
	}
	inRows, inCurrent, err := column.Change{Before: rows, After: current}.Align()
	if err != nil {
		return nil, err
	}
	matches := &column.Selection{Rows: make([]int32, rows.Len)}
	for i, row := range inRows {
		if row >= 0 {
			matches.Rows[row] = inCurrent[i]
		}
	}
	for i, index := range m.caster.Indexes {
		if index < 0 {
			cast.Fields[i] = current.Fields[i].Take(matches)
		}
	}
	return cast, nil
}

// checkKeys returns a conflictError if the source's key expressions no longer give the rows their stored keys.
func (m *merger) checkKeys(batches ...*column.Batch) error {
	decl := m.node.Decl.Source
	if decl.Key == nil || m.node.DefinitionHash == m.node.old.DefinitionHash {
		return nil
	}
	for _, rows := range batches {
		input := &column.Batch{Len: rows.Len, Key: column.Columns(column.Sequence(0, rows.Len)), Fields: slices.Concat(rows.Fields, rows.Key)}
		err := KeyExplicitly(m.job, m.project.NewKeying(decl, nil), m.newBase.Schema(), column.NewStream(input),
			func(_ column.Schema, keyed column.BatchStream) error {
				return parallel.Each(m.job, keyed, func(*column.Batch) error { return nil })
			})
		if mismatch, ok := errors.AsType[*diag.Error](err); ok {
			return conflictErrorf("its key has changed: %v", mismatch.Err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkValues returns a conflictError if the cast would lose a written value, to a dropped field or to rounding.
func (m *merger) checkValues(writes column.Change) error {
	oldFields, cast := m.node.Schema.Fields, m.caster.Cast(writes.After)
	isKept := make([]bool, len(oldFields))
	for i, index := range m.caster.Indexes {
		if index < 0 {
			continue
		}
		isKept[index] = true
		f, newType := oldFields[index], cast.Fields[i].Type
		if f.Type.Kind == newType.Kind {
			continue
		}
		pair, err := column.Vectors([]*column.Column{writes.After.Fields[index], cast.Fields[i]})
		if err != nil {
			return err
		}
		for row := range cast.Len {
			if column.Compare(pair[0], row, pair[1], row) != 0 {
				return conflictErrorf("field %q is now of type %s, which cannot hold %s exactly", f.Name, newType, text.Describe(pair[:1], row))
			}
		}
	}
	for index, f := range oldFields {
		if isKept[index] {
			continue
		}
		project := func(b *column.Batch) *column.Batch {
			return &column.Batch{Len: b.Len, Key: b.Key, Fields: b.Fields[index : index+1]}
		}
		changed, err := column.Change{Before: project(writes.Before), After: project(writes.After)}.Trim()
		if err != nil {
			return err
		}
		values, err := changed.After.Fields[0].Vector()
		if err != nil {
			return err
		}
		if countNulls(values) < values.Len {
			return conflictErrorf("the template no longer has field %q, to which values were written", f.Name)
		}
	}
	return nil
}

// checkRequiredFields returns a conflictError if rows have a null where the source declares a type that ends in "!".
func (m *merger) checkRequiredFields(rows *column.Batch) error {
	decl := m.node.Decl.Source
	isRequired := map[string]bool{"value": decl.Type != nil && decl.Type.Required}
	for _, f := range decl.Fields {
		isRequired[f.Name.Text] = f.Value.Required
	}
	for i, f := range m.newBase.Schema().Fields {
		if !isRequired[f.Name] {
			continue
		}
		values, err := rows.Fields[i].Vector()
		if err != nil {
			return err
		}
		if countNulls(values) > 0 {
			return conflictErrorf("field %q is required but would be null in them; declare it without ! until it has values", f.Name)
		}
	}
	return nil
}

func countNulls(v *column.Vector) int {
	if v.Type.Kind == column.Null {
		return v.Len
	}
	return v.Nulls.Count()
}

// requireDisjointKeys returns a conflictError that names the first key that both changes affect.
func requireDisjointKeys(a, b column.Change) (err error) {
	var both column.Change
	if both.Before, err = unionRows(a); err != nil {
		return err
	}
	if both.After, err = unionRows(b); err != nil {
		return err
	}
	inA, inB, err := both.Align()
	for i, row := range inA {
		if row < 0 || inB[i] < 0 {
			continue
		}
		if len(both.Before.Key) == 0 {
			return conflictError("the template's value has changed too")
		}
		key, err := column.Vectors(both.Before.Key)
		if err != nil {
			return err
		}
		return conflictErrorf("the template changes the row with key %s differently", text.Describe(key, int(row)))
	}
	return err
}

// unionRows returns one row for each key on either side of c, in key order.
func unionRows(c column.Change) (*column.Batch, error) {
	return column.Change{Before: c.Before.Take(nil), After: c.After}.Apply(c.Before)
}
