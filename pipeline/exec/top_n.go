package exec

import (
	"sync/atomic"

	"edk/internal/column"
)

// A topNFilter drops rows that cannot be among the first limit rows of a sort by key.
type topNFilter struct {
	desc  []bool
	limit int
	// threshold is the first key part of row limit of some sorted batch. No row beyond it can be in the result.
	threshold atomic.Pointer[[]*column.Vector]
}

func (f *topNFilter) filterBatch(b *column.Batch) (*column.Batch, error) {
	key, err := column.Vectors(b.Key)
	if err != nil {
		return nil, err
	}
	if threshold := f.threshold.Load(); threshold != nil {
		compare, sign := column.Comparer(key[:1], *threshold), 1
		if f.desc[0] {
			sign = -1
		}
		rows := buildSelection(b.Len, func(row int) bool { return sign*compare(row, 0) <= 0 })
		b, key = b.Take(rows), column.TakeAll(key, rows)
	}
	if b.Len <= f.limit {
		return b, nil
	}
	top := column.SortIndices(key, f.desc, b.Len, 1)[:f.limit]
	f.threshold.Store(new(column.TakeAll(key[:1], top[f.limit-1:])))
	return b.Take(top), nil
}
