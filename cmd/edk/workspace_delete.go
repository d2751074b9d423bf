package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

func workspaceDeleteVerb() verb {
	return verb{
		name:    "delete",
		args:    "WORKSPACE",
		summary: "delete a workspace and all its versions",
		example: "edk workspace delete scratch -y",
		flags:   []cli.Flag{yesFlag()},
		run:     runWorkspaceDelete,
	}
}

func runWorkspaceDelete(s *session) error {
	w, err := s.root.Workspace(s.arg(0))
	if err != nil {
		return err
	}
	if w.Exists() { // otherwise Delete says what is wrong with the name
		if err := s.confirm(fmt.Sprintf("delete the workspace %s and all its versions", w.Name)); err != nil {
			return err
		}
	}
	if err := w.Delete(s.ctx); err != nil {
		return err
	}
	console.Printf("deleted workspace %s", w.Name)
	return nil
}
