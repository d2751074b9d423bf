package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestTrigAgreesWithMath(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	angles := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1 << 29, 1<<29 - 1, 5e-324}
	for i := range 30_000 {
		angles = append(angles, math.Ldexp(r.NormFloat64(), r.IntN(80)-40), float64(i)*math.Pi/4, math.Float64frombits(r.Uint64()))
	}
	sin, cos := make([]float64, len(angles)), make([]float64, len(angles))
	Sin(sin, angles)
	Cos(cos, angles)
	for i, x := range angles {
		if math.Float64bits(sin[i]) != math.Float64bits(math.Sin(x)) || math.Float64bits(cos[i]) != math.Float64bits(math.Cos(x)) {
			t.Fatalf("%v gives %v and %v", x, sin[i], cos[i])
		}
		for _, y := range append(angles[:7:7], angles[r.IntN(len(angles))]) {
			if math.Float64bits(Atan2(y, x)) != math.Float64bits(math.Atan2(y, x)) {
				t.Fatalf("atan2(%v, %v) is not %v", y, x, Atan2(y, x))
			}
		}
	}
}

func TestIntOverflowAgreesWithBigInt(t *testing.T) {
	values := []int64{0, 1, -1, 2, 1 << 31, 1 << 32, -1 << 31, -1 << 32, math.MaxInt64, math.MinInt64, math.MinInt64 + 1}
	for name, c := range map[string]struct {
		compute   func(out, a, b []int64) bool
		reference func(z, a, b *big.Int) *big.Int
	}{"+": {AddInts[int64], (*big.Int).Add}, "-": {SubtractInts[int64], (*big.Int).Sub}, "*": {MultiplyInts, (*big.Int).Mul}} {
		for _, a := range values {
			for _, b := range values {
				out, expected := make([]int64, 2), c.reference(new(big.Int), big.NewInt(a), big.NewInt(b))
				if overflow := c.compute(out, []int64{a, 1}, []int64{b, 1}); overflow == expected.IsInt64() || !overflow && out[0] != expected.Int64() {
					t.Errorf("%d %s %d: got %d and overflow %t, expected %s", a, name, b, out[0], overflow, expected)
				}
			}
		}
	}
}

func BenchmarkSin(b *testing.B) {
	r, angles, out := rand.New(rand.NewPCG(1, 1)), make([]float64, 1<<16), make([]float64, 1<<16)
	for i := range angles {
		angles[i] = r.NormFloat64() * 100
	}
	b.Run("kernel", func(b *testing.B) {
		for b.Loop() {
			Sin(out, angles)
		}
	})
	b.Run("math", func(b *testing.B) {
		for b.Loop() {
			for i, x := range angles {
				out[i] = math.Sin(x)
			}
		}
	})
}
