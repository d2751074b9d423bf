package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"edk/internal/diag"
	"edk/source"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// GetProgramDir returns the working directory of exec stages: that of the main template file.
func (p *Project) GetProgramDir() string {
	if p.home != "" {
		return p.home
	}
	return p.dir()
}

func (p *Project) resolveProgramPath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.GetProgramDir(), path)
}

// listArgumentPaths returns the items of stage's command that could name files, and the value of each that is NAME=VALUE.
func listArgumentPaths(stage *template.Exec) (paths []template.Name) {
	for _, argument := range stage.Command {
		paths = append(paths, argument)
		if _, value, ok := strings.Cut(argument.Text, "="); ok {
			paths = append(paths, template.Name{Text: value, Pos: argument.Pos})
		}
	}
	return paths
}

// ListProgramPatterns returns the paths and globs of the files whose contents are part of a fingerprint.
func (p *Project) ListProgramPatterns() (patterns []string) {
	for _, stage := range p.ListExecStages() {
		for _, argument := range listArgumentPaths(stage) {
			if _, err := source.StatFile(p.resolveProgramPath(argument.Text)); err == nil {
				patterns = append(patterns, p.resolveProgramPath(argument.Text))
			}
		}
		for _, dependency := range stage.DependsOn {
			patterns = append(patterns, p.resolveDependency(dependency.Text))
		}
	}
	return patterns
}

// resolveDependency returns the path or glob for an item of depends_on.
func (p *Project) resolveDependency(name string) string {
	path := p.resolveProgramPath(name)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "**")
	}
	return path
}

// matchDependency returns the files of an item of depends_on, as paths from the program's directory.
func (p *Project) matchDependency(name string) ([]string, error) {
	base, glob := doublestar.SplitPattern(filepath.ToSlash(name))
	if info, err := os.Stat(p.resolveProgramPath(name)); err == nil && info.IsDir() {
		base, glob = name, "**"
	} else if err == nil {
		return []string{name}, nil
	}
	matches, err := doublestar.Glob(os.DirFS(p.resolveProgramPath(base)), glob, doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	// Python writes its bytecode cache when the program runs.
	matches = slices.DeleteFunc(matches, func(match string) bool { return strings.Contains("/"+match, "/__pycache__/") })
	for i, match := range matches {
		matches[i] = filepath.ToSlash(filepath.Join(base, match))
	}
	if slices.Sort(matches); err == nil && len(matches) == 0 {
		err = errors.New("no file matches")
	}
	return matches, err
}

// hashProgramFiles hashes the names and contents of the files that the exec stages of pl depend on. It is empty if there are none.
func (p *Project) hashProgramFiles(ctx context.Context, pl *template.Pipeline) (string, error) {
	var parts [][]byte
	var diagnostics diag.List
	for _, stage := range pl.Stages.ListExecStages() {
		paths := slices.DeleteFunc(listArgumentPaths(stage), func(argument template.Name) bool {
			_, err := source.StatFile(p.resolveProgramPath(argument.Text))
			return err != nil
		})
		for _, dependency := range stage.DependsOn {
			matches, err := p.matchDependency(dependency.Text)
			if err != nil {
				diagnostics.Addf(dependency.Pos, "cannot read %q of depends_on: %w", dependency.Text, err).Hintf("paths start from the main template's directory")
			}
			for _, match := range matches {
				paths = append(paths, template.Name{Text: match, Pos: dependency.Pos})
			}
		}
		for _, path := range paths {
			digest, err := hashFile(ctx, p.resolveProgramPath(path.Text))
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			if err != nil {
				diagnostics.Addf(path.Pos, "cannot read %q, which the exec stage depends on: %w", path.Text, err)
			}
			parts = append(parts, []byte(path.Text), []byte(digest))
		}
	}
	if parts == nil {
		return "", diagnostics.Err()
	}
	return catalog.Hash(parts...), diagnostics.Err()
}

// fileDigests maps a path to its latest fileDigest, so that a long-running command reads a large model once.
var fileDigests sync.Map

type fileDigest struct {
	fingerprint source.FileFingerprint
	digest      string
}

func hashFile(ctx context.Context, path string) (string, error) {
	fingerprint, err := source.FingerprintFile(path)
	if err != nil {
		return "", err
	}
	if cached, ok := fileDigests.Load(path); ok && cached.(fileDigest).fingerprint.Equal(fingerprint) {
		return cached.(fileDigest).digest, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which makes the copy fail
	hash := xxh3.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	digest := fmt.Sprintf("%x", hash.Sum128().Bytes())
	if fingerprint.Trusted {
		fileDigests.Store(path, fileDigest{fingerprint, digest})
	}
	return digest, nil
}
