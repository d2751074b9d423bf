package parquet

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/source/internal/typeconv"
)

// These decoders are told how many values to expect, so that corrupt input can
// neither overrun nor make them allocate without bound. Their input has
// padding bytes of spare capacity, which unpacking reads past its end.
const padding = 64

var errTruncatedPage = newCorruptionError("a page holds fewer values than it says")

// decode reads n stored values.
func (l *leaf) decode(encoding pq.Encoding, src []byte, n int) (*column.Vector, error) {
	switch kind := l.physicalKind(); {
	case n == 0:
		return column.New(kind.Type(), 0), nil
	case encoding == pq.Plain:
		return l.decodePlain(src, n)
	case encoding == pq.RLE && kind == column.Bool && len(src) >= 4:
		bits, err := decodeRuns(src[4:], 1, n)
		return column.OfInts(column.Bool, typeconv.Cast[int64](bits)...), err
	case encoding == pq.DeltaBinaryPacked && kind == column.Int:
		ints, _, err := decodeDeltas(src, n, l.Type.V == pq.Int32)
		return column.OfInts(column.Int, ints...), err
	case (encoding == pq.DeltaLengthByteArray || encoding == pq.DeltaByteArray) && kind == column.Bytes:
		return decodeDeltaBytes(src, n, l.getValueWidth(), encoding == pq.DeltaByteArray)
	case encoding == pq.ByteStreamSplit && l.getValueWidth() > 0:
		width := l.getValueWidth()
		if len(src) != n*width {
			return nil, errTruncatedPage
		}
		plain := make([]byte, len(src))
		for b := range width {
			for i, x := range src[b*n : (b+1)*n] {
				plain[i*width+b] = x
			}
		}
		return l.decodePlain(plain, n)
	default:
		return nil, fmt.Errorf("the encoding %s (number %d) is unsupported for %s; write the file with PLAIN or dictionary encoding", encoding, int(encoding), l.Type.V)
	}
}

func (l *leaf) decodePlain(src []byte, n int) (*column.Vector, error) {
	width := l.getValueWidth()
	if len(src) < n*width || len(src) < (n+7)/8 {
		return nil, errTruncatedPage
	}
	fixed := src[:n*width]
	switch l.Type.V {
	case pq.Boolean:
		bools := make([]int64, n)
		for i := range bools {
			bools[i] = int64(src[i>>3] >> (i & 7) & 1)
		}
		return column.OfInts(column.Bool, bools...), nil
	case pq.Int32:
		return column.OfInts(column.Int, typeconv.Cast[int64](unsafecast.Slice[int32](fixed))...), nil
	case pq.Int64:
		return column.OfInts(column.Int, slices.Clone(unsafecast.Slice[int64](fixed))...), nil
	case pq.Float:
		return column.OfDoubles(typeconv.Cast[float64](unsafecast.Slice[float32](fixed))...), nil
	case pq.Double:
		return column.OfDoubles(slices.Clone(unsafecast.Slice[float64](fixed))...), nil
	case pq.ByteArray:
		return decodePrefixed(src, n)
	default:
		v := &column.Vector{Type: column.Bytes.Type(), Len: n, Bytes: slices.Clone(fixed), Offsets: make([]uint32, n+1)}
		for i := range v.Offsets {
			v.Offsets[i] = uint32(i * width)
		}
		return v, nil
	}
}

// decodePrefixed reads values that each follow their length.
func decodePrefixed(src []byte, n int) (*column.Vector, error) {
	const short = 16
	if len(src) < 4*n {
		return nil, errTruncatedPage
	}
	offsets, dst, at := make([]uint32, n+1), make([]byte, len(src)-4*n+short), 0
	for i := range n {
		size := int(binary.LittleEndian.Uint32(src))
		if src = src[4:]; size > len(src)-4*(n-1-i) {
			return nil, errTruncatedPage
		}
		if size <= short && len(src) >= short {
			*(*[short]byte)(dst[at:]) = [short]byte(src)
		} else {
			copy(dst[at:], src[:size])
		}
		src, at = src[size:], at+size
		offsets[i+1] = uint32(at)
	}
	return &column.Vector{Type: column.Bytes.Type(), Len: n, Offsets: offsets, Bytes: dst[:at]}, nil
}

// decodeRuns reads the hybrid of repeated and bit-packed runs.
func decodeRuns(src []byte, width, n int) ([]int32, error) {
	if width > 32 {
		return nil, newCorruptionError("a page has an impossible bit width")
	}
	out := make([]int32, n)
	for rest := out; len(rest) > 0 && width > 0; {
		header, used := binary.Uvarint(src)
		if used <= 0 || header >= 1<<32 {
			return nil, errTruncatedPage
		}
		src = src[used:]
		count, size, packed := int(header>>1), (width+7)/8, header&1 != 0
		if packed {
			count *= 8
		}
		run := rest[:min(count, len(rest))]
		if packed {
			size = (len(run)*width + 7) / 8
		}
		if size > len(src) {
			return nil, errTruncatedPage
		}
		if packed {
			bitpack.Unpack(run, src[:size+padding], uint(width))
		} else if value := int32(uint64(binary.LittleEndian.Uint32(src[:4])) & (1<<(8*size) - 1)); value != 0 {
			for i := range run {
				run[i] = value
			}
		}
		src, rest = src[size:], rest[len(run):]
	}
	return out, nil
}

// isSingleRun reports whether src is one repeated run of at least n of a small value.
func isSingleRun(src []byte, value int32, n int) bool {
	header, used := binary.Uvarint(src)
	return used > 0 && header&1 == 0 && header>>1 >= uint64(n) && used < len(src) && int32(src[used]) == value
}

// decodeDeltas reads DELTA_BINARY_PACKED ints, and returns what follows them.
func decodeDeltas(src []byte, n int, narrow bool) (out []int64, rest []byte, err error) {
	next := func() uint64 {
		u, used := binary.Uvarint(src)
		if used <= 0 {
			err = errTruncatedPage
		}
		src = src[max(used, 0):]
		return u
	}
	signed := func() int64 { u := next(); return int64(u>>1) ^ -int64(u&1) }
	block, parts, count, last := next(), next(), next(), signed()
	if err != nil || count != uint64(n) || block > 1<<20 || parts == 0 || block < parts || block/parts%8 != 0 {
		return nil, nil, errTruncatedPage
	}
	out = make([]int64, n)
	out[0] = last
	for todo, per := out[1:], int(block/parts); len(todo) > 0; {
		minCount := signed()
		if err != nil || uint64(len(src)) < parts {
			return nil, nil, errTruncatedPage
		}
		widths := src[:parts]
		src = src[parts:]
		for ; len(widths) > 0 && len(todo) > 0; widths = widths[1:] {
			run, width := todo[:min(per, len(todo))], int(widths[0])
			size := (len(run)*width + 7) / 8
			if width > 64 || size > len(src) {
				return nil, nil, errTruncatedPage
			}
			if width > 0 {
				bitpack.Unpack(run, src[:size+padding], uint(width))
			}
			for i, delta := range run {
				last += minCount + delta
				run[i] = last
			}
			src, todo = src[min(per*width/8, len(src)):], todo[len(run):]
		}
	}
	if narrow {
		for i, x := range out {
			out[i] = int64(int32(x))
		}
	}
	return out, src, nil
}

// decodeDeltaBytes reads values after their lengths and, if shared, after how
// much each repeats of the one before. All have the given width, unless it is 0.
func decodeDeltaBytes(src []byte, n, width int, shared bool) (v *column.Vector, err error) {
	prefixes := make([]int64, n)
	if shared {
		if prefixes, src, err = decodeDeltas(src, n, true); err != nil {
			return nil, err
		}
	}
	sizes, src, err := decodeDeltas(src, n, true)
	if err != nil {
		return nil, err
	}
	v = column.New(column.Bytes.Type(), n)
	v.Bytes = make([]byte, 0, len(src))
	var last []byte
	for i, size := range sizes {
		if uint64(size) > uint64(len(src)) || uint64(prefixes[i]) > uint64(len(last)) || width > 0 && prefixes[i]+size != int64(width) {
			return nil, errTruncatedPage
		}
		if len(v.Bytes) > maxPageBytes {
			return nil, errLargePage
		}
		v.Bytes = append(append(v.Bytes, last[:prefixes[i]]...), src[:size]...)
		v.EndText()
		src, last = src[size:], v.Text(i)
	}
	return v, nil
}
