package main

import (
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

func printText(text string) error {
	console.Idle()
	_, err := io.WriteString(stdout, text)
	return err
}

func printJSON[T any](v T) error {
	console.Idle()
	e := json.NewEncoder(stdout)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(v)
}

// printList prints items as a JSON array under --json, and otherwise as a table.
func printList[T any](s *session, items []T, headings []string, row func(T) []string) error {
	if s.Bool("json") {
		return printJSON(append([]T{}, items...)) // never null
	}
	table := terminal.NewTable(headings...)
	for _, item := range items {
		table.Add(row(item)...)
	}
	return printText(table.Render(stdout.Width()))
}

// printOutcome tells the user what a command did and, under --json, prints the report too.
func printOutcome[T any](s *session, report T, format string, args ...any) error {
	console.Idle()
	console.Printf(format, args...)
	if s.Bool("json") {
		return printJSON(report)
	}
	return nil
}

// printMessages passes on what a stream's checks said.
func printMessages(messages []workspaces.Message) {
	for _, m := range messages {
		switch m.Level {
		case "warn":
			warn(m.Text)
		case "log":
			console.Label(terminal.Dim, "log: ", m.Text)
		}
	}
}

func formatNumber(n int) string { return humanize.Comma(int64(n)) }
func formatSize(n int64) string { return humanize.Bytes(uint64(n)) }

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatNumber(n) + " " + noun
}

// formatTime gives a time in a form that is also a REF.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func formatDuration(d time.Duration) string {
	if d < time.Second {
		return formatNumber(int(d.Milliseconds())) + "ms"
	}
	return d.Round(100 * time.Millisecond).String()
}

func formatChanges(c workspaces.Counts) string {
	return formatNumber(c.Added) + " added, " + formatNumber(c.Changed) + " changed, " + formatNumber(c.Removed) + " removed"
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ") + "\n"
}

func warn(text string) { console.Label(terminal.Yellow, "warning: ", text) }
