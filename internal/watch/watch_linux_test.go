package watch

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestRunWaitsForAFileToBeClosed(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "rows.csv")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	writeSlowly := func() {
		file, _ := os.Create(path) // a failure shows in what is read
		defer file.Close()
		_, _ = file.WriteString("first half, ")
		time.Sleep(3 * debounceInterval)
		_, _ = file.WriteString("second half")
	}

	var read []string
	err := Run(ctx, func() Files {
		return Files{Dirs: []string{dir}, Match: func(name string) bool { return name == path }}
	}, func() {
		text, _ := os.ReadFile(path)
		if read = append(read, string(text)); len(read) == 1 {
			go writeSlowly()
		} else {
			stop()
		}
	})
	if expected := []string{"", "first half, second half"}; err != nil || !slices.Equal(read, expected) {
		t.Errorf("read %q (%v), expected %q", read, err, expected)
	}
}
