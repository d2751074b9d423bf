package transfer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"edk/internal/parallel"
	"edk/store"
)

// A manifest is the object that describes one push.
type manifest struct {
	Sequence int `json:"sequence"` // counts pushes from 1
	// Earlier has the manifest before this one, and those whose sequences come from clearing that one's lowest
	// bits in turn. A reader can thus fetch any number of manifests in a logarithmic number of rounds.
	Earlier []manifestRef `json:"earlier,omitempty"`

	Latest   versionID       `json:"latest"`
	NextPack uint32          `json:"next_pack"`
	Versions []remoteVersion `json:"versions,omitempty"` // those that this push added
	Objects  []dataObject    `json:"objects,omitempty"`  // their blocks that no earlier push has
	// History has the records that belong to those versions, such as the task log.
	History objectRef `json:"history,omitzero"`

	// Tags and Records are complete. Records maps the first segment of some keys to the object that holds them.
	Tags    map[string]int       `json:"tags,omitempty"`
	Records map[string]objectRef `json:"records,omitempty"`
}

type manifestRef struct {
	Sequence int `json:"sequence"`
	objectRef
}

type versionID struct {
	Number int    `json:"number"`
	ID     string `json:"id"`
}

type remoteVersion struct {
	versionID

	Parent  string    `json:"parent,omitempty"`
	Time    time.Time `json:"time"`
	Message string    `json:"message,omitempty"`
	Summary []byte    `json:"summary,omitempty"`
	Root    store.Ref `json:"root"`
}

func newRemoteVersion(v store.Version) remoteVersion {
	return remoteVersion{versionID{v.Number, v.ID}, v.Parent, v.Time, v.Message, v.Summary, v.Root}
}

func (v remoteVersion) toLocal() store.Version {
	return store.Version{Number: v.Number, ID: v.ID, Parent: v.Parent, Time: v.Time, Message: v.Message, Summary: v.Summary, Root: v.Root}
}

// A dataObject is the concatenation of some extents, which ascend.
type dataObject struct {
	objectRef

	Extents []store.Extent `json:"extents"`
}

// isValid reports whether m can be the manifest with that sequence.
func (m *manifest) isValid(sequence int) bool {
	number := 0
	for _, v := range m.Versions {
		if v.Number <= number || v.ID == "" {
			return false
		}
		number = v.Number
	}
	earlier := sequence - 1
	for _, ref := range m.Earlier {
		if ref.Sequence != earlier {
			return false
		}
		earlier &= earlier - 1
	}
	for _, o := range m.Objects {
		size := int64(0)
		for _, e := range o.Extents {
			if size += e.Size; e.Size <= 0 || e.Size > o.Size || e.Pack >= m.NextPack {
				return false
			}
		}
		if !o.isValid() || size != o.Size {
			return false
		}
	}
	return m.Sequence == sequence && earlier == 0 && m.Latest.Number > 0 && m.NextPack <= math.MaxInt32 &&
		(number == 0 || m.Versions[len(m.Versions)-1].versionID == m.Latest)
}

// A manifestLog loads a remote's manifests on demand, newest first. It is not safe for concurrent use.
type manifestLog struct {
	remote    *Remote
	latestRef manifestRef
	loaded    []*manifest // consecutive, newest first
	extents   []locatedExtent
}

// A locatedExtent is an extent and its position in an object.
type locatedExtent struct {
	store.Extent

	object   objectRef
	position int64
}

// getLatest returns the newest manifest, or an empty one.
func (l *manifestLog) getLatest() *manifest {
	if len(l.loaded) == 0 {
		return &manifest{}
	}
	return l.loaded[0]
}

func (l *manifestLog) loadLatest(ref manifestRef) error {
	l.latestRef = ref
	return l.load([]manifestRef{ref}, ref.Sequence)
}

// listEarlierRefs returns Earlier for the next manifest.
func (l *manifestLog) listEarlierRefs() []manifestRef {
	if len(l.loaded) == 0 {
		return nil
	}
	sequence := l.latestRef.Sequence
	earlier := slices.DeleteFunc(slices.Clone(l.loaded[0].Earlier), func(ref manifestRef) bool { return ref.Sequence > sequence&(sequence-1) })
	return append([]manifestRef{l.latestRef}, earlier...)
}

// loadWhile doubles the loaded manifests until there are no more, or needsEarlier is false for the oldest.
func (l *manifestLog) loadWhile(needsEarlier func(oldest *manifest) bool) error {
	for len(l.loaded) > 0 {
		oldest := l.loaded[len(l.loaded)-1]
		if oldest.Sequence == 1 || !needsEarlier(oldest) {
			break
		}
		if err := l.load(oldest.Earlier, max(oldest.Sequence-len(l.loaded), 1)); err != nil {
			return err
		}
	}
	return nil
}

// load adds the manifests that refs lead to, down to the sequence first.
func (l *manifestLog) load(refs []manifestRef, first int) error {
	isRequested := map[int]bool{}
	for len(refs) > 0 {
		var round []manifestRef
		for _, ref := range refs {
			if ref.Sequence >= first && !isRequested[ref.Sequence] {
				isRequested[ref.Sequence], round = true, append(round, ref)
			}
		}
		fetched := make([]*manifest, len(round))
		err := parallel.For(l.remote.job, len(round), func(i int) error {
			m, err := readJSON[manifest](l.remote, round[i].objectRef)
			if fetched[i] = &m; err == nil && !m.isValid(round[i].Sequence) {
				return l.remote.corruptionErrorf("the manifest %s is inconsistent", round[i].getName())
			}
			return err
		})
		if err != nil {
			return err
		}
		refs = nil
		for _, m := range fetched {
			l.loaded, refs = append(l.loaded, m), append(refs, m.Earlier...)
			l.addExtents(m)
		}
	}
	slices.SortFunc(l.loaded, func(a, b *manifest) int { return b.Sequence - a.Sequence })
	slices.SortFunc(l.extents, func(a, b locatedExtent) int {
		return cmp.Or(cmp.Compare(a.Pack, b.Pack), cmp.Compare(a.Offset, b.Offset))
	})
	return nil
}

func (l *manifestLog) addExtents(m *manifest) {
	for _, o := range m.Objects {
		position := int64(0)
		for _, e := range o.Extents {
			l.extents = append(l.extents, locatedExtent{e, o.objectRef, position})
			position += e.Size
		}
	}
}

// locateBlock returns the object that holds a block and its position there, and whether the remote has the block.
func (l *manifestLog) locateBlock(ref store.Ref) (object objectRef, position int64, isFound bool, err error) {
	target, index := ref.Extent(), 0
	search := func() bool {
		index, isFound = slices.BinarySearchFunc(l.extents, target, locatedExtent.Compare)
		return isFound
	}
	err = l.loadWhile(func(oldest *manifest) bool { return target.Pack < oldest.NextPack && !search() })
	if err != nil || !search() {
		return objectRef{}, 0, false, err
	}
	e := l.extents[index]
	return e.object, e.position + int64(target.Offset-e.Offset), true, nil
}

// listVersions returns the remote's versions whose numbers exceed after, oldest first. If
// limit is not 0, it returns only that many of the newest.
func (l *manifestLog) listVersions(after, limit int) ([]store.Version, error) {
	collect := func() (versions []store.Version) {
		for _, m := range slices.Backward(l.loaded) {
			for _, v := range m.Versions {
				if v.Number > after {
					versions = append(versions, v.toLocal())
				}
			}
		}
		return versions
	}
	err := l.loadWhile(func(oldest *manifest) bool {
		isComplete := oldest.Latest.Number <= after || len(oldest.Versions) > 0 && oldest.Versions[0].Number <= after+1
		return !isComplete && (limit == 0 || len(collect()) < limit)
	})
	versions := collect()
	for i := 1; i < len(versions) && err == nil; i++ {
		if versions[i].Number <= versions[i-1].Number {
			err = l.remote.corruptionErrorf("it has version %d after version %d", versions[i].Number, versions[i-1].Number)
		}
	}
	if limit > 0 {
		versions = versions[max(len(versions)-limit, 0):]
	}
	return versions, err
}
