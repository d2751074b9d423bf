package column

import "encoding/binary"

// loadTextWords sets each item's word from the next seven bytes of its text, after skipping the prefix common
// to all items, and returns the depth of those bytes. A word's lowest bit is set if more text follows.
func (p sortPart) loadTextWords(items []sortItem, depth int) int {
	if len(items) == 0 {
		return depth
	}
	prefix := p.Text(int(items[0].row))[depth:]
	// Comparing the first and last items usually shortens the prefix before the others are read.
	prefix = commonPrefix(prefix, p.Text(int(items[len(items)-1].row))[depth:])
	for i := 1; i < len(items) && len(prefix) > 0; i++ {
		prefix = commonPrefix(prefix, p.Text(int(items[i].row))[depth:])
	}
	depth += len(prefix)
	for i := range items {
		items[i].word = packTextWord(p.Text(int(items[i].row))[depth:])
	}
	if len(items) >= 1<<12 {
		compressWords(items)
	}
	for i := 0; i < len(items) && p.descendingMask != 0; i++ {
		items[i].word ^= p.descendingMask
	}
	return depth
}

func commonPrefix(a, b []byte) []byte {
	if len(a) <= len(b) && string(a) == string(b[:len(a)]) {
		return a
	}
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// packTextWord packs up to seven bytes of b, their count, and whether more follow.
func packTextWord(b []byte) uint64 {
	n, more := min(len(b), 7), boolToInt(len(b) > 7)
	if cap(b) < 8 {
		b = append(make([]byte, 0, 8), b...)
	}
	return binary.BigEndian.Uint64(b[:8])&^(1<<(64-8*uint(n))-1) | uint64(n<<1|more)
}

// compressWords maps the words to a smaller range, preserving their order and lowest bit, by counting only the
// byte values that occur at each position. Seven digits then take 24 bits instead of 56, which halves the
// radix passes.
func compressWords(items []sortItem) {
	var weights [8][256]uint64
	for _, item := range items {
		w := item.word
		weights[0][byte(w)], weights[1][byte(w>>8)], weights[2][byte(w>>16)], weights[3][byte(w>>24)] = 1, 1, 1, 1
		weights[4][byte(w>>32)], weights[5][byte(w>>40)], weights[6][byte(w>>48)], weights[7][byte(w>>56)] = 1, 1, 1, 1
	}
	unit := uint64(2)
	for position := range weights {
		var next uint64
		for b, seen := range weights[position] {
			weights[position][b], next = next, next+seen*unit
		}
		unit = next
	}
	for i, item := range items {
		w := item.word
		items[i].word = w&1 + weights[0][byte(w)] + weights[1][byte(w>>8)] + weights[2][byte(w>>16)] + weights[3][byte(w>>24)] +
			weights[4][byte(w>>32)] + weights[5][byte(w>>40)] + weights[6][byte(w>>48)] + weights[7][byte(w>>56)]
	}
}
