package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"edk/internal/parallel"
	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

// A Writer makes tables, and versions of them. Put and Patch may be called
// concurrently. It must be closed.
type Writer struct {
	job   *parallel.Job
	file  *boltfile.File // nil for a scratch writer
	packs *pack.Writer
	// loadDedupIndex indexes the blocks of earlier versions, so that they are not stored
	// again. A small write skips it to save time.
	loadDedupIndex func()

	latest Version
	close  func() error
}

var errScratch = errors.New("a scratch writer cannot change a workspace")

// Writer blocks until it is the workspace's only writer, or the job is cancelled.
// The latest version does not change afterwards, except through this writer.
func (s *Store) Writer(job *parallel.Job) (*Writer, error) {
	lock, err := s.file.LockWriter(job, s.onWait)
	if err != nil {
		return nil, err
	}
	var head boltfile.Head
	latest, err := view(s, func(t *boltfile.Tx) (Version, error) {
		head = t.Head
		if err := t.CheckPagesOnce(); err != nil {
			return Version{}, err
		}
		return getLatestVersion(t)
	})
	if err == nil && head.FirstUncommittedPack < head.NextPack {
		err = s.file.DeleteOrphanPacks()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	w := &Writer{job: job, file: s.file, packs: pack.NewWriter(s.blocks, head.NextPack, job.Memory), latest: latest}
	w.loadDedupIndex = sync.OnceFunc(func() { s.indexPacks(w.packs) })
	s.isWriting.Store(true)
	w.close = sync.OnceValue(func() error {
		s.isWriting.Store(false)
		if hasOrphanPacks := w.packs.Close(); hasOrphanPacks {
			_ = s.file.DeleteOrphanPacks() // if this fails, as on a full disk, the next writer retries
		}
		return lock.Close()
	})
	return w, nil
}

func (s *Store) indexPacks(w *pack.Writer) {
	if s.isWriting.Load() || !s.wasPruned { // otherwise a sweep could delete a block that w has linked to
		w.IndexPacks(s.blocks, s.file.ListCommittedPacks)
	}
}

// Scratch returns a writer for tables that last only until its Close. It reads
// and shares the tables of s, which may be nil, but takes no lock and writes only
// to memory and a temporary file.
func Scratch(job *parallel.Job, s *Store) *Writer {
	w, backend := &Writer{job: job, loadDedupIndex: func() {}}, &pack.TempBackend{Dir: job.TempDir}
	var parent *pack.Reader
	if s != nil {
		parent = s.blocks
		w.loadDedupIndex = sync.OnceFunc(func() { s.indexPacks(w.packs) })
	}
	w.packs = pack.NewScratchWriter(backend, parent, job.Memory)
	w.close = sync.OnceValue(func() error {
		w.packs.Close()
		return backend.Close()
	})
	return w
}

// Close deletes the blocks that were not committed and releases the writer lock.
// Committed tables can be read until the Store is closed.
func (w *Writer) Close() error { return w.close() }

// Table returns a table of the workspace, or one that w made.
func (w *Writer) Table(ref Ref) (*Table, error) { return readTable(w.packs.Reader, ref) }

func (w *Writer) update(write func(*boltfile.Tx) error) error {
	if w.file == nil {
		return errScratch
	}
	if err := w.packs.Err(); errors.Is(err, pack.ErrClosed) {
		return err
	}
	return w.file.Update(nil, write)
}

// Commit adds a version that holds c, and writes records, atomically.
func (w *Writer) Commit(message string, summary []byte, c Contents, records ...Record) (Version, error) {
	previous, err := readContents(w.packs.Reader, w.latest)
	if err != nil {
		return Version{}, err
	}
	removed := slices.Concat(slices.Collect(maps.Keys(previous.Tables)), slices.Collect(maps.Keys(previous.Meta)))
	return w.CommitChanges(message, summary, c, removed, records...)
}

// CommitChanges is Commit for the latest version's contents, without the tables and metadata whose names are in
// removed, and then with those of changed. Its cost does not depend on the other entries.
func (w *Writer) CommitChanges(message string, summary []byte, changed Contents, removed []string, records ...Record) (Version, error) {
	if w.file == nil {
		return Version{}, errScratch
	}
	if err := context.Cause(w.job); err != nil {
		return Version{}, err
	}
	contents, err := writeContents(w.packs, w.latest.Root, changed, removed)
	if err != nil {
		return Version{}, err
	}
	v := Version{
		Number: w.latest.Number + 1, ID: newVersionID(), Parent: w.latest.ID, Message: message, Summary: summary, Root: contents,
		Time: time.Now().UTC().Truncate(time.Millisecond), // so that a printed time identifies its version exactly
	}
	err = w.packs.Commit(func(packs []pack.Pack) error {
		return w.file.Update(packs, func(t *boltfile.Tx) error { return putVersions(t, []Version{v}, records) })
	})
	if err != nil {
		return Version{}, err
	}
	w.latest = v
	return v, nil
}
