package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func generateEncodings() {
	generateUnpack("unpack", false)
	generateUnpack("unpackScaled", true)
	generateNarrow()
	generateDecimalConversions()

	f := beginFunction("packWords", "out []byte, a []int64, base int64", "", "a", 4)
	out, a, base := f.addressSlice("out", 8), f.addressSlice("a", 8), broadcastParameter("base")
	f.loop(func() { build.VMOVDQU(apply(build.VPSUBQ, load(a), base), out) })
	f.end()
}

// generateUnpack emits the loop over groups of eight values, each of which takes width bytes. See unpackLayout.
func generateUnpack(name string, isScaled bool) {
	f := beginFunction(name, "out []int64, data []byte, layout *[20]uint64, width, mask, base, scale uint64", "", "out", 8)
	out, data := f.addressSlice("out", 8), loadBase("data")
	layout, width := operand.Mem{Base: build.Load(build.Param("layout"), build.GP64())}, build.Load(build.Param("width"), build.GP64())
	var shuffles, shifts [2]reg.VecVirtual
	var pairs [4]operand.Mem
	for half := range 2 {
		shuffles[half], shifts[half] = load(layout.Offset(32*half)), load(layout.Offset(64+32*half))
	}
	for pair := range pairs {
		pairs[pair] = operand.Mem{Base: data, Index: build.GP64(), Scale: 1}
		build.MOVQ(layout.Offset(128+8*pair), pairs[pair].Index)
	}
	mask, base, scale := broadcastParameter("mask"), broadcastParameter("base"), broadcastParameter("scale")
	f.loop(func() {
		for half := range 2 {
			v := build.YMM()
			build.VMOVDQU(pairs[2*half], v.AsX())
			build.VINSERTI128(operand.U8(1), pairs[2*half+1], v, v)
			v = apply(and, apply(build.VPSRLVQ, apply(build.VPSHUFB, v, shuffles[half]), shifts[half]), mask)
			if isScaled {
				v = apply(build.VPMULUDQ, v, scale)
			}
			build.VMOVDQU(apply(build.VPADDQ, v, base), out.Offset(32*half))
		}
		build.ADDQ(width, data)
	})
	f.end()
}

func generateNarrow() {
	f := beginFunction("narrow", "out []uint32, a []int64, maxValue int64", "", "out", 8)
	out, a, maxValue := f.addressSlice("out", 4), f.addressSlice("a", 8), broadcastParameter("maxValue")
	f.loop(func() {
		x, y, v, signs := load(a), load(a.Offset(32)), build.YMM(), build.GP32()
		build.VMOVMSKPD(apply(or, apply(or, x, y), apply(or, apply(build.VPSUBQ, maxValue, x), apply(build.VPSUBQ, maxValue, y))), signs)
		build.TESTL(signs, signs)
		build.JNE(operand.LabelRef("stop"))
		build.VSHUFPS(operand.U8(0b10_00_10_00), y, x, v)
		build.VPERMQ(operand.U8(0b11_01_10_00), v, v)
		build.VMOVDQU(v, out)
	})
	f.end()
}

func generateDecimalConversions() {
	f := beginFunction("divideUnits", "out []float64, units []int64, power float64", "", "out", 4)
	out, units, power := f.addressSlice("out", 8), f.addressSlice("units", 8), broadcastParameter("power")
	rounder, requireSmall := broadcastConstant(math.Float64bits(roundingOffset)), prepareRangeCheck(51)
	f.loop(func() {
		v := load(units)
		requireSmall(v)
		build.VMOVDQU(apply(build.VDIVPD, convertToDoubles(v, rounder), power), out)
	})
	f.end()

	f = beginFunction("splitDoubles", "units, distances []int64, a []float64, power float64", "", "units", 4)
	units, distances, a, power := f.addressSlice("units", 8), f.addressSlice("distances", 8), f.addressSlice("a", 8), broadcastParameter("power")
	rounder = broadcastConstant(math.Float64bits(roundingOffset))
	requireUnits, requireDistance := prepareRangeCheck(44), prepareRangeCheck(16)
	f.loop(func() {
		x := load(a)
		shifted := apply(build.VADDPD, apply(build.VMULPD, x, power), rounder)
		unitCounts := apply(build.VPSUBQ, shifted, rounder)
		distance := apply(build.VPSUBQ, x, apply(build.VDIVPD, apply(build.VSUBPD, shifted, rounder), power))
		requireUnits(unitCounts)
		requireDistance(distance)
		build.VMOVDQU(unitCounts, units)
		build.VMOVDQU(distance, distances)
	})
	f.end()
}
