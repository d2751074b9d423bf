package store

import (
	"errors"
	"slices"
	"sort"

	"edk/internal/column"
	"edk/internal/parallel"
)

// Seek returns the rows whose key equals, or begins with, one of the given
// tuples, which are sorted and unique. A column is read only when asked for,
// and then only around those rows.
func (t *Table) Seek(job *parallel.Job, keys []*column.Vector) (*column.Batch, error) {
	if t.Schema().Plain() {
		return nil, errors.New("a plain value has no key")
	}
	runs, err := t.runs()
	if err != nil {
		return nil, err
	}
	found := make([]*column.Batch, len(runs))
	for i, r := range runs {
		if found[i], err = r.seek(job, keys); err != nil {
			return nil, err
		}
	}
	deltas := slices.DeleteFunc(found[1:], func(b *column.Batch) bool { return b.Len == 0 })
	return applyDeltas(runs[0].layout, found[0], deltas)
}

// A chunkMatch holds the rows that a seek found in one chunk.
type chunkMatch struct {
	chunk    int
	from, to int // the keys that fall within the chunk
	rows     []int32
}

func (r *run) seek(job *parallel.Job, keys []*column.Vector) (*column.Batch, error) {
	var matches []chunkMatch
	for chunk := 0; chunk < len(r.chunkSizes); chunk++ {
		from := keyBound{r.firstKeys, chunk}.lowerBound(keys)
		if from == keys[0].Len {
			break
		}
		if column.CompareRows(keys, from, r.lastKeys, chunk) > 0 {
			chunk = keyBound{keys, from}.lowerBound(r.lastKeys) - 1
			continue
		}
		n := sort.Search(keys[0].Len-from, func(i int) bool { return column.CompareRows(keys, from+i, r.lastKeys, chunk) > 0 })
		matches = append(matches, chunkMatch{chunk: chunk, from: from, to: from + n})
	}
	err := r.forEachMatch(job, matches, func(c *cursor, i int) error { return c.search(&matches[i], keys) })
	if err != nil {
		return nil, err
	}
	matches = slices.DeleteFunc(matches, func(h chunkMatch) bool { return len(h.rows) == 0 })
	n := 0
	for _, h := range matches {
		n += len(h.rows)
	}
	all := make([]*column.Column, len(r.columns))
	for col, t := range r.layout.types {
		if k := r.findEqualKeyPart(col); k >= 0 {
			all[col] = all[k]
		} else {
			all[col] = column.Lazy(t, n, column.LoadFunc(func() (*column.Vector, error) { return r.gather(job, col, matches) }))
		}
	}
	return r.layout.newBatch(n, all), nil
}

// forEachMatch gives each thread a cursor and a shard of the matches.
func (r *run) forEachMatch(job *parallel.Job, matches []chunkMatch, f func(c *cursor, i int) error) error {
	shardCount := max(min(job.Threads, len(matches)/16), 1)
	return parallel.For(job, shardCount, func(shard int) error {
		c := r.newCursor()
		c.isSeeking = true
		for i := shard * len(matches) / shardCount; i < (shard+1)*len(matches)/shardCount; i++ {
			if err := f(c, i); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *cursor) search(h *chunkMatch, keys []*column.Vector) (err error) {
	if first, ok := c.run.isDense(h.chunk); ok {
		for _, key := range keys[0].Ints[h.from:h.to] {
			h.rows = append(h.rows, int32(key-first))
		}
		return nil
	}
	parts, selections := make([]*storedColumn, c.run.layout.keyCount), map[Ref]*lazyBlock{}
	for col := range parts {
		if parts[col], err = c.getColumn(col, h.chunk, selections); err != nil {
			return err
		}
	}
	if size := int(c.run.chunkSizes[h.chunk]); len(keys) == len(parts) && h.to-h.from <= min(3, size/32) {
		return h.searchKeys(parts, size, keys)
	}
	own := make([]*column.Vector, len(keys))
	for col, o := range parts[:len(keys)] {
		if own[col], err = o.Load(); err != nil {
			return err
		}
	}
	compare := column.Comparer(own, keys)
	for i, row := h.from, 0; i < h.to; i++ {
		if len(keys) == len(parts) {
			row, _ = findKey(own, row, keys, i)
		} else { // a prefix is not unique
			row = column.Gallop(row, own[0].Len, func(row int) bool { return compare(row, i) >= 0 })
		}
		for ; row < own[0].Len && compare(row, i) == 0; row++ {
			h.rows = append(h.rows, int32(row))
		}
	}
	return nil
}

// searchKeys looks for a few whole keys by binary search, without decoding the chunk's.
func (h *chunkMatch) searchKeys(parts []*storedColumn, size int, keys []*column.Vector) (err error) {
	for i := h.from; i < h.to && err == nil; i++ {
		row, found := sort.Find(size, func(row int) (order int) {
			for p := 0; p < len(parts) && order == 0 && err == nil; p++ {
				var v *column.Vector
				if v, err = parts[p].takeRows([]int32{int32(row)}); err == nil {
					order = column.Compare(keys[p], i, v, 0)
				}
			}
			return order
		})
		if found {
			h.rows = append(h.rows, int32(row))
		}
	}
	return err
}

// isDense reports whether a chunk's keys are consecutive ints, and so need no search.
func (r *run) isDense(chunk int) (first int64, ok bool) {
	if r.layout.keyCount != 1 || r.layout.types[0].Kind != column.Int || r.firstKeys[0].IsNull(chunk) {
		return 0, false
	}
	first = r.firstKeys[0].Ints[chunk]
	return first, r.lastKeys[0].Ints[chunk]-first == r.chunkSizes[chunk]-1
}

func (r *run) gather(job *parallel.Job, col int, matches []chunkMatch) (*column.Vector, error) {
	parts := make([]*column.Vector, len(matches))
	err := r.forEachMatch(job, matches, func(c *cursor, i int) error {
		o, err := c.getColumn(col, matches[i].chunk, map[Ref]*lazyBlock{})
		if err == nil {
			parts[i], err = o.takeRows(matches[i].rows)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return column.Concat(r.layout.types[col], parts...), nil
}
