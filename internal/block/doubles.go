package block

import (
	"edk/internal/kernel"
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// Most doubles were decimals once, or are a few operations away from one. Each
// is stored as the nearest count of units, such as cents, and the distance in
// bit patterns from that decimal to the double: 0 for a price, about 1 for a
// price times a quantity. The few that fit badly are listed apart.
//
//	doubles = 0 ints(bits)
//	        | scale+1 ints(units) ints(distances) count [ints(rows) ints(bits)]
const (
	maxScale = 12
	maxBits  = 46 // of both: any double fits in about 53, which saves too little
)

func bitsOf(values []float64) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}

// chooseScale returns the smallest scale that fits the largest part of a sample, or -1.
func chooseScale(values []float64) int {
	stride := len(values)/32 | 1
	best, minMisses := -1, ceilDiv(len(values), stride)/4+1
	for scale := 0; scale <= maxScale && minMisses > 0; scale++ {
		misses, power := 0, math.Pow10(scale)
		for i := 0; i < len(values) && misses < minMisses; i += stride {
			units, distance, ok := kernel.SplitDouble(values[i], power)
			if !ok || bits.Len64(uint64(max(units, -units)))+bits.Len64(uint64(max(distance, -distance))) > maxBits {
				misses++
			}
		}
		if misses < minMisses {
			best, minMisses = scale, misses
		}
	}
	return best
}

func appendDoubles(dst []byte, values []float64) []byte {
	if scale := chooseScale(values); scale >= 0 {
		if scaled, ok := appendScaled(dst, values, scale); ok {
			return scaled
		}
	}
	return appendInts(append(dst, 0), bitsOf(values))
}

func appendScaled(dst []byte, values []float64, scale int) ([]byte, bool) {
	n, power := len(values), math.Pow10(scale)
	buf := buffers.Get(2 * n)
	defer buffers.Put(buf)
	units, distances := (*buf)[:n], (*buf)[n:][:n]
	var exceptionRows, exceptionBits []int64
	for i := kernel.SplitDoubles(units, distances, values, power); i < n; i += 1 + kernel.SplitDoubles(units[i+1:], distances[i+1:], values[i+1:], power) {
		if len(exceptionRows) > n/3 {
			return nil, false
		}
		exceptionRows, exceptionBits = append(exceptionRows, int64(i)), append(exceptionBits, int64(math.Float64bits(values[i])))
		if units[i], distances[i] = 0, 0; i > 0 {
			units[i] = units[i-1]
		}
	}
	dst = appendInts(appendInts(appendCount(dst, scale+1), units), distances)
	if dst = appendCount(dst, len(exceptionRows)); len(exceptionRows) > 0 {
		dst = appendInts(appendInts(dst, exceptionRows), exceptionBits)
	}
	return dst, true
}

func (d *decoder) readDoubles(n int, rows rowSelection) []float64 {
	scale := d.readAtMost(maxScale+1) - 1
	out := kernel.Allocate[float64](rows.count(n))
	raw := bitsOf(out)
	if d.readInts(n).fill(raw, rows); scale < 0 {
		return out
	}
	kernel.DivideUnits(out, raw, math.Pow10(scale))
	if distances := d.readInts(n); !distances.isZero() {
		buf := buffers.Get(len(out))
		defer buffers.Put(buf)
		distances.fill(*buf, rows)
		kernel.AddWrapping(raw, raw, *buf)
	}
	exceptionCount := d.readAtMost(n)
	if exceptionCount == 0 {
		return out
	}
	exceptionRows, exceptionBits := loadBelow[int32](d.readInts(exceptionCount), nil, n), d.readInts(exceptionCount)
	if rows == nil {
		for i, pattern := range exceptionBits.load(nil) {
			raw[exceptionRows[i]] = pattern
		}
	}
	for i, row := range rows {
		if k, found := slices.BinarySearch(exceptionRows, row); found {
			raw[i] = exceptionBits.valueAt(k)
		}
	}
	return out
}
