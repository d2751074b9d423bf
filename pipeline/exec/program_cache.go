package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// A ResultCache holds what an Exec node's program returned, so that it is sent only changed rows, and so that an
// update retracts exactly the stored results even if the program is not deterministic. Its rows are called entries.
type ResultCache struct {
	Schema column.Schema // from logical.Exec.CacheSchema
	Stored column.Table  // nil if there is none
	// Replace stores the entries of a full run.
	Replace func(entries column.BatchStream) (column.Table, error)

	replacement column.Table
	// retracted and inserted are the entries for the two sides of an update. Either may be nil.
	retracted, inserted *column.Batch
}

// ComputeChange returns how the updates that have run change Stored.
func (cache *ResultCache) ComputeChange() (column.Change, error) {
	change := column.Change{Before: cache.retracted, After: cache.inserted}
	if change.Before == nil {
		change.Before = column.Empty(cache.Schema)
	}
	if change.After == nil {
		change.After = column.Empty(cache.Schema)
	}
	return change.Trim()
}

// listTables returns the tables to look entries up in. cache may be nil.
func (cache *ResultCache) listTables() (tables []column.Table) {
	if cache != nil && cache.inserted != nil {
		tables = append(tables, column.NewTable(cache.Schema, cache.inserted))
	}
	if cache != nil && cache.Stored != nil {
		tables = append(tables, cache.Stored)
	}
	return tables
}

// An UpdateSide tells the operators of an update which side of the change their input is.
type UpdateSide int

// The sides. Rows that an update fetches besides the change belong to neither.
const (
	NeitherSide UpdateSide = iota
	BeforeSide
	AfterSide
)

// WithSide returns a context for executing one side of a change.
func (c *Context) WithSide(side UpdateSide) *Context {
	derived := *c
	derived.side = side
	return &derived
}

// recordEntries returns compute's entries for the rows sent, and gives them to the cache.
func (r *programRun) recordEntries(sent column.BatchStream, compute func(sent column.BatchStream) (column.BatchStream, error)) (column.BatchStream, error) {
	cache := r.cache
	if cache != nil && cache.replacement != nil { // a consumer is making a second pass
		return cache.replacement.Scan(), nil
	}
	entries, err := compute(sent)
	switch {
	case err != nil || cache == nil:
		return entries, err
	case r.isFullRun:
		table, err := cache.Replace(entries)
		if err != nil {
			return nil, err
		}
		cache.replacement = table
		return table.Scan(), nil
	case r.side == NeitherSide:
		return entries, nil
	}
	loaded, err := column.Collect(r.job, cache.Schema, parallel.Map(entries, func(b *column.Batch) (*column.Batch, error) {
		b, _, err := b.Load()
		return b, err
	}))
	if err != nil {
		return nil, err
	}
	if r.side == BeforeSide {
		cache.retracted = loaded
	} else {
		cache.inserted = loaded
	}
	return column.NewStream(loaded), nil
}
