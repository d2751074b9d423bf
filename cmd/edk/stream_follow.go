package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func followVerb() verb {
	return verb{
		name:    "follow",
		args:    "STREAM",
		summary: "print the rows that each new version changes, as JSON lines",
		example: "edk stream follow orders -w dev\nedk stream follow orders -w dev --from march --until 40",
		flags: []cli.Flag{
			textFlag("from", "start after the version `REF`; by default the latest"),
			numberFlag("until", 0, "exit after version `N`, not at Ctrl-C"),
			&cli.StringFlag{Name: "format", Value: "jsonl", Usage: "`FORMAT`: jsonl"},
		},
		run: inWorkspace(runFollow),
	}
}

func runFollow(s *session, w *workspaces.Workspace) error {
	if _, err := s.format(); err != nil {
		return err
	}
	if err := s.checkNotEmpty("from"); err != nil {
		return err
	}
	until := s.Int("until")
	if s.IsSet("until") && until < 1 {
		return usagef("--until takes a version number from 1, not %d", until)
	}
	subscription, err := w.Subscribe(s.ctx, s.arg(0), s.String("from"))
	if err != nil {
		return err
	}
	defer subscription.Close()
	if s.IsSet("until") && until <= subscription.From {
		return nil
	}
	var lines []byte
	for changes, err := range subscription.All() {
		if err != nil && s.ctx.Err() == nil {
			return err
		}
		lines = lines[:0]
		for i := range changes.Rows {
			lines = append(changes.AppendJSON(lines, i), '\n')
		}
		if _, err := stdout.Write(lines); err != nil || changes.IsLast && changes.Version == until {
			return err
		}
	}
	return nil
}
