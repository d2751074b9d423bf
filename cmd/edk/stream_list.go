package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func streamListVerb() verb {
	return verb{
		name:    "list",
		summary: "list the streams with their keys, types and sizes",
		example: "edk stream list -w dev",
		flags:   []cli.Flag{atFlag(), jsonFlag()},
		run:     inWorkspace(runStreamList),
	}
}

func runStreamList(s *session, w *workspaces.Workspace) error {
	streams, err := w.Streams(s.ctx, s.String("at"))
	if err != nil {
		return err
	}
	headings := []string{"=STREAM", ">ROWS", ">SIZE", ">VERSION", "KEY", "FIELDS"}
	return printList(s, streams, headings, func(i workspaces.StreamInfo) []string {
		return []string{i.Stream, formatNumber(i.Rows), formatSize(i.Size), strconv.Itoa(i.Version), formatKey(i), formatFields(i.Fields)}
	})
}

func formatKey(i workspaces.StreamInfo) string {
	switch {
	case i.Plain:
		return "none"
	case i.Positional:
		return "position"
	}
	return cmp.Or(formatFields(i.Key), "none")
}

func formatFields(fields []workspaces.FieldInfo) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = strings.TrimPrefix(f.Name+" "+f.Type, " ")
	}
	return strings.Join(parts, ", ")
}
