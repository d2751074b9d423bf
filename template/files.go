package template

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"

	"edk/internal/diag"
)

// A FileReader gives Load its files.
type FileReader interface {
	ReadFile(path string) ([]byte, error)
	// Glob returns the files that match pattern, which starts from dir. The paths start with dir.
	Glob(dir, pattern string) ([]string, error)
}

// Disk reads real files.
type Disk struct{}

// ReadFile reads a file, or enough of it to show that it is too large for a template.
func (Disk) ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	return data, errors.Join(err, f.Close())
}

// Glob matches as a shell does, passing over hidden files such as editors leave.
func (Disk) Glob(dir, pattern string) ([]string, error) {
	matches, err := doublestar.Glob(os.DirFS(dir), pattern,
		doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches, err
}

// Restore rebuilds a template from its Files (which marshal as JSON).
func Restore(files []*diag.File) (*Template, error) {
	if len(files) == 0 {
		return &Template{}, nil
	}
	texts := storedFiles{}
	for _, f := range files {
		texts[filepath.Clean(f.Name)] = f.Text
	}
	return Load(files[0].Name, texts)
}

// storedFiles holds the text of files by their paths.
type storedFiles map[string]string

func (s storedFiles) ReadFile(path string) ([]byte, error) {
	text, ok := s[filepath.Clean(path)]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return []byte(text), nil
}

func (s storedFiles) Glob(dir, pattern string) ([]string, error) {
	var matches []string
	for path := range s {
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) && doublestar.MatchUnvalidated(pattern, filepath.ToSlash(rel)) {
			matches = append(matches, path)
		}
	}
	return matches, nil
}
