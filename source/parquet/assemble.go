package parquet

import (
	"slices"

	"edk/internal/column"
	"edk/source/internal/typeconv"
)

var errLevels = newCorruptionError("its columns disagree about the number of values")

// join decodes a leaf's spans and puts them end to end.
func (l *leaf) join(spans []span) (out entries, err error) {
	parts := make([]*column.Vector, len(spans))
	for i, s := range spans {
		e, err := s.load()
		if err != nil {
			return out, err
		}
		parts[i] = e.values.Slice(s.from, s.to)
		if e.defs != nil {
			out.defs = append(out.defs, e.defs[s.from:s.to]...)
		}
		if e.reps != nil {
			out.reps = append(out.reps, e.reps[s.from:s.to]...)
		}
	}
	if out.values = column.Concat(l.node.Type, parts...); l.unsigned {
		own := *out.values
		own.Ints = slices.Clone(own.Ints) // the pages' values are shared
		out.values = typeconv.Unsigned(&own)
	}
	return out, nil
}

// beginsRow reports whether entry i begins a row of a vector whose rows begin at slot.
func (e *entries) beginsRow(i int, slot level) bool {
	return e.defs[i] >= slot.def && (e.reps == nil || e.reps[i] <= slot.rep)
}

// assemble builds a node's vector from each leaf's spans. It also returns the entries of its first leaf.
func (n *node) assemble(spans [][]span) (*column.Vector, entries, error) {
	if n.children == nil {
		e, err := n.leaf.join(spans[n.leaf.index])
		if err != nil || e.reps == nil {
			return e.values, e, err
		}
		rows := make([]int32, 0, len(e.defs))
		for i := range e.defs {
			if e.beginsRow(i, n.slot) {
				rows = append(rows, int32(i))
			}
		}
		if len(rows) == e.values.Len {
			return e.values, e, nil
		}
		return e.values.Take(rows), e, nil
	}

	var v *column.Vector
	var first entries
	items := 0
	for _, child := range n.children {
		c, e, err := child.assemble(spans)
		if v == nil {
			v, items = n.outline(&e)
			first = e
		}
		if err != nil {
			return nil, first, typeconv.MapErrorToParentRow(v, err)
		}
		if c.Len != items {
			return nil, first, errLevels
		}
		v.Children = append(v.Children, c)
		v.Type.Fields = append(v.Type.Fields, column.Field{Name: child.Name, Type: c.Type})
	}
	if n.Type.Kind == column.Map {
		v, err := typeconv.Maps(v)
		return v, first, err
	}
	return v, first, nil
}

// outline returns a nested node's vector without its children, and the rows that they should have.
func (n *node) outline(e *entries) (v *column.Vector, items int) {
	v = &column.Vector{Type: n.Type.Kind.Type()}
	for i, def := range e.defs {
		if e.beginsRow(i, n.slot) {
			if def < n.def {
				v.Nulls.Set(v.Len)
			}
			if v.Len++; n.Type.Kind != column.Struct {
				v.Offsets = append(v.Offsets, uint32(items))
			}
		}
		if e.beginsRow(i, n.children[0].slot) {
			items++
		}
	}
	if n.Type.Kind != column.Struct {
		v.Offsets = append(v.Offsets, uint32(items))
	}
	return v, items
}
