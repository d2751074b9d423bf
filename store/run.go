package store

import (
	"slices"
	"sync"

	"edk/internal/column"
	"edk/store/internal/pack"
)

// A run is rows in key order, as a list of chunks. The list is itself stored
// by column, so that a reader loads only the parts it needs.
//
//	run = ref(bounds) { ref(chunkRefs) ref(stats) }    a pair for each key part and field
//
// Each of those blocks is a vector with a row for each chunk: its size with its
// first and last key; where the column's values are; and their Stats.
type run struct {
	blocks *pack.Reader
	layout layout

	chunkSizes          []int64
	firstKeys, lastKeys []*column.Vector
	bounds              Ref
	columns             []runColumn

	memoryBatch *column.Batch // the one chunk of a run that is only in memory
}

type runColumn struct {
	chunkRefsRef, statsRef Ref
	chunkRefs, stats       func() (*column.Vector, error)
}

// A layout is the types of a batch's columns, of which the first few are the key.
type layout struct {
	types    []column.Type
	keyCount int
}

func layoutOf(s column.Schema) layout {
	return layout{column.Types(slices.Concat(s.Key, s.Fields)), len(s.Key)}
}

func (s layout) newBatch(n int, all []*column.Column) *column.Batch {
	return &column.Batch{Len: n, Key: all[:s.keyCount:s.keyCount], Fields: all[s.keyCount:]}
}

func (s layout) emptyBatch() *column.Batch {
	all := make([]*column.Column, len(s.types))
	for i, t := range s.types {
		all[i] = column.New(t, 0).Column()
	}
	return s.newBatch(0, all)
}

func (s layout) boundsType() column.Type {
	key := s.types[:s.keyCount]
	return tupleType(slices.Concat([]column.Type{column.Int.Type()}, key, key)...)
}

// A columnChunkRef locates a chunk's column: a block of values, or, given a block of row
// numbers, in those rows of a block.
type columnChunkRef struct{ values, selection Ref }

func (l columnChunkRef) appendTo(links *column.Vector) {
	links.Bytes = l.selection.AppendTo(l.values.AppendTo(links.Bytes))
	links.EndText()
}

func readRun(blocks *pack.Reader, ref Ref, layout layout) (*run, error) {
	data, err := blocks.Read(ref)
	if err != nil {
		return nil, err
	}
	refs, ok := pack.ParseRefs(data)
	if !ok || len(refs) != 1+2*len(layout.types) {
		return nil, blocks.CorruptionError(ref, "is malformed")
	}
	bounds, err := readVector(blocks, layout.boundsType(), refs[0])
	if err != nil {
		return nil, err
	}
	r := &run{
		blocks: blocks, layout: layout, bounds: refs[0], chunkSizes: bounds.Children[0].Ints,
		firstKeys: bounds.Children[1 : 1+layout.keyCount], lastKeys: bounds.Children[1+layout.keyCount:],
	}
	perChunk := func(t column.Type, ref Ref) func() (*column.Vector, error) {
		return sync.OnceValues(func() (*column.Vector, error) {
			v, err := readVector(blocks, t, ref)
			if err == nil && v.Len != bounds.Len {
				return nil, blocks.CorruptionError(ref, "is malformed")
			}
			return v, err
		})
	}
	for i, t := range layout.types {
		links, stats := refs[1+2*i], refs[2+2*i]
		r.columns = append(r.columns, runColumn{links, stats, perChunk(column.Bytes.Type(), links), perChunk(statsType(t), stats)})
	}
	return r, nil
}

// newMemoryRun makes a run of a batch that has rows.
func newMemoryRun(layout layout, b *column.Batch) (*run, error) {
	keys, err := column.Vectors(b.Key)
	if err != nil {
		return nil, err
	}
	first, last := column.TakeAll(keys, []int32{0}), column.TakeAll(keys, []int32{int32(b.Len - 1)})
	return &run{layout: layout, chunkSizes: []int64{int64(b.Len)}, firstKeys: first, lastKeys: last, memoryBatch: b}, nil
}

func (r *run) readChunkRef(col, chunk int) (columnChunkRef, error) {
	links, err := r.columns[col].chunkRefs()
	if err != nil {
		return columnChunkRef{}, err
	}
	refs, ok := pack.ParseRefs(links.Text(chunk))
	if !ok || len(refs) != 2 {
		return columnChunkRef{}, r.blocks.CorruptionError(r.columns[col].chunkRefsRef, "is malformed")
	}
	return columnChunkRef{refs[0], refs[1]}, nil
}

func (r *run) readStats(col, chunk int) (Stats, error) {
	all, err := r.columns[col].stats()
	if err != nil {
		return Stats{}, err
	}
	return statsAt(all, chunk, int(r.chunkSizes[chunk])), nil
}

// findEqualKeyPart returns the earlier key part that a column is the same as, or -1.
func (r *run) findEqualKeyPart(col int) int {
	for k := range min(col, r.layout.keyCount) {
		if r.columns[k].chunkRefsRef == r.columns[col].chunkRefsRef && r.layout.types[k].Equal(r.layout.types[col]) {
			return k
		}
	}
	return -1
}

// A chunkMetadata is one entry in a run's list of chunks.
type chunkMetadata struct {
	size      int
	keyBounds []*column.Vector // the first and last row of each key part
	refs      []columnChunkRef
	stats     []Stats
}

// A runBuilder collects a run's list of chunks.
type runBuilder struct {
	layout           layout
	rowCount         int
	bounds           *column.Vector
	chunkRefs, stats []*column.Vector
}

func newRunBuilder(layout layout) *runBuilder {
	b := &runBuilder{layout: layout, bounds: column.New(layout.boundsType(), 0)}
	for _, t := range layout.types {
		b.chunkRefs, b.stats = append(b.chunkRefs, column.New(column.Bytes.Type(), 0)), append(b.stats, column.New(statsType(t), 0))
	}
	return b
}

// add appends a chunk, and reports whether its keys come after those so far.
func (b *runBuilder) add(c chunkMetadata) bool {
	first, last := b.bounds.Children[1:], b.bounds.Children[1+b.layout.keyCount:]
	if n := b.bounds.Len; n > 0 && column.CompareRows(last, n-1, c.keyBounds, 0) >= 0 {
		return false
	}
	b.rowCount += c.size
	b.bounds.Children[0].AppendInt(int64(c.size))
	for k, ends := range c.keyBounds {
		first[k].AppendFrom(ends, 0)
		last[k].AppendFrom(ends, 1)
	}
	b.bounds.EndNested()
	for i, l := range c.refs {
		l.appendTo(b.chunkRefs[i])
		appendStats(b.stats[i], c.stats[i])
	}
	return true
}

func (b *runBuilder) write(w *pack.Writer) (storedRun, error) {
	vectors := []*column.Vector{b.bounds}
	for i := range b.chunkRefs {
		vectors = append(vectors, b.chunkRefs[i], b.stats[i])
	}
	var refs []byte
	for _, v := range vectors {
		ref, err := writeVector(w, v)
		if err != nil {
			return storedRun{}, err
		}
		refs = ref.AppendTo(refs)
	}
	ref, err := w.Add(refs)
	return storedRun{ref, b.rowCount}, err
}
