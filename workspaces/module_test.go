package workspaces_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The program in the manual is built as another module, which cannot import internal packages.
func TestProgramInAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("it links a program")
	}
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	ours := &testProject{TB: t, dir: checkout}
	page := ours.readFile("docs/go-api.md")
	fence := func(kind string) string {
		return regexp.MustCompile("(?s)```" + kind + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	// This module's requirements let the build run without the network.
	mod := strings.Replace(ours.readFile("go.mod"), "module edk", "module outside", 1) + fmt.Sprintf("\nrequire edk v0.0.0\nreplace edk => %q\n", checkout)
	d := newTestProject(t, fence("yaml"), "main.go", fence("go"), "go.mod", mod, "go.sum", ours.readFile("go.sum"))
	run := exec.CommandContext(t.Context(), "go", "run", ".")
	run.Dir, run.Env = d.dir, append(os.Environ(), "GOWORK=off")
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	d.requireEqual(string(out), fence("text"))
}
