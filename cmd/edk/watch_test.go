//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A backgroundProcess is a running edk whose standard error the test follows.
type backgroundProcess struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.WriteCloser
	lines *bufio.Scanner
}

func (p testProject) start(args ...string) *backgroundProcess {
	b := &backgroundProcess{t: p.t, cmd: p.command("edk", args...)}
	b.stdin, _ = b.cmd.StdinPipe() // Start fails if these did
	stderr, _ := b.cmd.StderrPipe()
	if err := b.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	b.lines = bufio.NewScanner(stderr)
	timeout := time.AfterFunc(time.Minute, func() { _ = b.cmd.Process.Kill() })
	p.t.Cleanup(func() {
		timeout.Stop()
		_ = b.cmd.Process.Kill() // it has usually ended
	})
	return b
}

// waitForOutput reads on to a line that holds text.
func (b *backgroundProcess) waitForOutput(text string) {
	b.t.Helper()
	var passed []string
	for b.lines.Scan() {
		if passed = append(passed, b.lines.Text()); strings.Contains(b.lines.Text(), text) {
			return
		}
	}
	b.t.Fatalf("edk never said %q, only:\n%s", text, strings.Join(passed, "\n"))
}

func (b *backgroundProcess) interrupt(expectedCode int) {
	b.t.Helper()
	if err := b.cmd.Process.Signal(os.Interrupt); err != nil {
		b.t.Fatal(err)
	}
	if err := b.cmd.Wait(); b.cmd.ProcessState.ExitCode() != expectedCode {
		b.t.Errorf("after Ctrl-C: %v, expected exit %d", err, expectedCode)
	}
}

func TestWatch(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const source = "sources:\n  n: {file: data/**/*.csv}\n"
	p.write("template.yaml", source)
	p.write("data/a.csv", "n\n1\n")
	watch := p.start("template", "deploy", "-c", "--watch")
	deployed := func(version, stream, expected string) {
		t.Helper()
		watch.waitForOutput("committed version " + version)
		if got := p.mustRun("stream", "get", stream, "--format", "csv"); got != expected {
			t.Fatalf("version %s of %s is %q, expected %q", version, stream, got, expected)
		}
	}
	saveByRename := func(text string) {
		p.write("template.yaml~", text)
		if err := os.Rename(p.path("template.yaml~"), p.path("template.yaml")); err != nil {
			t.Fatal(err)
		}
	}
	deployed("1", "n", "n\n1\n")

	p.write("data/later/b.csv", "n\n2\n")
	deployed("2", "n", "n\n1\n2\n")

	saveByRename(source + "  m: {fil: more/m.csv}\n")
	watch.waitForOutput("template.yaml:3")
	saveByRename(source + "  m: {file: more/m.csv}\n")
	watch.waitForOutput("error: ")
	p.write("more/m.csv", "m\n3\n")
	deployed("3", "m", "m\n3\n")

	watch.interrupt(0)
}

func TestWatchFollowsSymlinksAndRenames(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, setup, change string }{
		"target of a glob's match": {"data/*.csv", "ln -s ../old/x/a.csv data/a.csv", "cp new/x/a.csv old/x/a.csv"},
		"retargeted file":          {"a.csv", "ln -s old/x/a.csv a.csv", "ln -sf new/x/a.csv a.csv"},
		"retargeted ancestor":      {"data/link/x/a.csv", "ln -s ../old data/link", "ln -sfn ../new data/link"},
		"linked directory in glob": {"data/*/x/*.csv", "ln -s ../old data/link", "cp new/x/a.csv old/x/a.csv"},
		"renamed ancestor":         {"data/old/x/a.csv", "mv old data", "mv data gone && mkdir data && mv new data/old"},
		"renamed project":          {"old/x/a.csv", "true", "mv ../project ../renamed && cp new/x/a.csv old/x/a.csv"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testProject{t, filepath.Join(t.TempDir(), "project")}
			runShell := func(script string) {
				if output, err := p.command("sh", "-c", script).CombinedOutput(); err != nil {
					t.Fatalf("%s: %v: %s", script, err, output)
				}
			}
			p.write("template.yaml", "sources:\n  n: {file: '"+c.file+"'}\n")
			p.write("old/x/a.csv", "n\n1\n")
			p.write("new/x/a.csv", "n\n1\n2\n")
			runShell("mkdir data && " + c.setup)
			watch := p.start("template", "deploy", "-c", "--watch", "--root", ".edk")
			watch.waitForOutput("watching for changes")
			runShell(c.change)
			watch.waitForOutput("2 rows")
			watch.waitForOutput("committed version 2")
			watch.interrupt(0)
		})
	}
}

func TestWatchDeploysAFileThatKeepsChanging(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", "sources:\n  n: {file: a.csv}\n")
	p.write("a.csv", "n\n1\n")
	watch := p.start("template", "deploy", "-c", "--watch")
	watch.waitForOutput("watching for changes")
	writer := p.command("sh", "-c", "while echo 1 >> a.csv; do sleep 0.1; done")
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = writer.Process.Kill()
		_ = writer.Wait() // reports the kill
	}()
	watch.waitForOutput("committed version 2")
	watch.interrupt(0)
}

func TestWaitingAndInterrupting(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", "sources:\n  n: {value: [{n: 1}]}\n")
	p.mustRun("template", "deploy", "-c")
	files := func() []string {
		names, _ := filepath.Glob(p.path(".edk/*"))
		return names
	}
	before := files()

	// A deploy holds the workspace while it reads a pipe that nobody finishes.
	p.write("slow.yaml", "sources:\n  n: {file: /dev/stdin, format: csv}\n")
	holder := p.start("template", "deploy", "-t", "slow.yaml")
	if _, err := io.WriteString(holder.stdin, "n\n"+strings.Repeat("2\n", 1<<20)); err != nil {
		t.Fatal(err)
	}
	waiter := p.start("stream", "delete", "n", "--key", "0")
	waiter.waitForOutput("waiting")
	waiter.interrupt(exitInterrupted)
	holder.interrupt(exitInterrupted)

	if got := p.mustRun("stream", "get", "n", "--format", "csv"); got != "n\n1\n" {
		t.Errorf("interrupted commands left %q", got)
	}
	if after := files(); !slices.Equal(before, after) {
		t.Errorf("the root held %v, and now holds %v", before, after)
	}
	p.mustRun("stream", "delete", "n", "--key", "0")
}
