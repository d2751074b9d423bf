package store

import (
	"slices"

	"edk/internal/parallel"
	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

const (
	// A sweep reads the description of every retained table, so it waits until writes have added 1 byte for every 8 stored.
	sweepRatio = 8
	// A pack is replaced with a fragment once half of it, and at least this many bytes, are garbage.
	minReclaimedBytes = 8 << 10
)

// A sweeper deletes the blocks that no version refers to.
type sweeper struct {
	job    *parallel.Job
	store  *Store
	live   *marker
	latest int // the number of the newest version that live has marked
}

// sweep makes the space of released versions reusable, if that is due. It holds the writer lock for one batch of packs at a time.
func (s *Store) sweep(job *parallel.Job) error {
	head, err := s.readHead()
	if err != nil || !head.HasGarbage || head.AddedBytes*sweepRatio < head.SweptBytes {
		return err
	}
	lock, err := s.file.TryLockSweep()
	if lock == nil {
		return err
	}
	defer lock.Close()
	packs, err := s.file.ListCommittedPacks(0)
	if err != nil {
		return err
	}
	w := &sweeper{job: job, store: s, live: newMarker(job, s.blocks)}
	if err := w.markRoots(); err != nil {
		return err
	}
	var batch []pack.Pack
	keptBytes, batchBytes := 0, 0
	for i, p := range packs {
		live, isSparse, err := w.findLiveBlocks(p)
		if err != nil {
			return err
		}
		if isSparse {
			batch, batchBytes = append(batch, p), batchBytes+sumStoredSizes(live)+minReclaimedBytes/2
			keptBytes += sumStoredSizes(live)
		} else {
			keptBytes += p.StoredSize()
		}
		if len(batch) > 0 && (batchBytes >= getCopyBatchBytes(job) || i == len(packs)-1) {
			if err := w.compactPacks(batch); err != nil {
				return err
			}
			batch, batchBytes = nil, 0
		}
	}
	return s.file.Update(nil, func(t *boltfile.Tx) error {
		t.Head.HasGarbage = t.Head.Epoch != head.Epoch // another process may have released more
		t.Head.SweptBytes, t.Head.AddedBytes = int64(keptBytes), 0
		return nil
	})
}

// markRoots marks the versions that are new since the last call, and the dropped ones that a reader may have open.
// It reads them in that order, because another process may drop versions meanwhile.
func (w *sweeper) markRoots() error {
	list := w.store.Versions // which detects a version that corruption has hidden
	if w.latest > 0 {
		list = func() ([]Version, error) { return w.store.listVersionsAfter(w.latest) }
	}
	versions, err := list()
	if err != nil {
		return err
	}
	if len(versions) > 0 {
		w.latest = versions[len(versions)-1].Number
	}
	records, err := w.store.Records(droppedPrefix)
	if err != nil {
		return err
	}
	for _, record := range records {
		roots, ok := pack.ParseRefs(record.Value)
		if !ok {
			return boltfile.CorruptionErrorf(w.store.file.Name(), "the record %s is malformed", record.Key)
		}
		for _, root := range roots {
			versions = append(versions, Version{Root: root})
		}
	}
	return w.live.markVersions(versions)
}

// findLiveBlocks returns the marked blocks of p, and whether they are few enough for p to be replaced.
func (w *sweeper) findLiveBlocks(p pack.Pack) (live []Ref, isSparse bool, err error) {
	refs, err := w.store.blocks.ReadIndex(p)
	live = slices.DeleteFunc(refs, func(ref Ref) bool { return !w.live.isMarked(ref) })
	garbageBytes := p.DataSize - sumStoredSizes(live)
	return live, len(live) == 0 || garbageBytes >= max(p.DataSize/2, minReclaimedBytes), err
}

func sumStoredSizes(refs []Ref) (size int) {
	for _, ref := range refs {
		size += ref.StoredSize()
	}
	return size
}

// compactPacks atomically replaces each pack with a fragment of its live blocks, if it has any.
func (w *sweeper) compactPacks(packs []pack.Pack) error {
	if err := w.markRoots(); err != nil { // so that little is left to mark under the lock
		return err
	}
	lock, err := w.store.file.LockWriter(w.job, w.store.onWait)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := w.markRoots(); err != nil { // deduplication may have revived a block
		return err
	}
	var replaced, fragments []pack.Pack
	for _, p := range packs {
		live, isSparse, err := w.findLiveBlocks(p)
		if err != nil {
			return err
		}
		if !isSparse {
			continue
		}
		if replaced = append(replaced, p); len(live) > 0 {
			fragment, err := pack.NewFragment(w.store.blocks, live)
			if err != nil {
				return err
			}
			fragments = append(fragments, fragment)
		}
	}
	return w.store.file.Update(fragments, func(t *boltfile.Tx) error { return t.DeletePacks(replaced) })
}
