package pack

import (
	"fmt"
	"io"
	"sync"

	"edk/internal/fsutil"
	"edk/store/internal/boltfile"
)

// A Pack is blocks followed by their index.
//
//	data  = { block }
//	index = { hash:8 size:4 } crc32             in an original pack
//	      | { hash:8 size:4 offset:4 } crc32    in a fragment, with each block's offset in the original
type Pack = boltfile.Pack

// A Backend stores packs, which never change. It must be safe for concurrent use.
// *boltfile.File and *TempBackend implement it.
type Backend interface {
	// Name identifies the backend in errors.
	Name() string
	// SavePacks stores packs, whose numbers ascend. It must not retain their values.
	SavePacks(packs []Pack) error
	// ListPacks returns the packs whose numbers are in [first, end), with their offsets for ReadAt.
	ListPacks(first, end uint32) ([]Pack, error)
	// Generation changes when earlier results of ListPacks are found to be out of date.
	Generation() int64
	io.ReaderAt
}

// A TempBackend stores a scratch writer's packs in a temporary file in Dir, which it creates on first use.
type TempBackend struct {
	Dir string

	mu    sync.RWMutex
	file  *fsutil.TempFile
	size  int64
	packs []Pack
}

// Name implements Backend.
func (*TempBackend) Name() string { return "temporary file" }

// SavePacks implements Backend.
func (b *TempBackend) SavePacks(packs []Pack) (err error) {
	for _, p := range packs {
		if p.Offset, err = b.allocate(len(p.Value)); err != nil {
			return err
		}
		if _, err := b.file.WriteAt(p.Value, p.Offset); err != nil {
			return fmt.Errorf("writing a temporary file: %w", err)
		}
		p.Value = nil
		b.mu.Lock()
		b.packs = append(b.packs, p)
		b.mu.Unlock()
	}
	return nil
}

// allocate reserves size bytes of the file and returns their offset.
func (b *TempBackend) allocate(size int) (offset int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file == nil {
		b.file, err = fsutil.CreateTemp(b.Dir)
	}
	offset = b.size
	b.size += int64(size)
	return offset, err
}

// ListPacks implements Backend.
func (b *TempBackend) ListPacks(first, end uint32) ([]Pack, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	rest := b.packs[min(int(first-firstScratchPack), len(b.packs)):]
	return rest[:min(int(end-first), len(rest))], nil
}

// Generation implements Backend.
func (*TempBackend) Generation() int64 { return 0 }

// ReadAt implements Backend. An offset comes from ListPacks, so the file exists.
func (b *TempBackend) ReadAt(dst []byte, offset int64) (int, error) {
	return b.file.ReadAt(dst, offset)
}

// Close deletes the file.
func (b *TempBackend) Close() error {
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}
