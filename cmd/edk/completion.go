package main

import (
	"cmp"
	"context"
	"embed"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

// completeVerb is what the shell scripts call with the words typed so far. It prints a candidate a line.
const completeVerb = "__complete"

//go:embed completion
var completionScripts embed.FS

func shells() []string { return []string{"bash", "zsh", "fish"} }

func completionVerb() verb {
	return verb{
		name:    "completion",
		args:    "SHELL",
		summary: "print the completion script for bash, zsh or fish",
		example: "source <(edk completion bash)\nedk completion fish > ~/.config/fish/completions/edk.fish",
		run: func(s *session) error {
			script, err := completionScripts.ReadFile("completion/edk." + s.arg(0))
			if err != nil {
				return newUnknownNameError("shell", s.arg(0), shells())
			}
			return printText(string(script))
		},
	}
}

// complete prints what the last word could be. It ignores errors: the user is still typing.
func complete(ctx context.Context, app *cli.App, words []string) error {
	if len(words) == 0 {
		words = []string{""}
	}
	before, word := words[:len(words)-1], words[len(words)-1]
	prefix := ""
	if name, value, ok := strings.Cut(word, "="); ok && isFlag(name) {
		before, prefix, word = append(slices.Clone(before), name), name+"=", value
	}
	line, err := parseCommandLine(app, before)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var text strings.Builder
	for _, candidate := range line.candidates(ctx, word) {
		if strings.HasPrefix(candidate, word) && terminal.OneLine(candidate) == candidate {
			text.WriteString(prefix + candidate + "\n")
		}
	}
	return printText(text.String())
}

func (l *commandLine) candidates(ctx context.Context, word string) []string {
	var names []string
	switch expected := strings.Fields(l.command.ArgsUsage); {
	case l.pending != nil && placeholder(l.pending) == "FORMAT":
		return listFormats(l.pending)
	case l.pending != nil && placeholder(l.pending) == "LEVEL":
		return logLevels()
	case l.pending != nil:
		return l.listNames(ctx, placeholder(l.pending), word)
	case strings.HasPrefix(word, "-"):
		for _, f := range (&cli.Command{Flags: l.allowedFlags()}).VisibleFlags() {
			names = append(names, "--"+f.Names()[0])
		}
	case l.isGroup():
		return l.subcommands()
	case len(l.args) < len(expected):
		return l.listNames(ctx, strings.Trim(expected[len(l.args)], "[.]"), word)
	}
	return names
}

// listNames returns what a placeholder may stand for. Whatever cannot be read gives no names.
func (l *commandLine) listNames(ctx context.Context, kind, word string) []string {
	setting := func(flag, variable string) string {
		value, _ := l.value(flag)
		return cmp.Or(value, os.Getenv(variable))
	}
	root, err := workspaces.FindRoot(setting("root", "EDK_ROOT"))
	if err != nil {
		return nil
	}
	w, _ := root.Workspace(setting("workspace", "EDK_WORKSPACE"))
	var names []string
	switch kind {
	case "SHELL":
		return shells()
	case "WORKSPACE", "TARGET":
		names, _ = root.Names()
	case "REF":
		return refNames(ctx, w)
	case "STREAM", "SOURCE":
		var graph *workspaces.Graph
		if l.path[1] == "template" || l.path[1] == "run" {
			path, _ := l.value("template")
			graph, _ = root.Project(path).Graph()
		} else if w != nil {
			graph, _ = w.Graph(ctx, "")
		}
		return streamNames(graph, kind == "SOURCE", word)
	}
	return names
}

func refNames(ctx context.Context, w *workspaces.Workspace) []string {
	names := []string{"HEAD"}
	if w != nil {
		versions, _ := w.Log(ctx, 0)
		for _, v := range versions {
			names = append(names, v.Tags...)
		}
	}
	return names
}

// streamNames offers bare names, and full ones too once a word is begun.
func streamNames(graph *workspaces.Graph, onlySources bool, word string) []string {
	var names []string
	for _, node := range cmp.Or(graph, &workspaces.Graph{}).Nodes {
		if node.Kind == "source" || node.Kind == "pipeline" && !onlySources {
			if names = append(names, node.Name); word != "" {
				names = append(names, node.ID)
			}
		}
	}
	return names
}
