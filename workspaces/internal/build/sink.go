package build

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/sink"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// sinkRecordPrefix, followed by a destination's ID, is the key of a sinkRecord.
const sinkRecordPrefix = "sinks/"

// SinkPrefix, followed by a sink's name, is the Stream of a Loss in its table.
const SinkPrefix = "Sink."

// A sinkRecord is the state of the deliveries to one destination.
type sinkRecord struct {
	// Owner is the workspace's name, so that a copy of its file under another name ignores the record.
	Owner   string        `json:"owner,omitempty"`
	Content string        `json:"content"`           // a hash of the rows' content ID and the sink's definition
	Version int           `json:"version,omitempty"` // that was delivered
	Receipt *sink.Receipt `json:"file,omitempty"`    // nil if the workspace has not written the destination
	// Pending is the receipt of a delivery that was prepared, and may or may not have taken effect.
	Pending *sink.Receipt `json:"pending,omitempty"`
	// IsLocal is set if the destination is a file, of which each machine may have its own.
	IsLocal bool `json:"local,omitempty"`
	// Replaced is the receipt of this copy's own last delivery, if a pull has since replaced Receipt.
	Replaced *sink.Receipt `json:"replaced,omitempty"`
}

// IsSinkRecord reports whether a record makes a workspace the owner of a destination.
func IsSinkRecord(key string) bool { return strings.HasPrefix(key, sinkRecordPrefix) }

// Destination resolves where a sink delivers, and rejects a file that a source reads.
func (p *Project) Destination(s *template.Sink) (*sink.Destination, error) {
	destination, err := sink.Resolve(s, source.Variables{Vars: p.sinkVars})
	if err != nil || destination.Path() == "" {
		return destination, err
	}
	for _, input := range p.Sources {
		if !input.Broken && input.Inline == nil && readsDestination(p.Spec(input), destination) {
			return nil, diag.Errorf(s.Name.Pos, "sink %q would replace %s, which the source %q reads", s.Name.Text, destination, input.Name.Text).
				Hintf("deliver it to another path")
		}
	}
	return destination, nil
}

// readsDestination reports whether a source reads a sink's file, or any in its directory.
func readsDestination(spec source.Spec, destination *sink.Destination) bool {
	paths, _ := source.Paths(spec)
	return source.Matches(spec, destination.SamplePath()) || slices.ContainsFunc(paths, func(path string) bool {
		path, _ = filepath.Abs(path)
		relative, isInside := strings.CutPrefix(path, destination.Path()+string(filepath.Separator))
		return isInside && strings.Contains(relative, "=")
	})
}

// checkSinks validates the destinations without connecting to them.
func (p *Project) checkSinks() error {
	var diagnostics diag.List
	sinkNames := map[string]string{} // by destination
	for _, s := range p.Sinks {
		if s.Broken {
			continue
		}
		destination, err := p.Destination(s)
		if err != nil {
			diagnostics.Add(err)
			continue
		}
		id := destination.ID(".")
		if other, ok := sinkNames[id]; ok {
			diagnostics.Addf(s.Name.Pos, "the sinks %q and %q both deliver to %s", other, s.Name.Text, destination).Hintf("give each its own destination")
		}
		sinkNames[id] = s.Name.Text
	}
	return diagnostics.Err()
}

// checkSinkSchemas validates the options that name fields. It skips a stream that has failed to get a type.
func (b *Build) checkSinkSchemas() error {
	var diagnostics diag.List
	snap := b.buildSnapshot()
	for _, s := range b.project.Sinks {
		if s.Broken || s.PartitionBy == nil {
			continue
		}
		view, viewErr := b.project.resolveSinkInput(snap, s)
		if destination, err := b.project.Destination(s); err == nil && viewErr == nil && len(view.Schema.Fields) > 0 {
			diagnostics.Add(destination.CheckSchema(view.Schema))
		}
	}
	return diagnostics.Err()
}

// A SinkWriter delivers a project's sinks for a workspace.
type SinkWriter struct {
	Job       *parallel.Job
	Project   *Project
	Workspace string            // its name
	Root      string            // its directory
	Store     *store.Store      // nil for a plan with no workspace
	Head      *catalog.Snapshot // the latest version before this command

	Adopt     bool
	AllowLoss bool // the columns that FindLosses lists may be dropped or retyped
}

// A sinkState is a sink with its destination and record.
type sinkState struct {
	*sink.Destination

	record    sinkRecord
	recordKey string
	stored    []byte // the record as it is in the store
}

func (w SinkWriter) loadState(s *template.Sink) (*sinkState, error) {
	destination, err := w.Project.Destination(s)
	if err != nil {
		return nil, err
	}
	state := &sinkState{Destination: destination, recordKey: sinkRecordPrefix + destination.ID(w.Root)}
	if w.Store != nil {
		if state.stored, err = w.Store.Record(state.recordKey); err != nil {
			return nil, err
		}
	}
	if state.stored != nil {
		if err := json.Unmarshal(state.stored, &state.record); err != nil {
			return nil, fmt.Errorf("%w: the record of sink %q: %w", store.ErrDamaged, s.Name.Text, err)
		}
		if state.record.Owner == "" {
			w.upgradeRecord(state)
		} else if state.record.Owner != w.Workspace {
			state.record = sinkRecord{}
		}
	}
	state.record.Owner = w.Workspace
	for _, receipt := range []*sink.Receipt{state.record.Pending, state.record.Replaced} {
		if receipt != nil && destination.Inspect(w.Job, receipt) == nil {
			// A table without a marker matches either way, so the content is unknown.
			state.record = sinkRecord{Owner: w.Workspace, Receipt: receipt}
			break
		}
	}
	return state, nil
}

// upgradeRecord completes a record of release 0.1.0, which has a receipt only for a file.
// That release gave a table exactly the fields of its stream.
func (w SinkWriter) upgradeRecord(state *sinkState) {
	if state.record.Receipt != nil {
		return
	}
	state.record.Receipt = &sink.Receipt{}
	previous := Restore(w.Head, w.Root)
	for _, s := range previous.Sinks {
		destination, err := previous.Destination(s)
		if err != nil || destination.ID(w.Root) != state.ID(w.Root) {
			continue
		}
		if view, err := previous.resolveSinkInput(w.Head, s); err == nil {
			state.record.Receipt.Columns = destination.ListColumns(view.Schema)
			state.record.Receipt.IsCreated = state.record.Receipt.Columns != nil
		}
	}
}

func (w SinkWriter) saveState(state *sinkState) error {
	state.record.IsLocal = state.Path() != ""
	value := catalog.Marshal(state.record)
	if bytes.Equal(value, state.stored) {
		return nil
	}
	state.stored = value
	return w.Store.Save(store.Record{Key: state.recordKey, Value: value})
}

func (p *Project) resolveSinkInput(snap *catalog.Snapshot, s *template.Sink) (catalog.View, error) {
	ref, err := p.Resolve(s.From)
	switch {
	case err != nil:
		return catalog.View{}, err
	case snap.Streams[ref.Name] == nil:
		return catalog.View{}, fmt.Errorf("version %d has no stream %q", snap.Version.Number, ref.Name)
	case ref.Prev:
		return catalog.NewPrevView(snap.Streams[ref.Name], snap.Pins[ref.Name]), nil
	}
	return catalog.NewView(snap.Streams[ref.Name]), nil
}

func newOwnershipError(s *template.Sink, state *sinkState, conflict error) error {
	return diag.Errorf(s.Name.Pos, "sink %q: %s %w", s.Name.Text, state.Destination, conflict).
		Hintf("pass --adopt to let this workspace replace its contents, or deliver somewhere else")
}

// Check rejects, before anything is built, a destination that exists and that the
// workspace has never written. Deliver reports one that is unreachable or was modified.
func (w SinkWriter) Check() error {
	if err := w.Project.checkSinks(); err != nil || w.Adopt {
		return err
	}
	var diagnostics diag.List
	for _, s := range w.Project.Sinks {
		state, err := w.loadState(s)
		if err != nil {
			return err
		}
		if state.record.Receipt != nil {
			continue
		}
		if err := state.Inspect(w.Job, nil); sink.IsConflict(err) {
			diagnostics.Add(newOwnershipError(s, state, err))
		}
	}
	return diagnostics.Err()
}

// FindLosses lists the table columns that delivering snap would drop or retype. It skips
// a table that it cannot describe, whose delivery then fails unless AllowLoss is set.
func (w SinkWriter) FindLosses(snap *catalog.Snapshot) (losses []Loss) {
	for _, s := range w.Project.Sinks {
		view, viewErr := w.Project.resolveSinkInput(snap, s)
		state, stateErr := w.loadState(s)
		if viewErr != nil || stateErr != nil {
			continue
		}
		if last := state.record.Receipt; last != nil && !w.Adopt && slices.EqualFunc(last.Columns, state.ListColumns(view.Schema), column.Field.Equal) {
			continue
		}
		columns, _ := state.FindLosses(w.Job, state.record.Receipt, view.Schema)
		for _, c := range columns {
			losses = append(losses, Loss{Stream: SinkPrefix + s.Name.Text, Field: c.Name, From: c.From, To: c.To})
		}
	}
	return losses
}

// A DeliveryResult is what Deliver did.
type DeliveryResult struct {
	// Snapshot is the version that the destination now has. It is nil if a later version
	// has another template, and so is delivered by the process that committed it.
	Snapshot      *catalog.Snapshot
	IsDelivered   bool // the destination was written
	IsOverwritten bool // it was adopted after a modification
}

// Deliver brings the destination of s up to date with snap, or with the latest version if that has the same
// template. It must be called without the writer lock: a lock on the destination orders the deliveries.
func (w SinkWriter) Deliver(snap *catalog.Snapshot, s *template.Sink) (DeliveryResult, error) {
	result, err := parallel.RecoverPanic(func() (result DeliveryResult, err error) {
		destination, err := w.Project.Destination(s)
		if err != nil {
			return result, err
		}
		lock, err := w.Store.LockResource(w.Job, "sink-"+destination.ID(w.Root))
		if err != nil {
			return result, err
		}
		defer lock.Close()
		version, err := w.Store.Latest()
		if err != nil {
			return result, err
		}
		if version.Number != snap.Version.Number {
			latest, err := catalog.ReadSnapshot(w.Store, version)
			if err != nil || !hasSameTemplate(snap, latest) {
				return result, err
			}
			snap = latest
		}
		result, err = w.deliverSink(snap, s)
		result.Snapshot = snap
		return result, err
	})
	return result, WrapStreamError(err, "sink", s.Name)
}

// IdentifyDelivery returns a value that changes with what s delivers of snap, and with where it delivers.
func (p *Project) IdentifyDelivery(snap *catalog.Snapshot, s *template.Sink) string {
	view, _ := p.resolveSinkInput(snap, s) // Deliver reports the error
	return catalog.Hash([]byte(hashContent(view, s)), catalog.Marshal(snap.Setup))
}

func (w SinkWriter) deliverSink(snap *catalog.Snapshot, s *template.Sink) (result DeliveryResult, err error) {
	view, err := w.Project.resolveSinkInput(snap, s)
	if err != nil {
		return result, err
	}
	state, err := w.loadState(s)
	if err != nil {
		return result, err
	}
	content, last := hashContent(view, s), state.record.Receipt
	var inspectErr error
	if w.Adopt || last == nil || state.record.Content == content { // otherwise Replace's own check suffices
		inspectErr = state.Inspect(w.Job, last)
	}
	// A destination that cannot be inspected is delivered again, which succeeds or reports the cause.
	switch {
	case w.Adopt:
	case sink.IsConflict(inspectErr):
		return result, newOwnershipError(s, state, inspectErr)
	case inspectErr == nil && state.record.Content == content:
		return result, w.saveState(state)
	}
	table, err := view.Open(w.Store.Table)
	if err != nil {
		return result, err
	}
	receipt, err := state.Replace(w.Job, &sink.Delivery{
		Schema: view.Schema, Rows: table.Scan(), Last: last, Pending: state.record.Pending, Adopt: w.Adopt, AllowLoss: w.AllowLoss,
		Diff:   func() (*sink.Change, error) { return w.diffSinceDelivery(state.record, s, table) },
		Marker: fmt.Sprintf("workspace %+q, version %d, delivery %.12s", w.Workspace, snap.Version.Number, rand.Text()),
		Prepare: func(receipt *sink.Receipt) error {
			state.record.Pending = receipt
			return w.saveState(state)
		},
	})
	if sink.IsConflict(err) {
		return result, newOwnershipError(s, state, err)
	}
	if err != nil {
		return result, fmt.Errorf("delivering to %s: %w", state.Destination, err)
	}
	state.record = sinkRecord{Owner: w.Workspace, Content: content, Version: snap.Version.Number, Receipt: receipt}
	return DeliveryResult{IsDelivered: true, IsOverwritten: last != nil && sink.IsConflict(inspectErr)}, w.saveState(state)
}
