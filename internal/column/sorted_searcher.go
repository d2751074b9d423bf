package column

import (
	"math"
	"slices"
	"sort"
)

// A SortedSearcher runs batches of binary searches in a vector that is sorted, entirely or within each
// searched range.
type SortedSearcher struct {
	*Vector

	words []int64 // order-preserving encoding of the values; nil if there is none
}

// NewSortedSearcher prepares v for searching.
func NewSortedSearcher(v *Vector) SortedSearcher { return SortedSearcher{v, encodeOrderedWords(v)} }

// encodeOrderedWords maps each value to an int in the same order, and null to math.MinInt64. It returns nil if
// v has no such encoding.
func encodeOrderedWords(v *Vector) []int64 {
	words := v.Ints
	switch {
	case v.Type.Kind == Double:
		words = make([]int64, v.Len)
		for i, x := range v.Doubles {
			words[i] = int64(toOrderedBits(x) ^ 1<<63)
		}
	case v.Nanos != nil || slices.Contains(words, math.MinInt64):
		return nil
	case len(v.Nulls) > 0:
		words = slices.Clone(words)
	}
	for i := range v.Nulls.All() {
		if words != nil {
			words[i] = math.MinInt64
		}
	}
	return words
}

// LowerBounds returns, for each values[i], the first row in [from[i], to[i]) that is greater than or equal to
// it (strictly greater if after is true), or to[i] if there is none.
func (s SortedSearcher) LowerBounds(values *Vector, from, to []int32, after bool) []int32 {
	indexes := slices.Clone(from)
	if keys := encodeOrderedWords(values); s.words != nil && keys != nil && s.Type.Kind == values.Type.Kind && !slices.Contains(keys, math.MaxInt64) {
		const laneCount = 32
		for i := 0; i < len(keys); i += laneCount {
			end := min(i+laneCount, len(keys))
			searchInterleaved(s.words, keys[i:end], int64(boolToInt(after)), indexes[i:end], to[i:end])
		}
		return indexes
	}
	compare := Comparer([]*Vector{s.Vector}, []*Vector{values})
	for i, first := range from {
		indexes[i] += int32(sort.Search(int(to[i]-first), func(d int) bool { return compare(int(first)+d, i) >= boolToInt(after) }))
	}
	return indexes
}

// searchInterleaved runs several binary searches in lockstep. No branch depends on the data, so their cache
// misses overlap.
func searchInterleaved(words, keys []int64, keyIncrement int64, indexes, to []int32) {
	var maxWidth int32
	for i, end := range to {
		maxWidth = max(maxWidth, end-indexes[i])
	}
	step := int32(1)
	for step <= maxWidth/2 {
		step *= 2
	}
	for ; step > 0 && maxWidth > 0; step /= 2 {
		for i, key := range keys {
			index := indexes[i]
			next := min(index+step, to[i])
			if words[max(next-1, 0)] < key+keyIncrement {
				index = next
			}
			indexes[i] = index
		}
	}
}
