package mcp

import (
	"cmp"
	"context"
	"fmt"

	"edk/internal/text"
	"edk/workspaces"
)

const (
	defaultRows  = 10
	maxRows      = 200
	maxCellBytes = 500
)

// A listing is as many streams as fit in a result.
type listing struct {
	Streams    []entry `json:"streams"`
	NextOffset int     `json:"next_offset,omitempty"`
}

type entry struct {
	Stream      string   `json:"stream"`
	Description string   `json:"description,omitempty"`
	Plain       bool     `json:"plain,omitempty"`
	Rows        *int     `json:"rows,omitempty"`
	Fields      []string `json:"fields"`
}

func buildListing(streams []workspaces.StreamInfo, offset int, counted bool) listing {
	l, size := listing{Streams: []entry{}}, 0
	for i := max(offset, 0); i < len(streams); i++ {
		if size > maxResultBytes/2 {
			l.NextOffset = i
			break
		}
		s := streams[i]
		e := entry{Stream: s.Stream, Plain: s.Plain}
		e.Description, _ = text.Clip(s.Description, maxCellBytes)
		if counted {
			e.Rows = &s.Rows
		}
		for _, f := range s.Fields {
			e.Fields = append(e.Fields, f.Name+": "+f.Type)
		}
		encoded, _ := encode(e)
		l.Streams, size = append(l.Streams, e), size+len(encoded)
	}
	return l
}

type listArgs struct {
	Offset int `json:"offset,omitempty" jsonschema:"the next_offset of a list that did not fit"`
}

func (s *session) list(ctx context.Context, in listArgs) (listing, error) {
	if !s.workspace.Exists() {
		return buildListing(nil, 0, false), nil
	}
	streams, err := s.workspace.Streams(ctx, "")
	return buildListing(streams, in.Offset, true), err
}

type describeArgs struct {
	Stream string `json:"stream" jsonschema:"the stream's name"`
	At     string `json:"at,omitempty" jsonschema:"a version number, a tag or HEAD^; default the latest"`
}

func (s *session) describe(ctx context.Context, in describeArgs) (*workspaces.Description, error) {
	d, err := s.workspace.Describe(ctx, in.Stream, in.At)
	if err != nil {
		return nil, err
	}
	for _, stats := range d.Stats {
		for _, cell := range []*string{stats.Min, stats.Max} {
			if cell != nil {
				*cell, _ = text.Clip(*cell, maxCellBytes)
			}
		}
	}
	return d, nil
}

type sampleArgs struct {
	describeArgs
	Where  string   `json:"where,omitempty" jsonschema:"a CEL condition, such as price > 10"`
	Fields []string `json:"fields,omitempty" jsonschema:"the fields to show; default all"`
	Offset uint32   `json:"offset,omitempty" jsonschema:"rows to pass over"`
	Limit  int      `json:"limit,omitempty" jsonschema:"rows to show, up to 200; default 10"`
}

func (s *session) sample(ctx context.Context, in sampleArgs) (*workspaces.Page, error) {
	limit, err := rowLimit(in.Limit)
	if err != nil {
		return nil, err
	}
	rows, err := s.workspace.Get(ctx, in.Stream, workspaces.Query{At: in.At, Where: in.Where, Fields: in.Fields, Offset: int(in.Offset), Limit: &limit})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return rows.Page(maxCellBytes, maxResultBytes/2)
}

type queryArgs struct {
	SQL   string `json:"sql" jsonschema:"a SELECT statement whose tables are streams"`
	At    string `json:"at,omitempty" jsonschema:"a version number, a tag or HEAD^; default the latest"`
	Limit int    `json:"limit,omitempty" jsonschema:"rows to show, up to 200; default 10"`
}

func (s *session) query(ctx context.Context, in queryArgs) (*workspaces.Page, error) {
	limit, err := rowLimit(in.Limit)
	if err != nil {
		return nil, err
	}
	return s.workspace.QueryPage(ctx, in.SQL, workspaces.PageOptions{At: in.At, Limit: limit, CellBytes: maxCellBytes, PageBytes: maxResultBytes / 2})
}

func rowLimit(requested int) (int, error) {
	if requested < 0 || requested > maxRows {
		return 0, fmt.Errorf("limit must be from 1 to %d; to learn about more rows, aggregate them with query", maxRows)
	}
	return cmp.Or(requested, defaultRows), nil
}
