package exec

import (
	"maps"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A HistoryTable is the stored output of a Snapshot that is not the root of its plan.
// Its methods store the next state, which the rest of the plan then scans.
type HistoryTable interface {
	column.Table

	Replace(rows column.BatchStream) (column.Table, error)
	Patch(change column.Change) (column.Table, error)
}

// executeRoot is Execute for the whole plan. It first stores the Snapshot's output, if that is in a HistoryTable.
func (c *Context) executeRoot() (column.BatchStream, error) {
	history, ok := c.tables[logical.HistoryStream].(HistoryTable)
	if !ok {
		return c.Execute(c.plan.Root), nil
	}
	next, err := history.Replace(c.Execute(c.plan.FindSnapshot()))
	if err != nil {
		return nil, err
	}
	c.SetHistory(next)
	return c.Execute(c.plan.Root.ScanHistory()), nil
}

// SetHistory makes later scans of logical.HistoryStream read table.
func (c *Context) SetHistory(table column.Table) {
	c.tables = maps.Clone(c.tables)
	c.tables[logical.HistoryStream] = table
}

// newSnapshot merges its inputs in key order, holding about one batch of each.
func newSnapshot(n *logical.Node, op *logical.Snapshot) operator {
	currentInput := op.Current
	currentInput.Fields = append(slices.Clone(op.Current.Fields), op.UpdatedAt.CastTo(column.Timestamp.Type(), logical.CastOrError))
	keyParts := len(op.Current.Key)
	noCurrent := column.Empty(column.Schema{Key: n.Schema.Key[:keyParts], Fields: withItem(
		n.Schema.Fields[:len(op.Current.Fields)], len(op.Current.Fields), column.Field{Type: column.Timestamp.Type()})})
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		merged := newCompositeStream(func(emit func(column.BatchStream) bool) error {
			current := c.newBatchReader(c.convertSnapshotInput(inputs[0], currentInput))
			defer current.close()
			stored := c.newBatchReader(c.convertSnapshotInput(inputs[1], op.Stored))
			defer stored.close()
			for {
				batches := []*column.Batch{noCurrent, column.Empty(n.Schema)}
				if err := readKeyRange([]*batchReader{current, stored}, keyParts, batches); err != nil || batches[0].Len+batches[1].Len == 0 {
					return err
				}
				if !emit(slices.Values([]column.Task{func() (*column.Batch, error) { return mergeRevisions(op, batches[0], batches[1]) }})) {
					return nil
				}
			}
		})
		if c.tables[logical.HistoryStream].Len() == 0 { // the input's chunks are kept, and so are its stored blocks
			return merged
		}
		return column.Rechunk(c.job, merged)
	}
}

func (c *Context) convertSnapshotInput(stream column.BatchStream, input logical.SnapshotInput) column.BatchStream {
	return mapBatches(stream, func(b *column.Batch) (*column.Batch, error) {
		key, err := c.evaluateColumns(input.Key, b)
		if err != nil {
			return nil, err
		}
		fields, err := c.evaluateColumns(input.Fields, b)
		return &column.Batch{Len: b.Len, Key: key, Fields: fields}, err
	})
}

// readKeyRange sets each of batches to its reader's next rows, up to and including a common value of the
// first keyParts key parts. It leaves unchanged the batch of a reader that has no such rows.
func readKeyRange(readers []*batchReader, keyParts int, batches []*column.Batch) error {
	var bound *column.Batch // the next batch that ends first
	for _, r := range readers {
		next, err := r.readBlock(0, isAtMost(-1))
		if err != nil {
			return err
		}
		r.unread(next.batches...)
		for _, b := range next.batches {
			if bound == nil {
				bound = b
			} else if count, err := countRowsBefore(b, keyParts, true)(bound); err != nil {
				return err
			} else if count < bound.Len {
				bound = b
			}
		}
	}
	for i := 0; bound != nil && i < len(readers); i++ {
		parts := []*column.Batch{batches[i]}
		for task := range readers[i].readWhile(countRowsBefore(bound, keyParts, true)) {
			b, err := task()
			if err != nil {
				return err
			}
			parts = append(parts, b)
		}
		batches[i] = column.ChainBatches(parts...)
	}
	return nil
}

// revisionList describes the rows of a merged history.
type revisionList struct {
	rows       []int32 // of the stored rows followed by the current ones: the source of the key and the input's fields
	storedRows []int32 // the source of the other fields; -1 for a new revision
	numbers    []int64
	from, to   []int32 // indexes into a vector of times; -1 is null
}

func newRevisionList(capacity int) revisionList {
	newIndexes := func() []int32 { return make([]int32, 0, capacity) }
	return revisionList{newIndexes(), newIndexes(), make([]int64, 0, capacity), newIndexes(), newIndexes()}
}

func (l *revisionList) add(row, storedRow int, number int64, from, to int) {
	l.rows, l.storedRows, l.numbers = append(l.rows, int32(row)), append(l.storedRows, int32(storedRow)), append(l.numbers, number)
	l.from, l.to = append(l.from, int32(from)), append(l.to, int32(to))
}

// mergeRevisions returns stored, which has every revision of a range of keys,
// updated from current, which has that range's rows with their times as a last field.
func mergeRevisions(op *logical.Snapshot, current, stored *column.Batch) (*column.Batch, error) {
	keyParts, width, validFrom := len(current.Key), len(current.Fields)-1, len(stored.Fields)-2
	times, err := column.Vectors([]*column.Column{stored.Fields[validFrom], stored.Fields[validFrom+1], current.Fields[width]})
	if err != nil {
		return nil, err
	}
	allTimes := column.Concat(column.Timestamp.Type(), append(times, expr.NewTimeVector(op.Now))...)
	list, err := listRevisions(op, current, stored, allTimes)
	if err != nil {
		return nil, err
	}
	merged := column.ChainBatches(
		&column.Batch{Len: stored.Len, Key: stored.Key[:keyParts], Fields: stored.Fields[:width]}, withFields(current, current.Fields[:width]),
	).Take(list.rows)
	retained := (&column.Batch{Len: stored.Len, Fields: stored.Fields[width:validFrom]}).Take(list.storedRows)
	return &column.Batch{
		Len:    merged.Len,
		Key:    slices.Concat(merged.Key, column.Columns(column.OfInts(column.Int, list.numbers...))),
		Fields: slices.Concat(merged.Fields, retained.Fields, column.Columns(allTimes.Take(list.from), allTimes.Take(list.to))),
	}, nil
}

// listRevisions decides each key's revisions. times has the stored valid_from, the stored valid_to, the current times and op.Now.
func listRevisions(op *logical.Snapshot, current, stored *column.Batch, times *column.Vector) (list revisionList, _ error) {
	keys, err := column.Vectors(slices.Concat(current.Key, stored.Key))
	if err != nil {
		return list, err
	}
	var tracked []*column.Vector // of stored, and then of current
	if stored.Len > 0 && current.Len > 0 {
		if tracked, err = column.Vectors(slices.Concat(column.Gather(stored.Fields, op.Tracked), column.Gather(current.Fields, op.Tracked))); err != nil {
			return list, err
		}
	}
	hasTrackedChange := func(storedRow, row int) bool {
		for i := range op.Tracked {
			if !column.Identical(tracked[i], storedRow, tracked[len(op.Tracked)+i], row) {
				return true
			}
		}
		return false
	}
	// A time never precedes the last one of its key, so that revisions do not overlap.
	clampTime := func(index, minIndex int) int {
		if column.Compare(times, index, times, minIndex) < 0 {
			return minIndex
		}
		return index
	}
	keyParts, n := len(current.Key), stored.Len
	storedKey, numbers := keys[keyParts:2*keyParts], keys[2*keyParts].Ints
	starts := column.Runs(storedKey, n)
	groups, rows := column.Align(column.TakeAll(storedKey, starts), keys[:keyParts])
	starts = append(starts, int32(n))
	list = newRevisionList(n + len(groups) - len(starts) + 1) // enough unless a stored key gets a new revision
	for i, group := range groups {
		row, changeTime := int(rows[i]), times.Len-1
		if row >= 0 && !times.IsNull(2*n+row) {
			changeTime = 2*n + row
		}
		if group < 0 {
			list.add(n+row, -1, 1, changeTime, -1)
			continue
		}
		last := int(starts[group+1]) - 1
		for r := int(starts[group]); r < last; r++ {
			list.add(r, r, numbers[r], r, n+r)
		}
		switch isOpen := times.IsNull(n + last); {
		case !isOpen:
			changeTime = clampTime(changeTime, n+last)
			list.add(last, last, numbers[last], last, n+last)
		case row < 0 || hasTrackedChange(last, row):
			changeTime = clampTime(changeTime, last)
			list.add(last, last, numbers[last], last, changeTime)
		default:
			list.add(n+row, last, numbers[last], last, -1)
			continue
		}
		if row >= 0 {
			list.add(n+row, -1, numbers[last]+1, changeTime, -1)
		}
	}
	return list, nil
}
