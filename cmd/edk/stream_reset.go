package main

import "edk/workspaces"

func resetVerb() verb {
	return verb{
		name:    "reset",
		args:    "SOURCE",
		summary: "undo every write to a source, back to what the template gave",
		example: "edk stream reset orders -w dev",
		flags:   commitFlags(nowFlag(), allowExecFlag()),
		run: inWorkspace(func(s *session, w *workspaces.Workspace) error {
			return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
				return w.Reset(s.ctx, s.arg(0), o)
			})
		}),
	}
}
