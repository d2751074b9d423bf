package sqltable

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edk/internal/column"
)

// A Request is the rows that a table must hold.
type Request struct {
	Fields []column.Field
	Key    []int // the indexes of the fields that identify a row; empty if none do
	Rows   column.BatchStream
	Delta  *Delta         // nil if it is unknown or large
	Owned  []column.Field // the fields of the last delivery
	// Reindex replaces the index that edk created on an earlier key.
	Reindex bool
	// AllowLoss permits dropping and retyping columns.
	AllowLoss bool
	// Verify may reject an existing table, once it is locked.
	Verify func(*Definition) error
	// BeforeCommit is called with the fields to add before a migration that the database commits separately.
	BeforeCommit func(added []column.Field) error
}

// A reconciler holds the state of one delivery to an existing table.
type reconciler struct {
	Request

	tx        Transaction
	tempCount int
	staged    string // the qualified name of the temporary table that has the rows to deliver
	rowCount  int64  // of staged
	unchanged string // for a delta, the condition on the rows of t that it leaves alone

	table   *Definition
	columns []Column // those that receive Fields, in the same order
	foreign []Column // those with values that edk does not write
}

// Replace makes the table hold exactly the requested rows, and reports whether it created the table. The caller commits.
func Replace(tx Transaction, request Request) (isCreated bool, err error) {
	r := &reconciler{Request: request, tx: tx}
	if r.table, err = tx.Describe(); err != nil {
		return false, err
	}
	if r.table == nil {
		return true, r.createTable()
	}
	if isApplied, err := r.applyDelta(); isApplied || err != nil {
		return false, err
	}
	return false, r.reconcileTable()
}

// createTable builds the index last, which is faster than maintaining it during the load.
func (r *reconciler) createTable() error {
	columns := join(r.Fields, ", ", func(_ int, f column.Field) string { return r.tx.Quote(f.Name) + " " + r.tx.TypeName(f.Type) })
	if err := r.tx.Create(columns); err != nil {
		return err
	}
	if _, err := r.tx.Load(r.tx.Name(), r.Fields, r.Rows); err != nil || len(r.Key) == 0 {
		return err
	}
	return r.createKeyIndex()
}

// createKeyIndex lists each column once, although a key may repeat a field.
func (r *reconciler) createKeyIndex() error {
	var key []column.Field
	for position, index := range r.Key {
		if slices.Index(r.Key, index) == position {
			key = append(key, r.Fields[index])
		}
	}
	return r.tx.CreateKeyIndex(key)
}

// reconcileTable stages the rows first, so that no lock is held while they are transferred.
func (r *reconciler) reconcileTable() (err error) {
	if r.staged, r.rowCount, err = r.stageRows(r.Rows); err != nil {
		return err
	}
	if err := r.lockTable(); err != nil {
		return err
	}
	if err := r.migrateTable(); err != nil {
		return err
	}
	if r.staged, err = r.convertRows(r.staged); err != nil {
		return err
	}
	if err := r.reconcileRows(); err != nil {
		return err
	}
	return r.checkRowCount(r.rowCount)
}

func (r *reconciler) createTemp(definition string, isQuery bool) (string, error) {
	r.tempCount++
	return r.tx.CreateTemp(fmt.Sprint("edk_temp", r.tempCount), definition, isQuery)
}

func (r *reconciler) stageRows(rows column.BatchStream) (staged string, rowCount int64, err error) {
	columns := join(r.Fields, ", ", func(i int, f column.Field) string { return stagedName(i) + " " + r.tx.TypeName(f.Type) })
	if staged, err = r.createTemp("("+columns+")", false); err != nil {
		return "", 0, err
	}
	rowCount, err = r.tx.Load(staged, r.Fields, rows)
	return staged, rowCount, err
}

func (r *reconciler) describeTable() (err error) {
	if r.table, err = r.tx.Describe(); err == nil && r.table == nil {
		err = errors.New("the table was dropped during the delivery")
	}
	return err
}

// lockTable locks and verifies the table, and pairs its columns with the fields.
func (r *reconciler) lockTable() error {
	if err := r.tx.Lock(); err != nil {
		return err
	}
	if err := r.describeTable(); err != nil {
		return err
	}
	if err := r.Verify(r.table); err != nil {
		return err
	}
	return r.pairColumns()
}

func (r *reconciler) pairColumns() error {
	indexes, owned := map[string]int{}, indexTypes(r.tx, r.Owned)
	for i, f := range r.Fields {
		if _, isDuplicate := indexes[r.tx.FoldName(f.Name)]; isDuplicate {
			return fmt.Errorf("two fields map to column %q; rename one", f.Name)
		}
		indexes[r.tx.FoldName(f.Name)] = i
	}
	r.columns, r.foreign = make([]Column, len(r.Fields)), nil
	for _, c := range r.table.Columns {
		i, isDelivered := indexes[r.tx.FoldName(c.Name)]
		_, isOwned := owned[r.tx.FoldName(c.Name)]
		switch {
		case isDelivered && c.Generated:
			return fmt.Errorf("column %q is generated, so it cannot be written; remove the field from the stream", c.Name)
		case isDelivered:
			r.columns[i] = c
		case !c.Generated && !isOwned:
			r.foreign = append(r.foreign, c)
		}
	}
	return nil
}

// convertRows returns a table with the staged rows in the table's types, and rejects any value that this would alter.
func (r *reconciler) convertRows(staged string) (string, error) {
	needsConversion := false
	for i, c := range r.columns {
		t := r.Fields[i].Type
		if c.Type == r.tx.TypeName(t) {
			continue
		}
		needsConversion = true
		if t.Kind == column.Null || r.tx.Fit(c, t) == FitsAll {
			continue
		}
		value := "s." + stagedName(i)
		altered, err := r.tx.QueryValue(fmt.Sprintf("SELECT concat('''', %s, '''') FROM %s s WHERE %s LIMIT 1", value, staged, r.tx.IsLossy(value, c, t)))
		if err != nil {
			return "", fmt.Errorf("column %q of type %s: %w", c.Name, c.Type, err)
		}
		if altered != "" {
			return "", fmt.Errorf("column %q of type %s would alter the value %.80s; widen the column or convert the field", c.Name, c.Type, altered)
		}
	}
	if !needsConversion {
		return staged, nil
	}
	columns := join(r.columns, ", ", func(i int, c Column) string { return stagedName(i) + " " + c.StorageType })
	converted, err := r.createTemp("("+columns+")", false)
	if err != nil {
		return "", err
	}
	values := join(r.columns, ", ", func(i int, c Column) string { return r.tx.Cast(stagedName(i), c) })
	return converted, r.tx.Exec(fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s", converted, values, staged))
}

func (r *reconciler) reconcileRows() error {
	if len(r.Key) == 0 {
		if err := r.usePrimaryKey(); err != nil {
			return err
		}
	}
	storedCount, err := r.countRows(r.table.Relation, "true")
	switch {
	case err != nil:
		return err
	case storedCount == 0:
		return r.tx.Apply(r.insertStatements(r.staged, "true"))
	case len(r.Key) == 0:
		return r.replaceAll("the stream's key is not among its fields; give it a key, or set with_key: true")
	}
	return r.mergeByKey(storedCount)
}

// usePrimaryKey matches rows by the table's primary key, if the fields include all of it.
func (r *reconciler) usePrimaryKey() error {
	key := make([]int, len(r.table.PrimaryKey))
	for i, name := range r.table.PrimaryKey {
		key[i] = slices.IndexFunc(r.columns, func(c Column) bool { return c.Name == name })
	}
	if len(key) == 0 || slices.Contains(key, -1) {
		return nil
	}
	r.Key = key
	hasDuplicates, err := r.hasRows(r.staged, "true GROUP BY "+r.listKey(stagedName)+" HAVING count(*) > 1")
	if hasDuplicates {
		return fmt.Errorf("the stream has duplicate values of the table's primary key %q", r.table.PrimaryKey)
	}
	return err
}

// replaceAll deletes and inserts every row, unless foreign columns would lose values.
// The reason says why rows cannot be matched by key.
func (r *reconciler) replaceAll(reason string) error {
	if err := r.checkForeignValues("true", reason); err != nil {
		return err
	}
	statements := r.insertStatements(r.staged, "true")
	statements.Deletes = []string{"true"}
	return r.tx.Apply(statements)
}

func (r *reconciler) checkForeignValues(condition, reason string) error {
	for _, c := range r.foreign {
		found, err := r.hasRows(r.table.Relation+" t", fmt.Sprintf("t.%s IS NOT NULL AND (%s)", r.tx.Quote(c.Name), condition))
		if err != nil {
			return err
		}
		if found {
			return fmt.Errorf("column %q, which the sink does not write, would lose its values because rows cannot be matched by key: %s", c.Name, reason)
		}
	}
	return nil
}

// mergeByKey finds the changed and removed rows, and writes only those.
func (r *reconciler) mergeByKey(storedCount int64) error {
	staged, err := r.analyzeKeys(r.staged)
	if err != nil {
		return err
	}
	changed, newCount, err := r.findChangedRows(staged)
	if err != nil {
		return err
	}
	unmatchedCount := storedCount - (r.rowCount - newCount)
	if unmatchedCount == 0 { // each stored row matches one staged row
		return r.applyChanges(changed)
	}
	removed, err := r.selectKeys(fmt.Sprintf(
		"SELECT %s FROM %s t LEFT JOIN (SELECT 1 AS is_staged, %s FROM %s) s ON %s WHERE s.is_staged IS NULL",
		r.listKey(func(i int) string { return "t." + r.storedName(i) + " AS " + stagedName(i) }), r.table.Relation, r.listKey(stagedName), r.staged,
		r.matchKey(staged, r.storedName)))
	if err != nil {
		return err
	}
	removedCount, err := r.countRows(removed.table, "true")
	if err != nil {
		return err
	}
	if removedCount != unmatchedCount {
		return r.replaceAll("the table has duplicate keys")
	}
	if err := r.checkNullKeys(r.containsKey(removed)); err != nil {
		return err
	}
	return r.applyChanges(changed, r.containsKey(removed))
}

// findChangedRows selects the staged rows that the table lacks or has with other values. The column is_new tells which.
func (r *reconciler) findChangedRows(staged keySet) (changed keySet, newCount int64, err error) {
	storedColumns := join(r.columns, ", ", func(i int, _ Column) string { return r.storedName(i) + " AS " + stagedName(i) })
	changed, err = r.selectKeys(fmt.Sprintf(
		"SELECT t.is_stored IS NULL AS is_new, s.* FROM %s s LEFT JOIN (SELECT 1 AS is_stored, %s FROM %s) t ON %s WHERE t.is_stored IS NULL OR %s",
		staged.table, storedColumns, r.table.Relation, r.matchKey(staged, stagedName), r.tx.RowsDiffer(r.nameColumns("s.", stagedName), r.nameColumns("t.", stagedName))))
	if err == nil {
		newCount, err = r.countRows(changed.table, "is_new")
	}
	return changed, newCount, err
}

// checkNullKeys protects rows whose key edk has never written, such as those under a new key column.
func (r *reconciler) checkNullKeys(deleted string) error {
	owned := indexTypes(r.tx, r.Owned)
	for _, i := range r.Key {
		name := r.columns[i].Name
		if _, isOwned := owned[r.tx.FoldName(name)]; isOwned {
			continue
		}
		condition := fmt.Sprintf("t.%s IS NULL AND %s", r.storedName(i), deleted)
		if err := r.checkForeignValues(condition, fmt.Sprintf("key column %q has nulls", name)); err != nil {
			return err
		}
	}
	return nil
}

// applyChanges upserts the rows of the changed table, and deletes those that satisfy one of the conditions.
func (r *reconciler) applyChanges(changed keySet, deletes ...string) error {
	match := r.matchKey(changed, r.storedName)
	var assignments []string
	for i, c := range r.columns {
		switch {
		case slices.Contains(r.Key, i):
		case c.Immutable:
			differs, err := r.hasRows(r.table.Relation+" t, "+changed.table+" s", match+" AND "+r.tx.RowsDiffer([]string{"s." + stagedName(i)}, []string{"t." + r.storedName(i)}))
			if err != nil {
				return err
			}
			if differs {
				return fmt.Errorf("identity column %q cannot be updated; make it the stream's key, or remove the field", c.Name)
			}
		default:
			assignments = append(assignments, r.storedName(i)+" = s."+stagedName(i))
		}
	}
	statements := r.insertStatements(changed.table, "is_new")
	statements.Deletes = deletes
	if len(assignments) > 0 {
		statements.Update = &Update{assignments, changed.table, r.prefilterKey(changed) + "NOT s.is_new AND " + match}
	}
	if err := r.tx.Exec("SAVEPOINT edk_apply"); err != nil {
		return err
	}
	err := r.tx.Apply(statements)
	if !r.tx.IsUniqueViolation(err) || r.tx.Exec("ROLLBACK TO SAVEPOINT edk_apply") != nil {
		return err
	}
	if retryErr := r.reinsertChanges(changed, deletes...); retryErr != nil {
		return fmt.Errorf("%w; deleting and reinserting the changed rows failed too: %w", err, retryErr)
	}
	return nil
}

// reinsertChanges deletes the updated rows and inserts them with their foreign values. Unique
// indexes are checked row by row, so an UPDATE fails when rows exchange values.
func (r *reconciler) reinsertChanges(changed keySet, deletes ...string) error {
	foreignNames := join(r.foreign, "", func(_ int, c Column) string { return ", " + r.tx.Quote(c.Name) })
	values := r.listColumns("s.", stagedName) + join(r.foreign, "", func(i int, c Column) string { return fmt.Sprintf(", t.%s AS f%d", r.tx.Quote(c.Name), i) })
	moved, err := r.createTemp(fmt.Sprintf("SELECT %s FROM %s s JOIN %s t ON %s", values, changed.table, r.table.Relation, r.matchKey(changed, r.storedName)), true)
	if err != nil {
		return err
	}
	statements := r.insertStatements(changed.table, "is_new")
	statements.Deletes = append(deletes, r.containsKey(changed))
	statements.Inserts = append(statements.Inserts, Insert{r.listColumns("", r.storedName) + foreignNames, "SELECT * FROM " + moved + " WHERE true"})
	return r.tx.Apply(statements)
}

// checkRowCount detects rows that a trigger, rule or conflict clause added or suppressed.
func (r *reconciler) checkRowCount(expected int64) error {
	count, err := r.countRows(r.table.Relation, "true")
	if err == nil && count != expected {
		err = fmt.Errorf("the table would have %d rows, but the stream has %d; check its triggers, rules and key collation", count, expected)
	}
	return err
}

func (r *reconciler) insertStatements(from, condition string) Statements {
	result := fmt.Sprintf("SELECT %s FROM %s", join(r.columns, ", ", func(i int, _ Column) string { return stagedName(i) + " AS " + r.storedName(i) }), r.staged)
	if r.unchanged != "" {
		result += fmt.Sprintf(" UNION ALL SELECT %s FROM %s t WHERE %s", r.listColumns("", r.storedName), r.table.Relation, r.unchanged)
	}
	return Statements{
		Inserts: []Insert{{r.listColumns("", r.storedName), fmt.Sprintf("SELECT %s FROM %s WHERE %s", r.listColumns("", stagedName), from, condition)}},
		Result:  result,
		Columns: r.columns,
	}
}

func (r *reconciler) storedName(index int) string { return r.tx.Quote(r.columns[index].Name) }

func (r *reconciler) listColumns(prefix string, nameOf func(int) string) string {
	return strings.Join(r.nameColumns(prefix, nameOf), ", ")
}

func (r *reconciler) nameColumns(prefix string, nameOf func(int) string) []string {
	names := make([]string, len(r.columns))
	for i := range names {
		names[i] = prefix + nameOf(i)
	}
	return names
}

func (r *reconciler) listKey(nameOf func(int) string) string {
	return join(r.Key, ", ", func(_, i int) string { return nameOf(i) })
}

func (r *reconciler) countRows(from, condition string) (int64, error) {
	count, err := r.tx.QueryValue(fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", from, condition))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(count, 10, 64)
}

func (r *reconciler) hasRows(from, condition string) (bool, error) {
	value, err := r.tx.QueryValue(fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", from, condition))
	return value != "", err
}
