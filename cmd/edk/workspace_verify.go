package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func verifyVerb() verb {
	return verb{
		name:    "verify",
		summary: "check every stored byte against its checksum",
		example: "edk workspace verify -w prod",
		flags:   []cli.Flag{jsonFlag()},
		run:     inWorkspace(runVerify),
	}
}

func runVerify(s *session, w *workspaces.Workspace) error {
	console.Busy("verifying " + w.Name)
	v, err := w.Verify(s.ctx)
	if err != nil {
		return err
	}
	return printOutcome(s, v, "%s is sound: %s, %s, %s", w.Name, formatCount(v.Versions, "version"), formatCount(v.Blocks, "block"), formatSize(v.Bytes))
}
