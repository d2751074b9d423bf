package workspaces_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"edk/internal/parallel"
	"edk/store"
	"edk/workspaces"
)

const upgradePatch = "id,shop,units,price,at\n3,s3,30,0.75,\n"

// newUpgradedProject extracts the project that testdata/upgrade-0.1.0.sh wrote with release 0.1.0.
func newUpgradedProject(t *testing.T) *testProject {
	d := newTestProject(t, "")
	d.extractArchive("testdata/upgrade-0.1.0.zip")
	return d
}

// requireRecordedRows checks that the streams of w at ref equal those that release 0.1.0 read from a version.
func (d *testProject) requireRecordedRows(w *workspaces.Workspace, ref string, version int) {
	d.Helper()
	dir := fmt.Sprint("expected/", version)
	files, err := os.ReadDir(filepath.Join(d.dir, dir))
	d.requireNoError(err)
	streams, err := w.Streams(background, ref)
	d.requireNoError(err)
	d.requireEqual(strconv.Itoa(len(streams)), strconv.Itoa(len(files)))
	for _, s := range streams {
		rows, err := w.Get(background, s.Stream, workspaces.Query{At: ref})
		d.requireNoError(err)
		var actual bytes.Buffer
		d.requireNoError(errors.Join(rows.Write(&actual, workspaces.Output{}), rows.Close()))
		d.requireEqual(actual.String(), d.readFile(dir+"/"+s.Stream))
	}
}

func TestUpgradedWorkspaceReadsTheSameAndUpdatesIncrementally(t *testing.T) {
	for name, isDeployedFirst := range map[string]bool{"write first": false, "deploy first": true} {
		t.Run(name, func(t *testing.T) {
			d := newUpgradedProject(t)
			if isDeployedFirst {
				d.requireEqual(d.deploy(), "v10 reused reused reused reused")
			}
			d.requireEqual(d.formatResult(d.patch("sales", upgradePatch)), "v11 +0~1-0 reused +0~1-0 +0~1-0")
			d.requireEqual(strings.Join(strings.Fields(d.readFile("out/totals.csv")), " "), d.getCSV("totals"))
			d.requireEqual(d.formatResult(d.tryDeploy(workspaces.DeployOptions{Full: true})), "v11 rebuilt rebuilt rebuilt rebuilt")
			d.writeFile("sales.csv", d.readFile("sales.csv")+"201,s1,4,0.25,\n")
			d.requireEqual(d.deploy(), "v12 +1~0-0 reused +1~0-0 +0~1-0")
			for version := 1; version <= 10; version++ {
				d.requireRecordedRows(d.w, strconv.Itoa(version), version)
			}
		})
	}
}

func TestVersionWithRejectedTemplate(t *testing.T) {
	for _, c := range []struct {
		tag      string
		version  int
		template string // the stored one, if it can be deployed offline
		hint     string
	}{
		{"division", 4, "pipelines: {extra: {from: totals, stages: [withFields: {each: units / rows}]}}", "double(units) / rows"},
		{"decimal-key", 6, "pipelines: {extra: {from: sales, stages: [semiJoin: {right_input: rates, left_key: price}]}}", "decimal("},
		{"calendar", 5, "pipelines: {extra: {from: sales, stages: [select: {selections: [{month: month(at)}]}]}}", "Europe/Berlin"},
		{"credential", 7, "", "${env.NAME}"},
	} {
		t.Run(c.tag, func(t *testing.T) {
			d := newUpgradedProject(t)
			d.requireEqual(d.formatResult(d.w.Rollback(background, c.tag, defaultCommit)), "v11")
			d.requireRecordedRows(d.w, "", c.version)
			graph, err := d.w.Graph(background, "")
			d.requireNoError(err)
			d.requireEqual(strconv.Itoa(len(graph.Nodes)), "6")
			d.requireEqual(d.formatCSV(d.w.Get(background, "sales", workspaces.Query{Where: "id < vars.floor", Fields: []string{"id"}})), "id 1")

			_, err = d.patch("sales", upgradePatch)
			d.requireError(err, "cannot write to version 11", "edk template deploy", "template.yaml:2:", c.hint)
			if c.template != "" { // its fingerprint is unchanged, but it must not be reused
				d.writeFile("template.yaml", "include: base.yaml\n"+c.template)
				_, err = d.tryDeploy(workspaces.DeployOptions{})
				d.requireError(err, c.hint)
			}

			// Another root has another project directory, and so another destination for the sink.
			other := newTestProject(t, "")
			other.formatResult(d.w.Promote(background, other.w, workspaces.DeployOptions{Create: true}))
			d.requireRecordedRows(other.w, "", c.version)
			d.requireEqual(other.readFile("out/totals.csv"), d.readFile("out/totals.csv"))

			d.writeFile("template.yaml", "include: base.yaml")
			d.requireEqual(d.deploy(), "v12 reused reused reused reused")
			d.requireEqual(d.formatResult(d.patch("sales", upgradePatch)), "v13 +0~1-0 reused +0~1-0 +0~1-0")
		})
	}
}

func TestVersionWithRejectedReaderOption(t *testing.T) {
	const patch = "rate,label\n0.5,half\n"
	d := newUpgradedProject(t)
	d.w = d.openWorkspace("layout")
	_, err := d.patch("rates", patch)
	d.requireError(err, "cannot write to version 1", "edk template deploy", "layout.yaml:1:", "%m")

	d.writeFile("template.yaml", "sources: {rates: {file: rates.csv, key: rate, date_format: '%Y-%m-%d'}}")
	d.requireEqual(d.deploy(), "v2 reused")
	d.formatResult(d.patch("rates", patch))
	d.requireEqual(d.getCSV("rates"), "rate,label 0.25,quarter 0.5,half")
}

func TestPipelineWithRevisedFunctionIsRebuiltOnce(t *testing.T) {
	d := newUpgradedProject(t)
	d.formatResult(d.w.Rollback(background, "revised-function", defaultCommit))
	d.writeFile("template.yaml", "include: base.yaml\npipelines: {extra: {from: sales, stages: [window: {partition_by: shop, selections: {change: pctChange(id)}}]}}")
	d.requireEqual(d.deploy(), "v12 reused reused reused reused rebuilt")
	d.requireEqual(d.deploy(), "v12 reused reused reused reused reused")

	// Release 0.1.0 guessed the offset of the time in row 1, which this write does not change.
	d.formatResult(d.w.Rollback(background, "ambiguous-time", defaultCommit))
	_, err := d.patch("sales", upgradePatch)
	d.requireError(err, "occurs twice")
}

func TestFilesAreReadOnceMoreUnderNewRules(t *testing.T) {
	d := newShopProject(t)
	time.Sleep(50 * time.Millisecond) // a file's timestamps are trusted only after the clock has advanced
	requireRowsRead := func(expectedResult string, expectedRowCount int) {
		t.Helper()
		var rowCount int64
		var o workspaces.DeployOptions
		o.Progress = func(p workspaces.Progress) { rowCount = max(rowCount, p.Rows) }
		d.requireEqual(d.formatResult(d.tryDeploy(o)), expectedResult)
		d.requireEqual(fmt.Sprint(rowCount), strconv.Itoa(expectedRowCount))
	}
	requireRowsRead("v1 rebuilt rebuilt rebuilt", 3)
	requireRowsRead("v1 reused reused reused", 0)

	// Release 0.1.0 wrote the record in another layout, without a rules version.
	s, err := store.Open(background, d.w.Path(), store.Options{})
	d.requireNoError(err)
	writer, err := s.Writer(parallel.NewJob(background))
	d.requireNoError(err)
	err = writer.Save(store.Record{Key: "files/rows", Value: []byte(`{"definition":"d","semantics":1,"given":"g","state":{"files":[]}}`)})
	d.requireNoError(errors.Join(err, writer.Close(), s.Close()))

	requireRowsRead("v1 reused reused reused", 3)
	requireRowsRead("v1 reused reused reused", 0)
}
