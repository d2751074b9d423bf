package main

import "edk/workspaces"

func cloneVerb() verb {
	return verb{
		name:    "clone",
		args:    "NEW",
		summary: "copy a workspace with its history, to experiment on or as a backup",
		example: "edk workspace clone trial -w prod",
		run:     inWorkspace(runClone),
	}
}

func runClone(s *session, w *workspaces.Workspace) error {
	clone, err := s.root.Workspace(s.arg(0))
	if err != nil {
		return err
	}
	console.Busy("copying " + w.Name)
	if err := w.Clone(s.ctx, clone); err != nil {
		return err
	}
	console.Printf("cloned %s as %s", w.Name, clone.Name)
	return nil
}
