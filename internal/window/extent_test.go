package window_test

import (
	"math/rand/v2"
	"testing"

	"edk/internal/aggregate"
	"edk/internal/aggregate/aggregatetest"
	"edk/internal/column"
	"edk/internal/window"
)

// An extentCase is one partition, ordered by an int that may be null, and a random extent.
type extentCase struct {
	window.Extent

	order, x *column.Vector
	desc     bool
	// distances has, for a bound that is ByValue, how far it follows the current row's value.
	distances [2]int64
}

func newExtentCase(r *rand.Rand) extentCase {
	c := extentCase{Extent: window.Extent{Peers: r.IntN(3) > 0}, order: column.New(column.Int.Type(), 0), desc: r.IntN(2) == 0}
	for range 1 + r.IntN(40) {
		if r.IntN(8) == 0 {
			c.order.AppendNull()
		} else {
			c.order.AppendInt(r.Int64N(25))
		}
	}
	c.order = c.order.Take(column.SortIndices([]*column.Vector{c.order}, []bool{c.desc}, c.order.Len, 1))
	c.x = aggregatetest.Random(r, column.Double.Type(), c.order.Len)
	for side, bound := range []*window.Bound{&c.Start, &c.End} {
		switch kind := r.IntN(4); {
		case kind == 0:
			bound.Unbounded = true
		case kind == 1 && c.Peers:
			bound.ByValue, c.distances[side] = true, r.Int64N(9)-4
		default:
			bound.Offset = r.Int64N(7) - 3
		}
	}
	return c
}

func (c extentCase) getSign() int64 {
	if c.desc {
		return -1
	}
	return 1
}

// compareWithBound returns a negative number if row other precedes the bound of row, and a positive one if it follows.
func (c extentCase) compareWithBound(other, row, side int) int64 {
	bound, distance := [2]window.Bound{c.Start, c.End}[side], int64(0)
	for i := min(row, other) + 1; i <= max(row, other); i++ {
		if !c.Peers || column.Compare(c.order, i-1, c.order, i) != 0 {
			distance++
		}
	}
	if other < row {
		distance = -distance
	}
	switch {
	case bound.Unbounded:
		return 0
	case bound.ByValue && !c.order.IsNull(row) && !c.order.IsNull(other):
		return c.getSign()*(c.order.Ints[other]-c.order.Ints[row]) - c.distances[side]
	}
	return distance - bound.Offset
}

func (c extentCase) computeExpected(t *testing.T, name string, args []window.Arg, row int) *column.Vector {
	t.Helper()
	rows := []int32{}
	for other := range c.order.Len {
		if c.compareWithBound(other, row, 0) >= 0 && c.compareWithBound(other, row, 1) <= 0 {
			rows = append(rows, int32(other))
		}
	}
	if name == "nthValue" {
		return c.x.Take(append(rows, -1, -1)[1:2])
	}
	f, _ := aggregate.Bind(name, args)
	accumulator := f.New()
	accumulator.Add(make([]int32, len(rows)), 1, column.TakeAll([]*column.Vector{c.x, c.x}[:len(args)], rows))
	result, err := accumulator.Result(1)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestExtentsMatchAggregatingEachFrame(t *testing.T) {
	x := window.Arg{Type: column.Double.Type()}
	calls := []struct {
		name string
		args []window.Arg
	}{
		{"count", nil}, {"count", []window.Arg{x}}, {"sum", []window.Arg{x}}, {"mean", []window.Arg{x}}, {"max", []window.Arg{x}},
		{"first", []window.Arg{x}}, {"last", []window.Arg{x}}, {"variance", []window.Arg{x}}, {"median", []window.Arg{x}},
		{"collect", []window.Arg{x}}, {"countDistinct", []window.Arg{x}}, {"argMin", []window.Arg{x, x}},
		{"nthValue", []window.Arg{x, newConstantArg(column.OfInts(column.Int, 2))}},
	}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 9))
		c, call := newExtentCase(r), calls[r.IntN(len(calls))]
		f, err := c.Bind(call.name, call.args)
		if err != nil {
			t.Fatal(err)
		}
		rowCount, inputs := c.order.Len, []*column.Vector{c.x, c.x}[:len(call.args):len(call.args)]
		for side, bound := range []window.Bound{c.Start, c.End} {
			if bound.ByValue {
				values := column.Sequence(0, rowCount)
				for i, value := range c.order.Ints {
					values.Ints[i] = value + c.getSign()*c.distances[side]
				}
				inputs = append(inputs, values.WithNulls(c.order.Nulls))
			}
		}
		// The partition is given twice, so that a frame that crosses its end is found.
		doubled := make([]*column.Vector, len(inputs))
		for i, v := range inputs {
			doubled[i] = column.Concat(v.Type, v, v)
		}
		frame := window.Frame{Len: 2 * rowCount, Starts: []int32{0, int32(rowCount), int32(2 * rowCount)}, Desc: []bool{c.desc}}
		frame.Order = []*column.Vector{column.Concat(c.order.Type, c.order, c.order)}
		actual, err := f.Apply(frame, doubled)
		if err != nil {
			t.Fatal(err)
		}
		if f.Aggregate == nil {
			stream := f.NewStream(frame.Desc)
			for from := 0; from < rowCount; {
				to := min(from+1+r.IntN(4), rowCount)
				stream.Add(to-from, column.TakeAll(inputs, column.RowRange(from, to)), []*column.Vector{c.order.Slice(from, to)})
				part, err := stream.Next(to == rowCount)
				if err != nil {
					t.Fatal(err)
				}
				actual, from = column.Concat(f.Type, actual, part), to
			}
			if actual.Len != 3*rowCount {
				t.Fatalf("seed %d: the stream gave %d rows, expected %d", seed, actual.Len-2*rowCount, rowCount)
			}
		}
		for i := range actual.Len {
			if column.Compare(actual, i, c.computeExpected(t, call.name, call.args, i%rowCount), 0) != 0 {
				t.Fatalf("seed %d: %s over %+v differs at row %d of pass %d", seed, call.name, c.Extent, i%rowCount, i/rowCount)
			}
		}
	}
}
