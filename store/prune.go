package store

import (
	"fmt"
	"strings"
	"time"

	"edk/internal/parallel"
	"edk/store/internal/boltfile"
)

// droppedPrefix starts the key of a record that holds the contents refs of dropped versions, until no reader can
// have them open. The key continues with the epoch in which they were dropped and the number of the first.
const droppedPrefix = "store/dropped/"

func isDroppedRecord(r Record) bool { return strings.HasPrefix(r.Key, droppedPrefix) }

func formatDroppedKey(epoch, number int) string {
	return fmt.Sprintf("%s%020d/%020d", droppedPrefix, epoch, number)
}

// Retention limits a workspace's history. A version that exceeds either limit expires, unless it is
// the latest or is tagged.
type Retention struct {
	Versions int       // how many of the newest to keep; 0 is no limit
	Oldest   time.Time // of the oldest to keep; zero is no limit
	// RecordPrefix, if set, returns the prefix of the records that are deleted with a version.
	RecordPrefix func(number int) string
}

// Prune drops the expired versions and returns their numbers. Readers and writers go on meanwhile. Once every Store
// that was open has been closed, this or a later call makes the space reusable. Tables that were read through s
// become invalid, and s must have no Writer.
func (s *Store) Prune(job *parallel.Job, r Retention) (dropped []int, err error) {
	if err := s.pin.Close(); err != nil {
		return nil, err
	}
	hasWork, err := view(s, func(t *boltfile.Tx) (bool, error) {
		expired, err := r.findExpired(t, 1)
		if err != nil || len(expired) > 0 {
			return true, err
		}
		unreleased, err := t.ListRecords(droppedPrefix)
		return len(unreleased) > 0, err
	})
	for err == nil && hasWork && job.Err() == nil {
		var numbers []int
		err = s.file.Update(nil, func(t *boltfile.Tx) (err error) {
			if numbers, err = r.dropExpired(t); err != nil {
				return err
			}
			return releaseDropped(t)
		})
		if err == nil {
			dropped, hasWork = append(dropped, numbers...), len(numbers) == versionPageSize
		}
	}
	if err != nil {
		return dropped, err
	}
	return dropped, s.sweep(job)
}

// findExpired returns up to limit expired versions, oldest first.
func (r Retention) findExpired(t *boltfile.Tx, limit int) (expired []Version, err error) {
	remainingCount := t.Head.VersionCount
	err = boltfile.ScanVersions(t, 0, func(stored boltfile.Version[storedVersion]) bool {
		v := newVersion(stored, t.Head.Tags)
		isExpired := v.Number < t.Head.Latest && (r.Versions > 0 && remainingCount > r.Versions || v.Time.Before(r.Oldest))
		if isExpired && len(v.Tags) == 0 {
			expired = append(expired, v)
		}
		remainingCount--
		return isExpired && len(expired) < limit
	})
	return expired, err
}

func (r Retention) dropExpired(t *boltfile.Tx) (numbers []int, _ error) {
	expired, err := r.findExpired(t, versionPageSize)
	if err != nil || len(expired) == 0 {
		return nil, err
	}
	var roots []byte
	for _, v := range expired {
		numbers, roots = append(numbers, v.Number), v.Root.AppendTo(roots)
		if r.RecordPrefix == nil {
			continue
		}
		records, err := t.ListRecords(r.RecordPrefix(v.Number))
		if err == nil {
			err = deleteRecords(t, records)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, number := range numbers {
		if err := t.DeleteVersion(number); err != nil {
			return nil, err
		}
	}
	return numbers, t.PutRecords([]Record{{Key: formatDroppedKey(t.Head.Epoch, numbers[0]), Value: roots}})
}

func deleteRecords(t *boltfile.Tx, records []Record) error {
	for i := range records {
		records[i].Value = nil
	}
	return t.PutRecords(records)
}

// releaseDropped forgets the dropped versions that no reader can have open: those of two epochs ago or earlier.
func releaseDropped(t *boltfile.Tx) error {
	for range 2 {
		if err := t.AdvanceEpoch(); err != nil {
			return err
		}
	}
	records, err := t.ListRecords(droppedPrefix)
	if err != nil {
		return err
	}
	count, firstPinned := 0, formatDroppedKey(max(t.Head.Epoch-1, 0), 0)
	for count < len(records) && records[count].Key < firstPinned {
		count++
	}
	t.Head.HasGarbage = t.Head.HasGarbage || count > 0
	return deleteRecords(t, records[:count])
}
