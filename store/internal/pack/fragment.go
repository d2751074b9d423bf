package pack

import (
	"context"

	"github.com/zeebo/xxh3"
)

// A BlockSource gives the data of blocks. *Reader implements it.
type BlockSource interface {
	// WithBlock calls use with a block's verified data, which is valid only during the call.
	WithBlock(ref Ref, use func([]byte) error) error
	// CorruptionError reports a defect of a block.
	CorruptionError(ref Ref, defect string) error
}

// NewFragment returns a fragment that holds the blocks of refs, which are sorted and belong to one pack.
func NewFragment(from BlockSource, refs []Ref) (Pack, error) {
	p := Pack{Number: refs[0].pack}
	var index []byte
	for _, ref := range refs {
		index = le.AppendUint32(le.AppendUint32(le.AppendUint64(index, ref.hash), ref.size), ref.offset)
		p.DataSize += ref.StoredSize()
	}
	p.IndexSize, p.FragmentID = len(index)+checksumSize, xxh3.Hash(index)|1
	data := make([]byte, 0, p.StoredSize())
	for _, ref := range refs {
		err := from.WithBlock(ref, func(block []byte) error {
			data = appendSegments(data, block, ref.hash)
			return nil
		})
		if err != nil {
			return Pack{}, err
		}
	}
	p.Value = appendIndex(data, p, index)
	return p, nil
}

// CopyBlocks saves the blocks of refs, which are sorted, as fragments, so that they keep their addresses.
// It saves about batchBytes at a time, and returns the last batch unsaved, for the caller's commit.
func CopyBlocks(ctx context.Context, to Backend, from BlockSource, refs []Ref, batchBytes int) (batch []Pack, _ error) {
	for size := 0; len(refs) > 0; {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if size >= batchBytes {
			if err := to.SavePacks(batch); err != nil {
				return nil, err
			}
			batch, size = nil, 0
		}
		count := 1
		for count < len(refs) && refs[count].pack == refs[0].pack {
			count++
		}
		p, err := NewFragment(from, refs[:count])
		if err != nil {
			return nil, err
		}
		batch, size, refs = append(batch, p), size+p.StoredSize(), refs[count:]
	}
	return batch, nil
}
