package aggregate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/text"
)

// accumulateInParts splits rows at random. It passes each part to Add, or to Merge
// as an accumulator that numbers its groups differently and is itself built in parts.
// Group g of the test case is group groupIDs[g] of the result.
func (c testCase) accumulateInParts(r *rand.Rand, rows, groupIDs []int32, depth int) aggregate.Accumulator {
	accumulator, groupCount := c.f.New(), 0
	for len(rows) > 0 {
		part := rows[:r.IntN(len(rows)+1)]
		rows = rows[len(part):]
		groups := column.Gather(groupIDs, column.Gather(c.groups, part))
		for _, g := range groups {
			groupCount = max(groupCount, int(g)+1)
		}
		if depth == 0 || r.IntN(4) == 0 {
			accumulator.Add(groups, groupCount, column.TakeAll(c.args, part))
			continue
		}
		var mapping []int32 // the part's groups and some that have no rows in it
		for _, g := range r.Perm(groupCount) {
			if slices.Contains(groups, int32(g)) || r.IntN(2) == 0 {
				mapping = append(mapping, int32(g))
			}
		}
		partIDs := make([]int32, len(groupIDs))
		for g, id := range groupIDs {
			partIDs[g] = int32(slices.Index(mapping, id))
		}
		accumulator.Merge(c.accumulateInParts(r, part, partIDs, depth-1), mapping, groupCount)
		clear(mapping) // Merge must not retain it
	}
	return accumulator
}

func assertSameBits(t *testing.T, label string, actual, expected *column.Vector) {
	t.Helper()
	for g := range expected.Len {
		same := column.Identical(actual, g, expected, g)
		if same && expected.Doubles != nil && !expected.IsNull(g) {
			same = math.Float64bits(actual.Doubles[g]) == math.Float64bits(expected.Doubles[g])
		}
		if !same {
			t.Errorf("%s of group %d: got %s, expected %s", label, g, text.Append(nil, actual, g), text.Append(nil, expected, g))
		}
	}
}

func TestMergeEqualsSequentialAdd(t *testing.T) {
	forEachRandomCase(t, 60, aggregate.Names(), func(t *testing.T, r *rand.Rand, c testCase) {
		t.Helper()
		merged, sequential := c.accumulateInParts(r, c.listRows(), []int32{0, 1, 2, 3, 4}, 2), c.f.New()
		sequential.Add(c.groups, c.n, c.args)
		c.assertResult(t, merged, c.listRows())
		if expected, err := sequential.Result(c.n); err == nil && !t.Failed() {
			actual, _ := merged.Result(c.n) // assertResult has reported any error
			assertSameBits(t, "result", actual, expected)
		}
		if retractable, ok := sequential.(aggregate.Retractable); ok {
			actual := merged.(aggregate.Retractable).Save(c.n)
			for i, expected := range retractable.Save(c.n) {
				assertSameBits(t, fmt.Sprint("state vector ", i), actual[i], expected)
			}
		}
	})
}

// BenchmarkMerge pre-aggregates each batch into a new accumulator and merges it.
func BenchmarkMerge(b *testing.B) {
	const batchCount, batchRows, groupCount = 100, 8192, 16
	r := rand.New(rand.NewPCG(1, 1))
	groups, mapping := make([]int32, batchRows), make([]int32, groupCount)
	doubles, strings := column.New(column.Double.Type(), batchRows), column.New(column.String.Type(), batchRows)
	for i := range groups {
		groups[i] = r.Int32N(groupCount)
		mapping[groups[i]] = groups[i]
		doubles.AppendDouble(r.NormFloat64())
		strings.AppendString(fmt.Sprint("customer-", r.IntN(5000)))
	}
	for _, name := range []string{"count", "sum", "max", "last", "variance", "median", "countDistinct", "collect"} {
		for _, v := range []*column.Vector{doubles, strings} {
			f, err := aggregate.Bind(name, []aggregate.Arg{{Type: v.Type}})
			if err != nil {
				continue // the function does not take strings
			}
			b.Run(fmt.Sprintf("%s/%s", name, v.Type), func(b *testing.B) {
				for b.Loop() {
					total := f.New()
					for range batchCount {
						partial := f.New()
						partial.Add(groups, groupCount, []*column.Vector{v})
						total.Merge(partial, mapping, groupCount)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchCount*batchRows), "ns/row")
			})
		}
	}
}
