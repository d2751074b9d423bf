package exec

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline/logical"
)

// The external hierarchy uses pointer doubling. A link is a row's key, with these fields: the key of an
// ancestor, or nulls past the root; the number of rows from there down to the row; and, optionally, their path.

// runExternal finds the depths first, since the paths of a cycle or of too long a chain could be quadratic in size.
func (h hierarchy) runExternal(c *Context, inputs []column.BatchStream) column.BatchStream {
	return column.NewDeferredStream(func() (column.BatchStream, error) {
		parts := len(h.Key)
		links, err := c.spill.Spool(c.job, mapBatches(inputs[0], func(b *column.Batch) (*column.Batch, error) { return h.newLinks(c, b) }), nil)
		if err != nil {
			return nil, err
		}
		lengths, err := h.resolveLinks(c, truncateFields(links, parts+1))
		if err != nil {
			return nil, err
		}
		if err := h.checkLengths(c, lengths, links); err != nil {
			return nil, err
		}
		paths, err := h.resolveLinks(c, links)
		if err != nil {
			return nil, err
		}
		return c.zipFields(inputs[0], parallel.Map(paths, func(b *column.Batch) (*column.Batch, error) {
			lengths, err := b.Fields[parts].Vector()
			if err != nil {
				return nil, err
			}
			depths := column.New(column.Int.Type(), b.Len)
			for _, length := range lengths.Ints {
				depths.AppendInt(length - 1)
			}
			return &column.Batch{Len: b.Len, Fields: []*column.Column{b.Fields[parts+1], depths.Column()}}, nil
		})), nil
	})
}

// newLinks links each row to its parent.
func (h hierarchy) newLinks(c *Context, b *column.Batch) (*column.Batch, error) {
	parts := len(h.Key)
	values, err := c.EvaluateVectors(append(h.Exprs(), h.listItemParts()...), b)
	if err != nil {
		return nil, err
	}
	paths := &column.Vector{Type: h.getPathType(), Len: b.Len, Offsets: make([]uint32, b.Len+1), Children: []*column.Vector{text.Tuple(values[2*parts:])}}
	for i := range paths.Offsets {
		paths.Offsets[i] = uint32(i)
	}
	fields := append(slices.Clone(values[parts:2*parts]), column.OfInts(column.Int, 1).Repeat(0, b.Len), paths)
	return &column.Batch{Len: b.Len, Key: column.Columns(values[:parts]...), Fields: column.Columns(fields...)}, nil
}

// resolveLinks extends links, which are rewindable, to their roots or else past the depth limit. It returns them in key order.
func (h hierarchy) resolveLinks(c *Context, links column.BatchStream) (_ column.BatchStream, err error) {
	var schema column.Schema
	for _, e := range h.Key {
		schema.Key = append(schema.Key, column.Field{Type: e.Type})
	}
	schema.Fields = schema.Key
	groups := [][]*logical.Expr{logical.NewFieldRefs(schema), logical.NewKeyRefs(schema)}
	for range bits.Len(logical.MaxHierarchyDepth + 1) {
		var isExtended atomic.Bool
		extended := c.runPartitioned([]column.BatchStream{links, links}, groups, func(c *Context, sides []column.BatchStream) column.BatchStream {
			return column.NewDeferredStream(func() (column.BatchStream, error) { return h.joinLinks(c, sides[0], sides[1], &isExtended) })
		})
		if links, err = c.spill.Spool(c.job, extended, nil); err != nil {
			return nil, err
		}
		if !isExtended.Load() {
			break
		}
	}
	return c.spill.Sort(c.job, links, len(h.Key), nil), nil
}

// joinLinks extends each of links by that of its ancestor, among ancestors.
func (h hierarchy) joinLinks(c *Context, links, ancestors column.BatchStream, isExtended *atomic.Bool) (column.BatchStream, error) {
	parts, table := len(h.Key), column.NewGroupTable()
	var batches []*column.Batch
	for b, err := range parallel.RunOrdered(c.job, mapBatches(ancestors, evaluateKey)) {
		if err != nil {
			return nil, err
		}
		table.Add(b.values, b.Len)
		batches = append(batches, b.Batch)
	}
	if table.Len() == 0 {
		return links, nil
	}
	build, err := column.Vectors(column.ChainBatches(batches...).Fields)
	return parallel.Map(links, func(b *column.Batch) (*column.Batch, error) {
		own, err := column.Vectors(b.Fields)
		if err != nil {
			return nil, err
		}
		matches := h.findParents(table, own[:parts])
		fields, lengths := column.TakeAll(build, matches), slices.Clone(own[parts].Ints)
		for row, match := range matches {
			if match >= 0 {
				lengths[row] += build[parts].Ints[match]
				isExtended.Store(true)
			}
		}
		if fields[parts] = column.OfInts(column.Int, lengths...); len(fields) > parts+1 {
			fields[parts+1] = concatenateLists(fields[parts+1], own[parts+1])
		}
		return withFields(b, column.Columns(fields...)), nil
	}), err
}

// concatenateLists returns each row of first, where null is empty, followed by that of second.
func concatenateLists(first, second *column.Vector) *column.Vector {
	lists := column.New(second.Type, second.Len)
	for row := range second.Len {
		for _, v := range []*column.Vector{first, second} {
			for from, to := v.Range(row); from < to && !v.IsNull(row); from++ {
				lists.Children[0].AppendFrom(v.Children[0], from)
			}
		}
		lists.EndNested()
	}
	return lists
}

// checkLengths fails at the first of resolved that is past the depth limit. links are the rows' links to their parents.
func (h hierarchy) checkLengths(c *Context, resolved, links column.BatchStream) error {
	return parallel.Each(c.job, resolved, func(b *column.Batch) error {
		values, err := column.Vectors(b.All())
		if err != nil {
			return err
		}
		row := slices.IndexFunc(values[len(values)-1].Ints, func(length int64) bool { return length > logical.MaxHierarchyDepth+1 })
		if row < 0 {
			return nil
		}
		return h.describeInvalidRow(c, slices.Collect(links), column.TakeAll(values[:len(h.Key)], []int32{int32(row)}))
	})
}
