package exec

import (
	"maps"
	"math/bits"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// A runtimeFilter is a superset of the values that one key of a join has in its buffered input.
type runtimeFilter struct {
	ints *column.IntSet // the exact set, for dense ints
	// hashes is otherwise a Bloom filter with one hash function: a bit for the top bits of each value's hash.
	hashes    column.Bitmap
	hashShift int
}

// newRuntimeFilter returns nil if parts have more than about maxValues distinct values, or a null that can match.
func newRuntimeFilter(parts []*column.Vector, maxValues int, isNullSafe bool) *runtimeFilter {
	const bitsPerRow = 16
	rowCount := 0
	for _, v := range parts {
		if rowCount += v.Len; isNullSafe && v.Nulls.Count() > 0 {
			return nil
		}
	}
	f := &runtimeFilter{ints: column.NewIntSet(parts...)}
	if f.ints != nil {
		rowCount = f.ints.Len()
	}
	if rowCount > maxValues {
		return nil
	}
	if f.ints == nil {
		f.hashShift = bits.LeadingZeros64(uint64(bitsPerRow*rowCount | 63))
		f.hashes = make(column.Bitmap, 1<<(64-6-f.hashShift))
		for _, v := range parts {
			for _, hash := range column.Hashes([]*column.Vector{v}, v.Len) {
				f.hashes.Set(int(hash >> f.hashShift))
			}
		}
	}
	return f
}

// selectRows returns the rows of v that may have one of the values.
func (f *runtimeFilter) selectRows(v *column.Vector) []int32 {
	if f.ints != nil {
		return f.ints.SelectRows(v)
	}
	hashes := column.Hashes([]*column.Vector{v}, v.Len)
	return buildSelection(v.Len, func(row int) bool { return f.hashes.Has(int(hashes[row] >> f.hashShift)) })
}

// executeFiltered returns the other input of the join that b buffers for, under the runtime filters of the buffered rows.
func (b inputBuffer) executeFiltered(c *Context, buffered []*column.Batch) (column.BatchStream, error) {
	spec, filtered := b.filteringJoin, *c
	filtered.runtimeFilters = map[int]*runtimeFilter{}
	maps.Copy(filtered.runtimeFilters, c.runtimeFilters)
	for _, filter := range spec.RuntimeFilters {
		parts := make([]*column.Vector, len(buffered))
		err := parallel.For(c.job, len(buffered), func(i int) error {
			values, err := c.EvaluateVectors(spec.Keys[b.input][filter.Key:filter.Key+1], buffered[i])
			if err == nil {
				parts[i] = values[0]
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		filtered.runtimeFilters[filter.ID] = newRuntimeFilter(parts, filter.MaxValues, filter.Key < spec.CountNullSafeKeys())
	}
	return filtered.Execute(b.node.Inputs[1-b.input]), nil
}

// withRuntimeFilters returns b set to build the runtime filters of a join, if it has any and b buffers their source.
func (b inputBuffer) withRuntimeFilters(spec *logical.JoinSpec) inputBuffer {
	if spec.RuntimeFilters != nil && spec.HashPrimary == (b.input == logical.Primary) {
		b.filteringJoin = spec
	}
	return b
}
