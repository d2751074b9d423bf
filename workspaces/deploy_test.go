package workspaces_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"edk/workspaces"
)

const shopTemplate = `
vars: {floor: 0}
sources:
  rows: {file: rows.csv, key: id}
pipelines:
  big: {from: rows, stages: [{filter: n > vars.floor}]}
  total: {from: big, stages: [{error: {if: n > 999, message: '"too big"'}}, {aggregate: {aggregations: {n: sum(n)}}}]}
`

func newShopProject(t *testing.T) *testProject {
	return newTestProject(t, shopTemplate, "rows.csv", "id,n\n1,1\n2,2\n3,-3\n")
}

func TestDeployDoesOnlyWhatChanged(t *testing.T) {
	d := newShopProject(t)
	d.requireEqual(d.deploy(), "v1 rebuilt rebuilt rebuilt")
	d.requireEqual(d.deploy(), "v1 reused reused reused")
	d.requireEqual(d.formatResult(d.tryDeploy(workspaces.DeployOptions{Full: true})), "v1 rebuilt rebuilt rebuilt")
	d.editTemplate("sources:", "# a comment\nsources:")
	d.writeFile("rows.csv", "id,n\n3,-3\n2,2\n1,1\n")
	d.requireEqual(d.deploy(), "v1 reused reused reused")
	d.writeFile("rows.csv", "id,n\n1,1\n2,2\n3,-4\n")
	d.requireEqual(d.deploy(), "v2 +0~1-0 +0~0-0 reused")
	d.project.Vars = map[string]string{"floor": "1"}
	d.requireEqual(strings.Fields(d.deploy())[2], "rebuilt")
	d.requireEqual(d.getCSV("total"), "n 2")
	d.requireNoError(os.Remove(filepath.Join(d.dir, "rows.csv")))
	d.requireNoError(os.Remove(filepath.Join(d.dir, "template.yaml")))
	d.formatResult(d.patch("rows", "id,n\n4,1\n5,5\n"))
	d.requireEqual(d.getCSV("total"), "n 7")
}

func TestLargeChangeIsRebuilt(t *testing.T) {
	file := func(step int) string {
		text := []byte("id,n\n")
		for i := range 30000 {
			text = fmt.Appendf(text, "%d,%d\n", i, min(i%step, 1))
		}
		return string(text)
	}
	d := newTestProject(t, shopTemplate, "rows.csv", file(1000))
	d.deploy()
	d.writeFile("rows.csv", file(500))
	d.requireEqual(strings.Fields(d.deploy())[1], "+0~30-0")
	d.writeFile("rows.csv", file(2))
	d.requireEqual(d.deploy(), "v3 rebuilt rebuilt rebuilt")
	d.requireEqual(d.getCSV("total"), "n 15000")
}

func TestNewFilesUnderAGlob(t *testing.T) {
	for options, expected := range map[string]string{
		"":                             "key,id,n 0,1,1 1,2,2 2,2,20 3,3,3",
		"key: id, on_duplicate: first": "id,n 1,1 2,2 3,3",
		"key: id, on_duplicate: last":  "id,n 1,1 2,20 3,3",
		"key: id":                      "",
	} {
		d := newTestProject(t, "sources: {s: {file: in/*.csv, "+options+"}}", "in/1.csv", "id,n\n1,1\n2,2\n")
		d.deploy()
		time.Sleep(50 * time.Millisecond) // a file's timestamps are trusted only after the clock has advanced
		d.deploy()
		d.writeFile("in/2.csv", "id,n\n2,20\n3,3\n")
		if _, err := d.tryDeploy(workspaces.DeployOptions{}); expected == "" {
			d.requireError(err, "1.csv:3", "2.csv:2")
		} else {
			d.requireEqual(d.getCSV("s"), expected)
		}
	}
}

func TestFailuresCommitNothing(t *testing.T) {
	d := newTestProject(t, shopTemplate+"sinks: {out: {from: total, file: rows.csv}}", "rows.csv", "id,n\n1,1000\n")
	_, err := d.tryDeploy(workspaces.DeployOptions{})
	if d.requireError(err, "would replace"); d.w.Exists() {
		t.Fatal("a first deploy that ran nothing left a workspace")
	}
	d.writeFile("template.yaml", shopTemplate)
	_, err = d.tryDeploy(workspaces.DeployOptions{})
	d.requireError(err, "too big")
	d.writeFile("rows.csv", "id,n\n1,1\n")
	d.deploy()
	_, err = d.patch("rows", "id,n\n2,1000\n")
	d.requireError(err, "too big")
	d.requireEqual(d.getCSV("rows"), "id,n 1,1")
	tasks, err := d.w.Tasks(background, "total", 0)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(len(tasks), tasks[0].Status, tasks[0].Version, tasks[1].Status, tasks[1].Version, tasks[2].Status), "3error0success1error")
}

func TestLossesRequireConfirmation(t *testing.T) {
	d := newTestProject(t, "sources: {s: {file: s.csv}, gone: {value: 1}}", "s.csv", "a,b,c,d\n1,1,,1\n")
	d.deploy()
	d.editTemplate(", gone: {value: 1}", "")
	d.writeFile("s.csv", "a,c,d,e\nx,1,,1\n")
	_, err := d.w.Deploy(background, d.project, workspaces.DeployOptions{})
	if !errors.Is(err, workspaces.ErrDeclined) {
		t.Fatal(err)
	}
	d.requireEqual(err.Error(), `the deploy needs confirming, since it would:
  drop Writable.gone
  change the field "a" of Writable.s from int to string
  drop the field "b" of Writable.s`)
}

func TestTypesThatFollowFromTheNullTypeRequireNoConfirmation(t *testing.T) {
	d := newTestProject(t, shopTemplate+"  next: {from: rows, stages: [{withFields: {m: n + 1}}]}", "rows.csv", "id,n\n")
	d.deploy()
	for _, file := range []string{"id,n\n1,1.5\n", "id,n\n", "id,n\n1,1\n"} {
		d.writeFile("rows.csv", file)
		d.formatResult(d.w.Deploy(background, d.project, workspaces.DeployOptions{}))
	}
	d.editTemplate("n + 1", "n + 0.5")
	_, err := d.w.Deploy(background, d.project, workspaces.DeployOptions{})
	d.requireError(err, `"m" of Pipeline.next from int to double`)
}

func TestPrevIsPinned(t *testing.T) {
	d := newTestProject(t, "sources: {s: {file: s.csv, key: id}, other: {value: 1}}\npipelines: {was: {from: s@prev}}", "s.csv", "id,a\n1,1.5\n")
	d.deploy()
	d.requireEqual(d.getCSV("was"), "id,a")
	d.writeFile("s.csv", "id,a,b\n1,2,x\n")
	d.deploy()
	d.requireEqual(d.getCSV("was"), "id,a,b 1,1.5,")
	d.requireEqual(d.deploy(), "v2 reused reused reused")
	d.editTemplate("value: 1", "value: 1, description: moves nothing")
	d.requireEqual(d.deploy(), "v3 reused reused reused")
	_, err := d.w.GC(background, 1, nil)
	d.requireNoError(err)
	d.requireEqual(d.formatResult(d.tryDeploy(workspaces.DeployOptions{Full: true})), "v3 rebuilt rebuilt rebuilt")
	d.formatResult(d.w.Replace(background, "other", newInput("json", "2"), defaultCommit))
	d.requireEqual(d.getCSV("was"), "id,a,b 1,2,x")
	d.formatResult(d.w.Rollback(background, "HEAD^", defaultCommit))
	d.requireEqual(d.deploy(), "v5 reused reused reused")
	d.requireEqual(d.getCSV("was"), "id,a,b 1,1.5,")
}

func TestPrevLosesNoValueToAChangeOfType(t *testing.T) {
	const copied = "sources: {s: {file: s.csv, key: id}}\npipelines:\n  was: {from: s@prev}\n"
	for file, c := range map[string]struct{ was, cause string }{
		"id,a\n1,2\n":     {"id,a 1,n/a", `"a" is of type string in s@prev`},
		"id,a,b\nk,x,y\n": {"id,a,b 1,n/a,", "s@prev holds rows keyed by int"},
	} {
		d := newTestProject(t, copied+"  moved: {from: s, stages: [{leftJoin: {right_input: s@prev, right_selections: {old: a}}}, {filter: a > old}]}", "s.csv", "id,a\n1,n/a\n")
		d.deploy()
		d.writeFile("s.csv", file)
		_, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireError(err, c.cause, "deploy once without reading s@prev")
		d.writeFile("template.yaml", copied)
		d.deploy()
		d.requireEqual(d.getCSV("was"), c.was)
	}
}

func TestWritesThatCancelOutChangeNothing(t *testing.T) {
	d := newShopProject(t)
	d.deploy()
	d.formatResult(d.patch("rows", "id,n\n4,4\n"))
	d.formatResult(d.w.DeleteKeys(background, "rows", []string{"4"}, defaultCommit))
	d.formatResult(d.w.Rollback(background, "1", defaultCommit))
	twin := d.openWorkspace("twin")
	d.formatResult(twin.Deploy(background, d.project, workspaces.DeployOptions{Create: true}))
	d.formatResult(twin.Promote(background, d.w, workspaces.DeployOptions{}))
	history, err := d.w.History(background, "rows", nil)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(len(history), history[0].Version), "3 3")
	d.formatResult(d.w.Rollback(background, "3", defaultCommit))
	d.writeFile("rows.csv", "id,n\n9,9\n")
	d.deploy()
	d.requireEqual(d.getCSV("rows"), "id,n 9,9")
}

func TestPositionsAreNeverReused(t *testing.T) {
	d := newTestProject(t, "sources: {s: {value: [{n: 0}, {n: 1}]}}")
	d.deploy()
	d.formatResult(d.patch("s", "n\n2\n"))
	d.formatResult(d.w.DeleteWhere(background, "s", "n != 1", defaultCommit))
	d.formatResult(d.patch("s", "n\n3\n"))
	d.requireEqual(d.getCSV("s"), "key,n 1,1 3,3")
	d.formatResult(d.w.Patch(background, "s", newInput("json", `[{"key":"7","value":{"n":"7"}},{"key":"1","value":{"n":"-1"}}]`), defaultCommit))
	d.requireEqual(d.getCSV("s"), "key,n 1,-1 3,3 7,7")
	d.formatResult(d.w.Rollback(background, "1", defaultCommit))
	d.formatResult(d.patch("s", "n\n8\n"))
	d.requireEqual(d.getCSV("s"), "key,n 0,0 1,1 8,8")
}

func TestWritesMustFit(t *testing.T) {
	d := newTestProject(t, "sources: {s: {fields: {id: int, n: int!}, key: id}, m: {value: {a: {n: 1}}}, v: {value: 1}}\npipelines: {p: {from: s}}")
	d.deploy()
	for _, c := range []struct{ source, format, text, want string }{
		{"s", "csv", "id,n\n1,x\n", `"x"`},
		{"s", "csv", "id,n\n1,\n", "null"},
		{"s", "csv", "id\n1\n", `"n"`},
		{"s", "csv", "id,n,z\n1,1,1\n", `"z"`},
		{"s", "csv", "id,n\n1,1\n1,2\n", "repeated"},
		{"s", "json", `[{"key":"2","value":{"id":"1","n":"1"}}]`, "its fields give it the key 1"},
		{"m", "csv", "n\n1\n", "have no keys"},
		{"v", "json", "2", "stream replace"},
		{"p", "csv", "id,n\n1,1\n", "computed"},
		{"ss", "csv", "id,n\n1,1\n", `did you mean "s"`},
	} {
		_, err := d.w.Patch(background, c.source, newInput(c.format, c.text), defaultCommit)
		d.requireError(err, c.want)
	}
	d.requireEqual(d.formatResult(d.w.Patch(background, "m", newInput("json", `[{"key":"b","value":{"n":"2"}}]`), defaultCommit)), "v2 reused +1~0-0 reused reused")
	d.requireEqual(d.formatResult(d.w.Patch(background, "m", newInput("json", `[]`), defaultCommit)), "v2 reused reused reused reused")
}

func TestWriteWaitingForInputBlocksNoOther(t *testing.T) {
	d := newTestProject(t, "sources: {s: {fields: {n: int}}}")
	d.deploy()
	r, w := io.Pipe()
	go func() {
		fmt.Fprint(w, "n\n2\n")
		_, err := d.patch("s", "n\n1\n")
		w.CloseWithError(err)
	}()
	d.formatResult(d.w.Patch(background, "s", workspaces.Input{Reader: r, Format: "csv"}, defaultCommit))
	d.requireEqual(d.getCSV("s"), "key,n 0,1 1,2")
}

func TestConcurrentFirstDeploysAndWrites(t *testing.T) {
	d := newTestProject(t, "sources: {s: {fields: {n: int}}}")
	var all sync.WaitGroup
	errs := make([]error, 6)
	for i := range errs {
		all.Go(func() {
			if _, errs[i] = d.tryDeploy(workspaces.DeployOptions{}); errs[i] == nil {
				_, errs[i] = d.patch("s", "n\n1\n")
			}
		})
	}
	all.Wait()
	d.requireNoError(errors.Join(errs...))
	d.requireEqual(d.getCSV("s"), "key,n 0,1 1,1 2,1 3,1 4,1 5,1")
}

func TestSourceRecordsWhyItWasNotUpdated(t *testing.T) {
	d := newTestProject(t, "sources: {s: {file: in/*.csv, key: id}}", "in/1.csv", "id,n\n1,1\n")
	for _, c := range []struct{ name, text, expected string }{
		{"in/2.csv", "id,n\n2,2\n", "rebuilt: "},
		{"in/3.csv", "id,n\n3,3\n", "updated: "},
		{"in/4.csv", "id,n\n4,0.5\n", "rebuilt: the new files do not fit the inferred types, so every file was read"},
		{"in/4.csv", "id,n\n4,4\n", "rebuilt: its fields or types have changed"},
	} {
		d.writeFile(c.name, c.text)
		time.Sleep(50 * time.Millisecond) // a file's timestamps are trusted only after the clock has advanced
		d.deploy()
		tasks, err := d.w.Tasks(background, "s", 1)
		d.requireNoError(err)
		d.requireEqual(tasks[0].Action+": "+tasks[0].Reason, c.expected)
	}
}

func TestSourceDependsOnlyOnTheVarsThatItsKeyReads(t *testing.T) {
	d := newTestProject(t, "vars: {used: 0, unused: 0}\nsources: {s: {key: n + vars.used, value: [{n: 1}]}}\npipelines: {old: {from: s@prev}}")
	d.deploy()
	for _, c := range []struct{ name, expected string }{{"unused", "v2 reused reused"}, {"used", "v3 +1~0-1 rebuilt"}} {
		d.project.Vars = map[string]string{c.name: "1"}
		d.requireEqual(d.deploy(), c.expected)
	}
}

func TestSourceKeyUsesTheTopLevelTimezone(t *testing.T) {
	d := newTestProject(t, "timezone: Europe/Berlin\nsources: {s: {key: date(at), value: [{at: 2021-03-31T23:30:00Z}]}}")
	d.deploy()
	d.requireEqual(d.formatCSV(d.w.Get(background, "s", workspaces.Query{Key: new("2021-04-01")})), "at 2021-03-31T23:30:00Z")
}
