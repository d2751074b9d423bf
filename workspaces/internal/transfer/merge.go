package transfer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edk/internal/diag"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// basePrefix, followed by a hash of a remote's location, is the key of a syncBase.
const basePrefix = "remote/bases/"

// IsBaseRecord reports whether a record is what a workspace remembers of its last exchange with a remote.
func IsBaseRecord(key string) bool { return strings.HasPrefix(key, basePrefix) }

// HasRemote reports whether a workspace has been pushed or pulled.
func HasRemote(s *store.Store) (bool, error) {
	bases, err := s.Records(basePrefix)
	return len(bases) > 0, err
}

// A syncBase has each tag, and the hash of each record, as a workspace and a remote last agreed on it.
// Tags and records change without a new version, so this is what tells which side has changed one.
type syncBase struct {
	Sequence int               `json:"sequence"` // of the remote's latest manifest at the time
	Tags     map[string]int    `json:"tags,omitempty"`
	Records  map[string]string `json:"records,omitempty"`
}

// A Policy says how a workspace's records travel.
type Policy struct {
	// HistoryPrefix starts the keys of the records that belong to one version, which never change.
	// FormatHistoryPrefix returns the start of those of one version, and sorts by number.
	HistoryPrefix       string
	FormatHistoryPrefix func(number int) string
	// Export returns a record's value without what is particular to this copy, or nil if the record stays local.
	Export func(store.Record) []byte
	// Import is the inverse of Export, and returns nil to delete the record. remote and local, the record's
	// current value, may each be nil. isConflict is set if local has changed since the last exchange.
	Import func(key string, remote, local []byte, isConflict bool) []byte
}

// mergeMaps merges local and remote, which both derive from base. The zero value is an absent entry.
// resolve gives the value of an entry that both have changed.
func mergeMaps[V comparable](base, local, remote map[string]V, resolve func(key string) V) map[string]V {
	var absent V
	merged := map[string]V{}
	for _, side := range []map[string]V{local, remote} {
		for key := range side {
			switch {
			case local[key] == remote[key] || remote[key] == base[key]:
				merged[key] = local[key]
			case local[key] == base[key]:
				merged[key] = remote[key]
			default:
				merged[key] = resolve(key)
			}
		}
	}
	maps.DeleteFunc(merged, func(_ string, value V) bool { return value == absent })
	return merged
}

// advanceBase returns base with the entries on which local and remote now agree.
func advanceBase[V comparable](base, local, remote map[string]V) map[string]V {
	var absent V
	next := map[string]V{}
	for _, side := range []map[string]V{local, remote} {
		for key := range side {
			if next[key] = base[key]; local[key] == remote[key] {
				next[key] = local[key]
			}
		}
	}
	maps.DeleteFunc(next, func(_ string, value V) bool { return value == absent })
	return next
}

// An exchange is the tags and the exported records of both sides.
type exchange struct {
	baseKey    string
	storedBase []byte
	base       syncBase

	remoteSequence        int
	localTags, remoteTags map[string]int
	// localRecords and remoteRecords map keys to hashes, and valuesByHash has the values.
	localRecords, remoteRecords map[string]string
	valuesByHash                map[string][]byte
}

func (e *exchange) addValue(value []byte) (hash string) {
	hash = catalog.Hash(value)
	e.valuesByHash[hash] = value
	return hash
}

// encodeGroups returns the objects that hold records, by the first segment of their keys.
func (e *exchange) encodeGroups(records map[string]string) map[string][]byte {
	groups := map[string]map[string][]byte{}
	for key, hash := range records {
		name, _, _ := strings.Cut(key, "/")
		if groups[name] == nil {
			groups[name] = map[string][]byte{}
		}
		groups[name][key] = e.valuesByHash[hash]
	}
	encoded := map[string][]byte{}
	for name, group := range groups {
		encoded[name] = catalog.Marshal(group)
	}
	return encoded
}

func (p Policy) isShared(key string) bool {
	return !strings.HasPrefix(key, p.HistoryPrefix) && !strings.HasPrefix(key, "remote/") && !strings.HasPrefix(key, "store/")
}

// loadExchange fetches only the groups of records that differ from the workspace's.
func (r *Remote) loadExchange(state store.State, policy Policy) (*exchange, error) {
	latest := r.manifests.getLatest()
	e := &exchange{
		baseKey: basePrefix + catalog.Hash([]byte(r.backend.getLocation())), localTags: state.Tags, remoteTags: latest.Tags,
		remoteSequence: latest.Sequence,
		localRecords:   map[string]string{}, remoteRecords: map[string]string{}, valuesByHash: map[string][]byte{},
	}
	for _, record := range state.Records {
		if record.Key == e.baseKey {
			e.storedBase = record.Value
		} else if value := policy.Export(record); value != nil && policy.isShared(record.Key) {
			e.localRecords[record.Key] = e.addValue(value)
		}
	}
	if e.storedBase != nil {
		if err := json.Unmarshal(e.storedBase, &e.base); err != nil {
			return nil, fmt.Errorf("%w: the record %s: %w", store.ErrDamaged, e.baseKey, err)
		}
	}
	if latest.Sequence < e.base.Sequence { // the remote was deleted or restored, so it has not changed what it lacks
		e.base = syncBase{}
	}
	localGroups := e.encodeGroups(e.localRecords)
	for name, ref := range latest.Records {
		var group map[string][]byte
		var err error
		if newObjectRef(localGroups[name]) == ref {
			err = json.Unmarshal(localGroups[name], &group)
		} else {
			group, err = readJSON[map[string][]byte](r, ref)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range group {
			if policy.isShared(key) {
				e.remoteRecords[key] = e.addValue(value)
			}
		}
	}
	return e, nil
}

// mergeTags fails if each side has set one tag to a different version.
func (e *exchange) mergeTags(address string) (map[string]int, error) {
	var conflicts []string
	tags := mergeMaps(e.base.Tags, e.localTags, e.remoteTags, func(name string) int {
		if e.localTags[name] != 0 && e.remoteTags[name] != 0 {
			conflicts = append(conflicts, name)
		}
		return max(e.localTags[name], e.remoteTags[name])
	})
	if len(conflicts) == 0 {
		return tags, nil
	}
	name := slices.Min(conflicts)
	return nil, diag.Errorf(diag.Pos{}, "the tag %q names version %d in the workspace and version %d in %s", name, e.localTags[name], e.remoteTags[name], address).
		Hintf("remove the local one with workspace tag --delete %s", name)
}

// mergeRecords takes a record that both sides have changed from winner, which is the records of either.
func (e *exchange) mergeRecords(winner map[string]string) map[string]string {
	return mergeMaps(e.base.Records, e.localRecords, e.remoteRecords, func(key string) string { return winner[key] })
}

// encodeBase returns the record of the base for the sides as they now are, unless that is already stored.
func (e *exchange) encodeBase() []store.Record {
	value := catalog.Marshal(syncBase{
		e.remoteSequence, advanceBase(e.base.Tags, e.localTags, e.remoteTags), advanceBase(e.base.Records, e.localRecords, e.remoteRecords),
	})
	if string(value) == string(e.storedBase) {
		return nil
	}
	return []store.Record{{Key: e.baseKey, Value: value}}
}
