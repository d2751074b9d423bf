package store

import "edk/internal/column"

// A cursor makes the lazy batches of a run's chunks. It holds on to the last
// chunk's blocks, so a walk in key order decodes a block that chunks share only
// once, and memory is bounded by one chunk's blocks with no cache to tune.
type cursor struct {
	run   *run
	chunk int
	batch *column.Batch
	// blocks has two for each column, so that a chunk stored by value does not evict the one that others select from.
	blocks    [][2]*lazyBlock
	isSeeking bool
}

func (r *run) newCursor() *cursor {
	return &cursor{run: r, blocks: make([][2]*lazyBlock, len(r.columns))}
}

func (c *cursor) getBatch(chunk int) (*column.Batch, error) {
	r := c.run
	if r.memoryBatch != nil {
		return r.memoryBatch, nil
	}
	if c.batch != nil && c.chunk == chunk {
		return c.batch, nil
	}
	size, all := int(r.chunkSizes[chunk]), make([]*column.Column, len(r.columns))
	selections := map[Ref]*lazyBlock{}
	for col, t := range r.layout.types {
		if k := r.findEqualKeyPart(col); k >= 0 {
			all[col] = all[k]
			continue
		}
		o, err := c.getColumn(col, chunk, selections)
		if err != nil {
			return nil, err
		}
		all[col] = column.Lazy(t, size, o)
	}
	c.chunk, c.batch = chunk, r.layout.newBatch(size, all)
	return c.batch, nil
}

// getColumn finds a column of a chunk. selections has the chunk's blocks of row numbers so far.
func (c *cursor) getColumn(col, chunk int, selections map[Ref]*lazyBlock) (*storedColumn, error) {
	r := c.run
	l, err := r.readChunkRef(col, chunk)
	if err != nil {
		return nil, err
	}
	values := &c.blocks[col][0]
	if l.selection != (Ref{}) {
		values = &c.blocks[col][1]
	}
	if *values == nil || (*values).ref != l.values {
		*values = &lazyBlock{blocks: r.blocks, typ: r.layout.types[col], ref: l.values, isCacheable: c.isSeeking}
	}
	if l.selection != (Ref{}) && selections[l.selection] == nil {
		selections[l.selection] = &lazyBlock{blocks: r.blocks, typ: column.Int.Type(), ref: l.selection, isCacheable: c.isSeeking}
	}
	return &storedColumn{run: r, col: col, chunk: chunk, values: *values, selection: selections[l.selection]}, nil
}
