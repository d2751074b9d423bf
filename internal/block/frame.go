package block

import (
	"edk/internal/kernel"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A frame is integers as base + scale × a few bits each. With a width of 0 it
// is a constant. All arithmetic wraps.
//
//	frame = width zigzag(base) [scale bits]
//
// Widths past maxShifted are stored as 64, so that one 8-byte load holds any value.
type frame struct {
	d           *decoder
	offset, end int
	width       uint
	base, scale uint64
}

const maxShifted = kernel.MaxPackedWidth

// appendFrame writes values, of which low and high are the extremes.
func appendFrame(dst []byte, values []int64, low, high int64) []byte {
	if low == high {
		return binary.AppendVarint(append(dst, 0), low)
	}
	scale := commonFactor(values, low)
	width := uint(bits.Len64(uint64(high-low) / scale.n))
	if width > maxShifted {
		width = 64
	}
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, byte(width)), low), scale.n)
	if scale.n > 1 {
		quotients := buffers.Get(len(values))
		defer buffers.Put(quotients)
		scale.divideAll(*quotients, values, low)
		values, low = *quotients, 0
	}
	size := ceilDiv(len(values)*int(width), 8)
	dst = slices.Grow(dst, size+8)
	pack(dst[len(dst):len(dst)+size+8], values, low, width)
	return dst[:len(dst)+size]
}

// pack joins narrow values four or two at a time, by multiplying, which costs
// less than shifting by a variable.
func pack(out []byte, values []int64, low int64, width uint) {
	w, unit := bitWriter{}, int64(1)<<width
	switch {
	case 4*width <= maxShifted:
		lows := low * (1 + unit) * (1 + unit*unit)
		for ; len(values) >= 4; values = values[4:] {
			w = w.put(out, values[0]+unit*(values[1]+unit*(values[2]+unit*values[3]))-lows, 4*width)
		}
	case 2*width <= maxShifted:
		lows := low * (1 + unit)
		for ; len(values) >= 2; values = values[2:] {
			w = w.put(out, values[0]+unit*values[1]-lows, 2*width)
		}
	case width == 64:
		kernel.PackWords(out, values, low)
		return
	}
	for _, v := range values {
		w = w.put(out, v-low, width)
	}
}

// A bitWriter has no branch: it stores eight bytes each time, and moves on by those it has filled.
type bitWriter struct {
	word uint64
	bit  uint
}

func (w bitWriter) put(out []byte, v int64, width uint) bitWriter {
	at, filled := w.bit>>3, w.bit&7
	word := w.word | uint64(v)<<filled
	binary.LittleEndian.PutUint64(out[at:at+8], word)
	return bitWriter{word >> ((filled + width) & 56), w.bit + width}
}

// A divisor divides its multiples with a multiplication.
type divisor struct {
	n, inverse, maxQuotient uint64
	shift                   int
}

func newDivisor(n uint64) divisor {
	shift := bits.TrailingZeros64(n)
	odd := n >> shift
	inverse := odd
	for range 5 { // Newton's method doubles the correct bits each time
		inverse *= 2 - odd*inverse
	}
	return divisor{n, inverse, math.MaxUint64 / n, shift}
}

// divide returns x/n, or more than maxQuotient if x is not a multiple.
func (d divisor) divide(x uint64) uint64 { return bits.RotateLeft64(x*d.inverse, -d.shift) }

func (d divisor) divideAll(quotients, values []int64, low int64) {
	for i, v := range values[:len(quotients)] {
		quotients[i] = int64(d.divide(uint64(v - low)))
	}
}

// commonFactor finds what all distances from low are multiples of, such as the
// million in timestamps of whole seconds. The values are not all equal.
func commonFactor(values []int64, low int64) divisor {
	first := slices.IndexFunc(values, func(v int64) bool { return v != low })
	factor := newDivisor(uint64(values[first] - low))
	for _, v := range values[first:] {
		if x := uint64(v - low); factor.divide(x) > factor.maxQuotient {
			n := factor.n
			for x != 0 {
				n, x = x, n%x
			}
			factor = newDivisor(n)
		}
		if factor.n == 1 {
			break
		}
	}
	return factor
}

func (d *decoder) readFrame(n int) frame {
	f := frame{d: d, width: uint(d.readAtMost(64))}
	require(f.width <= maxShifted || f.width == 64)
	zigzag := d.readUvarint()
	if f.base = zigzag>>1 ^ -(zigzag & 1); f.width > 0 {
		f.scale = d.readUvarint()
		f.offset = d.skip(ceilDiv(n*int(f.width), 8))
		f.end = d.offset
	}
	return f
}

// gather fills out with the values at rows.
func (f *frame) gather(out []int64, rows []int32) {
	data, out := f.d.readRange(f.offset, f.end), out[:len(rows)]
	base, scale, width, mask := f.base, f.scale, f.width, uint64(1)<<f.width-1
	for i, row := range rows {
		var word uint64
		bit := uint(row) * width
		if offset := int(bit >> 3); offset+8 <= len(data) {
			word = binary.LittleEndian.Uint64(data[offset : offset+8])
		} else {
			word = loadWord(data, offset, len(data))
		}
		out[i] = int64(base + scale*(word>>(bit&7)&mask))
	}
}

// unpack fills out with the values from the given one on.
func (f *frame) unpack(out []int64, from int) {
	base, scale, width := f.base, f.scale, f.width
	if width == 0 {
		for i := range out {
			out[i] = int64(base)
		}
		return
	}
	bit := uint(from) * width
	data := f.d.readRange(f.offset+int(bit>>3), min(f.end, f.offset+int((bit+uint(len(out))*width)>>3)+8))
	kernel.Unpack(out, data, bit&7, width, base, scale)
}
