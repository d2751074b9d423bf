package column

import (
	"edk/internal/kernel"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

// SortIndices returns the permutation that stably sorts n rows by parts. Part p is descending, with nulls
// last, if desc[p] is true; desc may be shorter than parts.
func SortIndices(parts []*Vector, desc []bool, n, threads int) []int32 {
	rows := RowRange(0, n)
	switch detectOrder(parts, desc, n) {
	case -1:
		slices.Reverse(rows)
	case 0:
		newRadixSorter(parts, desc, threads).sortRows(rows, nil, nil)
	}
	return rows
}

// AssignSortedIDs gives equal tuples one id, with the ids in sort order. It returns each of the n rows' id, and each id's first row.
func AssignSortedIDs(parts []*Vector, n, threads int) (ids, firstRows []int32) {
	if _, isStrictlySorted := Sorted(parts, n); isStrictlySorted {
		return RowRange(0, n), RowRange(0, n)
	}
	s, rows := newRadixSorter(parts, nil, threads), RowRange(0, n)
	s.marksDuplicates = true
	items, _ := s.sortRows(rows, nil, nil)
	ids, firstRows = kernel.Allocate[int32](n), rows[:0]
	for _, item := range items {
		if !item.isDuplicate {
			firstRows = append(firstRows, item.row)
		}
		ids[item.row] = int32(len(firstRows) - 1)
	}
	return ids, firstRows
}

// detectOrder returns 1 if the rows are in order already, -1 if they are in reverse
// with no ties, and 0, usually at once, if they are neither.
func detectOrder(parts []*Vector, desc []bool, n int) int {
	compare := Comparer(parts, parts)
	if slices.Contains(desc, true) {
		compare = func(i, j int) int { return CompareBy(parts, i, parts, j, desc) }
	}
	descending := n > 1 && compare(0, 1) > 0
	for i := 2; i < n; i++ {
		if compare(i-1, i) > 0 != descending {
			return 0
		}
	}
	return 1 - 2*boolToInt(descending)
}

// A radixSorter is an MSD radix sort. It reads each part as a sequence of 64-bit words, and loads the next
// word only for rows that tie on the current one.
type radixSorter struct {
	parts []sortPart
	// marksDuplicates has the sort set sortItem.isDuplicate.
	marksDuplicates bool
	threadSlots     chan struct{} // semaphore that limits the additional goroutines
}

type sortPart struct {
	*Vector // ints, doubles or text

	descendingMask uint64 // all ones when descending
}

type sortItem struct {
	word        uint64
	row         int32
	isDuplicate bool // it equals the item before it in every part
}

func newRadixSorter(parts []*Vector, desc []bool, threads int) *radixSorter {
	s := &radixSorter{threadSlots: make(chan struct{}, max(threads, 1)-1)}
	for p, v := range parts {
		var descendingMask uint64
		if p < len(desc) && desc[p] {
			descendingMask = ^descendingMask
		}
		s.addPart(v, descendingMask)
	}
	return s
}

// sortRows sorts rows in place, and returns the buffers items and scratch for reuse.
func (s *radixSorter) sortRows(rows []int32, items, scratch []sortItem) (_, _ []sortItem) {
	if n := len(rows); cap(items) < n {
		items, scratch = make([]sortItem, n), make([]sortItem, n)
	}
	items = items[:len(rows)]
	for i, row := range rows {
		items[i].row = row
	}
	s.sortItems(items, scratch[:len(rows)], 0, 0)
	for i, item := range items {
		rows[i] = item.row
	}
	return items, scratch
}

// runParallel calls f(0) … f(n-1) on as many threads as are available.
func (s *radixSorter) runParallel(n int, f func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for i := next.Add(1); int(i) <= n; i = next.Add(1) {
		select {
		case s.threadSlots <- struct{}{}:
			workers.Go(func() {
				for i := next.Add(1); int(i) <= n; i = next.Add(1) {
					f(int(i) - 1)
				}
				<-s.threadSlots
			})
		default:
		}
		f(int(i) - 1)
	}
	workers.Wait()
}

func (s *radixSorter) addPart(v *Vector, descendingMask uint64) {
	switch {
	case v.Type.Kind == Decimal || v.Type.Kind.Nested():
		v = encodeKeys(v)
	case v.Codes != nil && len(v.Offsets) <= v.Len/2:
		v = rankDictionary(v)
	}
	s.parts = append(s.parts, sortPart{v, descendingMask})
	if v.Nanos != nil {
		nanos := make([]int64, v.Len)
		for i, n := range v.Nanos {
			nanos[i] = int64(n)
		}
		s.parts = append(s.parts, sortPart{OfInts(Int, nanos...).WithNulls(v.Nulls), descendingMask})
	}
}

// rankDictionary replaces dictionary-encoded text with ints that have the same order.
func rankDictionary(v *Vector) *Vector {
	entries := v.Entries()
	order, rank := SortIndices([]*Vector{entries}, nil, entries.Len, 1), make([]int64, entries.Len)
	for i := 1; i < len(order); i++ {
		rank[order[i]] = rank[order[i-1]] + int64(boolToInt(entries.Str(int(order[i])) != entries.Str(int(order[i-1]))))
	}
	return OfInts(Int, gatherOrFirst(rank, v.Codes)...).WithNulls(v.Nulls)
}

// sortItems sorts items that are equal in all earlier parts, and in the first depth bytes of this part.
func (s *radixSorter) sortItems(items, scratch []sortItem, part, depth int) {
	if len(items) < 2 {
		return
	}
	if part == len(s.parts) {
		for i := 1; s.marksDuplicates && i < len(items); i++ {
			items[i].isDuplicate = true
		}
		return
	}
	p := s.parts[part]
	if depth == 0 && len(p.Nulls) > 0 {
		items, scratch = s.splitNulls(items, scratch, part)
	}
	switch p.Type.Kind {
	case String, Bytes:
		depth = p.loadTextWords(items, depth)
	case Double:
		for i := range items {
			items[i].word = toOrderedBits(p.Doubles[items[i].row]) ^ p.descendingMask
		}
	default:
		for i := range items {
			items[i].word = uint64(p.Ints[items[i].row]) ^ 1<<63 ^ p.descendingMask
		}
	}
	s.radixSort(items, scratch, part, depth)
}

// splitNulls moves the nulls to the front (the back if descending), sorts them by the remaining parts, and
// returns the non-null items.
func (s *radixSorter) splitNulls(items, scratch []sortItem, part int) (nonNull, nonNullScratch []sortItem) {
	p := s.parts[part]
	first, second := items[:0], scratch[:0]
	for _, item := range items {
		if p.IsNull(int(item.row)) == (p.descendingMask == 0) {
			first = append(first, item)
		} else {
			second = append(second, item)
		}
	}
	n := len(first)
	copy(items[n:], second)
	if p.descendingMask == 0 {
		s.sortItems(items[:n], scratch[:n], part+1, 0)
		return items[n:], scratch[n:]
	}
	s.sortItems(items[n:], scratch[n:], part+1, 0)
	return items[:n], scratch[:n]
}

const maxInsertionSortItems = 24

func (s *radixSorter) radixSort(items, scratch []sortItem, part, depth int) {
	if len(items) <= maxInsertionSortItems {
		s.sortSmall(items, scratch, part, depth)
		return
	}
	lo, hi, last, descentCount := items[0].word, items[0].word, items[0].word, 0
	for _, item := range items {
		lo, hi, descentCount, last = min(lo, item.word), max(hi, item.word), descentCount+boolToInt(last > item.word), item.word
	}
	if descentCount == 0 {
		s.sortTies(items, scratch, part, depth)
		return
	}
	const maxBits = 11
	shift := uint(max(bits.Len64(hi-lo)-min(bits.Len(uint(len(items))), maxBits), 0)) & 63
	var table [1 << maxBits]int32
	next := table[:(hi-lo)>>shift+1]
	for _, item := range items {
		next[(item.word-lo)>>shift]++
	}
	var sum int32
	for b, n := range next {
		next[b], sum = sum, sum+n
	}
	for _, item := range items {
		b := (item.word - lo) >> shift
		scratch[next[b]] = item
		next[b]++
	}
	copy(items, scratch)
	if len(items) >= 1<<15 {
		s.sortBucketsParallel(items, scratch, slices.Concat([]int32{0}, next), part, depth)
	} else {
		s.sortBuckets(items, scratch, 0, next, part, depth)
	}
}

// sortBuckets sorts consecutive buckets; the first starts at from, and bucket i ends at ends[i]. A run of
// small buckets is almost sorted, so it takes a single insertion sort.
func (s *radixSorter) sortBuckets(items, scratch []sortItem, from int32, ends []int32, part, depth int) {
	smallRunStart := from
	for _, to := range ends {
		if to-from > maxInsertionSortItems {
			s.sortSmall(items[smallRunStart:from], scratch[smallRunStart:from], part, depth)
			s.radixSort(items[from:to], scratch[from:to], part, depth)
			smallRunStart = to
		}
		from = to
	}
	s.sortSmall(items[smallRunStart:from], scratch[smallRunStart:from], part, depth)
}

func (s *radixSorter) sortBucketsParallel(items, scratch []sortItem, bounds []int32, part, depth int) {
	ranges := Ranges(bounds, 1<<12)
	s.runParallel(len(ranges), func(i int) { s.sortBuckets(items, scratch, ranges[i][0], ranges[i][1:], part, depth) })
}

func (s *radixSorter) sortSmall(items, scratch []sortItem, part, depth int) {
	insertionSort(items)
	s.sortTies(items, scratch, part, depth)
}

func insertionSort(items []sortItem) {
	for i := 1; i < len(items); i++ {
		item, j := items[i], i
		for ; j > 0 && items[j-1].word > item.word; j-- {
			items[j] = items[j-1]
		}
		items[j] = item
	}
}

// sortTies sorts each run of equal words by the next word or part.
func (s *radixSorter) sortTies(items, scratch []sortItem, part, depth int) {
	p := s.parts[part]
	isText := p.Offsets != nil
	if !isText && part+1 == len(s.parts) && !s.marksDuplicates {
		return
	}
	if half := len(items) / 2; half >= 1<<14 { // divide the runs between threads
		mid := Gallop(half, len(items), func(i int) bool { return items[i].word != items[half].word })
		if mid < len(items) {
			bounds := []int{0, mid, len(items)}
			s.runParallel(2, func(i int) { s.sortTies(items[bounds[i]:bounds[i+1]], scratch[bounds[i]:bounds[i+1]], part, depth) })
			return
		}
	}
	for from, to := 0, 0; from < len(items); from = to {
		word := items[from].word
		for to = from + 1; to < len(items) && items[to].word == word; {
			to++
		}
		switch {
		case to-from == 1:
		case isText && (word^p.descendingMask)&1 != 0:
			s.sortItems(items[from:to], scratch[from:to], part, depth+7)
		default:
			s.sortItems(items[from:to], scratch[from:to], part+1, 0)
		}
	}
}
