package build

import (
	"regexp"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/source"
	"edk/template"
)

// addMismatchHint points a type error of pipeline s at a cause that the template does not show:
// a cell that made a string of an upstream field whose other cells are numbers or dates.
func (b *Build) addMismatchHint(s *Node, diagnostic *diag.Error) {
	if diagnostic.Pos.File == nil || !strings.Contains(diagnostic.Err.Error(), "string") {
		return
	}
	upstream := b.FindUpstream([]*Node{s}, nil)
	lines := strings.Split(diagnostic.Pos.File.Text, "\n")
	line := lines[min(max(diagnostic.Pos.Line, 1), len(lines))-1]
	var definitions strings.Builder // for a field that an earlier stage renamed
	for _, p := range filterNodes(b.pipelines, upstream) {
		definitions.WriteString(p.Decl.Pipeline.Definition())
	}
	for _, text := range []string{line, definitions.String()} {
		var messages []string
		for _, node := range filterNodes(b.sources, upstream) {
			if names := findInferredStrings(node, text); names != nil {
				messages = append(messages, source.DescribeMismatches(b.job, b.project.Spec(node.Decl.Source), names)...)
			}
		}
		if messages != nil {
			hint := strings.Join(messages, "\n  ") + "; correct it, or list it in the source's null_values"
			diagnostic.Hint = strings.TrimSpace(hint + "\n  " + diagnostic.Hint)
			return
		}
	}
}

// findInferredStrings returns the undeclared string fields of a file or URL source whose names are words of text.
func findInferredStrings(s *Node, text string) (names []string) {
	decl := s.Decl.Source
	if s.failed || decl.File == nil && !decl.URL.Given() {
		return nil
	}
	for _, f := range s.Schema.Fields {
		isDeclared := slices.ContainsFunc(decl.Fields, func(e template.Entry[template.Type]) bool { return e.Name.Text == f.Name })
		if f.Type.Kind != column.String || isDeclared || !strings.Contains(text, f.Name) {
			continue
		}
		if isWord, _ := regexp.MatchString(`(^|\W)`+regexp.QuoteMeta(f.Name)+`(\W|$)`, text); isWord {
			names = append(names, f.Name)
		}
	}
	return names
}
