package store

import (
	"edk/internal/parallel"
	"edk/store/internal/boltfile"
	"os"
	"slices"
)

// Clone copies the workspace to a new one at path, with every version and the
// records that keepRecord accepts: all of them, if it is nil.
func (s *Store) Clone(job *parallel.Job, path string, keepRecord func(key string) bool) error {
	versions, err := s.Versions()
	if err != nil {
		return err
	}
	return boltfile.Create(job, path, func(to *boltfile.File) error { return s.copyTo(job, to, versions, keepRecord) })
}

// Collected is what GC did.
type Collected struct {
	Versions      int   // how many it dropped
	Before, After int64 // the file's size
}

// GC rewrites a workspace that nobody has open. It keeps the newest keep versions
// (the latest at least), the tagged ones, and records as Clone does.
func GC(job *parallel.Job, path string, keep int, keepRecord func(key string) bool) (c Collected, err error) {
	err = boltfile.Rewrite(job, path, func(from, to *boltfile.File) (err error) {
		if c.Before, err = getFileSize(from.Name()); err != nil {
			return err
		}
		s := newStore(from)
		versions, err := s.Versions()
		if err != nil {
			return err
		}
		var kept []Version
		for i, v := range versions {
			if len(versions)-i <= max(keep, 1) || len(v.Tags) > 0 {
				kept = append(kept, v)
			}
		}
		c.Versions = len(versions) - len(kept)
		if err := s.copyTo(job, to, kept, keepRecord); err != nil {
			return err
		}
		c.After, err = getFileSize(to.Name())
		return err
	})
	return c, err
}

func getFileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// copyTo fills a new file. Blocks keep their addresses, so the copy can continue to push and pull.
func (s *Store) copyTo(job *parallel.Job, to *boltfile.File, versions []Version, keepRecord func(string) bool) error {
	records, err := s.Records("")
	if err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(r Record) bool { return isDroppedRecord(r) || keepRecord != nil && !keepRecord(r.Key) })
	head, err := s.readHead()
	if err != nil {
		return err
	}
	a := Addition{State: State{Versions: versions, Tags: head.Tags, Records: records, NextPack: head.FirstUncommittedPack}, Source: s.blocks}
	if a.Blocks, err = ListBlocks(job, s.blocks, versions, nil); err != nil {
		return err
	}
	return a.writeTo(job, to)
}

// getCopyBatchBytes returns the bytes of packs that one transaction of a copy stores.
func getCopyBatchBytes(job *parallel.Job) int { return int(min(job.Memory/32, 16<<20)) }

func (s *Store) readHead() (boltfile.Head, error) {
	return view(s, func(t *boltfile.Tx) (boltfile.Head, error) { return t.Head, nil })
}
