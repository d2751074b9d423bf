package spill

import (
	"slices"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
)

// A rowPacker transposes the fields of very wide rows into one list column for
// each type. A page of such rows has few of them, and would otherwise consist
// mostly of column headers. It leaves narrower rows as they are.
type rowPacker struct {
	pageSize int64

	chooseLayout sync.Once
	groups       [][]int // the fields of each type that are not pruned; nil if the rows are narrow
	width        int
	minBatchSize int64 // of unpacked rows
}

func (p *rowPacker) setLayout(b *column.Batch) {
	if b.HeaderBytes() <= p.pageSize {
		return
	}
	p.width, p.minBatchSize = len(b.Fields), 2*b.HeaderBytes()
	groupByType := map[string]int{}
	for field, c := range b.Fields {
		if c == column.Pruned {
			continue
		}
		name := c.Type.String()
		if _, ok := groupByType[name]; !ok {
			groupByType[name], p.groups = len(p.groups), append(p.groups, nil)
		}
		p.groups[groupByType[name]] = append(p.groups[groupByType[name]], field)
	}
}

// packBatch is safe for concurrent use. All batches with rows must have the same types and pruned fields.
func (p *rowPacker) packBatch(b *column.Batch) (*column.Batch, error) {
	if b.Len == 0 {
		return b, nil
	}
	if p.chooseLayout.Do(func() { p.setLayout(b) }); p.groups == nil {
		return b, nil
	}
	packed := &column.Batch{Len: b.Len, Key: b.Key}
	for _, fields := range p.groups {
		vectors, err := column.Vectors(column.Gather(b.Fields, fields))
		if err != nil {
			return nil, err
		}
		itemType, offsets := vectors[0].Type, make([]uint32, b.Len+1)
		for row := range offsets {
			offsets[row] = uint32(row * len(fields))
		}
		items := column.Concat(itemType, vectors...).Take(transposeIndexes(len(fields), b.Len))
		list := &column.Vector{Type: column.ListOf(itemType), Len: b.Len, Offsets: offsets, Children: []*column.Vector{items}}
		packed.Fields = append(packed.Fields, list.Column())
	}
	return packed, nil
}

// transposeIndexes lists the cells of a row-major matrix in column-major order.
func transposeIndexes(rowCount, columnCount int) []int32 {
	indexes := make([]int32, 0, rowCount*columnCount)
	for j := range columnCount {
		for i := range rowCount {
			indexes = append(indexes, int32(i*columnCount+j))
		}
	}
	return indexes
}

func (p *rowPacker) unpackBatch(b *column.Batch) (*column.Batch, error) {
	fields := slices.Repeat([]*column.Column{column.Pruned}, p.width)
	for group, list := range b.Fields {
		v, err := list.Vector()
		if err != nil {
			return nil, err
		}
		items := v.Children[0].Slice(int(v.Offsets[0]), int(v.Offsets[b.Len])).Take(transposeIndexes(b.Len, len(p.groups[group])))
		for i, field := range p.groups[group] {
			fields[field] = items.Slice(i*b.Len, (i+1)*b.Len).Column()
		}
	}
	return &column.Batch{Len: b.Len, Key: b.Key, Fields: fields}, nil
}

// unpackStream unpacks batches that packBatch has all returned, after coalescing
// them until their values outweigh their column headers.
func (p *rowPacker) unpackStream(job *parallel.Job, packed column.BatchStream) column.BatchStream {
	if p.groups == nil {
		return packed
	}
	return func(yield func(column.Task) bool) {
		var buffer sortBuffer
		flush := func() bool {
			batches := buffer.batches
			buffer = sortBuffer{}
			return batches == nil || yield(func() (*column.Batch, error) { return p.unpackBatch(column.ChainBatches(batches...)) })
		}
		for b, err := range parallel.RunOrdered(job, parallel.Map(packed, loadBatch)) {
			if err != nil {
				yield(parallel.Failed[*column.Batch](err))
				return
			}
			if b.Len > 0 {
				buffer.add(b)
			}
			if buffer.size >= p.minBatchSize && !flush() {
				return
			}
		}
		flush()
	}
}
