package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// generateBinary emits out[i] = compute(a[i], b[i]).
func generateBinary(name, parameters string, prepare func() (compute func(a, b reg.VecVirtual) reg.VecVirtual)) {
	f := beginFunction(name, parameters, "", "out", 4)
	out, a, b, compute := f.addressSlice("out", 8), f.addressSlice("a", 8), f.addressSlice("b", 8), prepare()
	f.loop(func() { build.VMOVDQU(compute(load(a), load(b)), out) })
	f.end()
}

func generateInstruction(name, parameters string, op instruction) {
	generateBinary(name, parameters, func() func(a, b reg.VecVirtual) reg.VecVirtual {
		return func(a, b reg.VecVirtual) reg.VecVirtual { return apply(op, a, b) }
	})
}

func generateArithmetic() {
	generateInstruction("addDoubles", "out, a, b []float64", build.VADDPD)
	generateInstruction("subtractDoubles", "out, a, b []float64", build.VSUBPD)
	generateInstruction("multiplyDoubles", "out, a, b []float64", build.VMULPD)
	generateInstruction("divideDoubles", "out, a, b []float64", build.VDIVPD)
	generateInstruction("addWrapping", "out, a, b []int64", build.VPADDQ)
	generateInstruction("subtractWrapping", "out, a, b []int64", build.VPSUBQ)
	generateInstruction("and", "out, a, b []int64", and)
	generateInstruction("or", "out, a, b []int64", or)
	generateSmallInts("addSmallInts", build.VPADDQ, 62)
	generateSmallInts("subtractSmallInts", build.VPSUBQ, 62)
	generateSmallInts("multiplySmallInts", build.VPMULDQ, 31)

	f := beginFunction("sqrt", "out, a []float64", "", "out", 4)
	out, a := f.addressSlice("out", 8), f.addressSlice("a", 8)
	f.loop(func() {
		v := build.YMM()
		build.VSQRTPD(a, v)
		build.VMOVDQU(v, out)
	})
	f.end()

	f = beginFunction("convertSmallInts", "out []float64, a []int64", "", "out", 4)
	out, a = f.addressSlice("out", 8), f.addressSlice("a", 8)
	rounder, requireSmall := broadcastConstant(math.Float64bits(roundingOffset)), prepareRangeCheck(51)
	f.loop(func() {
		v := load(a)
		requireSmall(v)
		build.VMOVDQU(convertToDoubles(v, rounder), out)
	})
	f.end()
}

// Adding roundingOffset to a double below 2^51 leaves its nearest integer in the low bits.
const roundingOffset = 3 << 51

func convertToDoubles(ints, rounder reg.VecVirtual) reg.VecVirtual {
	return apply(build.VSUBPD, apply(build.VPADDQ, ints, rounder), rounder)
}

// prepareRangeCheck returns a function that stops the loop unless every value is in [-2^bitCount, 2^bitCount).
func prepareRangeCheck(bitCount int) func(values ...reg.VecVirtual) {
	offset, highBits := broadcastConstant(1<<bitCount), broadcastConstant(^uint64(0)<<(bitCount+1))
	return func(values ...reg.VecVirtual) {
		for _, v := range values {
			build.VPTEST(apply(build.VPADDQ, v, offset), highBits)
			build.JNE(operand.LabelRef("stop"))
		}
	}
}

// generateSmallInts emits an operation that cannot overflow, because it stops at an operand of more than bitCount bits.
func generateSmallInts(name string, op instruction, bitCount int) {
	generateBinary(name, "out, a, b []int64", func() func(a, b reg.VecVirtual) reg.VecVirtual {
		requireSmall := prepareRangeCheck(bitCount)
		return func(a, b reg.VecVirtual) reg.VecVirtual {
			requireSmall(a, b)
			return apply(op, a, b)
		}
	})
}

func generateComparisons() {
	// Each mask has all bits set where the comparison holds or, if isNegated, where it does not.
	generate := func(name, element string, isNegated bool, computeMask func(a, b reg.VecVirtual) reg.VecVirtual) {
		generateBinary(name, "out []int64, a, b []"+element, func() func(a, b reg.VecVirtual) reg.VecVirtual {
			one := broadcastConstant(1)
			return func(a, b reg.VecVirtual) reg.VecVirtual {
				if isNegated {
					return apply(build.VPADDQ, computeMask(a, b), one)
				}
				return apply(and, computeMask(a, b), one)
			}
		})
	}
	generate("lessInts", "int64", false, func(a, b reg.VecVirtual) reg.VecVirtual { return apply(greater, b, a) })
	generate("lessOrEqualInts", "int64", true, func(a, b reg.VecVirtual) reg.VecVirtual { return apply(greater, a, b) })
	generate("equalInts", "int64", false, func(a, b reg.VecVirtual) reg.VecVirtual { return apply(build.VPCMPEQQ, a, b) })
	for i, name := range []string{"lessDoubles", "lessOrEqualDoubles", "equalDoubles"} {
		op := compareDoubles([]uint8{predicateLess, predicateLessOrEqual, predicateEqual}[i])
		generate(name, "float64", false, func(a, b reg.VecVirtual) reg.VecVirtual { return apply(op, a, b) })
	}
	generateListTrue()
}

func generateListTrue() {
	f := beginFunction("listTrue", "out []int32, bools []int64, positions *[16][4]int32", ", count int", "bools", 4)
	bools, out, count := f.addressSlice("bools", 8), loadBase("out"), build.GP64()
	positions := build.Load(build.Param("positions"), build.GP64())
	first, step := newZero(), broadcastConstant(4<<32|4)
	build.XORQ(count, count)
	f.loop(func() {
		mask, bitCount, rows := build.GP64(), build.GP64(), build.XMM()
		build.VMOVMSKPD(apply(build.VPSLLQ, load(bools), operand.U8(63)), mask.As32())
		build.SHLQ(operand.U8(4), mask)
		build.VPADDD(operand.Mem{Base: positions, Index: mask, Scale: 1}, first.AsX(), rows)
		build.VMOVDQU(rows, operand.Mem{Base: out, Index: count, Scale: 4})
		build.POPCNTQ(mask, bitCount)
		build.ADDQ(bitCount, count)
		build.VPADDD(step, first, first)
	})
	build.Store(count, build.Return("count"))
	f.end()
}
