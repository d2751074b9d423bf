package main

import "edk/workspaces"

func streamDeleteVerb() verb {
	return verb{
		name:    "delete",
		args:    "SOURCE [KEY...]",
		summary: "remove rows from a source",
		example: "edk stream delete orders -w dev --key 1004 1005\nedk stream delete orders -w dev --where 'quantity == 0'",
		flags: commitFlags(
			listFlag("key", "remove the row with this `KEY`, and any keys that follow"),
			textFlag("where", "remove the rows for which `EXPR` is true"),
			nowFlag(), allowExecFlag(),
		),
		run: inWorkspace(runStreamDelete),
	}
}

func runStreamDelete(s *session, w *workspaces.Workspace) error {
	switch {
	case s.IsSet("key") == s.IsSet("where"):
		return usagef("say which rows to delete with either --key or --where")
	case s.IsSet("where") && s.NArg() > 1:
		return usagef("unexpected argument %q; put the expression in quotes", s.arg(1))
	}
	if err := s.checkNotEmpty("where"); err != nil {
		return err
	}
	return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
		if s.IsSet("where") {
			return w.DeleteWhere(s.ctx, s.arg(0), s.String("where"), o)
		}
		return w.DeleteKeys(s.ctx, s.arg(0), append(s.StringSlice("key"), s.Args().Tail()...), o)
	})
}
