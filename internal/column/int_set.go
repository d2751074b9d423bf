package column

import (
	"math"
	"math/bits"
	"slices"
)

// An IntSet is a bitmap of the values of an int, date or similar vector, for values that are dense enough.
// It takes an eighth of a byte for each value in their range, and so often stays in the CPU cache.
type IntSet struct {
	words    []uint64 // the last is zero, and stands for all values out of range
	minValue int64
	count    int
	ranks    []int32 // the number of values before each word; set by IndexRanks
}

// NewIntSet returns the set of the values in parts that are not null, or nil if they are not ints or are too sparse.
func NewIntSet(parts ...*Vector) *IntSet {
	const minWords = 1 << 17 // a megabyte, which takes less time to clear than a small hash table to probe
	minValue, maxValue, rowCount := int64(math.MaxInt64), int64(math.MinInt64), 0
	for _, v := range parts {
		if v.Len > 0 && (v.Ints == nil || v.Nanos != nil) {
			return nil
		}
		for _, value := range listPresentInts(v) {
			minValue, maxValue = min(minValue, value), max(maxValue, value)
		}
		rowCount += v.Len
	}
	if minValue > maxValue {
		return nil
	}
	lastWord := uint64(maxValue-minValue) >> 6
	if lastWord >= uint64(max(rowCount, min(minWords, 2048*rowCount))) {
		return nil
	}
	words, count := make([]uint64, lastWord+2), 0
	for _, v := range parts {
		for _, value := range listPresentInts(v) {
			offset := uint64(value - minValue)
			words[offset>>6] |= 1 << (offset & 63)
		}
	}
	for _, word := range words {
		count += bits.OnesCount64(word)
	}
	return &IntSet{words: words, minValue: minValue, count: count}
}

func listPresentInts(v *Vector) []int64 {
	if len(v.Nulls) == 0 {
		return v.Ints
	}
	values := make([]int64, 0, v.Len)
	for row, value := range v.Ints {
		if !v.IsNull(row) {
			values = append(values, value)
		}
	}
	return values
}

// Len returns the number of values.
func (s *IntSet) Len() int { return s.count }

// HasAnyWithin reports whether some value is in [low, high].
func (s *IntSet) HasAnyWithin(low, high int64) bool {
	if high < s.minValue {
		return false
	}
	last := uint64(len(s.words))<<6 - 1
	from, to := uint64(max(low, s.minValue)-s.minValue), min(uint64(high-s.minValue), last)
	for ; from <= to; from = from&^63 + 64 {
		if word := s.words[from>>6] >> (from & 63); word != 0 {
			return from+uint64(bits.TrailingZeros64(word)) <= to
		}
	}
	return false
}

// SelectRows returns the rows of v whose values are in the set.
func (s *IntSet) SelectRows(v *Vector) []int32 {
	words, minValue, lastWord := s.words, s.minValue, uint64(len(s.words)-1)
	rows, count := make([]int32, len(v.Ints)), 0
	for row, value := range v.Ints {
		offset := uint64(value - minValue)
		rows[count] = int32(row)
		count += int(words[min(offset>>6, lastWord)] >> (offset & 63) & 1)
	}
	if rows = v.DropNullRows(rows[:count]); v.Nanos == nil {
		return rows
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return v.Nanos[row] != 0 })
}

// IndexRanks prepares the set for FindRanks.
func (s *IntSet) IndexRanks() {
	s.ranks = make([]int32, len(s.words))
	for i, word := range s.words[:len(s.words)-1] {
		s.ranks[i+1] = s.ranks[i] + int32(bits.OnesCount64(word))
	}
}

// FindRanks returns, for each row of v, the number of smaller values in the set, or -1 if the set lacks its value.
func (s *IntSet) FindRanks(v *Vector) []int32 {
	words, ranks, minValue, lastWord := s.words, s.ranks[:len(s.words)], s.minValue, uint64(len(s.words)-1)
	found := make([]int32, len(v.Ints))
	for row, value := range v.Ints {
		offset := uint64(value - minValue)
		index := min(offset>>6, lastWord)
		upToValue := words[index] << (^offset & 63) // the value's bit is the sign
		found[row] = (ranks[index]+int32(bits.OnesCount64(upToValue)))&int32(int64(upToValue)>>63) - 1
	}
	for row := range v.Nulls.All() {
		found[row] = -1
	}
	for row, nanos := range v.Nanos {
		if nanos != 0 {
			found[row] = -1
		}
	}
	return found
}
