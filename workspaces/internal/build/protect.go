package build

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// This file keeps accumulated rows, which may exist nowhere else, from being discarded without --overwrite.

func listAccumulatedSources(head *catalog.Snapshot, overwrite []string) []*catalog.Stream {
	return slices.DeleteFunc(head.ListStreams(), func(s *catalog.Stream) bool {
		return s.LineageID == "" || s.RowCount == 0 || namesStream(head, s, overwrite)
	})
}

// findRemovedSources lists the accumulated rows whose source the template no longer has.
func (b *Build) findRemovedSources() (found diag.List) {
	for _, old := range listAccumulatedSources(b.Head, b.Overwrite) {
		if s := b.nodes[old.Name]; s == nil || !s.Source {
			found.Add(newDiscardError(old, "accumulated", "the template no longer has it"))
		}
	}
	return found
}

// checkReload fails if base, which was read from scratch, lacks rows that source s has accumulated. A row
// whose values differ counts only if its input may be missing, since otherwise that was corrected.
func (b *Build) checkReload(job *parallel.Job, s *Node, base tableDiff) error {
	if s.old == nil || s.old.LineageID == "" || s.isContinued || base.unchanged || namesStream(b.Head, s.old, b.Overwrite) {
		return nil
	}
	old, err := b.Table(s.old.BaseRows)
	if err != nil {
		return err
	}
	isDropped, isInputMissing := old.Len() > base.table.Len(), s.hasMissingFiles || !s.Decl.Source.Accumulates()
	if !isDropped && (isInputMissing || !old.Schema().Positional) {
		hasRemoved, hasChanged, err := compareRows(job, old, base.table)
		if err != nil {
			return err
		}
		isDropped = hasRemoved || hasChanged && isInputMissing
	}
	if isDropped {
		failure := newDiscardError(s.old, "accumulated", "reading it from scratch would drop some")
		failure.Pos = s.Decl.Source.Name.Pos
		return failure
	}
	return nil
}

var errRowRemoved = errors.New("a row was removed")

// compareRows reports whether next lacks a key of old and, if not, whether it lacks a value of old.
func compareRows(job *parallel.Job, old, next *store.Table) (hasRemoved, hasChanged bool, err error) {
	schema := next.Schema()
	if old.Len() == 0 || old.Schema().Positional != schema.Positional || !catalog.HasSameKeyTypes(old.Schema(), schema) || next.Len() < old.Len() {
		return old.Len() > 0, false, nil
	}
	// Only the old fields are compared, in the new types.
	common := column.Schema{Key: schema.Key}
	for i, index := range column.MatchFields(old.Schema().Fields, schema.Fields) {
		if index >= 0 {
			if t, ok := column.Unify(schema.Fields[index].Type, old.Schema().Fields[i].Type); ok && t.Equal(schema.Fields[index].Type) {
				common.Fields = append(common.Fields, schema.Fields[index])
			}
		}
	}
	hasChanged = len(common.Fields) < len(old.Schema().Fields)
	err = parallel.Each(job, pairWithExisting(job, catalog.Cast(next, common), catalog.Cast(old, common).Scan()), func(c column.Change) (err error) {
		if c.Before.Len < c.After.Len {
			return errRowRemoved
		}
		if !hasChanged {
			c, err = c.Trim()
			hasChanged = err == nil && !c.Empty()
		}
		return err
	})
	if errors.Is(err, errRowRemoved) {
		return true, hasChanged, nil
	}
	return false, hasChanged, err
}

// promotedBaseRecord is promotedRecord for accumulated rows.
const promotedBaseRecord = "promoted-base/"

// checkAccumulatedPromotion is CheckPromotion for accumulated rows.
func checkAccumulatedPromotion(job *parallel.Job, from, to Latest, overwrite []string) (records []store.Record, found diag.List) {
	mark := func(s *catalog.Stream) []byte { return []byte(from.Name + "/" + s.BaseContentID) }
	for _, old := range listAccumulatedSources(to.Snapshot, overwrite) {
		promoted, err := to.Store.Record(promotedBaseRecord + old.Name)
		s := from.Find(old.Qualified())
		isKept := s != nil && s.LineageID == old.LineageID && bytes.Equal(promoted, mark(old))
		if err == nil && !isKept && s != nil {
			isKept, err = containsAccumulated(job, from.Store, s, to.Store, old)
		}
		if found.Add(err); err == nil && !isKept {
			found.Add(newDiscardError(old, "accumulated", fmt.Sprintf("promoting would discard some from the workspace %q", to.Name)))
		}
	}
	for _, s := range from.ListStreams() {
		if s.LineageID != "" {
			records = append(records, store.Record{Key: promotedBaseRecord + s.Name, Value: mark(s)})
		}
	}
	return records, found
}

// containsAccumulated reports whether the base rows of s have every key of those of old, with the same values
// or later ones. They are later if an earlier version of s, such as that of a clone, had the rows of old.
func containsAccumulated(job *parallel.Job, from *store.Store, s *catalog.Stream, to *store.Store, old *catalog.Stream) (bool, error) {
	if s.BaseContentID == old.BaseContentID {
		return true, nil
	}
	incoming, err := from.Table(s.BaseRows)
	if err != nil {
		return false, err
	}
	accumulated, err := to.Table(old.BaseRows)
	if err != nil {
		return false, err
	}
	hasRemoved, hasChanged, err := compareRows(job, accumulated, incoming)
	if err != nil || hasRemoved || !hasChanged {
		return !hasRemoved, err
	}
	versions, err := from.Versions()
	for _, v := range slices.Backward(versions) {
		snapshot, err := catalog.ReadSnapshot(from, v)
		if err != nil {
			return false, err
		}
		if earlier := snapshot.Streams[s.Name]; earlier != nil && earlier.BaseContentID == old.BaseContentID && earlier.LineageID == s.LineageID {
			return true, nil
		}
	}
	return false, err
}
