package store

import (
	"errors"
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

type changeTask = parallel.Task[column.Change]

// Diff yields what changed from a to b, in key order, as changes that are not
// empty. The tables' keys and fields must have the same types. It reads no
// block that both share.
func Diff(job *parallel.Job, a, b *Table) iter.Seq2[column.Change, error] {
	tasks := func(yield func(changeTask) bool) {
		if err := yieldDiffTasks(job, a, b, yield); err != nil {
			yield(parallel.Failed[column.Change](err))
		}
	}
	return func(yield func(column.Change, error) bool) {
		for c, err := range parallel.RunOrdered(job, tasks) {
			if (err != nil || !c.Empty()) && !yield(c, err) {
				return
			}
		}
	}
}

func yieldDiffTasks(job *parallel.Job, a, b *Table, yield func(changeTask) bool) error {
	layout, other := layoutOf(a.Schema()), layoutOf(b.Schema())
	if layout.keyCount != other.keyCount || !slices.EqualFunc(layout.types, other.types, column.Type.Equal) {
		return errors.New("tables of different types cannot be compared")
	}
	x, err := a.runs()
	if err != nil {
		return err
	}
	y, err := b.runs()
	if err != nil {
		return err
	}
	common := 0
	for ; common < min(len(x), len(y)); common++ {
		ref := a.stored.Runs[common].Ref
		if ref != b.stored.Runs[common].Ref || !a.blocks.Shares(b.blocks, ref) {
			break
		}
	}

	var within iter.Seq[keyRange]
	var differ func(x, y runSlices) (column.Change, error)
	if common == 0 {
		within = splitKeyRanges([]*run{x[0], y[0]}, slices.Concat(x[1:], y[1:]))
		differ = func(x, y runSlices) (column.Change, error) {
			return diffWith(x, y, func(l runSlices) (*column.Batch, error) { return l.applyDeltas(layout) })
		}
	} else {
		// Only a key on which the other deltas disagree can have changed.
		x, y = x[common:], y[common:]
		within = splitKeyRanges(nil, slices.Concat(x, y))
		differ = func(x, y runSlices) (column.Change, error) {
			c, err := diffWith(x, y, func(l runSlices) (*column.Batch, error) { return l.mergeDeltas(layout.deltaLayout()) })
			if err != nil || c.Empty() {
				return c, err
			}
			return diffAtKeys(job, a, b, c)
		}
	}
	left, right := newCursorSet(x), newCursorSet(y)
	for s := range within {
		x, errX := left.getSlices(s)
		y, errY := right.getSlices(s)
		if err := errors.Join(errX, errY); err != nil || !yield(func() (column.Change, error) { return differ(x, y) }) {
			return err
		}
	}
	return nil
}

// diffAtKeys compares the tables at the keys on either side of a change.
func diffAtKeys(job *parallel.Job, a, b *Table, candidates column.Change) (column.Change, error) {
	either, err := buildDelta(candidates)
	if err != nil {
		return column.Change{}, err
	}
	keys, err := column.Vectors(either.Key)
	if err != nil {
		return column.Change{}, err
	}
	return diffWith(a, b, func(t *Table) (*column.Batch, error) { return t.Seek(job, keys) })
}

func diffWith[T any](a, b T, rows func(T) (*column.Batch, error)) (column.Change, error) {
	before, err := rows(a)
	if err != nil {
		return column.Change{}, err
	}
	after, err := rows(b)
	if err != nil {
		return column.Change{}, err
	}
	return diffBatches(before, after)
}
