package column

import (
	"iter"
	"math/bits"
	"slices"
)

// A Bitmap is a set of row indexes. Rows beyond its length are not in the set.
type Bitmap []uint64

// Has reports whether row i is in the set.
func (b Bitmap) Has(i int) bool {
	w := uint(i) >> 6
	return w < uint(len(b)) && b[w]>>(uint(i)&63)&1 != 0
}

// Set adds row i.
func (b *Bitmap) Set(i int) {
	for len(*b) <= i>>6 {
		*b = append(*b, 0)
	}
	(*b)[i>>6] |= 1 << (uint(i) & 63)
}

// Count returns the number of rows in the set.
func (b Bitmap) Count() (n int) {
	for _, w := range b {
		n += bits.OnesCount64(w)
	}
	return n
}

// All yields the rows in order.
func (b Bitmap) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, w := range b {
			for ; w != 0; w &= w - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(w)) {
					return
				}
			}
		}
	}
}

// Or returns the union. The result may alias b or c, so it must not be modified.
func (b Bitmap) Or(c Bitmap) Bitmap {
	if len(b) < len(c) {
		b, c = c, b
	}
	if len(c) == 0 {
		return b
	}
	b = slices.Clone(b)
	for i, w := range c {
		b[i] |= w
	}
	return b
}

// setFrom adds first+i for each row i in c.
func (b *Bitmap) setFrom(c Bitmap, first int) {
	for i, w := range c {
		if w != 0 {
			wordIndex, shift := first>>6+i, uint(first)&63
			b.Set(first + i<<6 + bits.Len64(w) - 1) // grows the bitmap
			if (*b)[wordIndex] |= w << shift; w>>(64-shift) != 0 {
				(*b)[wordIndex+1] |= w >> (64 - shift)
			}
		}
	}
}

// slice returns the rows in [from, to), minus from; nil if there are none.
func (b Bitmap) slice(from, to int) (out Bitmap) {
	shift := uint(from) & 63
	for i, wordIndex := 0, from>>6; i<<6 < to-from && wordIndex < len(b); i, wordIndex = i+1, wordIndex+1 {
		w := b[wordIndex] >> shift
		if wordIndex+1 < len(b) {
			w |= b[wordIndex+1] << (64 - shift)
		}
		if w &= 1<<uint(to-from-i<<6) - 1; w != 0 {
			out.Set(i << 6) // grows the bitmap
			out[i] = w
		}
	}
	return out
}
