package exec

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// A rowCounter numbers rows from first, and starts again wherever the partition values change.
type rowCounter struct {
	partitionParts int
	first, next    int64
	previous       evaluatedBatch
}

func (r *rowCounter) countRows(b *column.Batch) ([]int64, error) {
	partition, err := column.Vectors(b.Key[:r.partitionParts])
	if err != nil || b.Len == 0 {
		return nil, err
	}
	positions := make([]int64, b.Len)
	starts := append(column.Runs(partition, b.Len), int32(b.Len))
	for i, from := range starts[:len(starts)-1] {
		if i > 0 || r.previous.Batch == nil || column.CompareRows(r.previous.values, r.previous.Len-1, partition, 0) != 0 {
			r.next = r.first
		}
		run := positions[from:starts[i+1]]
		for j := range run {
			run[j] = r.next + int64(j)
		}
		r.next += int64(len(run))
	}
	r.previous = evaluatedBatch{b, partition}
	return positions, nil
}

// mapWithPositions maps each batch, in order, given each row's position in its partition, counted from first.
func (c *Context) mapWithPositions(stream column.BatchStream, partitionParts int, first int64, f func(*column.Batch, []int64) *column.Batch) column.BatchStream {
	return newSequentialStream(func(emit func(*column.Batch) bool) error {
		counter := rowCounter{partitionParts: partitionParts, first: first}
		for b, err := range parallel.RunOrdered(c.job, stream) {
			if err != nil {
				return err
			}
			positions, err := counter.countRows(b)
			if err != nil || !emit(f(b, positions)) {
				return err
			}
		}
		return nil
	})
}

// keyByPosition keys rows by their partition values and their position in the partition.
func (c *Context) keyByPosition(stream column.BatchStream, partitionParts int, first int64) column.BatchStream {
	return c.mapWithPositions(stream, partitionParts, first, func(b *column.Batch, positions []int64) *column.Batch {
		return withKey(b, withItem(b.Key[:partitionParts], partitionParts, column.OfInts(column.Int, positions...).Column()))
	})
}
