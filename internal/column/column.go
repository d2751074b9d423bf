package column

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// A Column is a lazily loaded vector. A stage forwards the columns that it does not read, and when the store
// recognizes a column's Loader as its own, it reuses the stored blocks instead of writing them again. Columns
// are safe for concurrent use.
type Column struct {
	Type   Type
	Len    int
	Loader Loader // nil for a column that was made from a vector
	// Shared marks a column that many batches select from, such as a field of a join's build side. The store
	// writes it once, with a selection vector for each batch.
	Shared bool

	inputs       []*Column // the columns that Loader retains
	once         sync.Once
	loaded       atomic.Bool
	partialLoads atomic.Int32
	vector       *Vector
	err          error
}

// Pruned stands in a batch for a field that no later operator reads. It has no
// type or length, operations on the batch pass it through, and loading it fails.
var Pruned = Lazy(Type{}, 0, LoadFunc(func() (*Vector, error) { return nil, errors.New("internal error: a pruned column was read") }))

// A Loader reads or computes a column's values.
type Loader interface {
	Load() (*Vector, error)
}

// LoadFunc adapts a function to the Loader interface.
type LoadFunc func() (*Vector, error)

// Load calls f.
func (f LoadFunc) Load() (*Vector, error) { return f() }

// A Selection is a selection vector: row indexes, with -1 for a null. The columns that one stage selects from
// one batch share a Selection, so its address identifies it.
type Selection struct {
	Rows []int32
}

// SelectedColumn is the Loader of a column that consists of the rows of From that Selection lists.
type SelectedColumn struct {
	From      *Column
	Selection *Selection
}

// Load gathers the rows.
func (p SelectedColumn) Load() (*Vector, error) { return p.From.loadRows(p.Selection.Rows) }

// LoadRows implements RowLoader.
func (p SelectedColumn) LoadRows(rows []int32) (*Vector, error) {
	return p.From.loadRows(Gather(p.Selection.Rows, rows))
}

// A RowLoader is a Loader that can load some rows for less than the cost of all.
type RowLoader interface {
	// LoadRows returns the given rows, which are not empty, negative or descending.
	LoadRows(rows []int32) (*Vector, error)
}

// loadRows returns the given rows of c. It loads only those if they are few, unless it has done that several times already.
func (c *Column) loadRows(rows []int32) (*Vector, error) {
	const maxPartialLoads = 2
	if loader, ok := c.Loader.(RowLoader); ok && !c.loaded.Load() && 0 < len(rows) && len(rows) <= c.Len/2 && rows[0] >= 0 &&
		c.partialLoads.Add(1) <= maxPartialLoads && slices.IsSorted(rows) {
		return loader.LoadRows(rows)
	}
	if len(rows) == 0 {
		return New(c.Type, 0), nil
	}
	v, err := c.Vector()
	if err != nil {
		return nil, err
	}
	return v.Take(rows), nil
}

// Column wraps v.
func (v *Vector) Column() *Column { return &Column{Type: v.Type, Len: v.Len, vector: v} }

// Lazy returns a column of n rows that calls loader when it is first read.
func Lazy(t Type, n int, loader Loader) *Column { return &Column{Type: t, Len: n, Loader: loader} }

// newDerivedColumn returns a lazy column that loader computes from inputs, which have the result's type.
func newDerivedColumn(n int, loader Loader, inputs ...*Column) *Column {
	return &Column{Type: inputs[0].Type, Len: n, Loader: loader, inputs: inputs}
}

// RetainedBytes returns the size of the loaded vectors that c retains, without loading any. It skips the
// columns in counted, and adds the ones it visits to counted.
func (c *Column) RetainedBytes(counted map[*Column]bool) (size int64) {
	if counted[c] {
		return 0
	}
	counted[c] = true
	if c.Loader == nil || c.loaded.Load() {
		size = c.vector.Size()
	}
	for _, input := range c.inputs {
		size += input.RetainedBytes(counted)
	}
	return size
}

// Vector returns the column's values, loading them the first time.
func (c *Column) Vector() (*Vector, error) {
	if c.Loader != nil {
		c.once.Do(func() {
			c.vector, c.err = c.Loader.Load()
			c.loaded.Store(c.err == nil)
		})
	}
	return c.vector, c.err
}

// Take returns the selected rows of c, lazily.
func (c *Column) Take(s *Selection) *Column {
	return newDerivedColumn(len(s.Rows), SelectedColumn{c, s}, c)
}

// Slice returns the rows in [from, to), lazily.
func (c *Column) Slice(from, to int) *Column {
	if c.Loader == nil {
		return c.vector.Slice(from, to).Column()
	}
	return newDerivedColumn(to-from, LoadFunc(func() (*Vector, error) {
		v, err := c.Vector()
		if err != nil {
			return nil, err
		}
		return v.Slice(from, to), nil
	}), c)
}

// Chain concatenates parts lazily. parts must not be empty.
func Chain(parts ...*Column) *Column {
	if len(parts) == 1 {
		return parts[0]
	}
	n := 0
	for _, p := range parts {
		n += p.Len
	}
	return newDerivedColumn(n, LoadFunc(func() (*Vector, error) {
		vs, err := Vectors(parts)
		if err != nil {
			return nil, err
		}
		return Concat(parts[0].Type, vs...), nil
	}), parts...)
}

// Vectors loads each column.
func Vectors(columns []*Column) ([]*Vector, error) {
	vs := make([]*Vector, len(columns))
	for i, c := range columns {
		var err error
		if vs[i], err = c.Vector(); err != nil {
			return nil, err
		}
	}
	return vs, nil
}

// Columns wraps each vector.
func Columns(vs ...*Vector) []*Column {
	columns := make([]*Column, len(vs))
	for i, v := range vs {
		columns[i] = v.Column()
	}
	return columns
}
