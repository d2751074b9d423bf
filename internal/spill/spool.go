package spill

import (
	"slices"

	"edk/internal/block"
	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
)

// A loadedBatch is a batch with every column read, and its size in bytes.
type loadedBatch struct {
	*column.Batch

	size int64
}

func loadBatch(b *column.Batch) (loadedBatch, error) {
	b, size, err := b.Load()
	if err != nil {
		return loadedBatch{}, err
	}
	return loadedBatch{b, size + b.HeaderBytes()}, nil
}

// A spooledColumn is the loader of one column of one spooled batch.
type spooledColumn struct {
	file   *File
	typ    *column.Type
	offset int64
	length int
}

// Load implements column.Loader.
func (c *spooledColumn) Load() (*column.Vector, error) {
	buffer := buffers.Get(c.length)
	defer buffers.Put(buffer)
	if err := c.file.readBytes(*buffer, c.offset); err != nil {
		return nil, err
	}
	v, err := block.Decode(*c.typ, *buffer)
	return v, c.file.wrapError(err)
}

// spoolBatch writes those of b's columns that no earlier spool has, so that a
// chain of operators that each spool their input writes each column only once.
func (f *File) spoolBatch(b *column.Batch) (replay column.Task, err error) {
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)
	layout, rowCount := f.internLayout(b), b.Len
	var loaders, written []*spooledColumn
	b.Map(0, func(c *column.Column) *column.Column {
		loader, ok := c.Loader.(*spooledColumn)
		if !ok && err == nil {
			var v *column.Vector
			if v, err = c.Vector(); err == nil {
				start := len(*buffer)
				*buffer = block.Encode(*buffer, v)
				loader = &spooledColumn{file: f, offset: int64(start), length: len(*buffer) - start}
				written = append(written, loader)
			}
		}
		loaders = append(loaders, loader)
		return c
	})
	if err != nil {
		return nil, err
	}
	offset, err := f.appendBytes(*buffer)
	for _, loader := range written {
		loader.offset += offset
	}
	return func() (*column.Batch, error) {
		remaining := loaders
		return layout.Map(rowCount, func(c *column.Column) *column.Column {
			loader := *remaining[0]
			loader.typ, remaining = &c.Type, remaining[1:]
			return column.Lazy(c.Type, rowCount, &loader)
		}), nil
	}, err
}

// Spool runs a stream once and returns one that replays its batches, whose columns
// can be read until f is closed. The batches stay in memory while reservation can
// grow; with a nil reservation all go to the file.
func (f *File) Spool(job *parallel.Job, stream column.BatchStream, reservation *memory.Reservation) (column.BatchStream, error) {
	store := func(b *column.Batch) (column.Task, error) {
		if b.Len == 0 {
			return nil, nil //nolint:nilnil // an empty batch is not replayed
		}
		if reservation != nil {
			loaded, err := loadBatch(b)
			if err != nil || reservation.TryGrow(copyFactor*loaded.size) {
				return parallel.Done(loaded.Batch), err
			}
		}
		return f.spoolBatch(b)
	}
	var tasks []column.Task
	err := parallel.Each(job, parallel.Map(stream, store), func(task column.Task) error {
		if task != nil {
			tasks = append(tasks, task)
		}
		return nil
	})
	return slices.Values(tasks), err
}
