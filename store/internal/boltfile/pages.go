package boltfile

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"

	"edk/internal/column"
)

// bbolt validates little of its file, so corruption could fault its memory map or overwrite live pages.
// These constants describe enough of its format (version 2) to validate the file first.
const (
	pageSize       = 4096
	pageHeaderSize = 16 // id, flags, count, overflow
	elementSize    = 16
	boltMagic      = 0xED0CDAED
	branchPage     = 0x01
	leafPage       = 0x02
	freelistPage   = 0x10
	bucketFlag     = 0x01
)

var le, be = binary.LittleEndian, binary.BigEndian

// A treeState identifies the state of the B-tree after one transaction.
type treeState struct{ root, freelist, pageCount, txID uint64 }

// meta is the newer of bbolt's two meta pages that is valid.
type meta struct {
	treeState

	fileSize           int64
	invalidMetaPageErr error // set if the other page is invalid, and so may have been newer
}

func (f *File) readMeta() (m meta, err error) {
	validCount := 0
	for id := range int64(2) {
		var b [64]byte
		if _, err := f.ReadAt(b[:], id*pageSize+pageHeaderSize); err != nil && !errors.Is(err, io.EOF) {
			return m, err
		}
		sum := fnv.New64a()
		sum.Write(b[:56])
		if le.Uint32(b[:]) != boltMagic || sum.Sum64() != le.Uint64(b[56:]) {
			continue
		}
		validCount++
		if le.Uint64(b[48:]) >= m.txID {
			m.treeState = treeState{root: le.Uint64(b[16:]), freelist: le.Uint64(b[32:]), pageCount: le.Uint64(b[40:]), txID: le.Uint64(b[48:])}
		}
	}
	info, err := f.Stat()
	if err != nil {
		return m, err
	}
	m.fileSize = info.Size()
	switch {
	case validCount == 0:
		return m, f.corruptionErrorf("it has no valid meta page, or is not a workspace")
	case uint64(m.fileSize)/pageSize < m.pageCount:
		return m, f.corruptionErrorf("it is truncated, at %d of %d bytes", m.fileSize, m.pageCount*pageSize)
	case validCount == 1:
		m.invalidMetaPageErr = f.corruptionErrorf("one of its two meta pages is invalid, so its latest version may be lost; " +
			"`edk workspace clone NEW` saves the rest")
	}
	return m, nil
}

// CheckPages verifies that both meta pages are valid and every page is either free or in use once, so that
// a write cannot overwrite live data. It reads the B-tree, but no pack.
func (t *Tx) CheckPages() error {
	if t.meta.invalidMetaPageErr != nil {
		return t.meta.invalidMetaPageErr
	}
	c := pageChecker{file: t.file, pageCount: t.meta.pageCount}
	ok := c.markUsed(0, 2) && c.checkFreelist(t.meta.freelist) && c.checkTree(t.meta.root, 0)
	if c.err != nil {
		return c.err
	}
	if !ok || uint64(c.used.Count()) != c.pageCount {
		return t.file.corruptionErrorf("a page is invalid, unreferenced or referenced twice; `edk workspace clone NEW` saves what can be read")
	}
	t.file.checkedState = t.meta.treeState
	return nil
}

// CheckPagesOnce is CheckPages, unless only this File has written since the last check.
func (t *Tx) CheckPagesOnce() error {
	if t.meta.invalidMetaPageErr == nil && t.file.checkedState == t.meta.treeState {
		return nil
	}
	return t.CheckPages()
}

type pageChecker struct {
	file      *File
	pageCount uint64
	used      column.Bitmap
	err       error
}

func (c *pageChecker) markUsed(first, n uint64) bool {
	if first >= c.pageCount || n > c.pageCount-first {
		return false
	}
	for id := int(first); id < int(first+n); id++ {
		if c.used.Has(id) {
			return false
		}
		c.used.Set(id)
	}
	return true
}

// readPage marks and returns a page with its overflow, or nil.
func (c *pageChecker) readPage(id uint64) []byte {
	page := make([]byte, pageSize)
	if !c.markUsed(id, 1) {
		return nil
	}
	if _, c.err = c.file.ReadAt(page, int64(id)*pageSize); c.err != nil || le.Uint64(page) != id {
		return nil
	}
	if overflow := uint64(le.Uint32(page[12:])); overflow > 0 {
		if !c.markUsed(id+1, overflow) {
			return nil
		}
		page = append(page, make([]byte, overflow*pageSize)...)
		if _, c.err = c.file.ReadAt(page[pageSize:], int64(id+1)*pageSize); c.err != nil {
			return nil
		}
	}
	return page
}

func (c *pageChecker) checkFreelist(id uint64) bool {
	page := c.readPage(id)
	if page == nil || le.Uint16(page[8:]) != freelistPage {
		return false
	}
	count, ids := uint64(le.Uint16(page[10:])), page[pageHeaderSize:]
	if count == 0xFFFF {
		count, ids = le.Uint64(ids), ids[8:]
	}
	if count > uint64(len(ids)/8) {
		return false
	}
	for i := range count {
		if !c.markUsed(le.Uint64(ids[8*i:]), 1) {
			return false
		}
	}
	return true
}

// checkTree checks a page of a bucket: the root at depth 0, one of ours at depth 1.
func (c *pageChecker) checkTree(id uint64, depth int) bool { return c.checkNode(c.readPage(id), depth) }

func (c *pageChecker) checkNode(page []byte, depth int) bool {
	if len(page) < pageHeaderSize {
		return false
	}
	kind, count := le.Uint16(page[8:]), int(le.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || pageHeaderSize+count*elementSize > len(page) {
		return false
	}
	for i := range count {
		e := page[pageHeaderSize+i*elementSize:]
		if kind == branchPage { // position, key size, page
			if int(le.Uint32(e))+int(le.Uint32(e[4:])) > len(e) || !c.checkTree(le.Uint64(e[8:]), depth) {
				return false
			}
			continue
		}
		key := int(le.Uint32(e[4:])) // flags, position, key size, value size
		value := key + int(le.Uint32(e[8:]))
		end := value + int(le.Uint32(e[12:]))
		if end > len(e) || le.Uint32(e) == bucketFlag && !c.checkBucket(e[key:value], e[value:end], depth+1) {
			return false
		}
	}
	return true
}

func (c *pageChecker) checkBucket(key, header []byte, depth int) bool {
	const headerSize = 16 // root page, sequence
	if len(header) < headerSize {
		return false
	}
	switch root := le.Uint64(header); {
	case depth > 1:
		p, ok := parsePack(key, root)
		return ok && c.markUsed(root, uint64(packValueOffset+p.StoredSize()+pageSize-1)/pageSize)
	case root == 0: // a small bucket follows its header
		return c.checkNode(header[headerSize:], depth)
	default:
		return c.checkTree(root, depth)
	}
}
