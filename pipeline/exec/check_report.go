package exec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A CheckReport is the rows that one stage reported in a run. Its JSON form is stored.
type CheckReport struct {
	Index   int         `json:"stage"` // logical.Report.Index
	Level   string      `json:"level"` // "warn" or "log"
	Message string      `json:"message"`
	Count   int         `json:"count"`
	Rows    []SampleRow `json:"rows"` // the first SampleSize
}

// A SampleRow is one reported row.
type SampleRow struct {
	Key  []byte `json:"key"` // sorts as the row's key does
	Text string `json:"text"`
}

// SampleSize is the number of rows that a report shows.
const SampleSize = 5

func newCheckReport(r logical.Report) CheckReport {
	return CheckReport{Index: r.Index, Level: r.Level, Message: r.Message}
}

func (r CheckReport) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "%s: %d", r.Message, r.Count)
	for _, row := range r.Rows {
		s.WriteString("\n  " + row.Text)
	}
	if omitted := r.Count - len(r.Rows); omitted > 0 {
		fmt.Fprintf(&s, "\n  and %d more", omitted)
	}
	return s.String()
}

// addRows counts rows of b, and describes those that belong in the sample.
func (r *CheckReport) addRows(b *column.Batch, rows []int32, describe func(sample *column.Batch) ([]string, error)) error {
	r.Count += len(rows)
	if rows = rows[:min(len(rows), SampleSize-len(r.Rows))]; len(rows) == 0 {
		return nil
	}
	sample := b.Take(rows)
	key, err := column.Vectors(sample.Key)
	if err != nil {
		return err
	}
	texts, err := describe(sample)
	for i, text := range texts {
		r.Rows = append(r.Rows, SampleRow{Key: column.AppendKey(nil, key, i), Text: text})
	}
	return err
}

// Reports holds a run's reports by index. A nil Reports discards them.
type Reports map[int]CheckReport

// Set stores a report that has rows. An operator that runs again replaces its report.
func (reports Reports) Set(r CheckReport) {
	if reports != nil && r.Count > 0 {
		reports[r.Index] = r
	}
}

// extend adds the reports about some later rows.
func (reports Reports) extend(later Reports) {
	for index, r := range later {
		r.Count, r.Rows = reports[index].Count+r.Count, slices.Concat(reports[index].Rows, r.Rows)
		r.Rows = r.Rows[:min(len(r.Rows), SampleSize)]
		reports[index] = r
	}
}

// List returns the reports in template order.
func (reports Reports) List() (list []CheckReport) {
	for _, index := range slices.Sorted(maps.Keys(reports)) {
		list = append(list, reports[index])
	}
	return list
}
