package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func pullVerb() verb {
	return verb{
		name:    "pull",
		args:    "URL",
		summary: "take from a remote the versions, tags and checkpoints that the workspace lacks",
		details: remoteDetails,
		example: "edk workspace pull s3://team-data/prod -cw prod --depth 1",
		flags: []cli.Flag{
			switchFlag("create", "create the workspace if it is missing", "c"),
			switchFlag("overwrite", "replace versions that the remote lacks, and keep them in a clone"),
			numberFlag("depth", 0, "only the newest `N` versions"),
			jsonFlag(),
		},
		run: inWorkspace(runPull),
	}
}

func runPull(s *session, w *workspaces.Workspace) error {
	if s.IsSet("depth") && s.Int("depth") < 1 {
		return usagef("--depth must be at least 1")
	}
	console.Busy("pulling " + w.Name)
	r, err := w.Pull(s.ctx, s.arg(0), workspaces.PullOptions{Create: s.Bool("create"), Overwrite: s.Bool("overwrite"), Depth: s.Int("depth")})
	if err != nil {
		return err
	}
	if r.Clone != "" {
		console.Idle()
		console.Printf("kept the replaced history as the workspace %s", r.Clone)
	}
	return wrapOutputError(printTransfer(s, r, "pulled", w.Name), "the pull is complete")
}
