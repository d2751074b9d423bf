package workspaces

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"edk/internal/text"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// A Revision is a version in which a stream, or one row of it, changed.
type Revision struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	Change  string    `json:"change"` // added, removed or changed
	Rows    int       `json:"rows"`   // of the stream, afterwards
	// Before and After are set for one row, as in a RowChange.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// History lists, newest first, the versions in which a stream changed, or with
// a key one row of it. A change in a version that gc dropped counts for the next one kept.
func (w *Workspace) History(ctx context.Context, stream string, key *string) ([]Revision, error) {
	s, latest, err := w.openAt(ctx, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	versions, err := s.store.Versions()
	if err != nil {
		return nil, err
	}
	name := template.BareName(stream)
	if found := latest.Find(stream); found != nil {
		name = found.Name
	}
	var revisions []Revision
	var states []*catalog.Stream // after each revision; nil where it was removed
	var was *catalog.Stream
	for i, v := range versions {
		follows := i > 0 && versions[i-1].Number == v.Number-1
		if follows && !slices.ContainsFunc(catalog.ParseSummary(v).Changed, func(q string) bool { return template.BareName(q) == name }) {
			continue
		}
		snap, err := catalog.ReadSnapshot(s.store, v)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		r, is := Revision{Version: v.Number, Time: v.Time, Message: v.Message, Change: changed}, snap.Streams[name]
		switch {
		case was == nil && is == nil, was != nil && is != nil && (was.ContentID == is.ContentID || was.ChangedVersion == is.ChangedVersion):
			continue
		case was == nil:
			r.Change = added
		case is == nil:
			r.Change = removed
		}
		if was = is; is != nil {
			r.Rows = is.RowCount
		}
		revisions, states = append(revisions, r), append(states, is)
	}
	if revisions == nil {
		_, err := s.find(latest, stream)
		return nil, err
	}
	if key != nil {
		revisions, err = s.filterRowHistory(revisions, states, *key)
	}
	slices.Reverse(revisions)
	return revisions, err
}

// filterRowHistory keeps the revisions of a stream that changed one row.
func (s *session) filterRowHistory(all []Revision, states []*catalog.Stream, key string) ([]Revision, error) {
	revisions := []Revision{}
	var was rowFormatter
	var keyErr error
	keyParsed := false
	for i, r := range all {
		var is rowFormatter
		if stream := states[i]; stream != nil {
			// The key may be of a type that the stream had in only some versions.
			if keyErr = checkKey(stream, key); keyErr == nil {
				var err error
				if is, err = s.formatRow(stream.Rows, key); err != nil {
					return nil, err
				}
				keyParsed = true
			}
		}
		if row := compareRows(was, was.rowCount-1, is, is.rowCount-1); row.Change != "" {
			r.Change, r.Before, r.After = row.Change, row.Before, row.After
			revisions = append(revisions, r)
		}
		was = is
	}
	if !keyParsed {
		return nil, keyErr
	}
	return revisions, nil
}

func checkKey(s *catalog.Stream, key string) error {
	if s.Schema.Plain() {
		return fmt.Errorf("%s is a plain value, which has no keys", s.Qualified())
	}
	_, err := text.ParseKeys(s.Schema.Key, key)
	return err
}

func (s *session) formatRow(rows store.Ref, key string) (rowFormatter, error) {
	table, err := s.store.Table(rows)
	if err != nil {
		return rowFormatter{}, err
	}
	parsed, err := parseKeyAfter(table.Schema(), nil, key)
	if err != nil {
		return rowFormatter{}, err
	}
	row, err := table.Seek(s.job, parsed)
	if err != nil {
		return rowFormatter{}, err
	}
	return newRowFormatter(table, row)
}
