package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

// commit runs something that may make a version, with progress, and says what it did.
func (s *session) commit(do func(workspaces.CommitOptions) (*workspaces.Result, error)) error {
	console.Busy("working")
	result, err := do(workspaces.CommitOptions{Message: s.String("message"), Now: s.now, Adopt: s.Bool("adopt"), Progress: showProgress})
	console.Idle()
	if result == nil {
		return err
	}
	printResult(result) // a failed sink or source comes with a result
	var outputErr error
	if s.Bool("json") {
		outputErr = printJSON(commitReport{result, newFailureReport(err)})
	}
	if result.Changed {
		outputErr = wrapOutputError(outputErr, fmt.Sprintf("version %d is committed", result.Version))
	}
	return cmp.Or(err, outputErr)
}

// A commitReport is the --json output of a command that commits. Either part may be nil.
type commitReport struct {
	*workspaces.Result
	*failureReport
}

type failureReport struct {
	Error       string       `json:"error"`
	Diagnostics []diagnostic `json:"mistakes"`
}

func newFailureReport(err error) *failureReport {
	if err == nil {
		return nil
	}
	return &failureReport{err.Error(), listDiagnostics(err)}
}

// printJSONFailure prints err, unless it is nil or followed a commit, whose report includes it.
func printJSONFailure(err error) {
	if err != nil && !isAfterCommit(err) {
		_ = printJSON(newFailureReport(err)) // err decides the exit code
	}
}

// An outputError is a failure to print the report of a change that is already committed.
type outputError struct{ error }

// wrapOutputError returns an outputError if stdoutErr is set or standard error has failed, and otherwise nil.
// A closed pipe is no failure.
func wrapOutputError(stdoutErr error, outcome string) error {
	for _, err := range []error{stdoutErr, console.Err()} {
		if err != nil && !errors.Is(err, terminal.ErrClosed) {
			return outputError{fmt.Errorf("%s, but the report could not be written: %w", outcome, err)}
		}
	}
	return nil
}

// isAfterCommit reports whether err left the command's change in place, so that a retry would repeat it.
func isAfterCommit(err error) bool {
	_, isSink := errors.AsType[*workspaces.SinkError](err)
	_, isOutput := errors.AsType[outputError](err)
	_, isSource := errors.AsType[*workspaces.SourceError](err)
	return isSink || isOutput || isSource
}

func showProgress(p workspaces.Progress) {
	text := p.Stream
	if p.Rows > 0 {
		text += ", " + formatCount(int(p.Rows), "row")
	}
	console.Advance(terminal.Progress{Done: p.Done, Total: p.Total, Text: text})
}

func printResult(r *workspaces.Result) {
	const maxWidth = 40
	width := 0
	for _, task := range r.Streams {
		width = min(max(width, runewidth.StringWidth(terminal.OneLine(task.Stream))), maxWidth)
	}
	line := func(style terminal.Style, action, name, detail string) {
		text := runewidth.FillRight(terminal.OneLine(name), width) + "  " + detail
		console.Label(style, fmt.Sprintf("%-9s ", action), strings.TrimRight(text, " "))
	}
	for _, task := range r.Streams {
		if task.Status == "error" { // the command's error says why
			line(terminal.Red, "failed", task.Stream, "it keeps its stored rows")
			continue
		}
		style, detail := terminal.Green, formatCount(task.Rows, "row")
		switch task.Action {
		case "reused":
			style = terminal.Dim
		case "updated":
			detail += " (" + formatChanges(task.Counts) + ")"
		}
		line(style, task.Action, task.Stream, detail)
		printMessages(task.Messages)
	}
	for _, stream := range r.Dropped {
		line(terminal.Yellow, "dropped", stream, "")
	}
	for _, warning := range r.Warnings {
		console.Label(terminal.Yellow, "warning: ", terminal.OneLine(warning))
	}
	for _, sink := range r.Sinks {
		style, detail := terminal.Green, ""
		if slices.Contains(r.Overwritten, sink) {
			style, detail = terminal.Yellow, "its destination had been changed outside this workspace, and was replaced"
		}
		line(style, "delivered", sink, detail)
	}
	if r.Changed {
		console.Label(terminal.Bold, fmt.Sprintf("committed version %d of %s", r.Version, r.Workspace), "")
	} else {
		console.Label(terminal.Bold, fmt.Sprintf("nothing changed: %s stays at version %d", r.Workspace, r.Version), "")
	}
}
