package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// planWindow returns the window's operator for an input of any size.
func planWindow(n *logical.Node, op *logical.Window) (string, operator, error) {
	w, err := newWindowOperator(n, op)
	if err != nil {
		return "", nil, err
	}
	inputWidth := len(n.Inputs[0].Schema.Fields)
	fields := slices.DeleteFunc(logical.ListFields(op.Exprs()...), func(field int) bool { return field >= inputWidth })
	buffer := inputBuffer{node: n, fields: logical.NewFieldSet(fields), rowOverhead: indexOverhead + 8*int64(len(op.Assignments))}
	buffered := buffer.withSpillFallback(w.runInMemory, w.newExternalWindow(buffer))
	if op.TopN > 0 {
		return "TopNWindow", func(c *Context, inputs []column.BatchStream) column.BatchStream {
			return buffered(c, []column.BatchStream{c.dropBeyondTopN(op, inputs[0])})
		}, nil
	}
	if op.InputOrder == "" || len(op.PartitionBy) > 0 || op.HasAggregate() {
		return "Window", buffered, nil
	}
	return "StreamingWindow", func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			if op.InputOrder == logical.Presorted || c.isSortedBy(inputs[0], op.Order.By) {
				return w.runStreaming(c, c.prependSortKey(inputs[0], op.Order.By)), nil
			}
			return buffered(c, inputs), nil
		})
	}, nil
}

// newExternalWindow sorts into window order only the fields that the window
// reads, and back into key order only those that it sets.
func (w *windowOperator) newExternalWindow(buffer inputBuffer) operator {
	order, assigned := w.SortOrder(), w.Assignments.Fields()
	sources := make(fieldSources, len(w.node.Schema.Fields))
	for field := range sources {
		if sources[field] = field; assigned.Has(field) {
			sources[field] = computedField
		}
	}
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		rows, loaded := inputs[0], buffer.keepLoadedFields(inputs[0])
		switch {
		case w.InputOrder != logical.Presorted:
			results := w.runByPartitions(c, buffer, c.sortBy(loaded, order))
			return c.mergeComputedFields(rows, c.sortComputedFields(results, sources, len(w.node.Schema.Key)), sources)
		case len(w.PartitionBy) == 0:
			return w.runStreaming(c, c.prependSortKey(rows, order.By))
		default:
			return c.mergeComputedFields(rows, w.runByPartitions(c, buffer, buffer.loadFields(c.prependSortKey(loaded, order.By))), sources)
		}
	}
}

// runByPartitions takes rows in window order, with their sort keys, a block at a
// time. A block's last partition may be of any size, so that one is streamed.
func (w *windowOperator) runByPartitions(c *Context, buffer inputBuffer, sorted column.BatchStream) column.BatchStream {
	partitionParts, keyParts := len(w.PartitionBy), len(w.PartitionBy)+len(w.Order.By)
	return newCompositeStream(func(emit func(column.BatchStream) bool) error {
		reservation, blockSize := spill.ReserveSmallBlock(c.job)
		defer reservation.Release()
		reader := c.newBatchReader(sorted)
		defer reader.close()
		for {
			next, err := reader.readBlock(buffer.rowOverhead, isAtMost(blockSize))
			if err != nil || next.batches == nil {
				return err
			}
			last := next.batches[len(next.batches)-1]
			reader.unread(next.batches...)
			clear(next.batches)
			complete := dropSortKey(reader.readWhile(countRowsBefore(last, partitionParts, false)), keyParts)
			if !emit(w.runInMemory(c, []column.BatchStream{complete})) {
				return nil
			}
			partition, err := c.spill.Spool(c.job, reader.readWhile(countRowsBefore(last, partitionParts, true)), spill.NewBlockPool(blockSize).NewReservation())
			if err != nil || !emit(w.runStreaming(c, partition)) {
				return err
			}
		}
	})
}
