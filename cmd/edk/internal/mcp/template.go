package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"edk/internal/diag"
	"edk/internal/text"
	"edk/workspaces"
)

// A change is what an assistant would make of the project's template. With neither field, it is the template as it stands.
type change struct {
	Add      string `json:"add,omitempty" jsonschema:"YAML to add to the project's template: a mapping with new sources, pipelines, sinks or tests"`
	Template string `json:"template,omitempty" jsonschema:"the whole template, to change or remove what is there; start from read_template and keep its comments"`
}

// readTemplateFile returns the text of the template's file, or "" if there is none yet.
func (s *session) readTemplateFile() (string, error) {
	data, err := os.ReadFile(s.project.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// applyChange returns the project as changed, and the text that it was changed from.
func (s *session) applyChange(c change) (p *workspaces.Project, from string, err error) {
	if c.Add != "" && c.Template != "" {
		return nil, "", errors.New("give add or template, not both")
	}
	if from, err = s.readTemplateFile(); err != nil {
		return nil, "", err
	}
	p = new(s.project)
	p.Text = c.Template
	if c.Add != "" {
		// A further YAML document leaves every byte of the user's own as it was.
		if p.Text = from; from != "" {
			p.Text = strings.TrimSuffix(from, "\n") + "\n---\n"
		}
		p.Text += strings.TrimRight(strings.TrimPrefix(c.Add, "---\n"), " \n") + "\n"
	}
	return p, from, nil
}

type readArgs struct {
	File   string `json:"file,omitempty" jsonschema:"one of the template's files; default the main one"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"the next_offset of a text that did not fit"`
}

type templateText struct {
	File       string   `json:"file"`
	Text       string   `json:"text"`
	NextOffset int      `json:"next_offset,omitempty"`
	Files      []string `json:"files"`
}

func (s *session) read(_ context.Context, in readArgs) (*templateText, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	diskText, err := s.readTemplateFile()
	if err != nil {
		return nil, err
	}
	main, files := s.project.Files()
	if in.File == "" {
		in.File = main
	}
	out := &templateText{File: in.File, Files: slices.Sorted(maps.Keys(files))}
	fullText, ok := files[in.File]
	if !ok && in.File != main {
		return nil, diag.Errorf(diag.Pos{}, "the template has no file %q", in.File).Suggest(in.File, out.Files)
	}
	offset := min(int(in.Offset), len(fullText))
	var truncated bool
	if out.Text, truncated = text.Clip(fullText[offset:], maxResultBytes/2); truncated {
		out.Text = strings.TrimSuffix(out.Text, "…")
		out.NextOffset = offset + len(out.Text)
	} else if in.File == main {
		s.lastReadText = &diskText
	}
	return out, nil
}

type validateArgs struct {
	change
	listArgs
}

func (s *session) validate(ctx context.Context, in validateArgs) (listing, error) {
	p, _, err := s.applyChange(in.change)
	if err != nil {
		return listing{}, err
	}
	streams, err := p.Validate(ctx)
	return buildListing(streams, in.Offset, false), err
}

type previewArgs struct {
	change
	Stream string `json:"stream" jsonschema:"the stream to compute"`
	Stages *int   `json:"stages,omitempty" jsonschema:"run only the first so many stages"`
	Limit  int    `json:"limit,omitempty" jsonschema:"rows to show, up to 200; default 10"`
}

type previewResult struct {
	Messages []workspaces.Message `json:"messages,omitempty"`
	*workspaces.Page
}

func (s *session) preview(ctx context.Context, in previewArgs) (*previewResult, error) {
	limit, err := rowLimit(in.Limit)
	if err != nil {
		return nil, err
	}
	p, _, err := s.applyChange(in.change)
	if err != nil {
		return nil, err
	}
	rows, err := p.Preview(ctx, s.workspace, in.Stream, workspaces.PreviewOptions{Stages: in.Stages, Limit: limit})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, err := rows.Page(maxCellBytes, maxResultBytes/2)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rows.Stream, err)
	}
	return &previewResult{rows.Messages, page}, nil
}
