package store

import "edk/store/internal/boltfile"

// Record returns a record's value, or nil if there is none.
func (s *Store) Record(key string) ([]byte, error) {
	return view(s, func(t *boltfile.Tx) ([]byte, error) { return t.GetRecord(key) })
}

// Records returns the records whose keys start with prefix, in key order.
func (s *Store) Records(prefix string) ([]Record, error) {
	return view(s, func(t *boltfile.Tx) ([]Record, error) { return t.ListRecords(prefix) })
}

// Save writes records in a transaction of their own. It works after the job
// was cancelled or a Put failed.
func (w *Writer) Save(records ...Record) error {
	return w.update(func(t *boltfile.Tx) error { return t.PutRecords(records) })
}
