package expr

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/decimal"
)

// unify converts the nodes to the one type that holds them all, if there is one.
func (c *compiler) unify(nodes ...*node) (converted []*node, t column.Type, ok bool) {
	nodes = c.coerceLiterals(nodes)
	for _, n := range nodes {
		if t, ok = column.Unify(t, n.typ); !ok {
			return nil, t, false
		}
	}
	for i, n := range nodes {
		nodes[i] = c.convert(n, t)
	}
	return nodes, t, true
}

// coerceLiterals reinterprets each literal by the types of the other nodes: a number
// as a decimal, a list as a tuple, a map as a struct. Then, if any node is
// a map, it converts the structs to maps.
func (c *compiler) coerceLiterals(nodes []*node) []*node {
	nodes = slices.Clone(nodes)
	has := func(k column.Kind) bool {
		return slices.ContainsFunc(nodes, func(n *node) bool { return n.kind() == k })
	}
	exact := has(column.Decimal) && !slices.ContainsFunc(nodes, func(n *node) bool { return n.kind() == column.Double && n.exact == nil })
	structs := has(column.Struct)
	for i, n := range nodes {
		switch {
		case exact && n.exact != nil:
			nodes[i] = n.exact
		case structs && n.kind() == column.List && n.partCount > 0:
			nodes[i] = c.compileTuple(n.listParts())
		case structs && n.asStruct != nil:
			nodes[i] = n.asStruct()
		}
	}
	if has(column.Map) {
		for i, n := range nodes {
			nodes[i] = c.asMap(n)
		}
	}
	return nodes
}

// asMap returns a struct whose fields have a common type as a map, and anything else as it is.
func (c *compiler) asMap(n *node) *node {
	if n.kind() != column.Struct {
		return n
	}
	var names, values []*node
	for i, f := range n.typ.Fields {
		names, values = append(names, c.newConstantNode(column.OfStrings(f.Name))), append(values, c.selectField(n, i))
	}
	if m := c.newMapNode(names, values); m != nil {
		return c.propagateNull(n, m)
	}
	return n
}

// propagateNull returns n, but null wherever guard is.
func (c *compiler) propagateNull(guard, n *node) *node {
	return c.compileChoice(c.compileIsNull(guard), c.newNullNode(n.typ), n)
}

// newTypedNull makes a null that still computes its arguments, which may fail.
func (c *compiler) newTypedNull(t column.Type, args ...*node) *node {
	return c.deriveInfallible(t, func(*kernelContext, []value) value { return nullOf(t) }, args...)
}

// convert widens n to a type that column.Unify allows.
func (c *compiler) convert(n *node, t column.Type) *node {
	switch {
	case n.typ.Equal(t):
		return n
	case n.kind() == column.Null:
		return c.newTypedNull(t, n)
	case t.Kind == column.Decimal && n.kind() == column.Decimal:
		return c.rescale(n, t.Scale)
	}
	wide := c.derive(t, func(k *kernelContext, args []value) value {
		v := k.gather(args[0])
		if wide, err := v.Widen(t); err == nil {
			return value{v: wide}
		}
		// Widen stops at the first error, but each failing row needs its own.
		out := column.New(t, v.Len)
		for k.row = range v.Len {
			if wide, err := v.Take([]int32{int32(k.row)}).Widen(t); err != nil {
				k.fail(errors.Unwrap(err))
				out.AppendNull()
			} else {
				out.AppendFrom(wide, 0)
			}
		}
		return value{v: out}
	}, n)
	wide.cheap = t.Kind != column.Decimal && areAllCheap(n)
	if !canOverflow(n.typ, t) {
		wide.markInfallible(n)
	}
	return wide
}

// canOverflow reports whether widening a value from one type to another may exceed the digits of a decimal.
func canOverflow(from, to column.Type) bool {
	const intDigits = 19
	if to.Kind == column.Decimal {
		return from.Kind != column.Int || to.Scale > decimal.MaxDigits-intDigits
	}
	return slices.ContainsFunc(to.Fields, func(f column.Field) bool { return canOverflow(column.Type{}, f.Type) })
}

// withExact sets n.exact, by calling build on the operands' exact values, if n is a double computed from number literals alone.
func withExact(n *node, operands []*node, build func(exact []*node) *node) *node {
	if n.kind() != column.Double {
		return n
	}
	exact := slices.Clone(operands)
	for i, operand := range operands {
		if operand.exact != nil {
			exact[i] = operand.exact
		} else if operand.constant == nil || operand.kind() == column.Double {
			return n
		}
	}
	n.exact = build(exact)
	return n
}
