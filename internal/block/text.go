package block

import (
	"math/bits"
	"slices"

	"edk/internal/column"
)

// Text is a dictionary, in order of first appearance, when values repeat. What
// all entries begin with is stored once.
//
//	text    = 0 entries | count ints(codes) entries
//	entries = prefixLength prefix offsets body
//
// Values of up to short bytes move as one fixed-size copy, which may run past their end.
const shortLength = 16

// appendText returns the entries too: every value of v, perhaps only once.
func appendText(dst []byte, v *column.Vector) (_ []byte, entries *column.Vector) {
	codes := buffers.Get(v.Len)
	defer buffers.Put(codes)
	firstRows := buildDictionary(v, *codes)
	if dst = appendCount(dst, len(firstRows)); firstRows != nil {
		dst, v = appendBetween(dst, *codes, 0, int64(len(firstRows)-1)), v.Take(firstRows)
	}
	entries = v.Flat()
	return appendEntries(dst, entries), entries
}

func appendEntries(dst []byte, v *column.Vector) []byte {
	offsets, prefix := v.Offsets[:v.Len+1], commonPrefix(v)
	dst = appendOffsets(append(appendCount(dst, len(prefix)), prefix...), offsets, len(prefix))
	body := v.Bytes[offsets[0]:offsets[v.Len]]
	if len(prefix) == 0 {
		return appendBody(dst, body, v.Len)
	}
	buf := byteBuffers.Get(len(body) + shortLength)
	defer byteBuffers.Put(buf)
	suffixes, at := *buf, 0
	for i, end := range offsets[1:] {
		at += copyText(suffixes[at:], v.Bytes, int(offsets[i])+len(prefix), int(end))
	}
	return appendBody(dst, suffixes[:at], v.Len)
}

// copyText copies src[from:to] to dst, which has short bytes to spare.
func copyText(dst, src []byte, from, to int) int {
	if to-from <= shortLength && from+shortLength <= len(src) {
		*(*[shortLength]byte)(dst) = [shortLength]byte(src[from:])
		return to - from
	}
	return copy(dst, src[from:to])
}

// commonPrefix compares flat text eight bytes at a time. It ignores a prefix so
// short that it is not worth moving every value for.
func commonPrefix(v *column.Vector) []byte {
	const least = 2
	text, offsets, last := v.Bytes, v.Offsets[:v.Len+1], v.Text(v.Len-1)
	size := 0
	for same := 8; same == 8 && v.Len > 1; size += same {
		same = min(len(last)-size, 8)
		reference := loadWord(last, size, len(last))
		for i, to := range offsets[1:] {
			from := int(offsets[i]) + size
			if differ := (loadWord(text, from, int(to)) ^ reference) & wordMasks[same]; differ != 0 || int(to)-from < same {
				if same = min(same, bits.TrailingZeros64(differ)/8, int(to)-from); same == 0 || size+same < least {
					break
				}
			}
		}
	}
	if size < least {
		return nil
	}
	return last[:size]
}

func (d *decoder) readText(v *column.Vector, n int, rows rowSelection) {
	if entries := d.readAtMost(n); entries > 0 {
		codes := loadBelow[int32](d.readInts(n), rows, entries)
		if n = entries; rows == nil || len(rows) > min(entries, maxSeparateReads) {
			v.Codes, rows = codes, nil
		} else {
			rows = codes
		}
	}
	from := d.skip(d.readCount())
	prefix := slices.Clone(d.readRange(from, d.offset))
	total, starts, offsets := d.readOffsets(n, rows)
	body := d.readBody(total)
	if v.Offsets = offsets; rows == nil {
		v.Bytes = body.appendRange(make([]byte, 0, total), 0, total)
	} else {
		v.Bytes = make([]byte, 0, offsets[len(rows)])
		for i, start := range starts {
			v.Bytes = body.appendRange(v.Bytes, int(start), int(start+offsets[i+1]-offsets[i]))
		}
	}
	if len(prefix) > 0 {
		require(len(offsets)-1 <= (d.limit-len(v.Bytes))/len(prefix))
		prepend(v, prefix)
	}
}

// prepend puts prefix before each of v's entries.
func prepend(v *column.Vector, prefix []byte) {
	suffixes, offsets := v.Bytes, v.Offsets
	out := make([]byte, len(suffixes)+(len(offsets)-1)*len(prefix)+shortLength)
	padded := append(make([]byte, 0, len(prefix)+shortLength), prefix...)[:len(prefix)+shortLength]
	at, from := 0, int(offsets[0])
	offsets[0] = 0
	for i, to := range offsets[1:] {
		at += copyText(out[at:], padded, 0, len(prefix))
		at += copyText(out[at:], suffixes, from, int(to))
		offsets[i+1], from = uint32(at), int(to)
	}
	v.Bytes = out[:at]
}
