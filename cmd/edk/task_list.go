package main

import (
	"strconv"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func taskListVerb() verb {
	return verb{
		name:    "list",
		args:    "[STREAM]",
		summary: "list the runs of each stream, newest first",
		example: "edk task list -w dev --limit 10",
		flags:   []cli.Flag{numberFlag("limit", 0, "only the newest `N` runs"), jsonFlag()},
		run:     inWorkspace(runTaskList),
	}
}

func runTaskList(s *session, w *workspaces.Workspace) error {
	tasks, err := w.Tasks(s.ctx, s.arg(0), s.Int("limit"))
	if err != nil {
		return err
	}
	headings := []string{">VERSION", "=TIME", "STREAM", "STATUS", ">ROWS", ">TOOK", "ACTION"}
	return printList(s, tasks, headings, func(t workspaces.Task) []string {
		return []string{taskVersion(t), formatTime(t.Time), t.Stream, t.Status, formatNumber(t.Rows), formatDuration(t.Duration), taskAction(t)}
	})
}

func taskVersion(t workspaces.Task) string {
	if t.Version == 0 {
		return "-"
	}
	return strconv.Itoa(t.Version)
}

func taskAction(t workspaces.Task) string {
	action := t.Action
	if t.Action == "updated" {
		action += " (" + formatChanges(t.Counts) + ")"
	}
	if t.Reason != "" {
		action += ": " + t.Reason
	}
	return action
}
