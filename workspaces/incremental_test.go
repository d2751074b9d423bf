package workspaces_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edk/workspaces"
)

var histories = flag.Int("histories", 30, "how many random pipelines and histories to compare with full builds")

// stagePool holds every stage. Each entry takes and gives the fields g, t, x
// and s, so that any may follow any other. OTHER is another such stream.
var stagePool = []string{
	`{filter: 'x > -40 || s == "a"'}`,
	`{withFields: {x: x * 1.1 + t, s: 'coalesce(s, "z") + "!"'}}`,
	`{withFields: {t: 'int(1000 / (t - 99))'}}`,
	`{withFields: {x: x + size(inputs.OTHER)}}`,
	`{renameFields: {g: t, t: g}}`,
	`{select: {selections: [g, t, x, s], output_key: [g, key]}}`,
	`{leftJoin: {right_input: OTHER, left_key: t, right_key: t, where: left.g == right.g && left.x < right.x - 150, right_selections: {y: x}}}, {withFields: {x: 'coalesce(y, x)'}}, {dropFields: [y]}`,
	`{leftJoin: {right_input: b, left_key: t, left_selections: [g, t, x], right_selections: [s]}}`,
	`{innerJoin: {right_input: OTHER, using: [g, t], many: true, left_selections: [g, t, x], right_selections: [s]}}`,
	`{rightJoin: {right_input: OTHER, using: [t], many: true, left_selections: [g, t], right_selections: [x, s]}}`,
	`{outerJoin: {right_input: OTHER, using: [t], many: true, left_selections: [g, t], right_selections: [x, s]}}`,
	`{semiJoin: {right_input: OTHER, using: [t]}}`,
	`{antiJoin: {right_input: OTHER, where: left.g == right.g && left.x > right.x + 120}}`,
	`{asOfJoin: {right_input: OTHER, using: [g], left_time: t, right_time: t, direction: nearest, right_selections: {y: x}}}, {withFields: {x: x - y}}, {dropFields: [y]}`,
	`{concatenate: {inputs: [OTHER]}}, {dropFields: [discriminator]}`,
	`{disaggregate: {collection: '[x, x / 3.0]', selections: {x: item}}}`,
	`{withFields: {y: x / 7.0}}, {unpivot: {fields: [x, y], value: v}}, {select: {selections: [g, t, {x: v}, {s: name}]}}`,
	`{aggregate: {group_by: [g, s], aggregations: {t: count(), x: sum(x) + mean(x)}}}`,
	`{aggregate: {group_by: [g], aggregations: {t: countDistinct(t), x: median(x), s: last(s)}}}`,
	`{pivot: {group_by: [g], name: s, values: [a, b], aggregation: sum(x)}}, {select: {selections: [g, {t: g}, {x: a - b}, {s: string(g)}]}}`,
	`{window: {partition_by: [g], order_by: [t], selections: {x: 'rollingSum(x, 3) + coalesce(diff(x), 0)', t: rank()}}}`,
	`{aggregate: {group_by: [g], aggregations: {t: mode(t), x: 'coalesce(corr(x, t), weightedMean(x, t), lastValue(x))', s: 'string(size(stringAgg(s)))'}}}`,
	`{window: {partition_by: [g], order_by: [t], selections: {x: 'ewma(fillBackward(x), 0.5) + cumeDist()', t: ntile(3)}}}`,
	`{distinct: {by: [g, s], order_by: [x], keep: last}}`,
	`{partitionBy: [g]}, {partitionedTransform: {stages: [{sort: [{desc: x}]}, {limit: 3}]}}, {merge: {}}`,
	`{partitionBy: [g]}, {partitionedTransform: {other: parts, stages: [{asOfJoin: {right_input: other, left_time: t, right_time: t, right_selections: {y: s}}}]}}, {withFields: {s: y}}, {dropFields: [y]}`,
	`{exec: {command: [cat], input_fields: {t: g, x: x}, fields: {t: int, x: double}}}`,
	`{exec: {command: [tr, ab, ba], format: csv, input_fields: {y: s}, fields: {y: string}}}, {withFields: {s: y}}, {dropFields: [y]}`,
	`{exec: {command: [head, -n50], format: jsonl, scope: stream, fields: {g: int, t: int, x: double, s: string}}}`,
	`{partitionBy: [g]}, {partitionedTransform: {stages: [{sort: [x]}, {exec: {command: [cat], input_fields: {t: key}, fields: {t: int}}}]}}, {merge: {}}`,
	`{partitionBy: [g]}, {partitionedTransform: {stages: [{exec: {command: [head, -n4], format: csv, scope: stream, fields: {g: int, t: int, x: double, s: string}}}]}}, {merge: {}}`,
	`{aggregate: {group_by: [g, s], rollup: true, aggregations: {t: count(), x: sum(x)}}}, {dropFields: [grouping_level]}`,
	`{sort: [s, x]}, {hierarchy: {parent_key: 'key - coalesce(g, 0) - 1'}}, {withFields: {t: 'path[0] + depth'}}, {dropFields: [path, depth]}`,
	`{sort: [s, x]}, {limit: 40}`,
	`{aggregate: {group_by: [g], aggregations: {t: min(t), x: max(x * 0.0) + sum(x), s: 'argMin(s, x)'}}}, {sort: [x, s]}`,
	`{window: {partition_by: [s], order_by: [{desc: x}], selections: {t: rank()}}}, {filter: t <= 4}`,
	`{window: {partition_by: [g], selections: {x: 'coalesce(lead(x), lag(x, 2))'}}}`,
	`{asOfJoin: {right_input: OTHER, using: [s], left_time: t, right_time: t, right_selections: {y: x}}}, {withFields: {x: y}}, {dropFields: [y]}`,
	`{warn: {if: x > 80, message: s}}, {log: {if: g == 1}}`,
	`{error: {if: t == 99}}`,
}

// A projectModel is everything that a full build needs, and the files that were deployed.
type projectModel struct {
	pipelines []string
	rows      map[string]map[int]string // each source's CSV lines by id
	files     map[string]string
}

func (s projectModel) clone() projectModel {
	return projectModel{slices.Clone(s.pipelines), map[string]map[int]string{"a": maps.Clone(s.rows["a"]), "b": maps.Clone(s.rows["b"])}, maps.Clone(s.files)}
}

func (s projectModel) template() string {
	const source = `{file: %s.csv, key: id, fields: {id: int, g: int, t: int, x: double, s: string}}`
	text := fmt.Sprintf("sources:\n  a: "+source+"\n  b: "+source+"\n", "a", "b") + `pipelines:
  p0: {from: a, stages: [{dropFields: [id]}]}
  p1: {from: b, stages: [{dropFields: [id]}]}
  parts: {from: p1, stages: [{partitionBy: [g]}]}
  total: {from: p2, stages: [{aggregate: {aggregations: {x: sum(x)}}}, {transform: value.x * 2}]}
`
	for i, p := range s.pipelines {
		text += fmt.Sprintf("  p%d: %s\n", i+2, p)
	}
	return text
}

func formatRows(rows map[int]string) string {
	text := "id,g,t,x,s\n"
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		text += rows[id]
	}
	return text
}

func randomLine(r *rand.Rand, id int, mayFail bool) string {
	cells := []string{strconv.Itoa(r.IntN(6)), strconv.Itoa(r.IntN(70)), fmt.Sprint(r.Float64()*200 - 100), string(rune('a' + r.IntN(3)))}
	if mayFail && r.IntN(12) == 0 {
		cells[1] = "99"
	}
	if i := r.IntN(25); i < len(cells) {
		cells[i] = ""
	}
	return fmt.Sprintf("%d,%s\n", id, strings.Join(cells, ","))
}

// randomPipeline may read the streams before pipeline n.
func randomPipeline(r *rand.Rand, n int) string {
	var stages []string
	for range 1 + r.IntN(3) {
		stages = append(stages, strings.ReplaceAll(stagePool[r.IntN(len(stagePool))], "OTHER", "p"+strconv.Itoa(r.IntN(2))))
	}
	return fmt.Sprintf("{from: p%d, stages: [%s]}", r.IntN(n), strings.Join(stages, ", "))
}

// A testWorkspace is a project directory with its own workspace.
type testWorkspace struct {
	*workspaces.Workspace

	t    *testing.T
	dir  string
	root *workspaces.Root
}

func newTestWorkspace(t *testing.T, chunkRows int) testWorkspace {
	s := testWorkspace{t: t, dir: t.TempDir()}
	s.root = &workspaces.Root{AllowExec: true, Dir: filepath.Join(s.dir, ".edk"), ChunkRows: chunkRows}
	var err error
	if s.Workspace, err = s.root.Workspace("w"); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s testWorkspace) deploy(files map[string]string, o workspaces.DeployOptions) (*workspaces.Result, error) {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	o.Create, o.Confirm = true, func([]workspaces.Loss) error { return nil }
	return s.Deploy(s.t.Context(), s.root.Project(filepath.Join(s.dir, "template.yaml")), o)
}

// dumpOutcome is the error, or else every stream's bytes and messages.
func (s testWorkspace) dumpOutcome(failure error) string {
	if failure != nil {
		return "failed: " + strings.ReplaceAll(failure.Error(), s.dir+string(filepath.Separator), "")
	}
	streams, err := s.Streams(s.t.Context(), "")
	if err != nil {
		s.t.Fatal(err)
	}
	var all bytes.Buffer
	for _, stream := range streams {
		rows, err := s.Get(s.t.Context(), stream.Stream, workspaces.Query{})
		if err != nil {
			s.t.Fatal(err)
		}
		fmt.Fprintln(&all, stream.Stream, stream.Rows, stream.Messages)
		if err := rows.Write(&all, workspaces.Output{}); err != nil || rows.Close() != nil {
			s.t.Fatal(err)
		}
	}
	return all.String()
}

// step changes s, and applies the same change to the workspace through a random command.
func (s *projectModel) step(r *rand.Rand, at testWorkspace, versions map[int]projectModel) (*workspaces.Result, error) {
	ctx, source, none := at.t.Context(), []string{"a", "a", "b"}[r.IntN(3)], workspaces.CommitOptions{}
	rows, edits := s.rows[source], map[int]string{}
	for range 1 + r.IntN(3) {
		id := r.IntN(80)
		edits[id] = randomLine(r, id, true)
	}
	ids := slices.Sorted(maps.Keys(rows))
	gone := ids[r.IntN(len(ids))]
	switch r.IntN(8) {
	case 0:
		delete(rows, gone)
		return at.DeleteKeys(ctx, source, []string{strconv.Itoa(gone)}, none)
	case 1:
		delete(rows, gone)
		maps.Copy(rows, edits)
		s.files[source+".csv"] = formatRows(rows)
		return at.deploy(s.files, workspaces.DeployOptions{Overwrite: []string{source}})
	case 2:
		i := r.IntN(len(s.pipelines))
		s.pipelines[i] = randomPipeline(r, i+2)
		s.files["template.yaml"] = s.template()
		return at.deploy(s.files, workspaces.DeployOptions{})
	case 3:
		version := 1 + r.IntN(len(versions))
		*s = versions[version].clone()
		return at.Rollback(ctx, strconv.Itoa(version), none)
	}
	maps.Copy(rows, edits)
	return at.Patch(ctx, source, workspaces.Input{Reader: strings.NewReader(formatRows(edits)), Format: "csv"}, none)
}

func TestEveryHistoryGivesTheBytesOfAFullBuild(t *testing.T) {
	actions := map[string]int{}
	for seed := range uint64(*histories) {
		r := rand.New(rand.NewPCG(seed, 6))
		now := projectModel{rows: map[string]map[int]string{"a": {}, "b": {}}}
		for id := range 60 {
			now.rows["a"][id], now.rows["b"][id] = randomLine(r, id, false), randomLine(r, id, false)
		}
		for i := range 4 {
			now.pipelines = append(now.pipelines, randomPipeline(r, i+2))
		}
		sources := func(s projectModel) map[string]string {
			return map[string]string{"template.yaml": s.template(), "a.csv": formatRows(s.rows["a"]), "b.csv": formatRows(s.rows["b"])}
		}
		now.files = sources(now)
		live := newTestWorkspace(t, []int{4, 16, 0}[r.IntN(3)])
		if _, err := live.deploy(now.files, workspaces.DeployOptions{}); err != nil {
			if actions["refused"]++; strings.Contains(err.Error(), "internal") || strings.Contains(err.Error(), "the program") || strings.Contains(err.Error(), "dividing an int") {
				t.Fatalf("seed %d: %v", seed, err)
			}
			continue
		}
		versions := map[int]projectModel{1: now}
		for step := range 10 {
			next := now.clone()
			result, err := next.step(r, live, versions)
			fresh := newTestWorkspace(t, 0)
			_, fullErr := fresh.deploy(sources(next), workspaces.DeployOptions{Full: true})
			if actual, expected := live.dumpOutcome(err), fresh.dumpOutcome(fullErr); actual != expected {
				t.Fatalf("seed %d, step %d:\n%s\n%s", seed, step, next.template(), findFirstDifference(actual, expected))
			}
			if err != nil {
				actions["failed"]++
				continue
			}
			now, versions[result.Version] = next, next
			for _, task := range result.Streams {
				if n, err := strconv.Atoi(strings.TrimPrefix(task.Stream, "Pipeline.p")); err == nil && n >= 2 {
					actions[task.Action]++
				}
			}
		}
		if _, err := live.Verify(t.Context()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	if t.Log(actions); actions["updated"] < actions["rebuilt"] || actions["failed"] == 0 || actions["refused"] > *histories/3 {
		t.Errorf("the histories did not exercise deltas and failures: %v", actions)
	}
}

func findFirstDifference(actual, expected string) string {
	a, b := strings.Split(actual, "\n"), strings.Split(expected, "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("line %d:\n got %s\nexpected %s", i+1, a[i], b[i])
		}
	}
	return fmt.Sprintf("got %d lines, expected %d", len(a), len(b))
}
