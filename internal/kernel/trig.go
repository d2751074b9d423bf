package kernel

import "math"

// Sin sets out[i] to math.Sin(a[i]).
func Sin(out, a []float64) { computeSinCos(out, a, 0, 1<<63, math.Sin) }

// Cos sets out[i] to math.Cos(a[i]).
func Cos(out, a []float64) { computeSinCos(out, a, 2, 0, math.Cos) }

// computeSinCos evaluates the Cephes polynomials of math.Sin and math.Cos, with bit-identical results, but selects
// the octant without branches, which real data mispredicts. phase is the function's lead over the sine, in
// octants. signMask is the sign bit for an odd function, and 0 for an even one. fallback handles large angles.
func computeSinCos(out, angles []float64, phase int64, signMask uint64, fallback func(float64) float64) {
	out = out[:len(angles)]
	for i := computeSinCosAVX2(out, angles, &sinCosConstants, phase, signMask); i < len(angles); i++ {
		angle := angles[i]
		if x := math.Abs(angle); x < maxAngle {
			octant := (int64(x*(4/math.Pi)) + 1) &^ 1
			y := float64(octant)
			z := ((x - y*pi4A) - y*pi4B) - y*pi4C
			zz := z * z
			octant += phase
			c := (*[6]float64)(sinCosConstants[6*(octant>>1&1):])
			series := (((((c[0]*zz)+c[1])*zz+c[2])*zz+c[3])*zz+c[4])*zz + c[5]
			candidates := [2]float64{z + z*zz*series, 1.0 - 0.5*zz + zz*zz*series}
			out[i] = math.Float64frombits(math.Float64bits(candidates[octant>>1&1]) ^ uint64(octant>>2)<<63 ^ math.Float64bits(angle)&signMask)
		} else {
			out[i] = fallback(angle)
		}
	}
}

const (
	maxAngle = 1 << 29 // larger angles need more of π/4 than these three parts
	pi4A     = 7.85398125648498535156e-1
	pi4B     = 3.77489470793079817668e-8
	pi4C     = 2.69515142907905952645e-15
)

// sinCosConstants has the coefficients of the sine, those of the cosine, and the other constants that the assembly reads.
var sinCosConstants = [17]float64{
	1.58962301576546568060e-10, -2.50507477628578072866e-8, 2.75573136213857245213e-6, -1.98412698295895385996e-4, 8.33333333332211858878e-3, -1.66666666666666307295e-1,
	-1.13585365213876817300e-11, 2.08757008419747316778e-9, -2.75573141792967388112e-7, 2.48015872888517045348e-5, -1.38888888888730564116e-3, 4.16666666666665929218e-2,
	maxAngle, 4 / math.Pi, pi4A, pi4B, pi4C,
}

// Atan2 is math.Atan2 without a branch on the sign of y.
func Atan2(y, x float64) float64 {
	if slope := math.Abs(y / x); x > 0 && slope <= math.MaxFloat64 {
		return math.Copysign(math.Atan(slope), y)
	}
	return math.Atan2(y, x)
}
