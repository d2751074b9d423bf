package main

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/gctune"
	"edk/internal/diag"
	"edk/workspaces"
)

// A session is one run of a verb: its flags, and the root that they lead to.
type session struct {
	*cli.Context

	ctx  context.Context
	root *workspaces.Root
	now  time.Time // of --now; zero without it
}

func newSession(c *cli.Context) (*session, error) {
	root, err := workspaces.FindRoot(c.String("root"))
	if errors.Is(err, fs.ErrInvalid) {
		return nil, usagef("--root or EDK_ROOT: %w", err)
	}
	if err != nil {
		return nil, err
	}
	root.AllowExec = c.Bool("allow-exec")
	root.Waiting = func(message string) { console.Printf("%s", message) }
	root.Warn = func(err error) { warn(err.Error()) }
	s := &session{Context: c, ctx: c.Context, root: root}
	return s, errors.Join(s.applyMemoryLimit(), s.applyThreadLimit(), s.parseNow())
}

func (s *session) parseNow() error {
	var ok bool
	if s.now, ok = workspaces.ParseTime(s.String("now")); s.IsSet("now") && (!ok || s.now.IsZero()) {
		return usagef("--now takes a timestamp, such as 2031-01-31T09:00:00Z, or a date, not %q", s.String("now"))
	}
	return nil
}

func (s *session) applyMemoryLimit() error {
	const minBudget = 10_000 // so that 512, meant as megabytes, is not taken for bytes
	if s.IsSet("memory") {
		size, err := humanize.ParseBytes(s.String("memory"))
		if err != nil || size < minBudget || size > math.MaxInt64/2 {
			return usagef("--memory takes a size of 10KB or more, such as 512MB or 4GiB, not %q", s.String("memory"))
		}
		s.root.Memory = int64(size)
	} else {
		s.root.Memory = workspaces.DefaultMemory()
	}
	gctune.Tune(s.root.Memory)
	return nil
}

func (s *session) applyThreadLimit() error {
	const maxThreads = 1024
	if !s.IsSet("threads") {
		return nil
	}
	n := s.Int("threads")
	if n < 1 || n > maxThreads {
		return usagef("--threads takes a number from 1 to %d, not %d", maxThreads, n)
	}
	s.root.Threads = n
	runtime.GOMAXPROCS(n)
	return nil
}

func (s *session) arg(i int) string { return s.Args().Get(i) }

// optional returns a flag's value, or nil if it was not given.
func optional[T any](s *session, name string, value func(string) T) *T {
	if !s.IsSet(name) {
		return nil
	}
	return new(value(name))
}

// checkExclusive rejects flags that contradict each other.
func (s *session) checkExclusive(a, b string) error {
	if s.IsSet(a) && s.IsSet(b) {
		return usagef("--%s and --%s cannot be used together", a, b)
	}
	return nil
}

// workspace returns the workspace that the user picked.
func (s *session) workspace() (*workspaces.Workspace, error) {
	if name := s.String("workspace"); name != "" {
		return s.root.Workspace(name)
	}
	err := diag.Errorf(diag.Pos{}, "no workspace given").Hintf("pass -w NAME or set EDK_WORKSPACE")
	if names, _ := s.root.Names(); len(names) > 0 { // the names only improve the hint
		err.Hint += "; choose from: " + strings.Join(names, ", ")
	}
	return nil, usageError{err}
}

// optionalWorkspace is for verbs that also work without one: it may return nil.
func (s *session) optionalWorkspace() (*workspaces.Workspace, error) {
	if s.String("workspace") == "" {
		return nil, nil
	}
	return s.workspace()
}

// inWorkspace adapts a verb that needs the workspace.
func inWorkspace(run func(*session, *workspaces.Workspace) error) func(*session) error {
	return func(s *session) error {
		w, err := s.workspace()
		if err != nil {
			return err
		}
		return run(s, w)
	}
}

// inProject adapts a verb that needs the template.
func inProject(run func(*session, *workspaces.Project) error) func(*session) error {
	return func(s *session) error {
		p := s.root.Project(s.String("template"))
		var err error
		if p.Vars, err = s.parseVars(); err != nil {
			return err
		}
		return run(s, p)
	}
}

// parseVars returns the settings of --var.
func (s *session) parseVars() (map[string]string, error) {
	vars := map[string]string{}
	for _, assignment := range s.StringSlice("var") {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || name == "" {
			return nil, usagef("--var takes NAME=VALUE, not %q", assignment)
		}
		vars[name] = value
	}
	return vars, nil
}

// parseSelection returns the streams of --select, and the arguments that follow it.
func (s *session) parseSelection() ([]string, error) {
	if s.NArg() > 0 && !s.IsSet("select") {
		return nil, usageError{diag.Errorf(diag.Pos{}, "unexpected argument %q", s.arg(0)).Hintf("name a template with -t, a workspace with -w, or streams with --select")}
	}
	return append(s.StringSlice("select"), s.Args().Slice()...), nil
}

// confirm returns nil if the user agrees to the action, a phrase such as "delete the workspace".
func (s *session) confirm(action string) error {
	if s.Bool("yes") {
		return nil
	}
	if !console.CanAsk() {
		return diag.Errorf(diag.Pos{}, "this would %s", action).Hintf("there is no terminal to ask on; pass -y to go ahead")
	}
	console.Printf("This will %s", action)
	yes, err := console.Ask(s.ctx, "Go ahead?")
	if err == nil && !yes {
		return errors.New("declined; nothing was changed")
	}
	return err
}

// checkNotEmpty rejects a flag given as "", which is an unset shell variable more often than a wish for the default.
func (s *session) checkNotEmpty(names ...string) error {
	for _, name := range names {
		if s.IsSet(name) && s.String(name) == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}
