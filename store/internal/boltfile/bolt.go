package boltfile

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// An openedBolt is a bbolt handle. bbolt caches the free list and assumes that nobody else writes, so
// the handle is valid only while the file is in the state that its last transaction left.
type openedBolt struct {
	*bolt.DB

	file       *os.File // bbolt's own descriptor, which holds its lock
	state      treeState
	mappedSize int
}

// withBolt runs one transaction on a file that is in the given state. It converts panics and memory faults, which
// are how bbolt reports corruption, to errors.
func (f *File) withBolt(state treeState, writable bool, expectedSize int, body func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = f.corruptionErrorf("its B-tree cannot be read (%v)", r)
		}
		if err != nil {
			_ = f.closeBolt() // the first error is the cause
		}
	}()
	expectedSize += 1 << 18 // remapping during the transaction would copy every pack
	if db := f.db; db == nil || db.state != state || writable && (db.IsReadOnly() || db.mappedSize < expectedSize) {
		if err := f.openBolt(writable, expectedSize); err != nil {
			return err
		}
	}
	if !writable {
		err = f.db.View(body)
		return errors.Join(err, f.releaseBolt(state))
	}
	if err := f.db.Update(body); err != nil {
		return fmt.Errorf("writing %s: %w", f.Name(), err)
	}
	// The transaction is durable, so no later failure is reported: each only costs time or space.
	written, _ := f.readMeta()
	f.checkedState = written.treeState
	if f.releaseBolt(written.treeState) == nil && written.pageCount > 0 && written.invalidMetaPageErr == nil {
		// bbolt rounds a file up to a power of two on Windows, and a failed write may have grown it.
		if size := int64(written.pageCount+1)*pageSize + int64(f.growthBytes); written.fileSize > size {
			_ = os.Truncate(f.Name(), size)
		}
	}
	return nil
}

func (f *File) openBolt(writable bool, expectedSize int) (err error) {
	if err := f.closeBolt(); err != nil {
		return err
	}
	db, isDraft := &openedBolt{}, f.txnLock == nil
	if writable {
		db.mappedSize = expectedSize + mappingHeadroom
	}
	db.DB, err = bolt.Open(f.Name(), 0o600, &bolt.Options{
		ReadOnly: !writable, PageSize: pageSize, NoStatistics: true, Timeout: 10 * time.Second,
		NoSync: isDraft, NoGrowSync: isDraft, InitialMmapSize: db.mappedSize,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			db.file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
			return db.file, err
		},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s: %w", f.Name(), ErrBusy)
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", f.Name(), err)
	}
	db.AllocSize = f.growthBytes // the default is 16 MB
	f.db = db
	return nil
}

// releaseBolt lets other processes open bbolt. It keeps the handle if the transaction lock can replace bbolt's own.
func (f *File) releaseBolt(state treeState) error {
	if (f.txnLock == nil || f.txnLock.Locked()) && unlockFile(f.db.file) {
		f.db.state = state
		return nil
	}
	return f.closeBolt()
}

func (f *File) closeBolt() error {
	db := f.db
	if db == nil {
		return nil
	}
	f.db = nil
	return db.Close()
}
