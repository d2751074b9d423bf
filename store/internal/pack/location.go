package pack

import (
	"slices"
	"sync"
)

// A location is where a pack or a fragment is in its backend.
type location struct {
	pack Pack

	loadOnce  sync.Once // the rest is only for a fragment
	refs      []Ref
	positions []uint32 // of each of refs, in the fragment
	err       error
}

// loadLocations lists and caches the packs whose numbers are in [first, end).
func (r *Reader) loadLocations(first, end uint32) (map[uint32][]*location, error) {
	generation := r.backend.Generation()
	packs, err := r.backend.ListPacks(first, end)
	listed := make(map[uint32][]*location, len(packs))
	for _, p := range packs {
		listed[p.Number] = append(listed[p.Number], &location{pack: p})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.backend.Generation() != generation { // the list may belong to either generation
		return listed, err
	}
	if r.generation != generation {
		r.generation = generation
		clear(r.locations)
	}
	for number, locations := range listed {
		if !slices.EqualFunc(r.locations[number], locations, func(a, b *location) bool { return a.pack.Offset == b.pack.Offset }) {
			r.locations[number] = locations
		}
	}
	return listed, nil
}

// locateBlock returns the position of a saved block in the backend.
func (r *Reader) locateBlock(ref Ref) (int64, error) {
	r.mu.RLock()
	locations, isCurrent := r.locations[ref.pack], r.generation == r.backend.Generation()
	r.mu.RUnlock()
	if locations == nil || !isCurrent {
		const window = 64 // neighbouring packs cost less than another lookup
		first := ref.pack / window * window
		listed, err := r.loadLocations(first, first+window)
		if err != nil {
			return 0, err
		}
		locations = listed[ref.pack]
	}
	var original *location
	var indexErr error
	for _, l := range locations {
		if l.pack.FragmentID == 0 {
			original = l
			continue
		}
		l.loadOnce.Do(func() { l.loadIndex(r) })
		if i, ok := slices.BinarySearchFunc(l.refs, ref, CompareRefs); ok {
			return l.pack.Offset + int64(l.positions[i]), nil
		} else if l.err != nil {
			indexErr = l.err
		}
	}
	switch {
	case original != nil:
		return original.pack.Offset + int64(ref.offset), nil
	case indexErr != nil:
		return 0, indexErr
	}
	return 0, r.CorruptionError(ref, "is missing")
}

func (l *location) loadIndex(r *Reader) {
	l.refs, l.err = r.ReadIndex(l.pack)
	l.positions = make([]uint32, len(l.refs))
	for i := 1; i < len(l.refs); i++ {
		l.positions[i] = l.positions[i-1] + uint32(l.refs[i-1].StoredSize())
	}
}
