package main

import "edk/workspaces"

func rollbackVerb() verb {
	return verb{
		name:    "rollback",
		args:    "REF",
		summary: "make a new version with an older one's data and template",
		details: "REF is a version number, a tag, HEAD^, HEAD~2 or a timestamp.",
		example: "edk workspace rollback HEAD^ -w prod",
		flags:   commitFlags(),
		run: inWorkspace(func(s *session, w *workspaces.Workspace) error {
			return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
				return w.Rollback(s.ctx, s.arg(0), o)
			})
		}),
	}
}
