package boltfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Format is the version of the storage format.
const Format = 2

const (
	headBucket    = "heads"
	headKey       = "head"
	packBucket    = "packs"
	versionBucket = "versions"
	recordBucket  = "records"
)

// Head is rewritten by every transaction. Its counts detect entries that corruption has hidden, and TxID detects
// a stale page from an earlier transaction.
type Head struct {
	Format               int            `json:"format"`
	TxID                 int            `json:"tx"`
	Latest               int            `json:"latest"`
	VersionCount         int            `json:"versions"`
	RecordCount          int            `json:"records"`
	NextPack             uint32         `json:"nextPack"`
	FirstUncommittedPack uint32         `json:"committed"` // no version refers to this pack or a later one
	Tags                 map[string]int `json:"tags"`

	// Generation is incremented when packs are deleted or fragments are added, which invalidates cached locations.
	Generation int64 `json:"generation,omitempty"`
	// Epoch selects the lock that a new reader holds. See Pin.
	Epoch int `json:"epoch,omitempty"`
	// HasGarbage is set if dropped versions have been released since the last sweep.
	HasGarbage bool `json:"garbage,omitempty"`
	// SweptBytes is the size of the packs after the last sweep, and AddedBytes that of those stored since.
	SweptBytes int64 `json:"swept,omitempty"`
	AddedBytes int64 `json:"added,omitempty"`
}

// A Tx is a bbolt transaction in which every value is checksummed with its key. The values that it returns are copies.
type Tx struct {
	Head Head

	tx   *bolt.Tx
	file *File
	meta meta
}

func initializeBuckets(tx *bolt.Tx) error {
	for _, name := range []string{headBucket, packBucket, versionBucket, recordBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	t := &Tx{tx: tx, Head: Head{Format: Format, NextPack: 1, FirstUncommittedPack: 1, Tags: map[string]int{}}}
	return t.writeHead()
}

func (t *Tx) readHead() error {
	if t.bucket(headBucket) == nil {
		return t.file.corruptionErrorf("it has no head record, or is not a workspace")
	}
	value, err := t.get(headBucket, headKey)
	if err != nil {
		return err
	}
	err = json.Unmarshal(value, &t.Head)
	if t.Head.Format > Format {
		return fmt.Errorf("%s: %w: it has storage format %d, and this edk reads format %d; upgrade edk",
			t.file.Name(), ErrNewer, t.Head.Format, Format)
	}
	if err != nil || uint64(t.Head.TxID) != t.meta.txID {
		return t.file.corruptionErrorf("its head record is missing or stale")
	}
	return nil
}

func (t *Tx) writeHead() error {
	t.Head.TxID = t.tx.ID()
	return t.putJSON(headBucket, headKey, t.Head)
}

func (t *Tx) bucket(name string) *bolt.Bucket { return t.tx.Bucket([]byte(name)) }

func (t *Tx) openCursor(bucket string) (*bolt.Cursor, error) {
	b := t.bucket(bucket)
	if b == nil {
		return nil, t.file.corruptionErrorf("the bucket %q is missing", bucket)
	}
	return b.Cursor(), nil
}

func computeChecksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

// AppendChecksum returns a copy of value followed by the checksum of key and value.
func AppendChecksum(key, value []byte) []byte {
	return le.AppendUint32(slices.Clip(value), computeChecksum(key, value))
}

// VerifyChecksum is the inverse of AppendChecksum.
func VerifyChecksum(key, stored []byte) (value []byte, ok bool) {
	n := len(stored) - crc32.Size
	if n < 0 || computeChecksum(key, stored[:n]) != le.Uint32(stored[n:]) {
		return nil, false
	}
	return stored[:n], true
}

func (t *Tx) put(bucket, key string, value []byte) error {
	return t.bucket(bucket).Put([]byte(key), AppendChecksum([]byte(key), value))
}

func (t *Tx) putJSON(bucket, key string, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return t.put(bucket, key, value)
}

// get returns the value of key, or nil if there is none.
func (t *Tx) get(bucket, key string) ([]byte, error) {
	found, err := t.findEntries(bucket, key, bytes.Equal)
	if len(found) == 0 {
		return nil, err
	}
	return found[0].Value, err
}

// findEntries returns the matching entries from the key start on.
func (t *Tx) findEntries(bucket, start string, matches func(key, start []byte) bool) (found []Record, err error) {
	startKey := []byte(start)
	err = t.scanEntries(bucket, startKey, func(key, value []byte) bool {
		if !matches(key, startKey) {
			return false
		}
		found = append(found, Record{string(key), bytes.Clone(value)})
		return true
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// scanEntries calls visit with each entry from the key start on, until it returns false. It also verifies the entry
// before them, because a corrupt key that misdirected the search would be that one or the last one visited.
func (t *Tx) scanEntries(bucket string, start []byte, visit func(key, value []byte) bool) error {
	c, err := t.openCursor(bucket)
	if err != nil {
		return err
	}
	c.Seek(start)
	key, stored := c.Prev()
	if key == nil {
		key, stored = c.First()
	}
	for ; key != nil; key, stored = c.Next() {
		value, ok := VerifyChecksum(key, stored)
		if !ok {
			return t.file.corruptionErrorf("an entry in the bucket %q fails its checksum", bucket)
		}
		if bytes.Compare(key, start) >= 0 && !visit(key, value) {
			break
		}
	}
	return nil
}
