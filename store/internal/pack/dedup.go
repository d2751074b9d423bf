package pack

import (
	"slices"
	"sync"
)

// A dedupIndex finds a workspace's newest blocks by hash. Its writers share it, so each reads only the new packs' indexes.
type dedupIndex struct {
	mu         sync.RWMutex
	refsByHash map[uint64]Ref
	nextPack   uint32
	generation int64
}

// maxIndexedBlocks bounds the time of one update. The index holds at most three times as many.
const maxIndexedBlocks = 1 << 17

func (d *dedupIndex) find(hash uint64) (Ref, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	ref, ok := d.refsByHash[hash]
	return ref, ok
}

// update ignores errors, because a block that is not indexed is only not deduplicated.
func (d *dedupIndex) update(r *Reader, listPacks func(first uint32) ([]Pack, error)) {
	const costPerPack = 8
	d.mu.Lock()
	defer d.mu.Unlock()
	if generation := r.backend.Generation(); d.refsByHash == nil || d.generation != generation || len(d.refsByHash) > 2*maxIndexedBlocks {
		d.refsByHash, d.nextPack, d.generation = map[uint64]Ref{}, 0, generation
	}
	packs, _ := listPacks(d.nextPack)
	cost := 0
	for _, p := range slices.Backward(packs) {
		d.nextPack = max(d.nextPack, p.Number+1)
		refs, _ := r.ReadIndex(p)
		for _, ref := range refs {
			if old, ok := d.refsByHash[ref.hash]; !ok || old.pack < ref.pack {
				d.refsByHash[ref.hash] = ref
			}
		}
		if cost += len(refs) + costPerPack; cost > maxIndexedBlocks {
			return
		}
	}
}
