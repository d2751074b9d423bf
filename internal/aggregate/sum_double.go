package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"

	"edk/internal/column"
	"edk/internal/kernel"
)

// doubleSums sums doubles exactly. The sum of group g is doubleDoubles[g] plus residuals[g]. A doubleDouble
// represents any sum whose significant bits span less than about 100 bits, so few groups have a residual.
type doubleSums struct {
	doubleDoubles []doubleDouble
	residuals     []*residual // extends only to the last group that has needed one
	residualCount int64       // non-nil residuals
	scratch       dyadic
	splitSums     []doubleDouble // scratch space of tryAddSplit
}

// A residual is the part of a sum that a doubleDouble cannot represent.
type residual struct {
	dyadic

	bound float64 // upper bound on the dyadic's magnitude, up to rounding error
	// Counts of NaNs and infinities, so that they can be retracted.
	nonFiniteCounts [3]int64
}

const (
	nanIndex = iota
	positiveInfinityIndex
	negativeInfinityIndex

	residualBytes = 128 // estimate

	prefetchThreshold = 1 << 14
)

func (t *doubleSums) grow(n int) { t.doubleDoubles = growSlice(t.doubleDoubles, n, doubleDouble{}) }
func (t *doubleSums) size() int64 {
	return sliceBytes(t.doubleDoubles) + sliceBytes(t.residuals) + t.residualCount*residualBytes
}
func (t *doubleSums) reset() {
	t.doubleDoubles[0], t.residuals, t.residualCount = doubleDouble{}, t.residuals[:0], 0
}

func (t *doubleSums) add(groups []int32, v *column.Vector, from int, sign int64) {
	if from == 0 && sign > 0 && len(groups) == v.Len && t.tryAddSplit(groups, v) {
		return
	}
	doubleDoubles, nulls, factor := t.doubleDoubles, v.Nulls, float64(sign)
	for i, x := range v.Doubles[from:][:len(groups)] {
		if i%blockRows == 0 && len(doubleDoubles) > prefetchThreshold {
			t.prefetch(groups[i:], 1)
		}
		if nulls.Has(from + i) {
			continue
		}
		p := &doubleDoubles[groups[i]]
		if sum, exact := p.add(x * factor); exact {
			*p = sum
		} else {
			t.addSlowPath(int(groups[i]), x, sign)
		}
	}
}

// tryAddSplit adds v if it has many rows for each group, and magnitudes so close that each value splits into
// two parts whose plain sums are exact. That takes a third of the operations of doubleDouble.add.
func (t *doubleSums) tryAddSplit(groups []int32, v *column.Vector) bool {
	const minRowsPerGroup = 8
	if len(groups) < minRowsPerGroup*len(t.doubleDoubles) {
		return false
	}
	values := column.FillNulls(v.Doubles, v.Nulls, 0)[:len(groups)]
	rounder, ok := kernel.FindRounder(values)
	if !ok {
		return false
	}
	sums := growSlice(t.splitSums[:0], len(t.doubleDoubles), doubleDouble{})
	if t.splitSums = sums; len(sums) == 1 {
		sums[0].hi, sums[0].lo = kernel.SumSplit(values, rounder)
	} else {
		for i, g := range groups {
			sum, high := &sums[g], values[i]+rounder-rounder
			sum.hi += high
			sum.lo += values[i] - high
		}
	}
	for g, sum := range sums {
		t.addDoubleDouble(g, sum)
	}
	return true
}

func (t *doubleSums) addDoubleDouble(g int, p doubleDouble) {
	for _, x := range [...]float64{p.hi, p.lo} {
		if sum, exact := t.doubleDoubles[g].add(x); exact {
			t.doubleDoubles[g] = sum
		} else {
			t.addSlowPath(g, x, 1)
		}
	}
}

// prefetch loads into the CPU cache the sums of the next blockRows rows; each group has width consecutive
// sums. Cache misses overlap in this short loop, unlike in the addition loop.
//
//go:noinline
func (t *doubleSums) prefetch(groups []int32, width int) (unused uint64) { //nolint:unparam // the result keeps the reads from being optimised away
	doubleDoubles := t.doubleDoubles
	for _, g := range groups[:min(blockRows, len(groups))] {
		unused += math.Float64bits(doubleDoubles[width*int(g)].hi) + math.Float64bits(doubleDoubles[width*int(g)+width-1].lo)
	}
	return unused
}

func (t *doubleSums) addAll(groups []int32, v *column.Vector) { t.add(groups, v, 0, 1) }

func (*doubleSums) slide(v *column.Vector, spans []Span) *column.Vector {
	sums, values, nulls := make([]float64, len(spans)), v.Doubles, v.Nulls
	p, exact, current := doubleDouble{}, true, Span{}
	for i, span := range spans {
		if span.From >= current.To {
			p, current = doubleDouble{}, Span{span.From, span.From}
		}
		for ; current.From < span.From && exact; current.From++ {
			if !nulls.Has(int(current.From)) {
				p, exact = p.add(-values[current.From])
			}
		}
		for ; current.To < span.To && exact; current.To++ {
			if !nulls.Has(int(current.To)) {
				p, exact = p.add(values[current.To])
			}
		}
		if sums[i] = p.hi + p.lo; !exact || !isFinite(sums[i]) {
			return nil
		}
	}
	return column.OfDoubles(sums...)
}

func (t *doubleSums) addSlowPath(g int, x float64, sign int64) {
	r := t.getOrCreateResidual(g)
	switch {
	case math.IsNaN(x):
		r.nonFiniteCounts[nanIndex] += sign
	case math.IsInf(x, 1):
		r.nonFiniteCounts[positiveInfinityIndex] += sign
	case math.IsInf(x, -1):
		r.nonFiniteCounts[negativeInfinityIndex] += sign
	default:
		x *= float64(sign)
		high := twoSum(t.doubleDoubles[g].hi, x)
		if low := twoSum(t.doubleDoubles[g].lo, high.lo); isFinite(low.lo) {
			t.doubleDoubles[g], x = doubleDouble{high.hi, low.hi}, low.lo
		}
		r.add(t.scratch.set(x))
		r.bound += math.Abs(x)
	}
}

// addExact adds x to group g, using x as scratch space.
func (t *doubleSums) addExact(g int, x *dyadic) {
	t.addResidual(g, &residual{dyadic: *x, bound: math.Inf(1)})
}

// addResidual adds x to group g, using x as scratch space.
func (t *doubleSums) addResidual(g int, x *residual) {
	r := t.getOrCreateResidual(g)
	r.add(&x.dyadic)
	r.bound += x.bound
	for i, count := range x.nonFiniteCounts {
		r.nonFiniteCounts[i] += count
	}
}

func (t *doubleSums) merge(other exactSums, groups []int32) {
	source := other.(*doubleSums)
	source.grow(len(groups))
	for i, g := range groups {
		t.addDoubleDouble(int(g), source.doubleDoubles[i])
		if !source.hasNoResidual(i) {
			t.addResidual(int(g), source.residuals[i])
		}
	}
}

// hasNoResidual reports whether doubleDoubles[g] is the entire sum.
func (t *doubleSums) hasNoResidual(g int) bool { return g >= len(t.residuals) || t.residuals[g] == nil }

func (t *doubleSums) getOrCreateResidual(g int) *residual {
	if t.hasNoResidual(g) {
		t.residuals = growSlice(t.residuals, g+1, nil)
		t.residuals[g] = &residual{}
		t.residualCount++
	}
	return t.residuals[g]
}

// getNonFinite returns the NaN or infinity that is the sum of group g, or 0 if all its values are finite.
func (t *doubleSums) getNonFinite(g int) float64 {
	if t.hasNoResidual(g) {
		return 0
	}
	switch s := &t.residuals[g].nonFiniteCounts; {
	case s[nanIndex] != 0 || s[positiveInfinityIndex] != 0 && s[negativeInfinityIndex] != 0:
		return math.NaN()
	case s[positiveInfinityIndex] != 0:
		return math.Inf(1)
	case s[negativeInfinityIndex] != 0:
		return math.Inf(-1)
	default:
		return 0
	}
}

// getExactSum returns a copy of the sum of group g's finite values.
func (t *doubleSums) getExactSum(g int) *dyadic {
	sum := &dyadic{}
	if !t.hasNoResidual(g) {
		sum.mantissa.Set(&t.residuals[g].mantissa)
		sum.exp = t.residuals[g].exp
	}
	sum.add(t.scratch.set(t.doubleDoubles[g].hi))
	sum.add(t.scratch.set(t.doubleDoubles[g].lo))
	return sum
}

// normalize converts group g to the canonical form of its sum: hi is the nearest double, lo is the double
// nearest to the remainder, and the residual has an odd mantissa. A sum that overflows a double is entirely
// residual. It returns the rounded sum.
func (t *doubleSums) normalize(g int) float64 {
	if p := twoSum(t.doubleDoubles[g].hi, t.doubleDoubles[g].lo); t.hasNoResidual(g) && isFinite(p.lo) {
		t.doubleDoubles[g] = p
		return p.hi
	}
	r, p := t.getOrCreateResidual(g), doubleDouble{}
	r.dyadic = *t.getExactSum(g)
	rounded := r.toFloat()
	if isFinite(rounded) {
		p.hi = rounded
		r.add(t.scratch.set(-p.hi))
		p.lo = r.toFloat()
		r.add(t.scratch.set(-p.lo))
	}
	t.doubleDoubles[g], r.bound = p, math.Abs(r.toFloat())
	zeros := r.mantissa.TrailingZeroBits()
	r.mantissa.Rsh(&r.mantissa, zeros)
	r.exp += int(zeros)
	if r.mantissa.Sign() == 0 {
		r.exp = 0
		if r.nonFiniteCounts == [3]int64{} {
			t.residuals[g] = nil
			t.residualCount--
		}
	}
	return rounded
}

// roundSum returns the double nearest to group g's sum.
func (t *doubleSums) roundSum(g int) float64 {
	p := t.doubleDoubles[g]
	if t.hasNoResidual(g) {
		return p.hi + p.lo
	}
	if s := t.getNonFinite(g); s != 0 {
		return s
	}
	if p = twoSum(p.hi, p.lo); p.roundsToHi(t.residuals[g].bound) {
		return p.hi
	}
	return t.normalize(g)
}

func (t *doubleSums) appendSum(out *column.Vector, g int) bool {
	out.AppendDouble(t.roundSum(g))
	return true
}

// appendMean appends sum(x) / count(x), or the exact mean rounded if only the sum overflows.
func (t *doubleSums) appendMean(out *column.Vector, g int, count int64) {
	if sum := t.roundSum(g); isFinite(sum) || t.getNonFinite(g) != 0 {
		out.AppendDouble(sum / float64(count))
	} else {
		out.AppendDouble(t.getExactSum(g).divide(big.NewInt(count)))
	}
}

// save returns hi, lo and the residual. A residual is null, or five varints (the three non-finite counts, the
// exponent and the sign) followed by the big-endian mantissa.
func (t *doubleSums) save(n int) []*column.Vector {
	hi, lo, residuals := make([]float64, n), make([]float64, n), column.New(column.Bytes.Type(), n)
	for g := range n {
		t.normalize(g)
		hi[g], lo[g] = t.doubleDoubles[g].hi, t.doubleDoubles[g].lo
		if t.hasNoResidual(g) {
			residuals.AppendNull()
			continue
		}
		r := t.residuals[g]
		for _, x := range append(r.nonFiniteCounts[:], int64(r.exp), int64(r.mantissa.Sign())) {
			residuals.Bytes = binary.AppendVarint(residuals.Bytes, x)
		}
		residuals.AppendText(r.mantissa.Bytes())
	}
	return []*column.Vector{column.OfDoubles(hi...), column.OfDoubles(lo...), residuals}
}

func (t *doubleSums) restore(groups []int32, state []*column.Vector) {
	t.add(groups, state[0], 0, 1)
	t.add(groups, state[1], 0, 1)
	for i, g := range groups {
		if state[2].IsNull(i) {
			continue
		}
		b, saved := state[2].Text(i), residual{bound: math.Inf(1)}
		next := func() int64 {
			x, size := binary.Varint(b)
			b = b[size:]
			return x
		}
		for s := range saved.nonFiniteCounts {
			saved.nonFiniteCounts[s] = next()
		}
		saved.exp = int(next())
		sign := big.NewInt(next())
		saved.mantissa.Mul(saved.mantissa.SetBytes(b), sign)
		t.addResidual(int(g), &saved)
	}
}
