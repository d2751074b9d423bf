package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func gcVerb() verb {
	return verb{
		name:    "gc",
		summary: "drop old untagged versions and shrink the file",
		example: "edk workspace gc --keep 10 -w prod",
		flags:   []cli.Flag{numberFlag("keep", 0, "keep the newest `N` versions, and every tagged one"), yesFlag(), jsonFlag()},
		run:     inWorkspace(runGC),
	}
}

func runGC(s *session, w *workspaces.Workspace) error {
	if s.Int("keep") < 1 {
		return usagef("--keep N is required: how many of the newest versions to keep, at least 1")
	}
	console.Busy("compacting " + w.Name)
	r, err := w.GC(s.ctx, s.Int("keep"), func(drop []int) error {
		return s.confirm(fmt.Sprintf("drop %s of %s for good", formatCount(len(drop), "version"), w.Name))
	})
	if err != nil {
		return err
	}
	err = printOutcome(s, r, "dropped %s; %s went from %s to %s", formatCount(len(r.Dropped), "version"), w.Name, formatSize(r.Before), formatSize(r.After))
	return wrapOutputError(err, "gc is complete")
}
