package column

import (
	"edk/internal/kernel"
	"math"
)

// A directTable assigns ids to ints by array lookup, with no hashing and a quarter of the memory of slots.
// Identifiers and dates are usually dense enough for it.
type directTable struct {
	ids      []int32 // ids[i] is the id, plus one, of the value minValue+i; 0 if absent
	minValue int64
	nullID   int32 // the id of null plus one; 0 if absent
	rowCount int   // rows added so far
}

// assignDirectIDs fills ids and returns true if t can use its direct table for v.
func (t *hashTable) assignDirectIDs(v *Vector, ids []int32, add bool) bool {
	d := &t.direct
	if t.n > 0 && d.ids == nil {
		return false
	}
	hasOnlyInts := len(v.Nulls) == 0 && v.Nanos == nil
	if hasAbsent, ok := d.lookupIDs(v, ids); ok {
		if !add {
			return true
		}
		d.rowCount += v.Len
		for i := 0; hasAbsent && i < len(ids); i++ {
			if ids[i] < 0 {
				ids[i] = t.getOrAssignID(&d.ids[v.Ints[i]-d.minValue])
			}
		}
		return true
	}
	if add && (v.Ints == nil || v.Nanos != nil || !d.extendRange(v, int(t.n))) {
		t.convertToSlots()
		return false
	}
	idsByValue, minValue := d.ids, d.minValue
	for i, value := range v.Ints {
		var absent int32
		id := &absent
		if index := uint64(value - minValue); index < uint64(len(idsByValue)) && (hasOnlyInts || v.Nano(i) == 0) {
			id = &idsByValue[index]
		}
		if !hasOnlyInts && v.IsNull(i) {
			id = &d.nullID
		}
		if ids[i] = *id - 1; add {
			ids[i] = t.getOrAssignID(id)
		}
	}
	return true
}

// getOrAssignID returns the id stored in *id, first assigning the next one if *id is empty.
func (t *hashTable) getOrAssignID(id *int32) int32 {
	if *id == 0 {
		t.n++
		*id = t.n
	}
	return *id - 1
}

// lookupIDs fills ids, and is ok if v has only ints within the array's range. Its only branch is
// predictable, so its cache misses overlap.
func (d *directTable) lookupIDs(v *Vector, ids []int32) (hasAbsent, ok bool) {
	if v.Ints == nil || len(v.Nulls) > 0 || v.Nanos != nil {
		return false, false
	}
	idsByValue, minValue, signs := d.ids, d.minValue, int32(0)
	ids = ids[:len(v.Ints)]
	for i, value := range v.Ints {
		index := uint64(value - minValue)
		if index >= uint64(len(idsByValue)) {
			return false, false
		}
		id := idsByValue[index] - 1
		ids[i], signs = id, signs|id
	}
	return signs < 0, true
}

// extendRange grows the array to include v's values. It returns false if the array would be too sparse.
func (d *directTable) extendRange(v *Vector, distinctCount int) bool {
	minValue, _ := kernel.FindIntRange(FillNulls(v.Ints, v.Nulls, math.MaxInt64))
	_, maxValue := kernel.FindIntRange(FillNulls(v.Ints, v.Nulls, math.MinInt64))
	d.rowCount += v.Len
	if d.ids == nil && minValue > maxValue {
		return false
	}
	if d.ids != nil {
		minValue, maxValue = min(minValue, d.minValue), max(maxValue, d.minValue+int64(len(d.ids))-1)
	}
	span, maxSpan := uint64(maxValue-minValue), uint64(max(min(128*d.rowCount, 1<<20), 16*distinctCount, 4*v.Len))
	if span < uint64(len(d.ids)) {
		return true
	}
	if span >= maxSpan || !canPadRange(minValue, maxValue) {
		return false
	}
	margin := int64(span / 4) // amortizes copying when values keep increasing or decreasing
	ids := make([]int32, int64(span)+2*margin+1)
	if minValue -= margin; d.ids != nil {
		copy(ids[d.minValue-minValue:], d.ids)
	}
	d.ids, d.minValue = ids, minValue
	return true
}

func (t *hashTable) convertToSlots() {
	for 2*int(t.n) > len(t.slots) {
		t.grow(0)
	}
	for s := range t.direct.toSlots {
		t.reinsert(s)
	}
	t.direct = directTable{}
}

// toSlots yields each entry, including the empty ones, as a hash table slot.
func (d *directTable) toSlots(yield func(slot) bool) {
	for index, id := range d.ids {
		if !yield(slot{lo: uint64(d.minValue + int64(index)), id: id}) {
			return
		}
	}
	yield(slot{hi: nullTag, id: d.nullID})
}

// tryConvertToDirect replaces the slots with a direct table, instead of growing them, if their ints have
// become dense.
func (t *hashTable) tryConvertToDirect() {
	if t.direct.ids != nil || t.n < 1<<14 || len(t.slots) == t.sparseSlotCount {
		return
	}
	t.sparseSlotCount = len(t.slots)
	minValue, maxValue := int64(math.MaxInt64), int64(math.MinInt64)
	for _, s := range t.slots {
		if s.id != 0 && s.hi != nullTag {
			if minValue, maxValue = min(minValue, int64(s.lo)), max(maxValue, int64(s.lo)); s.hi != 0 { // it has nanoseconds
				return
			}
		}
	}
	if uint64(maxValue-minValue) >= 8*uint64(t.n) || !canPadRange(minValue, maxValue) {
		return
	}
	d := directTable{ids: make([]int32, maxValue-minValue+1), minValue: minValue, rowCount: int(t.n)}
	for _, s := range t.slots {
		if s.hi == nullTag {
			d.nullID = s.id
		} else if s.id != 0 {
			d.ids[int64(s.lo)-minValue] = s.id
		}
	}
	empty := newHashTable()
	t.direct, t.slots, t.shift = d, empty.slots, empty.shift
}

// canPadRange reports whether a margin can be added around [minValue, maxValue] without overflow.
func canPadRange(minValue, maxValue int64) bool {
	return minValue >= math.MinInt64/2 && maxValue <= math.MaxInt64/2
}
