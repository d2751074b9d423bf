package main

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/urfave/cli/v2"
)

var update = flag.Bool("update", false, "rewrite the expected output in scripts, docs and examples")

// TestMain puts this test binary on PATH as edk.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"edk": main})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Setenv("EDK_WORKSPACE", "demo")
			e.Setenv("EDK_ROOT", filepath.Join(e.WorkDir, ".edk"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"append": appendText, "exits": assertExitCode, "orders": copyOrdersProject},
	})
}

// assertExitCode CODE COMMAND... runs a command that must end with that exit code.
func assertExitCode(ts *testscript.TestScript, _ bool, args []string) {
	exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("expected exit code %s, got %v", args[0], exit)
	}
}

// appendText FILE TEXT appends to a file, or creates it. In TEXT, \n is a line end.
func appendText(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	ts.Check(err)
	_, err = file.WriteString(strings.ReplaceAll(args[1], `\n`, "\n"))
	ts.Check(errors.Join(err, file.Close()))
}

// copyOrdersProject copies in the project that most scripts start from.
func copyOrdersProject(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("testdata/orders")))
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var visit func(path []string, c *cli.Command)
	visit = func(path []string, c *cli.Command) {
		name := strings.Join(path, " ")
		_, example, _ := strings.Cut(testProject{t, ""}.mustRun(append(path, "--help")...), "Example:")
		if !strings.Contains(example, "edk "+name) {
			t.Errorf("the help for %s has no example of it", name)
		}
		if !bytes.Contains(manual, []byte(name)) {
			t.Errorf("docs/commands.md does not mention %s", name)
		}
		for _, sub := range c.Subcommands {
			visit(append(path, sub.Name), sub)
		}
	}
	for _, c := range commands() {
		visit([]string{c.Name}, c)
	}
}

// A testProject is a directory in which a Go test runs edk, with the workspace demo.
type testProject struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T) testProject { return testProject{t, t.TempDir()} }

func (p testProject) path(name string) string { return filepath.Join(p.dir, name) }

func (p testProject) write(name, text string) {
	p.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.path(name)), 0o777), os.WriteFile(p.path(name), []byte(text), 0o666)); err != nil {
		p.t.Fatal(err)
	}
}

func (p testProject) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "EDK_WORKSPACE=demo", "EDK_ROOT="+p.path(".edk"))
	return cmd
}

// An processResult is how a process ended. Its code is -1 if it was killed or never started.
type processResult struct {
	stdout, stderr string
	code           int
}

func runProcess(cmd *exec.Cmd) processResult {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return processResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (p testProject) run(args ...string) processResult { return runProcess(p.command("edk", args...)) }

// mustRun runs edk and returns its standard output.
func (p testProject) mustRun(args ...string) string {
	p.t.Helper()
	o := p.run(args...)
	if o.code != 0 {
		p.t.Fatalf("edk %s: exit %d: %s", strings.Join(args, " "), o.code, o.stderr)
	}
	return o.stdout
}
