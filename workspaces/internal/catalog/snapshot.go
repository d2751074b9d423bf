// Package catalog is the metadata of a version: its streams with their schemas and
// fingerprints, its template, and the streams pinned as NAME@prev. It resolves a name to a table.
package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"edk/internal/column"
	"edk/pipeline"
	"edk/store"
	"edk/template"
)

// A Snapshot is the metadata of one version.
type Snapshot struct {
	Version store.Version
	Streams map[string]*Stream

	// Pins maps a stream's name to what NAME@prev resolves to: nil if there was no such stream.
	Pins     map[string]*Stream
	Setup    Setup
	Template []byte // the template's files and var overrides as JSON, parsed only on demand
	// RulesVersion is the CurrentRulesVersion of the release that validated the template.
	RulesVersion int
}

// CurrentRulesVersion is incremented when a release rejects templates that an earlier one accepted, or reads
// files differently. The next build then validates every pipeline and reads every file again. Unlike
// pipeline.Semantics it is not part of a fingerprint, so it rebuilds
// only the pipelines that call a revised function. Release 0.1.0 stored none, which reads as 0.
const CurrentRulesVersion = 1

// IsOutdated reports whether the template was validated under other rules than this release's.
func (snap *Snapshot) IsOutdated() bool { return snap.RulesVersion != CurrentRulesVersion }

// A Stream is the metadata of one stream of a version.
type Stream struct {
	Name        string        `json:"name"`
	Source      bool          `json:"source,omitempty"`
	Description string        `json:"description,omitempty"`
	Schema      column.Schema `json:"schema"`
	RowCount    int           `json:"len"`
	// ContentID is a random id that is regenerated whenever the rows or their schema change.
	ContentID string `json:"content"`
	// ChangedVersion is the version in which they last changed.
	ChangedVersion int `json:"changed"`
	// DefinitionHash is a hash of the declaration and of the Vars that it reads.
	DefinitionHash string   `json:"definition"`
	Vars           []string `json:"vars,omitempty"`

	// PlanFingerprint is a hash of DefinitionHash, pipeline.Semantics and the inputs' schemas. Together with
	// Inputs, which maps each input's name to its ContentID, it determines a pipeline's rows.
	PlanFingerprint string                 `json:"typing,omitempty"`
	Inputs          map[string]string      `json:"inputs,omitempty"`
	Reports         []pipeline.CheckReport `json:"notes,omitempty"`
	// ProgramHash is a hash of the files that the pipeline's exec stages depend on, and a part of PlanFingerprint.
	ProgramHash string `json:"programs,omitempty"`
	// Now is the value of now() in the pipeline's expressions, or zero if they do not call it.
	Now time.Time `json:"now,omitzero"`
	// HistorySchema describes History. It is nil unless a snapshot stage has recorded a revision.
	HistorySchema *column.Schema `json:"history,omitempty"`

	// BaseContentID is the ContentID of a source's base rows: those that the template declares, before any write.
	BaseContentID string `json:"given,omitempty"`
	// NextPosition is greater than every position that a source has used.
	NextPosition int64 `json:"next,omitempty"`
	// Checkpoint is the source.Checkpoint of an incremental source's base rows.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	// LineageID is set if the base rows are accumulated, and so are user data. It is regenerated when they are read from scratch.
	LineageID string `json:"lineage,omitempty"`

	Rows     store.Ref `json:"-"`
	BaseRows store.Ref `json:"-"` // the rows of BaseContentID
	// State has the tables that speed up a pipeline's updates, by name: accumulators and indexes.
	State map[string]store.Ref `json:"-"`
	// FileLog and UndoLog are what an accumulating source has loaded of each file, and how to revoke its unterminated lines.
	FileLog store.Ref `json:"-"`
	UndoLog store.Ref `json:"-"`
	History store.Ref `json:"-"` // the output of a pipeline's snapshot stage, if any
}

// HasWrites reports whether s is a source whose rows were written to since they were its base rows.
func (s *Stream) HasWrites() bool { return s.Source && s.BaseContentID != s.ContentID }

// Qualified returns Writable.NAME or Pipeline.NAME.
func (s *Stream) Qualified() string {
	ref := template.Ref{Name: s.Name}
	if s.Source {
		ref.Source = &template.Source{}
	}
	return ref.Qualified()
}

// Setup is the part of a template's meaning that is not in its streams.
type Setup struct {
	Vars  map[string]string `json:"vars,omitempty"`
	Sinks map[string]string `json:"sinks,omitempty"`
	Home  string            `json:"home,omitempty"` // the directory that the paths of sinks and exec stages are relative to
	// Service is a hash of notify, retention and refresh, so that a change to them makes a version.
	Service string `json:"service,omitempty"`
	// SinkVars, if not nil, replaces the version's --var settings in the sinks of a promoted version.
	SinkVars map[string]string `json:"sink_vars,omitzero"`
}

// The names of a version's entries. Those that end in a slash are followed by a stream's name.
const (
	templateEntry = "template"
	setupEntry    = "setup"
	rulesEntry    = "rules"
	streamEntry   = "stream/"
	pinEntry      = "prev/"
	baseEntry     = "given/"
	stateEntry    = "state/"
	fileLogEntry  = "files/"
	undoLogEntry  = "undo/"
	historyEntry  = "history/"
)

// NewSnapshot returns the empty snapshot that precedes the first version.
func NewSnapshot() *Snapshot {
	return &Snapshot{Streams: map[string]*Stream{}, Pins: map[string]*Stream{}}
}

// ReadSnapshot reads the metadata of version v.
func ReadSnapshot(s *store.Store, v store.Version) (*Snapshot, error) {
	c, err := s.Contents(v)
	if err != nil {
		return nil, err
	}
	return decodeSnapshot(v, c)
}

func decodeSnapshot(v store.Version, c store.Contents) (*Snapshot, error) {
	snap := NewSnapshot()
	snap.Version, snap.Template = v, c.Meta[templateEntry]
	for key, data := range c.Meta {
		var s *Stream
		var err error
		if name, ok := strings.CutPrefix(key, streamEntry); ok {
			s = &Stream{BaseRows: c.Tables[baseEntry+name], History: c.Tables[historyEntry+name]}
			s.FileLog, s.UndoLog = c.Tables[fileLogEntry+name], c.Tables[undoLogEntry+name]
			snap.Streams[name], err = s, json.Unmarshal(data, s)
		} else if name, ok := strings.CutPrefix(key, pinEntry); ok {
			err = json.Unmarshal(data, &s)
			snap.Pins[name] = s
		} else if key == setupEntry {
			err = json.Unmarshal(data, &snap.Setup)
		} else if key == rulesEntry {
			err = json.Unmarshal(data, &snap.RulesVersion)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: version %d: %w", store.ErrDamaged, v.Number, err)
		}
		if s != nil {
			s.Rows = c.Tables[key]
		}
	}
	for key, ref := range c.Tables {
		if path, ok := strings.CutPrefix(key, stateEntry); ok {
			stream, name, _ := strings.Cut(path, "/")
			if s := snap.Streams[stream]; s != nil {
				if s.State == nil {
					s.State = map[string]store.Ref{}
				}
				s.State[name] = ref
			}
		}
	}
	return snap, nil
}

func newContents() store.Contents {
	return store.Contents{Tables: map[string]store.Ref{}, Meta: map[string][]byte{}}
}

// encodeStream returns the entries of s, which may be nil.
func encodeStream(s *Stream) store.Contents {
	c := newContents()
	if s == nil {
		return c
	}
	name := s.Name
	c.Meta[streamEntry+name] = Marshal(s)
	c.Tables[fileLogEntry+name], c.Tables[undoLogEntry+name] = s.FileLog, s.UndoLog
	c.Tables[streamEntry+name], c.Tables[baseEntry+name] = s.Rows, s.BaseRows
	for state, ref := range s.State {
		c.Tables[strings.TrimSuffix(stateEntry+name+"/"+state, "/")] = ref
	}
	c.Tables[historyEntry+name] = s.History
	maps.DeleteFunc(c.Tables, func(_ string, ref store.Ref) bool { return ref == store.Ref{} })
	return c
}

// encodePin returns the entries of the pin with that name, if snap has one.
func (snap *Snapshot) encodePin(name string) store.Contents {
	c := newContents()
	if s, ok := snap.Pins[name]; ok {
		if c.Meta[pinEntry+name] = Marshal(s); s != nil && s.Rows != (store.Ref{}) {
			c.Tables[pinEntry+name] = s.Rows
		}
	}
	return c
}

// Marshal returns the JSON of record, whose type must be one that always marshals.
func Marshal[T any](record T) []byte {
	data, _ := json.Marshal(record)
	return data
}

// ListStreams returns the sources and then the pipelines, each by name.
func (snap *Snapshot) ListStreams() []*Stream {
	return slices.SortedFunc(maps.Values(snap.Streams), compareStreams)
}

func compareStreams(a, b *Stream) int {
	switch {
	case a.Source == b.Source:
		return cmp.Compare(a.Name, b.Name)
	case a.Source:
		return -1
	}
	return 1
}

// Find returns the stream with a bare or qualified name, or nil.
func (snap *Snapshot) Find(name string) *Stream {
	if s := snap.Streams[template.BareName(name)]; s != nil && s.Qualified() == name {
		return s
	}
	return snap.Streams[name]
}

// Hash returns a 128-bit hash of parts, in hexadecimal. Hashes are stored, so the function must not change.
func Hash(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// A Message is a log line, warning or error of a run.
type Message struct {
	Level string `json:"level"` // log, warn or error
	Text  string `json:"text"`
}

// Messages returns the reports of the stream's checks.
func (s *Stream) Messages() (messages []Message) {
	for _, n := range s.Reports {
		messages = append(messages, Message{n.Level, n.String()})
	}
	return messages
}

// FieldInfo is a name, and a type as templates write it.
type FieldInfo struct {
	Name string `json:"name"`
	Type string `json:"type"`
}
