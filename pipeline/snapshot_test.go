package pipeline_test

import (
	"testing"
	stdtime "time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/template"
)

func TestSnapshotRunsFromItsJSONForm(t *testing.T) {
	const text = `
sources: {a: {value: []}}
pipelines: {p: {from: a, stages: [{snapshot: {track: [x], updated_at: now()}}, {filter: valid_from <= now()}]}}`
	declared, err := template.Restore([]*diag.File{{Name: "t.yaml", Text: text}})
	if err != nil {
		t.Fatal(err)
	}
	job := parallel.NewJob(t.Context())
	var history column.Table
	var actual []row
	for step, input := range [][]row{
		{{[]int{1}, []int{0, 0, 5}}, {[]int{2}, []int{0, 0, 5}}},
		{{[]int{1}, []int{0, 0, 6}}},
	} {
		now := stdtime.UnixMicro(int64(step + 1))
		env := pipeline.Env{Schemas: func(name string) (column.Schema, error) { return schemas[name], nil }, Now: now, History: pipeline.History{Now: now}}
		plan, err := pipeline.Compile(declared.Pipelines[0], env)
		if err != nil {
			t.Fatal(err)
		}
		if history == nil {
			history = column.NewTable(plan.Schema(), column.Empty(plan.Schema()))
		}
		tables := pipeline.Tables{"a": newTable(job, "a", input), pipeline.HistoryStream: history}
		rows, err := column.Collect(job, plan.Schema(), encodeAndDecode(t, plan.Explain(nil)).Stream(job, tables))
		if err != nil {
			t.Fatal(err)
		}
		history, actual = column.NewTable(plan.Schema(), rows), toRows(t, rows)
	}
	expected := []row{{[]int{1, 1}, []int{0, 0, 5, 1, 2}}, {[]int{1, 2}, []int{0, 0, 6, 2, null}}, {[]int{2, 1}, []int{0, 0, 5, 1, 2}}}
	if !equalRows(actual, expected) {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}
