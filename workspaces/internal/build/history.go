package build

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// allowsHistoryLoss reports whether s has a stored history that Overwrite names.
func (b *Build) allowsHistoryLoss(s *Node) bool {
	return s.old != nil && s.old.HistorySchema != nil && namesStream(b.Head, s.old, b.Overwrite)
}

// A historyTable is a pipeline's history, and the next one once its plan has stored that.
type historyTable struct {
	column.Table

	build   *Build
	job     *parallel.Job
	schemas *pipeline.HistorySchemas
	stored  *store.Table // nil if the history starts empty
	next    *store.Table
}

// openHistory returns the history that the compiled pipeline s continues, or nil if it has no snapshot stage.
func (b *Build) openHistory(job *parallel.Job, s *Node) (*historyTable, error) {
	schemas := s.plan.HistorySchemas()
	if schemas == nil {
		return nil, nil
	}
	h := &historyTable{Table: column.NewTable(schemas.Input, column.Empty(schemas.Input)), build: b, job: job, schemas: schemas}
	if s.History == (store.Ref{}) {
		return h, nil
	}
	stored, err := b.Table(s.History)
	if err == nil && stored.Schema().Equal(schemas.Input) { // it differs only if it is empty or overwritten
		h.Table, h.stored = stored, stored
	}
	return h, err
}

// addTo adds the history, if h is not nil, to the tables of a run that stores it.
func (h *historyTable) addTo(tables pipeline.Tables) {
	switch {
	case h == nil:
	case h.schemas.IsResult:
		tables[pipeline.HistoryStream] = h.Table
	default:
		tables[pipeline.HistoryStream] = h
	}
}

func (h *historyTable) Replace(rows column.BatchStream) (column.Table, error) {
	var old store.Ref
	if h.stored != nil {
		old = h.stored.Ref()
	}
	r, err := h.build.putRows(h.job, old, h.schemas.Output, rows)
	h.next = r.table
	return h.next, err
}

func (h *historyTable) Patch(change column.Change) (_ column.Table, err error) {
	h.next, err = h.build.Writer.Patch(h.job, h.stored, change)
	return h.next, err
}

// acceptHistory records the history, which may be nil, after the run of s has succeeded.
func (s *Node) acceptHistory(h *historyTable) {
	s.History, s.HistorySchema = store.Ref{}, nil
	if h == nil {
		return
	}
	rowCount := s.RowCount
	if s.History = s.Rows; !h.schemas.IsResult {
		s.History, rowCount = h.next.Ref(), h.next.Len()
	}
	if rowCount > 0 {
		s.HistorySchema = &h.schemas.Output
	}
}

// listProtectedHistories returns the pipelines whose history may not be discarded.
func listProtectedHistories(head *catalog.Snapshot, overwrite []string) []*catalog.Stream {
	return slices.DeleteFunc(head.ListStreams(), func(s *catalog.Stream) bool { return s.HistorySchema == nil || namesStream(head, s, overwrite) })
}

func newHistoryError(s *catalog.Stream, because string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "pipeline %q has a history, and %s", s.Name, because).
		Hintf("to discard it, pass --overwrite %s; to keep a copy first, use workspace clone", diag.QuoteArgument(s.Name))
}

// findRemovedHistories lists the histories that the deploy would discard.
func (b *Build) findRemovedHistories() (found diag.List) {
	isSnapshot := func(stage template.Stage) bool {
		_, ok := stage.(*template.Snapshot)
		return ok
	}
	for _, old := range listProtectedHistories(b.Head, b.Overwrite) {
		switch s := b.nodes[old.Name]; {
		case s == nil || s.Source:
			found.Add(newHistoryError(old, "the template no longer has it"))
		case !slices.ContainsFunc(s.Decl.Pipeline.Stages, isSnapshot):
			found.Add(newHistoryError(old, "it no longer has a snapshot stage"))
		}
	}
	return found
}

// CheckHistoryPromotion fails unless each history of from continues that of to.
func CheckHistoryPromotion(job *parallel.Job, from, to Latest, overwrite []string) error {
	var found diag.List
	for _, old := range listProtectedHistories(to.Snapshot, overwrite) {
		s := from.Find(old.Qualified())
		isKept := s != nil && s.HistorySchema != nil && extendsHistorySchema(*s.HistorySchema, *old.HistorySchema)
		if isKept {
			next, err := from.Store.Table(s.History)
			if err != nil {
				return err
			}
			stored, err := to.Store.Table(old.History)
			if err != nil {
				return err
			}
			if isKept, err = containsRevisions(job, next, catalog.Cast(stored, next.Schema())); err != nil {
				return err
			}
		}
		if !isKept {
			found.Add(newHistoryError(old, fmt.Sprintf("promoting would discard revisions from the workspace %q", to.Name)))
		}
	}
	return found.Err()
}

// extendsHistorySchema reports whether schema has the key of old, and each of its fields with the same type or a wider one.
func extendsHistorySchema(schema, old column.Schema) bool {
	for i, index := range column.MatchFields(old.Fields, schema.Fields) {
		if index < 0 {
			return false
		}
		if wide, ok := column.Unify(schema.Fields[index].Type, old.Fields[i].Type); !ok || !wide.Equal(schema.Fields[index].Type) {
			return false
		}
	}
	return slices.EqualFunc(schema.Key, old.Key, column.Field.Equal)
}

// containsRevisions reports whether next has each closed revision of old unchanged, and each open one with the same valid_from.
func containsRevisions(job *parallel.Job, next, old column.Table) (bool, error) {
	for change, err := range parallel.RunOrdered(job, parallel.Map(pairWithExisting(job, next, old.Scan()), column.Change.Trim)) {
		if err != nil || change.Before.Len != change.After.Len {
			return false, err
		}
		validFrom := len(change.After.Fields) - 2
		times, err := column.Vectors([]*column.Column{change.Before.Fields[validFrom], change.After.Fields[validFrom], change.After.Fields[validFrom+1]})
		if err != nil {
			return false, err
		}
		for row := range change.After.Len {
			if !times[2].IsNull(row) || !column.Identical(times[0], row, times[1], row) {
				return false, nil
			}
		}
	}
	return true, nil
}
