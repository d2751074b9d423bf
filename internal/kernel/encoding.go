package kernel

import (
	"encoding/binary"
	"math"
)

// MaxPackedWidth is the greatest bit width, other than 64, that Unpack takes: one 8-byte load holds any such value.
const MaxPackedWidth = 56

// Unpack sets out[i] to base + scale * the width bits of data that start at bit + i*width. bit is below 8, and arithmetic wraps.
func Unpack(out []int64, data []byte, bit, width uint, base, scale uint64) {
	if n := unpackVectors(out, data, bit, width, base, scale); n > 0 {
		out, data = out[n:], data[uint(n)/8*width:]
	}
	mask, end := uint64(1)<<width-1, 8*uint(max(len(data)-7, 0))
	for ; 2*width <= MaxPackedWidth && len(out) >= 2 && bit < end; out, bit = out[2:], bit+2*width {
		word := binary.LittleEndian.Uint64(data[bit>>3:]) >> (bit & 7)
		out[0], out[1] = int64(base+scale*(word&mask)), int64(base+scale*(word>>(width&63)&mask))
	}
	for i := range out {
		var word uint64
		if bit < end {
			word = binary.LittleEndian.Uint64(data[bit>>3:])
		} else {
			var padded [8]byte
			copy(padded[:], data[bit>>3:])
			word = binary.LittleEndian.Uint64(padded[:])
		}
		out[i], bit = int64(base+scale*(word>>(bit&7)&mask)), bit+width
	}
}

func unpackVectors(out []int64, data []byte, bit, width uint, base, scale uint64) int {
	const loadBytes, minCount = 16, 32
	if len(out) < minCount || len(data) < loadBytes || !useAVX2 {
		return 0
	}
	out = out[:min(len(out), (len(data)-loadBytes)/int(width)*8)] // the last load must stay within data
	layout, mask := newUnpackLayout(bit, width), uint64(1)<<width-1
	switch {
	case scale == 1:
		return unpackAVX2(out, data, &layout, uint64(width), mask, base, scale)
	case width <= 32 && scale <= math.MaxUint32:
		return unpackScaledAVX2(out, data, &layout, uint64(width), mask, base, scale)
	}
	return 0
}

// newUnpackLayout describes a group of eight values, which is loaded as 16 bytes for each pair: for each value the
// indexes of its eight bytes in that load, then for each value its shift, and then for each pair its offset.
func newUnpackLayout(bit, width uint) (layout [20]uint64) {
	for i := range uint(8) {
		start, pairStart := bit+i*width, bit+(i&^1)*width
		layout[i] = 0x0706050403020100 + 0x0101010101010101*uint64(start/8-pairStart/8)
		layout[8+i], layout[16+i/2] = uint64(start%8), uint64(pairStart/8)
	}
	return layout
}

// PackWords writes each a[i] - base to out as eight little-endian bytes. Arithmetic wraps.
func PackWords(out []byte, a []int64, base int64) {
	out = out[:8*len(a)]
	for i := packWordsAVX2(out, a, base); i < len(a); i++ {
		binary.LittleEndian.PutUint64(out[8*i:], uint64(a[i]-base))
	}
}

// Narrow sets out[i] to a[i], and reports whether every value is at least 0 and below limit.
func Narrow[T int32 | uint32](out []T, a []int64, limit int) bool {
	a = a[:len(out)]
	for i := narrowAVX2(reinterpret[uint32](out), a, int64(limit-1)); i < len(out); i++ {
		if uint64(a[i]) >= uint64(limit) {
			return false
		}
		out[i] = T(a[i])
	}
	return true
}

// DivideUnits sets out[i] to float64(units[i]) / power.
func DivideUnits(out []float64, units []int64, power float64) {
	units = units[:len(out)]
	for i := divideUnitsAVX2(out, units, power); i < len(out); i++ {
		out[i] = float64(units[i]) / power
	}
}

// SplitDouble returns x as the nearest count of units of 1/power, the distance in bit patterns
// from that decimal to x, and whether both are small.
func SplitDouble(x, power float64) (units, distance int64, ok bool) {
	const (
		rounder     = 3 << 51 // adding it leaves no bits for a fraction
		maxUnits    = 1 << 44
		maxDistance = 1 << 16
	)
	scaled := float64(x * power)
	units = int64(math.Float64bits(scaled+rounder) - math.Float64bits(rounder))
	distance = int64(math.Float64bits(x) - math.Float64bits(float64(units)/power))
	return units, distance, uint64(units+maxUnits) < 2*maxUnits && uint64(distance+maxDistance) < 2*maxDistance
}

// SplitDoubles applies SplitDouble to a, up to the first value for which that is not ok, and returns its index or len(a).
func SplitDoubles(units, distances []int64, a []float64, power float64) int {
	units, distances = units[:len(a)], distances[:len(a)]
	for i := splitDoublesAVX2(units, distances, a, power); i < len(a); i++ {
		var ok bool
		if units[i], distances[i], ok = SplitDouble(a[i], power); !ok {
			return i
		}
	}
	return len(a)
}
