package column

import "edk/internal/kernel"

// A GroupTable assigns the dense ids 0, 1, 2… to distinct tuples in order of first appearance. Equality is
// that of Compare, so null equals null. Every call must pass parts of the same types. Find may be called
// concurrently; Add may not.
type GroupTable struct {
	// Ids are assigned part by part: parts[p] maps the values of part p to ids, and pairs[p-1] maps each pair
	// (id of the preceding parts, id of part p) to an id.
	parts, pairs []*hashTable
	n            int
}

// NewGroupTable returns an empty table.
func NewGroupTable() *GroupTable { return &GroupTable{} }

// Len returns the number of distinct tuples.
func (x *GroupTable) Len() int { return x.n }

// Size returns the table's memory use in bytes.
func (x *GroupTable) Size() (size int64) {
	for _, tables := range [][]*hashTable{x.parts, x.pairs} {
		for _, t := range tables {
			size += int64(16*len(t.slots) + 4*len(t.direct.ids) + cap(t.longTexts))
		}
	}
	return size
}

// Add returns the id of each of the n tuples, and the rows at which new tuples first appear.
func (x *GroupTable) Add(parts []*Vector, n int) (ids, newRows []int32) {
	parts = encodeIfWide(parts, n)
	for len(x.parts) < len(parts) {
		x.parts, x.pairs = append(x.parts, newHashTable()), append(x.pairs, newHashTable())
	}
	ids = x.assignIDs(parts, n, true)
	for row, idCount := 0, x.countAssignedIDs(); x.n < idCount && row < n; row++ {
		if int(ids[row]) == x.n {
			newRows = append(newRows, int32(row))
			x.n++
		}
	}
	return ids, newRows
}

// Merge adds the values of other and returns, for each id in other, the id in x.
// Both tables hold tuples of one part.
func (x *GroupTable) Merge(other *GroupTable) []int32 {
	if other.n == 0 {
		return nil
	}
	ids, _ := x.Add([]*Vector{other.parts[0].decodeValues()}, other.n)
	return ids
}

// countAssignedIDs returns the number of ids that the last hash table has assigned.
func (x *GroupTable) countAssignedIDs() int {
	switch n := len(x.parts); n {
	case 0:
		return 1
	case 1:
		return int(x.parts[0].n)
	default:
		return int(x.pairs[n-2].n)
	}
}

// Find returns the id of each of the n tuples, or -1 for a tuple that is absent.
func (x *GroupTable) Find(parts []*Vector, n int) []int32 {
	if x.n > 0 {
		return x.assignIDs(encodeIfWide(parts, n), n, false)
	}
	ids := make([]int32, n)
	for i := range ids {
		ids[i] = -1
	}
	return ids
}

// encodeIfWide replaces the parts of wide tuples with one part that holds their encoded keys,
// because two hash tables for each part would take many times the memory of the values.
func encodeIfWide(parts []*Vector, n int) []*Vector {
	const maxSeparateParts = 64
	if len(parts) <= maxSeparateParts {
		return parts
	}
	return []*Vector{encodeTuples(parts, n)}
}

func (x *GroupTable) assignIDs(parts []*Vector, n int, add bool) []int32 {
	if len(parts) == 0 {
		return make([]int32, n)
	}
	ids := x.parts[0].assignIDs(parts[0], add)
	for p := 1; p < len(parts); p++ {
		pairs := kernel.Allocate[int64](n)
		for i, id := range x.parts[p].assignIDs(parts[p], add) {
			pairs[i] = packIDPair(ids[i], id)
		}
		ids = x.pairs[p-1].assignIDs(OfInts(Int, pairs...), add)
	}
	return ids
}

// packIDPair packs two ids into one int. If either is -1, the result is in no table.
func packIDPair(a, b int32) int64 {
	if uint32(a|b) < 1<<8 { // pack small ids densely, so that a direct table applies
		return -2 - int64(a<<8|b)
	}
	return int64(a)<<32 | int64(b)
}
