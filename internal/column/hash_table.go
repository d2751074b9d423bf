package column

import (
	"bytes"
	"edk/internal/kernel"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A hashTable is an open-addressing hash table of single values. Most values fit
// in their slot, so that finding one costs a single cache miss.
type hashTable struct {
	slots []slot
	shift uint
	n     int32
	kind  Kind // of the values in slots; Bytes for the kinds that are stored as encoded keys
	// direct replaces slots while the values are dense ints.
	direct          directTable
	sparseSlotCount int    // len(slots) when the values were last found to be sparse
	longTexts       []byte // for each text too long for its slot: its length, then its bytes
}

// A slot holds one of: a number in lo; up to 11 bytes of text in lo and hi, with the length in hi's top byte;
// or, for longer text, the top 32 bits of its hash and its offset in longTexts.
type slot struct {
	lo uint64
	hi uint32
	id int32 // the value's id plus one; 0 in an empty slot
}

const (
	maxInlineTextBytes = 11
	nullTag            = 0xFE << 24
	longTag            = 0xFF << 24
	hashBlockRows      = 256 // values hashed in one pass
)

func newHashTable() *hashTable { return &hashTable{slots: make([]slot, 16), shift: 60} }

func (s slot) hash() uint64 {
	if s.hi == longTag {
		return s.lo &^ (1<<32 - 1)
	}
	hi, lo := bits.Mul64(s.lo^0x2d358dccaa6c78a5, uint64(s.hi)^0x9e3779b97f4a7c15)
	return (hi ^ lo) * 0x8bb84b93962eacc9
}

func (t *hashTable) assignIDs(v *Vector, add bool) []int32 {
	if v.Type.Kind == Decimal || v.Type.Kind.Nested() {
		v = encodeKeys(v)
	}
	if v.Codes != nil && len(v.Offsets) <= v.Len/2 {
		return t.assignDictionaryIDs(v, add)
	}
	if add {
		t.kind = v.Type.Kind
	}
	ids := kernel.Allocate[int32](v.Len)
	if add && v.Ints != nil && t.needsResize(v.Len) {
		t.tryConvertToDirect()
	}
	if v.Len == 0 || t.assignDirectIDs(v, ids, add) {
		return ids
	}
	var buf [hashBlockRows]slot
	for from := 0; from < v.Len; from += hashBlockRows {
		keys := buf[:min(hashBlockRows, v.Len-from)]
		fillSlots(keys, v, from)
		for add && t.needsResize(len(keys)) {
			t.grow(v.Len - from)
		}
		t.probe(keys, ids[from:], v, from, add)
	}
	return ids
}

// assignDictionaryIDs looks up each entry in use once, in the order of its first row.
func (t *hashTable) assignDictionaryIDs(v *Vector, add bool) []int32 {
	codes, codeCount := FillNulls(v.Codes, v.Nulls, -1), len(v.Offsets)-1+boolToInt(len(v.Nulls) > 0)
	seen := make([]bool, len(v.Offsets)) // indexed by code+1, so that null (-1) has an entry
	var usedCodes []int32
	for i := 0; i < len(codes) && len(usedCodes) < codeCount; i++ {
		if code := codes[i]; !seen[code+1] {
			seen[code+1], usedCodes = true, append(usedCodes, code)
		}
	}
	idsByCode, ids := make([]int32, len(seen)), kernel.Allocate[int32](len(codes))
	for i, id := range t.assignIDs(v.Entries().Take(usedCodes).Flat(), add) {
		idsByCode[usedCodes[i]+1] = id
	}
	for i, code := range codes {
		ids[i] = idsByCode[code+1]
	}
	return ids
}

func fillSlots(keys []slot, v *Vector, from int) {
	switch v.Type.Kind {
	case String, Bytes:
		for i := range keys {
			if b := v.Text(from + i); len(b) <= maxInlineTextBytes && cap(b) > maxInlineTextBytes {
				keys[i] = newInlineSlot((*[maxInlineTextBytes + 1]byte)(b[:maxInlineTextBytes+1]), len(b))
			} else {
				keys[i] = newTextSlot(b)
			}
		}
	case Double:
		for i := range keys {
			keys[i] = slot{lo: toOrderedBits(v.Doubles[from+i])}
		}
	default:
		for i := range keys {
			keys[i] = slot{lo: uint64(v.Ints[from+i]), hi: uint32(v.Nano(from + i))}
		}
	}
	if len(v.Nulls) > 0 {
		for i := range keys {
			if v.IsNull(from + i) {
				keys[i] = slot{hi: nullTag}
			}
		}
	}
}

func newTextSlot(b []byte) slot {
	if len(b) > maxInlineTextBytes {
		return slot{lo: xxh3.Hash(b) &^ (1<<32 - 1), hi: longTag}
	}
	var padded [maxInlineTextBytes + 1]byte
	return newInlineSlot(&padded, copy(padded[:], b))
}

// newInlineSlot loads whole words from b, and masks the bytes after the first n.
func newInlineSlot(b *[maxInlineTextBytes + 1]byte, n int) slot {
	textMask := &inlineMasks[n]
	return slot{lo: binary.LittleEndian.Uint64(b[:]) & textMask.lo, hi: binary.LittleEndian.Uint32(b[8:])&textMask.hi | uint32(n)<<24}
}

var inlineMasks = func() (masks [maxInlineTextBytes + 1]slot) {
	for n := range masks {
		masks[n] = slot{lo: 1<<(8*n) - 1, hi: 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func (t *hashTable) probe(keys []slot, ids []int32, v *Vector, from int, add bool) {
	slots, shift, mask := t.slots, t.shift&63, uint64(len(t.slots)-1)
	var startIndexes [hashBlockRows]uint64
	// This first pass has no branch to mispredict, so its cache misses overlap.
	for i := range keys {
		startIndexes[i] = keys[i].hash() >> shift
		ids[i] = slots[startIndexes[i]].id - 1
	}
	if len(t.longTexts) > 1<<16 {
		t.prefetchLongTexts(startIndexes[:len(keys)])
	}
	for i, k := range keys {
		if !add && ids[i] < 0 {
			continue
		}
		for index := startIndexes[i]; ; index = (index + 1) & mask {
			s := &slots[index]
			if s.id == 0 {
				if add {
					t.insert(s, k, v, from+i)
				}
			} else if s.hi != k.hi || (s.lo != k.lo || k.hi == longTag) && !t.equalsLongText(*s, k, v, from+i) {
				continue
			}
			ids[i] = s.id - 1
			break
		}
	}
}

// prefetchLongTexts loads the texts of some slots into the CPU cache. Cache misses overlap in this short loop.
//
//go:noinline
func (t *hashTable) prefetchLongTexts(indexes []uint64) (unused byte) { // the result keeps the reads from being optimized away
	slots, texts := t.slots, t.longTexts
	for _, index := range indexes {
		unused += texts[min(uint(uint32(slots[index].lo))+8, uint(len(texts)-1))]
	}
	return unused
}

func (t *hashTable) insert(s *slot, k slot, v *Vector, row int) {
	if k.hi == longTag {
		text := v.Text(row)
		k.lo |= uint64(toOffset(len(t.longTexts)))
		t.longTexts = append(binary.LittleEndian.AppendUint32(t.longTexts, uint32(len(text))), text...)
	}
	t.n++
	*s = slot{k.lo, k.hi, t.n}
}

func (t *hashTable) equalsLongText(s, k slot, v *Vector, row int) bool {
	if k.hi != longTag || s.lo>>32 != k.lo>>32 {
		return false
	}
	a, b := t.getLongText(s), v.Text(row)
	if n := len(a); n == len(b) && n <= 16 { // two overlapping words cost less than a call
		return [8]byte(a) == [8]byte(b) && [8]byte(a[n-8:]) == [8]byte(b[n-8:])
	}
	return bytes.Equal(a, b)
}

func (t *hashTable) getLongText(s slot) []byte {
	stored := t.longTexts[uint32(s.lo):]
	return stored[4 : 4+binary.LittleEndian.Uint32(stored)]
}

// decodeValues returns the table's values in id order. It is the inverse of fillSlots.
func (t *hashTable) decodeValues() *Vector {
	slotsByID := make([]slot, t.n+1) // empty slots overwrite element 0
	for _, s := range t.slots {
		slotsByID[s.id] = s
	}
	for s := range t.direct.toSlots {
		slotsByID[s.id] = s
	}
	v := New(t.kind.Type(), int(t.n))
	for _, s := range slotsByID[1:] {
		switch {
		case s.hi == nullTag:
			v.AppendNull()
		case s.hi == longTag:
			v.AppendText(t.getLongText(s))
		case t.kind == String || t.kind == Bytes:
			var text [maxInlineTextBytes + 1]byte
			binary.LittleEndian.PutUint64(text[:], s.lo)
			binary.LittleEndian.PutUint32(text[8:], s.hi)
			v.AppendText(text[:s.hi>>24])
		case t.kind == Double:
			v.AppendDouble(fromOrderedBits(s.lo))
		default:
			v.AppendTime(int64(s.lo), int16(s.hi))
		}
	}
	return v
}

// needsResize reports whether inserting extraCount values would exceed the load factor. A table that fits in
// the CPU cache is kept nearly empty, so that a probe's first branch is predictable.
func (t *hashTable) needsResize(extraCount int) bool {
	const maxCachedSlots = 1 << 12
	n := int(t.n) + extraCount
	return len(t.slots) < max(2*n, min(16*n, maxCachedSlots))
}

// grow doubles the table, or quadruples it if remainingRows could fill that size.
func (t *hashTable) grow(remainingRows int) {
	old, growthBits := t.slots, uint(1+boolToInt(remainingRows > len(t.slots)))
	t.slots, t.shift = make([]slot, len(old)<<growthBits), t.shift-growthBits
	for _, s := range old {
		t.reinsert(s)
	}
}

func (t *hashTable) reinsert(s slot) {
	if s.id != 0 {
		index := s.hash() >> t.shift
		for t.slots[index].id != 0 {
			index = (index + 1) & uint64(len(t.slots)-1)
		}
		t.slots[index] = s
	}
}

// Hashes returns a hash of each of the n tuples. Equal tuples of the same types have equal hashes, which must
// not change between releases.
func Hashes(parts []*Vector, n int) []uint64 {
	hashes := make([]uint64, n)
	var buf [hashBlockRows]slot
	for _, v := range parts {
		if v.Type.Kind == Decimal || v.Type.Kind.Nested() {
			v = encodeKeys(v)
		}
		for from := 0; from < n; from += hashBlockRows {
			keys, blockHashes := buf[:min(hashBlockRows, n-from)], hashes[from:]
			fillSlots(keys, v, from)
			for i, k := range keys {
				blockHashes[i] = slot{lo: bits.RotateLeft64(blockHashes[i], 23) ^ k.hash()}.hash()
			}
		}
	}
	return hashes
}
