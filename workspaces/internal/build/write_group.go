package build

import (
	"cmp"
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source"
	"edk/store"
	"edk/template"
)

// errOverlappingWrites fails a group in which one write replaces the rows of another, which the checks would then never see.
var errOverlappingWrites = errors.New("several writes change the same row, and must be checked separately")

// isChecked reports whether an error stage is downstream of source s.
func (b *Build) isChecked(s *Node) bool {
	checked := slices.DeleteFunc(slices.Clone(b.pipelines), func(p *Node) bool { return !hasErrorStage(p.Decl.Pipeline.Stages) })
	return b.FindUpstream(checked, nil)[s]
}

func hasErrorStage(stages template.Stages) bool {
	return slices.ContainsFunc(stages, func(stage template.Stage) bool {
		nested, isNested := stage.(*template.PartitionedTransform)
		return stage.Header().Keyword == "error" || isNested && hasErrorStage(nested.Stages)
	})
}

func (c Counts) sum() int { return c.Added + c.Changed + c.Removed }

// ChainEdits applies several edits to one source, in order.
func ChainEdits(edits []Edit) Edit {
	if len(edits) == 1 {
		return edits[0]
	}
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (tableDiff, error) {
		table, editedRowCount, hasCounts := old, 0, true
		for _, edit := range edits {
			r, err := edit(b, job, s, table)
			if err != nil {
				return r, err
			}
			table, editedRowCount, hasCounts = cmp.Or(r.table, table), editedRowCount+r.counts.sum(), hasCounts && (r.hasCounts || r.unchanged)
		}
		r, err := diffTables(job, old, table)
		if err == nil && (!hasCounts || r.counts.sum() != editedRowCount) && b.isChecked(s) {
			err = errOverlappingWrites
		}
		return r, err
	}
}

// PatchAll is the Patch of each body in order, as one change. It holds all their rows in memory.
func PatchAll(bodies []Body) Edit {
	if len(bodies) == 1 {
		return Patch(bodies[0].NewInput())
	}
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (r tableDiff, err error) {
		if s.Schema.Plain() {
			return r, newPlainValueError(s)
		}
		batches, err := b.readBodies(job, s, bodies)
		if err != nil {
			return r, err
		}
		all := column.ChainBatches(batches...)
		rows, err := keepLastByKey(all)
		if err != nil {
			return r, err
		}
		if rows.Len < all.Len && b.isChecked(s) {
			return r, errOverlappingWrites
		}
		return b.patchRows(job, old, parallel.Map(pairWithExisting(job, old, column.NewStream(rows)), column.Change.Trim))
	}
}

// keepLastByKey returns the last row with each key, in key order.
func keepLastByKey(rows *column.Batch) (*column.Batch, error) {
	keys, err := column.Vectors(rows.Key)
	if err != nil {
		return nil, err
	}
	indexes := make([]int32, rows.Len)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	compare := func(a, b int32) int { return column.CompareRows(keys, int(a), keys, int(b)) }
	slices.SortFunc(indexes, func(a, b int32) int { return cmp.Or(compare(a, b), cmp.Compare(b, a)) })
	return rows.Take(slices.CompactFunc(indexes, func(a, b int32) bool { return compare(a, b) == 0 })), nil
}

// DeleteRows removes the rows with the keys of those in body, which are whole rows or have only the key's fields.
func DeleteRows(body Body) Edit {
	return func(b *Build, job *parallel.Job, s *Node, old *store.Table) (r tableDiff, err error) {
		if s.Schema.Plain() {
			return r, newPlainValueError(s)
		}
		deleteKeys := func(keys column.BatchStream) (err error) {
			r, err = b.patchRows(job, old, parallel.Map(pairWithExisting(job, old, keys), func(c column.Change) (column.Change, error) {
				return toDeletion(c.Before)
			}))
			return err
		}
		if keys, err := readKeys(job, s.Schema, body.NewInput()); err == nil {
			err = deleteKeys(column.NewStream(keys))
			return r, err
		}
		in, nextPosition := body.NewInput(), s.NextPosition
		if err = b.readInput(job, s, in, nextPosition, deleteKeys); err == nil && s.NextPosition != nextPosition {
			err = diag.Errorf(diag.Pos{}, "%s is keyed by position, and the rows of %s have no stored position", s.Qualified(), in.Name).
				Hintf("give each row's position in a field named key")
		}
		return r, err
	}
}

// readKeys reads rows that have one field for each part of schema's key, and returns them as sorted keys.
func readKeys(job *parallel.Job, schema column.Schema, in source.Input) (keys *column.Batch, err error) {
	fields := slices.Clone(schema.Key)
	if len(fields) == 1 && (schema.Positional || fields[0].Name == "") {
		fields[0].Name = "key"
	}
	exact := column.PositionalSchema(fields)
	err = source.Read(job, source.Spec{Input: &in, Exact: &exact}, func(rows source.Rows) error {
		collected, err := column.Collect(job, exact, parallel.Map(rows.Batches, func(b *column.Batch) (*column.Batch, error) {
			return &column.Batch{Len: b.Len, Key: b.Key, Fields: b.Fields[:len(fields)]}, nil
		}))
		if err == nil {
			keys, err = keepLastByKey(&column.Batch{Len: collected.Len, Key: collected.Fields})
		}
		return err
	})
	return keys, err
}
