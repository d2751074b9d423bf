package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"edk/template"
	"edk/workspaces/internal/build"
)

// A PathSet is a set of files, which need not exist.
type PathSet struct {
	Patterns []string // absolute paths and globs, with forward slashes
}

// LoadTemplate loads a template and adds the paths of its files.
func (s *PathSet) LoadTemplate(path string, vars map[string]string) *build.Project {
	return build.Load(path, recordingFileReader{s}, vars)
}

// Add adds a path or glob, and its target if it is a symlink.
func (s *PathSet) Add(pattern string) {
	if abs, err := filepath.Abs(pattern); err == nil {
		s.Patterns = append(s.Patterns, filepath.ToSlash(abs))
	}
	// Editing a link's target raises no event beside the link.
	if target, err := resolveSymlinks(pattern); err == nil {
		s.Patterns = append(s.Patterns, filepath.ToSlash(target))
	}
}

// Match reports whether an absolute path is in the set, or is an ancestor directory of a possible member.
func (s PathSet) Match(path string) bool {
	slashed := filepath.ToSlash(path)
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		if strings.HasPrefix(pattern+"/", slashed+"/") || doublestar.MatchUnvalidated(pattern, slashed) {
			return true
		}
		base, rest := doublestar.SplitPattern(pattern)
		below, ok := strings.CutPrefix(slashed, base+"/")
		return ok && IsRecursive(rest) && !IsHidden(below) && IsDir(path)
	})
}

// IsRecursive reports whether glob matches paths in subdirectories.
func IsRecursive(glob string) bool {
	return strings.Contains(glob, "/") || strings.Contains(glob, "**")
}

// IsDir reports whether path is a directory or a symlink to one.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// recordingFileReader reads from disk and records each requested path, whether or not it exists.
type recordingFileReader struct{ paths *PathSet }

func (f recordingFileReader) ReadFile(path string) ([]byte, error) {
	f.paths.Add(path)
	return template.Disk{}.ReadFile(path)
}

func (f recordingFileReader) Glob(dir, pattern string) ([]string, error) {
	f.paths.Add(joinPath(dir, pattern))
	return template.Disk{}.Glob(dir, pattern)
}
