package column_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/internal/column"
)

func TestIntSetAgreesWithASortedList(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		base := []int64{0, -100, math.MinInt64, math.MaxInt64 - 300}[r.IntN(4)]
		newValues := func() *column.Vector {
			v := column.New(column.Int.Type(), 0)
			for range 1 + r.IntN(60) {
				if v.AppendInt(base + r.Int64N(301)); r.IntN(9) == 0 {
					v.AppendNull()
				}
			}
			return v
		}
		members, probes := newValues(), newValues()
		probes.AppendInt(math.MinInt64)
		probes.AppendInt(math.MaxInt64)
		sorted := slices.Compact(slices.Sorted(slices.Values(column.Gather(members.Ints, members.DropNullRows(column.RowRange(0, members.Len))))))
		set := column.NewIntSet(members.Slice(0, 1), members.Slice(1, members.Len))
		set.IndexRanks()
		ranks, selected := set.FindRanks(probes), set.SelectRows(probes)
		for row, value := range probes.Ints {
			expected := slices.Index(sorted, value)
			if probes.IsNull(row) {
				expected = -1
			}
			if int(ranks[row]) != expected || slices.Contains(selected, int32(row)) != (expected >= 0) {
				t.Fatalf("seed %d: row %d has rank %d, expected %d; selected %v", seed, row, ranks[row], expected, selected)
			}
			high := probes.Ints[r.IntN(probes.Len)]
			if value <= high && set.HasAnyWithin(value, high) != slices.ContainsFunc(sorted, func(x int64) bool { return value <= x && x <= high }) {
				t.Fatalf("seed %d: HasAnyWithin(%d, %d) is wrong for %v", seed, value, high, sorted)
			}
		}
	}
	if column.NewIntSet(column.OfInts(column.Int, math.MinInt64, math.MaxInt64)) != nil {
		t.Error("sparse values gave a set")
	}
}
