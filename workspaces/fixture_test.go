package workspaces_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edk/workspaces"
)

// A testProject is a project directory with a workspace in it. The workspace is verified at cleanup.
type testProject struct {
	testing.TB

	dir     string
	root    *workspaces.Root
	project *workspaces.Project
	w       *workspaces.Workspace
}

// newTestProject writes template.yaml, and then files given as name and text.
func newTestProject(t testing.TB, template string, files ...string) *testProject {
	t.Helper()
	d := &testProject{TB: t, dir: t.TempDir()}
	d.root = &workspaces.Root{Dir: filepath.Join(d.dir, ".edk")}
	d.project, d.w = d.root.Project(filepath.Join(d.dir, "template.yaml")), d.openWorkspace("w")
	d.writeFile("template.yaml", template)
	for i := 0; i < len(files); i += 2 {
		d.writeFile(files[i], files[i+1])
	}
	t.Cleanup(func() {
		if d.w.Exists() {
			_, err := d.w.Verify(background)
			d.requireNoError(err)
		}
	})
	return d
}

var background = context.Background()

func (d *testProject) requireNoError(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *testProject) requireError(err error, substrings ...string) {
	d.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(err.Error(), substring) {
			d.Fatalf("expected an error with %q, got: %v", substring, err)
		}
	}
}

func (d *testProject) requireEqual(actual, expected string) {
	d.Helper()
	if actual != expected {
		d.Fatalf("got:\n%s\nexpected:\n%s", actual, expected)
	}
}

func (d *testProject) openWorkspace(name string) *workspaces.Workspace {
	w, err := d.root.Workspace(name)
	d.requireNoError(err)
	return w
}

func (d *testProject) writeFile(name, text string) {
	path := filepath.Join(d.dir, name)
	d.requireNoError(os.MkdirAll(filepath.Dir(path), 0o777))
	d.requireNoError(os.WriteFile(path, []byte(text), 0o666))
}

func (d *testProject) readFile(name string) string {
	d.Helper()
	data, err := os.ReadFile(filepath.Join(d.dir, name))
	d.requireNoError(err)
	return string(data)
}

func (d *testProject) editTemplate(old, now string) {
	d.writeFile("template.yaml", strings.Replace(d.readFile("template.yaml"), old, now, 1))
}

func (d *testProject) tryDeploy(o workspaces.DeployOptions) (*workspaces.Result, error) {
	o.Create, o.Confirm = true, func([]workspaces.Loss) error { return nil }
	return d.w.Deploy(background, d.project, o)
}

// deploy returns the version and each stream's action.
func (d *testProject) deploy() string {
	d.Helper()
	return d.formatResult(d.tryDeploy(workspaces.DeployOptions{}))
}

func (d *testProject) formatResult(r *workspaces.Result, err error) string {
	d.Helper()
	d.requireNoError(err)
	words := []string{fmt.Sprint("v", r.Version)}
	for _, task := range r.Streams {
		if words = append(words, task.Action); task.Action == "updated" {
			words[len(words)-1] = fmt.Sprintf("+%d~%d-%d", task.Added, task.Changed, task.Removed)
		}
	}
	return strings.Join(words, " ")
}

func newInput(format, text string) workspaces.Input {
	return workspaces.Input{Reader: strings.NewReader(text), Format: format}
}

var defaultCommit workspaces.CommitOptions

func (d *testProject) patch(source, csv string) (*workspaces.Result, error) {
	return d.w.Patch(background, source, newInput("csv", csv), defaultCommit)
}

// formatCSV returns rows as CSV with a space for each line break.
func (d *testProject) formatCSV(rows *workspaces.Rows, err error) string {
	d.Helper()
	d.requireNoError(err)
	defer rows.Close()
	var out bytes.Buffer
	d.requireNoError(rows.Write(&out, workspaces.Output{Format: "csv", WithKey: rows.Schema.Positional}))
	return strings.ReplaceAll(strings.TrimSuffix(out.String(), "\n"), "\n", " ")
}

func (d *testProject) getCSV(stream string) string {
	d.Helper()
	return d.formatCSV(d.w.Get(background, stream, workspaces.Query{}))
}
