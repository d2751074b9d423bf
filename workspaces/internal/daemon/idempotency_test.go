package daemon

import (
	"path/filepath"
	"strconv"
	"testing"

	"edk/store"
)

func TestKeyLogKeepsTheNewestCommittedKeys(t *testing.T) {
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "w.db")
	requireNoError(store.Create(path))
	s, err := store.Open(t.Context(), path, store.Options{})
	requireNoError(err)
	defer s.Close()
	logs := []*KeyLog{{Capacity: 3}, {Capacity: 3}} // of two processes
	for version := range 10 {
		log := logs[version/3%2]
		requireNoError(log.Sync(s))
		requireNoError(s.Save(log.Add(map[string]string{strconv.Itoa(version): "request"}, version, true)...))
	}
	logs[1].Add(map[string]string{"10": "request"}, 10, true) // its commit fails
	for _, log := range logs {
		requireNoError(log.Sync(s))
		for version := range 11 {
			receipt, isFound := log.Find(strconv.Itoa(version))
			if isFound != (7 <= version && version <= 9) || isFound && receipt.Version != version {
				t.Errorf("key %d: got %v, %t", version, receipt, isFound)
			}
		}
	}
	if records, err := s.Records(keyBatchPrefix); len(records) != 3 {
		t.Errorf("got %d records (%v), expected 3", len(records), err)
	}
}
