package main

import (
	"cmp"
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func getVerb() verb {
	return verb{
		name:    "get",
		args:    "STREAM",
		summary: "print a stream's rows, or write them to a file",
		details: "The format is json, or with -o the one that the file's extension names.",
		example: "edk stream get \"Pipeline.My Pipeline\" -w dev\n" +
			"edk stream get orders -w dev --where 'quantity > 2' --format table\n" +
			"edk stream get orders -w dev --at HEAD^ -o orders.parquet",
		flags: []cli.Flag{
			formatFlag(""),
			switchFlag("json", "short for --format json"),
			textFlag("output", "write `FILE`, whole or not at all", "o"),
			atFlag(),
			switchFlag("prev", "read the version before"),
			textFlag("key", "only the row with this `KEY`; a tuple is a JSON array"),
			listFlag("partition", "only the partition with this `VALUE`, one per partition field"),
			textFlag("where", "only rows for which `EXPR` is true"),
			listFlag("fields", "only these `FIELDS`, separated by commas"),
			numberFlag("limit", 0, "at most `N` rows"),
			withKeyFlag(),
		},
		run: inWorkspace(runGet),
	}
}

func runGet(s *session, w *workspaces.Workspace) error {
	output, err := s.output()
	if err != nil {
		return err
	}
	fields, err := splitFields(s.StringSlice("fields"))
	if err = cmp.Or(err, s.checkNotEmpty("where", "at", "output")); err != nil {
		return err
	}
	rows, err := w.Get(s.ctx, s.arg(0), workspaces.Query{
		At: s.String("at"), Prev: s.Bool("prev"), Key: optional(s, "key", s.String), Partition: s.StringSlice("partition"),
		Where: s.String("where"), Fields: fields, Limit: optional(s, "limit", s.Int),
	})
	if err != nil {
		return err
	}
	defer rows.Close()
	return s.writeRows(rows, output)
}

// writeRows writes rows to the file of --output, or else to standard output.
func (s *session) writeRows(rows *workspaces.Rows, output workspaces.Output) error {
	if path := s.String("output"); path != "" && path != "-" {
		if isWorkspaceFile(path, s.root) {
			return usagef("-o %s would replace a workspace; write to another path", path)
		}
		console.Busy("writing " + path)
		return rows.WriteFile(path, output)
	}
	return printRows(rows, output)
}

// isWorkspaceFile reports whether path is the file of a workspace in root.
func isWorkspaceFile(path string, root *workspaces.Root) bool {
	path, _ = filepath.EvalSymlinks(path) // empty if there is nothing to replace
	w, err := root.Workspace(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err != nil {
		return false
	}
	output, _ := os.Stat(path)
	workspace, _ := os.Stat(w.Path())
	return os.SameFile(output, workspace)
}

// splitFields reads each list as a line of CSV, so that a name with a comma can be quoted.
func splitFields(lists []string) ([]string, error) {
	var fields []string
	for _, list := range lists {
		r := csv.NewReader(strings.NewReader(list))
		r.TrimLeadingSpace, r.LazyQuotes = true, true
		names, err := r.Read()
		if err != nil {
			return nil, usagef("--fields takes names separated by commas, not %q", list)
		}
		fields = append(fields, names...)
	}
	return fields, nil
}
