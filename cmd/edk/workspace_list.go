package main

import (
	"strconv"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func workspaceListVerb() verb {
	return verb{
		name:    "list",
		summary: "list the workspaces",
		example: "edk workspace list",
		flags:   []cli.Flag{jsonFlag()},
		run:     runWorkspaceList,
	}
}

func runWorkspaceList(s *session) error {
	all, err := s.root.List(s.ctx)
	if err != nil {
		return err
	}
	for _, w := range all {
		if w.Error != "" {
			warn(w.Error)
		}
	}
	headings := []string{"=WORKSPACE", ">VERSION", ">STREAMS", ">SIZE", "=CHANGED"}
	return printList(s, all, headings, func(w workspaces.WorkspaceInfo) []string {
		if w.Error != "" {
			return []string{w.Name, "?", "?", formatSize(w.Size), "unreadable"}
		}
		return []string{w.Name, strconv.Itoa(w.Version), formatNumber(w.Streams), formatSize(w.Size), formatTime(w.Time)}
	})
}
