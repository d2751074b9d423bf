package block

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"edk/internal/column"
	"edk/internal/parallel"
)

// buildDictionary fills codes with a number for each of v's values, and returns the
// row at which each first appears. It returns nil if over half are distinct, and
// finds that out early if nearly all are.
func buildDictionary(v *column.Vector, codes []int64) (firstRows []int32) {
	sampleSize := min(v.Len, max(512, v.Len/16))
	tooManyDistinct := func(firstRows []int32) bool {
		maxValue := sampleSize - sampleSize/16
		return len(firstRows) > v.Len/2 || len(firstRows) > maxValue && int(firstRows[maxValue]) < sampleSize
	}
	if v.Codes == nil || len(v.Offsets) > v.Len {
		return assignCodes(v.Flat(), codes, tooManyDistinct)
	}

	// Entries may repeat or go unused, so number those in use and then their values.
	local := make([]int32, len(v.Offsets))
	var used []int32
	for i, code := range v.Codes {
		if local[code] == 0 {
			used = append(used, int32(i))
			local[code] = int32(len(used))
		}
		codes[i] = int64(local[code] - 1)
	}
	numbers := make([]int64, len(used))
	firstRows = assignCodes(v.Take(used).Flat(), numbers, func([]int32) bool { return false })
	if len(firstRows) < len(used) {
		for i, code := range codes {
			codes[i] = numbers[code]
		}
	}
	for i, entry := range firstRows {
		firstRows[i] = used[entry]
	}
	if tooManyDistinct(firstRows) {
		return nil
	}
	return firstRows
}

// A slot holds a short value whole, and a longer one's hash.
type slot struct {
	lo, hi uint64
	size   uint32
	code   int32 // plus one; zero in a free slot
}

func (s slot) hash() uint64 {
	hi, lo := bits.Mul64(s.lo^0x2d358dccaa6c78a5, (s.hi+uint64(s.size))^0x9e3779b97f4a7c15)
	return hi ^ lo
}

var slotBuffers parallel.Pool[slot]

// assignCodes is dictionary for flat text. It is the store's hottest loop for text,
// which is why it does not use the more general column.Index.
func assignCodes(v *column.Vector, codes []int64, tooManyDistinct func([]int32) bool) (firstRows []int32) {
	table := slotBuffers.Get(2048)
	defer slotBuffers.Put(table)
	slots, text, offsets := *table, v.Bytes, v.Offsets[:len(codes)+1]
	clear(slots)
	for i := range codes {
		from, to := int(offsets[i]), int(offsets[i+1])
		key := slot{size: uint32(to - from)}
		if key.size > shortLength {
			key.lo = xxh3.Hash(text[from:to])
		} else {
			key.lo, key.hi = loadWord(text, from, to), loadWord(text, from+8, to)
		}
		for at := key.hash(); ; at++ {
			s := &slots[at&uint64(len(slots)-1)]
			if s.code == 0 {
				if firstRows = append(firstRows, int32(i)); tooManyDistinct(firstRows) {
					return nil
				}
				key.code, codes[i] = int32(len(firstRows)), int64(len(firstRows)-1)
				if *s = key; 3*len(firstRows) > len(slots) {
					slots = growTable(table)
				}
				break
			}
			if s.lo == key.lo && s.hi == key.hi && s.size == key.size &&
				(key.size <= shortLength || bytes.Equal(text[from:to], v.Text(int(firstRows[s.code-1])))) {
				codes[i] = int64(s.code - 1)
				break
			}
		}
	}
	return firstRows
}

// growTable quadruples a borrowed table.
func growTable(table *[]slot) []slot {
	old := slotBuffers.Get(len(*table))
	defer slotBuffers.Put(old)
	copy(*old, *table)
	*table = slices.Grow((*table)[:0], 4*len(*old))[:4*len(*old)]
	slots, mask := *table, uint64(len(*table)-1)
	clear(slots)
	for _, s := range *old {
		if s.code != 0 {
			at := s.hash()
			for slots[at&mask].code != 0 {
				at++
			}
			slots[at&mask] = s
		}
	}
	return slots
}

var wordMasks = [9]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// loadWord returns up to eight bytes of text[from:to], the first in the lowest bits.
func loadWord(text []byte, from, to int) (w uint64) {
	if from+8 <= len(text) {
		return binary.LittleEndian.Uint64(text[from:]) & wordMasks[min(max(to-from, 0), 8)]
	}
	for ; to > from; to-- {
		w = w<<8 | uint64(text[to-1])
	}
	return w
}
