package aggregate

import (
	"math"

	"edk/internal/column"
)

// A pairAccumulator keeps exact sums of two numbers and of their products, over the rows that have both.
type pairAccumulator struct {
	xScale, yScale int
	width          int // the sums for each group
	finalize       func(p *pairAccumulator, g int) (result float64, isDefined bool)
	counter        countAccumulator
	groupSums      doubleSums
}

// Offsets of a group's sums. Each product takes two. Only corr has the squares.
const (
	xOffset       = 0
	yOffset       = 1
	xyOffset      = 2
	xxOffset      = 4
	yyOffset      = 6
	pairWidth     = 4
	pairFullWidth = 8
)

func bindPair(width int, finalize func(*pairAccumulator, int) (float64, bool)) func([]Arg) (*Function, error) {
	return func(args []Arg) (*Function, error) {
		return &Function{column.Double.Type(), func() Accumulator {
			return &pairAccumulator{xScale: args[0].Type.Scale, yScale: args[1].Type.Scale, width: width, finalize: finalize}
		}}, nil
	}
}

func (p *pairAccumulator) Size() int64 { return p.counter.Size() + p.groupSums.size() }

func (p *pairAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	p.groupSums.grow(p.width * n)
	counts, nulls := p.counter.grow(n), args[0].Nulls.Or(args[1].Nulls)
	xs, ys := getFactors(args[0]), getFactors(args[1])
	var terms [pairFullWidth]float64
	for i, g := range groups {
		if i%blockRows == 0 && len(p.groupSums.doubleDoubles) > prefetchThreshold {
			p.groupSums.prefetch(groups[i:], p.width)
		}
		if nulls.Has(i) {
			continue
		}
		counts[g]++
		x, y := xs[i], ys[i]
		if !canSquareExactly(x) && x != 0 || !canSquareExactly(y) && y != 0 {
			p.addExact(p.width*int(g), getExactFactor(args[0], i), getExactFactor(args[1], i))
			continue
		}
		xy := twoProduct(x, y)
		terms[xOffset], terms[yOffset], terms[xyOffset], terms[xyOffset+1] = x, y, xy.hi, xy.lo
		if p.width == pairFullWidth {
			xx, yy := twoProduct(x, x), twoProduct(y, y)
			terms[xxOffset], terms[xxOffset+1], terms[yyOffset], terms[yyOffset+1] = xx.hi, xx.lo, yy.hi, yy.lo
		}
		p.groupSums.addTerms(p.width*int(g), terms[:p.width])
	}
}

// getFactors returns v's unscaled values, with NaN for one that a double cannot represent.
func getFactors(v *column.Vector) []float64 {
	if v.Type.Kind == column.Double {
		return v.Doubles
	}
	factors := make([]float64, v.Len)
	for i := range factors {
		var isExact bool
		if factors[i], isExact = getFactor(v, i); !isExact {
			factors[i] = math.NaN()
		}
	}
	return factors
}

// addExact adds a row to the sums that start at first. A nil operand is not finite.
func (p *pairAccumulator) addExact(first int, x, y *dyadic) {
	if x == nil || y == nil {
		p.groupSums.addSlowPath(first+xOffset, math.NaN(), 1)
		return
	}
	p.groupSums.addExact(first+xyOffset, x.multiply(y))
	if p.width == pairFullWidth {
		p.groupSums.addExact(first+xxOffset, x.multiply(x))
		p.groupSums.addExact(first+yyOffset, y.multiply(y))
	}
	p.groupSums.addExact(first+xOffset, x)
	p.groupSums.addExact(first+yOffset, y)
}

func (p *pairAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*pairAccumulator)
	p.counter.Merge(&source.counter, groups, n)
	p.groupSums.mergeAdjacent(&source.groupSums, groups, n, p.width)
}

func (p *pairAccumulator) Result(n int) (*column.Vector, error) {
	p.groupSums.grow(p.width * n)
	p.counter.grow(n)
	out := column.New(column.Double.Type(), n)
	for g := range n {
		if result, isDefined := p.finalize(p, g); isDefined {
			out.AppendDouble(result)
		} else {
			out.AppendNull()
		}
	}
	return out, nil
}

func (p *pairAccumulator) getMoments(g int) moments {
	first := p.width * g
	return moments{&p.groupSums, first + xOffset, first + yOffset, first + xyOffset, p.xScale, p.yScale, p.counter.counts[g]}
}

func (p *pairAccumulator) computeWeightedMean(g int) (float64, bool) {
	m := p.getMoments(g)
	return m.computeWeightedMean()
}

func (p *pairAccumulator) computeCovariance(g int) (float64, bool) {
	m := p.getMoments(g)
	if m.count < 2 {
		return 0, false
	}
	return m.computeCovariance(), true
}

func (p *pairAccumulator) computeCorrelation(g int) (float64, bool) {
	xy := p.getMoments(g)
	if xy.count < 2 || xy.hasNonFinite() {
		return math.NaN(), xy.count >= 2
	}
	xy.xScale, xy.yScale = 0, 0 // they cancel
	xx, yy := xy, xy
	xx.y, xx.product = xy.x, p.width*g+xxOffset
	yy.x, yy.product = xy.y, p.width*g+yyOffset
	if xVariance, yVariance := xx.computeCovariance(), yy.computeCovariance(); canSquareExactly(xVariance) && canSquareExactly(yVariance) {
		if r := xy.computeCovariance() / math.Sqrt(xVariance*yVariance); math.Abs(r) < 1-0x1p-48 {
			return r, true
		}
	}
	// Exact arithmetic gives exactly 1 or -1 for points on a line, and cannot overflow.
	comoment, divisor := xy.computeExactComoment(), xx.computeExactComoment().multiply(yy.computeExactComoment())
	if divisor.mantissa.Sign() == 0 {
		return 0, false
	}
	square := comoment.multiply(comoment)
	square.exp -= divisor.exp
	return float64(comoment.mantissa.Sign()) * math.Sqrt(square.divide(&divisor.mantissa)), true
}
