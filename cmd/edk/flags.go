package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

// Flags hold state, so each command gets its own. In a usage, the word in backquotes names the value.

func commonFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "workspace", Aliases: []string{"w"}, EnvVars: []string{"EDK_WORKSPACE"}, Usage: "the `WORKSPACE` to use"},
		&cli.StringFlag{Name: "root", EnvVars: []string{"EDK_ROOT"}, Usage: "keep workspaces in `DIR`, not the nearest .edk"},
		textFlag("memory", "work within `SIZE`, such as 512MB, not half the machine's memory"),
		numberFlag("threads", 0, "use `N` threads, not one per core"),
		// A script may pass these to every command. Those that use them declare their own.
		&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Hidden: true},
		&cli.StringFlag{Name: "template", Aliases: []string{"t"}, Hidden: true},
		&cli.BoolFlag{Name: "allow-exec", Hidden: true},
	}
}

func switchFlag(name, usage string, short ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: short, Usage: usage}
}

func textFlag(name, usage string, short ...string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: short, Usage: usage}
}

func numberFlag(name string, value int, usage string) cli.Flag {
	return &cli.IntFlag{Name: name, Value: value, Usage: usage}
}

func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage + "; may be repeated", KeepSpace: true}
}

func jsonFlag() cli.Flag    { return switchFlag("json", "print the report as JSON") }
func yesFlag() cli.Flag     { return switchFlag("yes", "answer yes instead of asking", "y") }
func atFlag() cli.Flag      { return textFlag("at", "read the version `REF`, not the latest") }
func withKeyFlag() cli.Flag { return switchFlag("with-key", "put the key first in flat formats") }

func formatFlag(value string) cli.Flag {
	return &cli.StringFlag{Name: "format", Value: value, Usage: "`FORMAT`: " + strings.Join(workspaces.Formats(), ", ")}
}

func overwriteFlag() cli.Flag {
	return listFlag("overwrite", "allow the written or accumulated rows, or the history, of `STREAM` to be discarded")
}

func reloadFlag() cli.Flag {
	return listFlag("reload", "read `SOURCE` from scratch, ignoring its checkpoint")
}

func selectFlag() cli.Flag {
	return listFlag("select", "refresh only the sources upstream of `STREAM`, and of any streams that follow")
}

func nowFlag() cli.Flag {
	return textFlag("now", "make now() return `TIMESTAMP`, not the current time")
}

// allowExecFlag is for the commands that run pipelines.
func allowExecFlag() cli.Flag {
	return &cli.BoolFlag{Name: "allow-exec", EnvVars: []string{"EDK_ALLOW_EXEC"}, Usage: "let exec stages run their programs"}
}

// templateFlags are for the commands that read a template.
func templateFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		&cli.StringFlag{Name: "template", Aliases: []string{"t"}, Value: "template.yaml", Usage: "the template `FILE`"},
		listFlag("var", "set a variable, as `NAME=VALUE`"))
}

// commitFlags are for the commands that make a version.
func commitFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		textFlag("message", "describe the new version with `TEXT`", "m"),
		switchFlag("adopt", "let sinks replace destinations that this workspace did not write"),
		jsonFlag())
}
