package expr

import (
	"slices"

	"edk/internal/column"
)

// A node is a compiled operation. One Expr may compile to several, such as conversions of its arguments.
type node struct {
	typ          column.Type
	offset       int // its byte offset in the source text
	dependencies dependencies
	compute      func(*frame) value
	canFail      bool // some row may raise an error, in this node or in an operand

	// The rest is set where the compiler knows more than the type.
	constant           *column.Vector
	exact              *node                 // the decimal value of a double that consists of number literals
	getPart            func(i int) *node     // one field or item, without computing the others
	partCount          int                   // the number of parts of a literal or a key
	asStruct           func() *node          // a map literal as a struct
	withKeysLike       func(key *node) *node // a map literal with its keys coerced to the type of key
	concatOperands     []*node               // the operands of a chain of string + string
	compared           []*node               // the converted operands of a comparison
	collection         *collection
	column             *ColumnRef
	isEntireKey        bool
	includesNullFields bool // a row or a struct literal, whose null fields count as keys
	cheap              bool // it cannot fail, and computing it for every row costs less than selecting some
}

// dependencies is the set of things that a node's value depends on.
type dependencies uint64

const maxRecords = 8

const (
	dependsOnInputs dependencies = 1 << iota
	dependsOnRow
	dependsOnRecord                                 // shifted by the record's index
	dependsOnLocal  = dependsOnRecord << maxRecords // shifted by the variable's depth
)

// isRowInvariant reports whether n is the same for every row and item.
func (n *node) isRowInvariant() bool { return n.dependencies&^dependsOnInputs == 0 }

func (n *node) kind() column.Kind { return n.typ.Kind }

func areAllCheap(nodes ...*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !n.cheap && n.constant == nil || n.kind().Nested() })
}

// markInfallible declares that the new node n fails only where one of its operands does.
func (n *node) markInfallible(operands ...*node) *node {
	n.canFail = n.constant == nil && slices.ContainsFunc(operands, func(operand *node) bool { return operand.canFail })
	return n
}

// markCheap declares that the new node n is infallible, and cheap if its operands are.
func (n *node) markCheap(operands ...*node) *node {
	n.cheap = areAllCheap(operands...)
	return n.markInfallible(operands...)
}

// listParts returns each field or item of a node that has them.
func (n *node) listParts() []*node {
	parts := make([]*node, n.partCount)
	for i := range parts {
		parts[i] = n.getPart(i)
	}
	return parts
}

// withParts records parts as n's fields or items, and returns n.
func (n *node) withParts(parts []*node) *node {
	n.getPart, n.partCount = func(i int) *node { return parts[i] }, len(parts)
	return n
}

func (c *compiler) newColumnNode(t column.Type, ref ColumnRef) *node {
	n := &node{typ: t, offset: c.offset, dependencies: dependsOnRow, column: &ref, cheap: true}
	n.compute = func(f *frame) value { return f.read(f.source.column(ref)) }
	if ref.Kind == RecordColumn {
		n.dependencies = dependsOnRecord << ref.Record
	}
	return n
}

func (c *compiler) newConstantNode(v *column.Vector) *node {
	return &node{typ: v.Type, offset: c.offset, constant: v}
}

func (c *compiler) newNullNode(t column.Type) *node { return c.newConstantNode(column.Nulls(t, 1)) }

func dependenciesOf(nodes ...*node) (all dependencies) {
	for _, n := range nodes {
		all |= n.dependencies
	}
	return all
}

// newNode returns a new node, folded to a constant if it has no dependencies. If folding
// fails, the error is raised at run time, and only if some row takes that branch.
func (c *compiler) newNode(t column.Type, dependencies dependencies, compute func(*frame) value) *node {
	n := &node{typ: t, offset: c.offset, dependencies: dependencies, compute: compute, canFail: true}
	if dependencies == 0 && c.folding.err == nil {
		f := &frame{evaluation: c.folding, n: 1}
		if v := f.gather(f.eval(n)); f.err != nil {
			c.failf(c.offset, "%w", f.err)
		} else if len(f.rowErrors) == 0 {
			n.constant, n.canFail = v, false
		}
	}
	return n
}

// derive returns a node that computes all of its arguments, and then its own value.
func (c *compiler) derive(t column.Type, compute func(k *kernelContext, args []value) value, args ...*node) *node {
	return c.newNode(t, dependenciesOf(args...), newStrictFunc(t, compute, args))
}

// deriveInfallible is derive for a compute function that never fails a row.
func (c *compiler) deriveInfallible(t column.Type, compute func(k *kernelContext, args []value) value, args ...*node) *node {
	return c.derive(t, compute, args...).markInfallible(args...)
}

func newStrictFunc(t column.Type, compute func(k *kernelContext, args []value) value, args []*node) func(*frame) value {
	args = slices.Clone(args)
	return func(f *frame) value {
		values := make([]value, len(args))
		for i, arg := range args {
			values[i] = f.eval(arg)
		}
		if f.err != nil {
			return nullOf(t)
		}
		return compute(&kernelContext{frame: f, width: width(values)}, values)
	}
}
