// Package scaffold is the small project that `edk init` writes.
package scaffold

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed project
var embedded embed.FS

// Write puts the project in dir and returns the files written. If any of them exists, it writes none.
func Write(dir string) ([]string, error) {
	project, err := fs.Sub(embedded, "project")
	if err != nil {
		return nil, err
	}
	var paths []string
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s already exists; name a new directory: edk init DIR", path)
		}
		paths = append(paths, path)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return paths, os.CopyFS(dir, project)
}
