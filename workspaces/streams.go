package workspaces

import (
	"context"
	"errors"

	"edk/internal/column"
	"edk/internal/text"
	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// StreamInfo describes a stream.
type StreamInfo struct {
	Stream      string      `json:"stream"` // Writable.NAME or Pipeline.NAME
	Name        string      `json:"name"`
	Kind        string      `json:"kind"` // source or pipeline
	Description string      `json:"description,omitempty"`
	Plain       bool        `json:"plain"` // it is one value, the field "value"
	Key         []FieldInfo `json:"key"`   // a part is named after the field that it equals, if any
	Positional  bool        `json:"positional,omitempty"`
	Partition   []string    `json:"partition,omitempty"`
	Fields      []FieldInfo `json:"fields"`
	Rows        int         `json:"rows"`
	Size        int64       `json:"size"`               // stored bytes, including any shared with other streams
	Version     int         `json:"version"`            // in which it last changed
	Written     bool        `json:"written,omitempty"`  // writes have changed the template's rows
	Messages    []Message   `json:"messages,omitempty"` // the reports of its checks
}

func describeFields(fields []column.Field) []FieldInfo {
	infos := make([]FieldInfo, len(fields))
	for i, f := range fields {
		infos[i] = FieldInfo{Name: f.Name, Type: f.Type.String()}
	}
	return infos
}

func newStreamInfo(s *catalog.Stream) StreamInfo {
	info := StreamInfo{
		Stream: s.Qualified(), Name: s.Name, Kind: "pipeline", Description: s.Description,
		Plain: s.Schema.Plain(), Key: describeFields(s.Schema.Key), Positional: s.Schema.Positional, Partition: s.Schema.Partition,
		Fields: describeFields(s.Schema.Fields), Rows: s.RowCount, Version: s.ChangedVersion, Written: s.HasWrites(), Messages: s.Messages(),
	}
	if s.Source {
		info.Kind = "source"
	}
	return info
}

func (s *session) describeStream(stream *catalog.Stream) (StreamInfo, *store.Table, error) {
	info := newStreamInfo(stream)
	table, err := s.store.Table(stream.Rows)
	if err == nil {
		info.Size, err = table.Size()
	}
	return info, table, err
}

// Streams describes a version's sources and then its pipelines, each by name.
func (w *Workspace) Streams(ctx context.Context, at string) ([]StreamInfo, error) {
	s, snap, err := w.openAt(ctx, at)
	if err != nil {
		return nil, err
	}
	defer s.close()
	list := make([]StreamInfo, len(snap.Streams))
	for i, stream := range snap.ListStreams() {
		if list[i], _, err = s.describeStream(stream); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// A Description is a stream with a summary of each field.
type Description struct {
	StreamInfo

	Stats []FieldStats `json:"stats"`
}

// FieldStats summarises a field. Min and Max are formatted as in a CSV cell, and
// are nil for a nested type or a field with no values.
type FieldStats struct {
	FieldInfo

	Nulls int     `json:"nulls"`
	Min   *string `json:"min"`
	Max   *string `json:"max"`
}

// Describe summarises one stream.
func (w *Workspace) Describe(ctx context.Context, stream, at string) (*Description, error) {
	s, snap, err := w.openAt(ctx, at)
	if err != nil {
		return nil, err
	}
	defer s.close()
	found, err := s.find(snap, stream)
	if err != nil {
		return nil, err
	}
	info, table, err := s.describeStream(found)
	if err != nil {
		return nil, err
	}
	stats, err := table.Describe(s.job)
	if err != nil {
		return nil, err
	}
	formatValue := func(v *column.Vector) *string {
		if v.IsNull(0) {
			return nil
		}
		return new(string(text.Append(nil, v, 0)))
	}
	d := &Description{info, make([]FieldStats, len(stats))}
	for i, field := range stats {
		d.Stats[i] = FieldStats{info.Fields[i], field.Nulls, formatValue(field.Min), formatValue(field.Max)}
	}
	return d, nil
}

// Graph returns the lineage of the template that a version holds.
func (w *Workspace) Graph(ctx context.Context, at string) (*Graph, error) {
	s, snap, err := w.openAt(ctx, at)
	if err != nil {
		return nil, err
	}
	defer s.close()
	p := build.Restore(snap, w.dir)
	// A template that only an earlier release accepts still has its lineage.
	if err := p.Err(); errors.Is(err, ErrDamaged) {
		return nil, err
	}
	return buildGraph(p)
}
