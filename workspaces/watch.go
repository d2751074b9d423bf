package workspaces

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"edk/source"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/sandbox"
)

// Watched is the files that a deploy reads, or would read if they existed.
type Watched struct {
	// Dirs are the absolute directories in which those files can appear or change.
	Dirs []string

	paths sandbox.PathSet
}

// Watched returns what a redeploy depends on. It also accepts an invalid template.
func (p *Project) Watched() Watched { return p.listWatched() }

// listWatched is Watched, together with the sources' files of other templates.
func (p *Project) listWatched(others ...*build.Project) Watched {
	var w Watched
	for _, loaded := range append(others, w.paths.LoadTemplate(p.Path, p.Vars)) {
		for _, s := range loaded.Sources {
			if s.Inline == nil {
				paths, _ := source.Paths(loaded.Spec(s)) // the deploy reports what is wrong
				for _, path := range paths {
					w.paths.Add(path)
				}
			}
		}
		for _, pattern := range loaded.ListProgramPatterns() {
			w.paths.Add(pattern)
		}
	}
	for _, pattern := range w.paths.Patterns {
		w.Dirs = append(w.Dirs, listDirs(pattern)...)
	}
	slices.Sort(w.Dirs)
	w.Dirs = slices.Compact(w.Dirs)
	return w
}

// Match reports whether a change to an absolute path requires a redeploy: it is one of the files, or an ancestor directory.
func (w Watched) Match(path string) bool { return w.paths.Match(path) }

// listDirs returns the existing directories in which a match of pattern, or a directory on its path, can appear.
func listDirs(pattern string) []string {
	if _, err := os.Lstat(pattern); err == nil {
		return []string{filepath.Dir(pattern)}
	}
	base, glob := doublestar.SplitPattern(pattern)
	base = filepath.FromSlash(base)
	recursive := sandbox.IsRecursive(glob) && sandbox.IsDir(base)
	for !sandbox.IsDir(base) && filepath.Dir(base) != base {
		base = filepath.Dir(base)
	}
	if !recursive {
		return []string{base}
	}
	// As in a source's glob, symlinks are followed unless ** could loop through them.
	followLinks, maxDepth := !strings.Contains(glob, "**"), strings.Count(glob, "/")
	var dirs []string
	var visit func(dir string, depth int)
	visit = func(dir string, depth int) {
		dirs = append(dirs, dir)
		if followLinks && depth == maxDepth {
			return
		}
		entries, _ := os.ReadDir(dir) // a directory that cannot be listed cannot be watched
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if !sandbox.IsHidden(entry.Name()) && (entry.IsDir() || followLinks && sandbox.IsDir(path)) {
				visit(path, depth+1)
			}
		}
	}
	visit(base, 0)
	return dirs
}
