package spill

import (
	"slices"
	"sort"

	"edk/internal/column"
)

// A keyRef is a sort key: one row of some vectors.
type keyRef struct {
	vectors *[]*column.Vector
	row     int
}

func (s externalSorter) compareKeys(a, b keyRef) int {
	return column.CompareBy(*a.vectors, a.row, *b.vectors, b.row, s.desc)
}

// A keyBound lies just before a key, or just after it. The zero keyBound is unbounded.
type keyBound struct {
	keyRef

	after bool
}

// A keyRange is the rows between two bounds.
type keyRange struct {
	from, to keyBound
	size     int64
}

// hasOneKey reports whether all rows in the range have the same key. Only such
// a range can be much larger than the block size.
func (r keyRange) hasOneKey() bool { return r.from.vectors != nil && !r.from.after }

// splitKeys divides the keys into ranges for which the runs hold about blockSize bytes.
func (s externalSorter) splitKeys(runs []sortedRun, blockSize int64) (ranges []keyRange) {
	var pages []*sortedPage
	for _, run := range runs {
		for i := range run.pages {
			pages = append(pages, &run.pages[i])
		}
	}
	compare := func(a, b *sortedPage) int { return s.compareKeys(a.last, b.last) }
	slices.SortFunc(pages, compare)
	var current keyRange
	endRange := func(bound keyBound) {
		current.to = bound
		ranges = append(ranges, current)
		current = keyRange{from: bound}
	}
	for i := 0; i < len(pages); {
		var size int64
		first := pages[i]
		for ; i < len(pages) && compare(first, pages[i]) == 0; i++ {
			size += pages[i].size
		}
		skewed := size > blockSize/4
		if skewed {
			endRange(keyBound{keyRef: first.last})
		}
		current.size += size
		if skewed || current.size > blockSize*3/4 {
			endRange(keyBound{keyRef: first.last, after: true})
		}
	}
	return append(ranges, current)
}

// readRange returns the rows in a key range, run by run.
func (s externalSorter) readRange(runs []sortedRun, keys keyRange) column.BatchStream {
	readPage := func(p sortedPage) (*column.Batch, error) {
		b, err := s.file.readPage(p.page)
		if err != nil {
			return nil, err
		}
		key, _ := column.Vectors(b.Key[:s.keyParts]) // decoded, so it cannot fail
		return b.Slice(s.searchRange(keys, b.Len, func(i int) keyRef { return keyRef{&key, i} })), nil
	}
	return func(yield func(column.Task) bool) {
		for _, run := range runs {
			from, _ := s.searchRange(keys, len(run.pages), func(i int) keyRef { return run.pages[i].last })
			_, to := s.searchRange(keys, len(run.pages), func(i int) keyRef { return run.pages[i].first })
			for _, p := range run.pages[from:max(from, to)] {
				if !yield(func() (*column.Batch, error) { return readPage(p) }) {
					return
				}
			}
		}
	}
}

// searchRange returns which of count sorted keys lie in the range.
func (s externalSorter) searchRange(keys keyRange, count int, keyAt func(int) keyRef) (from, to int) {
	search := func(bound keyBound, unbounded int) int {
		if bound.vectors == nil {
			return unbounded
		}
		return sort.Search(count, func(i int) bool {
			order := s.compareKeys(keyAt(i), bound.keyRef)
			return order > 0 || order == 0 && !bound.after
		})
	}
	return search(keys.from, 0), search(keys.to, count)
}
