package window_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edk/internal/aggregate"
	"edk/internal/aggregate/aggregatetest"
	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/internal/window"
)

func newConstantArg(v *column.Vector) window.Arg { return window.Arg{Type: v.Type, Constant: v} }

// A testCase is a random function call and its input rows.
type testCase struct {
	name string
	w    window.Frame
	args []*column.Vector
	n    *column.Vector
}

func newTestCase(r *rand.Rand, name string, t column.Type) (testCase, *window.Function) {
	c := testCase{name: name, w: window.Frame{Starts: []int32{0}, Desc: []bool{r.IntN(2) == 0}}}
	timeType, unit := column.Date.Type(), int64(column.MicrosPerDay*1000/2)
	if r.IntN(2) == 0 {
		timeType, unit = column.Timestamp.Type(), 333+r.Int64N(2)*167
	}
	var times []*column.Vector
	for range r.IntN(4) {
		v := aggregatetest.Random(r, timeType, 1+r.IntN(12))
		times = append(times, v.Take(column.SortIndices([]*column.Vector{v}, c.w.Desc, v.Len, 1)))
		c.w.Len += v.Len
		c.w.Starts = append(c.w.Starts, int32(c.w.Len))
	}
	c.w.Order = []*column.Vector{column.Concat(timeType, times...)}
	c.args, c.n = []*column.Vector{aggregatetest.Random(r, t, c.w.Len)}, column.OfInts(column.Int, 1)
	args := []window.Arg{{Type: t}}
	switch name {
	case "rowNumber", "rank", "denseRank", "percentRank", "cumeDist":
		args = nil
	case "ntile":
		c.n.Ints[0] = []int64{1, 2, 3, 5, 20, math.MaxInt64}[r.IntN(6)]
		args = []window.Arg{newConstantArg(c.n)}
	case "ewma":
		args = append(args, newConstantArg(column.OfDoubles(0.25)))
	case "lag", "lead", "diff", "pctChange":
		if r.IntN(4) > 0 {
			c.n.Ints[0] = []int64{0, 1, 2, 3, 1 << 40}[r.IntN(5)]
			args = append(args, newConstantArg(c.n))
		}
		if len(args) > 1 && name[0] == 'l' && r.IntN(2) == 0 {
			args, c.args = append(args, args[0]), append(c.args, nil, aggregatetest.Random(r, t, c.w.Len))
		}
	default:
		if c.n.Ints[0] = 1 << 40; strings.HasPrefix(name, "rolling") {
			if c.n.Ints[0] = 1 + r.Int64N(6); r.IntN(2) == 0 {
				c.n = column.OfInts(column.Duration, c.n.Ints[0]*unit)
			}
			args = append(args, newConstantArg(c.n))
		}
	}
	f, _ := window.Bind(name, args, []column.Type{timeType})
	return c, f
}

// toExact returns v[i] as a rational, in nanoseconds for a date or timestamp.
func toExact(v *column.Vector, i int) *big.Rat {
	x := aggregatetest.Exact(v, i)
	switch v.Type.Kind {
	case column.Date:
		return x.Mul(x, big.NewRat(column.MicrosPerDay*1000, 1))
	case column.Timestamp:
		return big.NewRat(v.Ints[i]*1000+int64(v.Nano(i)), 1)
	default:
		return x
	}
}

// appendExpected appends the result of row i, computed naively from its partition. It returns false on
// overflow.
func (c testCase) appendExpected(out *column.Vector, partition []int32, i int) bool {
	t, n := c.w.Order[0], int(c.n.Ints[0])
	filterRows := func(keep func(j int) bool) []int32 {
		return slices.DeleteFunc(slices.Clone(partition), func(j int32) bool { return !keep(int(j)) })
	}
	before := filterRows(func(j int) bool { return j < i && column.Compare(t, j, t, i) != 0 })
	switch c.name {
	case "rowNumber":
		out.AppendInt(int64(i) - int64(partition[0]) + 1)
	case "rank":
		out.AppendInt(int64(len(before)) + 1)
	case "percentRank":
		out.AppendDouble(float64(len(before)) / float64(max(len(partition)-1, 1)))
	case "cumeDist":
		out.AppendDouble(float64(len(filterRows(func(j int) bool { return j < i || column.Compare(t, j, t, i) == 0 }))) / float64(len(partition)))
	case "ntile":
		var buckets []int64
		for j := range partition {
			buckets = append(buckets, int64(j%n)+1)
		}
		slices.Sort(buckets)
		out.AppendInt(buckets[i-int(partition[0])])
	case "fillBackward":
		return aggregatetest.Append(out, "first", c.args, filterRows(func(j int) bool { return j >= i }))
	case "ewma", "cumProd":
		return c.appendRecurrence(out, c.args[0].Take(filterRows(func(j int) bool { return j <= i && !c.args[0].IsNull(j) })))
	case "denseRank":
		same := func(a, b int32) bool { return column.Compare(t, int(a), t, int(b)) == 0 }
		out.AppendInt(int64(len(slices.CompactFunc(before, same))) + 1)
	case "lag", "lead":
		if j := filterRows(func(j int) bool { return c.name == "lag" && j == i-n || c.name == "lead" && j == i+n }); len(j) > 0 {
			out.AppendFrom(c.args[0], int(j[0]))
		} else if len(c.args) > 2 {
			out.AppendFrom(c.args[2], i)
		} else {
			out.AppendNull()
		}
	case "diff", "pctChange":
		if x := c.args[0]; i-n >= int(partition[0]) && !x.IsNull(i) && !x.IsNull(i-n) {
			return c.appendChange(out, i, i-n)
		}
		out.AppendNull()
	case "fillForward":
		return aggregatetest.Append(out, "last", c.args, filterRows(func(j int) bool { return j <= i }))
	default:
		name := strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(c.name, "cum"), "rolling"))
		switch {
		case aggregate.Is(c.name):
			return aggregatetest.Append(out, c.name, c.args, partition)
		case c.n.Type.Kind == column.Int:
			return aggregatetest.Append(out, name, c.args, filterRows(func(j int) bool { return i-n < j && j <= i }))
		case !t.IsNull(i):
			return aggregatetest.Append(out, name, c.args, filterRows(func(j int) bool {
				age := new(big.Rat).Sub(toExact(t, i), toExact(t, j))
				return !t.IsNull(j) && age.Sign() >= 0 && age.Cmp(toExact(c.n, 0)) < 0
			}))
		}
		out.AppendNull()
	}
	return true
}

func (c testCase) appendRecurrence(out, values *column.Vector) (fits bool) {
	exactProduct, product, mean := big.NewInt(1), 1.0, 0.0
	for i := range values.Len {
		x := values.Float(i)
		if product *= x; out.Type.Kind == column.Int {
			exactProduct.Mul(exactProduct, big.NewInt(values.Ints[i]))
		}
		if i == 0 || x == mean {
			mean = x
		} else {
			mean = float64(0.25*x) + float64(0.75*mean)
		}
	}
	switch {
	case out.Type.Kind == column.Int:
		out.AppendInt(exactProduct.Int64())
	case c.name == "cumProd":
		out.AppendDouble(product)
	case values.Len > 0:
		out.AppendDouble(mean)
	default:
		out.AppendNull()
	}
	return exactProduct.IsInt64()
}

func (c testCase) appendChange(out *column.Vector, i, j int) (fits bool) {
	x := *c.args[0]
	x.Type.Scale = 0
	switch {
	case c.name == "pctChange" && x.Type.Kind == column.Double:
		out.AppendDouble((x.Float(i) - x.Float(j)) / x.Float(j))
	case c.name == "pctChange":
		difference, _ := new(big.Rat).Sub(toExact(&x, i), toExact(&x, j)).Float64()
		out.AppendDouble(difference / x.Float(j))
	case x.Type.Kind == column.Double:
		out.AppendDouble(x.Doubles[i] - x.Doubles[j])
	case x.Type.Kind == column.Decimal:
		d, fits := decimal.FromBig(new(big.Rat).Sub(toExact(&x, i), toExact(&x, j)).Num())
		out.AppendDecimal(d)
		return fits
	default:
		d := new(big.Rat).Sub(toExact(&x, i), toExact(&x, j)).Num()
		out.AppendInt(d.Int64())
		return d.IsInt64()
	}
	return true
}

func (c testCase) compareWithReference(f *window.Function) error {
	actual, err := f.Apply(c.w, c.args)
	expected := column.New(f.Type, c.w.Len)
	for p, to := range c.w.Starts[1:] {
		var partition []int32
		for i := c.w.Starts[p]; i < to; i++ {
			partition = append(partition, i)
		}
		for _, i := range partition {
			if !c.appendExpected(expected, partition, int(i)) {
				if rowErr, ok := errors.AsType[*column.RowError](err); ok && rowErr.Row == int(i) {
					return nil
				}
				return errors.Join(errors.New("expected an overflow error at the first overflowing row"), err)
			}
		}
	}
	if err != nil || actual.Len != expected.Len || !actual.Type.Equal(f.Type) {
		return errors.Join(errors.New("unexpected error, length or type"), err)
	}
	for i := range expected.Len {
		if !column.Identical(actual, i, expected, i) {
			return errors.New("got " + string(text.Append(nil, actual, i)) + ", expected " + string(text.Append(nil, expected, i)))
		}
	}
	return nil
}

func TestApplyMatchesReference(t *testing.T) {
	types := aggregatetest.Types()
	names := append(slices.DeleteFunc(window.Names(), aggregate.Is), "sum", "max", "collect")
	for _, name := range names {
		caseCount := 0
		for seed := range 60 * len(types) {
			c, f := newTestCase(rand.New(rand.NewPCG(uint64(seed), 2)), name, types[seed%len(types)])
			if f == nil {
				continue
			}
			caseCount++
			if err := c.compareWithReference(f); err != nil {
				t.Fatalf("%s of %s, seed %d: %v", name, c.args[0].Type, seed, err)
			}
		}
		if caseCount == 0 {
			t.Errorf("%s accepts none of the test types", name)
		}
	}
}

func newSinglePartitionFrame(n int) window.Frame {
	return window.Frame{Len: n, Starts: []int32{0, int32(n)}}
}

func TestLagWidensToTypeOfDefault(t *testing.T) {
	x, half := column.OfInts(column.Int, 1, 2), column.OfDoubles(0.5, 0.5)
	f, err := window.Bind("lag", []window.Arg{{Type: x.Type}, newConstantArg(column.OfInts(column.Int, 1)), {Type: half.Type}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if actual, err := f.Apply(newSinglePartitionFrame(2), []*column.Vector{x, nil, half}); err != nil || !slices.Equal(actual.Doubles, []float64{0.5, 1}) {
		t.Errorf("got %v, %v", actual, err)
	}
}

func TestPctChangeOfCloseLargeInts(t *testing.T) {
	x := column.OfInts(column.Int, 1<<60, 1<<60+1)
	f, err := window.Bind("pctChange", []window.Arg{{Type: x.Type}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if actual, err := f.Apply(newSinglePartitionFrame(2), []*column.Vector{x}); err != nil || actual.Doubles[1] != 0x1p-60 {
		t.Errorf("got %v, %v, expected 2^-60", actual, err)
	}
}

func TestQuadraticResultIsRejected(t *testing.T) {
	x := column.OfStrings("a").Repeat(0, 100_000)
	for _, name := range []string{"collect", "stringAgg"} {
		f, err := window.Bind(name, []window.Arg{{Type: x.Type}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := f.Apply(newSinglePartitionFrame(x.Len), []*column.Vector{x}); err == nil || !strings.Contains(err.Error(), "smaller partitions") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBindErrors(t *testing.T) {
	intArg, stringArg := window.Arg{Type: column.Int.Type()}, window.Arg{Type: column.String.Type()}
	newCountArg := func(n int64) window.Arg { return newConstantArg(column.OfInts(column.Int, n)) }
	week := newConstantArg(column.OfStrings("7d"))
	for _, c := range []struct {
		name     string
		args     []window.Arg
		order    []column.Type
		expected string
	}{
		{"lag", nil, nil, "write lag(x[, n[, default]])"},
		{"rank", []window.Arg{intArg}, nil, "write rank()"},
		{"lag", []window.Arg{intArg, intArg}, nil, "n must be the same for every row"},
		{"lag", []window.Arg{intArg, newCountArg(-1)}, nil, "lead looks ahead"},
		{"lead", []window.Arg{intArg, newCountArg(1), stringArg}, nil, "the default must have the type of x, int, not string"},
		{"ntile", []window.Arg{newCountArg(0)}, nil, "n must be 1 or more, not 0"},
		{"ewma", []window.Arg{intArg, newCountArg(10)}, nil, "alpha must be above 0 and at most 1, not 10"},
		{"cumSum", []window.Arg{stringArg}, nil, "in cumSum(x), x must be a number or a duration"},
		{"rollingSum", []window.Arg{intArg, newCountArg(0)}, nil, "n must be 1 or more"},
		{"rollingSum", []window.Arg{intArg, newConstantArg(column.OfStrings("soon"))}, nil, `not "soon"`},
		{"rollingSum", []window.Arg{intArg, newConstantArg(column.OfInts(column.Duration, 0))}, nil, "longer than zero"},
		{"rollingSum", []window.Arg{intArg, week}, nil, "add an order_by"},
		{"rollingSum", []window.Arg{intArg, week}, []column.Type{intArg.Type}, "to be a date or timestamp, not int"},
	} {
		if _, err := window.Bind(c.name, c.args, c.order); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s: got %v, expected %q", c.name, err, c.expected)
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	const rowCount = 1_000_000
	x, w := column.New(column.Double.Type(), rowCount), newSinglePartitionFrame(rowCount)
	for i := range rowCount {
		x.AppendDouble(math.Sin(float64(i)))
	}
	w.Order = []*column.Vector{column.OfInts(column.Timestamp, column.Sequence(0, rowCount).Ints...)}
	value, wide := window.Arg{Type: x.Type}, newConstantArg(column.OfInts(column.Int, rowCount/10))
	for name, args := range map[string][]window.Arg{
		"diff": {value}, "rank": nil, "cumSum": {value}, "cumMax": {value}, "rollingSum": {value, wide},
		"rollingStddev": {value, newConstantArg(column.OfInts(column.Int, 20))}, "rollingMin": {value, wide}, "rollingMean": {value, newConstantArg(column.OfStrings("100ms"))},
	} {
		b.Run(name, func(b *testing.B) {
			f, err := window.Bind(name, args, []column.Type{w.Order[0].Type})
			for err == nil && b.Loop() {
				_, err = f.Apply(w, []*column.Vector{x})
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rowCount), "ns/row")
		})
	}
}
