package sqltable

import (
	"fmt"

	"edk/internal/column"
)

// A Delta is the difference between the last delivery and this one, which have the same fields and key.
type Delta struct {
	Upserted, Removed column.BatchStream
	AddedCount        int64 // how many of Upserted have a new key
	LastRowCount      int64
	// IsCurrent reports whether the table's definition is consistent with its holding the last delivery.
	IsCurrent func(*Definition) bool
}

// applyDelta reads and writes only the rows that have the delta's keys. It reports false,
// with the table unchanged, if the table is found not to hold the last delivery.
func (r *reconciler) applyDelta() (isApplied bool, err error) {
	if !r.acceptsDelta() {
		return false, nil
	}
	if r.staged, r.rowCount, err = r.stageRows(r.Delta.Upserted); err != nil {
		return false, err
	}
	removed, removedCount, err := r.stageRows(r.Delta.Removed)
	if err != nil {
		return false, err
	}
	if err := r.lockTable(); err != nil || !r.acceptsDelta() {
		return false, err
	}
	upsertedKeys, err := r.prepareKeys(r.staged)
	if err != nil {
		return false, err
	}
	r.staged = upsertedKeys.table
	removedKeys, err := r.prepareKeys(removed)
	if err != nil {
		return false, err
	}
	changed, newCount, err := r.findChangedRows(upsertedKeys)
	if err != nil || newCount != r.Delta.AddedCount {
		return false, err
	}
	hasRows, err := r.hasRows(r.table.Relation, "true")
	if err != nil || hasRows != (r.Delta.LastRowCount > 0) {
		return false, err
	}
	if ok, err := r.hasMatchCounts(upsertedKeys, r.rowCount-newCount, removedKeys, removedCount); err != nil || !ok {
		return false, err
	}
	r.unchanged = fmt.Sprintf("NOT (%s) AND NOT (%s)", r.containsKey(upsertedKeys), r.containsKey(removedKeys))
	var deletes []string
	if removedCount > 0 {
		deletes = append(deletes, r.containsKey(removedKeys))
	}
	if err := r.applyChanges(changed, deletes...); err != nil || !r.table.HasTriggers {
		return true, err
	}
	return true, r.checkRowCount(r.Delta.LastRowCount + newCount - removedCount)
}

func (r *reconciler) acceptsDelta() bool {
	return r.Delta != nil && r.Delta.IsCurrent(r.table) && planMigration(r.tx, r.table, r.Owned, r.Fields).isEmpty()
}

// prepareKeys converts staged rows to the table's types, and readies them for lookups.
func (r *reconciler) prepareKeys(staged string) (keySet, error) {
	converted, err := r.convertRows(staged)
	if err != nil {
		return keySet{}, err
	}
	return r.indexKeys(converted)
}

// hasMatchCounts reports whether the table has the expected number of rows with the keys of each set.
func (r *reconciler) hasMatchCounts(upserted keySet, updatedCount int64, removed keySet, removedCount int64) (bool, error) {
	count, err := r.countRows(r.table.Relation+" t", r.containsKey(upserted))
	if err != nil || count != updatedCount || removedCount == 0 {
		return count == updatedCount, err
	}
	count, err = r.countRows(r.table.Relation+" t", r.containsKey(removed))
	return count == removedCount, err
}
