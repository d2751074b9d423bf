package build

import (
	"fmt"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
	"edk/source"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// An Edit changes the rows of a source.
type Edit func(b *Build, job *parallel.Job, s *Node, old *store.Table) (tableDiff, error)

// Write applies each of edits to the source with that name, and updates the pipelines.
// The build's project must be the head version's.
func (b *Build) Write(edits map[string]Edit) (*catalog.Draft, error) {
	if err := b.validateStoredTemplate(); err != nil {
		return nil, err
	}
	var edited []*Node
	for _, s := range b.sources {
		if s.task.Action = Reused; edits[s.Name] != nil {
			edited = append(edited, s)
		}
	}
	b.doneCount = len(b.sources) - len(edited)
	b.Schedule(edited, func(job *parallel.Job, s *Node) error {
		old, err := b.Table(s.Rows)
		if err != nil {
			return err
		}
		r, err := edits[s.Name](b, job, s, old)
		if err == nil && r.table != nil {
			s.accept(r, r.action())
		}
		return err
	})
	b.pinPrev()
	b.typePipelines(b.pipelines)
	if err := b.Err(); err != nil {
		return nil, err
	}
	if err := b.RunPipelines(b.pipelines); err != nil {
		return nil, err
	}
	return catalog.NewDraft(b.Head, b.buildSnapshot()), nil
}

// Reset restores a source's base rows, discarding its writes.
func Reset() Edit { return reset }

func reset(b *Build, job *parallel.Job, s *Node, old *store.Table) (tableDiff, error) {
	given, err := b.Table(s.BaseRows)
	if err != nil || !s.HasWrites() {
		return tableDiff{}, err
	}
	r, err := diffTables(job, old, given)
	if err != nil {
		return r, err
	}
	if s.accept(r, r.action()); r.unchanged {
		s.BaseContentID = s.ContentID
	}
	s.ContentID = s.BaseContentID
	return tableDiff{}, nil
}

// Replace sets a source's rows or value.
func Replace(in source.Input) Edit {
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (r tableDiff, err error) {
		err = b.readInput(job, s, in, 0, func(rows column.BatchStream) (err error) {
			r, err = b.putRows(job, old.Ref(), s.Schema, rows)
			return err
		})
		return r, err
	}
}

// Patch inserts or replaces rows by key, or appends those that have only a position.
func Patch(in source.Input) Edit {
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (r tableDiff, err error) {
		if s.Schema.Plain() {
			return r, newPlainValueError(s)
		}
		err = b.readInput(job, s, in, s.NextPosition, func(rows column.BatchStream) (err error) {
			r, err = b.patchRows(job, old, parallel.Map(pairWithExisting(job, old, rows), column.Change.Trim))
			return err
		})
		return r, err
	}
}

// DeleteKeys removes the rows with the given keys, in the syntax of text.ParseKeys.
func DeleteKeys(texts []string) Edit {
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (tableDiff, error) {
		if s.Schema.Plain() {
			return tableDiff{}, newPlainValueError(s)
		}
		keys, err := text.ParseKeys(s.Schema.Key, texts...)
		if err != nil {
			return tableDiff{}, err
		}
		rows, err := old.Seek(job, keys)
		if err != nil {
			return tableDiff{}, err
		}
		if missing := keys[0].Len - rows.Len; missing > 0 {
			found, err := column.Vectors(rows.Key)
			if err != nil {
				return tableDiff{}, err
			}
			first := 0 // both are in key order
			for first < rows.Len && column.CompareRows(keys, first, found, first) == 0 {
				first++
			}
			warning := "no row has the key " + text.Describe(keys, first)
			if missing > 1 {
				warning += fmt.Sprintf(", nor %d more of those to delete", missing-1)
			}
			s.task.Messages = append(s.task.Messages, catalog.Message{Level: "warn", Text: warning})
		}
		return b.patchRows(job, old, parallel.Map(column.NewStream(rows), toDeletion))
	}
}

// DeleteWhere removes the rows that satisfy a condition.
func DeleteWhere(condition string) Edit {
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (tableDiff, error) {
		if s.Schema.Plain() {
			return tableDiff{}, newPlainValueError(s)
		}
		plan, err := pipeline.CompileQuery(pipeline.Query{Stream: s.Name, Where: condition}, b.annotateZones(s, s.Schema), b.project.newQueryEnv())
		if err != nil {
			return tableDiff{}, err
		}
		return b.patchRows(job, old, parallel.Map(plan.Stream(job, pipeline.Tables{s.Name: old}), toDeletion))
	}
}

func toDeletion(rows *column.Batch) (column.Change, error) {
	return column.Change{Before: rows, After: rows.Take(nil)}, nil
}

func newPlainValueError(s *Node) error {
	return diag.Errorf(diag.Pos{}, "%s is a plain value, which has no rows", s.Qualified()).Hintf("set it with stream replace")
}
