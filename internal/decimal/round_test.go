package decimal

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

func computePowerOfTen(n int) *big.Rat {
	r, _ := new(big.Rat).SetString("1e" + strconv.Itoa(n))
	return r
}

func TestRoundFloatsRoundsShortestRepresentation(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		scale := r.IntN(30) - 5
		// Rounding errors are most likely at ties, at round numbers and at their neighbours.
		f, _ := strconv.ParseFloat(strconv.FormatInt(r.Int64N(1<<r.IntN(58))*5, 10)+"e"+strconv.Itoa(-scale-1), 64)
		f = []float64{f, -f, math.Nextafter(f, 0), math.Nextafter(f, 1e300), f * r.Float64()}[r.IntN(5)]
		formatted, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
		unscaled := formatted.Mul(formatted, computePowerOfTen(scale)).FloatString(0) // it rounds halves away from zero
		expected, _ := strconv.ParseFloat(unscaled+"e"+strconv.Itoa(-scale), 64)
		actual := []float64{f}
		if RoundFloats(actual, actual, scale); actual[0] != expected {
			t.Fatalf("%v rounded to scale %d is %v, expected %v", f, scale, actual, expected)
		}
		if scale < 0 {
			continue
		}
		exact, _ := new(big.Int).SetString(unscaled, 10)
		if actual, ok := FromFloat(f, scale); !ok || actual.Big().Cmp(exact) != 0 {
			t.Fatalf("FromFloat(%v, %d) = %v, expected %v", f, scale, actual.Big(), unscaled)
		}
	}
}

func TestDropMatchesBigInt(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		a, ok := FromInt(r.Int64() >> r.IntN(64)).Mul(FromInt(-int64(r.Uint64()) >> r.IntN(64)))
		if !ok {
			continue
		}
		scale := r.IntN(MaxDigits + 5)
		unit := computePowerOfTen(scale).Num()
		floor, remainder := new(big.Int).DivMod(a.Big(), unit, new(big.Int))
		half, _ := new(big.Int).SetString(new(big.Rat).SetFrac(a.Big(), unit).FloatString(0), 10)
		for mode, expected := range map[Rounding]*big.Int{
			HalfAway: half, TowardZero: new(big.Int).Quo(a.Big(), unit), Floor: floor, Ceil: new(big.Int).Add(floor, big.NewInt(int64(remainder.Sign()))),
		} {
			if actual := a.Drop(scale, mode).Big(); actual.Cmp(expected) != 0 {
				t.Fatalf("%v.Drop(%d, %d) = %v, expected %v", a.Big(), scale, mode, actual, expected)
			}
		}
	}
}

func TestScanPreservesScale(t *testing.T) {
	for s, expected := range map[string]string{"0.20": "0.20", "-.5": "-0.5", "1.5e3": "1500", "25E-3": "0.025", "1e38": "", "1e-39": "", "1e": "", ".": ""} {
		actual := ""
		if a, scale, ok := Scan(s); ok {
			actual = string(a.Append(nil, scale))
		}
		if actual != expected {
			t.Errorf("Scan(%q) = %q, expected %q", s, actual, expected)
		}
	}
}
