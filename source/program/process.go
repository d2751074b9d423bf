package program

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"edk/source/format"
)

// docs/limits.md lists these limits.
const (
	baseOutputBytes, maxOutputRatio = 256 << 20, 250
	maxRowlessTextBytes             = 2 * format.MaxRow
	stderrTailBytes                 = 4 << 10
	// drainTimeout is how long the descendants of a process that has exited may keep its output open without writing.
	drainTimeout = 2 * time.Second
	// exitGracePeriod is how long a process whose output is invalid has to exit with a status of its own.
	exitGracePeriod = 200 * time.Millisecond
)

// A process is a running program. It is the io.Writer of its standard input and the io.Reader of its standard output.
type process struct {
	spec          Spec
	command       *exec.Cmd
	stdin, stdout *os.File
	stderr        *tailBuffer
	cancel        context.CancelCauseFunc // kills it

	exited  chan struct{}
	exitErr error // valid once exited is closed

	inputBytes                atomic.Int64
	outputBytes, rowlessBytes int64
}

// startProcess starts spec.Command in a process group of its own, which is killed when ctx is cancelled.
func startProcess(ctx context.Context, cancel context.CancelCauseFunc, spec Spec) (*process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	p := &process{spec: spec, command: exec.Command(spec.Command[0], spec.Command[1:]...), cancel: cancel, exited: make(chan struct{})} //nolint:noctx // kill also ends the descendants
	p.stderr = &tailBuffer{process: p}
	childStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdin.Close()
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childStdout.Close()
	p.stdin, p.stdout = stdin, stdout
	command := p.command
	command.Dir, command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = spec.Dir, childStdin, childStdout, p.stderr, exitGracePeriod
	configureProcess(command, stdin, stdout)
	if err := command.Start(); err != nil {
		_, _ = stdin.Close(), stdout.Close() // nothing was written
		return nil, newError("the program must be on PATH, or be a path from the template's directory, such as ./score", "cannot be started: %w", err)
	}
	go func() {
		if err := command.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			p.exitErr = newError("", "failed: %w", err)
			killProcessGroup(command.Process)
		}
		close(p.exited)
		p.extendDrainDeadline()
	}()
	context.AfterFunc(ctx, func() {
		select {
		case <-p.exited: // wait kills the descendants
		default:
			killProcessGroup(command.Process)
		}
		_ = stdout.Close() // which unblocks Read
	})
	return p, nil
}

// Write discards what the process no longer reads. The remaining rows are still evaluated and counted.
func (p *process) Write(data []byte) (int, error) {
	p.inputBytes.Add(int64(len(data)))
	_, _ = p.stdin.Write(data)
	return len(data), nil
}

func (p *process) closeInput() { _ = p.stdin.Close() } // a pipe has no buffered data to lose

func (p *process) extendDrainDeadline() {
	_ = p.stdout.SetReadDeadline(time.Now().Add(drainTimeout)) // without deadlines, the timeout applies
}

func (p *process) Read(data []byte) (int, error) {
	select {
	case <-p.exited:
		p.extendDrainDeadline()
	default:
	}
	n, err := p.stdout.Read(data)
	p.outputBytes, p.rowlessBytes = p.outputBytes+int64(n), p.rowlessBytes+int64(n)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && p.spec.IsRowScope: // the row count shows whether the output is complete
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, newError("wait for its child processes, or redirect their output", "exited, but a process that it started keeps its standard output open")
	case p.spec.Format != "arrow" && p.rowlessBytes > maxRowlessTextBytes:
		return 0, newError("", "wrote more than the limit of %s without a row", humanize.IBytes(maxRowlessTextBytes))
	case p.spec.IsRowScope && p.spec.MaxOutputBytes == 0: // the row count bounds the output
		return n, err
	}
	if limitErr := p.checkOutputSize("standard output", p.outputBytes); limitErr != nil {
		return 0, limitErr
	}
	return n, err
}

func (p *process) resetRowlessBytes() { p.rowlessBytes = 0 }

// checkOutputSize fails if byteCount, the bytes written to one of the process's outputs, exceeds max_output.
func (p *process) checkOutputSize(output string, byteCount int64) error {
	limit := p.spec.MaxOutputBytes
	if limit == 0 {
		limit = baseOutputBytes + maxOutputRatio*p.inputBytes.Load()
	}
	if byteCount <= limit {
		return nil
	}
	return newError("raise max_output if that is intended", "wrote more than the limit of %s to its %s", humanize.IBytes(uint64(limit)), output)
}

// wait returns the process's own failure, if any, and kills its descendants. With abort it kills a process that is still running.
func (p *process) wait(abort bool) (err error) {
	var grace <-chan time.Time
	if abort {
		grace = time.After(exitGracePeriod)
	}
	select {
	case <-p.exited:
		err = p.exitErr
	case <-grace:
	}
	killProcessGroup(p.command.Process)
	<-p.exited
	p.closeInput()
	return err
}

// A tailBuffer keeps the end of a process's standard error. It may be read once the process has exited.
type tailBuffer struct {
	process   *process
	tail      []byte
	byteCount int64
}

func (b *tailBuffer) Write(data []byte) (int, error) {
	b.byteCount += int64(len(data))
	b.tail = append(b.tail, data[max(len(data)-stderrTailBytes, 0):]...)
	b.tail = b.tail[max(len(b.tail)-stderrTailBytes, 0):]
	if err := b.process.checkOutputSize("standard error", b.byteCount); err != nil {
		b.process.cancel(err)
	}
	return len(data), nil
}

// String returns the last lines, indented.
func (b *tailBuffer) String() string {
	const maxLines, indent = 20, "  | "
	text := strings.TrimSpace(strings.ToValidUTF8(string(b.tail), "\ufffd"))
	if text == "" {
		return ""
	}
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return indent + strings.Join(lines[max(len(lines)-maxLines, 0):], "\n"+indent)
}
