package pipeline_test

import (
	"encoding/json"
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
	"edk/pipeline/optimize"
)

var pipelineCount = flag.Int("pipelines", 400, "how many random pipelines to run with each optimizer rule on and off")

// Each template takes rows with at least the int fields g, t and x, and leaves
// such rows. F is any of the fields so far, and N makes a new name.
var (
	filterTemplates = []string{
		"{filter: F > 3}", "{filter: F <= 4 && F != 2}", "{filter: F == 1 || F > 8}", "{filter: F != null && F >= 1 && F < 9}",
		"{filter: key == key && F > 0}", "{filter: F > 9 && int(12 / (F - 5)) > 0}",
	}
	stageTemplates = []string{
		"{withFields: {N: F}}", "{withFields: {t: F}}", "{withFields: {N: 'F > 2 ? F : null'}}", "{withFields: {N: int(100 / (F - 13))}}",
		"{select: {selections: {g: F, t: F, x: F}}}", "{renameFields: {t: x, x: t}}",
		"{warn: {if: F > 6}}", "{log: {if: F > 6, message: F}}",
		"{sort: [F]}", "{sort: [key]}", "{sort: [{desc: F}]}, {limit: 3}", "{sort: [F, F]}, {withFields: {x: F}}, {limit: 4}", "{limit: 9}",
		"{distinct: {by: [F], order_by: [F]}}", "{select: {selections: [g, t, x], output_key: [F, key]}}",
		"{window: {selections: {N: lag(F)}}}", "{window: {order_by: [F], selections: {N: cumSum(F)}}}",
		"{window: {partition_by: [F], order_by: [{desc: F}], selections: {x: rowNumber()}}}, {filter: x <= 2}",
		"{window: {order_by: ['F > 2 ? F : null', F], selections: {t: rank()}}}, {renameFields: {t: x, x: t}}, {filter: x < 4}",
		"{window: {selections: {N: ntile(3)}}}", "{window: {order_by: [F], selections: {N: int(cumeDist() * 9)}}}",
		"{window: {partition_by: [F], selections: {N: max(F) + rowNumber()}}}", "{window: {partition_by: [key], selections: {N: count()}}}",
		"{aggregate: {group_by: {g: F}, aggregations: {t: sum(F), x: first(F)}}}",
		"{aggregate: {group_by: {g: F, t: F}, rollup: true, aggregations: {x: last(F)}}}",
		"{hierarchy: {parent_key: 'F < key ? F : null'}}, {withFields: {N: 'path[0] + depth'}}, {dropFields: [path, depth]}",
		"{concatenate: {inputs: [b], discriminator_name: label}}, {select: {selections: [g, t, x]}}",
		"{exec: {command: [cat], input_fields: {t: F, N: F}, fields: {t: int, N: int}}}",
		"{partitionBy: [g]}, {partitionedTransform: {stages: [{exec: {command: [cat], scope: stream, input_fields: {t: F, x: F}, fields: {t: int, x: int}}}]}}",
		"{disaggregate: {collection: '[F, F]', selections: {N: item}}}",
		"{unpivot: {fields: [t, x], value: t}}, {select: {selections: {g: g, t: t, x: t}}}",
		"{partitionBy: [F]}", "{partitionBy: [g]}, {partitionBy: [g]}",
		"{partitionBy: [g]}, {partitionedTransform: {stages: [{aggregate: {aggregations: {t: last(F), x: count()}}}]}}",
		"{partitionBy: [g]}, {partitionedTransform: {stages: [{sort: [F]}, {filter: key > 0 && F > 1}, {limit: 2}]}}",
		"{partitionBy: [g]}, {partitionedTransform: {other: pb, stages: [{semiJoin: {right_input: other, left_key: F, right_key: u}}, {filter: F > 1}]}}",
		"{leftJoin: {right_input: b, left_key: F, right_key: key, right_selections: {N: y}}}",
		"{innerJoin: {right_input: b, left_key: F, right_key: key, right_selections: {N: y}}}",
		"{innerJoin: {right_input: b, left_key: F, right_key: u, where: left.x > right.y + 9, many: true, right_selections: {N: y}}}",
		"{innerJoin: {right_input: b, left_key: [F, F], right_key: [u, g], many: true, match_nulls: true, right_selections: {N: y}}}",
		"{leftJoin: {right_input: b, left_key: [F, F], right_key: [u, y], right_selections: {N: g}}}",
		"{rightJoin: {right_input: b, left_key: [key, F], right_key: [key, u], right_selections: {N: y}}}",
		"{outerJoin: {right_input: b, using: [g], where: left.t == right.y, many: true, right_selections: {N: y}}}",
		"{semiJoin: {right_input: b, left_key: F, right_key: u}}", "{antiJoin: {right_input: b, left_key: [F, F], right_key: [g, y]}}",
		"{asOfJoin: {right_input: b, using: [g], left_time: F, right_time: u, right_selections: {N: y}}}",
	}
)

// generatePipeline returns random stages, drawing again whenever they do not compile.
func generatePipeline(r *rand.Rand) (string, *pipeline.Plan) {
	stages, fields := "", []string{"g", "t", "x"}
	var plan *pipeline.Plan
	for length, count := 1+r.IntN(5), 0; count < length; {
		templates := [][]string{stageTemplates, stageTemplates, filterTemplates}[r.IntN(3)]
		stage := strings.ReplaceAll(templates[r.IntN(len(templates))], "N:", fmt.Sprintf("n%d:", count))
		stage = strings.ReplaceAll(stage, "Fields", "\x00")
		for strings.Contains(stage, "F") {
			stage = strings.Replace(stage, "F", fields[r.IntN(len(fields))], 1)
		}
		stage = strings.ReplaceAll(stage, "\x00", "Fields") + ", "
		if extended, err := compileStages(stages + stage); err == nil {
			stages, plan, fields = stages+stage, extended, column.Names(extended.Schema().Fields)
			count++
		}
	}
	return stages, plan
}

// An outcome is everything about a run that no optimization may change.
type outcome struct {
	rows    string
	reports []pipeline.CheckReport
	failed  bool
}

func runToOutcome(t *testing.T, job *parallel.Job, plan *pipeline.Plan, a, b []row) outcome {
	t.Helper()
	result, err := runPlan(job, plan, a, b)
	if err != nil && strings.Contains(err.Error(), "internal error") {
		t.Fatal(err)
	}
	if err != nil {
		return outcome{failed: true}
	}
	return outcome{rows: fmt.Sprint(toRows(t, result.rows)), reports: result.previous.Reports}
}

func TestNoOptimizerRuleChangesAnOutcome(t *testing.T) {
	rewriteCounts := map[string]int{}
	t.Run("stages", func(t *testing.T) {
		for seed := range uint64(*pipelineCount) {
			checkStagePlan(t, seed, rewriteCounts)
		}
	})
	t.Run("relational", func(t *testing.T) {
		for seed := range uint64(*pipelineCount / 4) { // these plans are larger
			checkRelationalPlan(t, seed, rewriteCounts)
		}
	})
	for _, rule := range optimize.Rules {
		if rewriteCounts[rule.Name] < 3 {
			t.Errorf("%s rewrote only %d plans", rule.Name, rewriteCounts[rule.Name])
		}
	}
}

// checkStagePlan runs a random pipeline with each optimizer rule on and off. It counts the rules that rewrite it.
func checkStagePlan(t *testing.T, seed uint64, rewriteCounts map[string]int) {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 5))
	stages, plan := generatePipeline(r)
	a, b := newRandomRows(r, 8), newRandomRows(r, 8)
	rowCounts := map[string]int{"a": len(a), "b": len(b), "pb": len(b)}
	expected := runToOutcome(t, parallel.NewJob(t.Context()), plan.WithRules(), a, b)

	variants := map[string]*pipeline.Plan{"no rules": plan.WithRules(), "all rules": plan, "decoded": encodeAndDecode(t, plan.Explain(rowCounts))}
	for i, rule := range optimize.Rules {
		only := plan.WithRules(rule)
		if encodePlan(t, only.Explain(rowCounts)) != encodePlan(t, plan.WithRules().Explain(rowCounts)) {
			rewriteCounts[rule.Name]++
			variants["only "+rule.Name], variants["all but "+rule.Name] = only, plan.WithRules(slices.Delete(slices.Clone(optimize.Rules), i, i+1)...)
		}
	}
	for name, variant := range variants {
		job := newRandomJob(t, rand.New(rand.NewPCG(seed, uint64(len(name)))))
		if actual := runToOutcome(t, job, variant, a, b); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("seed %d, %s: %s\n%s\n  actual %v\nexpected %v", seed, name, stages, variant.Explain(rowCounts), actual, expected)
		}
	}
}

func encodePlan(t *testing.T, plan *pipeline.Explanation) string {
	t.Helper()
	data, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func encodeAndDecode(t *testing.T, plan *pipeline.Explanation) *pipeline.Plan {
	t.Helper()
	decoded := new(pipeline.Explanation)
	if err := json.Unmarshal([]byte(encodePlan(t, plan)), decoded); err != nil {
		t.Fatal(err)
	}
	if decoded.String() != plan.String() {
		t.Fatalf("the decoded plan is\n%s\nexpected\n%s", decoded, plan)
	}
	return pipeline.NewPlanFrom(decoded)
}

func TestEveryStageRunsFromItsJSONForm(t *testing.T) {
	forEachCase(t, func(t *testing.T, _ stageCase, plan *pipeline.Plan) {
		r := rand.New(rand.NewPCG(1, 6))
		a, b, job := newSkewedRows(r, 9), newSkewedRows(r, 9), parallel.NewJob(t.Context())
		actual, expected := runToOutcome(t, job, encodeAndDecode(t, plan.Explain(nil)), a, b), runToOutcome(t, job, plan, a, b)
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("actual %v, expected %v", actual, expected)
		}
	})
}

func TestRulesRewritePlans(t *testing.T) {
	const lookUp = "{innerJoin: {right_input: b, left_key: g, right_key: key, right_selections: [y]}}, "
	for _, c := range []struct{ name, stages, expected string }{
		{"conjuncts go to each side of a join, and to the scans", lookUp + "{filter: x > 1 && y == 2 && t < y}", `
Filter t < y
  InnerJoin on g == key build first input
    Filter x > 1
      Scan a min/max x > 1
    Filter y == 2
      Scan b min/max y == 2 fields [y]`},
		{"a filter stays above a join that can be ambiguous", "{leftJoin: {right_input: b, using: [g]}}, {filter: x > 1}", `
Filter x > 1
  LeftJoin on g == g build first input
    Scan a
    Scan b`},
		{"a filter stays above a check", "{warn: {if: t > 1}}, {filter: x > 1}", `
Filter x > 1
  Check warn if t > 1
    Scan a`},
		{"a filter follows renamed fields to the key range", "{select: {selections: {id: key, t: x}}}, {filter: id >= 7}", `
Project [id: key, t: x]
  Filter key >= 7
    Scan a min/max key >= 7 fields [x]`},
		{"a limit makes a sort a top-N", "{sort: [{desc: t}]}, {select: {selections: [x]}}, {limit: 2}", `
Limit 2 stop early
  Project [x]
    Sort [t desc] top 2
      Scan a fields [t, x]`},
		{"a sort by key is skipped", "{sort: [key]}", `
Sort [key] presorted
  Scan a`},
		{"an aggregate needs no sorted partitions", "{partitionBy: [g]}, {partitionedTransform: {stages: [{aggregate: {aggregations: {s: sum(x)}}}]}}", `
Partitioned by [g]
  body: Project [g: key, s]
    Unpack
      Aggregate [s: sum(x)] group by [g]
        PartitionInput this
  Repartition [g] without sort
    Scan a fields [g, x]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := compileStages(c.stages)
			if err != nil {
				t.Fatal(err)
			}
			if actual := "\n" + plan.Explain(map[string]int{"a": 10, "b": 1000}).String(); actual != c.expected+"\n" {
				t.Errorf("the plan is%s\nexpected%s", actual, c.expected)
			}
		})
	}
}

func TestAnalyzeMeasuresEachOperator(t *testing.T) {
	plan, err := compileStages("{filter: key >= 150}, {sort: [t]}")
	if err != nil {
		t.Fatal(err)
	}
	job := parallel.NewJob(t.Context())
	job.SetMemory(8000)
	job.ChunkRows = 20
	analyzed, err := plan.Analyze(job, pipeline.Tables{"a": newTable(job, "a", newSkewedRows(rand.New(rand.NewPCG(1, 7)), 200))})
	if err != nil {
		t.Fatal(err)
	}
	sort, scan := analyzed.Root.Metrics, analyzed.Root.Inputs[0].Inputs[0].Metrics
	if sort.Operator != "ExternalSort" || sort.Rows != 50 || sort.PeakMemory == 0 || sort.SpilledBytes == 0 || sort.Time <= 0 {
		t.Errorf("the sort has %s", sort)
	}
	if scan.Rows != 60 || scan.PeakMemory != 0 || scan.SpilledBytes != 0 {
		t.Errorf("the scan has %s, expected the 60 rows of the last three chunks", scan)
	}
}
