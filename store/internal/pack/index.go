package pack

import "edk/store/internal/boltfile"

const (
	indexEntrySize         = 12
	fragmentIndexEntrySize = 16
)

// appendIndex appends to the data of p its index, the index's checksum and the padding.
func appendIndex(data []byte, p Pack, index []byte) []byte {
	data = append(data, boltfile.AppendChecksum(p.Name(), index)...)
	return append(data, make([]byte, p.StoredSize()-len(data))...)
}

// ReadIndex returns the refs of the blocks in a saved pack, in order.
func (r *Reader) ReadIndex(p Pack) ([]Ref, error) {
	stored := make([]byte, p.IndexSize)
	if _, err := r.backend.ReadAt(stored, p.Offset+int64(p.DataSize)); err != nil {
		return nil, err
	}
	index, ok := boltfile.VerifyChecksum(p.Name(), stored)
	if !ok {
		return nil, boltfile.CorruptionErrorf(r.backend.Name(), "the index of pack %d fails its checksum", p.Number)
	}
	entrySize := indexEntrySize
	if p.FragmentID != 0 {
		entrySize = fragmentIndexEntrySize
	}
	refs, offset := make([]Ref, len(index)/entrySize), uint32(0)
	for i := range refs {
		entry := index[i*entrySize:]
		if p.FragmentID != 0 {
			offset = le.Uint32(entry[indexEntrySize:])
		}
		refs[i] = Ref{pack: p.Number, offset: offset, size: le.Uint32(entry[8:]), hash: le.Uint64(entry)}
		offset += uint32(refs[i].StoredSize())
	}
	return refs, nil
}
