package workspaces

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"edk/internal/column"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// A Diff is how a stream differs between two versions. It must be closed.
type Diff struct {
	Stream   string
	From, To int // From is 0 before the first version

	session       *session
	fromSession   *session     // nil unless before is in another workspace
	before, after *store.Table // nil where the stream did not exist
}

// Diff compares a stream in two versions. If from is empty, it is the version before to.
func (w *Workspace) Diff(ctx context.Context, stream, from, to string) (*Diff, error) {
	s, after, err := w.openAt(ctx, to)
	if err != nil {
		return nil, err
	}
	before := catalog.NewSnapshot()
	if from != "" || after.Version.Number > 1 {
		before, err = s.snapshot(cmp.Or(from, strconv.Itoa(after.Version.Number-1)))
	}
	var d *Diff
	if err == nil {
		d, err = s.diff(stream, s, before, after)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return d, nil
}

// DiffWorkspace compares a stream in the version from of other with the same stream in the version to of w.
func (w *Workspace) DiffWorkspace(ctx context.Context, stream string, other *Workspace, from, to string) (*Diff, error) {
	s, after, err := w.openAt(ctx, to)
	if err != nil {
		return nil, err
	}
	fromSession, before, err := other.openAt(ctx, from)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	d, err := s.diff(stream, fromSession, before, after)
	if err != nil {
		s.close()
		fromSession.close()
		return nil, err
	}
	d.fromSession = fromSession
	return d, nil
}

// diff compares before, a version of from, with after, a version of s.
func (s *session) diff(name string, from *session, before, after *catalog.Snapshot) (d *Diff, err error) {
	stream, err := s.find(after, name)
	if stream == nil {
		if stream = before.Find(name); stream == nil {
			return nil, err
		}
	}
	d, err = s.diffSnapshots(stream.Name, from, before, after)
	d.Stream = stream.Qualified()
	return d, err
}

// diffSnapshots compares the streams that have a bare name.
func (s *session) diffSnapshots(name string, from *session, before, after *catalog.Snapshot) (d *Diff, err error) {
	d = &Diff{From: before.Version.Number, To: after.Version.Number, session: s}
	if d.before, err = from.openTable(before, name); err == nil {
		d.after, err = s.openTable(after, name)
	}
	return d, err
}

// openTable returns the rows of a stream, or nil if the version has none of that bare name.
func (s *session) openTable(snap *catalog.Snapshot, name string) (*store.Table, error) {
	if stream := snap.Streams[name]; stream != nil {
		return s.store.Table(stream.Rows)
	}
	return nil, nil
}

// Close lets the workspace be collected or deleted again.
func (d *Diff) Close() error {
	if d.fromSession == nil {
		return d.session.close()
	}
	return errors.Join(d.session.close(), d.fromSession.close())
}

// DiffStat counts the rows of a Diff.
type DiffStat struct {
	Stream string `json:"stream"`
	From   int    `json:"from"`
	To     int    `json:"to"`
	Counts
}

// Stat counts the rows that differ.
func (d *Diff) Stat() (DiffStat, error) {
	stat := DiffStat{Stream: d.Stream, From: d.From, To: d.To}
	if !hasComparableKeys(d.before, d.after) {
		stat.Removed, stat.Added = countRows(d.before), countRows(d.after)
		return stat, nil
	}
	for c, err := range d.changes() {
		if err == nil {
			err = d.count(&stat.Counts, c)
		}
		if err != nil {
			return stat, err
		}
	}
	return stat, nil
}

func countRows(t *store.Table) int {
	if t == nil {
		return 0
	}
	return t.Len()
}

func (d *Diff) count(counts *Counts, c column.Change) error {
	// Rows with other fields cannot print the same, so their keys tell all.
	if d.hasSameSchema() || !slices.Equal(column.Names(d.before.Schema().Fields), column.Names(d.after.Schema().Fields)) {
		return counts.Add(c)
	}
	rows, err := d.formatChanges(c)
	counters := map[string]*int{added: &counts.Added, changed: &counts.Changed, removed: &counts.Removed}
	for _, row := range rows {
		*counters[row.Change]++
	}
	return err
}

// hasSameSchema reports whether store.Diff, which skips shared blocks, can compare the two sides.
func (d *Diff) hasSameSchema() bool {
	return d.before != nil && d.after != nil && !d.after.Schema().Plain() && d.before.Schema().Equal(d.after.Schema())
}

// All yields the rows that differ, in key order. Across a change of fields or
// types, a row has changed if it prints differently; if the keys cannot be
// compared, every old row is removed and then every new one added.
func (d *Diff) All() iter.Seq2[RowChange, error] {
	return func(yield func(RowChange, error) bool) {
		for c, err := range d.changes() {
			var rows []RowChange
			if err == nil {
				rows, err = d.formatChanges(c)
			}
			if err != nil {
				yield(RowChange{}, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

func (d *Diff) changes() iter.Seq2[column.Change, error] {
	if d.hasSameSchema() {
		return store.Diff(d.session.job, d.before, d.after)
	}
	return alignTablesByKey(d.session.job, d.before, d.after)
}

func (d *Diff) formatChanges(c column.Change) ([]RowChange, error) {
	before, err := newRowFormatter(d.before, c.Before)
	if err != nil {
		return nil, err
	}
	after, err := newRowFormatter(d.after, c.After)
	if err != nil {
		return nil, err
	}
	was, is := alignRows(before, after)
	rows := make([]RowChange, len(was))
	for i := range rows {
		rows[i] = compareRows(before, int(was[i]), after, int(is[i]))
	}
	return slices.DeleteFunc(rows, func(row RowChange) bool { return row.Change == "" }), nil
}
