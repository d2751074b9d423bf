package main

import (
	"strings"

	"edk/internal/watch"
	"edk/workspaces"
)

func deployVerb() verb {
	return verb{
		name:    "deploy",
		args:    "[STREAM...]",
		summary: "build every stream and commit one version",
		details: "Asks before dropping a stream or a field, or changing a type. STREAM arguments continue the list that --select starts.",
		example: "edk template deploy -cw dev\nedk template deploy -w dev --var region=north -m \"northern shops only\"",
		flags: templateFlags(commitFlags(
			switchFlag("create", "create the workspace if it is missing", "c"),
			yesFlag(),
			switchFlag("full", "rebuild every stream, reusing nothing"),
			switchFlag("watch", "deploy again whenever the template or a source file changes"),
			switchFlag("keep-going", "commit all but the sources whose refresh leads to a failure, and exit 4"),
			selectFlag(), overwriteFlag(), reloadFlag(), nowFlag(), allowExecFlag(),
		)...),
		run: inProject(runDeploy),
	}
}

func newDeployOptions(s *session) (workspaces.DeployOptions, error) {
	selection, err := s.parseSelection()
	return workspaces.DeployOptions{
		Create: s.Bool("create"), Full: s.Bool("full"), Overwrite: s.StringSlice("overwrite"), Confirm: s.confirmLosses,
		Reload: s.StringSlice("reload"), Select: selection, KeepGoing: s.Bool("keep-going"),
	}, err
}

func runDeploy(s *session, p *workspaces.Project) error {
	w, err := s.workspace()
	if err != nil {
		return err
	}
	options, err := newDeployOptions(s)
	if err != nil {
		return err
	}
	deploy := func() error {
		return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
			options.CommitOptions = o
			result, err := w.Deploy(s.ctx, p, options)
			if result != nil { // leave to discard rows does not cover those written while watching
				options.Overwrite, options.Reload = nil, nil
			}
			return result, err
		})
	}
	if !s.Bool("watch") || !w.Exists() && !options.Create { // no edit would cure a missing workspace
		return deploy()
	}
	return watch.Run(s.ctx, func() watch.Files {
		watched := p.Watched()
		return watch.Files{Dirs: watched.Dirs, Match: watched.Match}
	}, func() {
		// A relative root follows the working directory, which may have been renamed.
		if root, err := workspaces.FindRoot(s.String("root")); err == nil && !w.Exists() {
			s.root.Dir = root.Dir
			w, _ = s.workspace() // the name has been validated
		}
		err := deploy()
		if s.ctx.Err() != nil {
			return
		}
		if s.Bool("json") {
			printJSONFailure(err)
		}
		if err != nil {
			printError(err)
		}
		console.Printf("watching for changes; Ctrl-C stops")
	})
}

func (s *session) confirmLosses(losses []workspaces.Loss) error {
	phrases := make([]string, len(losses))
	for i, loss := range losses {
		phrases[i] = loss.String()
	}
	return s.confirm(strings.Join(phrases, ",\n  and "))
}
