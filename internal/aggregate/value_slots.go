package aggregate

import "edk/internal/column"

// valueSlots holds at most one value for each group. Values are copied, so that no input batch is retained.
type valueSlots struct {
	values              *column.Vector
	rows                []int32 // each group's row of values, or -1
	compactionThreshold int64   // size of values, in bytes, that triggers the next compaction
}

func newValueSlots(t column.Type) *valueSlots { return &valueSlots{values: column.New(t, 0)} }

func (c *valueSlots) Size() int64 { return c.values.Size() + sliceBytes(c.rows) }

// grow extends c to n groups. Ints and doubles are stored at the row equal to the group id.
func (c *valueSlots) grow(n int) {
	c.rows = growSlice(c.rows, n, -1)
	switch v := c.values; {
	case v.Doubles != nil:
		v.Doubles, v.Len = growSlice(v.Doubles, n, 0), len(c.rows)
	case v.Ints != nil:
		v.Ints, v.Len = growSlice(v.Ints, n, 0), len(c.rows)
		if v.Nanos != nil {
			v.Nanos = growSlice(v.Nanos, n, 0)
		}
	}
}

// set stores v[i], which must not be null, as the value of group g.
func (c *valueSlots) set(g int32, v *column.Vector, i int) {
	switch values := c.values; {
	case values.Doubles != nil:
		c.rows[g], values.Doubles[g] = g, v.Doubles[i]
	case values.Ints != nil:
		c.rows[g], values.Ints[g] = g, v.Ints[i]
		if v.Nanos != nil || values.Nanos != nil {
			values.Nanos = growSlice(values.Nanos, values.Len, 0)
			values.Nanos[g] = v.Nano(i)
		}
	default:
		c.rows[g] = int32(values.Len)
		values.AppendFrom(v, i)
	}
}

// compact removes overwritten values once they may take half of the memory.
func (c *valueSlots) compact() {
	if c.values.Len <= len(c.rows) || c.values.Size() < c.compactionThreshold {
		return
	}
	old := c.values
	c.values = column.New(old.Type, len(c.rows))
	for g, row := range c.rows {
		if row >= 0 {
			c.rows[g] = int32(c.values.Len)
			c.values.AppendFrom(old, int(row))
		}
	}
	c.compactionThreshold = 2*c.values.Size() + sliceBytes(c.rows)
}

// toVector returns the values of n groups, with null for a group that has none.
func (c *valueSlots) toVector(n int) *column.Vector {
	c.grow(n)
	return c.values.Take(c.rows[:n])
}

func (c *valueSlots) Result(n int) (*column.Vector, error) { return c.toVector(n), nil }
