package aggregatetest

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/decimal"
)

// Append appends the named aggregate of the given rows of args to out. It returns false on overflow. For
// quantile, q is 0.25.
func Append(out *column.Vector, name string, args []*column.Vector, rows []int32) bool {
	if len(rows) > 0 && (name == "firstValue" || name == "lastValue") {
		out.AppendFrom(args[0], int(map[string]int32{"firstValue": rows[0], "lastValue": rows[len(rows)-1]}[name]))
		return true
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool {
		return slices.ContainsFunc(args, func(v *column.Vector) bool { return v.IsNull(int(row)) })
	})
	if len(args) == 0 {
		out.AppendInt(int64(len(rows)))
		return true
	}
	x, by := args[0], args[len(args)-1]
	compareRows := func(a, b int32) int { return column.Compare(by, int(a), by, int(b)) }
	sorted := slices.SortedFunc(slices.Values(rows), compareRows)
	switch name {
	case "count":
		out.AppendInt(int64(len(rows)))
	case "countIf":
		out.AppendInt(int64(len(slices.DeleteFunc(rows, func(row int32) bool { return !x.True(int(row)) }))))
	case "countDistinct":
		out.AppendInt(int64(len(slices.CompactFunc(sorted, func(a, b int32) bool { return compareRows(a, b) == 0 }))))
	case "collect":
		for _, row := range rows {
			out.Children[0].AppendFrom(x, int(row))
		}
		out.EndNested()
	case "corr", "covariance", "weightedMean":
		appendPairStatistic(out, name, x.Take(rows), by.Take(rows))
	case "sum":
		sum, nonFiniteSum := computeSums(x.Take(rows))
		return appendNumber(out, sum, nonFiniteSum)
	default:
		if len(rows) == 0 {
			out.AppendNull()
		} else if name == "stringAgg" {
			var parts []string
			for _, row := range rows {
				parts = append(parts, x.Str(int(row)))
			}
			out.AppendString(strings.Join(parts, ","))
		} else if name == "mode" {
			countEqual := func(a int32) int {
				return len(slices.DeleteFunc(slices.Clone(rows), func(b int32) bool { return compareRows(a, b) != 0 }))
			}
			out.AppendFrom(x, int(slices.MaxFunc(rows, cacheOrder(countEqual))))
		} else if row, ok := map[string]int32{
			"first": rows[0], "last": rows[len(rows)-1],
			"min": slices.MinFunc(rows, compareRows), "argMin": slices.MinFunc(rows, compareRows), "all": sorted[0],
			"max": slices.MaxFunc(rows, compareRows), "argMax": slices.MaxFunc(rows, compareRows), "any": sorted[len(rows)-1],
		}[name]; ok {
			out.AppendFrom(x, int(row))
		} else {
			appendStatistic(out, name, x.Take(sorted))
		}
	}
	return true
}

// Exact returns the number or duration v[i] as a rational, or nil if it is not finite.
func Exact(v *column.Vector, i int) *big.Rat {
	switch v.Type.Kind {
	case column.Double:
		return new(big.Rat).SetFloat64(v.Doubles[i])
	case column.Decimal:
		return v.Decimals[i].Rat(v.Type.Scale)
	default:
		return big.NewRat(v.Ints[i], 1)
	}
}

// computeSums returns the sum of the finite values and the sum of the non-finite values.
func computeSums(v *column.Vector) (sum *big.Rat, nonFiniteSum float64) {
	sum = new(big.Rat)
	for i := range v.Len {
		if x := Exact(v, i); x != nil {
			sum.Add(sum, x)
		} else {
			nonFiniteSum += v.Doubles[i]
		}
	}
	return sum, nonFiniteSum
}

func appendNumber(out *column.Vector, x *big.Rat, nonFiniteSum float64) (fits bool) {
	if out.Type.Kind == column.Double {
		f, _ := x.Float64()
		if nonFiniteSum != 0 {
			f = nonFiniteSum
		}
		out.AppendDouble(f)
		return true
	}
	unscaled, _ := new(big.Int).SetString(x.Quo(x, decimal.FromInt(1).Rat(out.Type.Scale)).FloatString(0), 10)
	if out.Type.Kind == column.Decimal {
		d, fits := decimal.FromBig(unscaled)
		out.AppendDecimal(d)
		return fits
	}
	out.AppendInt(unscaled.Int64())
	return unscaled.IsInt64()
}

func appendStatistic(out *column.Vector, name string, sorted *column.Vector) {
	n := big.NewRat(int64(sorted.Len), 1)
	sum, nonFiniteSum := computeSums(sorted)
	mean := new(big.Rat).Quo(sum, n)
	switch rounded, _ := sum.Float64(); {
	case name == "mean" && sorted.Type.Kind == column.Double && nonFiniteSum == 0 && !math.IsInf(rounded, 0):
		out.AppendDouble(rounded / float64(sorted.Len))
	case name == "mean":
		appendNumber(out, mean, nonFiniteSum)
	case name == "median":
		appendQuartile(out, sorted, 2)
	case name == "quantile":
		appendQuartile(out, sorted, 1)
	case sorted.Len < 2:
		out.AppendNull()
	case nonFiniteSum != 0:
		out.AppendDouble(math.NaN())
	default:
		squares := new(big.Rat)
		for i := range sorted.Len {
			d := Exact(sorted, i)
			squares.Add(squares, d.Mul(d.Sub(d, mean), d))
		}
		variance, _ := squares.Quo(squares, n.Sub(n, big.NewRat(1, 1))).Float64()
		if name == "stddev" {
			variance = math.Sqrt(variance)
		}
		out.AppendDouble(variance)
	}
}

// cacheOrder compares rows by getKey, which it calls once for each row.
func cacheOrder(getKey func(row int32) int) func(a, b int32) int {
	keys := map[int32]int{}
	return func(a, b int32) int {
		for _, row := range []int32{a, b} {
			if _, ok := keys[row]; !ok {
				keys[row] = getKey(row)
			}
		}
		return keys[a] - keys[b]
	}
}

func sumProducts(x, y *column.Vector, xOrigin, yOrigin *big.Rat) *big.Rat {
	sum := new(big.Rat)
	for i := range x.Len {
		a, b := Exact(x, i), Exact(y, i)
		sum.Add(sum, a.Mul(a.Sub(a, xOrigin), b.Sub(b, yOrigin)))
	}
	return sum
}

func appendPairStatistic(out *column.Vector, name string, x, y *column.Vector) {
	xSum, xNonFinite := computeSums(x)
	ySum, yNonFinite := computeSums(y)
	if x.Len == 0 || x.Len == 1 && name != "weightedMean" {
		out.AppendNull()
		return
	}
	if xNonFinite != 0 || yNonFinite != 0 {
		out.AppendDouble(math.NaN())
		return
	}
	n, zero := big.NewRat(int64(x.Len), 1), new(big.Rat)
	xMean, yMean := new(big.Rat).Quo(xSum, n), new(big.Rat).Quo(ySum, n)
	dividend, divisor := sumProducts(x, y, xMean, yMean), big.NewRat(int64(x.Len-1), 1)
	sign := float64(dividend.Sign())
	switch name {
	case "weightedMean":
		dividend, divisor = sumProducts(x, y, zero, zero), ySum
	case "corr":
		dividend.Mul(dividend, dividend)
		divisor.Mul(sumProducts(x, x, xMean, xMean), sumProducts(y, y, yMean, yMean))
	}
	if divisor.Sign() == 0 {
		out.AppendNull()
		return
	}
	result, _ := dividend.Quo(dividend, divisor).Float64()
	if name == "corr" {
		result = sign * math.Sqrt(result)
	}
	out.AppendDouble(result)
}

func appendQuartile(out, sorted *column.Vector, quarters int) {
	position := quarters * (sorted.Len - 1)
	i, j := int32(position/4), int32((position+3)/4)
	weightedRows := []int32{i, i, i, i, j, j, j}[position%4:][:4]
	sum, nonFiniteSum := computeSums(sorted.Take(weightedRows))
	appendNumber(out, sum.Quo(sum, big.NewRat(4, 1)), nonFiniteSum)
}
