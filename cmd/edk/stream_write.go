package main

import (
	"context"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func replaceVerb() verb {
	return verb{
		name:    "replace",
		args:    "SOURCE",
		summary: "set a source's whole value from a file",
		example: "edk stream replace orders -w dev --file orders.csv\n" +
			"edk stream get orders -w prod | edk stream replace orders -w dev --file - --format json",
		flags: inputFlags(),
		run:   writeWith((*workspaces.Workspace).Replace),
	}
}

func patchVerb() verb {
	return verb{
		name:    "patch",
		args:    "SOURCE",
		summary: "insert or replace a source's rows by key, or append them",
		example: "edk stream patch orders -w dev --file corrections.csv",
		flags:   inputFlags(),
		run:     writeWith((*workspaces.Workspace).Patch),
	}
}

func inputFlags() []cli.Flag {
	return commitFlags(
		textFlag("file", "read the rows from `FILE`; - is standard input", "f"),
		textFlag("format", "the `FORMAT`, if no extension gives it: csv, tsv, json, jsonl, parquet, arrow, xlsx"),
		textFlag("encoding", "the `ENCODING` of a text file, such as windows-1252; the default is UTF-8"),
		nowFlag(), allowExecFlag(),
	)
}

type write func(*workspaces.Workspace, context.Context, string, workspaces.Input, workspaces.CommitOptions) (*workspaces.Result, error)

func writeWith(write write) func(*session) error {
	return inWorkspace(func(s *session, w *workspaces.Workspace) error {
		in := workspaces.Input{Path: s.String("file"), Format: s.String("format"), Encoding: s.String("encoding")}
		switch {
		case in.Path == "":
			return usagef("--file is required: a file of rows, or - for standard input")
		case in.Path == "-" && in.Format == "":
			return usagef("--file - needs --format, such as --format csv")
		case in.Path == "-":
			in.Path, in.Reader = "", interruptibleStdin(s.ctx)
		}
		return s.commit(func(o workspaces.CommitOptions) (*workspaces.Result, error) {
			if in.Reader != nil && console.CanAsk() {
				console.Idle() // the user is typing the rows
			}
			return write(w, s.ctx, s.arg(0), in, o)
		})
	})
}

// interruptibleStdin reads standard input until Ctrl-C, which alone would not end a blocked read.
func interruptibleStdin(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, os.Stdin)
		w.CloseWithError(err)
	}()
	return r
}
