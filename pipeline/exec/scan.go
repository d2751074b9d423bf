package exec

import (
	"math"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

func newScan(n *logical.Node, op *logical.Scan) operator {
	prefix, bounds := listConstants(op.KeyPrefix), listBounds(n, op)
	return func(c *Context, _ []column.BatchStream) column.BatchStream {
		table := c.tables[op.Stream]
		chunked, isChunked := table.(column.ChunkedTable)
		stream, bounds := table.Scan(), slices.Clip(bounds)
		for _, use := range op.RuntimeFilters {
			if filter := c.runtimeFilters[use.ID]; filter != nil {
				bounds = append(bounds, columnBound{column: len(n.Schema.Key) + use.Field.Field, filter: filter})
			}
		}
		switch {
		case len(prefix) > 0 && len(prefix) == len(n.Schema.Key):
			return column.NewDeferredStream(func() (column.BatchStream, error) {
				rows, err := table.Seek(c.job, prefix)
				return column.NewStream(rows), err
			})
		case op.Offset > 0 && isChunked:
			return chunked.ScanFrom(op.Offset)
		case op.Offset > 0:
			return newLimit(&logical.Limit{Offset: op.Offset, Count: math.MaxInt})(c, []column.BatchStream{stream})
		case len(bounds) > 0 && isChunked:
			stream = scanWithin(chunked, bounds)
		}
		if len(prefix) == 0 {
			return stream
		}
		return parallel.Map(stream, func(b *column.Batch) (*column.Batch, error) {
			key, err := column.Vectors(b.Key[:len(prefix)])
			if err != nil {
				return nil, err
			}
			return b.Slice(column.Search(key, prefix, 0)), nil
		})
	}
}

func listConstants(constants []*expr.Expr) []*column.Vector {
	values := make([]*column.Vector, len(constants))
	for i, constant := range constants {
		values[i], _ = constant.Constant()
	}
	return values
}

// A columnBound is a comparison with a constant that holds for every row that a scan must return.
type columnBound struct {
	column int // an index of Batch.All
	op     string
	value  *column.Vector
	// keepNulls is for a predicate that can fail. A null does not make the comparison false, so its row is still evaluated.
	keepNulls bool
	filter    *runtimeFilter // if not nil, it replaces the comparison
}

func listBounds(n *logical.Node, op *logical.Scan) (bounds []columnBound) {
	if prefix := listConstants(op.KeyPrefix); len(prefix) > 0 && !prefix[0].IsNull(0) {
		bounds = append(bounds, columnBound{column: 0, op: "==", value: prefix[0]})
	}
	if op.Predicate == nil {
		return bounds
	}
	for _, bound := range op.Predicate.Tree.Bounds() {
		index := len(n.Schema.Key) + bound.Column.Index
		if bound.Column.Kind == expr.KeyColumn {
			index = op.Predicate.HiddenKeyParts + bound.Column.Index
		}
		bounds = append(bounds, columnBound{column: index, op: bound.Op, value: bound.Value, keepNulls: op.Predicate.CanFail()})
	}
	return bounds
}

// scanWithin skips the chunks that a bound rules out.
func scanWithin(table column.ChunkedTable, bounds []columnBound) column.BatchStream {
	columns := make([]int, len(bounds))
	for i, bound := range bounds {
		columns[i] = bound.column
	}
	return table.ScanWhere(columns, func(zones []column.ZoneMap) bool { return mayMatchAll(bounds, zones) })
}

func mayMatchAll(bounds []columnBound, zones []column.ZoneMap) bool {
	for i, zone := range zones {
		if !bounds[i].mayMatch(zone) {
			return false
		}
	}
	return true
}

func (b columnBound) mayMatch(zone column.ZoneMap) bool {
	if zone.Min.IsNull(0) || zone.Max.IsNull(0) || b.keepNulls && zone.HasNulls {
		return true
	}
	if b.filter != nil {
		return b.filter.ints == nil || b.filter.ints.HasAnyWithin(zone.Min.Ints[0], zone.Max.Ints[0])
	}
	low, high := column.Compare(zone.Min, 0, b.value, 0), column.Compare(zone.Max, 0, b.value, 0)
	switch b.op {
	case "<":
		return low < 0
	case "<=":
		return low <= 0
	case ">":
		return high > 0
	case ">=":
		return high >= 0
	}
	return low <= 0 && high >= 0
}
