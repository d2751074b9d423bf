package workspaces

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store"
)

// alignTablesByKey yields all the rows of two tables of any schemas, either of which
// may be nil, as changes whose sides cover the same key range.
func alignTablesByKey(job *parallel.Job, before, after *store.Table) iter.Seq2[column.Change, error] {
	return func(yield func(column.Change, error) bool) {
		a, b := newCursor(job, before), newCursor(job, after)
		defer a.stop()
		defer b.stop()
		for paired := hasComparableKeys(before, after); ; {
			c := column.Change{Before: a.empty, After: b.empty}
			switch err := cmp.Or(a.fill(), b.fill()); {
			case err != nil:
				yield(c, err)
				return
			case a.rows == nil && b.rows == nil:
				return
			case a.rows == nil:
				c.After = b.take(b.rows.Len)
			case b.rows == nil || !paired:
				c.Before = a.take(a.rows.Len)
			default:
				m, n := a.countThrough(b), b.countThrough(a)
				c = column.Change{Before: a.take(m), After: b.take(n)}
			}
			if !yield(c, nil) {
				return
			}
		}
	}
}

// hasComparableKeys reports whether both tables exist and their keys can be compared.
func hasComparableKeys(a, b *store.Table) bool {
	return a != nil && b != nil && slices.EqualFunc(a.Schema().Key, b.Schema().Key, func(x, y column.Field) bool {
		_, ok := column.Unify(x.Type, y.Type)
		return ok
	})
}

// A cursor buffers the next rows of a table. rows is nil at the end.
type cursor struct {
	next  func() (*Batch, error, bool)
	stop  func()
	empty *Batch
	rows  *Batch
	key   []*column.Vector
}

func newCursor(job *parallel.Job, t *store.Table) *cursor {
	c, stream := &cursor{empty: &Batch{}}, column.NewStream()
	if t != nil {
		c.empty, stream = column.Empty(t.Schema()), t.Scan()
	}
	c.next, c.stop = iter.Pull2(parallel.RunOrdered(job, stream))
	return c
}

func (c *cursor) fill() (err error) {
	for c.rows == nil || c.rows.Len == 0 {
		var more bool
		if c.rows, err, more = c.next(); err != nil || !more {
			return err
		}
	}
	c.key, err = column.Vectors(c.rows.Key)
	return err
}

// countThrough returns the number of c's buffered rows whose key is at most the last key that other has buffered.
func (c *cursor) countThrough(other *cursor) int {
	return sort.Search(c.rows.Len, func(i int) bool { return column.CompareRows(c.key, i, other.key, other.rows.Len-1) > 0 })
}

func (c *cursor) take(n int) *Batch {
	taken := c.rows.Slice(0, n)
	c.rows = c.rows.Slice(n, c.rows.Len)
	return taken
}
