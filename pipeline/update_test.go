package pipeline_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline"
)

var historyCount = flag.Int("histories", 3, "how many random histories to compare with full runs, for each pipeline")

// editRows patches, deletes or appends a few rows, or deletes the one with the greatest value.
func editRows(r *rand.Rand, rows []row, groups int) []row {
	rows = slices.Clone(rows)
	switch mode := r.IntN(5); {
	case mode == 0 && len(rows) > 0:
		greatest := slices.MaxFunc(rows, func(a, b row) int { return slices.Compare(a.fields[value:], b.fields[value:]) })
		return slices.DeleteFunc(rows, func(old row) bool { return compareKeys(old, greatest) == 0 })
	case mode <= 2 && len(rows) > 0:
		for range r.IntN(4) {
			rows = append(rows, newAppendedRow(r, rows, groups))
		}
		return rows
	}
	for range r.IntN(4) {
		newRow := newRandomRow(r, r.IntN(len(rows)+3), groups)
		rows = slices.DeleteFunc(rows, func(old row) bool { return compareKeys(old, newRow) == 0 })
		if r.IntN(3) > 0 {
			rows = append(rows, newRow)
		}
	}
	slices.SortFunc(rows, compareKeys)
	return rows
}

// newAppendedRow returns a row with the next key, and about the latest time.
func newAppendedRow(r *rand.Rand, rows []row, groups int) row {
	appended := newRandomRow(r, rows[len(rows)-1].key[0]+1, groups)
	latest := slices.MaxFunc(rows, func(a, b row) int { return slices.Compare(a.fields[time:value], b.fields[time:value]) })
	appended.fields[time] = max(latest.fields[time], 1) + r.IntN(4) - 1
	return appended
}

// A history updates one plan again and again, with the state that the previous update left.
type history struct {
	t    *testing.T
	job  *parallel.Job
	plan *pipeline.Plan
	a, b []row
	last runResult
	// wrapTable, if not nil, is applied to the tables that an update reads.
	wrapTable func(column.Table) column.Table
}

// update compares an update to a and b with a full run. It returns the reason if the update falls back.
func (h *history) update(description string, a, b []row) (reason string) {
	t := h.t
	t.Helper()
	inputs, old := map[string]pipeline.Input{}, buildStreams(h.a, h.b)
	for name, rows := range buildStreams(a, b) {
		in := pipeline.Input{New: newTable(h.job, name, rows)}
		if h.wrapTable != nil {
			in.New = h.wrapTable(in.New)
		}
		if c, _ := (column.Change{Before: toBatch(schemas[name], old[name]), After: toBatch(schemas[name], rows)}).Trim(); !c.Empty() {
			in.Change = &c
		}
		inputs[name] = in
	}
	update, err := h.plan.Update(pipeline.WithPrograms(h.job, &pipeline.Programs{Prepare: prepareIdentityProgram}), h.last.previous, inputs)
	expected, expectedErr := runPlan(h.job, h.plan, a, b)
	if rebuild, ok := errors.AsType[*pipeline.RebuildError](err); ok && (expectedErr != nil || !strings.HasPrefix(rebuild.Reason, "a row fails")) {
		if expectedErr == nil {
			h.a, h.b, h.last = a, b, expected
		}
		return rebuild.Reason
	}
	if err != nil || expectedErr != nil {
		t.Fatalf("%s: the update fails with %v, a full run with %v", description, err, expectedErr)
	}
	actual, _ := update.Rows.Apply(h.last.rows)
	minimal, _ := column.Change{Before: h.last.rows, After: expected.rows}.Trim()
	if !equalRows(toRows(t, actual), toRows(t, expected.rows)) || !equalRows(toRows(t, update.Rows.Before), toRows(t, minimal.Before)) {
		t.Fatalf("%s:\n  actual %v\nexpected %v", description, toRows(t, actual), toRows(t, expected.rows))
	}
	if !reflect.DeepEqual(update.Reports, expected.previous.Reports) {
		t.Fatalf("%s: reports\n  actual %v\nexpected %v", description, update.Reports, expected.previous.Reports)
	}
	for name, table := range expected.previous.State {
		if updated := update.State[name]; updated != nil {
			is, _ := column.Collect(h.job, table.Schema(), updated.Scan())
			full, _ := column.Collect(h.job, table.Schema(), table.Scan())
			if !equalRows(toRows(t, is), toRows(t, full)) {
				t.Fatalf("%s: state %q\n  actual %v\nexpected %v", description, name, toRows(t, is), toRows(t, full))
			}
		}
	}
	h.a, h.b, h.last = a, b, expected
	h.last.previous.State = update.State
	return ""
}

// runHistory returns how many updates to a random history succeeded, and the reasons of the others.
func runHistory(t *testing.T, description string, plan *pipeline.Plan, r *rand.Rand) (updateCount int, reasons []string) {
	t.Helper()
	job, groups := newRandomJob(t, r), []int{2, 8, 500}[r.IntN(3)]
	job.SetMemory(1 << 30)
	h := history{t: t, job: job, plan: plan, a: newRandomRows(r, groups), b: newRandomRows(r, groups)}
	var err error
	if h.last, err = runPlan(job, plan, h.a, h.b); err != nil {
		return 0, nil
	}
	for step := range 8 {
		a := editRows(r, h.a, groups)
		isChanged := !equalRows(a, h.a)
		if reason := h.update(fmt.Sprintf("%s, step %d", description, step), a, editRows(r, h.b, groups)); reason != "" {
			reasons = append(reasons, reason)
		} else if isChanged {
			updateCount++
		}
	}
	return updateCount, reasons
}

func TestUpdatesGiveTheRowsReportsAndStateOfAFullRun(t *testing.T) {
	forEachCase(t, func(t *testing.T, c stageCase, plan *pipeline.Plan) {
		total := 0
		for seed := range uint64(*historyCount) {
			updateCount, _ := runHistory(t, fmt.Sprint("seed ", seed), plan, rand.New(rand.NewPCG(seed, 3)))
			total += updateCount
		}
		if total > 0 && c.recompute || total == 0 && !c.recompute && *historyCount >= 8 {
			t.Errorf("%d updates took the delta path", total)
		}
	})
}

func TestUpdatesOfRandomPipelinesEqualFullRuns(t *testing.T) {
	for seed := range uint64(*pipelineCount / 4) {
		r := rand.New(rand.NewPCG(seed, 8))
		stages, plan := generatePipeline(r)
		runHistory(t, fmt.Sprintf("seed %d, %s", seed, stages), plan, r)
	}
}

// incrementalStages lists pipelines that never fall back to a rebuild, and whose appends read a bounded number of rows.
var incrementalStages = []string{
	"{aggregate: {aggregations: {low: min(x), high: max(x), n: count()}}}",
	"{aggregate: {group_by: [g], aggregations: {low: min(x), high: max(x), s: sum(x), p: 'any(x > 12) ? 1 : 0'}}}",
	"{aggregate: {group_by: [g], aggregations: {f: first(x), l: last(x), a: 'argMax(x, t)', b: 'argMin(t, x)', v: lastValue(x), w: firstValue(t)}}}",
	"{aggregate: {group_by: [g, x], aggregations: {t: max(t)}}}, {aggregate: {group_by: [g], aggregations: {s: sum(t), m: min(t)}}}, {sort: [s]}",
	"{aggregate: {group_by: [x], aggregations: {s: sum(t)}}}, {sort: [{desc: s}]}, {limit: 3}",
	"{sort: [{desc: x}, t]}, {select: {selections: [x, g]}}, {limit: 4}",
	"{limit: 5}",
	"{partitionBy: [g]}, {partitionedTransform: {stages: [{sort: [{desc: x}]}, {limit: 2}]}}",
	"{partitionBy: [g]}, {partitionedTransform: {stages: [{aggregate: {aggregations: {m: max(x), s: sum(x)}}}]}}",
	"{window: {partition_by: [g], order_by: [{desc: x}], selections: {n: rowNumber()}}}, {filter: n <= 2}",
	"{window: {partition_by: [g], order_by: [{desc: t}], selections: {n: rank()}}}, {filter: n < 3 && x > 0}",
	"{distinct: {by: [g], order_by: [t], keep: last}}",
	"{distinct: {by: [g]}}",
	"{window: {partition_by: [g], order_by: [t], selections: {d: diff(x), m: 'rollingMax(lag(d, 2), 3)', n: 'lead(x, 2)'}}}",
	"{window: {selections: {s: 'rollingSum(x, 4)'}}}",
	`{withFields: {at: 'fromEpoch(t, "s")'}}, {window: {partition_by: [g], order_by: [at], selections: {s: 'rollingSum(diff(x), duration("3s"))'}}}, {dropFields: [at]}`,
	"{asOfJoin: {right_input: b, using: [g], left_time: t, right_time: u, right_selections: [y]}}",
	"{asOfJoin: {right_input: b, using: [g], left_time: t, right_time: u, direction: nearest, right_selections: [y]}}",
	"{asOfJoin: {right_input: b, left_time: t, right_time: u, direction: forward, strict: true, right_selections: [y]}}, {window: {order_by: [t], selections: {d: diff(y)}}}",
	"{leftJoin: {right_input: b, left_key: 'key * 7 % 2003', right_key: key, right_selections: [y]}}",
	"{innerJoin: {right_input: b, left_key: key, right_key: key, right_selections: [u, y]}}, {innerJoin: {right_input: b, left_key: u, right_key: key, " +
		"right_selections: {z: y}}}, {aggregate: {group_by: [g], aggregations: {m: max(y + z)}}}",
}

// cumulativeStages is like incrementalStages, but a change that is not an append reads its whole partition.
var cumulativeStages = []string{
	"{window: {partition_by: [g], order_by: [t], selections: {s: 'int(cumSum(x * 0.1) * 1e15)', n: rowNumber(), d: diff(x), m: 'cumMax(d) + cumSum(lag(x))'}}}",
	"{window: {partition_by: [g], order_by: [t], selections: {r: rank(), d: denseRank(), f: fillForward(x), e: 'int(ewma(x, 0.3) * 1e15)'}}}",
}

func forEachIncrementalPlan(t *testing.T, check func(t *testing.T, plan *pipeline.Plan, isCumulative bool)) {
	for i, stages := range slices.Concat(incrementalStages, cumulativeStages) {
		t.Run(stages, func(t *testing.T) {
			plan, err := compileStages(stages)
			if err != nil {
				t.Fatal(err)
			}
			check(t, plan, i >= len(incrementalStages))
		})
	}
}

func TestUpdatesDoNotFallBack(t *testing.T) {
	forEachIncrementalPlan(t, func(t *testing.T, plan *pipeline.Plan, _ bool) {
		for seed := range uint64(2 * *historyCount) {
			if _, reasons := runHistory(t, fmt.Sprint("seed ", seed), plan, rand.New(rand.NewPCG(seed, 9))); reasons != nil {
				t.Fatalf("seed %d: rebuilt because %s", seed, reasons[0])
			}
		}
	})
}

// A countingTable counts the rows that are read from it.
type countingTable struct {
	column.Table

	rowCount *int
}

func (c countingTable) Scan() column.BatchStream {
	return func(yield func(column.Task) bool) {
		*c.rowCount += c.Len()
		c.Table.Scan()(yield)
	}
}

func (c countingTable) Seek(job *parallel.Job, keys []*column.Vector) (*column.Batch, error) {
	rows, err := c.Table.Seek(job, keys)
	if err == nil {
		*c.rowCount += rows.Len
	}
	return rows, err
}

func TestUpdatesReadFewRowsOnceTheirStateIsBuilt(t *testing.T) {
	const rowCount, groups = 2000, 3
	forEachIncrementalPlan(t, func(t *testing.T, plan *pipeline.Plan, isCumulative bool) {
		r, readCount := rand.New(rand.NewPCG(1, 10)), 0
		h := history{t: t, job: parallel.NewJob(t.Context()), plan: plan}
		h.job.ChunkRows, h.wrapTable = 32, func(table column.Table) column.Table { return countingTable{table, &readCount} }
		appendRow := func(rows []row) []row {
			return append(rows, row{[]int{len(rows)}, []int{r.IntN(groups), len(rows), r.IntN(50)}})
		}
		for range rowCount {
			h.a, h.b = appendRow(h.a), appendRow(h.b)
		}
		var err error
		if h.last, err = runPlan(h.job, plan, h.a, h.b); err != nil {
			t.Fatal(err)
		}
		for step := range 8 {
			a := appendRow(slices.Clone(h.a))
			if a[len(a)-1].fields[value] = 99; step > 0 && !isCumulative { // the previous maximum is retracted
				previous := a[len(a)-2]
				a[len(a)-2] = row{previous.key, []int{previous.fields[group], previous.fields[time], 7}}
			}
			readCount = 0
			if reason := h.update(fmt.Sprint("step ", step), a, appendRow(h.b)); reason != "" {
				t.Fatalf("step %d: rebuilt because %s", step, reason)
			}
			if step > 1 && readCount > 20 {
				t.Errorf("step %d read %d rows", step, readCount)
			}
		}
	})
}
