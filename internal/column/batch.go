package column

import (
	"slices"

	"edk/internal/parallel"
)

// A Batch is a set of rows of a stream, with the layout of its Schema. The same *Column may appear at several
// positions, as when a field is also the key. A batch is immutable once it is passed to other code.
type Batch struct {
	Len    int
	Key    []*Column
	Fields []*Column
}

// Empty returns a batch with no rows.
func Empty(s Schema) *Batch {
	b := &Batch{}
	for _, f := range s.Key {
		b.Key = append(b.Key, New(f.Type, 0).Column())
	}
	for _, f := range s.Fields {
		b.Fields = append(b.Fields, New(f.Type, 0).Column())
	}
	return b
}

// Plain returns the batch that holds a plain value.
func Plain(value *Vector) *Batch { return &Batch{Len: 1, Fields: Columns(value)} }

// All returns the key's columns and then the fields'.
func (b *Batch) All() []*Column { return slices.Concat(b.Key, b.Fields) }

// withColumns returns a batch of n rows with b's layout, given its columns in the order of All.
func (b *Batch) withColumns(n int, all []*Column) *Batch {
	k := len(b.Key)
	return &Batch{Len: n, Key: all[:k:k], Fields: all[k:]}
}

// Map returns a batch of n rows with f applied to each column. It calls f once for a key column that appears
// at several positions, and not at all for Pruned.
func (b *Batch) Map(n int, f func(*Column) *Column) *Batch {
	all := b.All()
	mappedKeys := make(map[*Column]*Column, len(b.Key))
	for i, c := range all {
		if c == Pruned {
			continue
		}
		mapped, found := mappedKeys[c]
		if !found {
			mapped = f(c)
		}
		if i < len(b.Key) {
			mappedKeys[c] = mapped
		}
		all[i] = mapped
	}
	return b.withColumns(n, all)
}

// Take returns the given rows, lazily. Row -1 is all nulls.
func (b *Batch) Take(rows []int32) *Batch {
	if len(rows) == b.Len && isIdentity(rows) {
		return b
	}
	s := &Selection{rows}
	return b.Map(len(rows), func(c *Column) *Column { return c.Take(s) })
}

func isIdentity(rows []int32) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return true
}

// Slice returns the rows in [from, to), lazily.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Len {
		return b
	}
	return b.Map(to-from, func(c *Column) *Column { return c.Slice(from, to) })
}

// RetainedBytes returns the bytes that keeping b keeps in memory, as Column.RetainedBytes counts them.
func (b *Batch) RetainedBytes(counted map[*Column]bool) int64 {
	size := b.HeaderBytes()
	for _, c := range b.All() {
		size += c.RetainedBytes(counted)
	}
	return size
}

// HeaderBytes estimates the memory that b's columns take besides their values.
// It outweighs the values in a wide batch of few rows, and is left out for a narrow one.
func (b *Batch) HeaderBytes() int64 {
	const narrowWidth, bytesPerColumn = 32, 400
	width := len(b.Key)
	for _, c := range b.Fields {
		if c != Pruned {
			width++
		}
	}
	return bytesPerColumn * int64(max(width-narrowWidth, 0))
}

// Load returns b with every column loaded and detached from its Loader, so that the batch retains no other
// memory, and its size in bytes.
func (b *Batch) Load() (loaded *Batch, size int64, err error) {
	loaded = b.Map(b.Len, func(c *Column) *Column {
		v, loadErr := c.Vector()
		if loadErr != nil {
			err = loadErr
			return c
		}
		size += v.Size()
		return v.Column()
	})
	return loaded, size, err
}

// LoadOn is Load with the columns read in parallel.
func (b *Batch) LoadOn(job *parallel.Job) (*Batch, error) {
	all := slices.DeleteFunc(b.All(), func(c *Column) bool { return c == Pruned })
	err := parallel.For(job, len(all), func(i int) error {
		_, err := all[i].Vector()
		return err
	})
	if err != nil {
		return nil, err
	}
	loaded, _, err := b.Load()
	return loaded, err
}

// ChainBatches concatenates parts lazily. parts must not be empty.
func ChainBatches(parts ...*Batch) *Batch {
	if len(parts) == 1 {
		return parts[0]
	}
	n, partsByColumn := 0, make([][]*Column, len(parts[0].Key)+len(parts[0].Fields))
	for _, p := range parts {
		if p.Len > 0 {
			n += p.Len
			for i, c := range p.All() {
				partsByColumn[i] = append(partsByColumn[i], c)
			}
		}
	}
	if n == 0 {
		return parts[0]
	}
	all := make([]*Column, len(partsByColumn))
	// A column that is the same as a key column in every part shares that key's result.
	keysByFirstPart := make(map[*Column][]int, len(parts[0].Key))
	for i, columnParts := range partsByColumn {
		if slices.Contains(columnParts, Pruned) {
			all[i] = Pruned
			continue
		}
		candidates := keysByFirstPart[columnParts[0]]
		if match := slices.IndexFunc(candidates, func(k int) bool { return slices.Equal(partsByColumn[k], columnParts) }); match >= 0 {
			all[i] = all[candidates[match]]
			continue
		}
		all[i] = Chain(columnParts...)
		if i < len(parts[0].Key) {
			keysByFirstPart[columnParts[0]] = append(candidates, i)
		}
	}
	return parts[0].withColumns(n, all)
}
