package expr

import (
	"slices"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

func ofInt(n int64) *column.Vector { return column.OfInts(column.Int, n) }

// compileLiteral compiles a constant. If digits is not empty, v is a double whose magnitude was written that way.
func (c *compiler) compileLiteral(v *column.Vector, digits string) *node {
	n := c.newConstantNode(v)
	if digits == "" || v.IsNull(0) {
		return n
	}
	if d, scale, ok := decimal.Scan(digits); ok {
		if v.Doubles[0] < 0 {
			d = d.Neg()
		}
		n.exact = c.newConstantNode(&column.Vector{Type: column.DecimalOf(scale), Len: 1, Decimals: []decimal.Int{d}})
	}
	return n
}

// compileKey compiles a key of two or more parts.
func (c *compiler) compileKey(parts []*node) *node {
	key := c.newContainerNode(keyType(tupleOf(typesOf(parts)).Fields), parts)
	key.isEntireKey = true
	return key
}

// compileList compiles [a, b, …]. Items with no common type make a tuple.
func (c *compiler) compileList(items []*node) *node {
	converted, t, ok := c.unify(items...)
	if !ok {
		return c.compileTuple(items)
	}
	return c.newContainerNode(column.ListOf(t), converted).withParts(items)
}

func (c *compiler) compileTuple(parts []*node) *node {
	return c.newContainerNode(tupleOf(typesOf(parts)), parts)
}

func typesOf(nodes []*node) []column.Type {
	ts := make([]column.Type, len(nodes))
	for i, n := range nodes {
		ts[i] = n.typ
	}
	return ts
}

func tupleOf(parts []column.Type) column.Type {
	fields := make([]column.Field, len(parts))
	for i, t := range parts {
		fields[i] = column.Field{Type: t}
	}
	return column.StructOf(fields...)
}

// keyType returns the type of the entire key as one value.
func keyType(key []column.Field) column.Type {
	switch parts := column.Types(key); {
	case len(parts) == 1:
		return parts[0]
	case slices.ContainsFunc(parts, func(t column.Type) bool { return !t.Equal(parts[0]) }):
		return tupleOf(parts)
	default:
		item := parts[0]
		for _, t := range parts {
			item, _ = column.Unify(item, t) // merges their zone annotations
		}
		return column.ListOf(item)
	}
}

// maxTypeSize bounds the fields in a type, which nested bindings could otherwise double repeatedly.
const maxTypeSize = 1 << 15

func typeSize(t column.Type) int {
	size := 1
	for _, f := range t.Fields {
		if size += typeSize(f.Type); size > maxTypeSize {
			break
		}
	}
	return size
}

// newContainerNode makes a list or struct of type t from its items or fields.
func (c *compiler) newContainerNode(t column.Type, parts []*node) *node {
	if typeSize(t) > maxTypeSize {
		c.failf(c.offset, "this value has more than %d fields in all", maxTypeSize)
		return c.newInvalidNode()
	}
	n := c.deriveInfallible(t, func(k *kernelContext, args []value) value {
		vs := make([]*column.Vector, len(args))
		for i, arg := range args {
			if vs[i] = k.gatherBroadcast(arg, k.width); k.err != nil {
				return nullOf(t)
			}
		}
		return value{v: zipVectors(t, k.width, vs)}
	}, parts...)
	n.includesNullFields = true
	return n.withParts(parts)
}

// zipVectors returns n structs or lists, with a field or item from each vector.
func zipVectors(t column.Type, n int, parts []*column.Vector) *column.Vector {
	out := &column.Vector{Type: t, Len: n, Children: parts}
	if t.Kind == column.List {
		rows := make([]int32, 0, n*len(parts))
		out.Offsets = make([]uint32, n+1)
		for i := range n {
			for p := range parts {
				rows = append(rows, int32(p*n+i))
			}
			out.Offsets[i+1] = uint32(len(rows))
		}
		out.Children = []*column.Vector{column.Concat(t.Item(), parts...).Take(rows)}
	}
	return out
}

// compileMapLiteral compiles {k: v, …} from alternating keys and values. Names with values of different types make a struct.
func (c *compiler) compileMapLiteral(entries []*node) *node {
	var keys, values []*node
	var fields []column.Field
	var typed column.Type
	mixed, seen := false, map[string]bool{}
	for entry := range slices.Chunk(entries, 2) {
		k, v := entry[0], entry[1]
		keys, values = append(keys, k), append(values, v)
		if name, ok := k.constantString(); ok {
			if seen[name] {
				c.failf(k.offset, "the key %q is repeated", name)
			}
			fields, seen[name] = append(fields, column.Field{Name: name, Type: v.typ}), true
		}
		if v.kind() != column.Null {
			mixed, typed = mixed || typed.Kind != column.Null && !typed.Equal(v.typ), v.typ
		}
	}
	if mixed && len(fields) == len(keys) {
		return c.newContainerNode(column.StructOf(fields...), values)
	}
	if n := c.newMapNode(keys, values); n != nil {
		if len(fields) == len(keys) {
			n.asStruct = func() *node { return c.newContainerNode(column.StructOf(fields...), values) }
		}
		n.withKeysLike = func(key *node) *node {
			return c.newMapNode(c.coerceLiterals(append([]*node{key}, keys...))[1:], values)
		}
		return n
	}
	c.failf(c.offset, "a map needs scalar keys of one type and values of one type").Hintf("for a struct, write every key as a string literal")
	return c.newInvalidNode()
}

// constantString returns n's value, if it is a string constant.
func (n *node) constantString() (string, bool) {
	if n.constant == nil || n.kind() != column.String || n.constant.IsNull(0) {
		return "", false
	}
	return n.constant.Str(0), true
}

// constantInt returns n's value, if it is an int constant.
func (n *node) constantInt() (int64, bool) {
	if n.constant == nil || n.kind() != column.Int || n.constant.IsNull(0) {
		return 0, false
	}
	return n.constant.Ints[0], true
}

// newMapNode makes a map, or returns nil if the keys or the values have no common type.
func (c *compiler) newMapNode(keys, values []*node) *node {
	ks, vs := c.compileList(keys), c.compileList(values)
	if ks.kind() != column.List || vs.kind() != column.List || ks.typ.Item().Kind.Nested() {
		return nil
	}
	t := column.MapOf(ks.typ.Item(), vs.typ.Item())
	return c.derive(t, func(k *kernelContext, args []value) value {
		keys, values := k.gatherBroadcast(args[0], k.width), k.gatherBroadcast(args[1], k.width)
		if k.err != nil {
			return nullOf(t)
		}
		names := keys.Children[0]
		var order []int32
		offsets := make([]uint32, k.width+1)
		for k.row = range k.width {
			from, to := keys.Range(k.row)
			order = appendSorted(order, names, from, to)
			for i := from; i < to; i++ {
				if key := int(order[len(order)-to+i]); names.IsNull(key) {
					k.setNull()
				} else if i > from && column.Compare(names, key, names, int(order[len(order)-to+i-1])) == 0 {
					k.failf("the map key %s is repeated", describeValue(names, key))
				}
			}
			offsets[k.row+1] = uint32(len(order))
		}
		children := column.TakeAll([]*column.Vector{names, values.Children[0]}, order)
		return value{v: &column.Vector{Type: t, Len: k.width, Nulls: k.nulls, Offsets: offsets, Children: children}}
	}, ks, vs)
}

// isTuple reports whether t is a struct of unnamed fields, which represents a list of items of different types.
func isTuple(t column.Type) bool { return text.IsTuple(t) }
