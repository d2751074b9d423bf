package aggregate_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edk/internal/aggregate"
	"edk/internal/aggregate/aggregatetest"
	"edk/internal/column"
	"edk/internal/text"
)

// A testCase is a random function call and its input rows.
type testCase struct {
	name   string
	f      *aggregate.Function
	args   []*column.Vector
	groups []int32
	n      int
}

func newConstantArg(v *column.Vector) aggregate.Arg { return aggregate.Arg{Type: v.Type, Constant: v} }

// forEachRandomCase calls check for each named function with each argument type that it accepts.
func forEachRandomCase(t *testing.T, rounds int, names []string, check func(*testing.T, *rand.Rand, testCase)) {
	t.Helper()
	types := aggregatetest.Types()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			caseCount := 0
			for seed := range rounds * len(types) {
				r := rand.New(rand.NewPCG(uint64(seed), 1))
				c, rows := testCase{name: name, n: 1 + r.IntN(5)}, r.IntN(40)
				if seed/len(types) == 0 { // more than one block of the blocked loops
					rows = 1000
				}
				c.args = []*column.Vector{aggregatetest.Random(r, types[seed%len(types)], rows)}
				args := []aggregate.Arg{{Type: c.args[0].Type}}
				switch {
				case name == "quantile":
					args = append(args, newConstantArg(column.OfDoubles(0.25)))
				case strings.HasPrefix(name, "arg"):
					c.args = append(c.args, aggregatetest.Random(r, types[r.IntN(len(types))], rows))
					args = append(args, aggregate.Arg{Type: c.args[1].Type})
				case name == "corr" || name == "covariance" || name == "weightedMean":
					second := []column.Type{column.Double.Type(), column.Int.Type(), column.DecimalOf(2)}[r.IntN(3)]
					c.args, args = append(c.args, aggregatetest.Random(r, second, rows)), append(args, aggregate.Arg{Type: second})
				case name == "count" && seed%5 == 0:
					c.args, args = nil, nil
				}
				for range rows {
					c.groups = append(c.groups, r.Int32N(int32(c.n)))
				}
				if c.f, _ = aggregate.Bind(name, args); c.f != nil {
					caseCount++
					if check(t, r, c); t.Failed() {
						t.Fatalf("seed %d", seed)
					}
				}
			}
			if caseCount == 0 {
				t.Error("the function accepts none of the test types")
			}
		})
	}
}

// addInBatches passes rows to add in batches of random sizes.
func (c testCase) addInBatches(r *rand.Rand, rows []int32, add func([]int32, int, []*column.Vector)) {
	for n := 0; len(rows) > 0; {
		batch := rows[:r.IntN(len(rows)+1)]
		groups := make([]int32, len(batch))
		for i, row := range batch {
			groups[i] = c.groups[row]
			n = max(n, int(groups[i])+1)
		}
		add(groups, n, column.TakeAll(c.args, batch))
		clear(groups)
		rows = rows[len(batch):]
	}
}

func (c testCase) listRows() []int32 {
	rows := make([]int32, len(c.groups))
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (c testCase) assertResult(t *testing.T, a aggregate.Accumulator, rows []int32) {
	t.Helper()
	actual, err := a.Result(c.n)
	expected := column.New(c.f.Type, c.n)
	for g := range c.n {
		groupRows := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return int(c.groups[row]) != g })
		if !aggregatetest.Append(expected, c.name, c.args, groupRows) {
			if rowErr, ok := errors.AsType[*column.RowError](err); !ok || rowErr.Row != g {
				t.Errorf("got error %v, expected an overflow in group %d", err, g)
			}
			return
		}
	}
	if err != nil || actual.Len != c.n || !actual.Type.Equal(c.f.Type) {
		t.Fatalf("got %v, %v", actual, err)
	}
	for g := range c.n {
		if !column.Identical(actual, g, expected, g) && !c.isWithinTolerance(actual, expected, g) {
			t.Errorf("%s group %d: got %s, expected %s", c.args[0].Type, g, text.Append(nil, actual, g), text.Append(nil, expected, g))
		}
	}
}

// isWithinTolerance allows for rounding in interpolation and correlation, the only inexact arithmetic.
func (c testCase) isWithinTolerance(actual, expected *column.Vector, g int) bool {
	if c.name == "corr" && !actual.IsNull(g) && !expected.IsNull(g) {
		return math.Abs(actual.Doubles[g]-expected.Doubles[g]) < 1e-15 && math.Abs(expected.Doubles[g]) != 1
	}
	if c.name != "median" && c.name != "quantile" || actual.IsNull(g) || expected.IsNull(g) {
		return false
	}
	maxMagnitude := 1e-300
	for i, group := range c.groups {
		if x := math.Abs(c.args[0].Float(i)); int(group) == g && x > maxMagnitude && !math.IsInf(x, 0) {
			maxMagnitude = x
		}
	}
	tolerance := maxMagnitude * 1e-15
	if actual.Type.Kind == column.Duration {
		tolerance++
	}
	return math.Abs(actual.Float(g)-expected.Float(g)) <= tolerance
}

func TestResultMatchesReference(t *testing.T) {
	forEachRandomCase(t, 80, aggregate.Names(), func(t *testing.T, r *rand.Rand, c testCase) {
		t.Helper()
		a := c.f.New()
		c.addInBatches(r, c.listRows(), a.Add)
		c.assertResult(t, a, c.listRows())
		c.assertResult(t, a, c.listRows()) // Result must not modify the state
	})
}

func newRetractable(t *testing.T, f *aggregate.Function) aggregate.Retractable {
	t.Helper()
	a, ok := f.New().(aggregate.Retractable)
	if !ok || f.State() == nil {
		t.Fatal("not retractable")
	}
	return a
}

func TestSavedStateIsIndependentOfOperationOrder(t *testing.T) {
	forEachRandomCase(t, 200, []string{"count", "countIf", "sum", "mean"}, func(t *testing.T, r *rand.Rand, c testCase) {
		t.Helper()
		rows := c.listRows()
		r.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		keptCount, splitIndex := r.IntN(len(rows)+1), r.IntN(len(rows)+1)
		earlier, later, direct := newRetractable(t, c.f), newRetractable(t, c.f), newRetractable(t, c.f)
		c.addInBatches(r, rows[:splitIndex], earlier.Add)
		c.addInBatches(r, rows[keptCount:], earlier.Remove)
		c.addInBatches(r, rows[splitIndex:], later.Add)
		later.Restore([]int32{0, 1, 2, 3, 4}[:c.n], c.n, earlier.Save(c.n))
		c.assertResult(t, later, rows[:keptCount])

		c.addInBatches(r, rows[:keptCount], direct.Add)
		actual, expected := later.Save(c.n), direct.Save(c.n)
		for s, typ := range c.f.State() {
			for g := range c.n {
				if !actual[s].Type.Equal(typ) || !column.Identical(actual[s], g, expected[s], g) {
					t.Errorf("state %d of group %d depends on the order of operations", s, g)
				}
			}
		}
	})
}

func mustBind(tb testing.TB, name string, v *column.Vector) *aggregate.Function {
	tb.Helper()
	f, err := aggregate.Bind(name, []aggregate.Arg{{Type: v.Type}})
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func TestMemoryIsBoundedForRepeatedValues(t *testing.T) {
	const batch = 10_000
	groups, words := make([]int32, batch), column.New(column.String.Type(), batch)
	for i := range groups {
		groups[i] = int32(i % 2)
		words.AppendString(fmt.Sprint(i / 2))
	}
	for _, c := range []struct {
		name, expected string
		size           int64
	}{{"countDistinct", "5000", 2 << 20}, {"last", "4999", 1 << 10}, {"max", "999", 1 << 10}} {
		a := mustBind(t, c.name, words).New()
		for range 100 {
			a.Add(groups, 2, []*column.Vector{words})
		}
		actual, err := a.Result(2)
		if err != nil || string(text.Append(nil, actual, 1)) != c.expected || a.Size() > c.size {
			t.Errorf("%s: got %s, %v, in %d bytes", c.name, text.Append(nil, actual, 1), err, a.Size())
		}
	}
}

func TestMedianOfAdversarialOrders(t *testing.T) {
	const n = 10_001
	for name, value := range map[string]func(i int64) int64{
		"descending": func(i int64) int64 { return -i },
		"organ pipe": func(i int64) int64 { return min(i, n-i) },
		"duplicates": func(i int64) int64 { return i % 3 },
		"maximum":    func(int64) int64 { return math.MaxInt64 },
		"scattered":  func(i int64) int64 { return i * 7919 % 10_007 },
	} {
		v := column.New(column.Duration.Type(), n)
		for i := range int64(n) {
			v.AppendInt(value(i))
		}
		a := mustBind(t, "median", v).New()
		a.Add(make([]int32, n), 1, []*column.Vector{v})
		if actual, err := a.Result(1); err != nil || actual.Ints[0] != slices.Sorted(slices.Values(v.Ints))[n/2] {
			t.Errorf("%s: got %v, %v", name, actual.Ints, err)
		}
	}
}

func TestBindErrors(t *testing.T) {
	intArg, stringArg := aggregate.Arg{Type: column.Int.Type()}, aggregate.Arg{Type: column.String.Type()}
	for _, c := range []struct {
		name     string
		args     []aggregate.Arg
		expected string
	}{
		{"total", nil, "total is not an aggregate function"},
		{"count", []aggregate.Arg{intArg, intArg}, "wrong number of arguments to count (2): write count([x])"},
		{"argMax", []aggregate.Arg{intArg}, "write argMax(x, by)"},
		{"sum", []aggregate.Arg{stringArg}, "in sum(x), x must be a number or a duration, not string; convert it with double(x)"},
		{"mean", []aggregate.Arg{{Type: column.Bool.Type()}}, "countIf(x)"},
		{"corr", []aggregate.Arg{intArg, stringArg}, "in corr(x, y), y must be a number, not string"},
		{"stringAgg", []aggregate.Arg{intArg}, "s must be a string, not int; convert it with string(x)"},
		{"stringAgg", []aggregate.Arg{stringArg, stringArg}, "separator must be the same for every row"},
		{"any", []aggregate.Arg{intArg}, "c must be a condition"},
		{"quantile", []aggregate.Arg{intArg, intArg}, "q must be the same for every row"},
		{"quantile", []aggregate.Arg{intArg, newConstantArg(column.OfInts(column.Int, 95))}, "q must be from 0 to 1, not 95"},
		{"quantile", []aggregate.Arg{intArg, newConstantArg(column.Nulls(column.Null.Type(), 1))}, "not null"},
	} {
		if _, err := aggregate.Bind(c.name, c.args); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s: got %v, expected %q", c.name, err, c.expected)
		}
	}
}

func TestSumsAbovePrefetchThreshold(t *testing.T) {
	const n = 20_000
	groups, values := make([]int32, 3*n), make([]float64, 3*n)
	for i := range groups {
		groups[i], values[i] = int32(i%n), float64(i/n)
	}
	v := column.OfDoubles(values...)
	for name, expected := range map[string]float64{"sum": 3, "variance": 1} {
		a := mustBind(t, name, v).New()
		a.Add(groups, n, []*column.Vector{v})
		if actual, err := a.Result(n); err != nil || !slices.Equal(actual.Doubles, slices.Repeat([]float64{expected}, n)) {
			t.Errorf("%s is not %v in every group: %v", name, expected, err)
		}
	}
}

func BenchmarkAggregate(b *testing.B) {
	const rows, batch = 1_500_000, 10_000
	r := rand.New(rand.NewPCG(1, 1))
	ints, doubles := column.New(column.Int.Type(), rows), column.New(column.Double.Type(), rows)
	for range rows {
		ints.AppendInt(r.Int64N(5000))
		doubles.AppendDouble(r.NormFloat64())
	}
	for _, n := range []int{1, 200_000} {
		groups := make([]int32, rows)
		for i := range groups {
			groups[i] = r.Int32N(int32(n))
		}
		for _, name := range []string{"count", "sum", "mean", "max", "last", "variance", "median", "countDistinct", "collect"} {
			for _, v := range []*column.Vector{ints, doubles} {
				b.Run(fmt.Sprintf("%s/%s/%d", name, v.Type, n), func(b *testing.B) {
					for b.Loop() {
						a := mustBind(b, name, v).New()
						for from := 0; from < rows; from += batch {
							a.Add(groups[from:from+batch], n, []*column.Vector{v.Slice(from, from+batch)})
						}
						if _, err := a.Result(n); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
				})
			}
		}
	}
}
