package window

import "edk/internal/column"

func bindRowNumber(call) (*Function, error) {
	newEvaluator := func() evaluator {
		var rowCount int64
		return func(w Frame, _ []*column.Vector, _, _ int) (*column.Vector, error) {
			numbers := column.Sequence(rowCount+1, w.Len)
			rowCount += int64(w.Len)
			return numbers, nil
		}
	}
	apply := func(w Frame, _ []*column.Vector) (*column.Vector, error) {
		numbers := make([]int64, w.Len)
		for from, to := range w.partitions() {
			for i := from; i < to; i++ {
				numbers[i] = int64(i-from) + 1
			}
		}
		return column.OfInts(column.Int, numbers...), nil
	}
	f := &Function{Type: column.Int.Type(), apply: apply, getBounds: newRowBounds(0, 0), newEvaluator: newEvaluator}
	f.Carry = f.newRankCarry(false)
	return f, nil
}

func bindRank(call) (*Function, error)      { return newRankFunction(false), nil }
func bindDenseRank(call) (*Function, error) { return newRankFunction(true), nil }

func newRankFunction(dense bool) *Function {
	// Each batch is ranked together with the preceding row, whose rank in the partition is lastRank.
	newEvaluator := func() evaluator {
		rowCount, lastRank := int64(0), int64(1)
		return func(w Frame, _ []*column.Vector, from, to int) (*column.Vector, error) {
			ranks := w.computeRanks(dense)[from:to]
			for i, rank := range ranks {
				if dense || rank == 1 {
					ranks[i] += lastRank - 1
				} else {
					ranks[i] += rowCount - int64(from)
				}
			}
			rowCount, lastRank = rowCount+int64(len(ranks)), ranks[len(ranks)-1]
			return column.OfInts(column.Int, ranks...), nil
		}
	}
	apply := func(w Frame, _ []*column.Vector) (*column.Vector, error) {
		return column.OfInts(column.Int, w.computeRanks(dense)...), nil
	}
	f := &Function{Type: column.Int.Type(), ReadsOrder: true, apply: apply, getBounds: newRowBounds(1, 0), newEvaluator: newEvaluator}
	f.Carry = f.newRankCarry(dense)
	return f
}

func (w Frame) computeRanks(dense bool) []int64 {
	ranks, differs := make([]int64, w.Len), w.findOrderChanges()
	for from, to := range w.partitions() {
		for i := from; i < to; i++ {
			switch {
			case i > from && !differs[i]:
				ranks[i] = ranks[i-1]
			case i > from && dense:
				ranks[i] = ranks[i-1] + 1
			default:
				ranks[i] = int64(i-from) + 1
			}
		}
	}
	return ranks
}

// findOrderChanges reports for each row whether its order_by values differ from the previous row's.
func (w Frame) findOrderChanges() []bool {
	differs := make([]bool, w.Len)
	for _, v := range w.Order {
		hasOnlyInts := v.Ints != nil && v.Nanos == nil && len(v.Nulls) == 0
		for i := 1; i < w.Len; i++ {
			switch {
			case differs[i]:
			case hasOnlyInts:
				differs[i] = v.Ints[i] != v.Ints[i-1]
			default:
				differs[i] = column.Compare(v, i, v, i-1) != 0
			}
		}
	}
	return differs
}
