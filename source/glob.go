package source

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"edk/internal/diag"
)

// A match is a file that a source names.
type match struct {
	path       string // for opening; never shown
	shown      string // as the template would write it
	pattern    Expanded
	pos        diag.Pos
	partitions []partition
}

func (m match) wrapOpenError(err error) error {
	mistake := diag.Errorf(m.pos, "cannot read %s: %w", m.shown, stripPath(err))
	if errors.Is(err, fs.ErrNotExist) && len(m.pattern.Secrets) == 0 {
		if _, err := os.Readlink(m.path); err == nil {
			return mistake.Hintf("it is a link to a file that does not exist")
		}
		var names []string
		entries, _ := os.ReadDir(filepath.Dir(m.path))
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if near, ok := diag.Nearest(filepath.Base(m.path), names); ok {
			mistake.Hintf("did you mean %q?", near)
		}
	}
	return mistake
}

func (s Spec) variables() Variables { return Variables{Vars: s.Vars, Env: s.Env} }

// matches lists a source's files: each glob's in name order, and none twice.
func (s Spec) matches() (matches []match, err error) {
	seen := map[string]bool{}
	allowsEmpty := s.Source.AllowEmpty || s.Previous.Rows != nil // accumulated rows outlive their files
	for _, written := range s.Source.File {
		pattern, err := s.variables().Expand(written)
		if err != nil {
			return nil, err
		}
		names, err := expandGlob(s.Source.Dir, pattern, allowsEmpty)
		if err != nil {
			return nil, diag.Errorf(written.Pos, "cannot list %s: %w", pattern.Shown, stripPath(err))
		}
		if len(names) == 0 && !allowsEmpty {
			return nil, diag.Errorf(written.Pos, "no file matches %s", pattern.Shown).Hintf("paths start from the template's directory; allow_empty: true accepts no match")
		}
		for _, name := range names {
			m := match{path: joinPath(s.Source.Dir, name), shown: redactName(name, pattern), pattern: pattern, pos: written.Pos}
			if name != pattern.Real {
				base, _ := doublestar.SplitPattern(filepath.ToSlash(pattern.Real))
				m.partitions = parsePartitions(strings.TrimPrefix(name, strings.TrimSuffix(base, "/")+"/"))
			}
			if !seen[m.path] {
				matches, seen[m.path] = append(matches, m), true
			}
		}
	}
	return matches, nil
}

func joinPath(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// expandGlob returns the names that a pattern matches, formatted as it formats them.
// A file whose own name looks like a glob, such as data[1].csv, is just that file.
func expandGlob(dir string, pattern Expanded, mayLack bool) ([]string, error) {
	_, err := os.Stat(pattern.ResolvePath(dir))
	if err == nil || !strings.ContainsAny(pattern.Real, "*?[{") {
		if mayLack && errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return []string{pattern.Real}, nil
	}
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern.Real))
	options := []doublestar.GlobOption{doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors()}
	if strings.Contains(rest, "**") { // which could follow a symlink cycle
		options = append(options, doublestar.WithNoFollow())
	}
	names, err := doublestar.Glob(os.DirFS(joinPath(dir, base)), rest, options...)
	// Excel keeps a lock file beside each workbook that is open.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), "~$") })
	slices.Sort(names)
	if base != "." || strings.HasPrefix(pattern.Real, "./") {
		for i, name := range names {
			names[i] = strings.TrimSuffix(base, "/") + "/" + name
		}
	}
	return names, err
}

// Matches reports whether the source reads a path, by any name, or would if it existed.
func Matches(spec Spec, path string) bool {
	patterns, _ := Paths(spec)
	for _, pattern := range patterns {
		base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
		relative, err := filepath.Rel(resolveSymlinks(base), resolveSymlinks(path))
		if resolveSymlinks(pattern) == resolveSymlinks(path) || err == nil && filepath.IsLocal(relative) && doublestar.MatchUnvalidated(rest, filepath.ToSlash(relative)) {
			return true
		}
	}
	target, err := os.Stat(path)
	if err != nil {
		return false
	}
	matches, _ := spec.matches()
	return slices.ContainsFunc(matches, func(m match) bool {
		info, err := os.Stat(m.path)
		return err == nil && os.SameFile(info, target)
	})
}

// resolveSymlinks returns an absolute path, with links followed as far as it exists.
func resolveSymlinks(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolveSymlinks(dir), filepath.Base(path))
	}
	return path
}

// redactName returns a name that a pattern matched, with ${env.NAME} in place of its value.
func redactName(name string, pattern Expanded) string {
	if name == pattern.Real {
		return pattern.Shown
	}
	var hidden strings.Builder
	shown := pattern.Shown
	for _, s := range pattern.Secrets {
		// The text just before the variable distinguishes its value from a coincidental match.
		before, after, _ := strings.Cut(shown, s.Shown)
		before, shown = filepath.ToSlash(before[strings.LastIndexAny(before, "*?]}")+1:]), after
		value := filepath.ToSlash(s.Value)
		if wild := strings.IndexAny(value, "*?[{"); wild >= 0 && !strings.Contains(name, value) {
			value = value[:wild]
		}
		if head, tail, ok := strings.Cut(name, before+value); ok {
			hidden.WriteString(head + before + s.Shown)
			name = tail
		}
	}
	return hidden.String() + name
}
