package workspaces_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"edk/workspaces"
)

func (d *testProject) listVersionNumbers() string {
	d.Helper()
	log, err := d.w.Log(background, 0)
	d.requireNoError(err)
	var numbers []int
	for _, v := range log {
		numbers = append(numbers, v.Number)
	}
	return fmt.Sprint(numbers)
}

const retainedTemplate = "retention: {versions: 2}\nsources:\n  t: {key: id, value: [{id: 0, n: 0}]}\n"

func TestWritesApplyRetention(t *testing.T) {
	d := newTestProject(t, retainedTemplate)
	d.deploy()
	_, err := d.w.Tag(background, "first", "")
	d.requireNoError(err)
	for n := range 4 {
		_, err := d.patch("t", fmt.Sprintf("id,n\n1,%d\n", n))
		d.requireNoError(err)
	}
	d.requireEqual(d.listVersionNumbers(), "[5 4 1]")
	tasks, err := d.w.Tasks(background, "t", 0)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(len(tasks)), "3")

	pruned, err := d.w.Prune(background, workspaces.Retention{Age: time.Nanosecond})
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(pruned.Dropped), "[4]")
	_, err = d.w.Prune(background, workspaces.Retention{Versions: -1})
	d.requireError(err, "must not be negative")
}

func TestServiceAppliesRetention(t *testing.T) {
	d := newTestProject(t, retainedTemplate)
	s, _ := d.startService(workspaces.RunOptions{})
	for n := range 4 {
		_, err := s.Write(background, newPatch("t", fmt.Sprintf("id,n\n1,%d\n", n), ""))
		d.requireNoError(err)
	}
	d.waitUntil("two versions remain", func() bool { return d.listVersionNumbers() == "[5 4]" })
}

func TestVersionSizeDoesNotGrowWithUnchangedStreams(t *testing.T) {
	const streamCount, patchCount = 500, 10
	var template strings.Builder
	template.WriteString("sources:\n")
	for i := range streamCount {
		fmt.Fprintf(&template, "  s%d: {key: id, value: [{id: 0, n: %d}]}\n", i, i)
	}
	d := newTestProject(t, template.String())
	d.deploy()
	getFileSize := func() int64 {
		info, err := os.Stat(d.w.Path())
		d.requireNoError(err)
		return info.Size()
	}
	var before int64
	for n := range 2 * patchCount {
		if n == patchCount { // the first patches reuse free pages
			before = getFileSize()
		}
		_, err := d.patch("s7", fmt.Sprintf("id,n\n1,%d\n", n))
		d.requireNoError(err)
	}
	if size := (getFileSize() - before) / patchCount; size > 16<<10 {
		t.Errorf("a one-row patch stored %d bytes", size)
	}
	tasks, err := d.w.Tasks(background, "s9", 1)
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(tasks[0].Stream, " ", tasks[0].Status, " ", tasks[0].Version, tasks[0].Rows), "Writable.s9 reused 21 1")
}
