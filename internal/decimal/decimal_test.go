package decimal_test

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"edk/internal/decimal"
)

func TestArithmeticMatchesBigInt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(decimal.MaxDigits), nil)
	generateDecimal := func() decimal.Int {
		n := decimal.Int{Lo: r.Uint64(), Hi: int64(r.Uint64())}.Big()
		d, _ := decimal.FromBig(n.Rem(n.Rsh(n, uint(r.IntN(3)*r.IntN(64))), limit))
		return d
	}
	assertResult := func(op string, actual decimal.Int, fits bool, expected *big.Int) {
		if fits != (expected.CmpAbs(limit) < 0) || fits && actual.Big().Cmp(expected) != 0 {
			t.Fatalf("%s: got %v (fits: %v), expected %v", op, actual.Big(), fits, expected)
		}
	}
	for range 20_000 {
		a, b, scale := generateDecimal(), generateDecimal(), r.IntN(decimal.MaxDigits+1)
		sum, fits := a.Add(b)
		assertResult("add", sum, fits, new(big.Int).Add(a.Big(), b.Big()))
		product, fits := a.Mul(b)
		assertResult("multiply", product, fits, new(big.Int).Mul(a.Big(), b.Big()))
		if actual, expected := string(a.Append(nil, scale)), a.Rat(scale).FloatString(scale); actual != expected {
			t.Fatalf("Append returned %s, expected %s", actual, expected)
		}
		if expected, _ := a.Rat(scale).Float64(); a.Float(scale) != expected || a.Cmp(b) != a.Big().Cmp(b.Big()) {
			t.Fatalf("Float or Cmp of %v at scale %d differs from math/big", a.Big(), scale)
		}
	}
}
