package window

import (
	"fmt"

	"edk/internal/aggregate"
	"edk/internal/column"
)

var bucketCountParam = aggregate.Param{Name: "n", Wants: "an integer bucket count", Kinds: []column.Kind{column.Int}, Constant: true}

// ReadsRowCount reports whether the named function needs its partition's row count before it gives a result.
func ReadsRowCount(name string) bool {
	return name == "ntile" || name == "percentRank" || name == "cumeDist"
}

// countRows returns the row count of the partition whose rows in w are [from, to).
func (w Frame) countRows(from, to int32) int64 { return max(w.streamRowCount, int64(to-from)) }

func bindNtile(c call) (*Function, error) {
	n := c.args[0].Constant.Ints[0]
	if n < 1 {
		return nil, fmt.Errorf("in ntile, n must be 1 or more, not %d", n)
	}
	apply := func(w Frame, _ []*column.Vector) (*column.Vector, error) {
		buckets := make([]int64, w.Len)
		for from, to := range w.partitions() {
			// The first largeCount buckets have one more row than size.
			size, largeCount := w.countRows(from, to)/n, w.countRows(from, to)%n
			bucket := w.streamOffset / (size + 1)
			if bucket >= largeCount {
				bucket = (w.streamOffset - largeCount) / size
			}
			for i := from; i < to; {
				bucket++
				end := min(int64(from)+bucket*size+min(bucket, largeCount)-w.streamOffset, int64(to))
				for ; int64(i) < end; i++ {
					buckets[i] = bucket
				}
			}
		}
		return column.OfInts(column.Int, buckets...), nil
	}
	return &Function{Type: column.Int.Type(), ReadsRowCount: true, apply: apply, getBounds: newRowBounds(0, 0)}, nil
}

func bindPercentRank(call) (*Function, error) {
	scaleRanks := func(out []float64, ranks []int64, rowCount int64) {
		for i, rank := range ranks {
			out[i] = float64(rank-1) / float64(max(rowCount-1, 1))
		}
	}
	rank := newRankFunction(false)
	f := &Function{Type: column.Double.Type(), ReadsOrder: true, ReadsRowCount: true, getBounds: rank.getBounds}
	f.apply = func(w Frame, _ []*column.Vector) (*column.Vector, error) {
		ranks, fractions := w.computeRanks(false), make([]float64, w.Len)
		for from, to := range w.partitions() {
			scaleRanks(fractions[from:to], ranks[from:to], int64(to-from))
		}
		return column.OfDoubles(fractions...), nil
	}
	f.newEvaluator = func() evaluator {
		evaluateRanks := rank.newEvaluator()
		return func(w Frame, args []*column.Vector, from, to int) (*column.Vector, error) {
			ranks, err := evaluateRanks(w, args, from, to)
			if err != nil {
				return nil, err
			}
			fractions := make([]float64, ranks.Len)
			scaleRanks(fractions, ranks.Ints, w.streamRowCount)
			return column.OfDoubles(fractions...), nil
		}
	}
	return f, nil
}

func bindCumeDist(call) (*Function, error) {
	apply := func(w Frame, _ []*column.Vector) (*column.Vector, error) {
		fractions, differs := make([]float64, w.Len), w.findOrderChanges()
		for from, to := range w.partitions() {
			rowCount, peersEnd := float64(w.countRows(from, to)), to
			for i := to - 1; i >= from; i-- {
				fractions[i] = float64(w.streamOffset+int64(peersEnd-from)) / rowCount
				if differs[i] {
					peersEnd = i
				}
			}
		}
		return column.OfDoubles(fractions...), nil
	}
	// The last buffered row's peers may continue.
	getBounds := func(w Frame) (finalCount, firstRequired int) {
		differs := w.findOrderChanges()
		for finalCount = w.Len - 1; finalCount > 0 && !differs[finalCount]; {
			finalCount--
		}
		return finalCount, finalCount
	}
	return &Function{Type: column.Double.Type(), ReadsOrder: true, ReadsRowCount: true, apply: apply, getBounds: getBounds}, nil
}
