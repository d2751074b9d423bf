package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/window"
	"edk/pipeline"
	"edk/pipeline/logical"
)

// typed gives the rows of a values of several types, and a time.
const typed = `{withFields: {d: 'x == 7 ? 1e17 : x / 3.0', m: 'decimal(x, 2)', s: 'string(x % 5)', at: 'fromEpoch(t, "s")'}}, `

var aggregateCalls = []string{
	"count()", "count(x)", "countIf(x > 2)", "countDistinct(x)", "countDistinct(s)", "countDistinct(d)", "countDistinct([x, t])",
	"sum(x)", "sum(d)", "mean(m)", "min(s)", "max(d)", "argMin(s, t)", "argMax(key, x)", "all(x > -5)", "any(x > 12)",
	"median(x)", "median(m)", "quantile(d, 0.9)", "quantile(x, 1)", "quantile(at - fromEpoch(0, 's'), 0.3)",
	"variance(d)", "stddev(x)", "first(s)", "last(x)", "collect(x)",
	"firstValue(x)", "lastValue(s)", "mode(s)", "mode(d)", "corr(d, t)", "covariance(m, d)", "weightedMean(d, t)", "stringAgg(s, '; ')",
}

var windowCalls = []string{
	"lag(s)", "lag(x, 0)", "lag(x, 30, t)", "lead(d, 3, 0)", "lead(s, 1000)", "diff(at)", "pctChange(x, 2)", "fillForward(s)",
	"rowNumber()", "rank()", "denseRank()", "cumSum(x)", "cumSum(d)", "cumSum(m)", "cumMin(s)", "cumMax(d)",
	"rollingSum(d, 4)", "rollingMean(x, 1)", "rollingMin(s, 25)", "rollingMax(x, 2)", "rollingCount(x, 1000)",
	"ntile(7)", "ntile(1000)", "percentRank()", "cumeDist()", "fillBackward(x > 11 ? s : null)", "ewma(m, 0.3)", "rollingStddev(d, 5)",
	"cumProd(d)", "cumProd(x > 0 ? 1 : -1)",
	"lead(cumSum(x), 2) - lag(f2)", "max(rowNumber()) + median(f8)",
}

var timedCalls = []string{"rollingSum(x, '3s')", "rollingMax(s, '1s')", "rollingCount(x, '1h')", "rollingStddev(m, '2s')"}

func formatSelections(calls ...[]string) string {
	var list []string
	for i, call := range slices.Concat(calls...) {
		list = append(list, fmt.Sprintf("f%d: %q", i, call))
	}
	return "{" + strings.Join(list, ", ") + "}"
}

func TestEveryFunctionHasACall(t *testing.T) {
	for _, name := range window.Names() {
		calls := windowCalls
		if aggregate.Is(name) {
			calls = aggregateCalls
		}
		if !slices.ContainsFunc(calls, func(call string) bool { return strings.HasPrefix(call, name+"(") }) {
			t.Errorf("no call of %s", name)
		}
	}
}

// newSkewedRows puts most rows in one group.
func newSkewedRows(r *rand.Rand, n int) (rows []row) {
	for key := range n {
		rows = append(rows, newRandomRow(r, key, []int{1, 1, 1, 40}[r.IntN(4)]))
	}
	return rows
}

func TestABudgetChangesNoResult(t *testing.T) {
	windowed := func(options string, calls ...[]string) string {
		return "{window: {" + options + "selections: " + formatSelections(calls...) + "}}"
	}
	wide := "{withFields: " + formatSelections(slices.Repeat([]string{"x + t", "d * 2.0", "s + 'z'", "[x, t]", "key", "null", "at"}, 7)) + "}, "
	for name, stages := range map[string]string{
		"window":              windowed("", windowCalls, aggregateCalls),
		"window in order":     windowed("order_by: [at], ", windowCalls, timedCalls),
		"window by group":     windowed("partition_by: [g], order_by: [{desc: at}], ", windowCalls, timedCalls, aggregateCalls),
		"window in place":     "{sort: [x]}, {window: {partition_by: [g], order_by: [t], selections: {t: lag(x), g: rank(), k: key}}}",
		"window by partition": "{partitionBy: [g]}, {partitionedTransform: {stages: [" + windowed("", windowCalls) + "]}}",
		"aggregate":           "{aggregate: {aggregations: " + formatSelections(aggregateCalls) + "}}",
		"aggregate by group":  "{aggregate: {group_by: [g], aggregations: " + formatSelections(aggregateCalls) + "}}",
		"few groups":          "{sort: [x]}, {aggregate: {group_by: {big: g > 0}, aggregations: {p: median(d), n: countDistinct(s)}}}",
		"pivot":               "{pivot: {group_by: {big: g > 0}, name: 't > 0', values: [true, false], aggregation: median(x)}}",
		"rollup":              "{aggregate: {group_by: [g, s], rollup: true, aggregations: " + formatSelections(aggregateCalls) + "}}",
		"hierarchy":           "{select: {selections: [g, {id: string(key)}], output_key: [g, id]}}, {hierarchy: {parent_key: [g, string(int(id) - 2)]}}",
		"wide sort":           wide + "{sort: [x]}",
		"wide join":           wide + "{outerJoin: {right_input: b, using: [g], many: true, right_prefix: r}}",
		"distinct":            "{sort: [x]}, {distinct: {by: [g], order_by: [s]}}",
		"join on where":       "{sort: [x]}, {leftJoin: {right_input: b, where: left.t * 9 + left.x == right.y * 11, many: true, right_prefix: r}}",
		"inner join":          "{innerJoin: {right_input: b, left_key: x, left_selections: {a: d, b: t + key, k: key}, right_selections: {c: y * 2}}}",
		"join with one match": "{outerJoin: {right_input: b, left_key: 'key + 20', right_key: key, right_prefix: r}}",
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := compileStages(typed + stages)
			if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(2) {
				r := rand.New(rand.NewPCG(seed, 4))
				a, b, job := newSkewedRows(r, 160), newSkewedRows(r, 50), parallel.NewJob(t.Context())
				expected, err := runPlan(job, plan, a, b)
				if err != nil {
					t.Fatal(err)
				}
				job.SetMemory([]int64{2500, 9000}[seed])
				job.Threads, job.ChunkRows = 1+r.IntN(3), []int{17, 3}[seed]
				actual, err := runPlan(job, plan, a, b)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				assertIdentical(t, plan.Schema(), actual.rows, expected.rows)

				job.SetMemory(1000)
				job.TempDir = t.TempDir() + "/missing"
				if _, err := runPlan(job, plan, a, b); err == nil || !strings.Contains(err.Error(), "spilling rows") {
					t.Fatalf("seed %d: nothing spilled: %v", seed, err)
				}
			}
		})
	}
}

func TestASpillingJoinWithNoProbeRowsStillFailsOnItsBuildSide(t *testing.T) {
	for _, join := range []string{"leftJoin: {", "asOfJoin: {left_time: t, right_time: u, "} {
		plan, err := compileStages("{" + join + "right_input: b, left_key: g, right_key: 'int(1 / (key - 159))', right_prefix: r}}")
		if err != nil {
			t.Fatal(err)
		}
		job := parallel.NewJob(t.Context())
		job.SetMemory(2500)
		job.ChunkRows = 4
		if _, err := runPlan(job, plan.WithRules(), nil, newSkewedRows(rand.New(rand.NewPCG(1, 8)), 160)); err == nil || !strings.Contains(err.Error(), "division by zero") {
			t.Errorf("%s: the error is %v", join, err)
		}
	}
}

func TestChainedSpillingAggregatesScanTheirInputOnceEach(t *testing.T) {
	const aggregateCount, rowCount = 6, 100
	plan, err := compileStages(strings.Repeat("{aggregate: {group_by: {id: key}, aggregations: {x: sum(x)}}}, ", aggregateCount))
	if err != nil {
		t.Fatal(err)
	}
	job := parallel.NewJob(t.Context())
	job.SetMemory(4000)
	analyzed, err := plan.Analyze(job, pipeline.Tables{"a": newTable(job, "a", newSkewedRows(rand.New(rand.NewPCG(1, 9)), rowCount))})
	if err != nil {
		t.Fatal(err)
	}
	scan := analyzed.Root.Find(func(n *logical.Node) bool { return len(n.Inputs) == 0 })
	if passCount := scan.Metrics.Rows / rowCount; passCount < 2 || passCount > aggregateCount+1 {
		t.Errorf("the input was scanned %d times", passCount)
	}
}

func assertIdentical(t *testing.T, s column.Schema, actual, expected *column.Batch) {
	t.Helper()
	a, errA := column.Vectors(actual.All())
	b, errB := column.Vectors(expected.All())
	if errA != nil || errB != nil || actual.Len != expected.Len {
		t.Fatalf("got %d rows (%v), expected %d (%v)", actual.Len, errA, expected.Len, errB)
	}
	for c, field := range slices.Concat(s.Key, s.Fields) {
		for i := range actual.Len {
			if !column.Identical(a[c], i, b[c], i) {
				t.Fatalf("%q differs at row %d", field.Name, i)
			}
		}
	}
}

// singleGroupTable is a table, made as it is scanned, whose rows all have one g.
type singleGroupTable struct {
	column.Table

	rows    int
	measure func()
}

func (g singleGroupTable) Len() int { return g.rows }

func (g singleGroupTable) Scan() column.BatchStream {
	const size = 1000
	return func(yield func(column.Task) bool) {
		for from := 0; from < g.rows; from += size {
			key, shuffled := column.Sequence(int64(from), size), column.Sequence(int64(from), size)
			for i, n := range shuffled.Ints {
				shuffled.Ints[i] = n * 7919 % int64(g.rows)
			}
			g.measure()
			fields := column.Columns(column.OfInts(column.Int, make([]int64, size)...), shuffled, key)
			if !yield(parallel.Done(&column.Batch{Len: size, Key: column.Columns(key), Fields: fields})) {
				return
			}
		}
	}
}

func readLiveBytes() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func TestOneSkewedKeyStaysWithinTheBudget(t *testing.T) {
	const budget, rows = 2 << 20, 150_000
	const few = "{filter: key < 2}, "
	for _, stages := range []string{
		"{sort: [t]}",
		"{distinct: {by: [g], order_by: [t]}}",
		"{aggregate: {aggregations: {p: median(t), n: countDistinct(t)}}}",
		"{aggregate: {group_by: [g], aggregations: {p: median(t), n: countDistinct(t)}}}",
		"{window: {selections: {n: cumSum(t), p: median(t)}}}",
		"{window: {partition_by: [g], order_by: [t], selections: {n: rank(), p: lead(x)}}}",
		"{asOfJoin: {right_input: b, using: [g], left_time: t, right_time: u}}",
		"{semiJoin: {right_input: b, using: [g]}}",
		strings.Repeat("{leftJoin: {right_input: b, left_key: t, right_key: u, left_selections: [t], right_selections: [y]}}, ", 6),
		few + "{leftJoin: {right_input: b, using: [g], many: true}}",
		few + "{innerJoin: {right_input: b, where: left.t == right.u, right_selections: [y]}}",
		few + "{partitionBy: [g]}, {partitionedTransform: {stages: [{concatenate: {inputs: [b]}}]}}",
	} {
		t.Run(stages, func(t *testing.T) {
			plan, err := compileStages(stages)
			if err != nil {
				t.Fatal(err)
			}
			runtime.GC()
			before, job := readLiveBytes(), parallel.NewJob(t.Context())
			job.SetMemory(budget)
			job.Threads, job.ChunkRows = 2, 1000
			var peak, calls atomic.Int64
			measure := func() {
				if calls.Add(1)%60 == 0 {
					runtime.GC()
					peak.Store(max(peak.Load(), readLiveBytes()-before))
				}
			}
			tables := map[string]column.Table{}
			for _, name := range []string{"a", "b"} {
				tables[name] = singleGroupTable{newTable(job, name, nil), rows, measure}
			}
			_, err = plan.Run(job, tables, func(out pipeline.Output) error {
				return parallel.Each(job, out.Rows, func(*column.Batch) error {
					measure()
					return nil
				})
			})
			if used := job.Pool.Used(); used != 0 {
				t.Errorf("%d bytes are still reserved after the run", used)
			}
			if err != nil || peak.Load() > budget {
				t.Errorf("retained %d KB with a budget of %d KB: %v", peak.Load()>>10, budget>>10, err)
			}
		})
	}
}
