package incremental

import (
	"errors"
	"math"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// A selector finds the first rows of each group for one update of a topKBuffer.
type selector struct {
	*topKBuffer

	u       *updater
	change  column.Change
	cutoffs []*column.Vector // for the requested groups

	groups         *groupSet // the requested groups, and then others
	requestedCount int
	groupStates    []groupState
	bounds         []*column.Vector // sort keys, which groupState.bound indexes

	parts        []rankedRows // the candidates
	pendingCount int          // candidates since the last compaction
	keptCount    int
}

type groupState struct {
	bound       int32 // the candidates are all the rows up to this sort key; -1 if they are the whole group
	storedCount int   // rows in the table before the update
	seenCount   int   // rows that a refill has read
	addedCount  int   // changed rows within the bound
}

// rankedRows is rows with their groups' values, group ids and sort keys.
type rankedRows struct {
	*column.Batch

	groupKeys []*column.Vector
	ids       []int32
	order     []*column.Vector
}

func (r rankedRows) take(rows []int32) rankedRows {
	if len(rows) == r.Len && slices.IsSorted(rows) {
		return r
	}
	return rankedRows{Batch: r.Take(rows), ids: column.Gather(r.ids, rows), order: column.TakeAll(r.order, rows)}
}

func newSelector(u *updater, b *topKBuffer, change column.Change, groups *groupSet, cutoffs []*column.Vector) *selector {
	s := &selector{topKBuffer: b, u: u, change: change, cutoffs: cutoffs, groups: groups, requestedCount: groups.len()}
	for _, e := range b.order.By {
		s.bounds = append(s.bounds, column.New(e.Type, 0))
	}
	return s
}

// evaluateRows returns b without group ids. It is safe for concurrent use.
func (s *selector) evaluateRows(b *column.Batch) (r rankedRows, err error) {
	r.Batch = pruneFields(s.layout.node, b)
	if r.groupKeys, err = s.u.exec.EvaluateVectors(s.groupRows.exprs, b); err == nil {
		r.order, err = s.u.exec.EvaluateVectors(s.order.By, b)
	}
	return r, err
}

// assignGroups sets r.ids, and adds the groups that are new.
func (s *selector) assignGroups(r *rankedRows) {
	r.ids = s.groups.add(r.groupKeys, r.Len)
	for len(s.groupStates) < s.groups.len() {
		s.groupStates = append(s.groupStates, groupState{bound: -1})
	}
}

func (s *selector) rankRows(b *column.Batch) (rankedRows, error) {
	r, err := s.evaluateRows(b)
	if err == nil {
		s.assignGroups(&r)
	}
	return r, err
}

// keepWithinBounds returns the rows that are not past their group's bound. It drops those of group -1.
func (s *selector) keepWithinBounds(r rankedRows) rankedRows {
	if len(r.order) == 0 {
		return r.take(selectRows(r.Len, func(row int) bool { return r.ids[row] >= 0 }))
	}
	compareFirst, sign := column.Comparer(r.order[:1], s.bounds[:1]), 1
	if s.order.Desc[0] {
		sign = -1
	}
	return r.take(selectRows(r.Len, func(row int) bool {
		if r.ids[row] < 0 {
			return false
		}
		bound := int(s.groupStates[r.ids[row]].bound)
		if bound < 0 {
			return true
		}
		order := sign * compareFirst(row, bound)
		return order < 0 || order == 0 && column.CompareBy(r.order, row, s.bounds, bound, s.order.Desc) <= 0
	}))
}

// dropChanged returns the rows of r, which are in key order, whose keys are not in changed.
func dropChanged(r rankedRows, changed *column.Batch) (rankedRows, error) {
	if r.Len == 0 || changed.Len == 0 {
		return r, nil
	}
	if len(r.Key) == 0 {
		return r.take(nil), nil
	}
	keys, err := column.Vectors(slices.Concat(changed.Key, r.Key))
	if err != nil {
		return r, err
	}
	matches := column.Merge(keys[:len(r.Key)], keys[len(r.Key):])
	return r.take(selectRows(r.Len, func(row int) bool { return matches[row] < 0 })), nil
}

// sortCandidates concatenates the candidates. Group g is members[starts[g]:starts[g+1]], in order.
func (s *selector) sortCandidates() (all rankedRows, members, starts []int32) {
	batches := []*column.Batch{pruneFields(s.layout.node, column.Empty(s.layout.node.Schema))}
	order := make([][]*column.Vector, len(s.order.By))
	for _, part := range s.parts {
		batches, all.ids = append(batches, part.Batch), append(all.ids, part.ids...)
		for i, v := range part.order {
			order[i] = append(order[i], v)
		}
	}
	for i, e := range s.order.By {
		all.order = append(all.order, column.Concat(e.Type, order[i]...))
	}
	all.Batch = column.ChainBatches(batches...)
	members, starts = column.SortWithinGroups(s.u.job, all.ids, s.groups.len(), all.order, s.order.Desc)
	return all, members, starts
}

// countRequired returns how many rows a group needs, given its candidates in order.
func (s *selector) countRequired(all rankedRows, group int, members []int32) int {
	if s.cutoffs == nil || group >= s.requestedCount {
		return s.rowCount
	}
	return s.rowCount + column.Gallop(0, len(members), func(i int) bool {
		return column.CompareBy(s.cutoffs, group, all.order, int(members[i]), s.order.Desc) < 0
	})
}

// countSpare returns the spare rows for a group of rowCount rows. It balances the cost of
// reading them in each update against that of a refill when they run out.
func (s *selector) countSpare(rowCount int) int {
	spare := int(math.Sqrt(float64(rowCount))) / 4
	if s.isTail {
		return max(spare, min(minTailRows, s.u.job.ChunkRows))
	}
	return spare
}

// compact keeps the first getLimit candidates of each group, and their peers. It leaves them in one part, by group and in order.
func (s *selector) compact(getLimit func(all rankedRows, group int, members []int32) int) error {
	all, members, starts := s.sortCandidates()
	kept, boundRows := make([]int32, 0, len(members)), []int32(nil)
	for group := range s.groupStates {
		own, state := members[starts[group]:starts[group+1]], &s.groupStates[group]
		count := min(getLimit(all, group, own), len(own))
		for count < len(own) && column.CompareRows(all.order, int(own[count-1]), all.order, int(own[count])) == 0 {
			count++
		}
		if kept = append(kept, own[:count]...); count < len(own) {
			state.bound = int32(s.bounds[0].Len) + own[count-1]
		}
		if state.bound >= 0 {
			boundRows = append(boundRows, state.bound)
			state.bound = int32(len(boundRows) - 1)
		}
	}
	for i, v := range s.bounds {
		s.bounds[i] = column.Concat(v.Type, v, all.order[i]).Take(boundRows)
	}
	all = all.take(kept)
	var err error
	all.Batch, _, err = all.Load()
	s.parts, s.pendingCount, s.keptCount = []rankedRows{all}, 0, all.Len
	return err
}

// consume adds the unchanged rows of stream as candidates. isRefilled, if not nil, limits them to some known groups.
func (s *selector) consume(stream column.BatchStream, isRefilled []bool) error {
	reservation := s.u.job.Pool.NewReservation()
	defer reservation.Release()
	compact := func() error {
		err := s.compact(func(all rankedRows, group int, members []int32) int {
			if isRefilled != nil && !isRefilled[group] {
				return len(members)
			}
			return s.countRequired(all, group, members) + s.countSpare(s.groupStates[group].seenCount)
		})
		if err == nil && s.keptCount > s.u.maxFetchRows {
			return s.u.errTooManyRows
		}
		reservation.Resize(s.parts[0].RetainedBytes(map[*column.Column]bool{}))
		return err
	}
	err := parallel.Each(s.u.job, parallel.Map(stream, s.evaluateRows), func(r rankedRows) (err error) {
		if isRefilled == nil {
			s.assignGroups(&r)
		} else {
			r.ids = s.groups.table.Find(r.groupKeys, r.Len)
		}
		for row, group := range r.ids {
			if group < 0 || isRefilled != nil && !isRefilled[group] {
				r.ids[row] = -1
			} else {
				s.groupStates[group].seenCount++
			}
		}
		if r, err = dropChanged(s.keepWithinBounds(r), s.change.After); err != nil || r.Len == 0 {
			return err
		}
		var size int64
		if r.Batch, size, err = r.Load(); err != nil {
			return err
		}
		const sortOverhead = 64
		if !reservation.TryGrow(2*size + sortOverhead*int64(r.Len)) {
			return errOverBudget
		}
		if s.parts, s.pendingCount = append(s.parts, r), s.pendingCount+r.Len; s.pendingCount > max(s.keptCount, 8*s.u.job.ChunkRows) {
			return compact()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return compact()
}

// scanInput returns all the node's rows. Appended rows tend to be last, so a tail reads the batches in reverse.
func (s *selector) scanInput() column.BatchStream {
	n := s.layout.node
	stream := s.u.scanNode(n)
	if !s.isTail || findScan(n) == nil {
		return stream
	}
	return func(yield func(column.Task) bool) {
		tasks := slices.Collect(stream)
		for i, task := range slices.Backward(tasks) {
			if tasks[i] = nil; !yield(task) {
				return
			}
		}
	}
}

// buildTable stores the buffer of every group, and returns the unchanged rows of the requested ones.
func (s *selector) buildTable() (*column.Batch, error) {
	s.groups = newGroupSetOf(s.groups.keys, s.groups.len())
	added, err := s.rankRows(s.change.After)
	if err == nil {
		err = s.consume(s.scanInput(), nil)
	}
	if err != nil {
		return nil, err
	}
	unchanged, stored, err := s.finish(added)
	if err != nil {
		return nil, err
	}
	return unchanged, s.u.putState(s.state, column.Rechunk(s.u.job, column.NewStream(stored)), true)
}

// updateTable applies the change to the stored buffer, and returns the unchanged rows of the requested groups.
func (s *selector) updateTable() (*column.Batch, error) {
	s.groups = newGroupSetOf(s.groups.keys, s.groups.len())
	if err := s.u.addGroups(s.groups, s.groupRows.exprs, s.change.Before); err != nil {
		return nil, err
	}
	added, err := s.rankRows(s.change.After)
	if err != nil {
		return nil, err
	}
	before, err := s.u.seekState(s.state, s.groups)
	if err == nil {
		err = s.loadStored(before)
	}
	if err == nil {
		err = s.refillGroups()
	}
	if err != nil {
		return nil, err
	}
	unchanged, after, err := s.finish(added)
	if err != nil {
		return nil, err
	}
	change, err := column.Change{Before: before, After: after}.Trim()
	if err != nil {
		return nil, err
	}
	return unchanged, s.u.patchState(s.state, change)
}

// loadStored makes the unchanged rows of stored the candidates, and sets the bounds.
func (s *selector) loadStored(stored *column.Batch) error {
	marks, err := stored.Fields[len(stored.Fields)-1].Vector()
	if err != nil {
		return err
	}
	r, err := s.rankRows(s.layout.decodeRows(stored))
	if err != nil {
		return err
	}
	s.bounds = slices.Clone(r.order)
	for row, group := range r.ids {
		if s.groupStates[group].storedCount++; marks.True(row) {
			s.groupStates[group].bound = int32(row)
		}
	}
	if s.change.Before.Len > 0 {
		key, err := column.Vectors(r.Key)
		if err != nil {
			return err
		}
		if r, err = dropChanged(r.take(column.SortIndices(key, nil, r.Len, 1)), s.change.Before); err != nil {
			return err
		}
	}
	s.parts = []rankedRows{r}
	return nil
}

// refillGroups reads the groups that have too few candidates from the node.
func (s *selector) refillGroups() error {
	all, members, starts := s.sortCandidates()
	isRefilled := make([]bool, s.groups.len())
	refilled := selectRows(len(isRefilled), func(group int) bool {
		own, state := members[starts[group]:starts[group+1]], &s.groupStates[group]
		if isRefilled[group] = state.bound >= 0 && len(own) < s.countRequired(all, group, own); isRefilled[group] {
			state.bound = -1
		}
		return isRefilled[group]
	})
	if len(refilled) == 0 {
		return nil
	}
	s.parts = []rankedRows{all.take(selectRows(all.Len, func(row int) bool { return !isRefilled[all.ids[row]] }))}
	// Spare rows make a refill rare in a large group, so that it does not repay an index.
	hasSmallGroups := s.u.states[s.state].Len()*smallGroupRows > s.u.countScannedRows(s.layout.node)
	if len(s.groupRows.exprs) > 0 && (hasSmallGroups || s.u.isReady(s.groupRows)) {
		rows, err := s.u.fetchRows(s.groupRows, newGroupSetOf(column.TakeAll(s.groups.keys, refilled), len(refilled)))
		if err == nil {
			return s.consume(column.NewStream(rows), isRefilled)
		}
		if !errors.Is(err, s.u.errTooManyRows) {
			return err
		}
	}
	return s.consume(s.scanInput(), isRefilled)
}

// finish returns the candidates of the requested groups, and the table's rows for all groups once added is among them.
func (s *selector) finish(added rankedRows) (unchanged, stored *column.Batch, err error) {
	all := s.parts[0]
	if unchanged, err = s.u.sortByKey(all.Take(selectRows(all.Len, func(row int) bool { return int(all.ids[row]) < s.requestedCount }))); err != nil {
		return nil, nil, err
	}
	if err := s.u.reserveRows(unchanged); err != nil {
		return nil, nil, err
	}
	added = s.keepWithinBounds(added)
	for _, group := range added.ids {
		s.groupStates[group].addedCount++
	}
	s.parts = append(s.parts, added)
	if err := s.compact(s.countStored); err != nil {
		return nil, nil, err
	}
	all = s.parts[0]
	marks := make([]int64, all.Len)
	for row, group := range all.ids {
		if s.groupStates[group].bound >= 0 && (row+1 == all.Len || all.ids[row+1] != group) {
			marks[row] = 1
		}
	}
	if stored, err = s.u.encodeRows(s.layout, all.Batch); err != nil {
		return nil, nil, err
	}
	stored.Fields = append(stored.Fields, column.OfInts(column.Bool, marks...).Column())
	stored, err = s.u.sortByKey(stored)
	return unchanged, stored, err
}

// countStored returns how many rows of a group to store. A tail keeps several appends, and shrinks if they get smaller.
func (s *selector) countStored(all rankedRows, group int, members []int32) int {
	state := s.groupStates[group]
	count := max(s.rowCount+s.countSpare(state.seenCount), state.storedCount)
	if !s.isTail || state.addedCount == 0 {
		return count
	}
	count = max(s.rowCount+s.countSpare(state.seenCount), state.storedCount*3/4+state.addedCount)
	if s.change.Before.Len == 0 { // the next append is likely to need as many
		count = max(count, s.countRequired(all, group, members))
	}
	return count
}
