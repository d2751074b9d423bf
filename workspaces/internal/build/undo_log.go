package build

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline"
	"edk/source"
	"edk/store"
)

// The undo log lets a load revoke a tail: an unterminated last line, whose file has since grown. For each key
// that a tail wrote last, it has upserts sorted by order: the state before any tail, with order 0, and then the tails.

func getOrders(upserts *column.Batch) ([]int64, error) {
	orders, err := upserts.Fields[len(upserts.Fields)-1].Vector()
	if err != nil {
		return nil, err
	}
	return orders.Ints, nil
}

// withExtraColumns returns the first width fields of b as upserts.
func withExtraColumns(b *column.Batch, width int, isDeleted, orders *column.Column) *column.Batch {
	return &column.Batch{Len: b.Len, Key: b.Key, Fields: append(b.Fields[:width:width], isDeleted, orders)}
}

// sortUndoLog concatenates parts, ignoring nil, and sorts them by key and order. It returns nil for no rows.
func (a *accumulator) sortUndoLog(parts ...*column.Batch) (*column.Batch, error) {
	if parts = slices.DeleteFunc(parts, func(b *column.Batch) bool { return b == nil || b.Len == 0 }); len(parts) == 0 {
		return nil, nil
	}
	log := column.ChainBatches(parts...)
	by, err := column.Vectors(slices.Concat(log.Key, log.Fields[len(log.Fields)-1:]))
	if err != nil {
		return nil, err
	}
	log, _, err = log.Take(column.SortIndices(by, nil, log.Len, a.job.Threads)).Load()
	return log, err
}

// groupByKey returns the rows of a sorted log that have each key.
func groupByKey(log *column.Batch) (groups [][]int32, err error) {
	keys, err := column.Vectors(log.Key)
	if err != nil {
		return nil, err
	}
	starts := append(column.Runs(keys, log.Len), int32(log.Len))
	for i, start := range starts[:len(starts)-1] {
		groups = append(groups, column.RowRange(int(start), int(starts[i+1])))
	}
	return groups, nil
}

// revokeTails reads the undo log, and undoes the tails of the files that have grown.
func (a *accumulator) revokeTails() error {
	if a.node.old.UndoLog == (store.Ref{}) {
		return nil
	}
	table, err := a.Table(a.node.old.UndoLog)
	if err != nil {
		return err
	}
	stored, err := column.Collect(a.job, table.Schema(), table.Scan())
	if err != nil {
		return err
	}
	keyWidth := len(stored.Key) - 1
	log := &column.Batch{Len: stored.Len, Key: stored.Key[:keyWidth], Fields: slices.Concat(stored.Fields, stored.Key[keyWidth:])}
	orders, err := getOrders(log)
	if err != nil {
		return err
	}
	groups, err := groupByKey(log)
	if err != nil {
		return err
	}
	var restored, kept []int32
	for _, group := range groups {
		last := group[len(group)-1]
		group = slices.DeleteFunc(group, func(row int32) bool { return a.rows.Files.RevokedTails[orders[row]] })
		if group[len(group)-1] != last {
			restored = append(restored, group[len(group)-1])
		}
		if len(group) > 1 {
			kept = append(kept, group...)
		}
	}
	if len(kept) > 0 {
		a.undoLog = log.Take(kept)
	}
	return a.applyUpserts(log.Take(restored))
}

// saveLogs stores the file log and the undo log.
func (a *accumulator) saveLogs(previous source.Previous) (err error) {
	s := a.node
	put := func(old store.Ref, schema column.Schema, rows *column.Batch) (store.Ref, error) {
		r, err := a.putRows(a.job, old, schema, column.Rechunk(a.job, column.NewStream(rows)))
		if err != nil {
			return old, err
		}
		return r.table.Ref(), nil
	}
	if log := a.rows.Files.Log; log != nil {
		s.FileLog, err = put(s.FileLog, source.FileLogSchema(), log)
	} else if previous.Rows == nil {
		s.FileLog = store.Ref{}
	}
	if a.undoLog == nil || err != nil {
		s.UndoLog = store.Ref{}
		return err
	}
	schema, log := a.table.Schema(), a.undoLog
	width := len(log.Fields) - 1
	logSchema := column.Schema{Fields: slices.Concat(schema.Fields, []column.Field{{Name: "\x00deleted", Type: column.Bool.Type()}})}
	for _, t := range append(column.Types(schema.Key), column.Int.Type()) {
		logSchema.Key = append(logSchema.Key, column.Field{Type: t})
	}
	s.UndoLog, err = put(s.UndoLog, logSchema, &column.Batch{Len: log.Len, Key: slices.Concat(log.Key, log.Fields[width:]), Fields: log.Fields[:width]})
	return err
}

// A tailTracker adds the tails of a load to the undo log, and removes those that a later row has overwritten.
type tailTracker struct {
	*accumulator

	// pending is the undo log together with the tails that are not among the loaded rows, or nil.
	pending      *column.Batch
	isSuperseded column.Bitmap // by row of pending
	firstOrder   int64         // the lowest of those tails
	observed     []*column.Batch
}

func (a *accumulator) newTailTracker(key pipeline.CompiledKey, toUpserts func(*column.Batch) (*column.Batch, error)) (_ *tailTracker, err error) {
	t := &tailTracker{accumulator: a, pending: a.undoLog, firstOrder: -1}
	if len(a.rows.Files.Tails) == 0 {
		return t, nil
	}
	tails, err := toUpserts(column.ChainBatches(a.rows.Files.Tails...))
	if err != nil {
		return nil, err
	}
	if tails, err = a.evaluateKeys(key, tails); err != nil {
		return nil, err
	}
	tails, orders, err := t.withOrders(tails)
	if err != nil {
		return nil, err
	}
	t.firstOrder = orders[0]
	t.pending, err = a.sortUndoLog(a.undoLog, tails)
	return t, err
}

// evaluateKeys replaces the positions that are the key of b by its rows' keys.
func (a *accumulator) evaluateKeys(key pipeline.CompiledKey, b *column.Batch) (*column.Batch, error) {
	parts, err := key.EvaluateKey(a.job, b)
	return &column.Batch{Len: b.Len, Key: column.Columns(parts...), Fields: b.Fields}, err
}

// withOrders replaces the position of each of upserts by its order.
func (t *tailTracker) withOrders(upserts *column.Batch) (_ *column.Batch, orders []int64, err error) {
	positions, err := getOrders(upserts)
	orders = make([]int64, len(positions))
	for i, position := range positions {
		orders[i] = t.rows.GetOrder(position)
	}
	width := len(upserts.Fields) - 2
	return withExtraColumns(upserts, width, upserts.Fields[width], column.OfInts(column.Int, orders...).Column()), orders, err
}

func (t *tailTracker) reset() { t.isSuperseded, t.observed = nil, nil }

// observe is called, from any goroutine, with each batch of loaded upserts that is applied.
func (t *tailTracker) observe(upserts *column.Batch) error {
	if upserts.Len == 0 || t.pending == nil && t.rows.Files.Log == nil {
		return nil
	}
	upserts, orders, err := t.withOrders(upserts)
	if err != nil {
		return err
	}
	tails := selectRows(upserts, func(row int) bool { return orders[row]%2 == 1 })
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if tails.Len > 0 {
		if tails, _, err = tails.Load(); err != nil {
			return err
		}
		t.observed = append(t.observed, tails)
	}
	if t.pending == nil {
		return nil
	}
	keys, err := column.Vectors(slices.Concat(upserts.Key, t.pending.Key, t.pending.Fields[len(t.pending.Fields)-1:]))
	if err != nil {
		return err
	}
	width := len(upserts.Key)
	for i, row := range column.Merge(keys[:width], keys[width:2*width]) {
		if row >= 0 && (orders[row] == 0 || orders[row] > keys[2*width].Ints[i]) {
			t.isSuperseded.Set(i)
		}
	}
	return nil
}

// apply applies the pending tails, and sets the undo log.
func (t *tailTracker) apply() error {
	var parts []*column.Batch
	for _, tails := range t.observed { // no row had their keys
		parts = append(parts, tails, toAbsent(tails))
	}
	if t.pending != nil {
		log := selectRows(t.pending, func(row int) bool { return !t.isSuperseded.Has(row) })
		originals, err := t.applyPending(log)
		if err != nil {
			return err
		}
		parts = append(parts, log, originals)
	}
	log, err := t.sortUndoLog(parts...)
	t.undoLog = log
	return err
}

// applyPending applies the last tail of each key of log, if it is new. It returns the upserts of order 0 that log lacks.
func (t *tailTracker) applyPending(log *column.Batch) (originals *column.Batch, err error) {
	if t.firstOrder < 0 || log.Len == 0 {
		return nil, nil
	}
	orders, err := getOrders(log)
	if err != nil {
		return nil, err
	}
	groups, err := groupByKey(log)
	if err != nil {
		return nil, err
	}
	var winners, withoutOriginal []int32
	for _, group := range groups {
		if last := group[len(group)-1]; orders[last] >= t.firstOrder {
			winners = append(winners, last)
		}
		if orders[group[0]] != 0 {
			withoutOriginal = append(withoutOriginal, group[0])
		}
	}
	absent := toAbsent(log.Take(withoutOriginal))
	existing, err := seekKeys(t.job, t.table, absent)
	if err != nil {
		return nil, err
	}
	existing = withExtraColumns(existing, len(existing.Fields), repeatInt(column.Bool, 0, existing.Len), repeatInt(column.Int, 0, existing.Len))
	if originals, err = unionRows(column.Change{Before: absent, After: existing}); err != nil {
		return nil, err
	}
	return originals, t.applyUpserts(log.Take(winners))
}

// toAbsent returns upserts of order 0 that delete the keys of tails.
func toAbsent(tails *column.Batch) *column.Batch {
	return withExtraColumns(tails, len(tails.Fields)-2, repeatInt(column.Bool, 1, tails.Len), repeatInt(column.Int, 0, tails.Len))
}
