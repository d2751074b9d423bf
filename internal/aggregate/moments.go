package aggregate

import (
	"math"
	"math/big"

	"edk/internal/column"
	"edk/internal/decimal"
)

// maxExactPowerOfTen is the exponent of the largest power of ten that a double represents exactly.
const maxExactPowerOfTen = 22

// moments locates the exact sums of x, y and x*y over a group's rows. A product is two doubles, whose sums are
// at product and product+1. Decimals are summed unscaled.
type moments struct {
	sums           *doubleSums
	x, y, product  int
	xScale, yScale int
	count          int64
}

// canSquareExactly reports whether x is nonzero and x*x is far from overflow and underflow.
func canSquareExactly(x float64) bool { return math.Float64bits(x)<<1>>53-(1023-300) < 600 }

// getFactor returns the unscaled number v[i] as a double, and whether twoProduct can multiply that exactly.
func getFactor(v *column.Vector, i int) (float64, bool) {
	if v.Type.Kind == column.Double {
		return v.Doubles[i], canSquareExactly(v.Doubles[i]) || v.Doubles[i] == 0
	}
	n, ok := getUnscaled(v, i).Int64()
	return float64(n), ok && -maxExactInt < n && n < maxExactInt
}

// getExactFactor returns the unscaled number v[i], or nil if it is not finite.
func getExactFactor(v *column.Vector, i int) *dyadic {
	switch {
	case v.Type.Kind != column.Double:
		return &dyadic{mantissa: *getUnscaled(v, i).Big()}
	case isFinite(v.Doubles[i]):
		return new(dyadic).set(v.Doubles[i])
	default:
		return nil
	}
}

func getUnscaled(v *column.Vector, i int) decimal.Int {
	if v.Type.Kind == column.Decimal {
		return v.Decimals[i]
	}
	return decimal.FromInt(v.Ints[i])
}

// addTerms adds terms[i] to sum first+i.
func (t *doubleSums) addTerms(first int, terms []float64) {
	sums := t.doubleDoubles[first:][:len(terms)]
	for i, x := range terms {
		if sum, exact := sums[i].add(x); exact {
			sums[i] = sum
		} else {
			t.addSlowPath(first+i, x, 1)
		}
	}
}

// mergeAdjacent is merge for sums of which each group has width consecutive ones.
func (t *doubleSums) mergeAdjacent(other *doubleSums, groups []int32, n, width int) {
	indexes := make([]int32, 0, width*len(groups))
	for _, g := range groups {
		for offset := range width {
			indexes = append(indexes, g*int32(width)+int32(offset))
		}
	}
	t.grow(width * n)
	t.merge(other, indexes)
}

// estimateSums returns the three sums, the magnitude that bounds the error of product, and whether
// doubleDouble arithmetic can use them without underflow.
func (m *moments) estimateSums() (x, y, product doubleDouble, magnitude float64, ok bool) {
	t := m.sums
	if t.residualCount > 0 && (!t.hasNoResidual(m.x) || !t.hasNoResidual(m.y) || !t.hasNoResidual(m.product) || !t.hasNoResidual(m.product+1)) {
		return x, y, product, 0, false
	}
	x, y = t.doubleDoubles[m.x].normalize(), t.doubleDoubles[m.y].normalize()
	hi, lo := t.doubleDoubles[m.product].normalize(), t.doubleDoubles[m.product+1].normalize()
	magnitude = math.Abs(hi.hi) + math.Abs(lo.hi)
	ok = !isBelow(x.hi, 0x1p-400) && !isBelow(y.hi, 0x1p-400) && !isBelow(magnitude, 0x1p-700) && max(m.xScale, m.yScale) <= maxExactPowerOfTen
	return x, y, hi.addApproximate(lo), magnitude, ok
}

func isBelow(x, limit float64) bool { return math.Abs(x) < limit && x != 0 }

func (m *moments) getExactProductSum() *dyadic {
	sum := m.sums.getExactSum(m.product)
	sum.add(m.sums.getExactSum(m.product + 1))
	return sum
}

func (m *moments) hasNonFinite() bool {
	return m.sums.getNonFinite(m.x) != 0 || m.sums.getNonFinite(m.y) != 0
}

// computeExactComoment returns count * sum(x*y) - sum(x) * sum(y).
func (m *moments) computeExactComoment() *dyadic {
	comoment, cross := m.getExactProductSum(), m.sums.getExactSum(m.x).multiply(m.sums.getExactSum(m.y))
	comoment.mantissa.Mul(&comoment.mantissa, big.NewInt(m.count))
	cross.mantissa.Neg(&cross.mantissa)
	comoment.add(cross)
	return comoment
}

// computeCovariance returns the double nearest to the sample covariance. count must be 2 or more.
func (m *moments) computeCovariance() float64 {
	if x, y, product, magnitude, ok := m.estimateSums(); ok {
		n, cross := float64(m.count), x.multiply(-y.hi)
		cross.lo -= x.hi * y.lo
		covariance := product.multiply(n).addApproximate(cross)
		divisor := n * (n - 1)
		if divisor < maxExactInt {
			covariance = covariance.divide(divisor)
		} else {
			covariance = covariance.divide(n).divide(n - 1)
		}
		if m.xScale+m.yScale > 0 {
			covariance = covariance.divide(math.Pow10(m.xScale)).divide(math.Pow10(m.yScale))
			divisor *= math.Pow10(m.xScale + m.yScale)
		}
		if covariance.roundsToHi((n*magnitude + math.Abs(cross.hi)) * 0x1p-97 / divisor) {
			return covariance.hi + 0 // never -0
		}
	}
	if m.hasNonFinite() {
		return math.NaN()
	}
	comoment := m.computeExactComoment()
	if comoment.mantissa.Sign() == 0 {
		return 0
	}
	divisor := big.NewInt(m.count)
	divisor.Mul(divisor, big.NewInt(m.count-1))
	return comoment.divide(divisor.Mul(divisor, pow10(m.xScale+m.yScale)))
}

// computeWeightedMean returns the double nearest to sum(x*y) / sum(y), and false if sum(y) is zero.
func (m *moments) computeWeightedMean() (float64, bool) {
	if _, weight, product, magnitude, ok := m.estimateSums(); ok {
		if weight.hi == 0 {
			return 0, false
		}
		mean, unit := product.divide(weight.hi), math.Pow10(m.xScale)
		mean.lo -= mean.hi * (weight.lo / weight.hi)
		mean = mean.normalize().divide(unit)
		if mean.roundsToHi(magnitude*0x1p-97/math.Abs(weight.hi*unit)) && (canSquareExactly(mean.hi) || magnitude == 0) {
			return mean.hi + 0, true
		}
	}
	if m.hasNonFinite() {
		return math.NaN(), true
	}
	weight, product := m.sums.getExactSum(m.y), m.getExactProductSum()
	if weight.mantissa.Sign() == 0 {
		return 0, false
	}
	product.exp -= weight.exp
	return product.divide(weight.mantissa.Mul(&weight.mantissa, pow10(m.xScale))), true
}
