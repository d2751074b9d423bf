package transfer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"edk/internal/diag"
	"edk/store"
)

// ancestorPrefix, followed by a number, is the key of a record that holds the id of a version that was
// pushed or pulled. It proves a fast-forward after gc or retention has dropped that version.
const ancestorPrefix = "remote/ancestors/"

func newAncestorRecord(v versionID) store.Record {
	return store.Record{Key: ancestorPrefix + strconv.Itoa(v.Number), Value: []byte(v.ID)}
}

// An ancestry maps the numbers of some of a history's versions to their ids.
type ancestry map[int]string

func newAncestry(versions []store.Version, records []store.Record) ancestry {
	ids := ancestry{}
	for _, record := range records {
		if suffix, ok := strings.CutPrefix(record.Key, ancestorPrefix); ok {
			number, _ := strconv.Atoi(suffix)
			ids[number] = string(record.Value)
		}
	}
	for _, v := range versions {
		if ids[v.Number] = v.ID; v.Parent != "" {
			ids[v.Number-1] = v.Parent
		}
	}
	return ids
}

// A relation is how a workspace's history compares with a remote's.
type relation int

const (
	isEqual relation = iota
	isAhead
	isBehind
	hasDiverged
)

// compareHistories relates the workspace s, whose state has the versions after the remote's latest, to the remote.
func (r *Remote) compareHistories(s *store.Store, state store.State) (relation, error) {
	local, remote := versionID{state.Latest.Number, state.Latest.ID}, r.manifests.getLatest().Latest
	switch {
	case local == remote:
		return isEqual, nil
	case remote.Number == 0:
		return isAhead, nil
	case local.Number == 0:
		return isBehind, nil
	case local.Number > remote.Number:
		base, err := s.Version(remote.Number)
		if err != nil && !errors.Is(err, store.ErrNoVersion) {
			return 0, err
		}
		if base.ID == remote.ID || newAncestry(state.Versions, state.Records)[remote.Number] == remote.ID {
			return isAhead, nil
		}
		return hasDiverged, nil
	}
	versions, err := r.manifests.listVersions(local.Number, 0)
	if err == nil && newAncestry(versions, nil)[local.Number] == "" { // the next version has no parent, or was never pushed
		versions, err = r.manifests.listVersions(local.Number-1, 0)
	}
	if newAncestry(versions, nil)[local.Number] == local.ID {
		return isBehind, err
	}
	return hasDiverged, err
}

// newDivergenceError names the latest version that both histories are known to have.
func (r *Remote) newDivergenceError(s *store.Store, state store.State) error {
	localVersions, err := s.Versions()
	if err != nil {
		return err
	}
	remoteVersions, err := r.manifests.listVersions(0, 0)
	if err != nil {
		return err
	}
	common, remoteIDs := 0, newAncestry(remoteVersions, nil)
	for number, id := range newAncestry(localVersions, state.Records) {
		if remoteIDs[number] == id {
			common = max(common, number)
		}
	}
	divergence := "the histories have no version in common"
	if common > 0 {
		divergence = fmt.Sprintf("the histories part after version %d", common)
	}
	return diag.Errorf(diag.Pos{}, "%w: %s; the workspace is at version %d and %s is at version %d",
		ErrNotFastForward, divergence, state.Latest.Number, r.address, r.manifests.getLatest().Latest.Number).
		Hintf("workspace pull --overwrite takes the remote's history and keeps this one as a clone; then make the changes again")
}
