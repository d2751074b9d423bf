package infer

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"edk/internal/column"
)

const (
	minDictionaryRows    = 512  // rows
	maxDictionaryEntries = 2048 // beyond which a column is stored without a dictionary
	maxInitialBytes      = 2 << 20
	slotBits             = 13
	shortStringSize      = 16 // bytes of a string that is handled as two words
)

// A dictionary codes a string column for as long as it has few distinct values.
type dictionary struct {
	keys  []textKey             // first, so that the collector need not scan the slots
	slots [1 << slotBits]uint16 // an entry's number plus one
}

// A textKey is a short string itself, or the hash of a longer one.
type textKey struct {
	a, b uint64
	size int
}

func (k textKey) slot() uint64 {
	hash := k.a*0x9e3779b97f4a7c15 + k.b
	return (hash ^ hash>>32) * 0xd6e8feb86659fd93 >> (64 - slotBits)
}

// shortMasks[n] keeps the first n bytes of two words.
var shortMasks = func() (masks [shortStringSize + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{lowBytes[min(n, 8)], lowBytes[max(n-8, 0)]}
	}
	return masks
}()

func shortKey(padded *[shortStringSize]byte, size int) textKey {
	mask := &shortMasks[size]
	return textKey{binary.LittleEndian.Uint64(padded[:]) & mask[0], binary.LittleEndian.Uint64(padded[8:]) & mask[1], size}
}

// encodeKnown codes cells for as long as they are short and found at the first try.
func (d *dictionary) encodeKnown(codes []int32, data []byte, cells []Span) int {
	codes, keys := codes[:len(cells)], d.keys
	for i, c := range cells {
		from, size := int(c.From), int(c.To-c.From)
		if size > shortStringSize {
			return i
		}
		key := shortKey((*[shortStringSize]byte)(data[from:from+shortStringSize]), size)
		e := uint(d.slots[key.slot()]) - 1
		if e >= uint(len(keys)) || keys[e].a != key.a || keys[e].b != key.b || keys[e].size != size {
			return i
		}
		codes[i] = int32(e)
	}
	return len(cells)
}

// encode returns the entry for s, adding it to v if there is room, or else -1.
func (d *dictionary) encode(v *column.Vector, s []byte) int32 {
	key := textKey{size: len(s)}
	switch {
	case len(s) > shortStringSize:
		key.a = xxh3.Hash(s)
	case cap(s) < shortStringSize:
		var padded [shortStringSize]byte
		copy(padded[:], s)
		key = shortKey(&padded, len(s))
	default:
		key = shortKey((*[shortStringSize]byte)(s[:shortStringSize]), len(s))
	}
	for slot := key.slot(); ; slot = (slot + 1) % (1 << slotBits) {
		e := int(d.slots[slot]) - 1
		if e >= 0 {
			if k := &d.keys[e]; k.a == key.a && k.b == key.b && k.size == len(s) && (len(s) <= shortStringSize || bytes.Equal(s, v.Bytes[v.Offsets[e]:v.Offsets[e+1]])) {
				return int32(e)
			}
			continue
		}
		// A column whose first hundreds of values, or first few long ones, all differ abandons the dictionary early.
		if len(d.keys) == maxDictionaryEntries || (len(d.keys) == 256 || len(v.Bytes) > 16<<10) && len(v.Codes) <= len(d.keys)+2 {
			return -1
		}
		d.keys = append(d.keys, key)
		d.slots[slot] = uint16(len(d.keys))
		v.Bytes = append(v.Bytes, s...)
		v.Offsets = append(v.Offsets, uint32(len(v.Bytes)))
		return int32(len(d.keys) - 1)
	}
}

func (b *Builder) addText(s []byte) {
	if b.dictionary == nil || !b.addCoded(s) {
		b.Vector.AppendText(s)
	}
}

// addCoded adds s to a coded vector, or else makes the vector flat and reports false.
func (b *Builder) addCoded(s []byte) bool {
	v := b.Vector
	if code := b.dictionary.encode(v, s); code >= 0 {
		b.reserveCodes(1)
		v.Codes = append(v.Codes, code)
		v.Len++
		return true
	}
	coded, size := *v, 0
	for i := range coded.Len {
		size += len(coded.Text(i))
	}
	v.Len, v.Codes, b.dictionary = 0, nil, nil
	v.Offsets, v.Bytes = make([]uint32, 1, b.expectedRows+1), make([]byte, 0, b.estimateCapacity(size, coded.Len))
	for i := range coded.Len {
		v.AppendText(coded.Text(i))
	}
	return false
}

// reserveCodes makes room for n codes, and for all the rows once the dictionary is likely to be kept.
func (b *Builder) reserveCodes(n int) {
	if v := b.Vector; v.Len+n > cap(v.Codes) {
		if v.Len >= minDictionaryRows {
			n = max(n, b.expectedRows-v.Len)
		}
		v.Codes = slices.Grow(v.Codes, n)
	}
}

// markNulls records which of the cells about to be added are null, without a branch for each.
func markNulls(v *column.Vector, data []byte, cells []Span) {
	for row := v.Len; len(cells) > 0; {
		n := min(len(cells), 64-row%64)
		var empty uint64
		for i, c := range cells[:n] {
			empty |= (uint64(c.To-c.From) - 1) >> 63 << (i & 63)
		}
		for left := empty; left != 0; left &= left - 1 {
			if i := bits.TrailingZeros64(left); !cells[i].IsNull(data) {
				empty &^= 1 << i
			}
		}
		if empty != 0 {
			v.Nulls.Set(row + bits.TrailingZeros64(empty))
			v.Nulls[row/64] |= empty << (row % 64)
		}
		row, cells = row+n, cells[n:]
	}
}

// estimateCapacity guesses the bytes of all the rows from those of the first few.
func (b *Builder) estimateCapacity(size, rows int) int {
	return max(size, min(size*max(b.expectedRows, rows)/max(rows, 1), maxInitialBytes)*17/16) + shortStringSize
}

// addTexts adds the cells of padded text to a string column.
func (b *Builder) addTexts(data []byte, cells []Span) int {
	v, rest := b.Vector, cells
	markNulls(v, data, cells)
	for b.dictionary != nil && len(rest) > 0 {
		b.reserveCodes(len(rest))
		n := b.dictionary.encodeKnown(v.Codes[v.Len:cap(v.Codes)], data, rest)
		v.Len, v.Codes, rest = v.Len+n, v.Codes[:v.Len+n], rest[n:]
		if len(rest) > 0 && b.addCoded(data[rest[0].From:rest[0].To]) {
			rest = rest[1:]
		}
	}
	if len(rest) == 0 {
		return len(cells)
	}
	at := len(v.Bytes)
	size := at
	for _, c := range rest {
		size += int(c.To - c.From)
	}
	if size+shortStringSize > cap(v.Bytes) {
		v.Bytes = slices.Grow(v.Bytes, b.estimateCapacity(size, v.Len+len(rest))-at)
	}
	v.Offsets = slices.Grow(v.Offsets, len(rest))[:v.Len+1+len(rest)]
	dst, ends := v.Bytes[:size+shortStringSize], v.Offsets[v.Len+1:]
	for i, c := range rest {
		from, n := int(c.From), int(c.To-c.From)
		if n <= shortStringSize {
			*(*[shortStringSize]byte)(dst[at : at+shortStringSize]) = [shortStringSize]byte(data[from : from+shortStringSize])
		} else {
			copy(dst[at:], data[from:from+n])
		}
		at += n
		ends[i] = uint32(at)
	}
	v.Bytes, v.Len = dst[:size], v.Len+len(rest)
	return len(cells)
}
