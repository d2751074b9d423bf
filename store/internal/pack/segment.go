package pack

import (
	"hash/crc32"
	"sync"
)

// A block is stored in segments, so that a row can be read and verified without the rest. Each checksum is
// seeded with the block's hash and the segment's index, so a valid segment at the wrong offset fails too.
//
//	block = { up to SegmentSize bytes, crc32 }
const (
	SegmentSize       = 1024 // the minimum for which hash/crc32 uses its widest instructions
	checksumSize      = crc32.Size
	storedSegmentSize = SegmentSize + checksumSize
)

func countSegments(size int) int { return (size + SegmentSize - 1) / SegmentSize }

func checksumSegment(hash uint64, index int, segment []byte) uint32 {
	return crc32.Update(uint32(hash)+uint32(index), crc32.IEEETable, segment)
}

func appendSegments(dst, data []byte, hash uint64) []byte {
	for index := range countSegments(len(data)) {
		segment := data[index*SegmentSize : min((index+1)*SegmentSize, len(data))]
		dst = le.AppendUint32(append(dst, segment...), checksumSegment(hash, index, segment))
	}
	return dst
}

// verifySegments verifies stored segments, of which the first has that index, and removes their checksums in place.
func verifySegments(stored []byte, hash uint64, index int) (data []byte, ok bool) {
	for data = stored[:0]; len(stored) > 0; index++ {
		n := min(len(stored), storedSegmentSize) - checksumSize
		if checksumSegment(hash, index, stored[:n]) != le.Uint32(stored[n:]) {
			return nil, false
		}
		data, stored = append(data, stored[:n]...), stored[n+checksumSize:]
	}
	return data, true
}

// A RangeReader reads the segments of one block on demand, and caches its last few reads.
type RangeReader struct {
	reader *Reader
	ref    Ref
	newest int // index in cache
	cache  [8]struct {
		offset int
		data   []byte
	}
}

var rangeReaders = sync.Pool{New: func() any { return new(RangeReader) }}

// OpenRanges returns a RangeReader for a block. The caller must Release it.
func (r *Reader) OpenRanges(ref Ref) *RangeReader {
	ranges := rangeReaders.Get().(*RangeReader)
	if ranges.reader != r || ranges.ref != ref { // a binary search opens one block repeatedly
		ranges.reader, ranges.ref = r, ref
		for i := range ranges.cache {
			ranges.cache[i].data = ranges.cache[i].data[:0]
		}
	}
	return ranges
}

// Release invalidates r and the slices that it returned.
func (r *RangeReader) Release() { rangeReaders.Put(r) }

// Len returns the length of the block's data.
func (r *RangeReader) Len() int { return r.ref.Len() }

// Range returns the block's bytes in [from, to).
func (r *RangeReader) Range(from, to int) (_ []byte, err error) {
	for i := range r.cache {
		if entry := &r.cache[i]; entry.offset <= from && to <= entry.offset+len(entry.data) {
			return entry.data[from-entry.offset : to-entry.offset], nil
		}
	}
	first, end := from/SegmentSize, countSegments(to)
	if count := countSegments(r.Len()); count <= 4 { // one read costs less than two
		first, end = 0, count
	}
	r.newest = (r.newest + 1) % len(r.cache)
	entry := &r.cache[r.newest]
	entry.offset = first * SegmentSize
	if entry.data, err = r.reader.readSegments(entry.data, r.ref, first, end); err != nil {
		return nil, err
	}
	return entry.data[from-entry.offset : to-entry.offset], nil
}
