package daemon

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"edk/store"
	"edk/workspaces/internal/catalog"
)

const (
	// MaxIdempotencyKeys is how many of the newest keys a workspace remembers at least.
	MaxIdempotencyKeys = 100_000
	// keyBatchPrefix, followed by a sequence number, is the record of a keyBatch.
	keyBatchPrefix = "idempotency/batch/"
	// keyRevisionRecord holds a random value that changes with every batch.
	keyRevisionRecord = "idempotency/revision"
)

// A keyBatch is the keyed writes of one commit.
type keyBatch struct {
	Sequence int64             `json:"sequence"`
	Version  int               `json:"version"`
	Changed  bool              `json:"changed"`
	Requests map[string]string `json:"requests"` // the hash of each request, by the hash of its key
}

func (b *keyBatch) formatRecordKey() string {
	return fmt.Sprintf("%s%020d", keyBatchPrefix, b.Sequence)
}

// A Receipt is the stored result of a keyed write.
type Receipt struct {
	RequestHash string
	Version     int
	Changed     bool
}

// A KeyLog is the idempotency keys of a workspace, in memory. Every method needs the writer lock.
type KeyLog struct {
	Capacity int

	revision []byte
	batches  []*keyBatch // oldest first
	byKey    map[string]*keyBatch
}

// Sync reloads the log if the store has other keys, as after a restart, a failed commit or another process's commit.
func (l *KeyLog) Sync(s *store.Store) error {
	revision, err := s.Record(keyRevisionRecord)
	if err != nil || l.byKey != nil && bytes.Equal(revision, l.revision) {
		return err
	}
	records, err := s.Records(keyBatchPrefix)
	if err != nil {
		return err
	}
	loaded := KeyLog{Capacity: l.Capacity, revision: revision, byKey: map[string]*keyBatch{}}
	for _, record := range records {
		batch := &keyBatch{}
		if err := json.Unmarshal(record.Value, batch); err != nil {
			return fmt.Errorf("%w: the record %s: %w", store.ErrDamaged, record.Key, err)
		}
		loaded.addBatch(batch)
	}
	*l = loaded
	return nil
}

func (l *KeyLog) addBatch(batch *keyBatch) {
	l.batches = append(l.batches, batch)
	for key := range batch.Requests {
		l.byKey[key] = batch
	}
}

// Find returns the receipt of the write whose key has keyHash.
func (l *KeyLog) Find(keyHash string) (Receipt, bool) {
	batch := l.byKey[keyHash]
	if batch == nil {
		return Receipt{}, false
	}
	return Receipt{batch.Requests[keyHash], batch.Version, batch.Changed}, true
}

// Add adds the requests of a commit, evicts the oldest keys beyond Capacity, and returns the records
// that the commit must include. If it fails, the next Sync undoes the call.
func (l *KeyLog) Add(requests map[string]string, version int, changed bool) []store.Record {
	batch := &keyBatch{Version: version, Changed: changed, Requests: requests}
	if len(l.batches) > 0 {
		batch.Sequence = l.batches[len(l.batches)-1].Sequence + 1
	}
	l.addBatch(batch)
	l.revision = []byte(rand.Text())
	records := []store.Record{{Key: keyRevisionRecord, Value: l.revision}, {Key: batch.formatRecordKey(), Value: catalog.Marshal(batch)}}
	for oldest := l.batches[0]; len(l.byKey)-len(oldest.Requests) >= l.Capacity; oldest = l.batches[0] {
		for key := range oldest.Requests {
			delete(l.byKey, key)
		}
		records, l.batches = append(records, store.Record{Key: oldest.formatRecordKey()}), l.batches[1:]
	}
	return records
}
