package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// printHelp replaces the library's templates. A command's UsageText is its example.
func printHelp(out io.Writer, _ string, about any) {
	c, ok := about.(*cli.Command)
	if app, isApp := about.(*cli.App); isApp {
		c = &cli.Command{HelpName: app.Name, Usage: app.Usage, UsageText: app.UsageText, Subcommands: app.Commands, Flags: app.Flags}
	} else if !ok {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()

	args := c.ArgsUsage
	if len(c.Subcommands) > 0 {
		args = "COMMAND"
	}
	fmt.Fprintf(w, "%s: %s\n\nUsage:\n  %s [flags]\n", c.HelpName, c.Usage, strings.TrimSpace(c.HelpName+" "+args))
	if c.Description != "" {
		fmt.Fprintf(w, "\n%s\n", c.Description)
	}
	if len(c.Subcommands) > 0 {
		fmt.Fprint(w, "\nCommands:\n")
	}
	for _, sub := range c.VisibleCommands() {
		fmt.Fprintf(w, "  %s\t%s\n", strings.Join(sub.Names(), ", "), sub.Usage)
	}
	fmt.Fprint(w, "\nFlags:\n")
	for _, f := range c.VisibleFlags() {
		fmt.Fprintf(w, "  %s\t%s\n", flagSynopsis(f), flagUsage(f))
	}
	fmt.Fprintf(w, "\nExample:\n  %s\n", strings.ReplaceAll(c.UsageText, "\n", "\n  "))
}

func flagSynopsis(f cli.Flag) string {
	short := "    "
	if names := f.Names(); len(names) > 1 {
		short = "-" + names[1] + ", "
	}
	return short + strings.TrimSpace("--"+f.Names()[0]+" "+placeholder(f))
}

// placeholder is the word between backquotes in a flag's usage, or "" if it takes no value.
func placeholder(f cli.Flag) string {
	doc := f.(cli.DocGenerationFlag)
	if !doc.TakesValue() {
		return ""
	}
	_, rest, _ := strings.Cut(doc.GetUsage(), "`")
	word, _, _ := strings.Cut(rest, "`")
	return cmp.Or(word, "VALUE")
}

func flagUsage(f cli.Flag) string {
	doc := f.(cli.DocGenerationFlag)
	usage := strings.ReplaceAll(doc.GetUsage(), "`", "")
	if value := doc.GetValue(); doc.TakesValue() && value != "" && value != "0" {
		usage += " (default " + value + ")"
	}
	for _, name := range doc.GetEnvVars() {
		usage += " (or $" + name + ")"
	}
	return usage
}
