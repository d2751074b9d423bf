package main

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func logVerb() verb {
	return verb{
		name:    "log",
		summary: "list the versions, newest first",
		example: "edk workspace log -w dev --limit 5",
		flags:   []cli.Flag{numberFlag("limit", 0, "only the newest `N` versions"), jsonFlag()},
		run:     inWorkspace(runLog),
	}
}

func runLog(s *session, w *workspaces.Workspace) error {
	versions, err := w.Log(s.ctx, s.Int("limit"))
	if err != nil {
		return err
	}
	headings := []string{">VERSION", "=TIME", "TAGS", "MESSAGE", "CHANGED"}
	return printList(s, versions, headings, func(v workspaces.Version) []string {
		return []string{strconv.Itoa(v.Number), formatTime(v.Time), strings.Join(v.Tags, ", "), v.Message, strings.Join(v.Changed, ", ")}
	})
}
