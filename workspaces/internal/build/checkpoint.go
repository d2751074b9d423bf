package build

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/pipeline"
	"edk/source"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// A checkpointRecord is a checkpoint that is stored outside the versions, so that it can move without
// a new version: any of a source in mode replace, and one of an incremental source whose rows have not changed.
type checkpointRecord struct {
	// Condition is the hashCheckpointCondition of the source that the checkpoint is valid for.
	Condition  string          `json:"condition"`
	Checkpoint json.RawMessage `json:"checkpoint"`
}

// checkpointPrefix, followed by a source's name, is the key of its checkpointRecord.
const checkpointPrefix = "files/"

// hashCheckpointCondition identifies the base rows of s. In mode replace it also identifies how they were
// read, since a release that reads files differently must read them again.
func hashCheckpointCondition(s *catalog.Stream) string {
	parts := [][]byte{[]byte(s.DefinitionHash), []byte(s.BaseContentID), s.Checkpoint}
	if s.Checkpoint == nil {
		parts = append(parts, fmt.Append(nil, pipeline.Semantics, catalog.CurrentRulesVersion))
	}
	return catalog.Hash(parts...)
}

// ReadCheckpoint returns the current checkpoint of source s, a stream of the latest version of in.
func ReadCheckpoint(in *store.Store, s *catalog.Stream) (checkpoint source.Checkpoint, err error) {
	data, err := in.Record(checkpointPrefix + s.Name)
	if err != nil {
		return checkpoint, err
	}
	var record checkpointRecord
	if json.Unmarshal(data, &record) != nil || record.Condition != hashCheckpointCondition(s) { // including another release's layout
		record.Checkpoint = s.Checkpoint
	}
	if record.Checkpoint == nil {
		return checkpoint, nil
	}
	if err := json.Unmarshal(record.Checkpoint, &checkpoint); err != nil {
		return checkpoint, fmt.Errorf("%w: the checkpoint of %s: %w", store.ErrDamaged, s.Qualified(), err)
	}
	return checkpoint, nil
}

// loadPrevious returns what the last load of source s left, as far as this one may use it.
func (b *Build) loadPrevious(s *Node, isRedefined bool) (previous source.Previous, err error) {
	previous.IsRedefined, previous.Reload = isRedefined, namesStream(b.Head, s.old, b.Reload)
	isIncremental := s.Decl.Source.IsIncremental()
	if s.old == nil || !isIncremental && (b.Full || isRedefined || previous.Reload) {
		return previous, nil
	}
	if previous.Checkpoint, err = ReadCheckpoint(b.Store, s.old); err != nil || !isIncremental {
		return previous, err
	}
	if s.old.FileLog != (store.Ref{}) {
		if previous.FileLog, err = b.Table(s.old.FileLog); err != nil {
			return previous, err
		}
	}
	if previous.Reload || s.old.Checkpoint == nil {
		previous.Checkpoint = source.Checkpoint{Position: previous.Position, LoadCount: previous.LoadCount, Statuses: previous.Statuses}
		return previous, nil
	}
	if previous.RolledBackFileLog, err = b.findRolledBackFileLog(s, previous.LoadCount); err != nil {
		return previous, err
	}
	previous.Rows, err = b.Table(s.old.BaseRows)
	return previous, err
}

// findRolledBackFileLog returns the file log that source s had in the version before the latest, if that has more than loadCount loads.
func (b *Build) findRolledBackFileLog(s *Node, loadCount int64) (column.Table, error) {
	if s.old.FileLog == (store.Ref{}) || s.old.ChangedVersion != b.Head.Version.Number {
		return nil, nil
	}
	version, err := b.Store.Version(b.Head.Version.Number - 1)
	if err != nil {
		return nil, nil //nolint:nilerr // there is none, or gc has dropped it
	}
	snapshot, err := catalog.ReadSnapshot(b.Store, version)
	if err != nil {
		return nil, err
	}
	var checkpoint source.Checkpoint
	if later := snapshot.Streams[s.Name]; later != nil && json.Unmarshal(later.Checkpoint, &checkpoint) == nil && checkpoint.LoadCount > loadCount {
		return b.Table(later.FileLog)
	}
	return nil, nil
}

// saveCheckpoint stores the checkpoint, which may be nil, after a load that started from previous.
func (s *Node) saveCheckpoint(previous source.Previous, checkpoint *source.Checkpoint) {
	decl := s.Decl.Source
	if !cmp.Or(decl.RejectsOf, decl).Accumulates() {
		s.LineageID, s.FileLog, s.UndoLog = "", store.Ref{}, store.Ref{}
	} else if s.LineageID == "" || !s.isContinued {
		s.LineageID = rand.Text()
	}
	if !decl.IsIncremental() {
		s.Checkpoint = nil
	}
	if checkpoint == nil {
		return
	}
	data := catalog.Marshal(checkpoint)
	switch {
	case !decl.IsIncremental():
		if checkpoint.ObjectHash == "" && len(checkpoint.Versions) == 0 {
			return
		}
	case previous.Rows == nil || previous.IsRedefined || s.BaseContentID != s.old.BaseContentID || checkpoint.LoadCount != previous.LoadCount:
		s.Checkpoint, s.records = data, append(s.records, store.Record{Key: checkpointPrefix + s.Name})
		return
	case bytes.Equal(data, catalog.Marshal(previous.Checkpoint)):
		return
	}
	record := checkpointRecord{hashCheckpointCondition(&s.Stream), data}
	s.records = append(s.records, store.Record{Key: checkpointPrefix + s.Name, Value: catalog.Marshal(record)})
}

// Records returns the records to commit together with the build's draft.
func (b *Build) Records() (records []store.Record) {
	for _, s := range b.sources {
		records = slices.Concat(records, s.records)
	}
	return records
}
