package incremental

import (
	"bytes"
	"slices"

	"edk/pipeline/exec"
)

// updateReports returns the reports of a full run, given those of the last one
// and those about the affected rows as they were and as they are.
func updateReports(previous []exec.CheckReport, before, after exec.Reports) ([]exec.CheckReport, error) {
	old := exec.Reports{}
	for index, report := range after {
		report.Count, report.Rows = 0, nil
		old[index] = report
	}
	for _, report := range previous {
		old[report.Index] = report
	}
	updated := exec.Reports{}
	for _, report := range old.List() {
		report = updateReport(report, before[report.Index], after[report.Index])
		if len(report.Rows) < min(report.Count, exec.SampleSize) {
			return nil, rebuildErrorf("a row has left the sample that a %s stage shows, and the next one is unknown", report.Level)
		}
		updated.Set(report)
	}
	return updated.List(), nil
}

// updateReport leaves the sample short if a row left it and no known row takes its place.
func updateReport(old, before, after exec.CheckReport) exec.CheckReport {
	compareKeys := func(a, b exec.SampleRow) int { return bytes.Compare(a.Key, b.Key) }
	report := old
	report.Count += after.Count - before.Count
	report.Rows = slices.DeleteFunc(slices.Clone(old.Rows), func(row exec.SampleRow) bool {
		_, removed := slices.BinarySearchFunc(before.Rows, row, compareKeys)
		return removed
	})
	for _, row := range after.Rows {
		if old.Count == len(old.Rows) || compareKeys(row, old.Rows[len(old.Rows)-1]) <= 0 {
			report.Rows = append(report.Rows, row)
		}
	}
	slices.SortFunc(report.Rows, compareKeys)
	report.Rows = report.Rows[:min(len(report.Rows), report.Count, exec.SampleSize)]
	return report
}
