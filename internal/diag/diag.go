// Package diag provides diagnostics: errors with a position in a template.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A File is a template file's name, as the user would type it, and its text.
type File struct {
	Name string
	Text string

	redactedLines []int
}

// Pos is a position in a file. Line and Column count from 1, Column in characters.
// The zero Pos is nowhere.
type Pos struct {
	File         *File
	Line, Column int
}

func (p Pos) String() string {
	if p.File == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d:%d", p.File.Name, p.Line, p.Column)
}

// RedactLine keeps the line of p, which contains a secret, out of every diagnostic's excerpt.
func (p Pos) RedactLine() { p.File.redactedLines = append(p.File.redactedLines, p.Line) }

// Error is one diagnostic: a position, a cause and a hint.
type Error struct {
	Pos  Pos
	Err  error
	Hint string
	// Notes are the other positions that led to it, such as a function's definition.
	Notes []Note
}

// A Note is a position and its relation to a diagnostic.
type Note struct {
	Pos  Pos
	Text string
}

func (n Note) String() string { return n.Pos.String() + ": " + n.Text }

// Errorf returns a diagnostic at pos. It wraps as fmt.Errorf does.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...)}
}

// Hintf sets the hint.
func (e *Error) Hintf(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Suggest hints at the candidate nearest to a wrong name, or lists the first few.
func (e *Error) Suggest(name string, candidates []string) *Error {
	if nearest, ok := Nearest(name, candidates); ok {
		return e.Hintf("did you mean %q?", nearest)
	}
	if len(candidates) > 16 {
		candidates = append(slices.Clone(candidates[:16]), "…")
	}
	if len(candidates) > 0 {
		e.Hint = "choose from: " + strings.Join(candidates, ", ")
	}
	return e
}

func (e *Error) Unwrap() error { return e.Err }

// Error gives the position, the cause, the line with a caret under it, and the hint.
func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Pos.File != nil {
		text = e.Pos.String() + ": " + text + e.Pos.excerpt()
	}
	const maxNotes = 8
	for _, note := range e.Notes[:min(len(e.Notes), maxNotes)] {
		text += "\n  " + note.String() + note.Pos.excerpt()
	}
	if e.Hint != "" {
		text += "\n  hint: " + e.Hint
	}
	return text
}

func (p Pos) excerpt() string {
	const contextWidth = 70 // characters shown on each side of the caret
	if slices.Contains(p.File.redactedLines, p.Line) {
		return ""
	}
	n := 0
	for text := range strings.Lines(p.File.Text) {
		if n++; n != p.Line {
			continue
		}
		line := []rune(strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\t", " "))
		column := min(max(p.Column-1, 0), len(line))
		from := max(column-contextWidth, 0)
		return fmt.Sprintf("\n  %s\n  %s^", string(line[from:min(column+contextWidth, len(line))]), strings.Repeat(" ", column-from))
	}
	return ""
}

// A List collects diagnostics so that all are reported at once.
type List []*Error

// Add records err, which may be nil, an *Error, a List or any other error.
func (l *List) Add(err error) {
	switch err := err.(type) { //nolint:errorlint // a wrapped error keeps its wrapper's message
	case nil:
	case List:
		*l = append(*l, err...)
	case *Error:
		*l = append(*l, err)
	default:
		*l = append(*l, &Error{Err: err})
	}
}

// Addf records a diagnostic at pos and returns it, to be given a hint.
func (l *List) Addf(pos Pos, format string, args ...any) *Error {
	e := Errorf(pos, format, args...)
	*l = append(*l, e)
	return e
}

// AddNotes appends to each diagnostic those of notes that it lacks.
func (l List) AddNotes(notes ...Note) {
	for _, e := range l {
		for _, note := range notes {
			if e.Pos != note.Pos && !slices.Contains(e.Notes, note) {
				e.Notes = append(e.Notes, note)
			}
		}
	}
}

// Err returns the diagnostics in file order without repeats, or nil if there are none.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	name := func(p Pos) string { return cmp.Or(p.File, &File{}).Name }
	sorted := slices.SortedStableFunc(slices.Values(l), func(a, b *Error) int {
		return cmp.Or(cmp.Compare(name(a.Pos), name(b.Pos)), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column)
	})
	return List(slices.CompactFunc(sorted, func(a, b *Error) bool {
		return a.Pos == b.Pos && a.Err.Error() == b.Err.Error()
	}))
}

func (l List) Unwrap() []error {
	errs := make([]error, len(l))
	for i, e := range l {
		errs[i] = e
	}
	return errs
}

func (l List) Error() string { return errors.Join(l.Unwrap()...).Error() }

// Nearest returns the candidate that name is most likely a misspelling of: one that
// differs, apart from letter case, in at most a third of the longer one's characters.
func Nearest(name string, candidates []string) (string, bool) {
	best, minDistance := "", len(name)
	for _, c := range candidates {
		maxDistance := max(len(name), len(c), 3) / 3
		if max(len(c)-len(name), len(name)-len(c)) > maxDistance {
			continue
		}
		if d := computeDistance(strings.ToLower(name), strings.ToLower(c)); d <= maxDistance && d < minDistance {
			best, minDistance = c, d
		}
	}
	return best, best != ""
}

// computeDistance returns the edit distance, in which one swapped or moved character counts as one edit.
func computeDistance(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return distance
}
