package mcp

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"edk/docs"
	"edk/internal/diag"
)

// A topic is a piece of the manual that a name stands for.
type topic struct {
	name, kind, page, text string
}

var topics = sync.OnceValue(func() (all []topic) {
	for _, page := range []string{"stages", "expressions", "aggregates", "templates", "reuse", "exec", "files", "versions", "loading", "history", "limits"} {
		if data, err := docs.Pages.ReadFile(page + ".md"); err == nil {
			all = append(all, extractTopics(page, strings.ReplaceAll(string(data), "\r\n", "\n"))...)
		}
	}
	return all
})

// extractTopics finds the page itself, its sections, the stages that headings name
// in backticks, and the functions in the first column of a table headed Function.
func extractTopics(page, text string) []topic {
	stage, function := regexp.MustCompile("`(\\w+)`"), regexp.MustCompile("`(?:\\w\\.|list\\.)?([\\w.]+)[(`]")
	found := []topic{{page, "page", page, text}}
	lines := strings.SplitAfter(text, "\n")
	levels := headingLevels(lines)
	section, tableHead := 0, ""
	for i, line := range lines {
		switch {
		case levels[i] > 1:
			section = i
			end := i + 1
			for end < len(lines) && (levels[end] == 0 || levels[end] > levels[i]) {
				end++
			}
			body, names := strings.Join(lines[i:end], ""), stage.FindAllStringSubmatch(line, -1)
			if page != "stages" || names == nil {
				found = append(found, topic{strings.Trim(line, "# \n"), "section", page, body})
				continue
			}
			for _, name := range names {
				found = append(found, topic{name[1], "stage", page, body})
			}
		case !strings.HasPrefix(line, "|"):
			tableHead = ""
		case strings.HasPrefix(line, "| Function |"):
			tableHead = strings.Join(lines[section:min(i+2, len(lines))], "")
		case tableHead != "":
			cell, _, _ := strings.Cut(line[1:], " | ")
			for _, name := range function.FindAllStringSubmatch(cell, -1) {
				found = append(found, topic{name[1], "function", page, tableHead + line})
			}
		}
	}
	return found
}

// headingLevels gives each line's level, or 0. A comment in a code fence is no heading.
func headingLevels(lines []string) []int {
	levels, fenced := make([]int, len(lines)), false
	for i, line := range lines {
		if fenced = fenced != strings.HasPrefix(line, "```"); !fenced {
			levels[i] = len(line) - len(strings.TrimLeft(line, "#"))
		}
	}
	return levels
}

type guideArgs struct {
	Topic string `json:"topic,omitempty" jsonschema:"a stage such as leftJoin, a function such as round, a section or a page"`
}

func guide(_ context.Context, in guideArgs) (string, error) {
	name := strings.TrimSuffix(strings.TrimSpace(in.Topic), "()")
	if name == "" {
		return formatIndex(), nil
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		var texts []string
		for _, t := range topics() {
			if same(t.name, name) {
				texts = append(texts, fmt.Sprintf("From the page %q:\n\n%s", t.page, t.text))
			}
		}
		if texts != nil {
			return strings.Join(slices.Compact(texts), "\n"), nil
		}
	}
	missing := diag.Errorf(diag.Pos{}, "the manual has no topic %q", name).Hintf("call guide with no topic for a list")
	if near, ok := diag.Nearest(name, listTopicNames("")); ok {
		missing.Hintf("did you mean %q?", near)
	}
	return "", missing
}

func formatIndex() string {
	var b strings.Builder
	for _, kind := range []string{"stage", "function", "section", "page"} {
		fmt.Fprintf(&b, "Each %s: %s\n\n", kind, strings.Join(listTopicNames(kind), "; "))
	}
	return b.String()
}

// listTopicNames lists the topics of a kind, or with "" of all.
func listTopicNames(kind string) (names []string) {
	for _, t := range topics() {
		if (kind == "" || t.kind == kind) && !slices.Contains(names, t.name) {
			names = append(names, t.name)
		}
	}
	return names
}
