package exec

import (
	"errors"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/internal/spill"
)

var errOverBudget = errors.New("the aggregate's state exceeds its memory reservation")

// An aggregateBudget is the memory policy of one attempt to aggregate.
type aggregateBudget struct {
	reservation *memory.Reservation
	// deferHolistic computes each call that would keep every value by a further pass and an external sort.
	deferHolistic bool
	unlimited     bool // nothing smaller is left to try
	isOrdered     bool // forbids localTables and sortBuffer
}

func (b aggregateBudget) reserve(size int64) error {
	if b.unlimited {
		b.reservation.Resize(size)
	} else if size > spill.MaxBytes || !b.reservation.TryResize(size) {
		return errOverBudget
	}
	return nil
}

func (call aggregateCall) isHolistic() bool { return call.NewSorted(0) != nil }

// run aggregates in memory, which is most often enough however long the input.
// If not, it starts again with the holistic calls deferred and, if it is the
// groups that are too many, again with a few of them at a time.
func (a *hashAggregate) run(c *Context, inputs []column.BatchStream) column.BatchStream {
	// A later pass skips the attempt that failed. Otherwise each aggregate of a chain would double the passes below it.
	var isOverBudget bool
	return newCompositeStream(func(emit func(column.BatchStream) bool) (err error) {
		if !isOverBudget {
			err = a.tryAggregate(c, inputs, aggregateBudget{}, emit)
			if isOverBudget = errors.Is(err, errOverBudget); !isOverBudget {
				return err
			}
		}
		inputs := withItem(inputs, 0, keepInputFields(inputs[0], a.node, 0))
		if len(a.GroupBy) == 0 || slices.ContainsFunc(a.calls, aggregateCall.isHolistic) {
			if !a.node.Inputs[0].IsRescannable() {
				if inputs[0], err = c.spill.Spool(c.job, inputs[0], nil); err != nil {
					return err
				}
			}
			err = a.tryAggregate(c, inputs, aggregateBudget{deferHolistic: true, unlimited: len(a.GroupBy) == 0}, emit)
			if !errors.Is(err, errOverBudget) {
				return err
			}
		}
		emit(c.sortIntoChunks(c.runPartitioned(inputs, a.node.Dependency().Groups, a.aggregatePartition), len(a.GroupBy)))
		return nil
	})
}

func (a *hashAggregate) aggregatePartition(c *Context, inputs []column.BatchStream) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		if err := a.tryAggregate(c, inputs, aggregateBudget{}, emit); !errors.Is(err, errOverBudget) {
			return err
		}
		return a.tryAggregate(c, inputs, aggregateBudget{deferHolistic: true, unlimited: true}, emit)
	})
}

// tryAggregate emits the result, or fails with errOverBudget before it has emitted anything.
func (a *hashAggregate) tryAggregate(c *Context, inputs []column.BatchStream, budget aggregateBudget, emit func(column.BatchStream) bool) error {
	budget.reservation = c.job.Pool.NewReservation()
	defer budget.reservation.Release()
	results, err := a.aggregateInputs(c, inputs, budget)
	if err == nil {
		emit(mapBatches(results, func(b *column.Batch) (*column.Batch, error) { return a.projectResults(c, b) }))
	}
	return err
}

// aggregateInputs returns each group's key and call results, in key order.
func (a *hashAggregate) aggregateInputs(c *Context, inputs []column.BatchStream, budget aggregateBudget) (column.BatchStream, error) {
	t := a.newTable()
	for i, call := range a.calls {
		if budget.deferHolistic && call.isHolistic() {
			t.accumulators[i] = &deferredAccumulator{}
		}
	}
	for _, partitions := range inputs[1:] {
		for b, err := range c.evaluateStream(partitions, a.GroupBy) {
			if err != nil {
				return nil, err
			}
			t.assignGroupIDs(b.values, b.Len)
		}
	}
	rowCount, err := t.consume(c, inputs[0], budget)
	if err == nil {
		err = t.computeDeferredCalls(c, inputs[0])
	}
	if err != nil {
		return nil, err
	}
	keys := t.concatKeys()
	results, err := t.computeResults(c, keys)
	if err != nil && t.isUnordered { // an error names the first group that overflows, so that must not depend on timing
		budget.isOrdered = true
		return a.aggregateInputs(c, inputs, budget)
	} else if err != nil {
		return nil, err
	}
	order := column.SortIndices(keys, nil, results.Len, c.job.Threads)
	// State about as long as the input would cost more to store than to recompute.
	if a.Stateful && c.saveState != nil && (c.savesAnyState || len(order) <= max(rowCount/8, c.job.ChunkRows)) {
		c.saveState(a.node, c.emitInOrder(t.saveState(keys, results), order))
	}
	return c.emitInOrder(results, order), nil
}

// A deferredAccumulator stands in for a holistic one until computeDeferredCalls sets its result.
type deferredAccumulator struct{ result *column.Vector }

func (*deferredAccumulator) Add([]int32, int, []*column.Vector)        {}
func (*deferredAccumulator) Merge(aggregate.Accumulator, []int32, int) {}
func (*deferredAccumulator) Size() int64                               { return 0 }
func (d *deferredAccumulator) Result(int) (*column.Vector, error)      { return d.result, nil }

// computeDeferredCalls makes a pass over stream for each deferred call, now that the groups are known.
func (t *aggregateTable) computeDeferredCalls(c *Context, stream column.BatchStream) (err error) {
	for i, call := range t.calls {
		deferred, ok := t.accumulators[i].(*deferredAccumulator)
		if !ok {
			continue
		}
		deferred.result, err = c.aggregateExternally(call.Function, t.groups.Len(), parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) {
			input, err := t.evaluateInput(c, b, t.calls[i:i+1])
			if err != nil {
				return nil, err
			}
			values := input.args[0][0]
			b = &column.Batch{Len: values.Len, Fields: column.Columns(values)}
			if t.groups.Len() > 1 {
				input.groupIDs = t.groups.Find(input.groupKeys, input.keyCount)
				b.Key = column.Columns(column.OfInts(column.Int, convertInts[int64](input.getGroupIDs(call))...))
			}
			return b, nil
		}))
		if err != nil {
			return err
		}
	}
	return nil
}
