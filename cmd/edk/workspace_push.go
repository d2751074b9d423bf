package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

const remoteDetails = "URL is s3://bucket/prefix or a directory."

func pushVerb() verb {
	return verb{
		name:    "push",
		args:    "URL",
		summary: "send a remote the versions, tags and checkpoints that it lacks",
		details: remoteDetails,
		example: "edk workspace push s3://team-data/prod -w prod",
		flags:   []cli.Flag{jsonFlag()},
		run:     inWorkspace(runPush),
	}
}

func runPush(s *session, w *workspaces.Workspace) error {
	console.Busy("pushing " + w.Name)
	r, err := w.Push(s.ctx, s.arg(0))
	if err != nil {
		return err
	}
	return wrapOutputError(printTransfer(s, r, "pushed", s.arg(0)), "the push is complete")
}

// printTransfer reports a push or pull to receiver.
func printTransfer(s *session, r *workspaces.TransferResult, pastVerb, receiver string) error {
	switch {
	case !r.Changed:
		return printOutcome(s, r, "%s is up to date at version %d", receiver, r.Version)
	case r.Versions == 0:
		return printOutcome(s, r, "%s tags or checkpoints; %s is at version %d", pastVerb, receiver, r.Version)
	}
	return printOutcome(s, r, "%s %s; %s is at version %d", pastVerb, formatCount(r.Versions, "version"), receiver, r.Version)
}
