package aggregate

import (
	"encoding/binary"
	"math"

	"edk/internal/column"
)

// computeRanks returns an int for each row such that a smaller rank implies a smaller value. Equal ranks imply
// equal values only if hasExactRanks(v.Type.Kind). The result may alias v.
func computeRanks(v *column.Vector) []int64 {
	if v.Ints != nil {
		return v.Ints
	}
	return computeRanksInto(make([]int64, v.Len), v, 0)
}

// computeRanksInto returns the ranks of rows [from, from+len(out)). The result aliases out or v.
func computeRanksInto(out []int64, v *column.Vector, from int) []int64 {
	if v.Ints != nil {
		return v.Ints[from:][:len(out)]
	}
	switch v.Type.Kind {
	case column.Double:
		for i, f := range v.Doubles[from:][:len(out)] {
			out[i] = doubleToRank(f)
		}
	case column.Decimal:
		for i, d := range v.Decimals[from:][:len(out)] {
			var fits bool
			if out[i], fits = d.Int64(); !fits {
				out[i] = math.MaxInt64 ^ d.Hi>>63
			}
		}
	case column.String, column.Bytes:
		for i := range out {
			var prefix [8]byte
			copy(prefix[:], v.Text(from+i))
			out[i] = int64(binary.BigEndian.Uint64(prefix[:]) ^ 1<<63)
		}
	default:
	}
	return out
}

func hasExactRanks(k column.Kind) bool {
	return k == column.Bool || k == column.Int || k == column.Double || k == column.Date || k == column.Duration
}

// doubleToRank orders NaN last and gives -0 and 0 the same rank.
func doubleToRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	negative := bits >> 63
	return bits&math.MaxInt64 ^ negative - negative
}

func rankToDouble(rank int64) float64 {
	if rank < 0 {
		return -math.Float64frombits(uint64(-rank))
	}
	return math.Float64frombits(uint64(rank))
}
