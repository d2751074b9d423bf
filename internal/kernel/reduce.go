package kernel

import (
	"math"
	"math/bits"
	"slices"
)

// FindIntRange returns the minimum and maximum of a, or MaxInt64 and MinInt64 if it is empty.
func FindIntRange(a []int64) (low, high int64) {
	low, high = math.MaxInt64, math.MinInt64
	var lanes [2][8]int64
	if n := findIntRangeAVX2(a, &lanes); n > 0 {
		low, high, a = slices.Min(lanes[0][:]), slices.Max(lanes[1][:]), a[n:]
	}
	for _, x := range a {
		low, high = min(low, x), max(high, x)
	}
	return low, high
}

// FindDoubleRange returns the minimum and maximum of the values that are not NaN, or +Inf and -Inf
// if there are none. A zero result is +0.
func FindDoubleRange(a []float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	var lanes [2][8]float64
	if n := findDoubleRangeAVX2(a, &lanes); n > 0 {
		low, high, a = slices.Min(lanes[0][:]), slices.Max(lanes[1][:]), a[n:]
	}
	for _, x := range a {
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	return low + 0, high + 0
}

// NonFiniteExponent is the biased exponent of a NaN or an infinity.
const NonFiniteExponent = 2047

// FindExponentRange returns bounds on the biased exponents of a's nonzero values.
func FindExponentRange(a []float64) (low, high int) {
	minBits, maxBits := uint64(math.MaxUint64), uint64(0)
	var lanes [2][8]uint64
	if n := findMagnitudeRangeAVX2(a, &lanes); n > 0 {
		minBits, maxBits, a = slices.Min(lanes[0][:]), slices.Max(lanes[1][:]), a[n:]
	}
	for _, x := range a {
		magnitude := math.Float64bits(x) & math.MaxInt64
		minBits, maxBits = min(minBits, magnitude-1), max(maxBits, magnitude)
	}
	return int(minBits >> 52), int(maxBits >> 52)
}

// FindRounder returns a number that splits each x of a into high = (x + rounder) - rounder and low = x - high, such that
// any sum of the highs, and any of the lows, is exact. ok is false if the magnitudes differ too much for that.
func FindRounder(a []float64) (rounder float64, ok bool) {
	low, high := FindExponentRange(a)
	countBits := max(bits.Len(uint(len(a))), 2)
	// The highs are multiples of a unit, and their sum is below 2^53 units. Each low is at most half a unit.
	return math.Ldexp(1.5, high-1023+countBits), high-low <= 54-2*countBits && high < 2000 && low > 100 && high > 100
}

// SumSplit returns the sums of the highs and of the lows that FindRounder describes.
func SumSplit(a []float64, rounder float64) (high, low float64) {
	var lanes [2][8]float64
	n := sumSplitAVX2(a, rounder, &lanes)
	for i := range lanes[0] {
		high, low = high+lanes[0][i], low+lanes[1][i]
	}
	for _, x := range a[n:] {
		rounded := x + rounder - rounder
		high, low = high+rounded, low+(x-rounded)
	}
	return high, low
}
