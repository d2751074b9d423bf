package block

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"edk/internal/column"
)

// A vector with some nulls has a bit for each row that is not null. Each group
// of bits starts with the number of values before it, so that finding a row's
// value takes one read.
//
//	presence = { uint32 valuesBefore, 8 × uint64 }    the last group may be shorter
const (
	groupWords = 8
	groupRows  = 64 * groupWords
	groupBytes = 4 + 8*groupWords
)

// appendPresence writes which rows of v are null, and returns the others.
func appendPresence(dst []byte, v *column.Vector) ([]byte, *column.Vector) {
	nulls := v.Nulls.Count()
	switch dst = appendCount(dst, nulls); nulls {
	case 0:
		return dst, v
	case v.Len:
		return dst, column.New(v.Type, 0)
	}
	rows := make([]int32, 0, v.Len-nulls)
	for w := 0; 64*w < v.Len; w++ {
		if w%groupWords == 0 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(len(rows)))
		}
		word := ^uint64(0) >> max(64*(w+1)-v.Len, 0)
		if w < len(v.Nulls) {
			word &^= v.Nulls[w]
		}
		for dst = binary.LittleEndian.AppendUint64(dst, word); word != 0; word &= word - 1 {
			rows = append(rows, int32(64*w+bits.TrailingZeros64(word)))
		}
	}
	nonNull := *v
	nonNull.Nulls = nil
	return dst, nonNull.Take(rows)
}

// readPresence returns how many of n rows have a value, which of those values are
// selected, and, if a selected row may be null, each row's index among them or -1.
func (d *decoder) readPresence(n int, rows rowSelection) (values int, needed rowSelection, valueIndexes []int32) {
	values = n - d.readAtMost(n)
	require(!slices.ContainsFunc(rows, func(row int32) bool { return int(row) >= n }))
	if values == n && !slices.Contains(rows, -1) {
		return n, rows, nil
	}
	start := d.offset
	if 0 < values && values < n {
		d.skip(4*ceilDiv(n, groupRows) + 8*ceilDiv(n, 64))
	}
	valueIndexes = make([]int32, rows.count(n))
	for i := range valueIndexes {
		valueIndexes[i] = -1
	}
	switch {
	case values == 0:
	case rows == nil:
		require(indexValidRows(valueIndexes, d.readRange(start, d.offset)) == values)
	default:
		needed = make(rowSelection, 0, len(rows))
		for i, row := range rows {
			if row >= 0 && values < n {
				row = d.rank(start, int(row), values)
			}
			if row >= 0 {
				valueIndexes[i], needed = int32(len(needed)), append(needed, row)
			}
		}
	}
	return values, needed, valueIndexes
}

// indexValidRows numbers the rows that have values, and returns how many do.
func indexValidRows(valueIndexes []int32, groups []byte) (values int) {
	for w := 0; 64*w < len(valueIndexes); w++ {
		word := binary.LittleEndian.Uint64(groups[4*(w/groupWords+1)+8*w:])
		for ; word != 0; word &= word - 1 {
			row := 64*w + bits.TrailingZeros64(word)
			require(row < len(valueIndexes))
			valueIndexes[row] = int32(values)
			values++
		}
	}
	return values
}

// rank returns which of the values is the row's, or -1 if it is null.
func (d *decoder) rank(start, row, values int) int32 {
	from := start + row/groupRows*groupBytes
	group := d.readRange(from, from+4+8*(row%groupRows/64+1))
	rank, words := int(binary.LittleEndian.Uint32(group)), group[4:]
	for ; len(words) > 8; words = words[8:] {
		rank += bits.OnesCount64(binary.LittleEndian.Uint64(words))
	}
	word, bit := binary.LittleEndian.Uint64(words), uint64(1)<<(row%64)
	if word&bit == 0 {
		return -1
	}
	rank += bits.OnesCount64(word & (bit - 1))
	require(rank < values)
	return int32(rank)
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }
