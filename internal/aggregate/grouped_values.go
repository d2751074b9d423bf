package aggregate

import (
	"slices"

	"edk/internal/column"
)

// groupedValues holds a list of items for each group. It appends them in input order and sorts them by group
// on demand, which costs far less than a slice for each group.
type groupedValues[T int32 | int64] struct {
	parts []groupedValuesPart[T]
	count int
	size  int64
}

type groupedValuesPart[T any] struct {
	items  []T
	groups []int32 // nil while there is only group 0
}

// add copies the items and their groups.
func (p *groupedValues[T]) add(groups []int32, n int, items []T) {
	if len(items) == 0 {
		return
	}
	part := groupedValuesPart[T]{items: slices.Clone(items)}
	if n > 1 {
		part.groups = slices.Clone(groups)
	}
	p.appendPart(part)
}

// merge moves other's items to the end of p. Group i of other becomes groups[i].
func (p *groupedValues[T]) merge(other *groupedValues[T], groups []int32, n int) {
	for _, part := range other.parts {
		if n > 1 {
			part.groups = part.remapGroups(groups)
		}
		p.appendPart(part)
	}
}

// remapGroups returns mapping[g] for the group g of each item. It overwrites p.groups.
func (p groupedValuesPart[T]) remapGroups(mapping []int32) []int32 {
	if p.groups == nil {
		return slices.Repeat(mapping[:1], len(p.items))
	}
	for i, g := range p.groups {
		p.groups[i] = mapping[g]
	}
	return p.groups
}

func (p *groupedValues[T]) appendPart(part groupedValuesPart[T]) {
	p.parts = append(p.parts, part)
	p.count += len(part.items)
	p.size += sliceBytes(part.items) + sliceBytes(part.groups)
}

// sortByGroup returns a copy of the items in which group g is items[starts[g]:starts[g+1]], in input order.
func (p *groupedValues[T]) sortByGroup(n int) (items []T, starts []uint32) {
	starts = make([]uint32, n+2)
	for _, part := range p.parts {
		if part.groups == nil {
			starts[2] += uint32(len(part.items))
		}
		for _, g := range part.groups {
			starts[g+2]++
		}
	}
	for g := range n {
		starts[g+2] += starts[g+1]
	}
	items = make([]T, p.count)
	cursors := starts[1:] // after the loop, the cursor of group g is the start of group g+1
	for _, part := range p.parts {
		if part.groups == nil {
			cursors[0] += uint32(copy(items[cursors[0]:], part.items))
		}
		for i, g := range part.groups {
			items[cursors[g]] = part.items[i]
			cursors[g]++
		}
	}
	return items, starts[:n+1]
}

// dropNulls removes the rows at which v is null.
func dropNulls(groups []int32, v *column.Vector) ([]int32, *column.Vector) {
	if len(v.Nulls) == 0 {
		return groups, v
	}
	keptGroups, rows := make([]int32, 0, len(groups)), make([]int32, 0, len(groups))
	for i, g := range groups {
		if !v.IsNull(i) {
			keptGroups, rows = append(keptGroups, g), append(rows, int32(i))
		}
	}
	return keptGroups, v.Take(rows)
}
