package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func tagVerb() verb {
	return verb{
		name:    "tag",
		args:    "NAME [REF]",
		summary: "name a version, the latest by default, which also keeps it from gc",
		example: "edk workspace tag march -w prod",
		flags:   []cli.Flag{switchFlag("delete", "remove the tag", "d")},
		run:     inWorkspace(runTag),
	}
}

func runTag(s *session, w *workspaces.Workspace) error {
	name := s.arg(0)
	if s.Bool("delete") {
		if s.NArg() > 1 {
			return usagef("--delete takes the tag's name alone")
		}
		if err := w.Untag(s.ctx, name); err != nil {
			return err
		}
		console.Printf("removed the tag %s", name)
		return nil
	}
	version, err := w.Tag(s.ctx, name, s.arg(1))
	if err != nil {
		return err
	}
	console.Printf("tagged version %d of %s as %s", version, w.Name, name)
	return nil
}
