package build

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/source"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// The fields of a stream of rejects, by index.
const (
	rejectFile = iota
	rejectLine
	rejectReason
)

// newKeyCheck returns the check that rejects the rows whose key is null or cannot be computed.
func (p *Project) newKeyCheck(job *parallel.Job, decl *template.Source) source.RowCheck {
	return func(fields []column.Field) func(*column.Batch) error {
		key, err := pipeline.CompileKey(p.NewKeying(decl, func(int64) string { return "this row" }), fields)
		if err != nil || decl.Key == nil { // keying the rows reports err
			return nil
		}
		return func(rows *column.Batch) error {
			parts, err := key.EvaluateKey(job, rows)
			if positioned, ok := errors.AsType[*diag.Error](err); ok {
				return positioned.Err
			}
			if i := slices.IndexFunc(parts, func(part *column.Vector) bool { return countNulls(part) > 0 }); i >= 0 {
				return fmt.Errorf("key %s is null", key.Exprs[i].Source.Text)
			}
			return err
		}
	}
}

// A rejectsDiff is the change that a read of a source makes to the base rows of its stream of rejects.
type rejectsDiff struct {
	tableDiff

	isContinued bool // the earlier rows are kept
}

// storeRejects stores the rows that the read of source s has rejected. If isContinued, they follow the stored ones.
func (b *Build) storeRejects(job *parallel.Job, s *Node, rows source.Rows, isContinued bool) error {
	node := b.nodes[s.Decl.Source.Rejects.Stream.Text]
	if node == nil || node.Decl.Source == nil || node.Decl.Source.RejectsOf != s.Decl.Source { // the repeated name has been reported
		return nil
	}
	decl, r := node.Decl.Source, &rejectsDiff{}
	keying := b.project.NewKeying(decl, nil)
	schema, err := b.project.BuildDeclaredSchema(decl, nil)
	if err != nil {
		return err
	}
	var old *store.Table
	if r.isContinued = isContinued && node.old != nil && node.old.Schema.Equal(schema); r.isContinued {
		if old, err = b.Table(node.BaseRows); err != nil {
			return err
		}
		if keying.First, err = b.findNextPosition(job, node, old); err != nil {
			return err
		}
	}
	s.rejects = r
	return pipeline.Key(job, keying, schema.Fields, rows.ListRejects(), func(_ column.Schema, rejected column.BatchStream) (err error) {
		if rejected = node.trackPositions(schema, rejected); !r.isContinued {
			r.tableDiff, err = b.putRows(job, node.BaseRows, schema, rejected)
			return err
		}
		added := parallel.Map(pairWithExisting(job, old, rejected), func(c column.Change) (column.Change, error) { return resolveDuplicates(c, "first", nil) })
		r.tableDiff, err = b.patchRows(job, old, func(yield func(parallel.Task[column.Change]) bool) {
			for _, changes := range []iter.Seq[parallel.Task[column.Change]]{deleteRejects(old, rows.Files.ReloadedFiles), added} {
				for change := range changes {
					if !yield(change) {
						return
					}
				}
			}
		})
		return err
	})
}

// deleteRejects returns the changes that remove the rejects of files.
func deleteRejects(rejects *store.Table, files map[string]bool) iter.Seq[parallel.Task[column.Change]] {
	rows := column.NewStream()
	if len(files) > 0 {
		rows = rejects.Scan()
	}
	return parallel.Map(rows, func(b *column.Batch) (column.Change, error) {
		names, err := b.Fields[rejectFile].Vector()
		if err != nil {
			return column.Change{}, err
		}
		return toDeletion(selectRows(b, func(row int) bool { return files[names.Str(row)] }))
	})
}

// readRejects returns the base rows of s, a stream of rejects, after the read of its source.
func (b *Build) readRejects(job *parallel.Job, s *Node) (tableDiff, error) {
	if r := b.nodes[s.Decl.Source.RejectsOf.Name.Text].rejects; r != nil {
		s.isContinued = r.isContinued
		return r.tableDiff, nil
	}
	if s.isContinued = s.old != nil; s.isContinued {
		table, err := b.Table(s.BaseRows)
		return tableDiff{table: table, unchanged: true}, err
	}
	schema, err := b.project.BuildDeclaredSchema(s.Decl.Source, nil)
	if err != nil {
		return tableDiff{}, err
	}
	return b.putRows(job, store.Ref{}, schema, column.NewStream())
}

// checkRejects fails if s, a stream of rejects, has more than max_rows rows, and otherwise warns about new ones.
func (b *Build) checkRejects(job *parallel.Job, s *Node) error {
	decl := s.Decl.Source.RejectsOf
	isOverLimit := decl.Rejects.MaxRows != nil && s.RowCount > *decl.Rejects.MaxRows
	if !isOverLimit && (s.RowCount == 0 || s.task.Action == Reused || s.task.Action == Updated && s.task.Added+s.task.Changed == 0) {
		return nil
	}
	table, err := b.Table(s.Rows)
	if err != nil {
		return err
	}
	last, err := column.Collect(job, table.Schema(), table.ScanFrom(table.Len()-1))
	if err != nil {
		return err
	}
	values, err := column.Vectors(last.Fields)
	if err != nil {
		return err
	}
	example := fmt.Sprintf("%s:%d: %s", values[rejectFile].Str(0), values[rejectLine].Ints[0], values[rejectReason].Str(0))
	if isOverLimit {
		return diag.Errorf(decl.Rejects.Stream.Pos, "source %q: the rejected rows number %d, more than max_rows: %d; the last is %s",
			decl.Name.Text, s.RowCount, *decl.Rejects.MaxRows, example).Hintf("correct the input, or raise max_rows")
	}
	s.task.Messages = append(s.task.Messages, catalog.Message{Level: "warn", Text: "rejected " + example})
	return nil
}
