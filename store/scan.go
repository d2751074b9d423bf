package store

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// Scan returns the rows, a batch of lazy columns for each chunk.
func (t *Table) Scan() column.BatchStream { return t.ScanFrom(0) }

// ScanFrom is Scan without the first rows, whose fields it does not read.
func (t *Table) ScanFrom(offset int) column.BatchStream {
	return t.newStream(func(runs []*run, yield func(column.Task) bool) error {
		cursors, skip := newCursorSet(runs), offset
		for s := range splitKeyRanges(runs[:1], runs[1:]) {
			if from, to := s.findChunks(runs[0]); len(runs) == 1 && from < to && skip >= int(runs[0].chunkSizes[from]) {
				skip -= int(runs[0].chunkSizes[from])
				continue
			}
			l, err := cursors.getSlices(s)
			if err != nil {
				return err
			}
			from := skip
			if skip > 0 {
				n, err := l.countRows()
				if err != nil {
					return err
				}
				if skip = max(skip-n, 0); from >= n {
					continue
				}
			}
			if !yield(l.newTask(runs[0].layout, from)) {
				break
			}
		}
		return nil
	})
}

// ScanWhere implements column.ChunkedTable.
func (t *Table) ScanWhere(columns []int, keep func([]column.ZoneMap) bool) column.BatchStream {
	return t.newStream(func(runs []*run, yield func(column.Task) bool) error {
		base, cursors := runs[0], newCursorSet(runs)
		for s := range splitKeyRanges(runs[:1], runs[1:]) {
			firstMatch := 0 // the oldest run whose rows may match
			for ; firstMatch < len(runs); firstMatch++ {
				mayMatch, err := runs[firstMatch].mayMatch(s, columns, keep)
				if err != nil {
					return err
				}
				if mayMatch {
					break
				}
			}
			if firstMatch == len(runs) {
				continue
			}
			l, err := cursors.getSlices(s)
			if err != nil {
				return err
			}
			if firstMatch > 0 { // the deltas' rows may still match
				l[0] = nil
			}
			if !yield(l.newTask(base.layout, 0)) {
				break
			}
		}
		return nil
	})
}

// mayMatch reports whether keep accepts the zone maps of one of r's chunks in a key range.
func (r *run) mayMatch(within keyRange, columns []int, keep func([]column.ZoneMap) bool) (bool, error) {
	for chunk, end := within.findChunks(r); chunk < end; chunk++ {
		zones := make([]column.ZoneMap, len(columns))
		for i, col := range columns {
			stats, err := r.readStats(col, chunk)
			if err != nil {
				return false, err
			}
			zones[i] = column.ZoneMap{Min: stats.Min, Max: stats.Max, HasNulls: stats.Nulls > 0}
		}
		if keep(zones) {
			return true, nil
		}
	}
	return false, nil
}

// newStream makes a stream from a walk over t's runs, ending with the walk's error.
func (t *Table) newStream(walk func(runs []*run, yield func(column.Task) bool) error) column.BatchStream {
	return func(yield func(column.Task) bool) {
		runs, err := t.runs()
		if err == nil {
			err = walk(runs, yield)
		}
		if err != nil {
			yield(parallel.Failed[*column.Batch](err))
		}
	}
}

// newTask applies the deltas and drops the first rows.
func (l runSlices) newTask(s layout, skip int) column.Task {
	return func() (*column.Batch, error) {
		b, err := l.applyDeltas(s)
		if err != nil {
			return nil, err
		}
		return b.Slice(min(skip, b.Len), b.Len), nil
	}
}

// countRows returns how many rows applyDeltas would.
func (l runSlices) countRows() (rows int, err error) {
	for i, layer := range l {
		for _, p := range layer {
			b, err := p.loadRows()
			if err != nil {
				return 0, err
			}
			n := b.Len
			if i > 0 {
				if n, err = countNetRows(b); err != nil {
					return 0, err
				}
			}
			rows += n
		}
	}
	return rows, nil
}
