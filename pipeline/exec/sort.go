package exec

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func planSort(n *logical.Node, op *logical.Sort) (string, operator) {
	name := "ExternalSort"
	if op.Presorted {
		name = "Renumber"
	} else if op.TopN > 0 {
		name = "TopN"
	}
	return name, func(c *Context, inputs []column.BatchStream) column.BatchStream {
		stream := pruneFields(c.replaceKey(inputs[0], op.Order.By), n)
		if !op.Presorted {
			if op.TopN > 0 {
				stream = parallel.Map(stream, (&topNFilter{desc: op.Order.Desc, limit: op.TopN}).filterBatch)
			}
			stream = c.spill.Sort(c.job, stream, len(op.Order.By), op.Order.Desc)
		}
		return column.Rechunk(c.job, c.keyByPosition(stream, op.PartitionParts, 0))
	}
}

func planRepartition(n *logical.Node, op *logical.Repartition) (string, operator) {
	if op.SkipSort {
		return "Project", func(c *Context, inputs []column.BatchStream) column.BatchStream {
			return c.replaceKey(inputs[0], op.Key())
		}
	}
	return "ExternalSort", func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return c.sortIntoChunks(pruneFields(c.replaceKey(inputs[0], op.Key()), n), len(op.Leading))
	}
}

// pruneFields applies n.Pruned to a stream of n's rows.
func pruneFields(stream column.BatchStream, n *logical.Node) column.BatchStream {
	return keepFields(stream, len(n.Schema.Fields), n.RequiredFields())
}

// sortIntoChunks orders rows by their first keyParts key parts, and rechunks them for the store.
func (c *Context) sortIntoChunks(stream column.BatchStream, keyParts int) column.BatchStream {
	return column.Rechunk(c.job, c.spill.Sort(c.job, stream, keyParts, nil))
}

// sortBy sorts rows, stably, and leaves the sort keys before their key.
func (c *Context) sortBy(stream column.BatchStream, order logical.Ordering) column.BatchStream {
	return c.spill.Sort(c.job, c.prependSortKey(stream, order.By), len(order.By), order.Desc)
}

// mapKey evaluates exprs for each batch, and lets f place them.
func (c *Context) mapKey(stream column.BatchStream, exprs []*logical.Expr, f func(b *column.Batch, key []*column.Column) *column.Batch) column.BatchStream {
	return mapBatches(stream, func(b *column.Batch) (*column.Batch, error) {
		key, err := c.evaluateColumns(exprs, b)
		if err != nil {
			return nil, err
		}
		return f(b, key), nil
	})
}

func (c *Context) replaceKey(stream column.BatchStream, exprs []*logical.Expr) column.BatchStream {
	return c.mapKey(stream, exprs, withKey)
}

func (c *Context) prependSortKey(stream column.BatchStream, exprs []*logical.Expr) column.BatchStream {
	return c.mapKey(stream, exprs, func(b *column.Batch, key []*column.Column) *column.Batch {
		return withKey(b, slices.Concat(key, b.Key))
	})
}

func dropSortKey(stream column.BatchStream, keyParts int) column.BatchStream {
	return parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) { return withKey(b, b.Key[keyParts:]), nil })
}

// isSortedBy reads as far as it takes to tell whether rows ascend by exprs. Rows that fail to evaluate do not.
func (c *Context) isSortedBy(stream column.BatchStream, exprs []*logical.Expr) bool {
	var previous evaluatedBatch
	for b, err := range c.evaluateStream(stream, exprs) {
		if err != nil { // the sort that runs instead reports it
			return false
		}
		if sorted, _ := column.Sorted(b.values, b.Len); !sorted || !b.follows(previous) {
			return false
		}
		if b.Len > 0 {
			previous = b
		}
	}
	return true
}
