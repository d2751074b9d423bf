package main

import "edk/workspaces"

func promoteVerb() verb {
	return verb{
		name:    "promote",
		args:    "TARGET",
		summary: "make the latest version the next one of TARGET, recomputing nothing",
		example: "edk workspace promote prod -w staging",
		flags: commitFlags(
			switchFlag("create", "create TARGET if it is missing", "c"),
			yesFlag(),
			listFlag("var", "set TARGET's value of a variable that sinks use, as `NAME=VALUE`"),
			overwriteFlag(),
		),
		run: inWorkspace(runPromote),
	}
}

func runPromote(s *session, w *workspaces.Workspace) error {
	target, err := s.root.Workspace(s.arg(0))
	if err != nil {
		return err
	}
	vars, err := s.parseVars()
	if err != nil {
		return err
	}
	return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
		return w.Promote(s.ctx, target, workspaces.DeployOptions{
			CommitOptions: o, Create: s.Bool("create"), Overwrite: s.StringSlice("overwrite"), SinkVars: vars, Confirm: s.confirmLosses,
		})
	})
}
