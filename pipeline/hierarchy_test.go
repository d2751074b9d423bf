package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edk/internal/parallel"
)

// newHierarchy returns the reference for a hierarchy whose paths are flattened to a row for each ancestor.
func newHierarchy(getParent func(row) int) reference {
	return func(a, _ []row) (out []row) {
		for _, r := range a {
			path := []int{r.key[0]}
			for parent := getParent(r); ; {
				index := slices.IndexFunc(a, func(other row) bool { return other.key[0] == parent })
				if index < 0 {
					break
				}
				if slices.Contains(path, parent) {
					panic(expectedFailure{})
				}
				path, parent = slices.Insert(path, 0, parent), getParent(a[index])
			}
			for i, ancestor := range path {
				out = append(out, row{[]int{r.key[0], i}, []int{len(path) - 1, ancestor}})
			}
		}
		return out
	}
}

func computeRollup(a, _ []row) (out []row) {
	groups := map[[3]int][]row{}
	for _, r := range a {
		g, t := r.fields[group], r.fields[time]
		for _, key := range [][3]int{{g, t, 0}, {g, null, 1}, {null, null, 2}} {
			groups[key] = append(groups[key], r)
		}
	}
	for key, rows := range groups {
		out = append(out, row{key[:], append(key[:], len(rows), sumValues(rows))})
	}
	return out
}

func listHierarchyAndRollupCases() []stageCase {
	const (
		flatten = ", {disaggregate: {collection: path}}, {select: {selections: [depth, item]}}"
		acyclic = "{hierarchy: {parent_key: key - t - 1}}" + flatten
		rollup  = "{aggregate: {group_by: [g, t], rollup: true, aggregations: {n: count(), s: 'S'}}}"
	)
	inside := func(stages string) string {
		return "{partitionBy: [g]}, {partitionedTransform: {stages: [" + stages + "]}}, {merge: {}}"
	}
	toEarlierRow := newHierarchy(func(r row) int {
		if r.fields[time] == null {
			return null
		}
		return r.key[0] - r.fields[time] - 1
	})
	perPartition := func(f reference) reference { // the result gets back the partition field
		return func(a, b []row) []row {
			rows := applyPerPartition("", f)(a, b)
			for i, r := range rows {
				rows[i].fields = slices.Insert(r.fields, 0, r.key[0])
			}
			return rows
		}
	}
	retractable, holistic := strings.Replace(rollup, "'S'", "sum(x)", 1), strings.Replace(rollup, "'S'", "sum(x) + 0 * size(collect(key))", 1)
	return []stageCase{
		{stages: acyclic, expected: toEarlierRow, recompute: true},
		{stages: "{hierarchy: {parent_key: double(x)}}" + flatten, expected: newHierarchy(func(r row) int { return r.fields[value] }), recompute: true},
		{stages: inside(acyclic), expected: perPartition(toEarlierRow)},
		{stages: retractable, expected: computeRollup},
		{stages: holistic, expected: computeRollup},
		{stages: inside(strings.Replace(retractable, "[g, t]", "{h: g, t: t}", 1)), expected: perPartition(computeRollup)},
	}
}

func TestAHierarchyFailsAlikeInMemoryAndOnDisk(t *testing.T) {
	var rows []row
	for key := range 10_002 {
		rows = append(rows, row{[]int{key}, []int{0, 0, 0}})
	}
	for parent, expected := range map[string]string{
		"'key < 5 ? null : key < 9 ? key + 1 : 7'": "hierarchy has a cycle: 7 -> 8 -> 9 -> 7",
		"'key == 900 ? key : null'":                "hierarchy has a cycle: 900 -> 900",
		"(key + 1) % 100":                          "16 -> 17 -> … -> 99 -> 0",
		"key - 1":                                  "key 10001 has more than the limit of 10000 ancestors",
	} {
		plan, err := compileStages(fmt.Sprintf("{hierarchy: {parent_key: %s}}", parent))
		if err != nil {
			t.Fatal(err)
		}
		for _, memory := range []int64{1 << 30, 400_000} {
			job := parallel.NewJob(t.Context())
			job.SetMemory(memory)
			job.ChunkRows = 500
			if _, err := runPlan(job, plan, rows, nil); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s with %d bytes: the error is %v, expected %q", parent, memory, err, expected)
			}
		}
	}
}
