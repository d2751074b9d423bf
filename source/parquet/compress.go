package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress fills dst exactly. It calls the codecs itself because parquet-go's
// wrappers grow their output for as long as corrupt input asks them to.
func decompress(codec pq.CompressionCodec, dst, src []byte) (err error) {
	n := 0
	switch codec {
	case pq.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == len(dst) {
			_, err = s2.Decode(dst, src)
		}
	case pq.Zstd:
		var d *zstd.Decoder
		if d, err = zstdDecoder(); err == nil {
			var out []byte
			out, err = d.DecodeAll(src, dst[:0])
			n = len(out)
		}
	case pq.Gzip:
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(src)); err == nil {
			n, err = fill(dst, r)
		}
	case pq.Brotli:
		n, err = fill(dst, brotli.NewReader(bytes.NewReader(src)))
	case pq.Lz4, pq.Lz4Raw:
		if codec == pq.Lz4 && hadoopLZ4(dst, src) {
			return nil
		}
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return fmt.Errorf("the compression %s is not supported; write the file with snappy, zstd, gzip, lz4 or brotli", codec)
	}
	if err != nil || n != len(dst) {
		return newCorruptionError("a page does not decompress")
	}
	return nil
}

// fill reads dst, and on to the end of r, where its checksum is.
func fill(dst []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

// hadoopLZ4 reads blocks that each follow their two sizes, and reports whether src was that.
func hadoopLZ4(dst, src []byte) bool {
	for len(src) >= 8 {
		size, packed := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; size > len(dst) || packed > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:size]); err != nil || n != size {
			return false
		}
		dst, src = dst[size:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}
