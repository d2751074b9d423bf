package pack

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"edk/internal/parallel"
	"edk/store/internal/boltfile"
)

// A Reader resolves refs to packs and reads verified blocks. It is safe for concurrent use.
type Reader struct {
	// Cache is nil unless the workspace is resident.
	Cache *Cache

	backend Backend
	parent  *Reader // of a scratch writer's reader: the workspace's, if any
	stored  dedupIndex

	mu         sync.RWMutex
	generation int64                  // of the backend, when locations were listed
	locations  map[uint32][]*location // of the saved packs that have been looked up
	buffered   map[uint32]*[]byte     // the packs that a Writer has not yet saved
}

var blockBuffers parallel.Pool[byte]

// NewReader returns a reader of the packs in backend.
func NewReader(backend Backend) *Reader {
	return &Reader{backend: backend, locations: map[uint32][]*location{}, buffered: map[uint32]*[]byte{}}
}

// Owner returns the reader whose backend holds a block: r or its parent, or nil if the block is inline.
func (r *Reader) Owner(ref Ref) *Reader {
	switch {
	case ref.pack == 0:
		return nil
	case r.parent != nil && ref.pack < firstScratchPack:
		return r.parent
	default:
		return r
	}
}

// Includes reports whether every ref of other is valid in r.
func (r *Reader) Includes(other *Reader) bool { return other == r || other == r.parent }

// Shares reports whether ref, and every ref in its block, addresses the same block in r and other.
func (r *Reader) Shares(other *Reader, ref Ref) bool {
	return r == other || r.Owner(ref) != nil && r.Owner(ref) == other.Owner(ref)
}

// CorruptionError reports a defect of a block. defect is a predicate such as "is malformed".
func (r *Reader) CorruptionError(ref Ref, defect string) error {
	return boltfile.CorruptionErrorf(r.backend.Name(), "the block at offset %d in pack %d %s", ref.offset, ref.pack, defect)
}

// readStored fills dst with a block's stored bytes, checksums included, starting at start.
func (r *Reader) readStored(dst []byte, ref Ref, start int) (err error) {
	r.mu.RLock()
	if buffer := r.buffered[ref.pack]; buffer != nil {
		defer r.mu.RUnlock()
		copy(dst, (*buffer)[min(int(ref.offset)+start, len(*buffer)):])
		return nil
	}
	r.mu.RUnlock()
	position, err := r.locateBlock(ref)
	if err != nil {
		return err
	}
	_, err = r.backend.ReadAt(dst, position+int64(start))
	if errors.Is(err, io.EOF) {
		return r.CorruptionError(ref, "is truncated")
	}
	return err
}

// readSegments returns the verified data of the segments in [first, end), in buf if it fits.
func (r *Reader) readSegments(buf []byte, ref Ref, first, end int) ([]byte, error) {
	owner := r.Owner(ref)
	if owner == nil {
		return append(buf[:0], ref.inline...), nil
	}
	size := min(end*storedSegmentSize, ref.StoredSize()) - first*storedSegmentSize
	buf = slices.Grow(buf[:0], size)[:size]
	for {
		generation := owner.backend.Generation()
		err := owner.readStored(buf, ref, first*storedSegmentSize)
		if err == nil {
			if data, ok := verifySegments(buf, ref.hash, first); ok {
				return data, nil
			}
			err = owner.CorruptionError(ref, "fails its checksum")
		}
		// A sweep may have moved the block to a fragment, and a later write may have reused its pages.
		if _, listErr := owner.loadLocations(ref.pack, ref.pack+1); listErr != nil || owner.backend.Generation() == generation {
			return nil, err
		}
	}
}

// Read returns a copy of a block.
func (r *Reader) Read(ref Ref) ([]byte, error) {
	return r.readSegments(nil, ref, 0, countSegments(ref.Len()))
}

// WithBlock calls use with a block's data, which is valid only during the call.
func (r *Reader) WithBlock(ref Ref, use func([]byte) error) error {
	buf := blockBuffers.Get(ref.StoredSize())
	defer blockBuffers.Put(buf)
	data, err := r.readSegments(*buf, ref, 0, countSegments(ref.Len()))
	if err != nil {
		return err
	}
	return use(data)
}

// ReadJSON unmarshals a block into target.
func (r *Reader) ReadJSON(ref Ref, target any) error {
	return r.WithBlock(ref, func(data []byte) error {
		if json.Unmarshal(data, target) != nil {
			return r.CorruptionError(ref, "is malformed")
		}
		return nil
	})
}

// VerifyPack checks the checksums and the hash of every block in a saved pack.
func (r *Reader) VerifyPack(p Pack) (blockCount int, err error) {
	refs, err := r.ReadIndex(p)
	position := p.Offset
	for _, ref := range refs {
		buf := blockBuffers.Get(ref.StoredSize())
		if _, err := r.backend.ReadAt(*buf, position); err != nil {
			return 0, err
		}
		data, ok := verifySegments(*buf, ref.hash, 0)
		if !ok {
			return 0, r.CorruptionError(ref, "fails its checksum")
		}
		if !ref.Matches(data) {
			return 0, r.CorruptionError(ref, "does not match its hash")
		}
		blockBuffers.Put(buf)
		position += int64(ref.StoredSize())
	}
	return len(refs), err
}
