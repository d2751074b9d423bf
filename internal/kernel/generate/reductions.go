package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A reduction takes two vectors at a time, so that two chains of dependent instructions overlap.
// It stores its eight lanes of each result for the caller to combine.
func generateReduction(name, parameters string, initial [2]uint64, prepare func() (update func(v, first, second reg.VecVirtual))) {
	f := beginFunction(name, parameters, "", "a", 8)
	a, update := f.addressSlice("a", 8), prepare()
	results := [4]reg.VecVirtual{broadcastConstant(initial[0]), broadcastConstant(initial[0]), broadcastConstant(initial[1]), broadcastConstant(initial[1])}
	f.loop(func() {
		update(load(a), results[0], results[2])
		update(load(a.Offset(32)), results[1], results[3])
	})
	lanes := operand.Mem{Base: build.Load(build.Param("lanes"), build.GP64())}
	for i, v := range results {
		build.VMOVDQU(v, lanes.Offset(32*i))
	}
	f.end()
}

func generateReductions() {
	generateReduction("findIntRange", "a []int64, lanes *[2][8]int64", [2]uint64{math.MaxInt64, 1 << 63}, func() func(v, low, high reg.VecVirtual) {
		return func(v, low, high reg.VecVirtual) {
			build.VBLENDVPD(apply(greater, low, v), v, low, low)
			build.VBLENDVPD(apply(greater, v, high), v, high, high)
		}
	})
	// The high 32 bits of a magnitude hold its exponent. Subtracting 1 first makes a zero the greatest.
	generateReduction("findMagnitudeRange", "a []float64, lanes *[2][8]uint64", [2]uint64{math.MaxUint64, 0}, func() func(v, low, high reg.VecVirtual) {
		magnitudeMask, minusOne := broadcastConstant(math.MaxInt64), broadcastConstant(math.MaxUint64)
		return func(v, low, high reg.VecVirtual) {
			magnitude := apply(and, v, magnitudeMask)
			build.VPMINUD(apply(build.VPADDQ, magnitude, minusOne), low, low)
			build.VPMAXUD(magnitude, high, high)
		}
	})
	generateReduction("sumSplit", "a []float64, rounder float64, lanes *[2][8]float64", [2]uint64{}, func() func(v, high, low reg.VecVirtual) {
		rounder := broadcastParameter("rounder")
		return func(v, high, low reg.VecVirtual) {
			rounded := apply(build.VSUBPD, apply(build.VADDPD, v, rounder), rounder)
			build.VADDPD(rounded, high, high)
			build.VADDPD(apply(build.VSUBPD, v, rounded), low, low)
		}
	})
	generateReduction("findDoubleRange", "a []float64, lanes *[2][8]float64", [2]uint64{math.Float64bits(math.Inf(1)), math.Float64bits(math.Inf(-1))}, func() func(v, low, high reg.VecVirtual) {
		return func(v, low, high reg.VecVirtual) { // with a NaN, these instructions keep their second operand
			build.VMINPD(low, v, low)
			build.VMAXPD(high, v, high)
		}
	})
}
