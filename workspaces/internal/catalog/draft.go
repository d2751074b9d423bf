package catalog

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"edk/internal/parallel"
	"edk/store"
)

// A Draft is a version that is ready to be committed.
type Draft struct {
	// Dropped names the streams of the latest version that the draft lacks.
	Dropped []string
	// Changes is false if committing would add nothing to the latest version.
	Changes bool
	// Now is the timestamp of the deploy or write. It is zero for a rollback or promote.
	Now time.Time

	snapshot *Snapshot // its streams and pins are head's own, except those in contents
	// contents has every entry of each stream or pin that differs from head's, and removed names those that head had.
	contents store.Contents
	removed  []string
	changed  []string
}

// A Summary is the JSON form of store.Version.Summary.
type Summary struct {
	// Changed has the qualified names of the streams that the version added, changed or dropped.
	Changed []string  `json:"changed"`
	Now     time.Time `json:"now,omitzero"`
}

// ParseSummary returns the summary of v.
func ParseSummary(v store.Version) Summary {
	s := Summary{Changed: []string{}}
	_ = json.Unmarshal(v.Summary, &s) // the store has checked it
	return s
}

// NewDraft returns next as the successor of head, which must be the latest version when the draft
// is committed. It modifies neither, and encodes only the streams that differ.
func NewDraft(head, next *Snapshot) *Draft {
	d := &Draft{snapshot: new(*next), contents: newContents(), changed: []string{}, Changes: head.Version.Number == 0}
	d.addStreams(head, next)
	d.snapshot.Pins = make(map[string]*Stream, len(next.Pins))
	for name, pin := range next.Pins {
		old, isPinned := head.Pins[name]
		if d.snapshot.Pins[name] = old; !isPinned || pin != old {
			d.replaceEntries(head.encodePin(name), next.encodePin(name))
		}
	}
	for name := range head.Pins {
		if _, isPinned := next.Pins[name]; !isPinned {
			d.replaceEntries(head.encodePin(name), newContents())
		}
	}
	if head.Version.Number == 0 || !reflect.DeepEqual(head.Setup, next.Setup) {
		d.contents.Meta[setupEntry] = Marshal(next.Setup)
		d.Changes = d.Changes || !bytes.Equal(Marshal(head.Setup), d.contents.Meta[setupEntry])
	}
	// Neither the template's layout nor the rules version is a change by itself.
	if !bytes.Equal(head.Template, next.Template) {
		d.contents.Meta[templateEntry] = next.Template
	}
	if head.RulesVersion != next.RulesVersion {
		d.contents.Meta[rulesEntry] = Marshal(next.RulesVersion)
	}
	return d
}

func (d *Draft) addStreams(head, next *Snapshot) {
	d.snapshot.Streams = make(map[string]*Stream, len(next.Streams))
	var changed, dropped []*Stream
	for name, s := range next.Streams {
		old := head.Streams[name]
		if s == old || old != nil && s.ContentID == old.ContentID && reflect.DeepEqual(s, old) {
			d.snapshot.Streams[name] = old
			continue
		}
		s = new(*s)
		if old != nil {
			s.NextPosition = max(s.NextPosition, old.NextPosition)
			s.ChangedVersion = old.ChangedVersion
		}
		if old == nil || old.ContentID != s.ContentID {
			s.ChangedVersion = head.Version.Number + 1
			changed = append(changed, s)
		}
		if !d.replaceEntries(encodeStream(old), encodeStream(s)) {
			s = old
		}
		d.snapshot.Streams[name] = s
	}
	for name, old := range head.Streams {
		s := next.Streams[name]
		if s == nil {
			d.replaceEntries(encodeStream(old), newContents())
		}
		if s == nil || s.Source != old.Source {
			dropped = append(dropped, old)
		}
	}
	d.changed, d.Dropped = appendSortedNames(d.changed, changed), appendSortedNames(nil, dropped)
}

func appendSortedNames(names []string, streams []*Stream) []string {
	slices.SortFunc(streams, compareStreams)
	for _, s := range streams {
		names = append(names, s.Qualified())
	}
	return names
}

// replaceEntries replaces the entries old with next, and reports whether they differ.
func (d *Draft) replaceEntries(old, next store.Contents) bool {
	hasEqualMeta := maps.EqualFunc(old.Meta, next.Meta, bytes.Equal)
	if hasEqualMeta && maps.Equal(old.Tables, next.Tables) {
		return false
	}
	d.Changes = d.Changes || !hasEqualMeta
	d.removed = slices.AppendSeq(slices.AppendSeq(d.removed, maps.Keys(old.Tables)), maps.Keys(old.Meta))
	maps.Copy(d.contents.Tables, next.Tables)
	maps.Copy(d.contents.Meta, next.Meta)
	return true
}

// Import copies the draft's tables from the workspace that its snapshot was read from.
func (d *Draft) Import(job *parallel.Job, w *store.Writer, from *store.Store) (err error) {
	d.contents, err = w.Import(job, from, d.contents)
	return err
}

// DetectUnchanged removes from the changed streams those whose rows equal head's. It is for a draft
// that was not built from head, and w must already have the draft's tables.
func (d *Draft) DetectUnchanged(job *parallel.Job, w *store.Writer, head *Snapshot) {
	changed := []string{}
	for _, name := range d.changed {
		s, old := d.snapshot.Find(name), head.Find(name)
		if old != nil && EqualRows(job, w.Table, old.Rows, d.contents.Tables[streamEntry+s.Name]) {
			s.ChangedVersion = old.ChangedVersion
			d.contents.Meta[streamEntry+s.Name] = Marshal(s)
		} else {
			changed = append(changed, name)
		}
	}
	d.changed = changed
}

// Commit adds the draft as a version, together with records.
func (d *Draft) Commit(w *store.Writer, message string, records []store.Record) (*Snapshot, error) {
	v, err := w.CommitChanges(message, Marshal(Summary{append(d.changed, d.Dropped...), d.Now}), d.contents, d.removed, records...)
	if err != nil {
		return nil, err
	}
	stored, err := decodeSnapshot(v, d.contents) // so that the result equals what ReadSnapshot would return
	if err != nil {
		return nil, err
	}
	d.snapshot.Version = v
	maps.Copy(d.snapshot.Streams, stored.Streams)
	maps.Copy(d.snapshot.Pins, stored.Pins)
	return d.snapshot, nil
}

// EqualRows reports whether tables a and b are equal, stopping at the first difference. An unreadable
// table equals no other, so corruption never blocks the rollback that repairs it.
func EqualRows(job *parallel.Job, open func(store.Ref) (*store.Table, error), a, b store.Ref) bool {
	x, err := open(a)
	if err != nil {
		return false
	}
	y, err := open(b)
	if err != nil || x.Len() != y.Len() || !x.Schema().Equal(y.Schema()) {
		return false
	}
	for range store.Diff(job, x, y) {
		return false
	}
	return true
}
