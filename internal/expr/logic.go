package expr

import (
	"slices"

	"edk/internal/kernel"

	"edk/internal/column"
)

// partitionRows partitions the rows by whether the bool x equals expected. Nulls are among the remaining rows.
func (f *frame) partitionRows(x *column.Vector, expected int64) (matching, remaining []int32) {
	if x.Len == 1 {
		all := make([]int32, f.n)
		for i := range all {
			all[i] = int32(i)
		}
		if x.Ints[0] == expected && !x.IsNull(0) {
			return all, nil
		}
		return nil, all
	}
	matching, remaining = make([]int32, x.Len), make([]int32, x.Len)
	n := 0
	for i, b := range x.Ints[:x.Len] {
		matching[n], remaining[i-n] = int32(i), int32(i) // no branch to mispredict
		n += int(toBit(b == expected) &^ toBit(x.Nulls.Has(i)))
	}
	return matching[:n], remaining[:x.Len-n]
}

// newLogicalOverload returns the overload of && (dominant is 0) or || (dominant is 1). As in
// CEL, an operand with the dominant value suppresses an error in the other.
//
//go:noinline
func newLogicalOverload(dominant int64) overload {
	return newCustomOverload(boolType, newParams(column.Bool, column.Bool), func(c *call) *node {
		a, b := c.args[0], c.args[1]
		n := c.newNode(boolType, dependenciesOf(a, b), func(f *frame) value {
			left := f.newChildFrame(f.n, nil)
			x := f.gatherBroadcast(left.evalOrNull(a), f.n)
			if b.cheap {
				if y := f.gatherBroadcast(f.eval(b), f.n); len(x.Nulls)+len(y.Nulls) == 0 {
					out := make([]int64, f.n)
					kernel.AndOr(out, x.Ints, y.Ints, dominant)
					return value{v: column.OfInts(column.Bool, out...)}
				}
			}
			_, undecided := f.partitionRows(x, dominant)
			if len(undecided) == 0 {
				return value{v: x}
			}
			right := f.selectRows(undecided)
			y := f.gatherBroadcast(right.evalOrNull(b), len(undecided))
			out := column.OfInts(column.Bool, slices.Clone(x.Ints)...)
			for i, row := range undecided {
				out.Ints[row] = y.Ints[i]
			}
			if len(x.Nulls)+len(y.Nulls) > 0 {
				for i, row := range undecided {
					if y.IsNull(i) || x.IsNull(int(row)) && y.Ints[i] != dominant {
						out.Nulls.Set(int(row))
					}
				}
			}
			decided := func(row int) bool { return !out.IsNull(row) }
			left.propagateErrors(decided)
			right.propagateErrors(decided)
			return value{v: out}
		})
		return n.markCheap(a, b)
	})
}

func (c *compiler) compileNot(x *node) *node { return c.compileCall("!", x).markCheap(x) }

func compileConditional(c *call) *node {
	branches, _, ok := c.unify(c.args[1:]...)
	if !ok {
		c.failf(c.offset, "the branches of ?: have different types, %s and %s", c.args[1].typ, c.args[2].typ).
			Hintf("convert one of them, as with string(x), or write null")
		return c.newInvalidNode()
	}
	return withExact(c.compileChoice(c.args[0], branches[0], branches[1]), c.args[1:], func(exact []*node) *node {
		return c.compileCall(c.name, c.args[0], exact[0], exact[1])
	})
}

// compileChoice makes `condition ? a : b` of branches that have one type. Each is computed only for the rows that take it.
func (c *compiler) compileChoice(condition, a, b *node) *node {
	cheap := areAllCheap(a, b)
	t, _ := column.Unify(a.typ, b.typ) // merges their zone annotations
	return c.newNode(t, dependenciesOf(condition, a, b), func(f *frame) value {
		test := f.gather(f.eval(condition))
		if cheap && test.Len > 1 {
			return f.blend(test, f.gather(f.eval(a)), f.gather(f.eval(b)))
		}
		yes, no := f.partitionRows(test, 1)
		switch {
		case len(no) == 0:
			return f.eval(a)
		case len(yes) == 0:
			return f.eval(b)
		}
		return f.merge(partialValue{f.evalSelected(a, yes), yes}, partialValue{f.evalSelected(b, no), no})
	}).markInfallible(condition, a, b)
}

func compileCoalesce(c *call) *node {
	args, t, ok := c.unify(c.args...)
	if !ok {
		return nil
	}
	return withExact(c.newNode(t, dependenciesOf(args...), func(f *frame) value {
		x := f.eval(args[0])
		for _, next := range args[1:] {
			switch nullRows := x.nullRows(f.n); len(nullRows) {
			case 0:
				return x
			case f.n:
				x = f.eval(next)
			default:
				x = f.merge(partialValue{x, nil}, partialValue{f.evalSelected(next, nullRows), nullRows})
			}
		}
		return x
	}).markInfallible(args...), c.args, func(exact []*node) *node { return c.compileCall(c.name, exact...) })
}

func compileNullIf(c *call) *node {
	return c.compileBinding("", c.args[0], func(a *node) *node {
		return c.compileChoice(c.compileEqual(a, c.args[1]), c.newNullNode(a.typ), a)
	})
}

func (c *compiler) compileIsNull(x *node) *node {
	return c.derive(boolType, func(k *kernelContext, args []value) value {
		out := make([]int64, k.width)
		if x := args[0]; x.rows != nil {
			for i := range out {
				out[i] = toBit(x.at(i) < 0)
			}
		} else {
			for i := range x.v.Nulls.All() {
				out[i] = 1
			}
		}
		return value{v: column.OfInts(column.Bool, out...)}
	}, x).markCheap(x)
}

func compileHas(c *call) *node { return c.compileNot(c.compileIsNull(c.args[0])) }

func nullFunctions() []*function {
	return []*function{
		defineFunction("coalesce(a, b, …)", "The first argument that is not null. Later ones are computed only where they are needed.",
			`coalesce(null, 2, 1 / 0)`, `2`, newCustomOverload(unknownType, newParams(anyKind), compileCoalesce).markVariadic().markAcceptsNull()),
		defineFunction("nullIf(a, b)", "Null if `a == b`, and otherwise `a`.",
			`nullIf("n/a", "n/a")`, `null`, newCustomOverload(unknownType, newParams(anyKind, anyKind), compileNullIf).markAcceptsNull()),
		defineFunction("has(x.name)", "The same as `x.name != null`.", `has({"a": 1}.b)`, `false`, newCustomOverload(boolType, newParams(anyKind), compileHas).markAcceptsNull()),
	}
}
