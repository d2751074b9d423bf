package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/internal/diag"
	"edk/workspaces"
)

// listFormats returns the values that a --format flag lists after the colon in its usage.
func listFormats(f cli.Flag) []string {
	_, list, _ := strings.Cut(f.(cli.DocGenerationFlag).GetUsage(), ": ")
	return strings.Split(list, ", ")
}

// format returns what --format or --json asks for; "" if neither is given and there is no default.
func (s *session) format() (string, error) {
	format := s.String("format")
	if s.Bool("json") {
		if s.IsSet("format") && format != "json" {
			return "", s.checkExclusive("json", "format")
		}
		return "json", nil
	}
	known := listFormats(findFlag(s.Command.Flags, "format"))
	if s.IsSet("format") && !slices.Contains(known, format) {
		return "", newUnknownNameError("format", format, known)
	}
	return format, nil
}

func (s *session) output() (workspaces.Output, error) {
	format, err := s.format()
	return workspaces.Output{Format: format, WithKey: s.Bool("with-key")}, err
}

func printRows(rows *workspaces.Rows, o workspaces.Output) error {
	if stdout.IsTerminal() && slices.Contains([]string{"parquet", "arrow", "xlsx"}, o.Format) {
		return usageError{diag.Errorf(diag.Pos{}, "%s is not text, and this is a terminal", o.Format).
			Hintf("redirect it to a file: > rows.%s", o.Format)}
	}
	console.Idle()
	o.Width = stdout.Width()
	return rows.Write(stdout, o)
}
