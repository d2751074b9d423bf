// Package fsutil creates temporary files and syncs directories.
package fsutil

import (
	"fmt"
	"os"
)

// A TempFile is a temporary file that does not outlive the process.
type TempFile struct {
	*os.File

	linked bool
}

// CreateTemp creates a temporary file in dir. It is unlinked immediately where
// the system allows that, so that a killed process leaves no file.
func CreateTemp(dir string) (*TempFile, error) {
	f, err := os.CreateTemp(dir, ".edk-scratch-")
	if err != nil {
		return nil, fmt.Errorf("creating a temporary file: %w", err)
	}
	return &TempFile{File: f, linked: os.Remove(f.Name()) != nil}, nil
}

// Close closes the file and frees its space.
func (f *TempFile) Close() error {
	err := f.File.Close()
	if f.linked {
		return os.Remove(f.Name())
	}
	return err
}
