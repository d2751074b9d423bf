package store

import (
	"bytes"
	"math"
	"slices"

	"edk/internal/column"
)

// diffBatches returns the rows that differ between two batches, loaded.
func diffBatches(before, after *column.Batch) (c column.Change, err error) {
	var removed, added []int32 // the rows of each that are not in the other as they are
	differs, aligned, err := diffAligned(before, after)
	if aligned {
		for row := range differs.All() {
			removed = append(removed, int32(row))
		}
		added = removed
	} else if err == nil {
		removed, added, err = diffByKey(before, after)
	}
	if err != nil {
		return c, err
	}
	if c.Before, err = takeBatch(before, removed); err != nil {
		return c, err
	}
	c.After, err = takeBatch(after, added)
	return c, err
}

// diffAligned handles the usual case of batches with the same keys.
func diffAligned(a, b *column.Batch) (differs column.Bitmap, aligned bool, err error) {
	if a.Len != b.Len {
		return nil, false, nil
	}
	if differs, err = diffColumns(a.Key, b.Key); err != nil || len(differs) > 0 {
		return nil, false, err
	}
	differs, err = diffColumns(a.Fields, b.Fields)
	return differs, err == nil, err
}

func diffByKey(a, b *column.Batch) (removed, added []int32, err error) {
	inA, inB, err := column.Change{Before: a, After: b}.Align()
	if err != nil {
		return nil, nil, err
	}
	var pairsA, pairsB []int32
	for i := range inA {
		if inA[i] >= 0 && inB[i] >= 0 {
			pairsA, pairsB = append(pairsA, inA[i]), append(pairsB, inB[i])
		}
	}
	var differs column.Bitmap
	if len(pairsA) > 0 {
		if differs, err = diffColumns(a.Take(pairsA).All(), b.Take(pairsB).All()); err != nil {
			return nil, nil, err
		}
	}
	pair := 0
	for i := range inA {
		if inA[i] >= 0 && inB[i] >= 0 {
			if pair++; !differs.Has(pair - 1) {
				continue
			}
		}
		if inA[i] >= 0 {
			removed = append(removed, inA[i])
		}
		if inB[i] >= 0 {
			added = append(added, inB[i])
		}
	}
	return removed, added, nil
}

// diffColumns returns the rows in which any pair of columns differs.
func diffColumns(a, b []*column.Column) (differs column.Bitmap, err error) {
	for i := range a {
		if hasSameBlocks(a[i], b[i]) {
			continue
		}
		pair, err := column.Vectors([]*column.Column{a[i], b[i]})
		if err != nil {
			return nil, err
		}
		diffVectors(&differs, pair[0], pair[1])
	}
	return differs, nil
}

func hasSameBlocks(a, b *column.Column) bool {
	x, okX := a.Loader.(*storedColumn)
	y, okY := b.Loader.(*storedColumn)
	return okX && okY && x.chunkRef() == y.chunkRef() && x.isValidIn(y.run.blocks)
}

// diffVectors settles the rows that are plainly equal in a tight loop.
func diffVectors(differs *column.Bitmap, a, b *column.Vector) {
	check := func(i int) {
		if !column.Identical(a, i, b, i) {
			differs.Set(i)
		}
	}
	kind := a.Type.Kind
	switch {
	case kind.Nested() || a.Nanos != nil || b.Nanos != nil:
		for i := range a.Len {
			check(i)
		}
	case kind == column.String || kind == column.Bytes:
		for i := range a.Len {
			if !bytes.Equal(a.Text(i), b.Text(i)) {
				check(i)
			}
		}
	case kind == column.Double:
		for i, x := range a.Doubles {
			if math.Float64bits(x) != math.Float64bits(b.Doubles[i]) {
				check(i)
			}
		}
	case kind == column.Decimal:
		forEachUnequal(a.Decimals, b.Decimals, check)
	default:
		forEachUnequal(a.Ints, b.Ints, check)
	}
	if !slices.Equal(a.Nulls, b.Nulls) {
		for i := range a.Nulls.Or(b.Nulls).All() {
			check(i)
		}
	}
}

func forEachUnequal[T comparable](a, b []T, f func(int)) {
	for i, x := range a {
		if x != b[i] {
			f(i)
		}
	}
}
