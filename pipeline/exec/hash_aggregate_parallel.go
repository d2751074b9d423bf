package exec

import (
	"cmp"
	"slices"
	"sync/atomic"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/spill"
)

// minRowsPerGroup is the reduction from which aggregating a batch on its own core repays merging it.
const minRowsPerGroup = 16

// preaggregate returns input reduced to accumulators of its own.
func (a *hashAggregate) preaggregate(input aggregateInput) aggregateInput {
	t := a.newTable()
	t.add(input)
	return t.toInput(input.rowCount)
}

// An accumulatorBatch is inputs with group ids that the accumulators take together.
// It has about a row for each group, so that accumulators too large for the cache
// are fetched once for the batch, not once for each row.
type accumulatorBatch struct {
	inputs     []aggregateInput
	rowCount   int
	size       int64
	groupCount int
	tableSize  int64
}

// consume adds every row of stream, or fails with errOverBudget. Commutative calls use a table for each
// thread while those stay small. Otherwise, with few groups each batch is pre-aggregated in parallel. With many,
// the accumulators take one accumulatorBatch, each on its own core, while the next gets its group ids.
// Rows with nearly unique keys are sorted instead, as long as they fit in memory.
func (t *aggregateTable) consume(c *Context, stream column.BatchStream, budget aggregateBudget) (rowCount int, _ error) {
	var groupCount atomic.Int64
	// A holistic call keeps every value, so pre-aggregating it would only copy them once more.
	canPreaggregate := len(t.calls) > 0 && !slices.ContainsFunc(t.calls, aggregateCall.isHolistic)
	locals := t.newLocalTables(c, budget)
	defer locals.reservation.Release()
	inputs := mapBatches(stream, func(b *column.Batch) (aggregateInput, error) {
		input, err := t.evaluateInput(c, b, t.calls)
		switch {
		case err != nil:
		case locals.isActive():
			input = locals.add(input)
		case canPreaggregate && minRowsPerGroup*max(groupCount.Load(), 1) <= int64(b.Len):
			input = t.preaggregate(input)
		}
		return input, err
	})
	var next accumulatorBatch
	var pending parallel.Background
	knownGroups, limit := 0, budget.reservation.Limit() // the next batch at most doubles the groups
	addInput := func(input aggregateInput) error {
		if input.keyCount == 0 {
			return nil
		}
		input.groupIDs, input.groupKeys = t.assignGroupIDs(input.groupKeys, input.keyCount), nil
		locals.observe(input.groupIDs, int(groupCount.Swap(int64(t.groups.Len()))))
		next = accumulatorBatch{
			inputs: append(next.inputs, input), rowCount: next.rowCount + input.rowCount, size: next.size + input.size(),
			groupCount: t.groups.Len(), tableSize: t.groups.Size() + t.keyBytes,
		}
		if next.rowCount < knownGroups && next.size < limit/16 && next.tableSize <= limit {
			return nil
		}
		full := next
		next, knownGroups, limit = accumulatorBatch{}, full.groupCount, budget.reservation.Limit()
		return pending.Start(func() error { return t.accumulateBatch(c, full, budget) })
	}
	var buffer *sortBuffer
	canSort := !budget.isOrdered && !budget.deferHolistic && !t.singleGroup
	bufferReservation := c.job.Pool.NewReservation()
	defer bufferReservation.Release()
	err := parallel.Each(c.job, inputs, func(input aggregateInput) (err error) {
		if buffer == nil && canSort && t.hasNearlyUniqueKeys(c, rowCount) {
			buffer, canSort = &sortBuffer{}, false
		}
		if rowCount += input.rowCount; buffer == nil || input.keyCount == 0 {
			return addInput(input)
		}
		if buffer.add(input); buffer.size > spill.MaxBytes || !bufferReservation.TryResize(buffer.size) {
			bufferReservation.Release()
			for i := 0; i < len(buffer.inputs) && err == nil; i++ {
				err, buffer.inputs[i] = addInput(buffer.inputs[i]), aggregateInput{}
			}
			buffer = nil
		}
		return err
	})
	t.isUnordered = locals.state.Load() != localTablesPending
	for _, local := range locals.idle {
		if err == nil {
			err = addInput(local.toInput(0))
		}
	}
	if err = cmp.Or(pending.Wait(), err); err == nil && next.inputs != nil {
		err = t.accumulateBatch(c, next, budget)
	}
	if err == nil && buffer != nil {
		err = t.groupBySorting(c, buffer.inputs, budget)
	}
	return rowCount, err
}

func (t *aggregateTable) accumulateBatch(c *Context, batch accumulatorBatch, budget aggregateBudget) error {
	err := parallel.For(c.job, len(t.calls), func(call int) error {
		for _, input := range batch.inputs {
			t.accumulate(call, input, batch.groupCount)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return budget.reserve(batch.tableSize + t.measureAccumulators())
}
