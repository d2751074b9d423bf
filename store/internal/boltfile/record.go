package boltfile

import "bytes"

// A Record is a key and its value. Writing one with a nil Value deletes it.
type Record struct {
	Key   string
	Value []byte
}

// GetRecord returns a record's value, or nil if there is none.
func (t *Tx) GetRecord(key string) ([]byte, error) { return t.get(recordBucket, key) }

// ListRecords returns the records whose keys start with prefix, in key order.
func (t *Tx) ListRecords(prefix string) ([]Record, error) {
	records, err := t.findEntries(recordBucket, prefix, bytes.HasPrefix)
	if err == nil && prefix == "" && len(records) != t.Head.RecordCount {
		return nil, t.file.corruptionErrorf("it has %d records, expected %d", len(records), t.Head.RecordCount)
	}
	return records, err
}

// ListRecordsOutside returns every record except those from the key from up to but not including the key to.
func (t *Tx) ListRecordsOutside(from, to string) ([]Record, error) {
	before, err := t.findEntries(recordBucket, "", func(key, _ []byte) bool { return string(key) < from })
	if err != nil {
		return nil, err
	}
	after, err := t.findEntries(recordBucket, to, func(_, _ []byte) bool { return true })
	return append(before, after...), err
}

// PutRecords writes or deletes each record.
func (t *Tx) PutRecords(records []Record) error {
	for _, r := range records {
		old, err := t.GetRecord(r.Key)
		if err != nil {
			return err
		}
		if old != nil {
			t.Head.RecordCount--
		}
		if r.Value == nil {
			err = t.bucket(recordBucket).Delete([]byte(r.Key))
		} else {
			t.Head.RecordCount++
			err = t.put(recordBucket, r.Key, r.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
