package main

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"
)

// version is set by -ldflags "-X main.version=1.2.3".
var version string

// A verb is a command that does something, as opposed to a group of commands.
type verb struct {
	name    string
	aliases []string
	args    string // such as "STREAM [REF]": gives the number of arguments, and their completions
	summary string
	details string
	example string
	flags   []cli.Flag
	run     func(*session) error
}

func commands() []*cli.Command {
	return []*cli.Command{
		initVerb().command(),
		group("template", "check, try out and deploy a template",
			deployVerb(), validateVerb(), planVerb(), explainVerb(), previewVerb(), testVerb(), graphVerb(), schemaVerb()),
		group("stream", "read streams and write to sources",
			streamListVerb(), describeVerb(), getVerb(), diffVerb(), followVerb(), historyVerb(),
			replaceVerb(), patchVerb(), streamDeleteVerb(), resetVerb()),
		queryVerb().command(),
		group("task", "see how each stream's runs went", taskListVerb(), taskLogsVerb()),
		group("workspace", "manage workspaces and their versions",
			createVerb(), workspaceListVerb(), workspaceDeleteVerb(), logVerb(), rollbackVerb(),
			tagVerb(), cloneVerb(), promoteVerb(), pushVerb(), pullVerb(), gcVerb(), verifyVerb()),
		runVerb().command(),
		serveVerb().command(),
		mcpVerb().command(),
		completionVerb().command(),
	}
}

func newApp() *cli.App {
	cli.HelpFlag = &cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "show this help", DisableDefaultText: true}
	cli.VersionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	cli.VersionPrinter = func(c *cli.Context) { fmt.Fprintln(stdout, "edk", c.App.Version) }
	cli.HelpPrinter = printHelp
	return &cli.App{
		Name:                      "edk",
		Usage:                     "deploy data pipelines into versioned workspaces",
		UsageText:                 "edk init shop && cd shop\nedk template deploy -cw dev\nedk stream list -w dev",
		Version:                   cmp.Or(version, moduleVersion()),
		Commands:                  commands(),
		Writer:                    stdout,
		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true, // keys and variables may hold commas
		ExitErrHandler:            func(*cli.Context, error) {},
	}
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "dev"
}

func group(name, summary string, verbs ...verb) *cli.Command {
	c := &cli.Command{Name: name, Usage: summary, UsageText: verbs[0].example, HideHelpCommand: true}
	for _, v := range verbs {
		c.Subcommands = append(c.Subcommands, v.command())
	}
	return c
}

func (v verb) command() *cli.Command {
	flags := v.flags
	for _, f := range commonFlags() {
		if findFlag(flags, f.Names()[0]) == nil {
			flags = append(flags, f)
		}
	}
	return &cli.Command{
		Name: v.name, Aliases: v.aliases, ArgsUsage: v.args, Usage: v.summary,
		Description: v.details, UsageText: v.example, Flags: flags, HideHelpCommand: true,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return usageError{err} },
		Action: func(c *cli.Context) error {
			s, err := newSession(c)
			if err != nil {
				return err
			}
			return v.run(s)
		},
	}
}
