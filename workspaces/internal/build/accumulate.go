package build

import (
	"slices"
	"sync"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
	"edk/source"
	"edk/store"
)

// An accumulator applies one load to the base rows of an incremental source.
//
// It works on upserts: batches with two columns after the fields. The first says
// whether the row deletes its key. The second is its position or, in the undo log, its order.
type accumulator struct {
	*Build

	job    *parallel.Job
	node   *Node
	keying pipeline.Keying
	rows   source.Rows

	table     *store.Table // the rows so far; nil before a first load
	diff      tableDiff    // of the last step that changed table
	stepCount int          // of such steps

	mutex   sync.Mutex
	undoLog *column.Batch // nil if it is empty
}

// accumulateRows adds rows to the base rows of s, or upserts them.
func (b *Build) accumulateRows(job *parallel.Job, s *Node, previous source.Previous, keying pipeline.Keying, rows source.Rows) (r tableDiff, err error) {
	a := &accumulator{Build: b, job: job, node: s, keying: keying, rows: rows}
	if a.keying.ExtraWidth = 2; rows.IsDelta || s.Decl.Source.KeepsLastDuplicate() {
		a.keying.OnDuplicate = "last"
	}
	fields := rows.Fields
	if previous.Rows != nil {
		if a.table, err = b.Table(s.BaseRows); err != nil {
			return r, err
		}
		if err := a.revokeTails(); err != nil {
			return r, err
		}
		if fields, err = a.unifyFields(); err != nil {
			return r, err
		}
	}
	key, err := pipeline.CompileKey(a.keying, fields)
	if err != nil {
		return r, err
	}
	if a.table != nil {
		if err := a.migrateRows(key, previous.IsRedefined); err != nil {
			return r, err
		}
		if a.keying.First, err = b.findNextPosition(job, s, a.table); err != nil {
			return r, err
		}
	}
	if err := a.applyRows(key); err != nil {
		return r, err
	}
	if err := a.saveLogs(previous); err != nil {
		return r, err
	}
	return a.computeDiff()
}

// recordStep continues from r, a change to a.table.
func (a *accumulator) recordStep(r tableDiff) {
	if a.table = r.table; !r.unchanged {
		a.diff = r
		a.stepCount++
	}
}

// computeDiff returns the net change of all steps.
func (a *accumulator) computeDiff() (tableDiff, error) {
	switch {
	case a.stepCount == 0:
		return tableDiff{table: a.table, unchanged: true}, nil
	case a.stepCount == 1:
		return a.diff, nil
	case a.node.BaseRows == store.Ref{}:
		return tableDiff{table: a.table}, nil
	}
	old, err := a.Table(a.node.BaseRows)
	if err != nil {
		return tableDiff{}, err
	}
	return diffTables(a.job, old, a.table)
}

// findNextPosition returns the position of the first row to append to table, the base rows of s.
func (b *Build) findNextPosition(job *parallel.Job, s *Node, table *store.Table) (int64, error) {
	switch {
	case s.HasWrites():
		return s.NextPosition, nil
	case table.Len() == 0 || !table.Schema().Positional:
		return 0, nil
	}
	last, err := column.Collect(job, table.Schema(), table.ScanFrom(table.Len()-1))
	if err != nil {
		return 0, err
	}
	position, err := last.Key[0].Vector()
	if err != nil {
		return 0, err
	}
	return position.Ints[0] + 1, nil
}

// applyRows applies the loaded rows to a.table, which has the schema of key.
func (a *accumulator) applyRows(key pipeline.CompiledKey) error {
	convert, err := source.NewConverter(a.node.Decl.Source, a.rows.Fields, key.Schema.Fields)
	if err != nil {
		return err
	}
	toUpserts := func(b *column.Batch) (*column.Batch, error) {
		b = convert(b)
		switch {
		case a.rows.IsDelta:
		case key.DeleteWhen != nil:
			isDeleted, err := key.EvaluateDeleteWhen(a.job, b)
			if err != nil {
				return nil, err
			}
			b.Fields = append(b.Fields, isDeleted.Column())
		default:
			b.Fields = append(b.Fields, repeatInt(column.Bool, 0, b.Len))
		}
		b.Fields = append(b.Fields, b.Key[0])
		return b, nil
	}
	tails, err := a.newTailTracker(key, toUpserts)
	if err != nil {
		return err
	}
	var r tableDiff
	err = pipeline.Key(a.job, a.keying, key.Schema.Fields, parallel.Map(a.rows.Batches, toUpserts), func(_ column.Schema, upserts column.BatchStream) (err error) {
		tails.reset()
		upserts = a.node.trackPositions(key.Schema, upserts)
		if a.table == nil {
			r, err = a.putRows(a.job, a.node.BaseRows, key.Schema, parallel.Map(upserts, func(b *column.Batch) (*column.Batch, error) {
				if err := tails.observe(b); err != nil {
					return nil, err
				}
				return selectUpserted(b)
			}))
			return err
		}
		r, err = a.patchRows(a.job, a.table, parallel.Map(pairWithExisting(a.job, a.table, upserts), func(c column.Change) (_ column.Change, err error) {
			if c, err = resolveDuplicates(c, a.keying.OnDuplicate, a.newDuplicateError); err != nil {
				return c, err
			}
			if err := tails.observe(c.After); err != nil {
				return c, err
			}
			return toChange(c)
		}))
		return err
	})
	if err != nil {
		return err
	}
	a.recordStep(r)
	return tails.apply()
}

// applyUpserts applies a batch of upserts with unique, sorted keys.
func (a *accumulator) applyUpserts(upserts *column.Batch) error {
	r, err := a.patchRows(a.job, a.table, parallel.Map(pairWithExisting(a.job, a.table, column.NewStream(upserts)), toChange))
	if err == nil {
		a.recordStep(r)
	}
	return err
}

// toChange converts c, which pairs upserts with the rows that have their keys, to the change that they make.
func toChange(c column.Change) (_ column.Change, err error) {
	if c.After, err = selectUpserted(c.After); err != nil {
		return c, err
	}
	return c.Trim()
}

// selectUpserted returns the rows of upserts that do not delete their key, without the extra columns.
func selectUpserted(upserts *column.Batch) (*column.Batch, error) {
	width := len(upserts.Fields) - 2
	rows := &column.Batch{Len: upserts.Len, Key: upserts.Key, Fields: upserts.Fields[:width:width]}
	isDeleted, err := upserts.Fields[width].Vector()
	if err != nil || !slices.Contains(isDeleted.Ints, 1) {
		return rows, err
	}
	return selectRows(rows, func(row int) bool { return !isDeleted.True(row) }), nil
}

func selectRows(b *column.Batch, isSelected func(row int) bool) *column.Batch {
	return b.Take(slices.DeleteFunc(column.RowRange(0, b.Len), func(row int32) bool { return !isSelected(int(row)) }))
}

// repeatInt returns a column of count copies of a value that Vector.Ints holds.
func repeatInt(kind column.Kind, value int64, count int) *column.Column {
	return column.OfInts(kind, value).Repeat(0, count).Column()
}

// resolveDuplicates decides between new rows and the old ones with their keys, as the option
// on_duplicate, given as keep, says. newError describes a new row whose key is repeated.
func resolveDuplicates(c column.Change, keep string, newError func(row *column.Batch) error) (column.Change, error) {
	if c.Before.Len == 0 || keep == "last" {
		return c, nil
	}
	inOld, inNew, err := c.Align()
	if err != nil {
		return c, err
	}
	var added []int32
	for i, row := range inNew {
		if inOld[i] < 0 {
			added = append(added, row)
		} else if keep != "first" {
			return c, newError(c.After.Take([]int32{row}))
		}
	}
	return column.Change{Before: c.Before.Take(nil), After: c.After.Take(added)}, nil
}

func (a *accumulator) newDuplicateError(upsert *column.Batch) error {
	values, err := column.Vectors(slices.Concat(upsert.Key, upsert.Fields[len(upsert.Fields)-1:]))
	if err != nil {
		return err
	}
	key, position := values[:len(upsert.Key)], values[len(upsert.Key)].Ints[0]
	return diag.Errorf(diag.Pos{}, "key %s, at %s, is already among the loaded rows", text.Describe(key, 0), a.rows.Locate(position)).
		Hintf("to replace the loaded row, write mode: merge; to keep it, on_duplicate: first")
}
