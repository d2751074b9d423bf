package column

import (
	"bytes"
	"cmp"
	"sort"
)

// Comparer returns CompareRows for a and b, specialized once for the most common key types.
func Comparer(a, b []*Vector) func(i, j int) int {
	if len(a) > 0 && len(b) > 0 && min(len(a), len(b)) == 1 {
		x, y := a[0], b[0]
		switch canSpecialize := x.Type.Kind == y.Type.Kind && len(x.Nulls)+len(y.Nulls)+len(x.Nanos)+len(y.Nanos) == 0; {
		case canSpecialize && x.Ints != nil:
			return func(i, j int) int { return cmp.Compare(x.Ints[i], y.Ints[j]) }
		case canSpecialize && x.Type.Kind == Double:
			return func(i, j int) int { return cmp.Compare(toOrderedBits(x.Doubles[i]), toOrderedBits(y.Doubles[j])) }
		case canSpecialize && x.Type.Kind == String:
			return func(i, j int) int { return bytes.Compare(x.Text(i), y.Text(j)) }
		}
	}
	return func(i, j int) int { return CompareRows(a, i, b, j) }
}

// Sorted reports whether the n tuples are in ascending order, and whether they are also unique.
func Sorted(parts []*Vector, n int) (sorted, strictly bool) {
	i := 1
	if len(parts) == 1 && len(parts[0].Nulls) == 0 { // fast path for ascending ints, the most common key
		for ints := parts[0].Ints; i < min(n, len(ints)) && ints[i-1] < ints[i]; {
			i++
		}
	}
	compare, strictly := Comparer(parts, parts), true
	for ; i < n; i++ {
		c := compare(i-1, i)
		if c > 0 {
			return false, false
		}
		strictly = strictly && c != 0
	}
	return true, strictly
}

// Search returns the range of the sorted tuples that equal, or begin with, row i of key.
func Search(sorted, key []*Vector, i int) (from, to int) {
	n := sorted[0].Len
	from = sort.Search(n, func(row int) bool { return CompareRows(sorted, row, key, i) >= 0 })
	return from, Gallop(from, n, func(row int) bool { return CompareRows(sorted, row, key, i) > 0 })
}

// Gallop is exponential search. It returns the first i in [from, n) for which the monotonic predicate is true,
// or n, in O(log(i-from)) calls.
func Gallop(from, n int, predicate func(i int) bool) int {
	step := 1
	for ; from+step <= n && !predicate(from+step-1); step *= 2 {
		from += step
	}
	for to := min(from+step-1, n); from < to; {
		if mid := (from + to) / 2; predicate(mid) {
			to = mid
		} else {
			from = mid + 1
		}
	}
	return from
}

// Runs returns the start index of each run of equal tuples among n sorted ones.
func Runs(sorted []*Vector, n int) (starts []int32) {
	compare := Comparer(sorted, sorted)
	for from := 0; from < n; {
		starts = append(starts, int32(from))
		from = Gallop(from+1, n, func(i int) bool { return compare(from, i) != 0 })
	}
	return starts
}

// Merge returns the row of unique that equals each row of keys, or -1. Both are in ascending order.
func Merge(unique, keys []*Vector) []int32 {
	compare, rows := Comparer(unique, keys), make([]int32, keys[0].Len)
	cursor, n := 0, unique[0].Len
	for i := range rows {
		if rows[i] = -1; cursor+1 < n && compare(cursor+1, i) == 0 { // the common case when both sides have every key
			cursor++
		} else if cursor = Gallop(cursor, n, func(row int) bool { return compare(row, i) >= 0 }); cursor == n || compare(cursor, i) != 0 {
			continue
		}
		rows[i] = int32(cursor)
	}
	return rows
}

// Align merges two sorted lists of unique tuples. For each tuple in either it
// gives the row in a and the row in b, or -1.
func Align(a, b []*Vector) (inA, inB []int32) {
	compare, m, n := Comparer(a, b), a[0].Len, b[0].Len
	inA, inB = make([]int32, 0, max(m, n)), make([]int32, 0, max(m, n))
	for i, j := 0, 0; i < m || j < n; {
		c := boolToInt(i == m) - boolToInt(j == n)
		if c == 0 {
			c = compare(i, j)
		}
		x, y := -1, -1
		if c <= 0 {
			x, i = i, i+1
		}
		if c >= 0 {
			y, j = j, j+1
		}
		inA, inB = append(inA, int32(x)), append(inB, int32(y))
	}
	return inA, inB
}
