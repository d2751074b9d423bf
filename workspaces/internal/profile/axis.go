package profile

import (
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"edk/internal/column"
	"edk/internal/text"
)

// Summaries and charts map each value to a coordinate: a number to itself, a date or timestamp
// to seconds since 1970, a duration to seconds, and a string, bytes, list or map to its length.

const secondsPerDay = 24 * 60 * 60

// isContinuous reports whether the coordinates of kind k are its values rather than their lengths.
func isContinuous(k column.Kind) bool {
	return k.Numeric() || k == column.Date || k == column.Timestamp || k == column.Duration
}

// toCoordinates returns the coordinate of each row of v, or NaN if it has none. It reuses dst.
func toCoordinates(dst []float64, v *column.Vector) []float64 {
	dst = slices.Grow(dst[:0], v.Len)[:v.Len]
	scale := func(multiplier, divisor float64) {
		for i, n := range v.Ints[:v.Len] {
			dst[i] = float64(n) * multiplier / divisor
		}
	}
	each := func(coordinate func(i int) float64) {
		for i := range dst {
			dst[i] = coordinate(i)
		}
	}
	switch v.Type.Kind {
	case column.Double:
		copy(dst, v.Doubles)
	case column.Int:
		scale(1, 1)
	case column.Date:
		scale(secondsPerDay, 1)
	case column.Timestamp:
		scale(1, 1e6)
	case column.Duration:
		scale(1, 1e9)
	case column.Decimal:
		each(v.Float)
	case column.String:
		each(func(i int) float64 { return float64(utf8.RuneCount(v.Text(i))) })
	case column.Bytes:
		each(func(i int) float64 { return float64(len(v.Text(i))) })
	case column.List, column.Map:
		each(func(i int) float64 { return float64(v.Offsets[i+1] - v.Offsets[i]) })
	default:
		each(func(int) float64 { return math.NaN() })
	}
	if len(v.Nulls) > 0 {
		for i := range dst {
			if v.IsNull(i) {
				dst[i] = math.NaN()
			}
		}
	}
	return dst
}

func isFinite(f float64) bool { return f-f == 0 }

// An extent is the minimum and maximum of a set of finite coordinates.
type extent struct{ low, high float64 }

func newEmptyExtent() extent { return extent{math.Inf(1), math.Inf(-1)} }

func (e *extent) add(coordinates []float64) {
	for _, p := range coordinates {
		if (p < e.low || p > e.high) && isFinite(p) {
			e.low, e.high = min(e.low, p), max(e.high, p)
		}
	}
}

// minBinWidth returns the distance between adjacent coordinates of kind k, or 0 if it is negligible.
func minBinWidth(k column.Kind) float64 {
	switch k {
	case column.Double, column.Decimal, column.Timestamp, column.Duration:
		return 0
	case column.Date:
		return secondsPerDay
	default:
		return 1
	}
}

// roundBinWidth rounds minWidth up to 1, 2 or 5 times a power of ten, or for times to a usual interval.
func roundBinWidth(minWidth float64, k column.Kind) float64 {
	if minWidth = max(minWidth, minBinWidth(k)); minWidth < 1e-300 {
		return 1
	}
	unit := 1.0
	if isContinuous(k) && !k.Numeric() && minWidth > 1 {
		for _, seconds := range []float64{2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600} {
			if seconds >= minWidth {
				return seconds
			}
		}
		unit, minWidth = secondsPerDay, max(minWidth/secondsPerDay, 1)
	}
	power := math.Pow10(int(math.Floor(math.Log10(minWidth))))
	for _, step := range []float64{1, 2, 5} {
		if step*power >= minWidth {
			return unit * step * power
		}
	}
	return unit * 10 * power
}

// formatCoordinate formats coordinate as a value of kind k, rounded to 14 digits to hide floating-point error.
func formatCoordinate(coordinate float64, k column.Kind) string {
	coordinate, _ = strconv.ParseFloat(strconv.FormatFloat(coordinate, 'g', 14, 64), 64)
	switch {
	case k == column.Date:
		return string(text.AppendDate(nil, int64(math.Floor(coordinate/secondsPerDay))))
	case k == column.Timestamp:
		return time.UnixMicro(int64(math.Round(coordinate * 1e6))).UTC().Format(time.RFC3339Nano)
	case k == column.Duration:
		return strconv.FormatFloat(coordinate, 'f', -1, 64) + "s"
	case coordinate == math.Trunc(coordinate) && math.Abs(coordinate) < 1e18:
		return strconv.FormatInt(int64(coordinate), 10)
	default:
		return string(text.AppendDouble(nil, coordinate))
	}
}
