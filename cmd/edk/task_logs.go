package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

func taskLogsVerb() verb {
	return verb{
		name:    "logs",
		args:    "[STREAM]",
		summary: "show each run with its log lines, warnings and errors, newest first",
		example: "edk task logs revenue -w dev",
		flags:   []cli.Flag{numberFlag("limit", 0, "only the newest `N` runs"), jsonFlag()},
		run:     inWorkspace(runTaskLogs),
	}
}

func runTaskLogs(s *session, w *workspaces.Workspace) error {
	tasks, err := w.Tasks(s.ctx, s.arg(0), s.Int("limit"))
	if err != nil {
		return err
	}
	if s.Bool("json") {
		return printJSON(append([]workspaces.Task{}, tasks...))
	}
	var text strings.Builder
	for _, t := range tasks {
		fmt.Fprintf(&text, "%s  %s  %s", formatTime(t.Time), terminal.OneLine(t.Stream), t.Status)
		if t.Version > 0 {
			fmt.Fprintf(&text, "  version %d, %s", t.Version, formatCount(t.Rows, "row"))
		}
		text.WriteString("\n")
		for _, m := range t.Messages {
			text.WriteString(indent(m.Level + ": " + terminal.Escape(m.Text)))
		}
	}
	return printText(text.String())
}
