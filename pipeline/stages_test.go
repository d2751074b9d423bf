package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/pipeline"
)

type stageCase struct {
	stages    string
	expected  reference
	recompute bool // an update never takes the delta path
}

const (
	windowed = `{order_by: [{desc: t}], selections: {n: rowNumber(), s: 'cumSum(coalesce(x, 0))', p: lag(x), m: max(x)}`
	between  = `left.t >= right.u && left.x < right.y`
)

func overlaps(l, r row) bool {
	return areNotNull(l.fields[time], r.fields[time], l.fields[value], r.fields[value]) &&
		l.fields[time] >= r.fields[time] && l.fields[value] < r.fields[value]
}

func haveSameGroupOrNull(l, r row) bool { return l.fields[group] == r.fields[group] }

func listJoinCases() (cases []stageCase) {
	both := func(l, r row) bool { return haveSameGroup(l, r) && overlaps(l, r) }
	for _, kind := range []string{"inner", "left", "right", "outer"} {
		for _, many := range []bool{false, true} {
			join := fmt.Sprintf("{%sJoin: {right_input: b, many: %v, using: [g]", kind, many)
			cases = append(cases,
				stageCase{stages: join + "}}", expected: newNestedLoopJoin(kind, many, haveSameGroup)},
				stageCase{stages: join + ", match_nulls: true}}", expected: newNestedLoopJoin(kind, many, haveSameGroupOrNull)},
				stageCase{stages: join + ", where: " + between + "}}", expected: newNestedLoopJoin(kind, many, both)})
		}
	}
	for kind, expected := range map[string]bool{"semi": true, "anti": false} {
		join := "{" + kind + "Join: {right_input: b"
		cases = append(cases,
			stageCase{stages: join + "}}", expected: newSemiJoin(expected, func(l, r row) bool { return compareKeys(l, r) == 0 })},
			stageCase{stages: join + ", using: [g], match_nulls: true}}", expected: newSemiJoin(expected, haveSameGroupOrNull)},
			stageCase{stages: join + ", left_key: 'string(g)', right_key: 'string(g)'}}", expected: newSemiJoin(expected, haveSameGroup)},
			stageCase{stages: join + ", left_key: 'double(g)', right_key: g}}", expected: newSemiJoin(expected, haveSameGroup)},
			stageCase{stages: join + ", where: " + between + "}}", expected: newSemiJoin(expected, overlaps)},
			stageCase{stages: join + ", where: left.g == right.g && (left.t + right.u) % 7 == 0}}", expected: newSemiJoin(expected, func(l, r row) bool {
				return l.fields[group] == r.fields[group] && areNotNull(l.fields[time], r.fields[time]) && (l.fields[time]+r.fields[time])%7 == 0
			})})
	}
	for _, direction := range []string{"backward", "forward", "nearest"} {
		join := "{asOfJoin: {right_input: b, left_time: t, right_time: u, right_selections: [u, y], direction: " + direction
		cases = append(cases,
			stageCase{stages: join + ", using: [g]}}", expected: newAsOfJoin(direction, false, 99, haveSameGroup)},
			stageCase{stages: join + ", using: [g], match_nulls: true}}", expected: newAsOfJoin(direction, false, 99, haveSameGroupOrNull)},
			stageCase{stages: join + ", strict: true, tolerance: 2}}", expected: newAsOfJoin(direction, true, 2, func(_, _ row) bool { return true })})
	}
	return append(cases, stageCase{
		stages:   "{leftJoin: {right_input: b, many: true, where: " + between + ", right_selections: [u, y]}}",
		expected: newNestedLoopJoin("left", true, overlaps),
	})
}

func listPartitionCases() []stageCase {
	inside := func(options, stages string) string {
		return "{partitionBy: [g]}, {partitionedTransform: {" + options + "stages: [" + stages + "]}}, {merge: {}}"
	}
	always := func(_, _ row) bool { return true }
	total := func(a, _ []row) []row {
		a = filterRows(a, func(r row) bool { return r.fields[time] > 8 })
		return []row{{nil, []int{len(a), sumValues(a)}}}
	}
	const reduce = "{filter: t > 8}, {aggregate: {aggregations: {n: count(), s: sum(x)}}}"
	return []stageCase{
		{stages: inside("", "{sort: [{desc: t}]}, {limit: 2}"), expected: applyPerPartition("", newTopN(2))},
		{
			stages:   inside("", "{aggregate: {aggregations: {n: count(), s: sum(x), k: last(key)}}}"),
			expected: applyPerPartition("", func(a, _ []row) []row { return []row{{nil, []int{len(a), sumValues(a), a[len(a)-1].key[0]}}} }),
		},
		{stages: inside("", reduce), expected: applyPerPartition("", total)},
		{stages: inside("", reduce+`, {transform: '{"rows": n, "all": s}'}`), expected: applyPerPartition("", total)},
		{stages: inside("other: pb, unpaired: empty, ", reduce), expected: applyPerPartition("empty", total)},
		{stages: inside("other: pb, unpaired: error, ", reduce), expected: applyPerPartition("error", total)},
		{stages: inside("", "{window: "+windowed+"}}"), expected: applyPerPartition("", func(a, _ []row) []row { return computeWindow(a) })},
		{
			stages: inside("other: pb, unpaired: empty, ", "{warn: {if: t > 4}}, {withFields: {n: size(inputs.this), y: 'inputs.other[key].y'}}"),
			expected: applyPerPartition("empty", func(a, b []row) (out []row) {
				for _, r := range a {
					found := append(filterRows(b, func(o row) bool { return compareKeys(r, o) == 0 }), row{fields: []int{value: null}})
					out = append(out, row{r.key, append(slices.Clone(r.fields), len(a), found[0].fields[value])})
				}
				return out
			}),
		},
		{stages: inside("", "{concatenate: {inputs: [b]}}"), expected: applyPerPartition("", concatenateRows)},
		{stages: inside("", "{outerJoin: {right_input: b, using: [g], many: true}}"), expected: applyPerPartition("", newNestedLoopJoin("outer", true, haveSameGroup))},
		{
			stages:   inside("other: pb, ", "{asOfJoin: {right_input: other, left_time: t, right_time: u, right_selections: [u, y]}}"),
			expected: applyPerPartition("drop", newAsOfJoin("backward", false, 99, always)),
		},
		{
			stages:   inside("other: pb, unpaired: empty, ", "{rightJoin: {right_input: other, using: [g], many: true}}"),
			expected: applyPerPartition("empty", newNestedLoopJoin("right", true, haveSameGroup)),
		},
	}
}

func listStageCases() []stageCase {
	return slices.Concat(listJoinCases(), listPartitionCases(), listHierarchyAndRollupCases(), []stageCase{
		{stages: "{filter: x > 3}, {warn: {if: t > 4}}", expected: func(a, _ []row) []row {
			return filterRows(a, func(r row) bool { return r.fields[value] > 3 })
		}},
		{stages: "{error: {if: x == 14 && t < 3}}", expected: applyPerRow(func(r row) []row {
			if r.fields[value] == 14 && areNotNull(r.fields[time]) && r.fields[time] < 3 {
				panic(expectedFailure{})
			}
			return []row{r}
		})},
		{stages: "{withFields: {x: key, z: x * 2}}, {dropFields: [t]}, {renameFields: {g: z, z: g}}", expected: applyPerRow(func(r row) []row {
			return []row{{r.key, []int{r.fields[group], r.key[0], 2 * r.key[0]}}}
		})},
		{stages: "{select: {selections: [t, x], output_key: [x, t]}}", expected: applyPerRow(func(r row) []row {
			return []row{{[]int{r.fields[value], r.fields[time]}, r.fields[1:]}}
		})},
		{stages: "{disaggregate: {collection: '[t, x]', selections: {t: item, x: index}}}", expected: applyPerRow(func(r row) []row {
			g := r.fields[group]
			return []row{{[]int{r.key[0], 0}, []int{g, r.fields[time], 0}}, {[]int{r.key[0], 1}, []int{g, r.fields[value], 1}}}
		})},
		{stages: "{disaggregate: {collection: inputs.pb, selections: {x: item.y}}}", expected: func(a, b []row) (out []row) {
			for _, l := range a {
				for _, r := range partitionByGroup(b) {
					out = append(out, row{slices.Concat(l.key, r.key), []int{l.fields[group], l.fields[time], r.fields[value]}})
				}
			}
			return out
		}},
		{stages: "{unpivot: {fields: [x, t]}}", expected: applyPerRow(func(r row) []row {
			g := r.fields[group]
			return []row{{[]int{r.key[0], 'x'}, []int{g, 'x', r.fields[value]}}, {[]int{r.key[0], 't'}, []int{g, 't', r.fields[time]}}}
		})},
		{stages: "{concatenate: {inputs: [b]}}", expected: concatenateRows},
		{stages: "{sort: [{desc: t}]}", expected: newTopN(99), recompute: true},
		{stages: "{sort: [{desc: t}]}, {limit: 2}, {filter: g != 1}, {select: {selections: [x]}}", expected: func(a, _ []row) (out []row) {
			for _, r := range filterRows(newTopN(2)(a, nil), func(r row) bool { return r.fields[group] != 1 }) {
				out = append(out, row{r.key, r.fields[value:]})
			}
			return out
		}},
		{stages: "{partitionBy: [g]}, {partitionedTransform: {stages: [{withFields: {z: t}}]}}, {select: {selections: [z]}}", expected: applyPerRow(func(r row) []row {
			return []row{{[]int{r.fields[group], r.key[0]}, r.fields[time:value]}}
		})},
		{stages: "{sort: [{desc: t}]}, {limit: 3}", expected: newTopN(3)},
		{stages: "{aggregate: {group_by: [g], aggregations: {n: count(), s: sum(x), both: n + s}}}", expected: applyPerGroup(func(rows []row) []int {
			return []int{len(rows), sumValues(rows), len(rows) + sumValues(rows)}
		})},
		{stages: "{aggregate: {group_by: [g], aggregations: {m: max(x), f: first(x)}}}", expected: applyPerGroup(func(rows []row) []int {
			return []int{findMaxValue(rows), append(listValues(rows), null)[0]}
		})},
		{stages: "{aggregate: {aggregations: {n: count(), s: sum(x)}}}", expected: func(a, _ []row) []row {
			return []row{{nil, []int{len(a), sumValues(a)}}}
		}},
		{stages: "{pivot: {group_by: [g], name: t, values: [3, 1], aggregation: sum(x)}}", expected: applyPerGroup(func(rows []row) []int {
			at := func(t int) int { return sumValues(filterRows(rows, func(r row) bool { return r.fields[time] == t })) }
			return []int{at(3), at(1)}
		})},
		{stages: "{window: " + windowed + ", partition_by: [g]}}", expected: func(a, _ []row) (out []row) {
			for _, g := range listGroups(a) {
				out = append(out, computeWindow(selectGroup(a, g))...)
			}
			return out
		}},
		{stages: "{window: " + windowed + "}}", expected: func(a, _ []row) []row { return computeWindow(a) }, recompute: true},
		// Depending on the rows, these come in window order, or do so only for a while.
		{stages: "{window: {order_by: ['int(key % 30 / 3)'], selections: {n: rowNumber()}}}", expected: func(a, _ []row) (out []row) {
			a = slices.Clone(a)
			slices.SortStableFunc(a, func(l, r row) int { return l.key[0]%30/3 - r.key[0]%30/3 })
			for i, r := range a {
				out = append(out, row{r.key, append(slices.Clone(r.fields), i+1)})
			}
			return out
		}},
		{stages: "{distinct: {by: [g], order_by: [{desc: t}], keep: last}}", expected: func(a, _ []row) (out []row) {
			for _, g := range listGroups(a) {
				rows := sortByTime(selectGroup(a, g), -1)
				out = append(out, rows[len(rows)-1])
			}
			return out
		}},
	})
}

func forEachCase(t *testing.T, check func(t *testing.T, c stageCase, plan *pipeline.Plan)) {
	for _, c := range listStageCases() {
		t.Run(c.stages, func(t *testing.T) {
			plan, err := compileStages(c.stages)
			if err != nil {
				t.Fatal(err)
			}
			check(t, c, plan)
		})
	}
}

func TestStagesAgreeWithObviousReferences(t *testing.T) {
	forEachCase(t, func(t *testing.T, c stageCase, plan *pipeline.Plan) {
		for seed := range uint64(40) {
			r := rand.New(rand.NewPCG(seed, 2))
			groups := []int{2, 8, 500}[r.IntN(3)]
			a, b := newRandomRows(r, groups), newRandomRows(r, groups)
			expected, ok := c.expected.computeRows(a, b)
			actual, err := runPlan(newRandomJob(t, r), plan, a, b)
			if ok != (err == nil) {
				t.Fatalf("seed %d: the reference succeeds: %v; the error is %v", seed, ok, err)
			}
			if ok && !equalRows(toRows(t, actual.rows), expected) {
				t.Fatalf("seed %d:\n   a %v\n   b %v\n  actual %v\nexpected %v", seed, a, b, toRows(t, actual.rows), expected)
			}
		}
	})
}
