package main

import (
	"strconv"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func historyVerb() verb {
	return verb{
		name:    "history",
		args:    "STREAM",
		summary: "list the versions in which a stream, or one row, changed",
		example: "edk stream history orders -w dev --key 1004",
		flags:   []cli.Flag{textFlag("key", "follow the row with this `KEY`"), jsonFlag()},
		run:     inWorkspace(runHistory),
	}
}

func runHistory(s *session, w *workspaces.Workspace) error {
	key := optional(s, "key", s.String)
	console.Busy("reading the history of " + s.arg(0))
	revisions, err := w.History(s.ctx, s.arg(0), key)
	if err != nil {
		return err
	}
	headings := []string{">VERSION", "=TIME", "CHANGE", ">ROWS", "MESSAGE"}
	if key != nil {
		headings[3] = "ROW"
	}
	return printList(s, revisions, headings, func(r workspaces.Revision) []string {
		detail := formatNumber(r.Rows)
		if key != nil {
			detail = string(formatChange(r.Before, r.After))
		}
		return []string{strconv.Itoa(r.Version), formatTime(r.Time), r.Change, detail, r.Message}
	})
}
