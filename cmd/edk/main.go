// Command edk deploys data pipelines into versioned workspaces. It holds
// flags, printing and exit codes; the work is done by package workspaces.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"edk/cmd/edk/internal/terminal"
	"edk/internal/parallel"
	"edk/workspaces"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitCommitted   = 3
	exitPartial     = 4
	exitInterrupted = 130
)

var (
	stdout  = terminal.NewOutput(os.Stdout)
	console = terminal.NewConsole(os.Stdin, os.Stderr)
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // a closed pipe becomes an error, so that clean-up runs
	ctx := newInterruptContext()
	_, err := parallel.RecoverPanic(func() (struct{}, error) {
		return struct{}{}, withCPUProfile(func() error { return run(ctx, os.Args[1:]) })
	})
	console.Idle()
	os.Exit(reportExit(ctx, err))
}

func run(ctx context.Context, args []string) error {
	app := newApp()
	if len(args) > 0 && args[0] == completeVerb {
		return complete(ctx, app, args[1:])
	}
	line, err := parseCommandLine(app, args)
	if err != nil {
		return err
	}
	if err = line.check(); err == nil {
		err = app.RunContext(ctx, line.canonical())
	}
	if line.printsJSONFailure() {
		printJSONFailure(err)
	}
	return err
}

// reportExit reports err and returns the exit code for it.
func reportExit(ctx context.Context, err error) int {
	if err == nil || errors.Is(err, terminal.ErrClosed) {
		return 0
	}
	if isAfterCommit(err) {
		printError(err)
		if _, isPartial := errors.AsType[*workspaces.SourceError](err); isPartial {
			return exitPartial
		}
		return exitCommitted
	}
	if ctx.Err() != nil {
		console.Printf("interrupted")
		return exitInterrupted
	}
	printError(err)
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailure
}

func printError(err error) {
	diagnostics, ok := err.(workspaces.Mistakes) //nolint:errorlint // a wrapped list keeps its wrapper's message
	if !ok {
		console.Label(terminal.Red, "error: ", err.Error())
		return
	}
	for _, diagnostic := range diagnostics {
		printError(diagnostic)
	}
	if len(diagnostics) > 1 {
		console.Printf("%s", formatCount(len(diagnostics), "error"))
	}
}

// hasUnboundedShutdown is set by a command that finishes its commit after a signal, however long that takes.
var hasUnboundedShutdown atomic.Bool

// newInterruptContext returns a context that Ctrl-C cancels. A command that cannot
// notice, because it is blocked on a pipe, ends soon after or at a second Ctrl-C.
func newInterruptContext() context.Context {
	const gracePeriod = 3 * time.Second
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		timeout := time.After(gracePeriod)
		if hasUnboundedShutdown.Load() {
			timeout = nil
		}
		select {
		case <-signals:
		case <-timeout:
		}
		console.Idle()
		os.Exit(exitInterrupted)
	}()
	return ctx
}

// withCPUProfile calls f, writing a CPU profile to the file that EDK_CPUPROFILE names, if any.
func withCPUProfile(f func() error) error {
	path := os.Getenv("EDK_CPUPROFILE")
	if path == "" {
		return f()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("EDK_CPUPROFILE: %w", err)
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return f()
}
