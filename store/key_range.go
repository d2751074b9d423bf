package store

import (
	"iter"
	"slices"
	"sort"

	"edk/internal/column"
)

// A keyBound is a key, as a row of some vectors. The zero keyBound is unbounded.
type keyBound struct {
	keys []*column.Vector
	row  int
}

func (a keyBound) compare(b keyBound) int { return column.CompareRows(a.keys, a.row, b.keys, b.row) }

// lowerBound returns the first of the sorted keys that is not before a.
func (a keyBound) lowerBound(keys []*column.Vector) int {
	return sort.Search(keys[0].Len, func(row int) bool { return column.CompareRows(keys, row, a.keys, a.row) >= 0 })
}

// A keyRange is the keys from one bound up to but not including another.
type keyRange struct{ from, to keyBound }

// splitKeyRanges splits the keys at the start of each of the main runs' chunks. The other
// runs add splits only where a key range would hold several of their chunks.
func splitKeyRanges(main, others []*run) iter.Seq[keyRange] {
	var splits, extraSplits []keyBound
	for _, r := range main {
		for chunk := 1; chunk < len(r.chunkSizes); chunk++ {
			splits = append(splits, keyBound{r.firstKeys, chunk})
		}
	}
	if len(main) > 1 {
		splits = sortBounds(splits)
	}
	for _, r := range others {
		before := 0
		for chunk := range r.chunkSizes {
			at, found := slices.BinarySearchFunc(splits, keyBound{r.firstKeys, chunk}, keyBound.compare)
			if chunk > 0 && !found && at == before {
				extraSplits = append(extraSplits, keyBound{r.firstKeys, chunk})
			}
			if before = at; found {
				before++
			}
		}
	}
	if len(extraSplits) > 0 {
		splits = sortBounds(append(splits, extraSplits...))
	}
	return func(yield func(keyRange) bool) {
		var from keyBound
		for _, to := range append(splits, keyBound{}) {
			if !yield(keyRange{from, to}) {
				return
			}
			from = to
		}
	}
}

func sortBounds(bounds []keyBound) []keyBound {
	slices.SortFunc(bounds, keyBound.compare)
	return slices.CompactFunc(bounds, func(a, b keyBound) bool { return a.compare(b) == 0 })
}

// findChunks returns the range of r's chunks that may have keys in the key range.
func (s keyRange) findChunks(r *run) (from, to int) {
	if to = len(r.chunkSizes); s.from.keys != nil {
		from = s.from.lowerBound(r.lastKeys)
	}
	if s.to.keys != nil {
		to = s.to.lowerBound(r.firstKeys)
	}
	return from, to
}

// A chunkSlice is a chunk, and the bounds of a key range that fall inside it.
type chunkSlice struct {
	batch *column.Batch
	keyRange
}

// getSlices returns the chunks with keys in a key range, having read none of them.
func (c *cursor) getSlices(s keyRange) (parts []chunkSlice, err error) {
	r := c.run
	for chunk, end := s.findChunks(r); chunk < end; chunk++ {
		var p chunkSlice
		if p.batch, err = c.getBatch(chunk); err != nil {
			return nil, err
		}
		if s.from.keys != nil && s.from.compare(keyBound{r.firstKeys, chunk}) > 0 {
			p.from = s.from
		}
		if s.to.keys != nil && s.to.compare(keyBound{r.lastKeys, chunk}) <= 0 {
			p.to = s.to
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// loadRows returns the slice's rows, reading its keys only if a bound splits it.
func (p chunkSlice) loadRows() (*column.Batch, error) {
	if p.from.keys == nil && p.to.keys == nil {
		return p.batch, nil
	}
	keys, err := column.Vectors(p.batch.Key)
	if err != nil {
		return nil, err
	}
	from, to := 0, p.batch.Len
	if p.from.keys != nil {
		from = p.from.lowerBound(keys)
	}
	if p.to.keys != nil {
		to = p.to.lowerBound(keys)
	}
	return p.batch.Slice(from, to), nil
}

// A cursorSet walks some runs together, key range by key range.
type cursorSet []*cursor

func newCursorSet(runs []*run) (s cursorSet) {
	for _, r := range runs {
		s = append(s, r.newCursor())
	}
	return s
}

// runSlices is what each run of a cursorSet has in one key range.
type runSlices [][]chunkSlice

func (s cursorSet) getSlices(within keyRange) (l runSlices, err error) {
	l = make(runSlices, len(s))
	for i, c := range s {
		if l[i], err = c.getSlices(within); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// loadBatches returns the slices' rows, from the oldest, leaving out empty batches.
func (l runSlices) loadBatches() (batches []*column.Batch, err error) {
	for _, p := range slices.Concat(l...) {
		b, err := p.loadRows()
		if err != nil {
			return nil, err
		}
		if b.Len > 0 {
			batches = append(batches, b)
		}
	}
	return batches, nil
}

// mergeDeltas returns slices of delta runs as one delta.
func (l runSlices) mergeDeltas(delta layout) (*column.Batch, error) {
	batches, err := l.loadBatches()
	if err != nil {
		return nil, err
	}
	return mergeDeltas(delta, batches)
}

// applyDeltas returns the rows of the base run's slices with the deltas applied.
func (l runSlices) applyDeltas(s layout) (*column.Batch, error) {
	base, err := l[:1].loadBatches()
	if err != nil {
		return nil, err
	}
	deltas, err := l[1:].loadBatches()
	if err != nil {
		return nil, err
	}
	if base == nil {
		return applyDeltas(s, s.emptyBatch(), deltas)
	}
	return applyDeltas(s, column.ChainBatches(base...), deltas)
}
