package workspaces_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"edk/workspaces"
)

func TestValidateReportsEveryPhaseOnce(t *testing.T) {
	d := newTestProject(t, `sources:
  good: {value: [{n: 1}]}
  lost: {file: nowhere.csv}
  twice: {key: n, value: [{n: 1}, {n: 1}]}
pipelines:
  typo: {from: good, stages: [{filter: m > 0}]}
  stage: {from: good, stages: [{filter: z}, {sortt: [n]}]}
  name: {from: goood}
  after: {from: typo, stages: [{filter: anything}]}
  beside: {from: good, stages: [{filter: 'n in inputs.lost'}, {leftJoin: {right_input: stage}}]}
sinks: {out: {from: god, file: out.csv}}
tests: {t: {expect: {nothing: []}}}
`)
	_, err := d.project.Validate(background)
	diagnostics, _ := errors.AsType[workspaces.Mistakes](err)
	var lines []int
	for _, m := range diagnostics {
		lines = append(lines, m.Pos.Line)
	}
	if !slices.Equal(lines, []int{3, 4, 6, 7, 7, 8, 11, 12}) {
		t.Fatal(lines, err)
	}
	_, deployErr := d.tryDeploy(workspaces.DeployOptions{})
	d.requireError(deployErr, err.Error())
}

func TestPlanAndPreviewWriteNothing(t *testing.T) {
	d := newShopProject(t)
	plan := func() string {
		p, err := d.project.Plan(background, d.w, workspaces.DeployOptions{})
		d.requireNoError(err)
		return fmt.Sprint(p.Steps, len(p.Conflicts))
	}
	d.requireEqual(plan(), "[{Writable.rows add it is new} {Pipeline.big add it is new} {Pipeline.total add it is new}] 0")
	d.requireEqual(d.formatCSV(d.project.Preview(background, d.w, "total", workspaces.PreviewOptions{Stages: new(1), Limit: 1})), "id,n 1,1")
	if _, err := os.Stat(d.root.Dir); err == nil {
		t.Fatal("the root was created")
	}
	d.deploy()
	d.formatResult(d.patch("rows", "id,n\n9,9\n"))
	before := d.readFile(".edk/w.db")
	d.project.Vars = map[string]string{"floor": "1"}
	d.requireEqual(plan(), "[{Writable.rows reuse it gives the same rows} {Pipeline.big recompute the variable floor has changed} "+
		"{Pipeline.total recompute it reads big, which may change}] 0")
	d.requireEqual(d.formatCSV(d.project.Preview(background, d.w, "total", workspaces.PreviewOptions{})), "n 11")
	if d.readFile(".edk/w.db") != before {
		t.Fatal("the workspace was written to")
	}
}

func TestTemplateTests(t *testing.T) {
	d := newTestProject(t, shopTemplate+`
  groups: {from: rows, stages: [{aggregate: {group_by: [n], aggregations: {c: count()}}}]}
  after: {from: groups, stages: [{withFields: {k: key}}]}
  was: {from: rows@prev}
tests:
  keyed: {given: {rows: [{id: 2, n: 5}, {id: 1, n: 4}]}, expect: {big: [{n: 4}, {n: 5}], total: {n: 9}}}
  pipeline: {given: {groups: [{n: 7, c: 1}, {n: 3}]}, expect: {after: [{k: 3, c: null}, {k: 7}]}}
  prev: {given: {rows: [], rows@prev: [{id: 1, n: 1}]}, expect: {was: [{n: 1}]}}
  error: {given: {rows: [{id: 1, n: 1000}]}, expect_error: too big}
  no error: {given: {rows: [{id: 1, n: 1}]}, expect_error: too big}
  differs: {given: {rows: [{id: 1, n: 4}, {id: 2, n: 5}]}, expect: {big: [{id: 1, n: 3}], total: {n: 8}}}
`, "rows.csv", "id,n\n1,1\n")
	results, err := d.project.Test(background)
	d.requireNoError(err)
	var failures []string
	for _, r := range results {
		failures = append(failures, r.Failures...)
	}
	d.requireEqual(strings.Join(failures, "\n"), `expected an error containing "too big", but there was none
big:
  the number of rows is 2, expected 1
  row 1: n is 4, expected 3
  row 2: unexpected {id: 2, n: 5}
total:
  n is 9, expected 8`)

	d.requireNoError(os.Remove(filepath.Join(d.dir, "rows.csv")))
	if results, err = d.project.Test(background, "keyed"); err != nil || len(results) != 1 || !results[0].Passed {
		t.Fatal("a replaced source needs no file:", results, err)
	}
}

func TestGraph(t *testing.T) {
	d := newTestProject(t, `{sources: {'a "b"': {file: absent.csv}}, pipelines: {p: {from: 'a "b"@prev'}}, sinks: {out: {from: p, file: p.csv}}}`)
	g, err := d.project.Graph()
	d.requireNoError(err)
	d.requireEqual(g.Mermaid(), `flowchart LR
  n0[("a #quot;b#quot;")]
  n1["p"]
  n2[/"out"/]
  n0 -. prev .-> n1
  n1 --> n2
`)
	if !strings.Contains(g.DOT(), `n0 [label="a \"b\"", shape=cylinder];`) {
		t.Fatal(g.DOT())
	}
}

func TestWatched(t *testing.T) {
	d := newTestProject(t, "include: [more/*.yaml]\nsources: {s: {file: 'data/**/*.csv'}}", "data/2021/a.csv", "", "data/notes.txt", "")
	w := d.project.Watched()
	for name, expected := range map[string]bool{
		"template.yaml": true, "more": true, "more/new.yaml": true, "data/2021": true, "data/2022/b.csv": true,
		"data/notes.txt": false, "out.csv": false, ".edk/w.db": false,
	} {
		if w.Match(filepath.Join(d.dir, name)) != expected {
			t.Errorf("%s: expected %t", name, expected)
		}
	}
	if !slices.Contains(w.Dirs, d.dir) || !slices.Contains(w.Dirs, filepath.Join(d.dir, "data", "2021")) {
		t.Error(w.Dirs)
	}
}

func TestSandboxedTemplate(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, "n\n1\n")
	}))
	defer server.Close()
	t.Setenv("EDK_TEST_FILE", "in")
	own := "vars: {name: a}\nsources: {u: {url: '" + server.URL + "/${name}.csv'}, e: {file: '${env.EDK_TEST_FILE}.csv'}}"
	d := newTestProject(t, own, "in.csv", "n\n1\n")
	outside := newTestProject(t, "sources: {o: {value: 1}}", "out.csv", "n\n1\n").dir
	if os.Symlink(outside, filepath.Join(d.dir, "link")) != nil || os.Symlink(filepath.Join(outside, "out.csv"), filepath.Join(d.dir, "linked.csv")) != nil {
		t.Skip("symbolic links cannot be made here")
	}
	d.project.Within = d.project.Bounds()
	const sink = "sources: {s: {value: 1}}\nsinks: {k: {from: s, format: csv, file: "
	for text, expected := range map[string]string{
		"sources: {s: {file: '" + outside + "/out.csv'}}":           "outside",
		"sources: {s: {file: ../" + filepath.Base(outside) + "/*}}": "outside",
		"sources: {s: {file: link/out.csv}}":                        "outside",
		"sources: {s: {file: 'link*.csv'}}":                         "outside",
		"include: [link/template.yaml]":                             "outside",
		sink + "link/new.csv}}":                                     "outside",
		sink + ".edk/x}}":                                           "hidden",
		sink + "template.yaml}}":                                    "part of the template",
		sink + "'${env.EDK_TEST_FILE}'}}":                           "own template",
		"sources: {s: {sqlite: {file: a.db, query: select 1}}}":     "own template",
		strings.Replace(own, "name: a", "name: b", 1):               "own template",
	} {
		d.project.Text = text
		_, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireError(err, expected)
	}
	if asked.Load() > 0 {
		t.Fatal("a refused template reached the server")
	}
	d.project.Text = own + "\npipelines: {p: {from: u}}\nsinks: {k: {from: e, file: out/e.csv}}"
	d.deploy()
	d.requireEqual(d.readFile("out/e.csv"), "n\n1\n")
}

func TestNames(t *testing.T) {
	d := newShopProject(t)
	for _, name := range []string{"", "..", "../w", "a/b", `a\b`, ".hidden", "-w", "a:b", "a\n", strings.Repeat("a", 101)} {
		_, err := d.root.Workspace(name)
		d.requireError(err, "cannot name")
	}
	d.w = d.openWorkspace("staging")
	d.deploy()
	d.requireEqual(d.readFile(".edk/.gitignore"), "*\n")
	_, err := d.openWorkspace("stagign").Log(background, 0)
	if d.requireError(err, `did you mean "staging"`); !errors.Is(err, workspaces.ErrNotFound) {
		t.Fatal(err)
	}
	for _, tag := range []string{"7", "HEAD", "a^", "2021-04-05", ""} {
		_, err := d.w.Tag(background, tag, "")
		d.requireError(err, "cannot be a tag")
	}
	d.writeFile("below/deep/x", "")
	t.Chdir(filepath.Join(d.dir, "below", "deep"))
	found, err := workspaces.FindRoot("")
	d.requireNoError(err)
	list, err := found.List(background)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(len(list), list[0].Name, list[0].Version, list[0].Streams), "1staging1 3")
}
