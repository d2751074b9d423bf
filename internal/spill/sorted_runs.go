package spill

import (
	"slices"

	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
)

// An externalSorter sorts batches by the first keyParts parts of their key.
type externalSorter struct {
	file     *File
	job      *parallel.Job
	keyParts int
	desc     []bool
}

// A sortedRun is rows in order, in pages small enough that one from every run fits in memory.
type sortedRun struct {
	pages []sortedPage
	level int // how many times its rows have been merged
}

type sortedPage struct {
	page

	first, last keyRef
	size        int64
}

// sortOverhead is the bytes that column.SortIndices needs for each row.
const sortOverhead = 36

// pageSize is small enough to read many runs at once, and large enough to be worth a task.
func (s externalSorter) pageSize() int64 {
	blockSize := maxBlockSize(s.job)
	return max(blockSize/256, min(blockSize/8, 16<<10), 1)
}

// A sortBuffer is all the rows given to a sorter: in memory if they fit, else in runs.
type sortBuffer struct {
	batches []*column.Batch
	size    int64
	runs    []sortedRun
}

func (b *sortBuffer) add(batch loadedBatch) {
	b.batches = append(b.batches, batch.Batch)
	b.size += batch.size + sortOverhead*int64(batch.Len)
}

// consume buffers a stream, and writes a run whenever reservation cannot grow.
func (s externalSorter) consume(stream column.BatchStream, reservation *memory.Reservation) (*sortBuffer, error) {
	buffer := &sortBuffer{}
	err := parallel.Each(s.job, parallel.Map(stream, loadBatch), func(b loadedBatch) error {
		if b.Len == 0 {
			return nil
		}
		buffer.add(b)
		if TryReserveRows(reservation, buffer.size) || buffer.size <= minBlockSize(s.job) {
			return nil
		}
		return s.flush(buffer)
	})
	if err == nil && buffer.runs != nil {
		err = s.flush(buffer)
	}
	return buffer, err
}

// flush turns the buffered batches into a run, and merges runs when there are too many to read at once.
func (s externalSorter) flush(buffer *sortBuffer) error {
	if buffer.batches == nil {
		return nil
	}
	sorted := s.sortInMemory(buffer.batches, buffer.size, s.pageSize())
	buffer.batches, buffer.size = nil, 0
	fanIn := max(int(maxBlockSize(s.job)/s.pageSize()/2), 2)
	for level := 0; ; level++ {
		pages, err := s.writeRun(sorted)
		if err != nil {
			return err
		}
		buffer.runs = append(buffer.runs, sortedRun{pages, level})
		first := len(buffer.runs) - fanIn
		if first < 0 || buffer.runs[first].level != level {
			return nil
		}
		sorted = s.mergeRuns(slices.Clone(buffer.runs[first:]), s.pageSize())
		buffer.runs = buffer.runs[:first]
	}
}

func (s externalSorter) writeRun(sorted column.BatchStream) (pages []sortedPage, err error) {
	type writtenBatch struct {
		page
		loadedBatch
	}
	write := func(b *column.Batch) (w writtenBatch, err error) {
		if w.loadedBatch, err = loadBatch(b); err == nil {
			w.page, err = s.file.writePage(w.Batch)
		}
		return w, err
	}
	bounds := make([]*column.Vector, s.keyParts) // each page's first and last key
	err = parallel.Each(s.job, parallel.Map(sorted, write), func(w writtenBatch) error {
		for part, c := range w.Key[:s.keyParts] {
			v, _ := c.Vector() // loaded, so it cannot fail
			if bounds[part] == nil {
				bounds[part] = column.New(v.Type, 0)
			}
			bounds[part].AppendFrom(v, 0)
			bounds[part].AppendFrom(v, w.Len-1)
		}
		first, last := keyRef{&bounds, 2 * len(pages)}, keyRef{&bounds, 2*len(pages) + 1}
		pages = append(pages, sortedPage{w.page, first, last, w.size + sortOverhead*int64(w.Len)})
		return nil
	})
	return slices.Clone(pages), err
}
