package transfer

import (
	"errors"
	"maps"
	"strings"

	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

const (
	// targetObjectSize is constant so that a repeated push makes the same objects, and skips those that were sent.
	targetObjectSize = 4 << 20
	maxPushAttempts  = 5
)

// A Result is what a push or pull did.
type Result struct {
	Version  int  `json:"version"`  // the latest of the receiving side, afterwards
	Versions int  `json:"versions"` // how many were copied
	Changed  bool `json:"changed"`  // whether any version, tag or record was
}

// Push sends the remote what it lacks of s, which must have a version.
func (r *Remote) Push(s *store.Store, policy Policy) (Result, error) {
	var sent Result
	for attempt := 1; ; attempt++ {
		result, err := r.tryPush(s, policy)
		if !errors.Is(err, errHeadMoved) || attempt == maxPushAttempts {
			// A conditional write also fails if it is retried after its reply was lost. Then nothing is left to send.
			if err == nil && !result.Changed && sent.Changed {
				return sent, nil
			}
			return result, err
		}
		sent = result
	}
}

func (r *Remote) readState(s *store.Store, policy Policy) (store.State, error) {
	latest := r.manifests.getLatest().Latest.Number
	return s.ReadState(latest, policy.HistoryPrefix, policy.FormatHistoryPrefix(latest+1))
}

func (r *Remote) tryPush(s *store.Store, policy Policy) (Result, error) {
	if err := r.readHead(); err != nil {
		return Result{}, err
	}
	state, err := r.readState(s, policy)
	if err != nil {
		return Result{}, err
	}
	previous := r.manifests.getLatest()
	switch relation, err := r.compareHistories(s, state); {
	case err != nil:
		return Result{}, err
	case relation == hasDiverged:
		return Result{}, r.newDivergenceError(s, state)
	case relation == isBehind:
		return Result{}, diag.Errorf(diag.Pos{}, "%w: the workspace is at version %d, and %s continues from there to version %d",
			ErrNotFastForward, state.Latest.Number, r.address, previous.Latest.Number).Hintf("run workspace pull first")
	}
	e, err := r.loadExchange(state, policy)
	if err != nil {
		return Result{}, err
	}
	m := &manifest{
		Sequence: previous.Sequence + 1, Earlier: r.manifests.listEarlierRefs(),
		Latest: versionID{state.Latest.Number, state.Latest.ID}, NextPack: max(state.NextPack, previous.NextPack),
	}
	if m.Tags, err = e.mergeTags(r.address); err != nil {
		return Result{}, err
	}
	records := e.mergeRecords(e.localRecords)
	result := Result{Version: m.Latest.Number, Versions: len(state.Versions)}
	result.Changed = result.Versions > 0 || !maps.Equal(m.Tags, previous.Tags) || !maps.Equal(records, e.remoteRecords)
	if result.Changed {
		if err := r.uploadVersions(s, m, state, policy); err != nil {
			return result, err
		}
		if m.Records, err = r.uploadGroups(e.encodeGroups(records)); err != nil {
			return result, err
		}
		// Before the head moves, so that a kill cannot leave a remote whose latest version the workspace forgets.
		if err := saveRecords(s, newAncestorRecord(m.Latest)); err != nil {
			return result, err
		}
		if err := r.publish(m); err != nil {
			return result, err
		}
		e.remoteSequence = m.Sequence
	}
	e.remoteTags, e.remoteRecords = m.Tags, records
	return result, saveRecords(s, e.encodeBase()...)
}

// saveRecords ignores that a workspace is read-only: it then cannot change, so it has nothing to remember.
func saveRecords(s *store.Store, records ...store.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := s.Save(records...); !store.IsReadOnly(err) {
		return err
	}
	return nil
}

func (r *Remote) publish(m *manifest) error {
	ref, err := r.upload(catalog.Marshal(m))
	if err != nil {
		return err
	}
	data := catalog.Marshal(head{remoteFormat, manifestRef{m.Sequence, ref}})
	r.countRequest(int64(len(data)))
	return r.wrapError("writing", headName, r.backend.swap(r.job, headName, r.headRevision, data))
}

func (r *Remote) uploadGroups(groups map[string][]byte) (refs map[string]objectRef, err error) {
	refs = map[string]objectRef{}
	for name, data := range groups {
		if refs[name] = newObjectRef(data); refs[name] != r.manifests.getLatest().Records[name] {
			if _, err := r.upload(data); err != nil {
				return nil, err
			}
		}
	}
	return refs, nil
}

// uploadVersions uploads the blocks and the history records of state's versions, and adds them to m.
func (r *Remote) uploadVersions(s *store.Store, m *manifest, state store.State, policy Policy) error {
	if len(state.Versions) == 0 {
		return nil
	}
	for _, v := range state.Versions {
		m.Versions = append(m.Versions, newRemoteVersion(v))
	}
	refs, err := r.listMissingBlocks(s, state.Versions)
	if err != nil {
		return err
	}
	groups := groupBlocks(refs)
	m.Objects = make([]dataObject, len(groups))
	err = parallel.For(r.job, len(groups), func(i int) (err error) {
		m.Objects[i], err = r.uploadBlocks(s.Blocks(), groups[i])
		return err
	})
	history, end := map[string][]byte{}, policy.FormatHistoryPrefix(m.Latest.Number+1)
	for _, record := range state.Records {
		if strings.HasPrefix(record.Key, policy.HistoryPrefix) && record.Key < end {
			history[record.Key] = record.Value
		}
	}
	if err == nil && len(history) > 0 {
		m.History, err = r.upload(catalog.Marshal(history))
	}
	return err
}

// listMissingBlocks returns the blocks of versions that the remote lacks. It has every block of its latest version,
// so its earlier manifests are needed only for an older block outside that, as after a rollback.
func (r *Remote) listMissingBlocks(s *store.Store, versions []store.Version) (missing []store.Ref, _ error) {
	base, err := s.Version(r.manifests.getLatest().Latest.Number)
	if err != nil && !errors.Is(err, store.ErrNoVersion) {
		return nil, err
	}
	refs, err := store.ListBlocks(r.job, s.Blocks(), versions, []store.Version{base})
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		_, _, isFound, err := r.manifests.locateBlock(ref)
		if err != nil {
			return nil, err
		}
		if !isFound {
			missing = append(missing, ref)
		}
	}
	return missing, nil
}

// groupBlocks splits refs into the contents of objects.
func groupBlocks(refs []store.Ref) (groups [][]store.Ref) {
	first, size := 0, 0
	for i, ref := range refs {
		if size += ref.StoredSize(); size >= targetObjectSize || i == len(refs)-1 {
			groups, first, size = append(groups, refs[first:i+1]), i+1, 0
		}
	}
	return groups
}

var objectBuffers parallel.Pool[byte]

func (r *Remote) uploadBlocks(from store.BlockSource, refs []store.Ref) (o dataObject, err error) {
	size := 0
	for _, ref := range refs {
		size += ref.StoredSize()
	}
	buffer := objectBuffers.Get(size)
	data := (*buffer)[:0]
	for _, ref := range refs {
		err := from.WithBlock(ref, func(block []byte) error {
			data = ref.AppendStored(data, block)
			return nil
		})
		if err != nil {
			return o, err
		}
		e, last := ref.Extent(), len(o.Extents)-1
		if last >= 0 && o.Extents[last].Pack == e.Pack && int64(o.Extents[last].Offset)+o.Extents[last].Size == int64(e.Offset) {
			o.Extents[last].Size += e.Size
		} else {
			o.Extents = append(o.Extents, e)
		}
	}
	if o.objectRef, err = r.upload(data); err == nil { // a failed request may still be reading data
		objectBuffers.Put(buffer)
	}
	return o, err
}
