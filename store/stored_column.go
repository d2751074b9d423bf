package store

import (
	"sync"
	"sync/atomic"

	"edk/internal/block"
	"edk/internal/column"
	"edk/store/internal/pack"
)

// A storedColumn is the column.Loader of one column of a chunk.
type storedColumn struct {
	run        *run
	col, chunk int
	values     *lazyBlock
	selection  *lazyBlock // nil if the column is all of values
}

func (o *storedColumn) chunkRef() columnChunkRef {
	if o.selection == nil {
		return columnChunkRef{values: o.values.ref}
	}
	return columnChunkRef{o.values.ref, o.selection.ref}
}

// isValidIn reports whether o's refs mean the same in s.
func (o *storedColumn) isValidIn(blocks *pack.Reader) bool {
	l, own := o.chunkRef(), o.run.blocks
	return own.Owner(l.values) == blocks.Owner(l.values) && own.Owner(l.selection) == blocks.Owner(l.selection)
}

func (o *storedColumn) Load() (*column.Vector, error) {
	v, err := o.values.loadVector()
	if err == nil && o.selection != nil {
		var s *column.Selection
		if s, err = o.selection.loadSelection(); err == nil {
			v, err = o.values.takeChecked(v, s.Rows)
		}
	}
	if err == nil && v.Len != int(o.run.chunkSizes[o.chunk]) {
		return nil, o.run.blocks.CorruptionError(o.values.ref, "has the wrong number of rows")
	}
	return v, err
}

// LoadRows implements column.RowLoader. It reads and checks the whole block, and decodes only the rows.
func (o *storedColumn) LoadRows(rows []int32) (v *column.Vector, err error) {
	b := o.values
	if o.selection != nil || b.rowsRead.Load() >= pack.MaxBlockSize { // other columns share the block, or it is decoded already
		if v, err = o.Load(); err != nil {
			return nil, err
		}
		return v.Take(rows), nil
	}
	err = b.blocks.WithBlock(b.ref, func(data []byte) error {
		v, err = block.DecodeRows(b.typ, data, int(o.run.chunkSizes[o.chunk]), rows)
		return err
	})
	return v, wrapDecodeError(b.blocks, b.ref, err)
}

func (o *storedColumn) takeRows(rows []int32) (*column.Vector, error) {
	if o.selection != nil {
		v, err := o.selection.takeRows(rows)
		if err != nil {
			return nil, err
		}
		rows = toRowIndexes(v)
	}
	return o.values.takeRows(rows)
}

func toRowIndexes(v *column.Vector) []int32 {
	rows := make([]int32, v.Len)
	for i, row := range v.Ints {
		rows[i] = int32(row)
	}
	for i := range v.Nulls.All() {
		rows[i] = -1
	}
	return rows
}

// A lazyBlock decodes a block at most once, for all the columns that use it.
type lazyBlock struct {
	blocks *pack.Reader
	typ    column.Type
	ref    Ref
	// isCacheable is set for a seek, which is likely to recur. A scan would only evict other blocks.
	isCacheable bool

	rowsRead atomic.Int64 // rows read one by one so far

	decodeOnce, selectOnce sync.Once
	decoded                *column.Vector
	selected               *column.Selection
	err                    error
}

func (b *lazyBlock) loadVector() (*column.Vector, error) {
	b.decodeOnce.Do(func() {
		b.rowsRead.Store(pack.MaxBlockSize)
		if b.decoded = getCachedVector(b.blocks, b.typ, b.ref); b.decoded != nil {
			return
		}
		if b.decoded, b.err = readVector(b.blocks, b.typ, b.ref); b.err == nil && b.isCacheable {
			b.blocks.Cache.Put(b.ref, decodedForm, b.decoded, b.decoded.Size()+vectorHeaderSize)
		}
	})
	return b.decoded, b.err
}

// loadSelection returns a block of row numbers.
func (b *lazyBlock) loadSelection() (*column.Selection, error) {
	v, err := b.loadVector()
	if err != nil {
		return nil, err
	}
	b.selectOnce.Do(func() { b.selected = &column.Selection{Rows: toRowIndexes(v)} })
	return b.selected, nil
}

// takeRows reads rows piece by piece until that has cost as much as decoding them all.
func (b *lazyBlock) takeRows(rows []int32) (*column.Vector, error) {
	if b.rowsRead.Add(int64(len(rows))) <= int64(32+b.ref.Len()/pack.SegmentSize) {
		return readVectorRows(b.blocks, b.typ, b.ref, rows)
	}
	v, err := b.loadVector()
	if err != nil {
		return nil, err
	}
	return b.takeChecked(v, rows)
}

func (b *lazyBlock) takeChecked(v *column.Vector, rows []int32) (*column.Vector, error) {
	for _, row := range rows {
		if int(row) >= v.Len {
			return nil, b.blocks.CorruptionError(b.ref, "has too few rows")
		}
	}
	return v.Take(rows), nil
}
