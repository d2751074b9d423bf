package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

func newEmptyChange(s column.Schema) column.Change {
	return column.Change{Before: column.Empty(s), After: column.Empty(s)}
}

// pruneFields replaces the fields of n's rows that no later node reads, so that they are not loaded or compared.
func pruneFields(n *logical.Node, b *column.Batch) *column.Batch {
	if len(n.Pruned) == 0 {
		return b
	}
	fields := slices.Clone(b.Fields)
	for _, field := range n.Pruned {
		fields[field] = column.Pruned
	}
	return &column.Batch{Len: b.Len, Key: b.Key, Fields: fields}
}

// trimChange drops the rows of n in which no required field changes.
func trimChange(n *logical.Node, c column.Change) (column.Change, error) {
	c = column.Change{Before: pruneFields(n, c.Before), After: pruneFields(n, c.After)}
	if c.Before.Len == 0 || c.After.Len == 0 {
		return c, nil
	}
	return c.Trim()
}

// mergeRows returns the rows of a and b, which have different keys, in key order.
func mergeRows(a, b *column.Batch) (*column.Batch, error) {
	if a.Len == 0 {
		return b, nil
	}
	return column.Change{Before: b.Take(nil), After: b}.Apply(a)
}

// subtractRows returns the rows of a whose keys are not in b.
func subtractRows(a, b *column.Batch) (*column.Batch, error) {
	if a.Len == 0 {
		return a, nil
	}
	return column.Change{Before: b, After: b.Take(nil)}.Apply(a)
}

// sortByKey puts rows in key order.
func (u *updater) sortByKey(b *column.Batch) (*column.Batch, error) {
	key, err := column.Vectors(b.Key)
	if err != nil {
		return nil, err
	}
	return b.Take(column.SortIndices(key, nil, b.Len, u.job.Threads)), nil
}

// restoreChange returns the change whose sides are unchanged merged with each side of c.
func restoreChange(unchanged *column.Batch, c column.Change) (result column.Change, err error) {
	if result.Before, err = mergeRows(unchanged, c.Before); err == nil {
		result.After, err = mergeRows(unchanged, c.After)
	}
	return result, err
}

// revertStream returns the rows that stream had before c.
func (u *updater) revertStream(stream column.BatchStream, c column.Change) column.BatchStream {
	return func(yield func(column.Task) bool) {
		pending := c.Reverse()
		for b, err := range parallel.RunOrdered(u.job, stream) {
			var own column.Change
			if err == nil {
				own.Before, pending.Before, err = splitAfter(pending.Before, b)
			}
			if err == nil {
				own.After, pending.After, err = splitAfter(pending.After, b)
			}
			if err != nil {
				yield(parallel.Failed[*column.Batch](err))
				return
			}
			if !yield(func() (*column.Batch, error) { return own.Apply(b) }) {
				return
			}
		}
		yield(parallel.Done(pending.After))
	}
}

// splitAfter splits rows after the last key of b.
func splitAfter(rows, b *column.Batch) (head, tail *column.Batch, _ error) {
	if rows.Len == 0 || b.Len == 0 {
		return rows.Take(nil), rows, nil
	}
	keys, err := column.Vectors(slices.Concat(rows.Key, b.Key))
	if err != nil {
		return nil, nil, err
	}
	own, last := keys[:len(b.Key)], keys[len(b.Key):]
	end := column.Gallop(0, rows.Len, func(row int) bool { return column.CompareRows(own, row, last, b.Len-1) > 0 })
	if tail, _, err = rows.Slice(end, rows.Len).Load(); err != nil { // so that slices do not nest
		return nil, nil, err
	}
	return rows.Slice(0, end), tail, nil
}

// executeNode runs n's operator on some rows of each input. It stops as soon as the output exceeds the memory reservation.
func (u *updater) executeNode(n *logical.Node, side exec.UpdateSide, inputs ...*column.Batch) (*column.Batch, error) {
	reports := [...]exec.Reports{exec.BeforeSide: u.before, exec.AfterSide: u.after}
	parts, surplus := []*column.Batch{column.Empty(n.Schema)}, 0
	for _, b := range inputs {
		surplus -= b.Len
	}
	if scope := n.Dependency().Scope; scope == logical.ScopeRow && surplus == 0 || scope == logical.ScopeProbeRow && inputs[0].Len == 0 {
		return parts[0], nil
	}
	err := parallel.Each(u.job, u.exec.WithSide(side).ExecuteOn(n, reports[side], inputs...), func(b *column.Batch) (err error) {
		// Rows that multiply are loaded so that their true size is known, and spilled ones so that they outlive their file.
		b = pruneFields(n, b)
		if surplus += b.Len; surplus > 0 || u.exec.HasSpilled() {
			if b, _, err = b.Load(); err != nil {
				return err
			}
		}
		parts = append(parts, b)
		return u.reserveRows(b)
	})
	return column.ChainBatches(parts...), err
}

// executeChange runs n's operator on each side of its inputs' changes.
func (u *updater) executeChange(n *logical.Node, changes ...column.Change) (result column.Change, err error) {
	var before, after []*column.Batch
	for _, c := range changes {
		before, after = append(before, c.Before), append(after, c.After)
	}
	if result.Before, err = u.executeNode(n, exec.BeforeSide, before...); err == nil {
		result.After, err = u.executeNode(n, exec.AfterSide, after...)
	}
	return result, err
}

var errOverBudget = &RebuildError{"the affected rows exceed the memory budget"}

// reserveRows accounts for a batch that the update retains, and for the copies that comparing and storing it will make.
func (u *updater) reserveRows(b *column.Batch) error {
	const rowOverhead, valueSize = 64, 16
	width := len(slices.DeleteFunc(b.All(), func(c *column.Column) bool { return c == column.Pruned }))
	if !u.reservation.TryGrow(b.RetainedBytes(u.countedInSize) + int64(b.Len)*(rowOverhead+valueSize*int64(width))) {
		return errOverBudget
	}
	return nil
}
