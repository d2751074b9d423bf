package build

import (
	"errors"

	"edk/internal/column"
	"edk/source/sink"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// hashContent identifies what a sink writes for a view.
func hashContent(view catalog.View, s *template.Sink) string {
	return catalog.Hash([]byte(view.ContentID), []byte(s.Definition()))
}

// diffSinceDelivery returns the change from the rows that record describes to rows. It returns nil if the
// change is large, or if the workspace no longer has those rows.
func (w SinkWriter) diffSinceDelivery(record sinkRecord, s *template.Sink, rows column.Table) (*sink.Change, error) {
	delivered, err := w.openDelivered(record, s)
	if err != nil {
		return nil, err
	}
	old, isOldStored := delivered.(*store.Table)
	current, isStored := rows.(*store.Table)
	if !isOldStored || !isStored {
		return nil, nil
	}
	diff, err := diffTables(w.Job, old, current)
	if diff.unchanged {
		diff.change = &column.Change{Before: column.Empty(old.Schema()), After: column.Empty(old.Schema())}
	}
	if err != nil || diff.change == nil {
		return nil, err
	}
	return &sink.Change{Change: *diff.change, LastRowCount: old.Len()}, nil
}

// openDelivered returns the rows that record describes, or nil. The previous
// version usually has them, even if gc has dropped the one that was delivered.
func (w SinkWriter) openDelivered(record sinkRecord, s *template.Sink) (column.Table, error) {
	findView := func(snap *catalog.Snapshot) (catalog.View, bool) {
		view, err := w.Project.resolveSinkInput(snap, s)
		return view, err == nil && hashContent(view, s) == record.Content
	}
	if view, ok := findView(w.Head); ok {
		return view.Open(w.Store.Table)
	}
	version, err := w.Store.Version(record.Version)
	if errors.Is(err, store.ErrNoVersion) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	snap, err := catalog.ReadSnapshot(w.Store, version)
	if err != nil {
		return nil, err
	}
	if view, ok := findView(snap); ok {
		return view.Open(w.Store.Table)
	}
	return nil, nil
}
