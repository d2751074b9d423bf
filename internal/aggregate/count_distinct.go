package aggregate

import (
	"math/bits"

	"edk/internal/column"
)

// A distinctAccumulator buffers an int code for each value and deduplicates one group at a time. That fits in
// the CPU cache, unlike a hash table keyed by (group, value).
type distinctAccumulator struct {
	valueTable     *column.GroupTable // assigns codes to values whose ranks are not unique
	codes          groupedValues[int64]
	compactedCount int // number of codes after the last compaction
	// recent is a direct-mapped cache that filters most duplicates when there are few groups and values.
	recent []cacheEntry
}

type cacheEntry struct {
	code  int64
	group int32
}

const (
	maxCachedGroups     = 64
	recentBits          = 12
	fibonacciMultiplier = 0x9e3779b97f4a7c15
)

func bindCountDistinct([]Arg) (*Function, error) {
	return &Function{column.Int.Type(), func() Accumulator { return &distinctAccumulator{valueTable: column.NewGroupTable()} }}, nil
}

func (d *distinctAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	groups, v := dropNulls(groups, args[0])
	d.addCodes(groups, n, d.encodeValues(v))
}

func (d *distinctAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*distinctAccumulator)
	ids := d.valueTable.Merge(source.valueTable) // nil if the codes are ranks
	for _, part := range source.codes.parts {
		if ids != nil {
			for i, code := range part.items {
				part.items[i] = int64(ids[code])
			}
		}
		d.addCodes(part.remapGroups(groups), n, part.items)
	}
}

func (d *distinctAccumulator) addCodes(groups []int32, n int, codes []int64) {
	if n <= maxCachedGroups && len(codes) >= blockRows {
		groups, codes = d.filterRecent(groups, codes)
	}
	d.codes.add(groups, n, codes)
	// This keeps the buffer within a constant factor of the deduplicated size.
	if d.codes.count > 3*d.compactedCount+16*n+1<<16 {
		d.compact(n)
	}
}

func (d *distinctAccumulator) encodeValues(v *column.Vector) []int64 {
	if hasExactRanks(v.Type.Kind) {
		return computeRanks(v)
	}
	ids, _ := d.valueTable.Add([]*column.Vector{v}, v.Len)
	codes := make([]int64, len(ids))
	for i, id := range ids {
		codes[i] = int64(id)
	}
	return codes
}

// filterRecent removes the rows that are in d.recent, and caches the others.
func (d *distinctAccumulator) filterRecent(groups []int32, codes []int64) (newGroups []int32, newCodes []int64) {
	d.recent = growSlice(d.recent, 1<<recentBits, cacheEntry{group: -1})
	recent := (*[1 << recentBits]cacheEntry)(d.recent)
	for i, code := range codes {
		s := cacheEntry{code, groups[i]}
		if cached := &recent[uint64(code+int64(s.group)<<20)*fibonacciMultiplier>>(64-recentBits)]; *cached != s {
			if *cached = s; newCodes == nil {
				newGroups, newCodes = make([]int32, 0, len(codes)-i), make([]int64, 0, len(codes)-i)
			}
			newGroups, newCodes = append(newGroups, s.group), append(newCodes, code)
		}
	}
	return newGroups, newCodes
}

// deduplicate returns the distinct codes ordered by group, and the count for each group.
func (d *distinctAccumulator) deduplicate(n int) (codes, counts []int64) {
	codes, starts := d.codes.sortByGroup(n)
	counts, uniqueCodes := make([]int64, n), codes[:0]
	var table []int32 // open-addressing table of indexes into uniqueCodes, plus one
	for g := range n {
		group, groupStart := codes[starts[g]:starts[g+1]], int32(len(uniqueCodes))
		tableBits := bits.Len(uint(2*len(group) + 16))
		table = growSlice(table, 1<<tableBits, 0) // no need to clear: entries of earlier groups are at most groupStart
		for _, code := range group {
			index := hashCode(code) >> (64 - tableBits)
			for table[index] > groupStart && uniqueCodes[table[index]-1] != code {
				index = (index + 1) & (1<<tableBits - 1)
			}
			if table[index] <= groupStart {
				uniqueCodes = append(uniqueCodes, code)
				table[index] = int32(len(uniqueCodes))
			}
		}
		counts[g] = int64(len(uniqueCodes)) - int64(groupStart)
	}
	return uniqueCodes, counts
}

func hashCode(code int64) uint64 {
	hi, lo := bits.Mul64(uint64(code), fibonacciMultiplier)
	return (hi ^ lo) * 0xd6e8feb86659fd93
}

func (d *distinctAccumulator) compact(n int) {
	codes, counts := d.deduplicate(n)
	groups := make([]int32, 0, len(codes))
	for g, count := range counts {
		groups = growSlice(groups, len(groups)+int(count), int32(g))
	}
	d.codes, d.compactedCount = groupedValues[int64]{}, len(codes)
	d.codes.add(groups, n, codes)
}

func (d *distinctAccumulator) Result(n int) (*column.Vector, error) {
	_, counts := d.deduplicate(n)
	return column.OfInts(column.Int, counts...), nil
}

func (d *distinctAccumulator) Size() int64 {
	return d.valueTable.Size() + d.codes.size + sliceBytes(d.recent)
}
