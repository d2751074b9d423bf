package expr

import (
	"slices"
	"sync"

	"edk/internal/column"
)

// An Input is the rows of a stream that expressions read through `inputs`.
type Input struct {
	schema column.Schema
	rows   *column.Batch

	once  sync.Once
	index *column.GroupTable
}

// NewInput wraps all of a stream's rows. Only the columns that are used get loaded.
func NewInput(schema column.Schema, rows *column.Batch) *Input {
	return &Input{schema: schema, rows: rows}
}

// find returns the row that has each of n keys, or -1.
func (in *Input) find(f *frame, key []*column.Vector, n int) []int32 {
	inputKey := f.loadAll(in.rows.Key)
	if f.err == nil && slices.EqualFunc(inputKey, key, func(a, b *column.Vector) bool { return a.Type.Equal(b.Type) }) {
		in.once.Do(func() {
			in.index = column.NewGroupTable()
			in.index.Add(inputKey, in.rows.Len)
		})
		return in.index.Find(key, n)
	}
	rows := make([]int32, n)
	for i := range rows {
		from, to := column.Search(inputKey, key, i)
		if rows[i] = int32(from); from == to {
			rows[i] = -1
		}
	}
	return rows
}

func (f *frame) loadAll(columns []*column.Column) []*column.Vector {
	vs := make([]*column.Vector, len(columns))
	for i, c := range columns {
		vs[i] = f.load(c)
	}
	return vs
}

func (in *Input) keys(f *frame) *column.Vector {
	parts := f.loadAll(in.rows.Key)
	if len(parts) == 1 {
		return parts[0]
	}
	return zipVectors(keyType(in.schema.Key), in.rows.Len, parts)
}

func (in *Input) fields(f *frame) *column.Vector {
	return zipVectors(column.StructOf(in.schema.Fields...), in.rows.Len, f.loadAll(in.rows.Fields))
}

// A collection is an input with a key. It is a map, but looking in it or
// iterating over it loads only the required columns.
type collection struct {
	name   string
	slot   int // its index in compiler.inputs
	schema column.Schema
}

func (s *collection) getInput(f *frame) *Input { return f.memo.inputs[s.slot] }

func (c *compiler) compileInput(name string, schema column.Schema) *node {
	if !slices.Contains(c.inputs, name) {
		c.inputs = append(c.inputs, name)
	}
	s := &collection{name, slices.Index(c.inputs, name), schema}
	if schema.Plain() {
		return c.newNode(schema.Fields[0].Type, dependsOnInputs, func(f *frame) value { return value{v: f.load(s.getInput(f).rows.Fields[0])} }).markInfallible()
	}
	t := column.MapOf(keyType(schema.Key), column.StructOf(schema.Fields...))
	n := c.newNode(t, dependsOnInputs, func(f *frame) value {
		return value{v: newSingleContainer(t, s.getInput(f).keys(f), s.getInput(f).fields(f))}
	})
	n.collection = s
	return n
}

func (c *compiler) compileCollectionKeys(s *collection) *node {
	t := column.ListOf(keyType(s.schema.Key))
	return c.newNode(t, dependsOnInputs, func(f *frame) value { return value{v: newSingleContainer(t, s.getInput(f).keys(f))} })
}

func (c *compiler) compileCollectionSize(s *collection) *node {
	return c.newNode(intType, dependsOnInputs, func(f *frame) value { return value{v: ofInt(int64(s.getInput(f).rows.Len))} })
}

// splitKey splits key into the parts of the collection's key, or returns nil if their types are incompatible.
func (c *compiler) splitKey(s *collection, key *node) []*node {
	parts, required := []*node{key}, s.schema.Key
	switch {
	case len(required) == 1:
	case key.partCount > 0:
		parts = key.listParts()
	case key.kind() == column.List, key.kind() == column.Null, isTuple(key.typ) && len(key.typ.Fields) == len(required):
		if key.kind() == column.List {
			key = c.compileChoice(c.compileEqual(c.compileSize(key), c.newConstantNode(ofInt(int64(len(required))))), key, c.newNullNode(key.typ))
		}
		parts = make([]*node, len(required))
		for i := range parts {
			parts[i] = c.compileIndex(key, c.newConstantNode(ofInt(int64(i))))
		}
	}
	if !slices.EqualFunc(required, parts, func(f column.Field, n *node) bool { return isKeyComparable(f.Type, n.typ) }) {
		return nil
	}
	for i, part := range parts {
		if required[i].Type.Kind == column.Decimal && part.exact != nil {
			parts[i] = part.exact
		}
		c.checkKeyKind(required[i].Type, parts[i])
	}
	return parts
}

// compileRowLookup compiles the index of the row with that key, or null. As in a join, a null never matches.
func (c *compiler) compileRowLookup(s *collection, key *node) *node {
	parts := c.splitKey(s, key)
	if parts == nil {
		diagnostic := c.failf(c.offset, "cannot look up %s in %q, whose key is %s", key.typ, s.name, keyType(s.schema.Key))
		if s.schema.Positional {
			diagnostic.Hintf("it is keyed by position: give it a `key`")
		} else if name, ok := key.constantString(); ok && column.Lookup(s.schema.Fields, name) >= 0 {
			diagnostic.Hintf("choose a row first: %s", FormatSelection(FormatSelection("inputs", s.name)+"[key]", name))
		}
		return c.newInvalidNode()
	}
	return c.deriveWithInputs(intType, func(k *kernelContext, args []value) value {
		key := make([]*column.Vector, len(args))
		out := column.OfInts(column.Int, make([]int64, k.width)...)
		for i, arg := range args {
			key[i] = k.gatherBroadcast(arg, k.width)
			k.nulls = k.nulls.Or(key[i].Nulls)
		}
		for i, row := range s.getInput(k.frame).find(k.frame, key, k.width) {
			if out.Ints[i] = int64(row); row < 0 {
				out.Nulls.Set(i)
			}
		}
		return value{v: out.WithNulls(k.nulls)}
	}, parts...)
}

// deriveWithInputs is derive for a node that also reads an input.
func (c *compiler) deriveWithInputs(t column.Type, compute func(*kernelContext, []value) value, args ...*node) *node {
	return c.newNode(t, dependsOnInputs|dependenciesOf(args...), newStrictFunc(t, compute, args)).markInfallible(args...)
}

// compileLookup compiles collection[key].
func (c *compiler) compileLookup(s *collection, key *node) *node {
	row := c.compileRowLookup(s, key)
	take := func(t column.Type, load func(*frame) *column.Vector) *node {
		return c.deriveWithInputs(t, func(k *kernelContext, args []value) value {
			rows := make([]int32, k.width)
			for i := range rows {
				if rows[i] = -1; args[0].at(i) >= 0 {
					rows[i] = int32(args[0].v.Ints[args[0].at(i)])
				}
			}
			return value{load(k.frame), rows}
		}, row)
	}
	n := take(column.StructOf(s.schema.Fields...), func(f *frame) *column.Vector { return s.getInput(f).fields(f) })
	n.includesNullFields = true
	n.getPart = func(i int) *node {
		return take(s.schema.Fields[i].Type, func(f *frame) *column.Vector { return f.load(s.getInput(f).rows.Fields[i]) })
	}
	return n
}
