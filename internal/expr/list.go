package expr

import (
	"math/bits"
	"slices"

	"edk/internal/column"
)

func listFunctions() []*function {
	list := newParams(column.List)
	return []*function{
		defineFunction("lists.range(n)", "The ints from 0 up to `n`.", `lists.range(3)`, `[0,1,2]`, newCustomOverload(column.ListOf(intType), newParams(column.Int), compileRange)),
		defineFunction("list.slice(from, to)", "The items from `from` up to `to`. It fails outside the list.", `[1, 2, 3].slice(1, 3)`, `[2,3]`,
			newCustomOverload(unknownType, newParams(column.List, column.Int, column.Int), buildItemSelection(sliceItems))),
		defineFunction("x.reverse()", "A list or a string backwards.", `[1, 2].reverse()`, `[2,1]`, newCustomOverload(unknownType, list, buildItemSelection(reverseItems)), fn1(reverseText)),
		defineFunction("list.sort()", "The items in the order of keys: null first, NaN last.", `[3, null, 1].sort()`, `[null,1,3]`, newCustomOverload(unknownType, list, buildItemSelection(sortItems))),
		defineFunction("list.distinct()", "The first of each set of equal items.", `[2, 1, 2].distinct()`, `[2,1]`, newCustomOverload(unknownType, list, buildItemSelection(distinctItems))),
		defineFunction("list.flatten([depth])", "A list of lists as one list. `depth` is a constant, 1 by default.", `[[1], [2, 3]].flatten()`, `[1,2,3]`,
			newCustomOverload(unknownType, newParams(column.List, column.Int), compileFlatten).withDefaults(ofInt(1))),
	}
}

func (c *compiler) compileSize(x *node) *node { return c.compileCall("size", x) }

func compileSizeCall(c *call) *node {
	switch x := c.args[0]; {
	case x.collection != nil:
		return c.compileCollectionSize(x.collection)
	case isTuple(x.typ):
		return c.propagateNull(x, c.newConstantNode(ofInt(int64(len(x.typ.Fields)))))
	case x.kind() == column.Struct:
		return c.compileSize(c.compileStructKeys(x))
	case !x.kind().Nested():
		return nil
	}
	return c.deriveInfallible(intType, func(k *kernelContext, args []value) value {
		out := column.New(intType, k.width)
		for i := range k.width {
			if row := args[0].at(i); row < 0 {
				out.AppendNull()
			} else {
				from, to := args[0].v.Range(row)
				out.AppendInt(int64(to - from))
			}
		}
		return value{v: out}
	}, c.args[0])
}

func compileRange(c *call) *node {
	return c.applyKernel(column.ListOf(intType), func(k *kernelContext, args []*column.Vector) {
		items := k.out.Children[0]
		for row, n := range args[0].Ints[:k.width] {
			if k.seekRow(row) && n < 0 {
				k.failf("lists.range cannot make %d items", n)
			} else if k.seekRow(row) && k.chargeCost(int(n), valueCost) {
				items.Ints = slices.Grow(items.Ints, int(n))
				for i := range n {
					items.AppendInt(i)
				}
			}
			k.out.EndNested()
		}
	}, c.args[0])
}

// An itemSelector appends to rows the indexes, within [from, to), of the items of a new list.
type itemSelector func(k *kernelContext, rows []int32, items *column.Vector, from, to int, args []*column.Vector) []int32

func buildItemSelection(selectItems itemSelector) func(*call) *node {
	return func(c *call) *node {
		return c.applyKernel(c.args[0].typ, func(k *kernelContext, args []*column.Vector) {
			items := args[0].Children[0]
			k.gatherLists(items, func(rows []int32) []int32 {
				from, to := args[0].Range(k.operandRow(args[0]))
				return selectItems(k, rows, items, from, to, args)
			})
		}, c.args...)
	}
}

// gatherLists fills k.out with a list for each row, of the items that choose appends for it.
func (k *kernelContext) gatherLists(items *column.Vector, choose func(rows []int32) []int32) {
	rows := []int32{}
	for row := range k.width {
		if k.seekRow(row) {
			rows = choose(rows)
		}
		k.out.Offsets = append(k.out.Offsets, uint32(len(rows)))
	}
	k.out.Children[0] = k.gather(value{items, rows})
}

func appendRange(rows []int32, from, to int) []int32 {
	for i := from; i < to; i++ {
		rows = append(rows, int32(i))
	}
	return rows
}

func appendSorted(rows []int32, keys *column.Vector, from, to int) []int32 {
	rows = appendRange(rows, from, to)
	slices.SortFunc(rows[len(rows)-(to-from):], func(a, b int32) int {
		if order := column.Compare(keys, int(a), keys, int(b)); order != 0 {
			return order
		}
		return int(a - b)
	})
	return rows
}

func (f *frame) chargeSortCost(keys *column.Vector, from, to int) bool {
	return f.chargeCost(bits.Len(uint(to-from)), sizeOfRows(keys, from, to))
}

func sliceItems(k *kernelContext, rows []int32, _ *column.Vector, from, to int, args []*column.Vector) []int32 {
	start, end := args[1].Ints[k.operandRow(args[1])], args[2].Ints[k.operandRow(args[2])]
	if start < 0 || start > end || end > int64(to-from) {
		k.failf("cannot slice from %d to %d in a list of %d", start, end, to-from)
		return rows
	}
	return appendRange(rows, from+int(start), from+int(end))
}

func reverseItems(_ *kernelContext, rows []int32, _ *column.Vector, from, to int, _ []*column.Vector) []int32 {
	rows = appendRange(rows, from, to)
	slices.Reverse(rows[len(rows)-(to-from):])
	return rows
}

func sortItems(k *kernelContext, rows []int32, items *column.Vector, from, to int, _ []*column.Vector) []int32 {
	if !k.chargeSortCost(items, from, to) {
		return rows
	}
	return appendSorted(rows, items, from, to)
}

func distinctItems(k *kernelContext, rows []int32, items *column.Vector, from, to int, _ []*column.Vector) []int32 {
	start := len(rows)
	rows = sortItems(k, rows, items, from, to, nil)
	firsts := slices.CompactFunc(rows[start:], func(a, b int32) bool { return column.Compare(items, int(a), items, int(b)) == 0 })
	slices.Sort(firsts)
	return rows[:start+len(firsts)]
}

func compileFlatten(c *call) *node {
	depth, ok := c.args[1].constantInt()
	if !ok || depth < 0 {
		c.failf(c.args[1].offset, "flatten's depth must be a constant, 0 or more")
		return c.newInvalidNode()
	}
	list := c.args[0]
	for ; depth > 0 && list.typ.Item().Kind == column.List; depth-- {
		list = c.applyKernel(list.typ.Item(), func(k *kernelContext, args []*column.Vector) {
			inner := args[0].Children[0]
			k.gatherLists(inner.Children[0], func(rows []int32) []int32 {
				for i, end := args[0].Range(k.row); i < end; i++ {
					if from, to := inner.Range(i); !inner.IsNull(i) {
						rows = appendRange(rows, from, to)
					}
				}
				return rows
			})
		}, list)
	}
	return list
}

func compileListConcatenation(c *call) *node {
	lists, t, ok := c.unify(c.args...)
	if !ok {
		return nil
	}
	return c.applyKernel(t, func(k *kernelContext, args []*column.Vector) {
		var parts []*column.Vector
		for _, v := range args {
			parts = append(parts, v.Children[0].Slice(int(v.Offsets[0]), int(v.Offsets[v.Len])))
		}
		k.gatherLists(column.Concat(t.Item(), parts...), func(rows []int32) []int32 {
			start := 0
			for p, v := range args {
				from, to := v.Range(k.operandRow(v))
				shift := start - int(v.Offsets[0])
				rows, start = appendRange(rows, from+shift, to+shift), start+parts[p].Len
			}
			return rows
		})
	}, lists...)
}
