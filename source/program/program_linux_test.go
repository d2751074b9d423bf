package program

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
)

func TestCancellationKillsDescendants(t *testing.T) {
	dir, fields := t.TempDir(), []column.Field{{Name: "x", Type: column.Int.Type()}}
	if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := parallel.NewJob(ctx)
	spec := Spec{Command: []string{"sh", "-c", "sleep 1000 > fifo & wait"}, Dir: dir, Input: fields, Output: fields, Timeout: time.Hour}
	p, err := New(job, spec, column.NewStream())
	if err != nil {
		t.Fatal(err)
	}
	result := make(chan error)
	go func() { result <- p.Run(job, column.NewStream(), func(*column.Batch) bool { return true }) }()
	fifo, err := os.Open(filepath.Join(dir, "fifo")) // returns once the descendant has started
	if err != nil {
		t.Fatal(err)
	}
	defer fifo.Close()
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("Run returned %v, expected context.Canceled", err)
	}
	if err := fifo.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(fifo); err != nil {
		t.Errorf("the descendant still has the FIFO open: %v", err)
	}
}
