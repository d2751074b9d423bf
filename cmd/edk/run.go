package main

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/server"
	"edk/workspaces"
)

func runVerb() verb {
	deploy := deployVerb()
	return verb{
		name:    "run",
		args:    deploy.args,
		summary: "deploy a template, keep it current, and serve its web view and write API",
		details: "Runs until Ctrl-C or SIGTERM, and then finishes the commit in progress. HTTP writes always need the token.",
		example: "edk run -cw dev\nEDK_TOKEN=$(cat token.txt) edk run -w prod --listen 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem",
		flags: append(deploy.flags, serverFlags(
			&cli.StringFlag{Name: "max-body", Value: "64MiB", Usage: "reject a write whose body exceeds `SIZE`"},
			numberFlag("max-queue", 4096, "reject a write while `N` are waiting for a commit"),
			&cli.StringFlag{Name: "log-format", Value: "text", Usage: "`FORMAT`: text, json"},
			&cli.StringFlag{Name: "log-level", Value: "info", Usage: "log from `LEVEL` up: debug, info, warn or error"},
		)...),
		run: inProject(runService),
	}
}

func logLevels() []string { return []string{"debug", "info", "warn", "error"} }

// newLogger returns the logger of --log-format and --log-level, which writes to standard error.
func (s *session) newLogger() (*slog.Logger, error) {
	var level slog.Level
	if name := s.String("log-level"); !slices.Contains(logLevels(), name) || level.UnmarshalText([]byte(name)) != nil {
		return nil, newUnknownNameError("log level", name, logLevels())
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := s.String("log-format"); format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	default:
		return nil, newUnknownNameError("log format", format, []string{"text", "json"})
	}
}

func (s *session) parseMaxBody() (int64, error) {
	size, err := humanize.ParseBytes(s.String("max-body"))
	if err != nil || size == 0 || size > math.MaxInt64/2 {
		return 0, usagef("--max-body takes a size, such as 64MB, not %q", s.String("max-body"))
	}
	return int64(size), nil
}

func (s *session) newRunOptions() (options workspaces.RunOptions, err error) {
	if options.DeployOptions, err = newDeployOptions(s); err != nil {
		return options, err
	}
	options.CommitOptions = workspaces.CommitOptions{Message: s.String("message"), Now: s.now, Adopt: s.Bool("adopt")}
	if !s.Bool("yes") {
		options.Confirm = nil // a question would block every write
	}
	if options.QueueLength = s.Int("max-queue"); options.QueueLength < 1 {
		return options, usagef("--max-queue takes a number from 1, not %d", options.QueueLength)
	}
	if s.Bool("json") {
		options.OnDeploy = func(result *workspaces.Result, err error) {
			if result != nil {
				_ = printJSON(commitReport{result, newFailureReport(err)}) // the service outlives its reader
			}
		}
	}
	options.Logger, err = s.newLogger()
	return options, err
}

func runService(s *session, p *workspaces.Project) error {
	w, workspaceErr := s.workspace()
	options, optionsErr := s.newRunOptions()
	maxBodyBytes, sizeErr := s.parseMaxBody()
	if err := cmp.Or(workspaceErr, optionsErr, sizeErr); err != nil {
		return err
	}
	logger := options.Logger
	s.root.Waiting = func(message string) { logger.Info(message) }
	s.root.Warn = func(err error) { logger.Warn(err.Error()) }
	// Binding comes first, so that a wrong address or certificate deploys nothing.
	view, url, err := s.listen(server.Options{Logger: logger, MaxBodyBytes: maxBodyBytes})
	if err != nil {
		return err
	}
	options.OnCommit = view.ObserveCommit
	hasUnboundedShutdown.Store(true)
	serviceCtx, stopService := context.WithCancel(s.ctx)
	defer stopService()
	if view.Service, err = w.Run(serviceCtx, p, options); err != nil {
		if s.ctx.Err() != nil {
			return nil
		}
		return err
	}
	// The server outlives the service, to send the replies of the last commit.
	serverCtx, stopServer := context.WithCancel(context.WithoutCancel(s.ctx))
	serviceErr := make(chan error, 1)
	go func() {
		serviceErr <- view.Service.Wait()
		stopServer()
	}()
	logger.Info("serving", "url", url, "workspace", w.Name, "accepts_writes", view.Token != "")
	serverErr := view.Serve(serverCtx)
	stopService()
	if err = cmp.Or(serverErr, <-serviceErr); err == nil {
		logger.Info("stopped", "version", view.Service.Status().Version)
	}
	return err
}
