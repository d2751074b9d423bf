package store

import (
	"context"
	"slices"

	"edk/internal/parallel"
	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

type (
	// A BlockSource gives the data of blocks, from a workspace or from a copy of it elsewhere.
	BlockSource = pack.BlockSource
	// An Extent is a range of a pack's stored bytes.
	Extent = pack.Extent
)

// Blocks returns the source of the workspace's blocks.
func (s *Store) Blocks() BlockSource { return s.blocks }

// ListBlocks returns the blocks that versions refer to and that excluded do not, in the order of their addresses.
func ListBlocks(ctx context.Context, from BlockSource, versions, excluded []Version) ([]Ref, error) {
	m := newMarker(ctx, from)
	m.excluded = newMarker(ctx, from)
	if err := m.excluded.markVersions(excluded); err != nil {
		return nil, err
	}
	if err := m.markVersions(versions); err != nil {
		return nil, err
	}
	return m.listBlocks(), nil
}

// A State is a workspace without its blocks, or an addition to one.
type State struct {
	Latest   Version   // ignored in an addition
	Versions []Version // oldest first; their Tags are ignored
	Tags     map[string]int
	Records  []Record
	// NextPack exceeds the number of every pack that a copy with these versions has committed.
	NextPack uint32
}

// ReadState returns the state of the workspace in one transaction, with only the versions after that number. Of the
// records that start with skippedPrefix it has only those from the key resumeKey on.
func (s *Store) ReadState(afterVersion int, skippedPrefix, resumeKey string) (State, error) {
	return view(s, func(t *boltfile.Tx) (state State, err error) {
		state.Tags, state.NextPack = t.Head.Tags, t.Head.FirstUncommittedPack
		if state.Latest, err = getLatestVersion(t); err != nil {
			return state, err
		}
		if state.Records, err = t.ListRecordsOutside(skippedPrefix, resumeKey); err != nil {
			return state, err
		}
		state.Records = slices.DeleteFunc(state.Records, isDroppedRecord)
		if afterVersion == 0 {
			state.Versions, err = listVersions(t)
		} else {
			state.Versions, err = listVersionsFrom(t, afterVersion+1, t.Head.VersionCount)
		}
		return state, err
	})
}

// An Addition is versions of another copy of a workspace, which the workspace lacks. Its Tags replace the workspace's.
type Addition struct {
	State

	// Blocks has the blocks of Versions that the workspace lacks, as ListBlocks orders them, and Source has their data.
	Blocks []Ref
	Source BlockSource
}

// Receive calls prepare while no version can be committed and no block deleted, and commits the addition that
// it returns, if any, atomically. Blocks are stored without being decoded, and keep their addresses.
func (s *Store) Receive(job *parallel.Job, prepare func() (*Addition, error)) error {
	lock, err := s.file.BlockSweeps(job, s.onWait)
	if err != nil {
		return err
	}
	defer lock.Close()
	w, err := s.Writer(job)
	if err != nil {
		return err
	}
	defer w.Close()
	addition, err := prepare()
	if err != nil || addition == nil {
		return err
	}
	return addition.writeTo(job, s.file)
}

// CreateFrom makes a workspace at path of the addition that prepare returns. It appears whole or not at all.
func CreateFrom(job *parallel.Job, path string, prepare func() (*Addition, error)) error {
	return boltfile.Create(job, path, func(to *boltfile.File) error {
		addition, err := prepare()
		if err != nil {
			return err
		}
		return addition.writeTo(job, to)
	})
}

// Replace atomically replaces a workspace that nobody has open with one made of the addition
// that prepare returns. It calls beforeRename once the new file is complete. Both may read the old workspace.
func Replace(job *parallel.Job, path string, prepare func(old *Store) (*Addition, error), beforeRename func(old *Store) error) error {
	return boltfile.Rewrite(job, path, func(from, to *boltfile.File) error {
		old := newStore(from)
		addition, err := prepare(old)
		if err == nil {
			err = addition.writeTo(job, to)
		}
		if err != nil {
			return err
		}
		return beforeRename(old)
	})
}

func (a *Addition) writeTo(job *parallel.Job, to *boltfile.File) error {
	last, err := pack.CopyBlocks(job, to, a.Source, a.Blocks, getCopyBatchBytes(job))
	if err != nil {
		return err
	}
	return to.Update(last, func(t *boltfile.Tx) error {
		t.Head.NextPack = max(t.Head.NextPack, a.NextPack)
		t.Head.FirstUncommittedPack = t.Head.NextPack
		if err := putVersions(t, a.Versions, a.Records); err != nil {
			return err
		}
		t.Head.Tags = map[string]int{}
		for name, number := range a.Tags {
			v, err := boltfile.GetVersion[storedVersion](t, number)
			if err != nil {
				return err
			}
			if v != nil {
				t.Head.Tags[name] = number
			}
		}
		return nil
	})
}
