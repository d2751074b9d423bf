package store

import (
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/pack"
)

// A Table is a stream's rows as stored. It never changes, and is safe for concurrent use.
type Table struct {
	blocks *pack.Reader
	ref    Ref
	stored storedTable
	runs   func() ([]*run, error) // the base, and then the deltas from the oldest
}

var _ column.ChunkedTable = (*Table)(nil)

type storedTable struct {
	Schema column.Schema `json:"schema"`
	Len    int           `json:"len"`
	Runs   []storedRun   `json:"runs"`
}

type storedRun struct {
	Ref  Ref `json:"ref"`
	Rows int `json:"rows"`
}

// runLayout returns the layout of run i.
func (t storedTable) runLayout(i int) layout {
	if i == 0 {
		return layoutOf(t.Schema)
	}
	return layoutOf(t.Schema).deltaLayout()
}

// Table returns one of a version's tables.
func (s *Store) Table(ref Ref) (*Table, error) { return readTable(s.blocks, ref) }

func readTable(blocks *pack.Reader, ref Ref) (*Table, error) {
	if t, ok := blocks.Cache.Get(ref, tableForm).(*storedTable); ok {
		return newTable(blocks, ref, *t), nil
	}
	var stored storedTable
	if err := blocks.ReadJSON(ref, &stored); err != nil {
		return nil, err
	}
	if len(stored.Runs) == 0 {
		return nil, blocks.CorruptionError(ref, "is not a table")
	}
	blocks.Cache.Put(ref, tableForm, &stored, parsedJSONFactor*int64(ref.Len()))
	return newTable(blocks, ref, stored), nil
}

func newTable(blocks *pack.Reader, ref Ref, stored storedTable) *Table {
	return &Table{blocks, ref, stored, sync.OnceValues(func() (runs []*run, err error) {
		runs = make([]*run, len(stored.Runs))
		layouts := [2]layout{stored.runLayout(0), stored.runLayout(1)}
		for i, r := range stored.Runs {
			if runs[i], err = readCachedRun(blocks, r.Ref, layouts[min(i, 1)]); err != nil {
				return nil, err
			}
		}
		return runs, nil
	})}
}

func (w *Writer) addTable(stored storedTable) (*Table, error) {
	ref, err := w.packs.AddJSON(stored)
	if err != nil {
		return nil, err
	}
	return newTable(w.packs.Reader, ref, stored), nil
}

// Ref returns t's address, for a version's Contents.
func (t *Table) Ref() Ref { return t.ref }

// Schema describes t's rows.
func (t *Table) Schema() column.Schema { return t.stored.Schema }

// Len returns the number of rows.
func (t *Table) Len() int { return t.stored.Len }

// Size returns the bytes of the blocks that hold t's rows, shared or not.
func (t *Table) Size() (int64, error) {
	runs, err := t.runs()
	if err != nil {
		return 0, err
	}
	size, seen := int64(0), map[Ref]bool{}
	for _, r := range runs {
		for col := range r.columns {
			for chunk := range r.chunkSizes {
				l, err := r.readChunkRef(col, chunk)
				if err != nil {
					return 0, err
				}
				for _, ref := range []Ref{l.values, l.selection} {
					if !seen[ref] {
						seen[ref], size = true, size+int64(ref.StoredSize())
					}
				}
			}
		}
	}
	return size, nil
}

// Describe returns exact stats for each field. It reads only the columns whose
// stored stats are not.
func (t *Table) Describe(job *parallel.Job) ([]Stats, error) {
	var total []Stats
	for _, f := range t.Schema().Fields {
		total = append(total, computeStats(column.New(f.Type, 0)))
	}
	each := parallel.Map(t.Scan(), func(b *column.Batch) (stats []Stats, err error) {
		for _, c := range b.Fields {
			s, err := getExactStats(c)
			if err != nil {
				return nil, err
			}
			stats = append(stats, s)
		}
		return stats, nil
	})
	err := parallel.Each(job, each, func(stats []Stats) error {
		for i, s := range stats {
			total[i] = total[i].merge(s)
		}
		return nil
	})
	return total, err
}

func getExactStats(c *column.Column) (Stats, error) {
	if o, ok := c.Loader.(*storedColumn); ok {
		if s, err := o.run.readStats(o.col, o.chunk); err != nil || s.Exact {
			return s, err
		}
	}
	v, err := c.Vector()
	if err != nil {
		return Stats{}, err
	}
	return computeStats(v), nil
}
