package exec

import (
	"iter"
	"slices"
	"sort"

	"edk/internal/column"
	"edk/internal/parallel"
)

// newSequentialStream returns a stream whose batches produce makes in order, on
// one goroutine. emit reports whether the consumer needs more.
func newSequentialStream(produce func(emit func(*column.Batch) bool) error) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		return produce(func(b *column.Batch) bool { return emit(column.NewStream(b)) })
	})
}

// newCompositeStream concatenates the streams that produce emits. emit returns
// after it has ranged over its stream, and reports whether the consumer needs more.
func newCompositeStream(produce func(emit func(column.BatchStream) bool) error) column.BatchStream {
	return func(yield func(column.Task) bool) {
		more := true
		err := produce(func(stream column.BatchStream) bool {
			if more {
				stream(func(task column.Task) bool {
					more = yield(task)
					return more
				})
			}
			return more
		})
		if err != nil && more {
			yield(parallel.Failed[*column.Batch](err))
		}
	}
}

// startStream runs stream up to its first task, so that the operators below it
// have reserved their memory. The result is valid for one pass, until stop.
func startStream(stream column.BatchStream) (started column.BatchStream, stop func()) {
	next, stop := iter.Pull(stream)
	task, ok := next()
	return func(yield func(column.Task) bool) {
		for ok && yield(task) {
			task, ok = next()
		}
	}, stop
}

// mapBatches maps batches in parallel. A task that fails also returns its result
// for the rows before the failing one, and the next operator evaluates those first.
// So the reported error is the first row's, wherever the batches end.
func mapBatches[T any](stream column.BatchStream, f func(*column.Batch) (T, error)) iter.Seq[parallel.Task[T]] {
	return func(yield func(parallel.Task[T]) bool) {
		for task := range stream {
			mapped := func() (zero T, _ error) {
				b, inputErr := task()
				if b == nil {
					return zero, inputErr
				}
				result, err := f(b)
				if err != nil {
					return findFirstFailure(b, f, err)
				}
				return result, inputErr
			}
			if !yield(mapped) {
				return
			}
		}
	}
}

// findFirstFailure bisects a batch on which f failed with err.
func findFirstFailure[T any](b *column.Batch, f func(*column.Batch) (T, error), err error) (zero T, _ error) {
	validRows := sort.Search(b.Len, func(i int) bool {
		_, prefixErr := f(b.Slice(0, i+1))
		if prefixErr != nil {
			err = prefixErr
		}
		return prefixErr != nil
	})
	if result, prefixErr := f(b.Slice(0, validRows)); prefixErr == nil {
		return result, err
	}
	return zero, err
}

// drainBatches returns a stream, valid for one pass, of f of each batch. It
// clears batches as it goes. offset is the number of rows before a batch.
func drainBatches(batches []*column.Batch, f func(b *column.Batch, offset int) *column.Batch) column.BatchStream {
	return func(yield func(column.Task) bool) {
		rowCount := 0
		for i, b := range batches {
			offset := rowCount
			batches[i] = nil
			rowCount += b.Len
			if !yield(func() (*column.Batch, error) { return f(b, offset), nil }) {
				return
			}
		}
	}
}

// keepBatch is the f for drainBatches that changes nothing.
func keepBatch(b *column.Batch, _ int) *column.Batch { return b }

// keepFields prunes those of the first width fields that are not in keep, so that they are neither loaded nor spilled.
func keepFields(stream column.BatchStream, width int, keep column.Bitmap) column.BatchStream {
	if keep.Count() == width {
		return stream
	}
	return mapBatches(stream, func(b *column.Batch) (*column.Batch, error) {
		fields := slices.Clone(b.Fields)
		for i := range width {
			if !keep.Has(i) {
				fields[i] = column.Pruned
			}
		}
		return withFields(b, fields), nil
	})
}

// truncateFields keeps the first width fields.
func truncateFields(stream column.BatchStream, width int) column.BatchStream {
	return parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) { return withFields(b, b.Fields[:width:width]), nil })
}

func withFields(b *column.Batch, fields []*column.Column) *column.Batch {
	return &column.Batch{Len: b.Len, Key: b.Key, Fields: fields}
}

func withKey(b *column.Batch, key []*column.Column) *column.Batch {
	return &column.Batch{Len: b.Len, Key: key, Fields: b.Fields}
}

// withItem returns a copy of items with item at index, which may be just past the end.
func withItem[T any](items []T, index int, item T) []T {
	return slices.Concat(items[:index], []T{item}, items[min(index+1, len(items)):])
}

// buildSelection returns the rows below rowCount for which keep is true.
func buildSelection(rowCount int, keep func(row int) bool) []int32 {
	rows, kept := make([]int32, rowCount), 0
	for row := range rowCount {
		rows[kept] = int32(row)
		if keep(row) {
			kept++
		}
	}
	return rows[:kept]
}
