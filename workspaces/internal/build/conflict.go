package build

import (
	"bytes"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// CheckOverwrite rejects any of names that is neither a source of head nor a pipeline with a history, unless head has no sources.
func CheckOverwrite(head *catalog.Snapshot, names []string) error {
	var sources []string
	for _, s := range head.ListStreams() {
		if s.Source || s.HistorySchema != nil {
			sources = append(sources, s.Name)
		}
	}
	for _, name := range names {
		if s := head.Find(name); len(sources) > 0 && (s == nil || !slices.Contains(sources, s.Name)) {
			return diag.Errorf(diag.Pos{}, "--overwrite %s: the workspace has no such source", name).Suggest(name, sources)
		}
	}
	return nil
}

// checkReloadNames rejects any of Options.Reload that is not a source of the template.
func (b *Build) checkReloadNames() error {
	for _, name := range b.Reload {
		ref, err := b.project.Resolve(template.Name{Text: name})
		if err != nil || ref.Source == nil || ref.Prev || ref.Source.RejectsOf != nil {
			var names []string
			for _, s := range b.sources {
				names = append(names, s.Name)
			}
			return diag.Errorf(diag.Pos{}, "--reload %s: the template declares no such source", name).Suggest(name, names)
		}
	}
	return nil
}

// listProtectedSources returns the sources whose written rows may not be discarded.
func listProtectedSources(head *catalog.Snapshot, overwrite []string) []*catalog.Stream {
	return slices.DeleteFunc(head.ListStreams(), func(s *catalog.Stream) bool { return !s.HasWrites() || namesStream(head, s, overwrite) })
}

// namesStream reports whether names has s, a stream of head.
func namesStream(head *catalog.Snapshot, s *catalog.Stream, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return head.Find(name) == s })
}

// writesCancelOut reports whether the rows of source s equal its base rows.
func writesCancelOut(job *parallel.Job, in *store.Store, s *catalog.Stream) bool {
	return catalog.EqualRows(job, in.Table, s.BaseRows, s.Rows)
}

func newConflictError(s *catalog.Stream, because string) *diag.Error {
	return newDiscardError(s, "written", because)
}

// newDiscardError refuses to discard rows of s, which kind describes.
func newDiscardError(s *catalog.Stream, kind, because string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "source %q has %s rows, and %s", s.Name, kind, because).
		Hintf("to discard them, pass --overwrite %s; to keep a copy first, use stream get", diag.QuoteArgument(s.Name))
}

// findConflicts lists the written and accumulated rows that the deploy would discard.
func (b *Build) findConflicts() diag.List {
	found := b.findRemovedSources()
	for _, old := range listProtectedSources(b.Head, b.Overwrite) {
		s := b.nodes[old.Name]
		switch gone := s == nil || !s.Source; {
		case !gone && s.conflict == "", writesCancelOut(b.job, b.Store, old):
		case gone:
			found.Add(newConflictError(old, "the template no longer has it"))
		default:
			found.Add(newConflictError(old, string(s.conflict)))
		}
	}
	return found
}

// A Latest is a workspace and its latest version.
type Latest struct {
	*catalog.Snapshot

	Name  string
	Store *store.Store
}

// promotedRecord, followed by a source's name, is the key of the record that holds the workspace from
// which all its written rows were promoted, and their content id at that time.
const promotedRecord = "promoted/"

// CheckPromotion fails if replacing the version of to with that of from would undo a write
// or drop accumulated rows. It returns the records to commit with the version.
func CheckPromotion(job *parallel.Job, from, to Latest, overwrite []string) (records []store.Record, err error) {
	records, found := checkAccumulatedPromotion(job, from, to, overwrite)
	mark := func(s *catalog.Stream) []byte { return []byte(from.Name + "/" + s.ContentID) }
	own := map[string]bool{} // the sources that were written to in the target
	for _, old := range listProtectedSources(to.Snapshot, overwrite) {
		promoted, err := to.Store.Record(promotedRecord + old.Name)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(promoted, mark(old)) || writesCancelOut(job, to.Store, old) {
			continue
		}
		own[old.Name] = true
		s := from.Find(old.Qualified())
		kept := s != nil && extendsSchema(s.Schema, old.Schema)
		if kept && s.ContentID != old.ContentID {
			if kept, err = containsWrites(job, from.Store, s, to.Store, old); err != nil {
				return nil, err
			}
		}
		if !kept {
			found.Add(newConflictError(old, fmt.Sprintf("promoting would discard them from the workspace %q", to.Name)))
		}
	}
	for _, s := range from.ListStreams() {
		if s.HasWrites() && !own[s.Name] {
			records = append(records, store.Record{Key: promotedRecord + s.Name, Value: mark(s)})
		}
	}
	return records, found.Err()
}

// extendsSchema reports whether schema has the key types of old, and each of its fields with the same type.
func extendsSchema(schema, old column.Schema) bool {
	for i, index := range catalog.NewCaster(schema, old).Indexes {
		if index < 0 || !schema.Fields[index].Equal(old.Fields[i]) {
			return false
		}
	}
	return schema.Positional == old.Positional && slices.EqualFunc(schema.Key, old.Key, column.Field.Equal)
}

// containsWrites reports whether s has every row that was written to old, and none that was deleted from it.
func containsWrites(job *parallel.Job, from *store.Store, s *catalog.Stream, to *store.Store, old *catalog.Stream) (bool, error) {
	incoming, err := from.Table(s.Rows)
	if err != nil {
		return false, err
	}
	written, err := to.Table(old.Rows)
	if err != nil {
		return false, err
	}
	given, err := to.Table(old.BaseRows)
	if err != nil {
		return false, err
	}
	projected := catalog.Cast(incoming, old.Schema)
	for write, err := range store.Diff(job, given, written) {
		if err != nil {
			return false, err
		}
		for _, keys := range []*column.Batch{write.Before, write.After} {
			if same, err := equalAtKeys(job, written, projected, keys); err != nil || !same {
				return false, err
			}
		}
	}
	return true, nil
}

// equalAtKeys reports whether two tables have the same rows under the keys of a batch.
func equalAtKeys(job *parallel.Job, a, b column.Table, keys *column.Batch) (same bool, err error) {
	var c column.Change
	if c.Before, err = seekKeys(job, a, keys); err != nil {
		return false, err
	}
	if c.After, err = seekKeys(job, b, keys); err != nil {
		return false, err
	}
	c, err = c.Trim()
	return err == nil && c.Empty(), err
}
