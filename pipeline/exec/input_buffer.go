package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// An inputBuffer describes the input that an operator keeps in memory. Inputs of
// any size come down to running that operator on parts of them.
type inputBuffer struct {
	node        *logical.Node // the operator's
	input       int
	fields      column.Bitmap // those that the operator loads
	rowOverhead int64         // the bytes that it needs for each row besides
	// filteringJoin, if not nil, has runtime filters that the buffered rows give to the other input, if they fit in memory.
	filteringJoin *logical.JoinSpec
}

// indexOverhead is the bytes that it takes to hash and order a row, and to load its key.
const indexOverhead = 40

// loadFields reads the fields that the operator will, so that their size is known.
func (b inputBuffer) loadFields(stream column.BatchStream) column.BatchStream {
	return parallel.Map(stream, func(batch *column.Batch) (*column.Batch, error) {
		for field := range b.fields.All() {
			if _, err := batch.Fields[field].Vector(); err != nil {
				return nil, err
			}
		}
		return batch, nil
	})
}

// keepLoadedFields prunes the fields that the operator does not load.
func (b inputBuffer) keepLoadedFields(stream column.BatchStream) column.BatchStream {
	return keepFields(stream, len(b.node.Inputs[b.input].Schema.Fields), b.fields)
}

// keepInputFields prunes the fields of one input that n neither reads nor passes on.
func keepInputFields(stream column.BatchStream, n *logical.Node, input int) column.BatchStream {
	return keepFields(stream, len(n.Inputs[input].Schema.Fields), n.InputFields(input))
}

// withSpillFallback returns an operator that runs inMemory if the pool grants the
// buffered input, and else external, all of whose inputs are then rewindable.
func (b inputBuffer) withSpillFallback(inMemory, external operator) operator {
	var singlePass []int
	for i, input := range b.node.Inputs {
		if !input.IsRescannable() {
			singlePass = append(singlePass, i)
		}
	}
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return b.runBuffered(c, inputs, singlePass, inMemory, external)
	}
}

// runBuffered implements withSpillFallback. singlePass lists the inputs that are too costly to execute twice.
func (b inputBuffer) runBuffered(c *Context, inputs []column.BatchStream, singlePass []int, inMemory, external operator) column.BatchStream {
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		inputs := slices.Clone(inputs)
		// The operators below a streamed input reserve first. In a long chain of joins the
		// one that is refused can then free all their memory, by spooling their output.
		for _, i := range singlePass {
			if i != b.input && b.filteringJoin == nil {
				started, stop := startStream(inputs[i])
				defer stop()
				inputs[i] = started
			}
		}
		reservation, reader := c.job.Pool.NewReservation(), c.newBatchReader(b.loadFields(inputs[b.input]))
		defer reservation.Release()
		defer reader.close()
		buffered, err := reader.readBlock(b.rowOverhead, func(size int64) bool { return spill.TryReserveRows(reservation, size) })
		if err != nil {
			return err
		}
		if buffered.isLast {
			reservation.Resize(buffered.size)
			if b.filteringJoin != nil {
				if inputs[1-b.input], err = b.executeFiltered(c, buffered.batches); err != nil {
					return err
				}
			}
			emit(inMemory(c, withItem(inputs, b.input, drainBatches(buffered.batches, keepBatch))))
			return nil
		}

		refusedLimit := reservation.Limit()
		if slices.Contains(singlePass, b.input) {
			reader.unread(buffered.batches...)
			inputs[b.input] = reader.readRest()
		} else {
			reader.close()
		}
		clear(buffered.batches)
		for _, i := range slices.Backward(singlePass) {
			if inputs[i], err = c.spill.Spool(c.job, keepInputFields(inputs[i], b.node, i), nil); err != nil {
				return err
			}
		}
		reservation.Release()
		if singlePass != nil && reservation.Limit() > refusedLimit {
			b := b
			b.filteringJoin = nil // the other input has been executed
			emit(b.runBuffered(c, inputs, nil, inMemory, external))
		} else {
			emit(external(c.withoutSharing(), inputs))
		}
		return nil
	})
}

// runByBlocks runs op on one block of the buffered input at a time, with the whole of any other input.
func (b inputBuffer) runByBlocks(op operator) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return newCompositeStream(func(emit func(column.BatchStream) bool) error {
			reservation, blockSize := spill.ReserveBlock(c.job)
			defer reservation.Release()
			reader := c.newBatchReader(b.loadFields(inputs[b.input]))
			defer reader.close()
			for {
				next, err := reader.readBlock(b.rowOverhead, isAtMost(blockSize))
				if err != nil || next.batches == nil || !emit(op(c, withItem(inputs, b.input, column.NewStream(next.batches...)))) {
					return err
				}
			}
		})
	}
}

// runByGroups runs inMemory on a few whole groups at a time, and skewed on those
// that are too large by themselves. The rows come out in no particular order.
func (b inputBuffer) runByGroups(inMemory, skewed operator) operator {
	groups := b.node.Dependency().Groups
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		inputs = withItem(inputs, b.input, b.keepLoadedFields(inputs[b.input]))
		if len(groups[b.input]) == 0 {
			return skewed(c, inputs)
		}
		return c.runPartitioned(inputs, groups, func(c *Context, partition []column.BatchStream) column.BatchStream {
			return b.runBuffered(c, partition, nil, inMemory, skewed)
		})
	}
}
