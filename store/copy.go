package store

import (
	"context"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/pack"
)

// Import copies the tables of another workspace's version, for w to commit.
func (w *Writer) Import(job *parallel.Job, from *Store, c Contents) (Contents, error) {
	w.loadDedupIndex()
	tables, err := mapValues(c.Tables, newCopier(job, from.blocks, w.packs).copyTable)
	return Contents{tables, c.Meta}, err
}

// Keep makes a scratch writer's table w's own, copying only the blocks that w's
// workspace lacks, and decoding none. A draft that is not kept thus leaves no orphan packs.
func (w *Writer) Keep(job *parallel.Job, t *Table) (*Table, error) {
	if t.blocks == w.packs.Reader {
		return t, nil
	}
	ref, err := newCopier(job, t.blocks, w.packs).copyTable(t.ref)
	if err != nil {
		return nil, err
	}
	return w.Table(ref)
}

// A copier copies blocks once each, rewriting those that hold refs.
type copier struct {
	job  *parallel.Job
	from *pack.Reader
	to   *pack.Writer

	blocks, chunkRefs, runs, tables copiedRefs
}

// copiedRefs maps each copied block to its copy.
type copiedRefs map[Ref]Ref

func (c *copier) copyOnce(m copiedRefs, ref Ref, copyBlock func() (Ref, error)) (copied Ref, err error) {
	if c.from.Shares(c.to.Reader, ref) {
		return ref, nil
	}
	copied, ok := m[ref]
	if !ok {
		if copied, err = copyBlock(); err == nil {
			m[ref] = copied
		}
	}
	return copied, err
}

func newCopier(job *parallel.Job, from *pack.Reader, to *pack.Writer) *copier {
	return &copier{job, from, to, copiedRefs{}, copiedRefs{}, copiedRefs{}, copiedRefs{}}
}

func (c *copier) copyTable(ref Ref) (Ref, error) {
	return c.copyOnce(c.tables, ref, func() (Ref, error) {
		t, err := readTable(c.from, ref)
		if err != nil {
			return Ref{}, err
		}
		stored := t.stored
		stored.Runs = slices.Clone(stored.Runs)
		for i, r := range stored.Runs {
			if stored.Runs[i].Ref, err = c.copyOnce(c.runs, r.Ref, func() (Ref, error) { return c.copyRun(r.Ref, stored.runLayout(i)) }); err != nil {
				return Ref{}, err
			}
		}
		return c.to.AddJSON(stored)
	})
}

func (c *copier) copyRun(ref Ref, layout layout) (Ref, error) {
	r, err := readRun(c.from, ref, layout)
	if err != nil {
		return Ref{}, err
	}
	bounds, err := c.copyBlock(r.bounds)
	if err != nil {
		return Ref{}, err
	}
	refs := bounds.AppendTo(nil)
	for col, stored := range r.columns {
		links, err := c.copyOnce(c.chunkRefs, stored.chunkRefsRef, func() (Ref, error) { return c.copyColumn(r, col) })
		if err != nil {
			return Ref{}, err
		}
		stats, err := c.copyBlock(stored.statsRef)
		if err != nil {
			return Ref{}, err
		}
		refs = stats.AppendTo(links.AppendTo(refs))
	}
	return c.to.Add(refs)
}

func (c *copier) copyColumn(r *run, col int) (Ref, error) {
	links := column.New(column.Bytes.Type(), len(r.chunkSizes))
	for chunk := range r.chunkSizes {
		l, err := r.readChunkRef(col, chunk)
		if err != nil {
			return Ref{}, err
		}
		if l.values, err = c.copyBlock(l.values); err != nil {
			return Ref{}, err
		}
		if l.selection, err = c.copyBlock(l.selection); err != nil {
			return Ref{}, err
		}
		l.appendTo(links)
	}
	return writeVector(c.to, links)
}

func (c *copier) copyBlock(ref Ref) (Ref, error) {
	return c.copyOnce(c.blocks, ref, func() (copied Ref, err error) {
		if err := context.Cause(c.job); err != nil {
			return Ref{}, err
		}
		err = c.from.WithBlock(ref, func(data []byte) error {
			copied, err = c.to.Add(data)
			return err
		})
		return copied, err
	})
}
