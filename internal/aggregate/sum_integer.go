package aggregate

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/kernel"
)

// maxExactInt is the magnitude below which a double represents every integer.
const maxExactInt = 1 << 53

// integerSums sums ints, durations and unscaled decimals. The sum of group g is low[g] + high[g]*2^64, so the
// common case is one 64-bit addition.
type integerSums struct {
	scale int
	low   []int64
	high  []decimal.Int // extends only to the last group that has needed it
	// bound is at least the magnitude of every low. While it is small, additions need no overflow check.
	bound float64
}

func (t *integerSums) grow(n int)  { t.low = growSlice(t.low, n, 0) }
func (t *integerSums) size() int64 { return sliceBytes(t.low) + sliceBytes(t.high) }
func (t *integerSums) reset()      { t.low[0], t.high = 0, t.high[:0] }

func (t *integerSums) add(groups []int32, v *column.Vector, from int, sign int64) {
	if v.Type.Kind == column.Decimal {
		t.addDecimals(groups, v, from, sign)
		return
	}
	low, nulls, values := t.low, v.Nulls, v.Ints[from:][:len(groups)]
	if t.bound += boundSum(values); len(nulls) == 0 && sign > 0 && t.bound < maxUncheckedSum {
		for i, g := range groups {
			low[g] += values[i]
		}
		return
	}
	for i, x := range values {
		if nulls.Has(from + i) {
			continue
		}
		g, signed := groups[i], x*sign
		if sum := low[g] + signed; (low[g]^sum)&(signed^sum) >= 0 && x != math.MinInt64 {
			low[g] = sum
		} else {
			t.addWide(g, decimal.FromInt(x), sign)
		}
	}
}

func (t *integerSums) addDecimals(groups []int32, v *column.Vector, from int, sign int64) {
	low, nulls, isPlain := t.low, v.Nulls, len(v.Nulls) == 0 && sign > 0
	t.bound = math.Inf(1)
	for i, d := range v.Decimals[from:][:len(groups)] {
		g, x := groups[i], int64(d.Lo)
		if sum := low[g] + x; isPlain && d.Hi == x>>63 && (low[g]^sum)&(x^sum) >= 0 {
			low[g] = sum
		} else if !nulls.Has(from + i) {
			t.addWide(g, d, sign)
		}
	}
}

// maxUncheckedSum is half the range of an int64, which leaves room for the rounding of a bound.
const maxUncheckedSum = 1 << 62

// boundSum returns a bound on the magnitude of any sum of some of values.
func boundSum(values []int64) float64 {
	low, high := kernel.FindIntRange(values)
	return max(-float64(low), float64(high), 0) * float64(len(values))
}

// hasSmallInts reports whether v holds ints so small that no partial sum can overflow.
func hasSmallInts(v *column.Vector) bool { return v.Ints != nil && boundSum(v.Ints) < maxUncheckedSum }

func (t *integerSums) addAll(groups []int32, v *column.Vector) {
	if !hasSmallInts(v) {
		t.add(groups, v, 0, 1)
		return
	}
	var sum int64
	for _, x := range v.Ints {
		sum += x
	}
	t.addWide(0, decimal.FromInt(sum), 1)
}

func (*integerSums) slide(v *column.Vector, spans []Span) *column.Vector {
	if !hasSmallInts(v) || v.Type.Kind == column.Null {
		return nil
	}
	sums, values, nulls := make([]int64, len(spans)), v.Ints, v.Nulls
	sum, current := int64(0), Span{}
	for i, span := range spans {
		for ; current.To < span.To; current.To++ {
			sum += values[current.To] * int64(boolToInt(!nulls.Has(int(current.To))))
		}
		for ; current.From < span.From; current.From++ {
			sum -= values[current.From] * int64(boolToInt(!nulls.Has(int(current.From))))
		}
		sums[i] = sum
	}
	return column.OfInts(v.Type.Kind, sums...)
}

func (t *integerSums) addWide(g int32, d decimal.Int, sign int64) {
	if sign < 0 {
		d = d.Neg()
	}
	x := int64(d.Lo)
	t.bound = math.Inf(1)
	sum, carry := t.low[g]+x, d.Hi-x>>63
	if (t.low[g]^sum)&(x^sum) < 0 {
		carry += x>>63 | 1
	}
	t.low[g] = sum
	if carry != 0 {
		t.addHigh(g, decimal.FromInt(carry))
	}
}

func (t *integerSums) addHigh(g int32, d decimal.Int) {
	t.high = growSlice(t.high, int(g)+1, decimal.Int{})
	t.high[g], _ = t.high[g].Add(d) // it would take 2^63 rows to overflow
}

func (t *integerSums) merge(other exactSums, groups []int32) {
	source := other.(*integerSums)
	source.grow(len(groups))
	t.add(groups, column.OfInts(column.Int, source.low...), 0, 1)
	for i := range source.high {
		if !source.fitsInt64(i) {
			t.addHigh(groups[i], source.high[i])
		}
	}
}

// fitsInt64 reports whether low[g] is the entire sum.
func (t *integerSums) fitsInt64(g int) bool { return g >= len(t.high) || t.high[g] == decimal.Int{} }

func (t *integerSums) appendSum(out *column.Vector, g int) bool {
	if out.Type.Kind != column.Decimal {
		out.AppendInt(t.low[g])
		return t.fitsInt64(g)
	}
	sum, fits := decimal.FromInt(t.low[g]), true
	if !t.fitsInt64(g) {
		high, highFits := t.high[g].Int64()
		sum, fits = sum.Add(decimal.Int{Hi: high})
		fits = fits && highFits
	}
	out.AppendDecimal(sum)
	return fits
}

func (t *integerSums) appendMean(out *column.Vector, g int, count int64) {
	sum, divisor := t.low[g], float64(count)*math.Pow10(t.scale)
	switch {
	case t.fitsInt64(g) && out.Type.Kind == column.Duration:
		out.AppendInt(sum/count + sum%count*2/count) // round half away from zero
	case t.fitsInt64(g) && -maxExactInt < sum && sum < maxExactInt && divisor < maxExactInt:
		out.AppendDouble(float64(sum) / divisor)
	default:
		t.appendLargeMean(out, g, big.NewInt(count))
	}
}

func (t *integerSums) appendLargeMean(out *column.Vector, g int, count *big.Int) {
	sum := big.NewInt(t.low[g])
	if !t.fitsInt64(g) {
		sum.Add(sum, new(big.Int).Lsh(t.high[g].Big(), 64))
	}
	if out.Type.Kind == column.Duration {
		truncated, remainder := sum.QuoRem(sum, count, new(big.Int))
		out.AppendInt(truncated.Int64() + remainder.Int64()*2/count.Int64())
	} else {
		out.AppendDouble(divideToFloat(sum, count.Mul(count, pow10(t.scale))))
	}
}

// save returns low, and high as 16 little-endian bytes or null for zero.
func (t *integerSums) save(n int) []*column.Vector {
	high := column.New(column.Bytes.Type(), n)
	for g := range n {
		if t.fitsInt64(g) {
			high.AppendNull()
			continue
		}
		high.Bytes = binary.LittleEndian.AppendUint64(high.Bytes, t.high[g].Lo)
		high.Bytes = binary.LittleEndian.AppendUint64(high.Bytes, uint64(t.high[g].Hi))
		high.EndText()
	}
	return []*column.Vector{column.OfInts(column.Int, slices.Clone(t.low[:n])...), high}
}

func (t *integerSums) restore(groups []int32, state []*column.Vector) {
	t.add(groups, state[0], 0, 1)
	for i, g := range groups {
		if !state[1].IsNull(i) {
			b := state[1].Text(i)
			t.addHigh(g, decimal.Int{Lo: binary.LittleEndian.Uint64(b), Hi: int64(binary.LittleEndian.Uint64(b[8:]))})
		}
	}
}
