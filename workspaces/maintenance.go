package workspaces

import (
	"context"
	"errors"
	"slices"

	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/transfer"
)

// Clone copies the workspace, with its history, to a new one. The copy owns no sink's destination and no replication slot.
func (w *Workspace) Clone(ctx context.Context, to *Workspace) error {
	s, err := w.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := to.root.create(); err != nil {
		return err
	}
	return to.wrapError(s.store.Clone(s.job, to.Path(), isClonedRecord))
}

func isClonedRecord(key string) bool {
	return !build.IsSinkRecord(key) && !build.IsSlotRecord(key) && !transfer.IsBaseRecord(key)
}

// GCResult is what GC did.
type GCResult struct {
	Dropped []int `json:"dropped"` // versions
	Before  int64 `json:"size_before"`
	After   int64 `json:"size_after"`
}

// GC drops all but the newest keep versions and the tagged ones, and shrinks the
// file. If any would go, confirm is asked first, unless it is nil; its error ends the call.
func (w *Workspace) GC(ctx context.Context, keep int, confirm func(drop []int) error) (*GCResult, error) {
	if keep < 1 {
		return nil, errors.New("gc must keep at least 1 version")
	}
	before, err := w.Log(ctx, 0)
	if err != nil {
		return nil, err
	}
	var drop []int
	for _, v := range slices.Backward(before[min(keep, len(before)):]) {
		if len(v.Tags) == 0 {
			drop = append(drop, v.Number)
		}
	}
	if len(drop) > 0 && confirm != nil {
		if err := confirm(drop); err != nil {
			return nil, err
		}
	}
	done, err := store.GC(w.root.job(ctx), w.Path(), keep, func(key string) bool {
		_, dropped := slices.BinarySearch(drop, parseRunVersion(key))
		return !dropped
	})
	if err != nil {
		return nil, w.wrapError(err)
	}
	// Others may have committed or tagged since the list was made.
	after, err := w.Log(ctx, 0)
	kept := map[int]bool{}
	for _, v := range after {
		kept[v.Number] = true
	}
	r := &GCResult{Dropped: []int{}, Before: done.Before, After: done.After}
	for _, v := range slices.Backward(before) {
		if !kept[v.Number] {
			r.Dropped = append(r.Dropped, v.Number)
		}
	}
	return r, err
}

// Verified is what Verify checked.
type Verified struct {
	Versions int   `json:"versions"`
	Blocks   int   `json:"blocks"`
	Bytes    int64 `json:"bytes"`
}

// Verify checks every stored byte of every version.
func (w *Workspace) Verify(ctx context.Context) (*Verified, error) {
	s, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	done, err := s.store.Verify(s.job)
	if err != nil {
		return nil, err
	}
	return new(Verified(done)), nil
}
