package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"edk/store/internal/boltfile"
)

// A Version is one committed state of a workspace. Numbers count from 1.
type Version struct {
	Number int
	// ID identifies the version in every copy of the workspace. Parent is the ID of the version
	// before; it is empty for the first, and for one that release 0.1.0 wrote.
	ID, Parent string
	Time       time.Time
	Message    string
	Tags       []string
	Summary    []byte // the committer's own; it comes with every listing, so keep it small

	Root Ref // of its Contents
}

type storedVersion struct {
	Time     time.Time `json:"time"`
	Message  string    `json:"message,omitempty"`
	Summary  []byte    `json:"summary,omitempty"`
	Contents Ref       `json:"contents"`
	ID       string    `json:"id,omitempty"` // empty in format 1
	Parent   string    `json:"parent,omitempty"`
}

const versionIDSize = 16

func newVersionID() string {
	var id [versionIDSize]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// deriveVersionID returns the id of a version of format 1, which is the same in every copy of its file.
func deriveVersionID(v Version) string {
	sum := sha256.Sum256(v.Root.AppendTo(fmt.Appendf(nil, "%d %d ", v.Number, v.Time.UnixNano())))
	return hex.EncodeToString(sum[:versionIDSize])
}

// Latest returns the newest version, whose Number is 0 if there is none.
func (s *Store) Latest() (Version, error) { return view(s, getLatestVersion) }

// Version returns the version with that number.
func (s *Store) Version(number int) (Version, error) {
	return view(s, func(t *boltfile.Tx) (Version, error) { return getVersion(t, number) })
}

// Versions returns every version, oldest first.
func (s *Store) Versions() ([]Version, error) { return view(s, listVersions) }

// mapValues applies f to each value, in key order so that the file's layout is deterministic.
func mapValues[T, U any](in map[string]T, f func(T) (U, error)) (out map[string]U, err error) {
	out = make(map[string]U, len(in))
	for _, key := range slices.Sorted(maps.Keys(in)) {
		if out[key], err = f(in[key]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func getLatestVersion(t *boltfile.Tx) (Version, error) {
	if t.Head.Latest == 0 {
		return Version{}, nil
	}
	return getVersion(t, t.Head.Latest)
}

func getVersion(t *boltfile.Tx, number int) (Version, error) {
	stored, err := boltfile.GetVersion[storedVersion](t, number)
	if err != nil {
		return Version{}, err
	}
	if stored != nil {
		return newVersion(*stored, t.Head.Tags), nil
	}
	if number < 1 || number > t.Head.Latest {
		return Version{}, fmt.Errorf("%w: %d; the latest is %d", ErrNoVersion, number, t.Head.Latest)
	}
	if _, err := listVersions(t); err != nil { // rules out corruption as the cause
		return Version{}, err
	}
	return Version{}, fmt.Errorf("%w: %d was dropped by gc or retention, or was not pulled", ErrNoVersion, number)
}

func listVersions(t *boltfile.Tx) ([]Version, error) {
	stored, err := boltfile.ListVersions[storedVersion](t)
	versions := make([]Version, len(stored))
	for i, v := range stored {
		versions[i] = newVersion(v, t.Head.Tags)
	}
	return versions, err
}

func newVersion(stored boltfile.Version[storedVersion], tags map[string]int) Version {
	value := stored.Value
	v := Version{
		Number: stored.Number, ID: value.ID, Parent: value.Parent,
		Time: value.Time, Message: value.Message, Summary: value.Summary, Root: value.Contents,
	}
	if v.ID == "" {
		v.ID = deriveVersionID(v)
	}
	for tag, number := range tags {
		if number == v.Number {
			v.Tags = append(v.Tags, tag)
		}
	}
	slices.Sort(v.Tags)
	return v
}

func (v Version) toStored() storedVersion {
	return storedVersion{v.Time, v.Message, v.Summary, v.Root, v.ID, v.Parent}
}

// putVersions adds versions, without their tags, and writes records.
func putVersions(t *boltfile.Tx, versions []Version, records []Record) error {
	for _, v := range versions {
		if err := t.PutVersion(v.Number, v.toStored()); err != nil {
			return err
		}
	}
	return t.PutRecords(records)
}

// versionPageSize bounds the versions that one transaction reads or drops, and so how long it blocks others.
const versionPageSize = 1024

// listVersionsAfter returns the versions whose numbers exceed number, oldest first.
func (s *Store) listVersionsAfter(number int) (versions []Version, _ error) {
	for {
		page, err := view(s, func(t *boltfile.Tx) ([]Version, error) { return listVersionsFrom(t, number+1, versionPageSize) })
		if versions = append(versions, page...); err != nil || len(page) < versionPageSize {
			return versions, err
		}
		number = page[len(page)-1].Number
	}
}

// listVersionsFrom returns up to limit versions, from the number first on.
func listVersionsFrom(t *boltfile.Tx, first, limit int) (versions []Version, err error) {
	err = boltfile.ScanVersions(t, first, func(stored boltfile.Version[storedVersion]) bool {
		versions = append(versions, newVersion(stored, t.Head.Tags))
		return len(versions) < limit
	})
	return versions, err
}

// Tag names a version, moving the tag if it exists. Number 0 removes the tag.
func (w *Writer) Tag(name string, number int) error {
	return w.update(func(t *boltfile.Tx) error {
		if number == 0 {
			delete(t.Head.Tags, name)
			return nil
		}
		t.Head.Tags[name] = number
		_, err := getVersion(t, number)
		return err
	})
}
