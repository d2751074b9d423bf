package sqltable

import "fmt"

// A keySet is a temporary table that has the key's columns.
type keySet struct {
	table    string
	hasNulls bool
}

// analyzeKeys readies a temporary table for joins.
func (r *reconciler) analyzeKeys(table string) (keySet, error) {
	if err := r.tx.Analyze(table, r.listKey(stagedName)); err != nil {
		return keySet{}, err
	}
	hasNulls, err := r.hasRows(table, join(r.Key, " OR ", func(_, i int) string { return stagedName(i) + " IS NULL" }))
	return keySet{table, hasNulls}, err
}

// indexKeys readies a temporary table for joins and for containsKey.
func (r *reconciler) indexKeys(table string) (keySet, error) {
	if err := r.tx.Index(table, r.listKey(stagedName)); err != nil {
		return keySet{}, err
	}
	return r.analyzeKeys(table)
}

// selectKeys stores the result of a query.
func (r *reconciler) selectKeys(query string) (keySet, error) {
	table, err := r.createTemp(query, true)
	if err != nil {
		return keySet{}, err
	}
	return r.indexKeys(table)
}

// matchKey returns the condition under which a row s of keys has the key of a row t, whose columns are named by nameOf.
func (r *reconciler) matchKey(keys keySet, nameOf func(int) string) string {
	return join(r.Key, " AND ", func(_, i int) string {
		return r.tx.KeysEqual("s."+stagedName(i), "t."+nameOf(i), r.columns[i], keys.hasNulls)
	})
}

// containsKey returns the condition under which the key of the table's row t is among keys.
func (r *reconciler) containsKey(keys keySet) string {
	return fmt.Sprintf("%sEXISTS (SELECT 1 FROM %s s WHERE %s)", r.prefilterKey(keys), keys.table, r.matchKey(keys, r.storedName))
}

// prefilterKey returns "", or a condition that containsKey implies followed by AND.
func (r *reconciler) prefilterKey(keys keySet) string {
	if keys.hasNulls || !r.tx.Traits().NeedsPrefilter {
		return ""
	}
	return fmt.Sprintf("(%s) IN (SELECT %s FROM %s) AND ", r.listKey(func(i int) string { return "t." + r.storedName(i) }), r.listKey(stagedName), keys.table)
}
