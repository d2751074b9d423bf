package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A pathSandbox restricts paths to the visible files under one directory, which is absolute and has no symlinks.
type pathSandbox string

// resolveSymlinks resolves the symlinks in path, whose last elements need not exist.
func resolveSymlinks(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if _, missing := os.Lstat(path); errors.Is(missing, fs.ErrNotExist) && filepath.Dir(path) != path {
		resolved, err = resolveSymlinks(filepath.Dir(path))
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return resolved, err
}

var (
	errOutside = errors.New("this leads outside the project directory")
	errHidden  = errors.New("this is a hidden file, such as those that hold secrets and settings")
)

// checkPath rejects a path outside the sandbox. The error omits the path,
// which may contain the value of ${env.NAME}.
func (f pathSandbox) checkPath(path string) error {
	resolved, err := resolveSymlinks(path)
	if err != nil || hasInnerParentRef(path) {
		return errOutside
	}
	switch rel, err := filepath.Rel(string(f), resolved); {
	case err != nil || !filepath.IsLocal(rel):
		return errOutside
	case rel != "." && IsHidden(rel):
		return errHidden
	}
	return nil
}

// IsHidden reports whether any element of the relative path rel starts with a dot.
func IsHidden(rel string) bool { return strings.Contains("/"+filepath.ToSlash(rel), "/.") }

// hasInnerParentRef reports whether ".." follows a name in path. If that name is a symlink, the
// operating system and filepath.Clean resolve the path differently.
func hasInnerParentRef(path string) bool {
	parts := strings.Split(filepath.ToSlash(path), "/")
	first := slices.IndexFunc(parts, func(s string) bool { return s != ".." && s != "." })
	return first >= 0 && slices.Contains(parts[first:], "..")
}

// checkGlob checks the literal prefix of pattern. Each match is checked when it is opened.
func (f pathSandbox) checkGlob(pattern string) error {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	if strings.Contains(rest, "..") && strings.Contains(rest, "/") {
		return errOutside
	}
	return cmp.Or(f.checkPath(base), f.checkPath(pattern))
}

func joinPath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
