package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func diffVerb() verb {
	return verb{
		name:    "diff",
		args:    "STREAM",
		summary: "show the rows added, removed and changed between two versions",
		example: "edk stream diff orders -w dev\nedk stream diff orders -w dev --from march --to HEAD --format jsonl",
		flags: []cli.Flag{
			textFlag("from", "the earlier version `REF`; by default the one before --to"),
			textFlag("from-workspace", "compare with the workspace `NAME`, at --from or by default its latest version"),
			textFlag("to", "the later version `REF`; by default the latest"),
			switchFlag("stat", "only count the rows"),
			&cli.StringFlag{Name: "format", Value: "text", Usage: "`FORMAT`: text, jsonl, json"},
			jsonFlag(),
		},
		run: inWorkspace(runDiff),
	}
}

func runDiff(s *session, w *workspaces.Workspace) error {
	format, err := s.format()
	if err = cmp.Or(err, s.checkNotEmpty("from", "from-workspace", "to")); err != nil {
		return err
	}
	diff, err := openDiff(s, w)
	if err != nil {
		return err
	}
	defer diff.Close()
	if s.Bool("stat") {
		return printStat(diff, format)
	}
	return printChanges(diff, format)
}

func openDiff(s *session, w *workspaces.Workspace) (*workspaces.Diff, error) {
	if !s.IsSet("from-workspace") {
		return w.Diff(s.ctx, s.arg(0), s.String("from"), s.String("to"))
	}
	other, err := s.root.Workspace(s.String("from-workspace"))
	if err != nil {
		return nil, err
	}
	return w.DiffWorkspace(s.ctx, s.arg(0), other, s.String("from"), s.String("to"))
}

func printStat(diff *workspaces.Diff, format string) error {
	console.Busy("comparing " + diff.Stream)
	stat, err := diff.Stat()
	if err != nil {
		return err
	}
	console.Idle()
	if format == "text" {
		return printText(formatChanges(stat.Counts) + "\n")
	}
	return json.NewEncoder(stdout).Encode(stat)
}

func printChanges(diff *workspaces.Diff, format string) error {
	out := bufio.NewWriterSize(stdout, 64<<10)
	separator := "["
	for c, err := range diff.All() {
		if err != nil {
			return err
		}
		line := out.AvailableBuffer()
		switch format {
		case "json":
			line, separator = c.AppendJSON(append(line, separator...)), ",\n"
		case "jsonl":
			line = append(c.AppendJSON(line), '\n')
		default:
			line = fmt.Appendf(line, "%s %s  %s\n", changeSigns[c.Change], c.Key, formatChange(c.Before, c.After))
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	if format == "json" {
		if separator == "[" {
			fmt.Fprint(out, separator)
		}
		fmt.Fprintln(out, "]")
	}
	return out.Flush()
}

var changeSigns = map[string]string{"added": "+", "removed": "-", "changed": "~"}

// formatChange shows an added or removed row whole, and of a changed one the fields that differ.
func formatChange(before, after json.RawMessage) []byte {
	absent := func(row json.RawMessage) bool { return len(row) == 0 || string(row) == "null" }
	oldFields, newFields := parseMembers(before), parseMembers(after)
	switch {
	case absent(before):
		return after
	case absent(after):
		return before
	case len(oldFields) != len(newFields) || len(newFields) == 0:
		return fmt.Appendf(nil, "%s -> %s", before, after)
	}
	var parts [][]byte
	for i, f := range newFields {
		if old := oldFields[i]; old.name != f.name {
			return fmt.Appendf(nil, "%s -> %s", before, after)
		} else if !bytes.Equal(old.value, f.value) {
			parts = append(parts, fmt.Appendf(nil, "%s: %s -> %s", f.name, old.value, f.value))
		}
	}
	return bytes.Join(parts, []byte(", "))
}

type member struct {
	name  string
	value json.RawMessage
}

// parseMembers returns those of a JSON object in order, and none for any other value.
func parseMembers(object json.RawMessage) []member {
	d := json.NewDecoder(bytes.NewReader(object))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil
	}
	var found []member
	for d.More() {
		name, _ := d.Token() // after an error, Decode fails too
		m := member{name: fmt.Sprint(name)}
		if d.Decode(&m.value) != nil {
			return nil
		}
		found = append(found, m)
	}
	return found
}
