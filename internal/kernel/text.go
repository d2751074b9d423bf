package kernel

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
	"unsafe"
)

// CountRunes returns the number of characters in the valid UTF-8 string s.
func CountRunes(s string) int64 {
	n := len(s)
	for ; len(s) >= 8; s = s[8:] {
		w := binary.LittleEndian.Uint64([]byte(s[:8]))
		n -= bits.OnesCount64(w &^ (w << 1) & 0x8080808080808080)
	}
	for i := range len(s) {
		if !utf8.RuneStart(s[i]) {
			n--
		}
	}
	return int64(n)
}

// SwapCase copies s, swapping the case of the 26 letters from first ('a' or 'A'), and reports whether s is ASCII.
func SwapCase(s []byte, first byte) (swapped []byte, ascii bool) {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	rawWords := make([]uint64, (len(s)+7)/8)
	swapped = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(rawWords))), len(s))
	copy(swapped, s)
	var seen uint64
	from, afterLast := ones*uint64(0x80-first), ones*uint64(0x80-first-26)
	for i, w := range rawWords {
		low := w &^ high
		rawWords[i], seen = w^((low+from)&^(low+afterLast)&^w&high)>>2, seen|w
	}
	return swapped, seen&high == 0
}
