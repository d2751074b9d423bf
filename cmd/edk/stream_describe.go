package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

func describeVerb() verb {
	return verb{
		name:    "describe",
		args:    "STREAM",
		summary: "show a stream's key and size, and each field's type, nulls and range",
		example: "edk stream describe orders -w dev",
		flags:   []cli.Flag{atFlag(), jsonFlag()},
		run:     inWorkspace(runDescribe),
	}
}

func runDescribe(s *session, w *workspaces.Workspace) error {
	console.Busy("reading " + s.arg(0))
	d, err := w.Describe(s.ctx, s.arg(0), s.String("at"))
	if err != nil {
		return err
	}
	if s.Bool("json") {
		return printJSON(d)
	}
	var text strings.Builder
	fact := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-13s%s\n", label+":", terminal.OneLine(value))
		}
	}
	fact("stream", d.Stream)
	fact("description", strings.TrimSpace(d.Description))
	fact("key", formatKey(d.StreamInfo))
	fact("partitions", strings.Join(d.Partition, ", "))
	fact("rows", formatNumber(d.Rows))
	fact("size", formatSize(d.Size))
	fact("changed in", "version "+strconv.Itoa(d.Version))
	if d.Written {
		fact("written to", "yes; edk stream reset undoes that")
	}
	if err := printText(text.String() + "\n"); err != nil {
		return err
	}
	bound := func(cell *string) string {
		if cell == nil {
			return "-"
		}
		return *cell
	}
	return printList(s, d.Stats, []string{"=FIELD", "TYPE", ">NULLS", "MIN", "MAX"}, func(f workspaces.FieldStats) []string {
		return []string{f.Name, f.Type, formatNumber(f.Nulls), bound(f.Min), bound(f.Max)}
	})
}
