package decimal_test

import (
	"math"
	"testing"

	"edk/internal/decimal"
)

func TestLoopsAgreeWithScalarOperations(t *testing.T) {
	var values []decimal.Int
	for _, hi := range []int64{0, 1, 1<<61 - 1, 1 << 61, 1 << 62} {
		for _, lo := range []uint64{0, 1, 12345, math.MaxInt64, 1 << 63, math.MaxUint64} {
			values = append(values, decimal.Int{Lo: lo, Hi: hi}, decimal.Int{Lo: lo, Hi: hi}.Neg())
		}
	}
	for _, a := range values {
		for _, b := range values {
			x, y, out, less := []decimal.Int{a}, []decimal.Int{b}, make([]decimal.Int, 1), make([]int64, 2)
			check := func(name string, isComputed bool, compute func(decimal.Int) (decimal.Int, bool), operand decimal.Int) {
				if expected, fits := compute(operand); isComputed && (!fits || out[0] != expected) || !isComputed && a.Lo < 1<<63 && b.Lo < 1<<63 && a.Hi|b.Hi == 0 {
					t.Errorf("%s(%v, %v) is %v, %t; expected %v, %t", name, a, b, out[0], isComputed, expected, fits)
				}
			}
			check("AddAll", decimal.AddAll(out, x, y), a.Add, b)
			check("SubtractAll", decimal.SubtractAll(out, x, y), a.Add, b.Neg())
			check("MultiplyAll", decimal.MultiplyAll(out, x, y), a.Mul, b)
			decimal.LessAll(less[:1], x, y, false)
			decimal.LessAll(less[1:], x, y, true)
			if less[0] == 1 != (a.Cmp(b) < 0) || less[1] == 1 != (a.Cmp(b) <= 0) {
				t.Errorf("LessAll(%v, %v) is %v", a, b, less)
			}
		}
	}
}
