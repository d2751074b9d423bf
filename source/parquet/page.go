package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

// A page is decoded whole, so these bound the memory that one takes.
const (
	maxPageBytes  = 512 << 20
	maxPageValues = 64 << 20
)

var errLargePage = fmt.Errorf("a page holds more than %d MB or %d values; write the file with smaller pages", maxPageBytes>>20, maxPageValues)

// A page is part of a column chunk, read when it is first needed.
type page struct {
	chunk      *chunk
	header     pq.PageHeader
	offset     int64 // of the bytes after the header
	rowOffset  int64 // rows of the file that begin before it
	len        int   // entries
	dictionary *page

	mu      sync.Mutex
	entries *entries
	err     error
}

// Entries are a leaf's values, with one for each null or empty list above it too.
type entries struct {
	values     *column.Vector
	defs, reps []int32 // nil where the leaf needs none
}

// load decodes the page once.
func (p *page) load() (*entries, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.decodeOnce()
	return p.entries, p.err
}

// tryDecode decodes the page unless another task is doing so. Tasks that need the
// same pages thus share them out instead of queueing for each in turn.
func (p *page) tryDecode() {
	if p.mu.TryLock() {
		defer p.mu.Unlock()
		p.decodeOnce()
	}
}

func (p *page) decodeOnce() {
	if p.entries == nil && p.err == nil {
		p.entries, p.err = parallel.RecoverPanic(p.decode)
		if failed, ok := errors.AsType[*column.RowError](p.err); ok {
			p.err = &format.Error{Line: p.rowOffset + int64(failed.Row) + 1, Err: failed.Err}
		}
	}
}

var buffers parallel.Pool[byte]

func resizeBuffer(buffer *[]byte, n int) []byte {
	*buffer = slices.Grow((*buffer)[:0], n+padding)
	return (*buffer)[:n]
}

func (p *page) decode() (*entries, error) {
	packed, unpacked := buffers.Get(0), buffers.Get(0)
	defer buffers.Put(packed)
	defer buffers.Put(unpacked)
	data, err := p.read(packed, unpacked)
	if err != nil {
		return nil, err
	}
	if p.header.Type == pq.DictionaryPage {
		return p.decodeDictionary(data)
	}

	e, encoding := &entries{}, p.header.DataPageHeader.V.Encoding
	v2 := p.header.DataPageHeaderV2.V
	if p.header.Type == pq.DataPageV2 {
		encoding = v2.Encoding
	}
	var reps, defs []byte
	if reps, data, err = p.cutLevels(data, p.chunk.max.rep, v2.RepetitionLevelsByteLength, p.header.DataPageHeader.V.RepetitionLevelEncoding); err != nil {
		return nil, err
	}
	if defs, data, err = p.cutLevels(data, p.chunk.max.def, v2.DefinitionLevelsByteLength, p.header.DataPageHeader.V.DefinitionLevelEncoding); err != nil {
		return nil, err
	}
	top := p.chunk.max
	if top.rep > 0 {
		if e.reps, err = decodeRuns(reps, bits.Len32(uint32(top.rep)), p.len); err != nil {
			return nil, err
		}
	}
	if p.chunk.nested || top.def > 0 && !isSingleRun(defs, top.def, p.len) {
		if e.defs, err = decodeRuns(defs, bits.Len32(uint32(top.def)), p.len); err != nil {
			return nil, err
		}
	}
	if e.values, err = p.decodeValues(encoding, data, e); err != nil {
		return nil, err
	}
	if !p.chunk.nested {
		e.defs = nil
	}
	return e, nil
}

// read returns the page's bytes, decompressed.
func (p *page) read(packed, unpacked *[]byte) ([]byte, error) {
	h := &p.header
	src := resizeBuffer(packed, int(h.CompressedPageSize))
	if err := p.chunk.file.readAt(src, p.offset); err != nil {
		return nil, err
	}
	if h.CRC != 0 && crc32.ChecksumIEEE(src) != uint32(h.CRC) {
		return nil, newCorruptionError("a page fails its checksum")
	}
	v2 := h.DataPageHeaderV2.V
	if p.chunk.codec == pq.Uncompressed || v2.IsCompressed.Valid && !v2.IsCompressed.V {
		return src, nil
	}
	dst := resizeBuffer(unpacked, int(h.UncompressedPageSize))
	levels := int(v2.RepetitionLevelsByteLength) + int(v2.DefinitionLevelsByteLength) // never compressed
	if levels < 0 || levels > min(len(src), len(dst)) {
		return nil, errTruncatedPage
	}
	if copy(dst, src[:levels]) == len(dst) {
		return dst, nil
	}
	return dst, decompress(p.chunk.codec, dst[levels:], src[levels:])
}

// cutLevels splits levels off data. A second-version page gives their size; in a first, it precedes them.
func (p *page) cutLevels(data []byte, top, size int32, encoding pq.Encoding) (levels, rest []byte, err error) {
	if p.header.Type == pq.DataPage && top > 0 {
		if encoding != pq.RLE {
			return nil, nil, fmt.Errorf("levels encoded as %s are unsupported; write the file with a newer tool", encoding)
		}
		if len(data) < 4 {
			return nil, nil, errTruncatedPage
		}
		size, data = int32(binary.LittleEndian.Uint32(data)), data[4:]
	}
	if size < 0 || int(size) > len(data) {
		return nil, nil, errTruncatedPage
	}
	return data[:size], data[size:], nil
}

func (p *page) decodeDictionary(data []byte) (*entries, error) {
	encoding := p.header.DictionaryPageHeader.V.Encoding
	if encoding == pq.PlainDictionary { //nolint:staticcheck // older files have it
		encoding = pq.Plain
	}
	v, err := p.chunk.decode(encoding, data, p.len)
	if err == nil {
		v, err = p.chunk.convert(v)
	}
	if failed, ok := errors.AsType[*column.RowError](err); ok {
		err = failed.Err // its row is one of the dictionary
	}
	return &entries{values: v}, err
}

func (p *page) decodeValues(encoding pq.Encoding, data []byte, e *entries) (*column.Vector, error) {
	present, rows := p.len, []int32(nil) // rows gives each entry's value, or -1
	if e.defs != nil {
		present, rows = 0, make([]int32, p.len)
		for i, def := range e.defs {
			if rows[i] = -1; def == p.chunk.max.def {
				rows[i] = int32(present)
				present++
			} else if def > p.chunk.max.def {
				return nil, errLevels
			}
		}
	}
	if present == 0 {
		return column.Nulls(p.chunk.node.Type, p.len), nil
	}
	if encoding == pq.RLEDictionary || encoding == pq.PlainDictionary { //nolint:staticcheck // older files have it
		return p.lookUp(data, present, rows)
	}
	v, err := p.chunk.decode(encoding, data, present)
	if err == nil {
		v, err = p.chunk.convert(v)
	}
	if failed, ok := errors.AsType[*column.RowError](err); ok && rows != nil {
		failed.Row = e.findRow(slices.Index(rows, int32(failed.Row)))
	}
	if err != nil || present == p.len {
		return v, err
	}
	return v.Take(rows), nil
}

// findRow returns the row of the page that entry i is in.
func (e *entries) findRow(i int) int {
	if e.reps == nil {
		return i
	}
	row := -1
	for _, rep := range e.reps[:i+1] {
		if rep == 0 {
			row++
		}
	}
	return row
}

func (p *page) lookUp(data []byte, present int, rows []int32) (*column.Vector, error) {
	if p.dictionary == nil || len(data) == 0 {
		return nil, newCorruptionError("a page lacks its dictionary")
	}
	codes, err := decodeRuns(data[1:], int(data[0]), present)
	if err != nil {
		return nil, err
	}
	dictionary, err := p.dictionary.load()
	if err != nil {
		return nil, err
	}
	d := dictionary.values
	for _, code := range codes {
		if uint32(code) >= uint32(d.Len) {
			return nil, newCorruptionError("a page points outside its dictionary")
		}
	}
	if present < p.len {
		for i, row := range rows {
			if row >= 0 {
				rows[i] = codes[row]
			}
		}
		codes = rows
	}
	return typeconv.LookUp(d, codes, present < p.len), nil
}
