// Package spill sorts, partitions and spools rows that may not fit in memory.
// Each operation reserves what it buffers from the job's pool, and writes to a
// temporary file when the pool refuses.
package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"edk/internal/block"
	"edk/internal/column"
	"edk/internal/fsutil"
	"edk/internal/parallel"
)

// A File is one operator's temporary file, created on the first write.
type File struct {
	dir  string
	open func() (*fsutil.TempFile, error)
	size atomic.Int64

	mu      sync.Mutex
	layouts []*column.Batch
}

// NewFile returns an empty file in dir. Close it after its streams have run.
func NewFile(dir string) *File {
	return &File{dir: dir, open: sync.OnceValues(func() (*fsutil.TempFile, error) { return fsutil.CreateTemp(dir) })}
}

// Size returns the number of bytes spilled.
func (f *File) Size() int64 { return f.size.Load() }

// Close frees the file's disk space.
func (f *File) Close() {
	if f.Size() == 0 {
		return
	}
	if file, err := f.open(); err == nil {
		_ = file.Close() // its contents are never read again
	}
}

// A page is a batch in the file: for each distinct column, the length of its
// block and then the block. There are many, so the descriptor is small.
type page struct {
	layout           *column.Batch
	offset           int64
	length, rowCount int
}

var buffers parallel.Pool[byte]

// internLayout returns a batch of no rows that gives the types of b's columns and which of them are aliases.
func (f *File) internLayout(b *column.Batch) *column.Batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, layout := range slices.Backward(f.layouts) {
		matches := func(c, d *column.Column) bool {
			return (c == column.Pruned) == (d == column.Pruned) && c.Type.Equal(d.Type) && slices.Index(layout.Key, c) == slices.Index(b.Key, d)
		}
		if slices.EqualFunc(layout.Key, b.Key, matches) && slices.EqualFunc(layout.Fields, b.Fields, matches) {
			return layout
		}
	}
	layout := b.Map(0, func(c *column.Column) *column.Column { return &column.Column{Type: c.Type} })
	f.layouts = append(f.layouts, layout)
	return layout
}

// writePage appends a loaded batch.
func (f *File) writePage(b *column.Batch) (page, error) {
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)
	data := *buffer
	b.Map(0, func(c *column.Column) *column.Column {
		v, _ := c.Vector()
		start := len(data)
		data = block.Encode(binary.LittleEndian.AppendUint64(data, 0), v)
		binary.LittleEndian.PutUint64(data[start:], uint64(len(data)-start))
		return c
	})
	*buffer = data
	offset, err := f.appendBytes(data)
	return page{f.internLayout(b), offset, len(data), b.Len}, err
}

func (f *File) appendBytes(data []byte) (offset int64, _ error) {
	file, err := f.open()
	if err == nil {
		offset = f.size.Add(int64(len(data))+1) - int64(len(data)) // the extra byte keeps Size above zero once the file exists
		_, err = file.WriteAt(data, offset)
	}
	return offset, f.wrapError(err)
}

func (f *File) readBytes(data []byte, offset int64) error {
	file, err := f.open()
	if err == nil {
		_, err = file.ReadAt(data, offset)
	}
	return f.wrapError(err)
}

func (f *File) readPage(p page) (_ *column.Batch, err error) {
	buffer := buffers.Get(p.length)
	defer buffers.Put(buffer)
	data := *buffer
	if err := f.readBytes(data, p.offset); err != nil {
		return nil, err
	}
	b := p.layout.Map(p.rowCount, func(c *column.Column) *column.Column {
		end := binary.LittleEndian.Uint64(data)
		v, decodeErr := block.Decode(c.Type, data[8:end])
		data = data[end:]
		if decodeErr != nil {
			err = decodeErr
			return c
		}
		return v.Column()
	})
	return b, f.wrapError(err)
}

func (f *File) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the file is unlinked, so its path means nothing
	}
	return fmt.Errorf("spilling rows to %s: %w; free some space there or raise --memory", f.dir, err)
}
