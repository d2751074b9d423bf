package boltfile

import "math"

// A Pack is a few megabytes of data followed by an index. It is the only value in a bucket of its own, which no
// later transaction modifies, so bbolt never rewrites or moves it: once its Offset is known, it can be read
// from the file without a lock, until it is deleted.
//
//	bucket name = Number:4 DataSize:4 IndexSize:4 [FragmentID:8]    big-endian
//	value       = data index                                        padded to minPackSize
type Pack struct {
	Number              uint32
	DataSize, IndexSize int
	// FragmentID is not 0 for a fragment, which has only some of the blocks of the original pack with its Number.
	FragmentID uint64
	Offset     int64  // of the value in the file; set when listing
	Value      []byte // StoredSize bytes; set when saving
}

const (
	packKey         = "p"
	packValueOffset = pageHeaderSize + elementSize + len(packKey) // in the bucket's page
	minPackSize     = pageSize / 4                                // bbolt would inline a smaller bucket in its parent
)

// Name returns the name of the pack's bucket.
func (p Pack) Name() []byte {
	name := be.AppendUint32(be.AppendUint32(be.AppendUint32(nil, p.Number), uint32(p.DataSize)), uint32(p.IndexSize))
	if p.FragmentID != 0 {
		name = be.AppendUint64(name, p.FragmentID)
	}
	return name
}

// StoredSize returns the size of the pack's value, with padding.
func (p Pack) StoredSize() int { return max(p.DataSize+p.IndexSize, minPackSize) }

// TotalSize returns the sum of the packs' stored sizes.
func TotalSize(packs []Pack) (size int) {
	for _, p := range packs {
		size += p.StoredSize()
	}
	return size
}

func parsePack(name []byte, page uint64) (Pack, bool) {
	if len(name) != 12 && len(name) != 20 || page == 0 || page > math.MaxInt64/pageSize/2 {
		return Pack{}, false
	}
	p := Pack{
		Number: be.Uint32(name), DataSize: int(be.Uint32(name[4:])), IndexSize: int(be.Uint32(name[8:])),
		Offset: int64(page)*pageSize + int64(packValueOffset),
	}
	if len(name) > 12 {
		p.FragmentID = be.Uint64(name[12:])
	}
	return p, true
}

// SavePacks stores packs in a transaction of their own. They are orphans until a version is added.
func (f *File) SavePacks(packs []Pack) error { return f.Update(packs, nil) }

// ListPacks returns the packs whose numbers are in [first, end).
func (f *File) ListPacks(first, end uint32) (packs []Pack, err error) {
	err = f.View(func(t *Tx) error {
		packs, err = t.listPacks(first, end)
		return err
	})
	return packs, err
}

// ListCommittedPacks returns the packs from the number first on, except those of a writer, which may yet delete them.
func (f *File) ListCommittedPacks(first uint32) (packs []Pack, err error) {
	err = f.View(func(t *Tx) error {
		packs, err = t.listPacks(first, t.Head.FirstUncommittedPack)
		return err
	})
	return packs, err
}

func (t *Tx) putPacks(packs []Pack) error {
	for _, p := range packs {
		parent := t.bucket(packBucket)
		parent.FillPercent = 1
		if p.FragmentID != 0 {
			t.Head.Generation++
			if parent.Bucket(p.Name()) != nil { // it has the same blocks, which may be corrupt
				if err := parent.DeleteBucket(p.Name()); err != nil {
					return err
				}
			}
		}
		b, err := parent.CreateBucket(p.Name())
		if err != nil {
			return err
		}
		if err := b.Put([]byte(packKey), p.Value); err != nil {
			return err
		}
		t.Head.NextPack = max(t.Head.NextPack, p.Number+1)
		t.Head.AddedBytes += int64(p.StoredSize())
	}
	return nil
}

// DeletePacks deletes packs, so that later writes reuse their pages.
func (t *Tx) DeletePacks(packs []Pack) error {
	for _, p := range packs {
		t.Head.Generation++
		if err := t.bucket(packBucket).DeleteBucket(p.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) listPacks(first, end uint32) (packs []Pack, err error) {
	c, err := t.openCursor(packBucket)
	if err != nil {
		return nil, err
	}
	for name, _ := c.Seek(be.AppendUint32(nil, first)); name != nil; name, _ = c.Next() {
		var page uint64
		if b := c.Bucket().Bucket(name); b != nil {
			page = uint64(b.Root())
		}
		p, ok := parsePack(name, page)
		if !ok || p.Offset+int64(p.StoredSize()) > t.meta.fileSize {
			return nil, t.file.corruptionErrorf("an entry in the bucket %q is malformed", packBucket)
		}
		if p.Number >= end {
			break
		}
		packs = append(packs, p)
	}
	return packs, nil
}

// DeleteOrphanPacks deletes the packs that no version refers to, so that later writes reuse
// their pages. Their numbers are not reused.
func (f *File) DeleteOrphanPacks() error {
	return f.Update(nil, func(t *Tx) error {
		orphans, err := t.listPacks(t.Head.FirstUncommittedPack, math.MaxUint32)
		if err != nil {
			return err
		}
		t.Head.FirstUncommittedPack = t.Head.NextPack
		return t.DeletePacks(orphans)
	})
}

// CheckPacks verifies that each pack's value has the size that its name states.
func (t *Tx) CheckPacks() error {
	packs, err := t.listPacks(0, math.MaxUint32)
	for _, p := range packs {
		if len(t.bucket(packBucket).Bucket(p.Name()).Get([]byte(packKey))) != p.StoredSize() {
			return t.file.corruptionErrorf("the size of pack %d does not match its header", p.Number)
		}
	}
	return err
}
