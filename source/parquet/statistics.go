package parquet

import (
	"bytes"
	"math"
	"unicode/utf8"

	"edk/internal/block"
	"edk/internal/column"
)

// maxBoundLength keeps long text out of the footer.
const maxBoundLength = 64

// encodeBounds returns the min_value and max_value of values that have no nulls, or nil if they have none.
func encodeBounds(v *column.Vector) (lower, upper []byte) {
	if v.Len == 0 || v.Type.Kind == column.Null {
		return nil, nil
	}
	low, high := block.Bounds(v)
	switch v.Type.Kind {
	case column.String, column.Bytes:
		return truncateBounds(low.Text(0), high.Text(0), v.Type.Kind == column.String)
	case column.Double:
		// Readers that order NaN last would skip its rows if the bounds left it out.
		if math.IsNaN(high.Doubles[0]) {
			return nil, nil
		}
		// The format requires a zero to be -0 as the lower bound and +0 as the upper.
		if low.Doubles[0] == 0 {
			low = column.OfDoubles(math.Copysign(0, -1))
		}
		if high.Doubles[0] == 0 {
			high = column.OfDoubles(0)
		}
	}
	return appendPlain(nil, low), appendPlain(nil, high)
}

// truncateBounds shortens bounds so that they still enclose every value and, if isUTF8 is set, are valid text.
func truncateBounds(lower, upper []byte, isUTF8 bool) (shortLower, shortUpper []byte) {
	truncate := func(text []byte) []byte {
		length := min(len(text), maxBoundLength)
		for isUTF8 && length > 0 && length < len(text) && !utf8.RuneStart(text[length]) {
			length--
		}
		return append([]byte{}, text[:length]...) // nil would omit an empty bound
	}
	shortLower, shortUpper = truncate(lower), truncate(upper)
	if bytes.Equal(shortUpper, upper) {
		return shortLower, shortUpper
	}
	for len(shortUpper) > 0 { // increment the last unit that has a successor
		if last := len(shortUpper) - 1; !isUTF8 {
			if shortUpper[last]++; shortUpper[last] != 0 {
				return shortLower, shortUpper
			}
			shortUpper = shortUpper[:last]
			continue
		}
		r, size := utf8.DecodeLastRune(shortUpper)
		if shortUpper = shortUpper[:len(shortUpper)-size]; utf8.ValidRune(r + 1) {
			return shortLower, utf8.AppendRune(shortUpper, r+1)
		}
	}
	return nil, nil
}
