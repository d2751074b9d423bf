package workspaces_test

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"edk/workspaces"
)

var release = flag.String("release", "", "write testdata/release-`VERSION`.zip with this code; never for a version that is out")

// A release's archive is a project directory with the workspace that the release
// wrote, and under want/ what each stream of each version read as back then.
func TestReleasedWorkspaces(t *testing.T) {
	if *release != "" {
		t.Run("write", func(t *testing.T) {
			d := newTestProject(t, releaseTemplate)
			path, err := filepath.Abs("testdata/release-" + *release + ".zip")
			d.requireNoError(err)
			t.Chdir(d.dir) // a version names its template's files as they were given
			d.project.Path = "template.yaml"
			d.makeHistory()
			d.writeArchive(path)
		})
	}
	archives, _ := filepath.Glob("testdata/release-*.zip")
	if len(archives) == 0 {
		t.Fatal("no released workspace in testdata")
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			d := newTestProject(t, "")
			d.extractArchive(path)
			_, err := d.w.Verify(background)
			d.requireNoError(err)
			d.checkReadsAsReleased()
			d.checkIncrementalWrite()
		})
	}
}

func (d *testProject) extractArchive(path string) {
	archive, err := zip.OpenReader(path)
	d.requireNoError(err)
	defer archive.Close()
	d.requireNoError(os.Remove(d.project.Path))
	d.requireNoError(os.CopyFS(d.dir, archive))
}

func (d *testProject) checkReadsAsReleased() {
	actual := d.dumpVersions()
	expected, err := os.ReadDir(filepath.Join(d.dir, "want"))
	if d.requireNoError(err); len(actual) != len(expected) {
		d.Fatalf("%d things to read, and there were %d", len(actual), len(expected))
	}
	for _, file := range expected {
		lines := strings.Split(actual[file.Name()]+"\n(the end)", "\n")
		for i, line := range strings.Split(d.readFile("want/"+file.Name())+"\n(the end)", "\n") {
			if lines[i] != line {
				d.Fatalf("%s:%d is\n%s\nand was\n%s", file.Name(), i+1, lines[i], line)
			}
		}
	}
}

// checkIncrementalWrite builds on what the release stored: its template, pins, totals, written rows and sink.
func (d *testProject) checkIncrementalWrite() {
	head, err := d.w.Head(background)
	d.requireNoError(err)
	if did := d.deploy(); !strings.HasPrefix(did, fmt.Sprint("v", head, " ")) {
		d.Fatalf("deploying the same template made a version: %s", did)
	}

	result, err := d.patch("sales", "id,shop,units,price\n7,s1,1000,1.00\n")
	d.requireNoError(err)
	for _, task := range result.Streams {
		if task.Stream == "Pipeline.totals" && task.Action != "updated" {
			d.Errorf("the stored totals were not used: the stream was %s", task.Action)
		}
	}
	d.requireEqual(d.getCSV("moved"), "id,units,was 7,1000,7")
	d.requireEqual(strings.Join(strings.Fields(d.readFile("out/totals.csv")), " "), d.getCSV("totals"))

	before := d.getCSV("totals")
	full, err := d.tryDeploy(workspaces.DeployOptions{Full: true})
	if d.requireNoError(err); full.Changed {
		d.Error("a full build differs from the update")
	}
	d.editTemplate("units > 2", "units > 3")
	d.deploy()
	d.requireEqual(d.getCSV("totals"), before)
	d.requireEqual(d.getCSV("notes"), "key,text 0,only 4,after")
}

// dumpVersions reads the log, and the types and rows of each stream of each version.
func (d *testProject) dumpVersions() map[string]string {
	log, err := d.w.Log(background, 0)
	d.requireNoError(err)
	all := map[string]string{}
	for _, v := range log {
		at := fmt.Sprint(v.Number)
		all["log"] += fmt.Sprintln(at, v.Time.UnixMilli(), v.Message, v.Tags, v.Changed)
		streams, err := d.w.Streams(background, at)
		d.requireNoError(err)
		for _, s := range streams {
			all["log"] += fmt.Sprintln(" ", s.Stream, s.Version, s.Written)
			text := bytes.NewBufferString(fmt.Sprintln(s.Key, s.Partition, s.Fields, s.Rows))
			rows, err := d.w.Get(background, s.Stream, workspaces.Query{At: at})
			d.requireNoError(err)
			d.requireNoError(rows.Write(text, workspaces.Output{}))
			d.requireNoError(rows.Close())
			name := fmt.Sprint(s.Name, "-", s.Version) // the version that last changed it
			if same, ok := all[name]; ok {
				d.requireEqual(text.String(), same)
			}
			all[name] = text.String()
		}
	}
	tasks, err := d.w.Tasks(background, "", 0)
	d.requireNoError(err)
	for _, task := range tasks {
		all["tasks"] += fmt.Sprintln(task.Stream, task.Version, task.Status, task.Action, task.Rows)
		for _, message := range task.Messages {
			all["tasks"] += fmt.Sprintln(" ", message.Level, message.Text)
		}
	}
	return all
}

func (d *testProject) writeArchive(path string) {
	files := fstest.MapFS{}
	for _, name := range []string{"template.yaml", "shops.csv", "out/totals.csv", ".edk/w.db"} {
		text := d.readFile(name)
		if strings.Contains(text, filepath.Base(filepath.Dir(d.dir))) {
			d.Fatalf("%s holds the path that it was written at", name)
		}
		files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	for name, text := range d.dumpVersions() {
		files["want/"+name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	d.requireNoError(w.AddFS(files))
	d.requireNoError(w.Close())
	d.requireNoError(os.MkdirAll(filepath.Dir(path), 0o777))
	d.requireNoError(os.WriteFile(path, packed.Bytes(), 0o644))
}
