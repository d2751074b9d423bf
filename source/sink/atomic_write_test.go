package sink

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceLargeFile(t *testing.T) {
	path, chunk := filepath.Join(t.TempDir(), "large"), make([]byte, 3<<20)
	err := ReplaceFile(path, func(w io.Writer) (err error) {
		for i := 0; i < 7 && err == nil; i++ {
			_, err = w.Write(chunk)
		}
		return err
	})
	if info, _ := os.Stat(path); err != nil || info.Size() != 21<<20 {
		t.Errorf("got %v and %v", info, err)
	}
}

func TestOnlyOrphanTempFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{tempPrefix + rand.Text() + tempSuffix, ".edk-notes.tmp"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// The inner call runs while the outer one's temporary file is in use.
	err := ReplaceFile(filepath.Join(dir, "a"), func(io.Writer) error {
		return ReplaceFile(filepath.Join(dir, "b"), func(io.Writer) error { return nil })
	})
	if err != nil {
		t.Fatal(err)
	}
	if ReplaceFile(filepath.Join(dir, "c"), func(io.Writer) error { return io.ErrShortWrite }) == nil {
		t.Fatal("a failed write succeeded")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 3 || entries[0].Name() != ".edk-notes.tmp" {
		t.Errorf("the directory holds %v", entries)
	}
}
