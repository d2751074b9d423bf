package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"edk/internal/parallel"
	"edk/store"
)

// A Pull prepares what a workspace lacks of a remote. It must be closed.
type Pull struct {
	// Result describes the last addition that was prepared.
	Result Result

	remote  *Remote
	policy  Policy
	depth   int
	fetcher fetcher
}

// StartPull reads the remote's head. If depth is not 0, the pull takes only that many of the newest versions.
// Objects wait in downloadDir until they are stored.
func (r *Remote) StartPull(policy Policy, depth int, downloadDir string) (*Pull, error) {
	if err := r.readHead(); err != nil {
		return nil, err
	}
	if r.manifests.getLatest().Sequence == 0 {
		return nil, fmt.Errorf("%s: %w", r.address, ErrNoRemote)
	}
	return &Pull{remote: r, policy: policy, depth: depth, fetcher: fetcher{remote: r, dir: downloadDir, isFetched: map[objectRef]bool{}}}, nil
}

// Close deletes the downloaded objects if isComplete, and otherwise leaves them for the next pull.
func (p *Pull) Close(isComplete bool) {
	if p.fetcher.close(); isComplete {
		_ = os.RemoveAll(p.fetcher.dir) // the next pull tries again
	}
}

// PrepareFastForward returns what s lacks, or nil. If s has versions that the remote lacks, it keeps them; but
// the error is ErrNotFastForward if the remote has others, or if isExact is set.
func (p *Pull) PrepareFastForward(s *store.Store, isExact bool) (*store.Addition, error) {
	r := p.remote
	state, err := r.readState(s, p.policy)
	if err != nil {
		return nil, err
	}
	relation, err := r.compareHistories(s, state)
	switch {
	case err != nil:
		return nil, err
	case isExact && (relation == isAhead || relation == hasDiverged):
		return nil, ErrNotFastForward
	case relation == hasDiverged:
		return nil, r.newDivergenceError(s, state)
	}
	e, err := r.loadExchange(state, p.policy)
	if err != nil {
		return nil, err
	}
	tags, err := e.mergeTags(r.address)
	if err != nil && isExact {
		return nil, ErrNotFastForward
	} else if err != nil {
		return nil, err
	}
	versions, err := r.manifests.listVersions(state.Latest.Number, p.depth)
	if err != nil {
		return nil, err
	}
	if versions, err = p.addTaggedVersions(s, versions, tags); err != nil {
		return nil, err
	}
	p.fetcher.local, p.fetcher.localNextPack = s.Blocks(), state.NextPack
	a, err := p.newAddition(versions, state.Latest)
	if err != nil {
		return nil, err
	}
	if a.Blocks, err = p.fetcher.fetchBlocks(a.Blocks); err != nil {
		return nil, err
	}
	winner := e.remoteRecords
	if relation == isAhead {
		winner = e.localRecords
	}
	isChanged := p.addRecords(a, e, state, e.mergeRecords(winner))
	p.Result = Result{
		Version: max(state.Latest.Number, r.manifests.getLatest().Latest.Number), Versions: len(versions),
		Changed: len(versions) > 0 || isChanged || !maps.Equal(tags, state.Tags),
	}
	if a.Tags, e.localTags = tags, tags; len(e.encodeBase()) == 0 && !p.Result.Changed {
		return nil, nil
	}
	a.Records = append(a.Records, e.encodeBase()...)
	return a, nil
}

// addTaggedVersions adds the older versions that tags name and that s has dropped or never pulled, unless there is a depth.
// It then deletes the tags whose versions the workspace will still lack.
func (p *Pull) addTaggedVersions(s *store.Store, versions []store.Version, tags map[string]int) ([]store.Version, error) {
	compareNumber := func(v store.Version, number int) int { return cmp.Compare(v.Number, number) }
	for name, number := range tags {
		index, isListed := slices.BinarySearchFunc(versions, number, compareNumber)
		if isListed {
			continue
		}
		if _, err := s.Version(number); err == nil {
			continue
		} else if !errors.Is(err, store.ErrNoVersion) {
			return nil, err
		}
		var later []store.Version
		if p.depth == 0 {
			var err error
			if later, err = p.remote.manifests.listVersions(number-1, 0); err != nil {
				return nil, err
			}
		}
		if len(later) > 0 && later[0].Number == number {
			versions = slices.Insert(versions, index, later[0])
		} else {
			delete(tags, name)
		}
	}
	return versions, nil
}

// PrepareWhole returns the remote as a new workspace. old, if not nil, is a workspace that it will replace.
func (p *Pull) PrepareWhole(old *store.Store) (_ *store.Addition, err error) {
	r := p.remote
	var state store.State
	if old != nil {
		if state, err = r.readState(old, p.policy); err != nil {
			return nil, err
		}
		p.fetcher.local, p.fetcher.localNextPack = old.Blocks(), state.NextPack
	}
	e, err := r.loadExchange(state, p.policy)
	if err != nil {
		return nil, err
	}
	versions, err := r.manifests.listVersions(0, p.depth)
	if err != nil {
		return nil, err
	}
	a, err := p.newAddition(versions, store.Version{})
	if err != nil {
		return nil, err
	}
	if _, err := p.fetcher.fetchBlocks(a.Blocks); err != nil {
		return nil, err
	}
	for _, record := range state.Records { // so that only those that change need adding
		if e.localRecords[record.Key] != "" && e.localRecords[record.Key] == e.remoteRecords[record.Key] {
			a.Records = append(a.Records, record)
		}
	}
	p.addRecords(a, e, state, e.remoteRecords)
	a.Tags = maps.Clone(e.remoteTags)
	maps.DeleteFunc(a.Tags, func(_ string, number int) bool {
		return !slices.ContainsFunc(versions, func(v store.Version) bool { return v.Number == number })
	})
	e.base, e.storedBase, e.localTags = syncBase{}, nil, a.Tags
	a.Records = append(a.Records, e.encodeBase()...)
	p.Result = Result{Version: r.manifests.getLatest().Latest.Number, Versions: len(versions), Changed: true}
	return a, nil
}

// newAddition returns versions with their history records, and with their blocks that base lacks.
func (p *Pull) newAddition(versions []store.Version, base store.Version) (a *store.Addition, err error) {
	r, latest := p.remote, p.remote.manifests.getLatest()
	a = &store.Addition{State: store.State{Versions: versions, NextPack: latest.NextPack}, Source: &p.fetcher}
	a.Records = []store.Record{newAncestorRecord(latest.Latest)}
	if len(versions) == 0 {
		return a, nil
	}
	isPulled := map[string]bool{}
	for _, v := range versions {
		isPulled[p.policy.FormatHistoryPrefix(v.Number)] = true
	}
	var objects, historyRefs []objectRef
	for _, m := range r.manifests.loaded {
		if !slices.ContainsFunc(m.Versions, func(v remoteVersion) bool { return isPulled[p.policy.FormatHistoryPrefix(v.Number)] }) {
			continue
		}
		if m.History != (objectRef{}) {
			historyRefs = append(historyRefs, m.History)
		}
		if m.Versions[0].Number > base.Number && m.Versions[0].Number >= versions[0].Number && p.fetcher.localNextPack < m.NextPack {
			for _, o := range m.Objects { // all are needed, and ListBlocks would fetch one at a time
				objects = append(objects, o.objectRef)
			}
		}
	}
	histories := make([]map[string][]byte, len(historyRefs))
	err = parallel.For(r.job, len(histories), func(i int) (err error) {
		histories[i], err = readJSON[map[string][]byte](r, historyRefs[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, history := range slices.Backward(histories) {
		for _, key := range slices.Sorted(maps.Keys(history)) {
			if isPulled[key[:strings.LastIndex(key, "/")+1]] {
				a.Records = append(a.Records, store.Record{Key: key, Value: history[key]})
			}
		}
	}
	if err := p.fetcher.fetchObjects(objects); err != nil {
		return nil, err
	}
	a.Blocks, err = store.ListBlocks(r.job, &p.fetcher, versions, []store.Version{base})
	return a, err
}

// addRecords adds to a the writes that turn the workspace's shared records into merged, and reports whether there are any.
func (p *Pull) addRecords(a *store.Addition, e *exchange, state store.State, merged map[string]string) (isChanged bool) {
	localValues := map[string][]byte{}
	for _, record := range state.Records {
		localValues[record.Key] = record.Value
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(merged)), maps.Keys(e.localRecords))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if merged[key] != e.localRecords[key] {
			value := p.policy.Import(key, e.valuesByHash[merged[key]], localValues[key], e.localRecords[key] != e.base.Records[key])
			a.Records, isChanged = append(a.Records, store.Record{Key: key, Value: value}), true
		}
	}
	e.localRecords = merged
	return isChanged
}
