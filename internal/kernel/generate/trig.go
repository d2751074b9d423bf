package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// generateSinCos emits the operations of computeSinCos in the same order, so that the results have the same bits.
func generateSinCos() {
	f := beginFunction("computeSinCos", "out, angles []float64, constants *[17]float64, phase int64, signMask uint64", "", "out", 4)
	out, angles := f.addressSlice("out", 8), f.addressSlice("angles", 8)
	constants := operand.Mem{Base: build.Load(build.Param("constants"), build.GP64())}
	loadConstant := func(index int) reg.VecVirtual {
		v := build.YMM()
		build.VBROADCASTSD(constants.Offset(8*index), v)
		return v
	}
	phase, signMask := broadcastParameter("phase"), broadcastParameter("signMask")
	magnitudeMask, oneBit := broadcastConstant(math.MaxInt64), broadcastConstant(1)
	rounder, one, half := broadcastConstant(math.Float64bits(roundingOffset)), broadcastConstant(math.Float64bits(1)), broadcastConstant(math.Float64bits(0.5))
	add := func(a, b operand.Op) reg.VecVirtual { return apply(build.VADDPD, a, b) }
	subtract := func(a, b operand.Op) reg.VecVirtual { return apply(build.VSUBPD, a, b) }
	multiply := func(a, b operand.Op) reg.VecVirtual { return apply(build.VMULPD, a, b) }
	f.loop(func() {
		x, mask, truncated := apply(and, magnitudeMask, angles), build.GP32(), build.YMM()
		build.VMOVMSKPD(apply(compareDoubles(predicateLess), x, loadConstant(12)), mask)
		build.CMPL(mask, operand.U8(15))
		build.JNE(operand.LabelRef("stop"))
		build.VROUNDPD(operand.U8(3), multiply(x, loadConstant(13)), truncated)
		octant := add(truncated, rounder) // its low bits are the integer
		octant = apply(build.VPADDQ, octant, apply(and, octant, oneBit))
		y, z := subtract(octant, rounder), x
		for part := range 3 {
			z = subtract(z, multiply(y, loadConstant(14+part)))
		}
		zz := multiply(z, z)
		evaluateSeries := func(first int) reg.VecVirtual {
			series := loadConstant(first)
			for i := 1; i < 6; i++ {
				series = add(multiply(series, zz), loadConstant(first+i))
			}
			return series
		}
		sine := add(z, multiply(multiply(z, zz), evaluateSeries(0)))
		cosine := add(subtract(one, multiply(half, zz)), multiply(multiply(zz, zz), evaluateSeries(6)))
		octant = apply(build.VPADDQ, octant, phase)
		build.VBLENDVPD(apply(build.VPSLLQ, octant, operand.U8(62)), cosine, sine, sine)
		sign := apply(build.VPSLLQ, apply(build.VPSRLQ, octant, operand.U8(2)), operand.U8(63))
		build.VMOVDQU(apply(xor, apply(xor, sine, sign), apply(and, signMask, angles)), out)
	})
	f.end()
}
