package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"edk/internal/diag"
)

// A usageError is an error in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// newUnknownNameError is the usage error for a name that is none of the right ones.
func newUnknownNameError(what, name string, valid []string) error {
	return usageError{diag.Errorf(diag.Pos{}, "unknown %s %q", what, name).Suggest(name, valid)}
}

// A commandLine is the arguments taken apart. urfave/cli reads flags only
// between a command and its first argument, and silently takes later ones for
// arguments, so it is given the line in canonical form.
type commandLine struct {
	command *cli.Command
	path    []string // the names that lead to command
	flags   []flagValue
	args    []string
	pending cli.Flag // the last flag, if its value is missing
	help    bool
}

type flagValue struct{ name, value string }

func parseCommandLine(app *cli.App, words []string) (*commandLine, error) {
	l := &commandLine{command: &cli.Command{Subcommands: app.Commands}, path: []string{app.Name}}
	onlyArgs := false
	for _, word := range words {
		var err error
		switch {
		case l.pending != nil:
			err = l.set(l.pending, word)
		case word == "--" && !onlyArgs:
			onlyArgs = true
		case isFlag(word) && !onlyArgs:
			err = l.scanFlag(word)
		case l.isGroup():
			err = l.enterSubcommand(word)
		default:
			l.args = append(l.args, word)
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

// isFlag leaves "-", negative numbers and SQL that starts with a comment to be arguments.
func isFlag(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	isSQLComment := strings.HasPrefix(word, "-- ") && strings.Contains(word, "\n") || strings.Contains(name, "\n")
	return len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9') && !isSQLComment
}

func (l *commandLine) isGroup() bool { return len(l.command.Subcommands) > 0 }
func (l *commandLine) name() string  { return strings.Join(l.path, " ") }

func (l *commandLine) subcommands() []string {
	var names []string
	for _, sub := range l.command.Subcommands {
		names = append(names, sub.Name)
	}
	return names
}

func (l *commandLine) enterSubcommand(word string) error {
	if sub := l.command.Command(word); sub != nil {
		l.command, l.path = sub, append(l.path, sub.Name)
		return nil
	}
	if word == "help" {
		l.help = true
		return nil
	}
	var nested []string
	for _, sub := range l.command.Subcommands {
		if sub.Command(word) != nil {
			nested = append(nested, strconv.Quote(l.name()+" "+sub.Name+" "+word))
		}
	}
	if len(nested) > 0 {
		return usageError{diag.Errorf(diag.Pos{}, "unknown command %q", word).Hintf("did you mean %s?", strings.Join(nested, " or "))}
	}
	return newUnknownNameError("command", word, l.subcommands())
}

// allowedFlags returns the flags that may come at this point: the common ones may precede their command.
func (l *commandLine) allowedFlags() []cli.Flag {
	switch {
	case len(l.path) == 1:
		return append(commonFlags(), cli.HelpFlag, cli.VersionFlag)
	case l.isGroup():
		return append(commonFlags(), cli.HelpFlag)
	}
	return append(slices.Clone(l.command.Flags), cli.HelpFlag)
}

func findFlag(flags []cli.Flag, name string) cli.Flag {
	for _, f := range flags {
		if slices.Contains(f.Names(), name) {
			return f
		}
	}
	return nil
}

// scanFlag reads --name, --name=value, or letters of which the last may take a value: -ycw, -wdev, -w=dev.
func (l *commandLine) scanFlag(word string) error {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	if f := findFlag(l.allowedFlags(), name); f != nil {
		return l.consumeFlag(f, value, hasValue)
	}
	if word[1] == '-' {
		return l.unknownFlag("--" + name)
	}
	for letters := word[1:]; letters != ""; letters = letters[1:] {
		f := findFlag(l.allowedFlags(), letters[:1])
		if f == nil {
			return l.unknownFlag("-" + name)
		}
		if placeholder(f) != "" {
			return l.consumeFlag(f, strings.TrimPrefix(letters[1:], "="), len(letters) > 1)
		}
		if err := l.set(f, "true"); err != nil {
			return err
		}
	}
	return nil
}

func (l *commandLine) unknownFlag(word string) error {
	err := diag.Errorf(diag.Pos{}, "%s has no flag %s", l.name(), word).Hintf("see %s --help", l.name())
	var names []string
	for _, f := range l.allowedFlags() {
		names = append(names, f.Names()[0])
	}
	if nearest, ok := diag.Nearest(strings.TrimLeft(word, "-"), names); ok {
		err.Hintf("did you mean --%s? If not, %s", nearest, err.Hint)
	}
	return usageError{err}
}

func (l *commandLine) consumeFlag(f cli.Flag, value string, hasValue bool) error {
	switch {
	case hasValue:
		return l.set(f, value)
	case placeholder(f) == "":
		return l.set(f, "true")
	}
	l.pending = f
	return nil
}

func (l *commandLine) set(f cli.Flag, value string) error {
	l.pending = nil
	name := f.Names()[0]
	switch f.(type) {
	case *cli.IntFlag:
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return usagef("--%s takes a non-negative integer, not %q", name, value)
		}
		value = strconv.Itoa(n) // or 010 would be octal
	case *cli.StringFlag:
		if earlier, ok := l.value(name); ok && earlier != value {
			return usagef("--%s is given twice: %q and %q", name, earlier, value)
		}
	}
	if f == cli.HelpFlag {
		l.help = true
	} else {
		l.flags = append(l.flags, flagValue{name, value})
	}
	return nil
}

func (l *commandLine) value(name string) (string, bool) {
	for _, s := range l.flags {
		if s.name == name {
			return s.value, true
		}
	}
	return "", false
}

// printsJSONFailure reports whether --json was given to a command that changes a workspace.
func (l *commandLine) printsJSONFailure() bool {
	value, _ := l.value("json")
	isSet, _ := strconv.ParseBool(value)
	return isSet && (findFlag(l.command.Flags, "message") != nil || l.command.Name == "gc")
}

// check rejects a line with missing or extra arguments.
func (l *commandLine) check() error {
	if _, version := l.value("version"); l.help || version {
		return nil
	}
	if l.pending != nil {
		return usagef("--%s needs a value: %s", l.pending.Names()[0], strings.TrimSpace(flagSynopsis(l.pending)))
	}
	if l.isGroup() {
		return usageError{diag.Errorf(diag.Pos{}, "%s needs a command: %s", l.name(), strings.Join(l.subcommands(), ", ")).
			Hintf("see %s --help", l.name())}
	}
	expected := strings.Fields(l.command.ArgsUsage)
	usage := strings.TrimSpace(l.name() + " " + l.command.ArgsUsage)
	switch n := len(l.args); {
	case n < len(expected) && expected[n][0] != '[':
		return usageError{diag.Errorf(diag.Pos{}, "missing %s", expected[n]).Hintf("usage: %s", usage)}
	case n == len(expected)+1 && slices.ContainsFunc(l.allowedFlags(), func(f cli.Flag) bool { return f.Names()[0] == "file" }) && strings.Contains(l.args[n-1], "."):
		return usageError{diag.Errorf(diag.Pos{}, "unexpected argument %q", l.args[n-1]).Hintf("did you mean --file %s?", l.args[n-1])}
	case n > len(expected) && !strings.Contains(l.command.ArgsUsage, "..."):
		return usageError{diag.Errorf(diag.Pos{}, "unexpected argument %q", l.args[len(expected)]).
			Hintf("usage: %s (quote a name that has spaces)", usage)}
	}
	return nil
}

func (l *commandLine) canonical() []string {
	if _, ok := l.value("version"); ok {
		return []string{l.path[0], "--version"}
	}
	words := slices.Clone(l.path)
	if l.help {
		return append(words, "--help")
	}
	for _, s := range l.flags {
		words = append(words, "--"+s.name+"="+s.value)
	}
	return slices.Concat(words, []string{"--"}, l.args)
}
