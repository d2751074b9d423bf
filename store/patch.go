package store

import (
	"errors"
	"math/bits"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

const (
	// Deltas are compacted into the base once they have 1 row for every 8 of its own.
	compactionRatio = 8
	// Until then, 4 delta runs of about one size are merged into one.
	runsPerTier = 4
)

// Patch returns t after a change, as a rule by adding a small delta run. The
// change's Before must have the keys of exactly those rows of t that go or change.
func (w *Writer) Patch(job *parallel.Job, t *Table, c column.Change) (*Table, error) {
	switch {
	case !w.packs.Reader.Includes(t.blocks):
		return nil, errors.New("the table to patch is not in this workspace")
	case c.Empty():
		return t, nil
	case t.Schema().Plain():
		return w.Put(job, t.Schema(), column.NewStream(c.After))
	}
	runs, err := t.runs()
	if err != nil {
		return nil, err
	}
	if isLargeAppend(job, runs, c) {
		return w.appendChunks(job, t, runs[0], c.After)
	}
	delta, err := buildDelta(c)
	if err != nil {
		return nil, err
	}
	newest, err := newMemoryRun(runs[0].layout.deltaLayout(), delta)
	if err != nil {
		return nil, err
	}
	runs = append(slices.Clip(runs), newest)

	stored, pending := t.stored, delta.Len
	for _, r := range stored.Runs[1:] {
		pending += r.Rows
	}
	if pending*compactionRatio > stored.Runs[0].Rows {
		// Chunks that no delta touches come through as they are, and so are shared.
		patched := &Table{runs: func() ([]*run, error) { return runs, nil }}
		return w.Put(job, t.Schema(), patched.Scan())
	}
	from := findFirstRunToMerge(stored.Runs, delta.Len)
	merged, err := w.putRun(job, newest.layout, mergeDeltaRuns(runs[from:]), func() {})
	if err != nil {
		return nil, err
	}
	stored.Len += c.After.Len - c.Before.Len
	if stored.Runs = slices.Clip(stored.Runs[:from]); merged.Rows > 0 {
		stored.Runs = append(stored.Runs, merged)
	}
	return w.addTable(stored)
}

// isLargeAppend reports whether c only adds rows after all those of runs, and enough of them to repay rewriting the base run's list of chunks.
func isLargeAppend(job *parallel.Job, runs []*run, c column.Change) bool {
	const minRowsPerListedChunk = 16
	if c.Before.Len > 0 || c.After.Len < max(job.ChunkRows/2, minRowsPerListedChunk*len(runs[0].chunkSizes)) {
		return false
	}
	keys, err := column.Vectors(c.After.Key)
	return err == nil && !slices.ContainsFunc(runs, func(r *run) bool { // building a delta reports the error
		return len(r.chunkSizes) > 0 && column.CompareRows(r.lastKeys, len(r.chunkSizes)-1, keys, 0) >= 0
	})
}

// appendChunks adds rows to the base run of t, so that they are encoded once and not again by a compaction.
func (w *Writer) appendChunks(job *parallel.Job, t *Table, base *run, rows *column.Batch) (*Table, error) {
	kept := &Table{runs: func() ([]*run, error) { return []*run{base}, nil }}
	extended, err := w.putRun(job, base.layout, column.ConcatStreams(kept.Scan(), column.Rechunk(job, column.NewStream(rows))), func() {})
	if err != nil {
		return nil, err
	}
	stored := t.stored
	stored.Len, stored.Runs = stored.Len+rows.Len, slices.Concat([]storedRun{extended}, stored.Runs[1:])
	return w.addTable(stored)
}

// findFirstRunToMerge returns the first of the runs to merge with a new one of that many rows.
func findFirstRunToMerge(runs []storedRun, rows int) int {
	tier := func(rows int) int { return bits.Len(uint(rows)) / 2 }
	for from := len(runs); ; {
		first, sum := from, rows
		for first > 1 && tier(runs[first-1].Rows) <= tier(rows) {
			first--
			sum += runs[first].Rows
		}
		if from-first+1 < runsPerTier {
			return from
		}
		from, rows = first, sum
	}
}

// mergeDeltaRuns returns the rows of the one delta that does what those runs do.
func mergeDeltaRuns(deltas []*run) column.BatchStream {
	return func(yield func(column.Task) bool) {
		cursors := newCursorSet(deltas)
		for s := range splitKeyRanges(nil, deltas) {
			l, err := cursors.getSlices(s)
			if err != nil {
				yield(parallel.Failed[*column.Batch](err))
				return
			}
			if !yield(func() (*column.Batch, error) { return l.mergeDeltas(deltas[0].layout) }) {
				return
			}
		}
	}
}
