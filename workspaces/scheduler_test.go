package workspaces_test

import (
	"fmt"
	"strings"
	"testing"

	"edk/workspaces"
)

func TestFailuresDoNotDependOnScheduling(t *testing.T) {
	d := newTestProject(t, `
sources: {s: {value: [{n: 1}]}}
pipelines:
  early: {from: s, stages: [error: {if: n > 0, message: '"early"'}]}
  skipped: {from: early, stages: [error: {if: n > 0, message: '"skipped"'}]}
  first: {from: s}
  second: {from: first}
  late: {from: second, stages: [error: {if: n > 0, message: '"late"'}]}
`)
	d.root.Memory = 4 << 30
	for _, threads := range []int{1, 2, 4, 4, 4} {
		d.root.Threads = threads
		_, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireError(err, ": early", ": late")
		tasks, err := d.w.Tasks(background, "", 5)
		d.requireNoError(err)
		var statuses []string
		for _, task := range tasks {
			statuses = append(statuses, task.Stream+" "+task.Status)
		}
		d.requireEqual(strings.Join(statuses, ", "), "Writable.s success, Pipeline.early error, Pipeline.first success, Pipeline.second success, Pipeline.late error")
	}
}

func BenchmarkDeployManyStreams(b *testing.B) {
	for _, streamCount := range []int{500, 5000} {
		b.Run(fmt.Sprint(streamCount), func(b *testing.B) {
			template := []byte("sources: {p0: {key: id, value: [{id: 1, n: 1}]}}\npipelines:\n")
			for i := 1; i < streamCount; i++ {
				template = fmt.Appendf(template, "  p%d: {from: p%d, stages: [withFields: {n: n + 1}]}\n", i, i-1)
			}
			d := newTestProject(b, string(template))
			for b.Loop() {
				d.formatResult(d.tryDeploy(workspaces.DeployOptions{Full: true}))
			}
		})
	}
}
