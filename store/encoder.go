package store

import (
	"math"
	"slices"
	"sync"
	"weak"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/pack"
)

// An encoder turns the batches of one run into chunks, writing as little as it can.
type encoder struct {
	job            *parallel.Job
	packs          *pack.Writer
	layout         layout
	loadDedupIndex func()

	// shared has a *sharedColumn for each Shared column met. Its keys are weak
	// pointers, so that a join can let go of a partition it has finished.
	shared sync.Map
}

// A sharedColumn is stored once, for many chunks to select from.
type sharedColumn struct {
	once  sync.Once
	ref   Ref // none if it is too large
	stats Stats
	err   error
}

const (
	// A selection of fewer than 1 in 8 of a stored column's rows is stored by value,
	// so that reading it does not decode much that it leaves out.
	maxSelectionSparsity = 8
	// So is a selection of fewer than 1 in 1,024 of a Shared column's.
	maxSharedSelectionSparsity = 1024

	maxSharedBlock = 16 << 20
	// maxSharedBytes bounds the decoded Shared columns that one chunk needs.
	maxSharedBytes = 128 << 20
)

// A chunkEncoder remembers what a chunk's columns have in common.
type chunkEncoder struct {
	*encoder

	composed     map[[2]*column.Selection]*column.Selection
	selections   map[*column.Selection]storedSelection
	sharedBudget int64 // for more Shared columns
}

type storedSelection struct {
	ref      Ref
	hasNulls bool // whether any row is -1
}

func (e *encoder) encodeChunk(b *column.Batch) (c chunkMetadata, err error) {
	all := b.All()
	c = chunkMetadata{size: b.Len, refs: make([]columnChunkRef, len(all)), stats: make([]Stats, len(all))}
	ce := chunkEncoder{
		encoder: e, sharedBudget: min(e.job.Memory/4, maxSharedBytes),
		composed: map[[2]*column.Selection]*column.Selection{}, selections: map[*column.Selection]storedSelection{},
	}
	for i, col := range all {
		if k := slices.Index(b.Key, col); k >= 0 && k < i {
			c.refs[i], c.stats[i] = c.refs[k], c.stats[k]
		} else if c.refs[i], c.stats[i], err = ce.encodeColumn(col, i < len(b.Key)); err != nil {
			return c, err
		}
	}
	for _, key := range b.Key {
		ends, err := takeRows(key, []int32{0, int32(b.Len - 1)})
		if err != nil {
			return c, err
		}
		c.keyBounds = append(c.keyBounds, ends)
	}
	return c, nil
}

func (e *chunkEncoder) encodeColumn(c *column.Column, key bool) (columnChunkRef, Stats, error) {
	root, selections := c, []*column.Selection(nil)
	for selected, ok := c.Loader.(column.SelectedColumn); ok; selected, ok = root.Loader.(column.SelectedColumn) {
		if root, selections = selected.From, append(selections, selected.Selection); root.Shared {
			break
		}
	}
	if o, ok := root.Loader.(*storedColumn); ok && o.isValidIn(e.packs.Reader) && c.Len*maxSelectionSparsity >= root.Len {
		return e.reuseStored(o, selections)
	}
	// A key is kept by value, or every seek would decode the whole of a Shared column.
	if root != c && root.Shared && root.Len > 0 && c.Len*maxSharedSelectionSparsity >= root.Len && !key {
		switch s, err := e.storeShared(root); {
		case err != nil:
			return columnChunkRef{}, Stats{}, err
		case s != nil:
			return e.writeSelection(s.ref, s.stats, selections)
		}
	}
	v, err := e.loadSelected(c, root, selections)
	if err != nil {
		return columnChunkRef{}, Stats{}, err
	}
	ref, stats, err := writeVectorWithStats(e.packs, v, math.MaxInt)
	return columnChunkRef{values: ref}, stats, err
}

// loadSelected skips the vectors in the middle of a chain of selections.
func (e *chunkEncoder) loadSelected(c, root *column.Column, selections []*column.Selection) (*column.Vector, error) {
	if len(selections) > 1 {
		return takeRows(root, e.composeSelections(selections).Rows)
	}
	return c.Vector()
}

func (e *chunkEncoder) reuseStored(o *storedColumn, selections []*column.Selection) (columnChunkRef, Stats, error) {
	stats, err := o.run.readStats(o.col, o.chunk)
	if err != nil || selections == nil {
		return o.chunkRef(), stats, err
	}
	if o.selection != nil {
		own, err := o.selection.loadSelection()
		if err != nil {
			return columnChunkRef{}, Stats{}, err
		}
		selections = append(selections, own)
	}
	return e.writeSelection(o.values.ref, stats, selections)
}

// storeShared returns nil if c is too large for readers to hold.
func (e *chunkEncoder) storeShared(c *column.Column) (*sharedColumn, error) {
	v, err := c.Vector()
	if err != nil || v.Size() > e.sharedBudget {
		return nil, err
	}
	entry, _ := e.shared.LoadOrStore(weak.Make(c), new(sharedColumn))
	s := entry.(*sharedColumn)
	s.once.Do(func() { s.ref, s.stats, s.err = writeVectorWithStats(e.packs, v, maxSharedBlock) })
	if s.ref == (Ref{}) {
		return nil, s.err
	}
	e.sharedBudget -= v.Size()
	return s, nil
}

// composeSelections returns the one selection that does what selections do, the outermost first.
func (e *chunkEncoder) composeSelections(selections []*column.Selection) *column.Selection {
	s := selections[0]
	for _, inner := range selections[1:] {
		pair := [2]*column.Selection{inner, s}
		if e.composed[pair] == nil {
			e.composed[pair] = &column.Selection{Rows: composeRows(inner.Rows, s.Rows)}
		}
		s = e.composed[pair]
	}
	return s
}

var rowBuffers parallel.Pool[int64]

func (e *chunkEncoder) writeSelection(values Ref, stats Stats, selections []*column.Selection) (_ columnChunkRef, _ Stats, err error) {
	s := e.composeSelections(selections)
	stored, ok := e.selections[s]
	if !ok {
		rows := rowBuffers.Get(len(s.Rows))
		defer rowBuffers.Put(rows)
		for i, row := range s.Rows {
			(*rows)[i] = int64(row)
		}
		stored.hasNulls = slices.Contains(s.Rows, -1)
		stored.ref, err = writeVector(e.packs, column.OfInts(column.Int, *rows...))
		e.selections[s] = stored
	}
	return columnChunkRef{values, stored.ref}, stats.boundSelection(s.Rows, stored.hasNulls), err
}
