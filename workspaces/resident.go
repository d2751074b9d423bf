package workspaces

import (
	"context"
	"sync"

	"edk/store"
	"edk/workspaces/internal/catalog"
)

// cacheMemoryDivisor is the ratio of a resident workspace's memory budget to its block cache.
const cacheMemoryDivisor = 8

// A residentState is what the sessions of a long-running process share.
type residentState struct {
	store *store.Resident

	mu sync.Mutex
	// snapshots has the latest few versions, each at the index that its number gives.
	snapshots [4]*catalog.Snapshot
}

// keepResident returns a handle that keeps the workspace's file, decoded metadata and recently read blocks between
// calls, until release. Like w, it holds no lock between calls. The streams of its snapshots are shared and immutable.
func (w *Workspace) keepResident(maxCacheBytes int64) (resident *Workspace, release func() error) {
	resident = new(*w)
	cacheBytes := min(maxCacheBytes, w.root.job(context.Background()).Memory/cacheMemoryDivisor)
	resident.resident = &residentState{store: store.NewResident(w.Path(), cacheBytes)}
	return resident, resident.resident.store.Close
}

// readSnapshot returns the metadata of v.
func (s *session) readSnapshot(v store.Version) (*catalog.Snapshot, error) {
	snap := s.resident.findSnapshot(v)
	if snap == nil {
		var err error
		if snap, err = catalog.ReadSnapshot(s.store, v); err != nil {
			return nil, err
		}
		s.resident.cacheSnapshot(snap)
	}
	snap = new(*snap)
	snap.Version = v // its tags may have changed
	return snap, nil
}

// findSnapshot returns the cached snapshot of v, or nil. r may be nil.
func (r *residentState) findSnapshot(v store.Version) *catalog.Snapshot {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if snap := r.snapshots[v.Number%len(r.snapshots)]; snap != nil && snap.Version.ID == v.ID {
		return snap
	}
	return nil
}

// cacheSnapshot does nothing if r is nil.
func (r *residentState) cacheSnapshot(snap *catalog.Snapshot) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshots[snap.Version.Number%len(r.snapshots)] = snap
}
