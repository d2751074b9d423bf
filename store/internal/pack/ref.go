// Package pack stores immutable blocks of bytes in packs: checksummed, deduplicated, and addressed by a Ref.
// A Backend holds the packs.
package pack

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"
)

// A Ref is the address of a block. It never changes, and is valid in every copy of its workspace.
//
//	ref = length bytes                    a block of up to maxInlineSize bytes
//	    | 0xFF pack offset size hash      3 × uint32, uint64
type Ref struct {
	pack, offset, size uint32
	hash               uint64
	inline             string
}

const (
	maxInlineSize = 40
	packRefTag    = 0xFF
	packRefSize   = 21
	// firstScratchPack separates a scratch writer's pack numbers from a workspace's.
	firstScratchPack = 1 << 31
)

var le = binary.LittleEndian

// Len returns the length of the block's data.
func (r Ref) Len() int { return int(r.size) + len(r.inline) }

// StoredSize returns Len plus the size of the block's checksums.
func (r Ref) StoredSize() int { return r.Len() + checksumSize*countSegments(int(r.size)) }

// IsPersistent reports whether the block is in a pack of a workspace, and so is neither inline nor scratch.
func (r Ref) IsPersistent() bool { return r.pack != 0 && r.pack < firstScratchPack }

// GetInline returns the block's data if the ref itself holds it.
func (r Ref) GetInline() (data []byte, isInline bool) { return []byte(r.inline), r.pack == 0 }

// Matches reports whether data has the length and hash of the block, which is not inline.
func (r Ref) Matches(data []byte) bool { return len(data) == int(r.size) && xxh3.Hash(data) == r.hash }

// CompareRefs orders refs by pack and offset.
func CompareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.pack, b.pack), cmp.Compare(a.offset, b.offset), cmp.Compare(a.hash, b.hash), cmp.Compare(a.size, b.size))
}

// AppendTo appends the binary form of r to dst.
func (r Ref) AppendTo(dst []byte) []byte {
	if r.pack == 0 {
		return append(append(dst, byte(len(r.inline))), r.inline...)
	}
	dst = le.AppendUint32(le.AppendUint32(append(dst, packRefTag), r.pack), r.offset)
	return le.AppendUint64(le.AppendUint32(dst, r.size), r.hash)
}

// ParseRefs reads the binary forms of consecutive refs.
func ParseRefs(b []byte) (refs []Ref, ok bool) {
	for refs = make([]Ref, 0, 2); len(b) > 0; {
		switch n := int(b[0]); {
		case n == packRefTag && len(b) >= packRefSize:
			refs = append(refs, Ref{pack: le.Uint32(b[1:]), offset: le.Uint32(b[5:]), size: le.Uint32(b[9:]), hash: le.Uint64(b[13:])})
			b = b[packRefSize:]
		case n <= maxInlineSize && len(b) > n:
			refs, b = append(refs, Ref{inline: string(b[1 : 1+n])}), b[1+n:]
		default:
			return nil, false
		}
	}
	return refs, true
}

// MarshalText returns the binary form of r in base64.
func (r Ref) MarshalText() ([]byte, error) {
	return base64.RawStdEncoding.AppendEncode(nil, r.AppendTo(nil)), nil
}

// UnmarshalText is the inverse of MarshalText.
func (r *Ref) UnmarshalText(text []byte) error {
	b, err := base64.RawStdEncoding.AppendDecode(nil, text)
	refs, ok := ParseRefs(b)
	if err != nil || !ok || len(refs) != 1 {
		return errors.New("malformed block address")
	}
	*r = refs[0]
	return nil
}
