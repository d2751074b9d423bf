package fsutil

import (
	"errors"
	"os"
	"runtime"
)

// SyncDir makes a rename within dir durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot, and journals renames instead
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
