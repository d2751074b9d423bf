package build

import (
	"maps"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/store"
	"edk/template"
)

// update computes a pipeline's change from those of its inputs. It fails with a *pipeline.RebuildError if a full run is needed.
func (b *Build) update(job *parallel.Job, s *Node, tables map[string]column.Table) (*pipeline.Update, error) {
	inputs := map[string]pipeline.Input{}
	for _, name := range slices.Sorted(maps.Keys(s.Reads)) {
		ref, in := s.Reads[name], pipeline.Input{New: tables[name]}
		if s.Inputs[name] != s.old.Inputs[name] {
			var err error
			if in.Change, err = b.findInputChange(job, ref, in.New); err != nil {
				return nil, err
			}
			if in.Change == nil {
				return nil, &pipeline.RebuildError{Reason: "too many rows of " + name + " changed"}
			}
		}
		inputs[name] = in
	}
	if history := tables[pipeline.HistoryStream]; history != nil {
		inputs[pipeline.HistoryStream] = pipeline.Input{New: history}
	}
	previous := pipeline.Previous{RowCount: s.RowCount, Reports: s.Reports, State: map[string]column.Table{}, Writer: stateWriter{job, b.Writer}}
	for name, ref := range s.State {
		var err error
		if previous.State[name], err = b.Table(ref); err != nil {
			return nil, err
		}
	}
	return s.plan.Update(job, previous, inputs)
}

// findInputChange returns how an input has changed since the head version, or nil if that is large or unknown.
func (b *Build) findInputChange(job *parallel.Job, ref template.Ref, now column.Table) (*column.Change, error) {
	if !ref.Prev {
		return b.nodes[ref.Name].change, nil
	}
	table, stored := now.(*store.Table)
	pin := b.Head.Pins[ref.Name]
	if !stored || pin == nil || !pin.Schema.Equal(b.Head.Streams[ref.Name].Schema) {
		return nil, nil
	}
	old, err := b.Table(pin.Rows)
	if err != nil {
		return nil, err
	}
	r, err := diffTables(job, old, table)
	return r.change, err
}

func (b *Build) applyUpdate(job *parallel.Job, s *Node, update *pipeline.Update) error {
	old, err := b.Table(s.Rows)
	if err != nil {
		return err
	}
	r, err := b.patchRows(job, old, newChangeStream(update.Rows))
	if err != nil {
		return err
	}
	s.accept(r, Updated)
	s.Reports = update.Reports
	s.setState(update.State)
	return nil
}

// setState records tables, which are stored, as the state of s.
func (s *Node) setState(tables map[string]column.Table) {
	s.State = map[string]store.Ref{}
	for name, table := range tables {
		s.State[name] = table.(*store.Table).Ref()
	}
}

// A stateWriter stores a pipeline's state tables.
type stateWriter struct {
	job    *parallel.Job
	writer *store.Writer
}

func (w stateWriter) Put(schema column.Schema, rows column.BatchStream) (column.Table, error) {
	return w.writer.Put(w.job, schema, rows)
}

func (w stateWriter) Patch(table column.Table, change column.Change) (column.Table, error) {
	return w.writer.Patch(w.job, table.(*store.Table), change)
}
