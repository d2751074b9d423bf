package expr

import (
	"slices"

	"edk/internal/column"
)

// compileKeyedLoop compiles a loop with two variables: the index and item of a list, or the key and value of a map.
// The loop binds the item or the key, and derives the other variable only where a body uses it.
func (c *compiler) compileKeyedLoop(macro *loopMacro, operand *node, keyVariable, variable string, compileBodies func() []*node) *node {
	compileOver := func(list *node, bound, derived string, derive func(l *loop) *node) *node {
		l := &loop{compiler: c, list: list}
		var endScope func()
		l.variable, endScope = c.declareLocal(bound, list.typ.Item())
		defer endScope()
		inlined := derive(l)
		second, endSecondScope := c.declareLocal(derived, inlined.typ)
		defer endSecondScope()
		second.inlined = inlined
		l.bodies = compileBodies()
		return macro.build(l)
	}
	if operand.kind() == column.List || operand.kind() == column.Null {
		return compileOver(c.compileKeys(operand), variable, keyVariable, (*loop).compileItemIndex)
	}
	if isTuple(operand.typ) || c.asMap(operand).kind() != column.Map {
		c.failf(c.offset, "cannot loop over the entries of %s", operand.typ).Hintf("it takes a list or a map whose items have one type")
		return c.newInvalidNode()
	}
	return c.compileBinding("", operand, func(x *node) *node {
		return c.compileBinding("", c.asMap(x), func(entries *node) *node {
			return compileOver(c.compileKeys(x), keyVariable, variable, func(l *loop) *node {
				l.key = c.readLocal(l.variable)
				return c.compileIndex(entries, l.key)
			})
		})
	})
}

// compileItemIndex sets l.key to the index of each item in its list, and returns it.
func (l *loop) compileItemIndex() *node {
	l.key = l.newNode(intType, l.variable.dependencies, func(f *frame) value {
		owner, rows := f.findOwner(l.variable)
		indexes := make([]int64, f.n)
		for i := range indexes {
			item := i
			if rows != nil {
				item = int(rows[i])
			}
			indexes[i] = int64(item) - int64(owner.itemOffsets[owner.rows[item]])
		}
		return value{v: column.OfInts(column.Int, indexes...)}
	}).markInfallible()
	return l.key
}

func (l *loop) mapValues() *node {
	last := len(l.bodies) - 1
	entry := l.newMapNode([]*node{l.key}, l.bodies[last:])
	if entry == nil {
		l.failf(l.offset, "a map cannot have keys of type %s", l.key.typ)
		return l.newInvalidNode()
	}
	l.bodies[last] = entry
	return l.mapEntries()
}

func (l *loop) mapEntries() *node {
	last := len(l.bodies) - 1
	l.bodies[last] = l.asMap(l.bodies[last])
	t := l.bodies[last].typ
	if t.Kind != column.Map {
		l.failf(l.bodies[last].offset, "the entries must be a map, not %s", t)
		return l.newInvalidNode()
	}
	return l.applyKernel(t, mergeMaps, l.mapItems())
}

// mergeMaps merges each list of maps into one map. A null map adds no entries.
func mergeMaps(k *kernelContext, args []*column.Vector) {
	maps := args[0].Children[0]
	keys, order := maps.Children[0], []int32{}
	compare := func(a, b int32) int { return column.Compare(keys, int(a), keys, int(b)) }
	for row := range k.width {
		start := len(order)
		for i, end := args[0].Range(row); i < end && k.seekRow(row); i++ {
			if from, to := maps.Range(i); !maps.IsNull(i) {
				order = appendRange(order, from, to)
			}
		}
		slices.SortFunc(order[start:], compare)
		for i := start + 1; i < len(order); i++ {
			if compare(order[i-1], order[i]) == 0 {
				k.failf("the map key %s is repeated", describeValue(keys, int(order[i])))
			}
		}
		k.out.Offsets = append(k.out.Offsets, uint32(len(order)))
	}
	k.out.Children = column.TakeAll(maps.Children, order)
}
