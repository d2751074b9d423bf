package build

import (
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store"
)

// A tableDiff is a table, and its difference from the table that it replaces.
type tableDiff struct {
	table     *store.Table
	unchanged bool
	change    *column.Change // nil if it exceeds the update limit, or the schema has changed
	counts    Counts
	// hasCounts reports that counts is valid, even if change is nil.
	hasCounts bool
}

// action returns the Task action of a source whose rows changed by r.
func (r tableDiff) action() string {
	switch {
	case r.unchanged:
		return Reused
	case r.hasCounts:
		return Updated
	}
	return Rebuilt
}

// A changeBuffer concatenates changes, which are added in key order.
type changeBuffer struct {
	before, after []*column.Batch
	rowCount      int
	byteCount     int64
}

func (p *changeBuffer) add(c column.Change) error {
	before, beforeSize, err := c.Before.Load()
	if err != nil {
		return err
	}
	after, afterSize, err := c.After.Load()
	p.before, p.after = append(p.before, before), append(p.after, after)
	p.rowCount, p.byteCount = p.rowCount+max(before.Len, after.Len), p.byteCount+beforeSize+afterSize
	return err
}

func (p *changeBuffer) exceedsMemory(job *parallel.Job) bool { return p.byteCount > job.Memory/16 }

// exceedsUpdateLimit reports whether propagating the change would be no
// faster than a rebuild, or would use too much memory.
func (p *changeBuffer) exceedsUpdateLimit(job *parallel.Job, old *store.Table) bool {
	return p.rowCount > old.Len()/12+100 || p.exceedsMemory(job)
}

func (p *changeBuffer) toChange() column.Change {
	return column.Change{Before: column.ChainBatches(p.before...), After: column.ChainBatches(p.after...)}
}

// diffTables compares table with old. It stops once the change exceeds the update limit.
func diffTables(job *parallel.Job, old, table *store.Table) (tableDiff, error) {
	r := tableDiff{table: table}
	if !old.Schema().Equal(table.Schema()) {
		return r, nil
	}
	var p changeBuffer
	for c, err := range store.Diff(job, old, table) {
		if err == nil {
			err = p.add(c)
		}
		if err != nil || p.exceedsUpdateLimit(job, old) {
			return r, err
		}
	}
	if p.rowCount == 0 {
		return tableDiff{table: old, unchanged: true}, nil
	}
	r.change, r.hasCounts = new(p.toChange()), true
	return r, r.counts.Add(*r.change)
}

// putRows stores rows as the replacement of the table at old, which may be the zero Ref. Equal rows
// keep the old table, and a small change is stored as a delta over it.
func (b *Build) putRows(job *parallel.Job, old store.Ref, schema column.Schema, rows column.BatchStream) (r tableDiff, err error) {
	var was *store.Table
	if old != (store.Ref{}) {
		if was, err = b.Table(old); err != nil {
			return r, err
		}
	}
	if was == nil || !was.Schema().Equal(schema) {
		r.table, err = b.Writer.Put(job, schema, rows)
		return r, err
	}
	draft, err := b.scratch.Put(job, schema, rows)
	if err != nil {
		return r, err
	}
	switch r, err = diffTables(job, was, draft); {
	case err != nil || r.unchanged:
	case r.change != nil:
		r.table, err = b.Writer.Patch(job, was, *r.change)
	default:
		r.table, err = b.Writer.Keep(job, draft)
	}
	return r, err
}

// patchRows applies changes, which are in key order, to old in bounded memory.
func (b *Build) patchRows(job *parallel.Job, old *store.Table, changes iter.Seq[parallel.Task[column.Change]]) (tableDiff, error) {
	r := tableDiff{table: old, hasCounts: true}
	var p changeBuffer
	apply := func() (err error) {
		c := p.toChange()
		if r.change = nil; r.table == old && !p.exceedsMemory(job) { // each reader compares its size with that of its own inputs
			r.change = &c
		}
		if r.table, err = b.Writer.Patch(job, r.table, c); err != nil {
			return err
		}
		p = changeBuffer{}
		return r.counts.Add(c)
	}
	err := parallel.Each(job, changes, func(c column.Change) error {
		if c.Empty() {
			return nil
		}
		if err := p.add(c); err != nil || !p.exceedsMemory(job) {
			return err
		}
		return apply()
	})
	if err == nil && p.rowCount > 0 {
		err = apply()
	}
	r.unchanged = r.table == old
	return r, err
}

func newChangeStream(c column.Change) iter.Seq[parallel.Task[column.Change]] {
	return slices.Values([]parallel.Task[column.Change]{parallel.Done(c)})
}

// pairWithExisting maps each batch of rows to a change from the rows of old with the same keys.
func pairWithExisting(job *parallel.Job, old column.Table, rows column.BatchStream) iter.Seq[parallel.Task[column.Change]] {
	return parallel.Map(rows, func(after *column.Batch) (column.Change, error) {
		before, err := seekKeys(job, old, after)
		return column.Change{Before: before, After: after}, err
	})
}

// seekKeys returns the rows of t that have the keys of b.
func seekKeys(job *parallel.Job, t column.Table, b *column.Batch) (*column.Batch, error) {
	if b.Len == 0 {
		return column.Empty(t.Schema()), nil
	}
	if t.Schema().Plain() {
		return column.Collect(job, t.Schema(), t.Scan())
	}
	keys, err := column.Vectors(b.Key)
	if err != nil {
		return nil, err
	}
	return t.Seek(job, keys)
}
