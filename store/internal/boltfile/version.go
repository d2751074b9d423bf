package boltfile

import "encoding/json"

// A Version is a version's number and its value, which is stored as JSON.
type Version[T any] struct {
	Number int
	Value  T
}

func versionKey(number int) string { return string(be.AppendUint64(nil, uint64(number))) }

// GetVersion returns the version with that number, or nil if there is none.
func GetVersion[T any](t *Tx, number int) (found *Version[T], err error) {
	err = ScanVersions(t, number, func(v Version[T]) bool {
		if v.Number == number {
			found = &v
		}
		return false
	})
	return found, err
}

// ListVersions returns every version, oldest first.
func ListVersions[T any](t *Tx) (versions []Version[T], err error) {
	err = ScanVersions(t, 0, func(v Version[T]) bool {
		versions = append(versions, v)
		return true
	})
	if err == nil && len(versions) != t.Head.VersionCount {
		return nil, t.file.corruptionErrorf("it has %d versions, expected %d", len(versions), t.Head.VersionCount)
	}
	return versions, err
}

// ScanVersions calls visit with each version from the number first on, until it returns false.
func ScanVersions[T any](t *Tx, first int, visit func(Version[T]) bool) error {
	isMalformed := false
	err := t.scanEntries(versionBucket, []byte(versionKey(first)), func(key, value []byte) bool {
		var v Version[T]
		if isMalformed = len(key) != 8 || json.Unmarshal(value, &v.Value) != nil; isMalformed {
			return false
		}
		v.Number = int(be.Uint64(key))
		return visit(v)
	})
	if isMalformed {
		return t.file.corruptionErrorf("a version is malformed")
	}
	return err
}

// DeleteVersion removes a version that exists and is not the latest. Its packs stay.
func (t *Tx) DeleteVersion(number int) error {
	t.Head.VersionCount--
	return t.bucket(versionBucket).Delete([]byte(versionKey(number)))
}

// PutVersion adds a version and commits every stored pack. The packs are in this transaction or an
// earlier one, so a crash can leave orphan packs but never a partial version.
func (t *Tx) PutVersion(number int, value any) error {
	t.Head.Latest, t.Head.FirstUncommittedPack = max(t.Head.Latest, number), t.Head.NextPack
	t.Head.VersionCount++
	t.bucket(versionBucket).FillPercent = 1
	return t.putJSON(versionBucket, versionKey(number), value)
}
