package csv

import (
	"encoding/binary"
	"math/bits"
)

// blockSize is the bytes that one set of masks covers, a bit for each.
const blockSize = 64

// masks marks the bytes of a block that give a file its structure.
type masks struct{ quotes, delimiters, eols uint64 }

// computeMasksPortable fills out from as many blocks of data, a word at a time, and
// reports whether they are all ASCII.
func computeMasksPortable(out []masks, data []byte, delimiter, eol byte) (ascii bool) {
	var all uint64
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	equal := func(w uint64, c byte) uint64 {
		w ^= ones * uint64(c)
		return ^(w&low + low | w | low) >> 7 * 0x0102040810204080 >> 56
	}
	for i := range out {
		var m masks
		block := (*[blockSize]byte)(data[i*blockSize:])
		for at := 0; at < blockSize; at += 8 {
			w := binary.LittleEndian.Uint64(block[at:])
			all |= w
			m.quotes |= equal(w, '"') << at
			m.delimiters |= equal(w, delimiter) << at
			m.eols |= equal(w, eol) << at
		}
		out[i] = m
	}
	return all&^low == 0
}

// listDelimitersPortable lists the offsets of the blocks' delimiters, the first block being
// at base, and counts them. out has room for every byte of every block.
func listDelimitersPortable(out []int32, blocks []masks, base int32) (n int) {
	for _, m := range blocks {
		for left := m.delimiters; left != 0; left &= left - 1 {
			out[n] = base + int32(bits.TrailingZeros64(left))
			n++
		}
		base += blockSize
	}
	return n
}
