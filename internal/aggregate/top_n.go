package aggregate

import (
	"math"

	"edk/internal/column"
)

// TopNThresholds tracks the n best values of each group, in order to reject the rows that n earlier ones beat.
type TopNThresholds struct {
	n         int
	direction direction
	ranks     []int64 // for each group, its n least masked ranks in descending order
}

// NewTopNThresholds returns thresholds for the n least values or, with desc, the n greatest.
func NewTopNThresholds(n int, desc bool) *TopNThresholds {
	return &TopNThresholds{n: n, direction: -direction(boolToInt(desc))}
}

// Size returns the memory use in bytes.
func (t *TopNThresholds) Size() int64 { return sliceBytes(t.ranks) }

// Filter adds values to their groups, and returns the rows that may be among the n best. It keeps every null.
func (t *TopNThresholds) Filter(groups []int32, groupCount int, values *column.Vector) []int32 {
	t.ranks = growSlice(t.ranks, t.n*groupCount, math.MaxInt64)
	best, n, mask := t.ranks, t.n, int64(t.direction)
	ranks := column.FillNulls(computeRanks(values), values.Nulls, math.MinInt64^mask)
	// This first pass has no branch to mispredict, so its cache misses overlap.
	rows, count := make([]int32, len(groups)), 0
	for i, g := range groups {
		rows[count] = int32(i)
		count += boolToInt(ranks[i]^mask <= best[n*int(g)])
	}
	kept := rows[:0]
	for _, row := range rows[:count] {
		rank, groupRanks := ranks[row]^mask, best[n*int(groups[row]):][:n]
		if rank > groupRanks[0] {
			continue
		}
		if kept = append(kept, row); values.IsNull(int(row)) {
			continue
		}
		i := 1
		for ; i < n && groupRanks[i] > rank; i++ {
			groupRanks[i-1] = groupRanks[i]
		}
		groupRanks[i-1] = rank
	}
	return kept
}
