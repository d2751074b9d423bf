package window

import (
	"fmt"
	"math"

	"edk/internal/aggregate"
	"edk/internal/column"
)

var (
	offsetParam = aggregate.Param{
		Name: "n", Wants: "an integer row count", Kinds: []column.Kind{column.Int}, Constant: true, Optional: true,
	}
	defaultParam = aggregate.Param{Name: "default", Optional: true}
)

// getRowCount returns the call's argument n, which defaults to 1 and must be at least minCount.
func (c call) getRowCount(minCount int64) (int64, error) {
	if len(c.args) < 2 {
		return 1, nil
	}
	n := c.args[1].Constant.Ints[0]
	if n < minCount {
		return 0, fmt.Errorf("in %s, n must be %d or more, not %d", c.name, minCount, n)
	}
	return min(n, math.MaxInt32), nil // the maximum partition length
}

// computeShiftedRows returns i+offset for each row i, or -1 if that is outside the partition of i.
func (w Frame) computeShiftedRows(offset int64) []int32 {
	rows := make([]int32, w.Len)
	for from, to := range w.partitions() {
		for i := from; i < to; i++ {
			rows[i] = -1
			if j := int64(i) + offset; int64(from) <= j && j < int64(to) {
				rows[i] = int32(j)
			}
		}
	}
	return rows
}

// shiftVector returns a copy of v with the rows that computeShiftedRows selects.
func (w Frame) shiftVector(v *column.Vector, offset int64) *column.Vector {
	if n := int(-offset); len(w.Starts) == 2 && 0 < n && n < w.Len {
		return column.Concat(v.Type, column.Nulls(v.Type, n), v.Slice(0, w.Len-n))
	}
	return v.Take(w.computeShiftedRows(offset))
}

func bindShift(direction int64) func(call) (*Function, error) {
	return func(c call) (*Function, error) {
		n, err := c.getRowCount(0)
		if err != nil {
			return nil, fmt.Errorf("%w; lag looks back and lead looks ahead", err)
		}
		t, ok := c.args[0].Type, true
		if len(c.args) > 2 {
			t, ok = column.Unify(t, c.args[2].Type)
		}
		if !ok {
			return nil, fmt.Errorf("in %s, the default must have the type of x, %s, not %s", c.name, c.args[0].Type, c.args[2].Type)
		}
		reach := &Reach{Before: max(-direction*n, 0), After: max(direction*n, 0)}
		return &Function{Type: t, Reach: reach, getBounds: newRowBounds(reach.Before, reach.After), apply: func(w Frame, args []*column.Vector) (*column.Vector, error) {
			if len(c.args) < 3 {
				return w.shiftVector(args[0], direction*n), nil
			}
			return takeOrDefault(t, args[0], w.computeShiftedRows(direction*n), args[2])
		}}, nil
	}
}

// takeOrDefault returns x[rows[i]] for each i, or defaults[i] where rows[i] is -1. Only the selected values
// are widened to t, because widening can fail.
func takeOrDefault(t column.Type, x *column.Vector, rows []int32, defaults *column.Vector) (*column.Vector, error) {
	var defaultRows []int32
	merged := make([]int32, len(rows))
	for i, row := range rows {
		if merged[i] = int32(i); row < 0 {
			merged[i] = int32(len(rows) + len(defaultRows))
			defaultRows = append(defaultRows, int32(i))
		}
	}
	shiftedValues, err := x.Take(rows).Widen(t)
	if err != nil {
		return nil, err
	}
	defaultValues, err := defaults.Take(defaultRows).Widen(t)
	if err != nil {
		return nil, remapErrorRow(err, defaultRows)
	}
	return column.Concat(t, shiftedValues, defaultValues).Take(merged), nil
}

func bindFillForward(c call) (*Function, error) {
	f := &Function{Type: c.args[0].Type, getBounds: newRowBounds(0, 0), apply: func(w Frame, args []*column.Vector) (*column.Vector, error) {
		x := args[0]
		if len(x.Nulls) == 0 {
			return x, nil
		}
		rows := make([]int32, w.Len)
		for from, to := range w.partitions() {
			lastNonNull := int32(-1)
			for i := from; i < to; i++ {
				if !x.IsNull(int(i)) {
					lastNonNull = i
				}
				rows[i] = lastNonNull
			}
		}
		return x.Take(rows), nil
	}}
	f.newEvaluator, f.Carry = f.newSeededEvaluator, f.newSeededCarry()
	return f, nil
}

func bindFillBackward(c call) (*Function, error) {
	apply := func(w Frame, args []*column.Vector) (*column.Vector, error) {
		x := args[0]
		if len(x.Nulls) == 0 {
			return x, nil
		}
		rows := make([]int32, w.Len)
		for from, to := range w.partitions() {
			nextNonNull := int32(-1)
			for i := to - 1; i >= from; i-- {
				if !x.IsNull(int(i)) {
					nextNonNull = i
				}
				rows[i] = nextNonNull
			}
		}
		return x.Take(rows), nil
	}
	getBounds := func(w Frame) (finalCount, firstRequired int) {
		for finalCount = w.Len; finalCount > 0 && w.args[0].IsNull(finalCount-1); {
			finalCount--
		}
		return finalCount, finalCount
	}
	return &Function{Type: c.args[0].Type, apply: apply, getBounds: getBounds}, nil
}
