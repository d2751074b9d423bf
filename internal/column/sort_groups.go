package column

import (
	"slices"

	"edk/internal/parallel"
)

// SortWithinGroups returns the rows ordered by their group in ids, and stably within each group by the vectors
// in by. Group g is rows[starts[g]:starts[g+1]].
func SortWithinGroups(job *parallel.Job, ids []int32, groupCount int, by []*Vector, desc []bool) (rows, starts []int32) {
	rows, starts = sortByGroup(ids, groupCount, job.Threads)
	if len(by) == 0 {
		return rows, starts
	}
	if sorted, _ := Sorted(by, len(ids)); sorted && !slices.Contains(desc, true) {
		return rows, starts
	}
	s := newRadixSorter(by, desc, job.Threads)
	ranges := Ranges(starts, 1<<16)
	s.runParallel(len(ranges), func(i int) {
		var items, scratch []sortItem
		for g, to := range ranges[i][1:] {
			if group := rows[ranges[i][g]:to]; len(group) > 1 {
				items, scratch = s.sortRows(group, items, scratch)
			}
		}
	})
	return rows, starts
}

// sortByGroup is a counting sort. It runs in parallel if there are few enough groups for each thread to have
// its own histogram.
func sortByGroup(ids []int32, groupCount, threads int) (rows, starts []int32) {
	s := newRadixSorter(nil, nil, threads)
	next := make([][]int32, max(min(threads, len(ids)/max(4*groupCount, 1<<15)), 1))
	bounds := func(i int) (from, to int) { return i * len(ids) / len(next), (i + 1) * len(ids) / len(next) }
	s.runParallel(len(next), func(i int) {
		from, to := bounds(i)
		next[i] = make([]int32, groupCount)
		for _, id := range ids[from:to] {
			next[i][id]++
		}
	})
	rows, starts = make([]int32, len(ids)), make([]int32, groupCount+1)
	for g := range groupCount {
		position := starts[g]
		for _, threadOffsets := range next {
			threadOffsets[g], position = position, position+threadOffsets[g]
		}
		starts[g+1] = position
	}
	s.runParallel(len(next), func(i int) {
		from, to := bounds(i)
		threadOffsets := next[i]
		for row, id := range ids[from:to] {
			rows[threadOffsets[id]] = int32(from + row)
			threadOffsets[id]++
		}
	})
	return rows, starts
}

// Ranges splits starts, which holds group start offsets followed by the end offset, into slices of the same
// form. Each but the last covers at least size rows.
func Ranges(starts []int32, size int) (ranges [][]int32) {
	for len(starts) > 1 {
		n := Gallop(1, len(starts)-1, func(i int) bool { return int(starts[i]-starts[0]) >= size })
		ranges, starts = append(ranges, starts[:n+1]), starts[n:]
	}
	return ranges
}
