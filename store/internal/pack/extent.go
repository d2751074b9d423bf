package pack

import "cmp"

// An Extent is a range of the stored bytes of an original pack: whole blocks, with their checksums.
type Extent struct {
	Pack   uint32 `json:"pack"`
	Offset uint32 `json:"offset"`
	Size   int64  `json:"size"`
}

// Extent returns the stored bytes that hold the block, which is not inline.
func (r Ref) Extent() Extent { return Extent{r.pack, r.offset, int64(r.StoredSize())} }

// Compare returns 0 if e contains other, and otherwise orders the two by their starts.
func (e Extent) Compare(other Extent) int {
	if e.Pack == other.Pack && e.Offset <= other.Offset && int64(other.Offset)+other.Size <= int64(e.Offset)+e.Size {
		return 0
	}
	return cmp.Or(cmp.Compare(e.Pack, other.Pack), cmp.Compare(e.Offset, other.Offset), -1)
}

// AppendStored appends the stored bytes of the block, whose data is given, to dst.
func (r Ref) AppendStored(dst, data []byte) []byte { return appendSegments(dst, data, r.hash) }

// DecodeStored is the inverse of AppendStored, in place. It reports whether the bytes are those of the block.
func (r Ref) DecodeStored(stored []byte) (data []byte, ok bool) {
	data, ok = verifySegments(stored, r.hash, 0)
	return data, ok && r.Matches(data)
}
