package block

import (
	"slices"

	"github.com/klauspost/compress/s2"
)

// A body is the bytes of a block's text. Long values that a sample shows to
// compress well are stored as pages of S2, of which a row needs only its own.
//
//	body = 0 bytes | 1 offsets(pages) pages
type body struct {
	d      *decoder
	offset int
	size   int
	pages  []uint32 // nil if not compressed

	current int // which page is in page
	page    []byte
}

const (
	pageBytes           = 16 << 10
	minCompressedLength = 24 // the mean length below which compressing costs more than it saves
)

func appendBody(dst, text []byte, values int) []byte {
	if len(text) < max(minCompressedLength*values, 1024) {
		return append(append(dst, 0), text...)
	}
	maxEncodedSize := s2.MaxEncodedLen(pageBytes)
	buf := byteBuffers.Get(0)
	defer byteBuffers.Put(buf)
	offsets := []uint32{0}
	for page := range slices.Chunk(text, pageBytes) {
		at := len(*buf)
		*buf = slices.Grow(*buf, maxEncodedSize)
		*buf = (*buf)[:at+len(s2.Encode((*buf)[at:at+maxEncodedSize], page))]
		if at == 0 && len(*buf) > len(page)*6/10 {
			return append(append(dst, 0), text...)
		}
		offsets = append(offsets, uint32(len(*buf)))
	}
	return append(appendOffsets(append(dst, 1), offsets, 0), *buf...)
}

func (d *decoder) readBody(size int) *body {
	b, stored := &body{d: d, size: size, current: -1}, size
	if d.readAtMost(1) == 1 {
		stored, _, b.pages = d.readOffsets(ceilDiv(size, pageBytes), nil)
	}
	b.offset = d.skip(stored)
	return b
}

// appendRange appends bytes from to to of the text.
func (b *body) appendRange(dst []byte, from, to int) []byte {
	if b.pages == nil {
		return append(dst, b.d.readRange(b.offset+from, b.offset+to)...)
	}
	for from < to {
		number, size := from/pageBytes, min(pageBytes, b.size-from/pageBytes*pageBytes)
		if from%pageBytes == 0 && to-from >= size {
			dst, from = b.appendPage(dst, number, size), from+size
			continue
		}
		if number != b.current {
			b.current, b.page = number, b.appendPage(b.page[:0], number, size)
		}
		part := b.page[from%pageBytes:]
		part = part[:min(len(part), to-from)]
		dst, from = append(dst, part...), from+len(part)
	}
	return dst
}

func (b *body) appendPage(dst []byte, number, size int) []byte {
	packed := b.d.readRange(b.offset+int(b.pages[number]), b.offset+int(b.pages[number+1]))
	decodedSize, err := s2.DecodedLen(packed)
	require(err == nil && decodedSize == size)
	dst = slices.Grow(dst, size)[:len(dst)+size]
	_, err = s2.Decode(dst[len(dst)-size:], packed)
	require(err == nil)
	return dst
}
