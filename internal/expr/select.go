package expr

import (
	"fmt"
	"slices"
	"sort"
	"sync/atomic"

	"edk/internal/column"
)

// selectName compiles x.name.
func (c *compiler) selectName(x *node, name string) *node {
	switch x.kind() {
	case column.Struct:
		if i := column.Lookup(x.typ.Fields, name); i >= 0 {
			return c.selectField(x, i)
		}
		c.reportUnknown("field", name, column.Names(x.typ.Fields))
		return c.newInvalidNode()
	case column.Map, column.Null:
		return c.compileIndex(x, c.newConstantNode(column.OfStrings(name)))
	}
	diagnostic := c.failf(c.offset, "%s has no field %q", x.typ, name)
	if fn := c.functions[name]; fn != nil {
		diagnostic.Hintf("%s is a function: write %s", name, fn.usage)
	} else if x.kind() == column.List {
		diagnostic.Hintf("take it from each item with .map(x, %s)", FormatSelection("x", name))
	}
	return c.newInvalidNode()
}

func (c *compiler) selectField(x *node, i int) *node {
	if x.getPart != nil {
		return x.getPart(i)
	}
	return c.deriveInfallible(x.typ.Fields[i].Type, func(_ *kernelContext, args []value) value {
		return value{args[0].v.Field(i), args[0].rows}
	}, x)
}

// compileIndex compiles x[key].
func (c *compiler) compileIndex(x, key *node) *node {
	position, isConstant := key.constantInt()
	name, isName := key.constantString()
	switch {
	case x.kind() == column.Null:
		return x
	case x.collection != nil:
		return c.compileLookup(x.collection, key)
	case isName && x.kind() == column.Struct:
		return c.selectName(x, name)
	case isConstant && (isTuple(x.typ) || x.isEntireKey && x.partCount > 0):
		if parts := max(x.partCount, len(x.typ.Fields)); position < 0 || position >= int64(parts) {
			return c.newNullNode(column.Type{})
		}
		return c.selectField(x, int(position))
	case x.kind() == column.List && (key.kind() == column.Int || key.kind() == column.Null):
		return c.compileItem(x, key, func(_ *column.Vector, from, to int, key *column.Vector, i int) int {
			if n := key.Ints[i]; n >= 0 && n < int64(to-from) {
				return from + int(n)
			}
			return -1
		})
	}
	if m := c.asMap(x); m.kind() == column.Map && isKeyComparable(m.typ.Fields[0].Type, key.typ) {
		m, key = c.coerceKeyLiterals(m, key)
		return c.compileItem(m, key, findKey)
	}
	diagnostic := c.failf(c.offset, "cannot index %s with %s", x.typ, key.typ)
	switch {
	case x.isEntireKey && !x.kind().Nested():
		diagnostic.Hintf("this key is not a tuple: write plain key")
	case x.kind() == column.Struct:
		diagnostic.Hintf("to choose a field by a computed name, all of them must have one type")
	case x.kind() == column.String:
		diagnostic.Hintf("write s.charAt(i) or s.substring(from, to)")
	}
	return c.newInvalidNode()
}

// isKeyComparable reports whether column.Compare can take a key of each type as it is.
func isKeyComparable(a, b column.Type) bool {
	_, ok := column.Unify(a, b)
	return ok && (!a.Kind.Nested() || b.Kind == column.Null || a.Equal(b))
}

// coerceKeyLiterals returns a map and a key to find in it, with the number literals of one as decimals if the other has decimals.
func (c *compiler) coerceKeyLiterals(m, key *node) (_, _ *node) {
	switch {
	case key.kind() == column.Decimal && m.withKeysLike != nil:
		m = m.withKeysLike(key)
	case m.typ.Fields[0].Type.Kind == column.Decimal && key.exact != nil:
		key = key.exact
	}
	c.checkKeyKind(m.typ.Fields[0].Type, key)
	return m, key
}

// checkKeyKind rejects looking up a decimal among doubles, or a double among decimals.
// Keys match by exact value, and no double is exactly a decimal such as 0.19.
func (c *compiler) checkKeyKind(stored column.Type, key *node) {
	var hint string
	switch {
	case stored.Kind == column.Double && key.kind() == column.Decimal:
		hint = fmt.Sprintf("look up double(x), or declare the keys as %s", key.typ)
	case stored.Kind == column.Decimal && key.kind() == column.Double:
		hint = fmt.Sprintf("look up decimal(x, %d), or declare x as %s", stored.Scale, stored)
	default:
		return
	}
	c.failf(c.offset, "cannot look up a %s among %s keys: no double is exactly a decimal such as 0.19", key.typ, stored).Hint = hint
}

// A findFunc returns the index in [from, to) that row i of key selects, or -1.
type findFunc func(keys *column.Vector, from, to int, key *column.Vector, i int) int

func findKey(keys *column.Vector, from, to int, key *column.Vector, i int) int {
	at, found := sort.Find(to-from, func(j int) int { return column.Compare(key, i, keys, from+j) })
	if !found {
		return -1
	}
	return from + at
}

// find applies find to each row's list or map and key. A null operand makes the row null.
func (k *kernelContext) find(container, key value, find findFunc) []int32 {
	found := make([]int32, k.width)
	for k.row = range found {
		row, i := container.at(k.row), key.at(k.row)
		if found[k.row] = -1; row < 0 || i < 0 {
			k.setNull()
			continue
		}
		from, to := container.v.Range(row)
		found[k.row] = int32(find(container.v.Children[0], from, to, key.v, i))
	}
	return found
}

func (c *compiler) compileItem(container, key *node, find findFunc) *node {
	return c.deriveInfallible(container.typ.Item(), func(k *kernelContext, args []value) value {
		children := args[0].v.Children
		return value{children[len(children)-1], k.find(args[0], args[1], find)}
	}, container, key)
}

// foundToBools converts the result of find to whether each row found an item.
func (k *kernelContext) foundToBools(found []int32) value {
	out := column.OfInts(column.Bool, make([]int64, len(found))...)
	for i, row := range found {
		out.Ints[i] = toBit(row >= 0)
	}
	out.Nulls = k.nulls
	return value{v: out}
}

// compileIn compiles `x in container`.
func (c *compiler) compileIn(x, container *node) *node {
	if container.kind() == column.Struct && !isTuple(container.typ) {
		container = c.compileKeys(container)
	}
	switch {
	case container.kind() == column.Null:
		return c.convert(container, boolType)
	case container.collection != nil:
		return c.propagateNull(x, c.compileNot(c.compileIsNull(c.compileRowLookup(container.collection, x))))
	case container.kind() == column.Map && isKeyComparable(container.typ.Fields[0].Type, x.typ):
		container, x = c.coerceKeyLiterals(container, x)
		return c.deriveInfallible(boolType, func(k *kernelContext, args []value) value { return k.foundToBools(k.find(args[1], args[0], findKey)) }, x, container)
	case container.partCount > 0:
		if all, t, ok := c.unify(append(container.listParts(), x)...); ok {
			return c.compileInList(all[container.partCount], c.newContainerNode(column.ListOf(t), all[:container.partCount]))
		}
		// Of a tuple's items, only those of x's type can equal it.
		items := slices.DeleteFunc(container.listParts(), func(item *node) bool { return !item.typ.Equal(x.typ) && item.constant != nil })
		if 0 < len(items) && len(items) < container.partCount && !x.kind().Numeric() && x.kind() != column.Date && x.kind() != column.Timestamp && !x.kind().Nested() {
			return c.compileIn(x, c.compileList(items))
		}
	case container.kind() == column.List:
		if isTuple(container.typ.Item()) && x.partCount > 0 {
			x = c.compileTuple(x.listParts())
		} else if container.typ.Item().Kind == column.Decimal && x.exact != nil {
			x = x.exact
		}
		if t, ok := column.Unify(container.typ.Item(), x.typ); ok {
			return c.compileInList(c.convert(x, t), c.convert(container, column.ListOf(t)))
		}
	}
	diagnostic := c.failf(c.offset, "cannot look for %s in %s", x.typ, container.typ)
	if container.kind() == column.String {
		diagnostic.Hintf("write text.contains(part)")
	}
	return c.newInvalidNode()
}

func (c *compiler) compileInList(x, list *node) *node {
	if !list.isRowInvariant() {
		return c.deriveInfallible(boolType, func(k *kernelContext, args []value) value {
			return k.foundToBools(k.find(args[1], args[0], func(items *column.Vector, from, to int, x *column.Vector, i int) int {
				if k.chargeCost(to-from, sizeOfRows(x, i, i+1)) {
					for j := from; j < to; j++ {
						if column.Compare(items, j, x, i) == 0 {
							return j
						}
					}
				}
				return -1
			}))
		}, x, list)
	}
	// A list that every row shares is hashed once.
	type hashed struct {
		list  *column.Vector
		index *column.GroupTable
	}
	var last atomic.Pointer[hashed]
	return c.deriveInfallible(boolType, func(k *kernelContext, args []value) value {
		row, items := args[1].at(0), args[1].v
		if row < 0 {
			return nullOf(boolType)
		}
		set := last.Load()
		if set == nil || set.list != items {
			set = &hashed{items, column.NewGroupTable()}
			from, to := items.Range(row)
			set.index.Add([]*column.Vector{items.Children[0].Slice(from, to)}, to-from)
			last.Store(set)
		}
		x := k.gather(args[0])
		k.nulls = x.Nulls
		return k.foundToBools(set.index.Find([]*column.Vector{x}, x.Len))
	}, x, c.materialize(list))
}

// materialize gathers n into its own vector, so that a row-invariant value can be identified by its address.
func (c *compiler) materialize(n *node) *node {
	return c.deriveInfallible(n.typ, func(k *kernelContext, args []value) value { return value{v: k.gather(args[0])} }, n)
}

// compileKeys returns what a loop visits: a list's items, or the keys of a map or struct. It is nil for anything else.
func (c *compiler) compileKeys(x *node) *node {
	switch {
	case x.collection != nil:
		return c.compileCollectionKeys(x.collection)
	case x.kind() == column.List:
		return x
	case x.kind() == column.Null:
		return c.convert(x, column.ListOf(column.Type{}))
	case x.kind() == column.Map:
		t := column.ListOf(x.typ.Fields[0].Type)
		return c.deriveInfallible(t, func(_ *kernelContext, args []value) value {
			list := *args[0].v
			list.Type, list.Children = t, list.Children[:1]
			return value{&list, args[0].rows}
		}, x)
	case x.kind() == column.Struct && !isTuple(x.typ):
		return c.compileStructKeys(x)
	}
	return nil
}

// compileStructKeys leaves out null fields, since an object is read as a struct with null for the names that it lacks.
func (c *compiler) compileStructKeys(x *node) *node {
	names, t := column.OfStrings(column.Names(x.typ.Fields)...), column.ListOf(stringType)
	if x.includesNullFields {
		return c.propagateNull(x, c.newConstantNode(newSingleContainer(t, names)))
	}
	return c.applyKernel(t, func(k *kernelContext, args []*column.Vector) {
		k.gatherLists(names, func(rows []int32) []int32 {
			for i, field := range args[0].Children {
				if !field.IsNull(k.operandRow(args[0])) {
					rows = append(rows, int32(i))
				}
			}
			return rows
		})
	}, x)
}

// newSingleContainer returns the one list or map that holds all of its children's rows.
func newSingleContainer(t column.Type, children ...*column.Vector) *column.Vector {
	return &column.Vector{Type: t, Len: 1, Offsets: []uint32{0, uint32(children[0].Len)}, Children: children}
}
