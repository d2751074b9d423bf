package store

import (
	"slices"
	"sync/atomic"

	"edk/internal/block"
	"edk/internal/column"
	"edk/store/internal/pack"
)

// The forms in which a resident workspace caches a block.
const (
	tableForm   pack.Form = iota // *storedTable
	runForm                      // *run
	decodedForm                  // *column.Vector
	encodedForm                  // encodedBlock, or before that an *atomic.Int32 that counts partial reads
)

const (
	// parsedJSONFactor bounds the size of a parsed table relative to its JSON.
	parsedJSONFactor = 8
	vectorHeaderSize = 256
	// partialReadBytes is how much of a block can be read for the cost of one read of a few rows.
	partialReadBytes = 8 << 10
)

func readCachedRun(blocks *pack.Reader, ref Ref, l layout) (*run, error) {
	// Runs of different types can have the same bytes.
	r, ok := blocks.Cache.Get(ref, runForm).(*run)
	if ok && r.layout.keyCount == l.keyCount && slices.EqualFunc(r.layout.types, l.types, column.Type.Equal) {
		return r, nil
	}
	r, err := readRun(blocks, ref, l)
	if err == nil && blocks.Cache != nil {
		blocks.Cache.Put(ref, runForm, r, r.estimateSize())
	}
	return r, err
}

// estimateSize returns the bytes that r holds once every column's refs and stats have been loaded.
func (r *run) estimateSize() int64 {
	const bytesPerColumn, bytesPerChunk = 2048, 128
	size := int64(len(r.columns)) * int64(bytesPerColumn+bytesPerChunk*len(r.chunkSizes))
	for _, key := range slices.Concat(r.firstKeys, r.lastKeys) {
		size += key.Size()
	}
	return size
}

// getCachedVector returns a block that is cached as a vector of type t, or nil.
func getCachedVector(blocks *pack.Reader, t column.Type, ref Ref) *column.Vector {
	if v, ok := blocks.Cache.Get(ref, decodedForm).(*column.Vector); ok && v.Type.Equal(t) {
		return v
	}
	return nil
}

// An encodedBlock is a block's verified data.
type encodedBlock []byte

var _ block.Source = encodedBlock(nil)

func (b encodedBlock) Len() int                           { return len(b) }
func (b encodedBlock) Range(from, to int) ([]byte, error) { return b[from:to], nil }

// loadCachedBlock returns a block's data from the cache, or nil. It admits a block once partial reads
// of it have cost as much as reading it whole, so a table larger than the cache is read at most twice as slowly.
func loadCachedBlock(blocks *pack.Reader, ref Ref) (block.Source, error) {
	if !blocks.Cache.Accepts(ref, int64(ref.StoredSize())) {
		return nil, nil
	}
	switch cached := blocks.Cache.Get(ref, encodedForm).(type) {
	case block.Source:
		return cached, nil
	case *atomic.Int32:
		if int(cached.Add(1)) < ref.Len()/partialReadBytes {
			return nil, nil
		}
	default:
		if ref.Len() > partialReadBytes {
			blocks.Cache.Put(ref, encodedForm, new(atomic.Int32), 0)
			return nil, nil
		}
	}
	data, err := blocks.Read(ref)
	if err != nil {
		return nil, err
	}
	blocks.Cache.Put(ref, encodedForm, encodedBlock(data), int64(cap(data)))
	return encodedBlock(data), nil
}
