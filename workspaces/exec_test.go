package workspaces_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edk/workspaces"
)

// The program's result for a row is its line in calls.log, so no two runs agree.
const nondeterministicTemplate = `
sources:
  a: {file: a.csv, key: id}
pipelines:
  calls:
    from: a
    stages:
      - %s
      - aggregate: {group_by: [n], aggregations: {rows: count()}}
`

func TestAnUpdateRetractsStoredProgramResults(t *testing.T) {
	const program = `exec: {command: [sh, count.sh], format: jsonl, fields: {n: int}`
	for name, stage := range map[string]string{
		"row":    program + "}",
		"stream": "partitionBy: [id]\n      - partitionedTransform: {stages: [{" + program + ", scope: stream}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newTestWorkspace(t, 0)
			w.root.Threads = 1
			files := map[string]string{
				"template.yaml": fmt.Sprintf(nondeterministicTemplate, stage), "a.csv": "id,x\n1,0\n2,0\n3,0\n",
				"count.sh": `while read -r row; do echo "$row" >> calls.log; echo "{\"n\": $(wc -l < calls.log)}"; done`,
			}
			if _, err := w.deploy(files, workspaces.DeployOptions{}); err != nil {
				t.Fatal(err)
			}
			for _, row := range []string{"2,1", "2,2", "4,0"} {
				if _, err := w.Patch(t.Context(), "a", workspaces.Input{Reader: strings.NewReader("id,x\n" + row + "\n"), Format: "csv"}, workspaces.CommitOptions{}); err != nil {
					t.Fatal(err)
				}
			}
			result, err := w.DeleteKeys(t.Context(), "a", []string{"1"}, workspaces.CommitOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if task := result.Streams[len(result.Streams)-1]; task.Action != "updated" || task.Removed != 1 || task.Rows != 3 {
				t.Errorf("the task is %+v, expected an update that removes 1 row and leaves 3", task)
			}
			if calls, err := os.ReadFile(filepath.Join(w.dir, "calls.log")); strings.Count(string(calls), "\n") != 6 {
				t.Errorf("the program was sent %q (%v), expected 6 rows", calls, err)
			}
		})
	}
}

func TestBoundsRejectANewCommand(t *testing.T) {
	w := newTestWorkspace(t, 0)
	text := fmt.Sprintf(nondeterministicTemplate, "exec: {command: [cat], input_fields: {n: id}, fields: {n: int}}")
	if _, err := w.deploy(map[string]string{"template.yaml": text, "a.csv": "id\n1\n"}, workspaces.DeployOptions{}); err != nil {
		t.Fatal(err)
	}
	p := w.root.Project(filepath.Join(w.dir, "template.yaml"))
	p.Within = p.Bounds()
	if _, err := p.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	p.Text = strings.Replace(text, "[cat]", "[tee]", 1)
	if _, err := p.Validate(t.Context()); err == nil || !strings.Contains(err.Error(), "no exec stage with this command") {
		t.Errorf("the error is %v, expected the new command to be rejected", err)
	}
}
