package kernel

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// generateInputs returns values of one random magnitude, with a few special ones in some calls.
func generateInputs(r *rand.Rand, n int) (ints []int64, doubles []float64) {
	shift, hasSpecials := r.IntN(64), r.IntN(3) == 0
	for range n {
		i := int64(r.Uint64()) >> shift
		x := []float64{float64(i) / 100, r.NormFloat64() * 1000, float64(i % 3)}[shift%3]
		if hasSpecials && r.IntN(20) == 0 {
			i = []int64{math.MinInt64, math.MaxInt64, 1 << 31, -1 << 31, 1 << 51, 1 << 62, -1 << 62}[r.IntN(7)]
			x = []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 5e-324, 1 << 29, 1e300}[r.IntN(7)]
		}
		ints, doubles = append(ints, i), append(doubles, x)
	}
	return ints, doubles
}

// runKernels returns the results of every kernel as text, by name.
func runKernels(seed uint64) map[string]string {
	r, results := rand.New(rand.NewPCG(seed, 1)), map[string]string{}
	n := r.IntN(100)
	a, x := generateInputs(r, n)
	b, y := generateInputs(r, n)
	ints, more, doubles, narrow, bools := make([]int64, n), make([]int64, n), make([]float64, n), make([]int32, n), make([]int64, n)
	record := func(name string, values ...any) { results[name] = fmt.Sprint(values...) }
	for name, f := range map[string]func(out, a, b []float64){"+": AddDoubles, "-": SubtractDoubles, "*": MultiplyDoubles, "/": DivideDoubles} {
		f(doubles, x, y)
		record("doubles "+name, doubles)
	}
	for name, f := range map[string]func(out, a []float64){"sqrt": Sqrt, "sin": Sin, "cos": Cos} {
		f(doubles, x)
		record(name, doubles)
	}
	for name, f := range map[string]func(out, a, b []int64) bool{"+": AddInts[int64], "-": SubtractInts[int64], "*": MultiplyInts} {
		record("ints "+name, f(ints, a, b), ints)
	}
	for name, f := range map[string]func(out, a, b []int64){"+": AddWrapping, "-": SubtractWrapping, "<": Less[int64], "<=": LessOrEqual[int64], "==": Equal[int64]} {
		f(ints, a, b)
		record("unchecked ints "+name, ints)
	}
	for name, f := range map[string]func(out []int64, a, b []float64){"<": Less[float64], "<=": LessOrEqual[float64], "==": Equal[float64]} {
		f(ints, x, y)
		record("doubles "+name, ints)
	}
	Less(bools, a, b)
	Less(more, x, y)
	AndOr(ints, bools, more, int64(seed&1))
	record("and, or", ints)
	record("list true", ListTrue(narrow, bools))
	words := make([]byte, 8*n)
	PackWords(words, a, int64(r.Uint64()))
	record("pack words", words)
	ConvertInts(doubles, a)
	record("convert", doubles)
	DivideUnits(doubles, a, 1000)
	record("divide units", doubles)
	count := SplitDoubles(ints, more, x, 100)
	record("split", ints[:count], more[:count])
	record("int range", fmt.Sprint(FindIntRange(a)))
	record("double range", fmt.Sprint(FindDoubleRange(x)))
	record("exponent range", fmt.Sprint(FindExponentRange(x)))
	for i := range ints {
		ints[i] = int64(r.IntN(1000) - r.IntN(2))
	}
	if Narrow(narrow, ints, 995+r.IntN(10)) {
		record("narrow", narrow)
	}
	return results
}

func TestVectorKernelsEqualPortableOnes(t *testing.T) {
	if !useAVX2 {
		t.Skip("this processor or build has no vector kernels")
	}
	defer func() { useAVX2 = true }()
	for seed := range uint64(1500) {
		useAVX2 = false
		expected := runKernels(seed)
		useAVX2 = true
		actual := runKernels(seed)
		for _, results := range []map[string]string{expected, actual} {
			for name := range results {
				if actual[name] != expected[name] {
					t.Fatalf("seed %d, %s:\nactual   %s\nexpected %s", seed, name, actual[name], expected[name])
				}
			}
		}
	}
}

func TestUnpackEqualsReadingEachBit(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		width, bit, out := uint(1+r.IntN(MaxPackedWidth+1)), uint(r.IntN(8)), make([]int64, r.IntN(300))
		if width > MaxPackedWidth {
			width, bit = 64, 0
		}
		data := make([]byte, (bit+uint(len(out))*width+7)/8)
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		base, scale := r.Uint64(), []uint64{1, 1, 1000, r.Uint64()}[r.IntN(4)]
		Unpack(out, data, bit, width, base, scale)
		for i, actual := range out {
			var value uint64
			for j := range width {
				at := bit + uint(i)*width + j
				value |= uint64(data[at/8]>>(at%8)&1) << j
			}
			if expected := int64(base + scale*value); actual != expected {
				t.Fatalf("width %d, bit %d, scale %d: value %d is %d, expected %d", width, bit, scale, i, actual, expected)
			}
		}
	}
}

func TestSumSplitIsExact(t *testing.T) {
	r, acceptedCount := rand.New(rand.NewPCG(3, 3)), 0
	for range 2000 {
		values, expected, exponent, spread := make([]float64, 1+r.IntN(130)), new(big.Float).SetPrec(4000), r.IntN(2100)-1100, 1+r.IntN(55)
		for i := range values {
			values[i] = math.Ldexp((2-r.Float64()/16)*float64(min(r.IntN(30)-1, 1)), exponent-spread*r.IntN(2))
			expected.Add(expected, big.NewFloat(values[i]))
		}
		if rounder, ok := FindRounder(values); ok {
			acceptedCount++
			high, low := SumSplit(values, rounder)
			if actual := new(big.Float).SetPrec(4000).Add(big.NewFloat(high), big.NewFloat(low)); actual.Cmp(expected) != 0 {
				t.Fatalf("the sum of %v is %v, expected %v", values, actual, expected)
			}
		}
	}
	if acceptedCount < 1000 {
		t.Errorf("FindRounder accepted only %d inputs", acceptedCount)
	}
}
