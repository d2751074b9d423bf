package aggregate

import "edk/internal/column"

// A collectAccumulator lists each group's values in input order.
type collectAccumulator struct {
	resultType column.Type
	values     []*column.Vector
	count      int
	size       int64
	rows       groupedValues[int32] // each group's indexes into the concatenation of values; empty while there is one group
}

func bindCollect(args []Arg) (*Function, error) {
	t := column.ListOf(args[0].Type)
	return &Function{t, func() Accumulator { return &collectAccumulator{resultType: t} }}, nil
}

func (c *collectAccumulator) Add(groups []int32, n int, args []*column.Vector) {
	groups, v := dropNulls(groups, args[0])
	if n > 1 {
		c.backfillFirstGroup()
		c.assignRows(groups, n)
	}
	c.values, c.count, c.size = append(c.values, v), c.count+v.Len, c.size+v.Size()
}

func (c *collectAccumulator) Merge(other Accumulator, groups []int32, n int) {
	source := other.(*collectAccumulator)
	if n > 1 {
		c.backfillFirstGroup()
		source.backfillFirstGroup()
		for _, part := range source.rows.parts {
			c.assignRows(part.remapGroups(groups), n)
		}
	}
	c.values, c.count, c.size = append(c.values, source.values...), c.count+source.count, c.size+source.size
}

// assignRows records the groups of the next len(groups) values.
func (c *collectAccumulator) assignRows(groups []int32, n int) {
	rows := make([]int32, len(groups))
	for i := range rows {
		rows[i] = int32(c.rows.count + i)
	}
	c.rows.add(groups, n, rows)
}

// backfillFirstGroup records the values that were added while group 0 was the only group.
func (c *collectAccumulator) backfillFirstGroup() {
	c.assignRows(make([]int32, c.count-c.rows.count), 1)
}

func (c *collectAccumulator) Result(n int) (*column.Vector, error) {
	items, starts := column.Concat(c.resultType.Item(), c.values...), []uint32{0, uint32(c.count)}[:min(n, 1)+1]
	if n > 1 {
		c.backfillFirstGroup()
		var rows []int32
		rows, starts = c.rows.sortByGroup(n)
		items = items.Take(rows)
	}
	return &column.Vector{Type: c.resultType, Len: n, Offsets: starts, Children: []*column.Vector{items}}, nil
}

func (c *collectAccumulator) Size() int64 { return c.size + c.rows.size }
