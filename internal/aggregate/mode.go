package aggregate

import "edk/internal/column"

// A modeAccumulator counts each distinct pair of a group and a value. Pairs have ids in order of first
// appearance, which breaks ties.
type modeAccumulator struct {
	pairs  *column.GroupTable
	groups []int32        // by pair id
	values *column.Vector // by pair id
	counts []int64        // by pair id
}

func bindMode(args []Arg) (*Function, error) {
	t := args[0].Type
	return &Function{t, func() Accumulator { return &modeAccumulator{pairs: column.NewGroupTable(), values: column.New(t, 0)} }}, nil
}

func (m *modeAccumulator) Add(groups []int32, _ int, args []*column.Vector) {
	for _, id := range m.assignPairIDs(dropNulls(groups, args[0])) {
		m.counts[id]++
	}
}

func (m *modeAccumulator) Merge(other Accumulator, groups []int32, _ int) {
	source := other.(*modeAccumulator)
	for i, id := range m.assignPairIDs(column.Gather(groups, source.groups), source.values) {
		m.counts[id] += source.counts[i]
	}
}

func (m *modeAccumulator) assignPairIDs(groups []int32, v *column.Vector) []int32 {
	groupIDs := make([]int64, len(groups))
	for i, g := range groups {
		groupIDs[i] = int64(g)
	}
	ids, newRows := m.pairs.Add([]*column.Vector{column.OfInts(column.Int, groupIDs...), v}, v.Len)
	for _, row := range newRows {
		m.groups = append(m.groups, groups[row])
		m.values.AppendFrom(v, int(row))
	}
	m.counts = growSlice(m.counts, len(m.groups), 0)
	return ids
}

func (m *modeAccumulator) Result(n int) (*column.Vector, error) {
	best := growSlice[int32](nil, n, -1)
	for id, g := range m.groups {
		if best[g] < 0 || m.counts[id] > m.counts[best[g]] {
			best[g] = int32(id)
		}
	}
	return m.values.Take(best), nil
}

func (m *modeAccumulator) Size() int64 {
	return m.pairs.Size() + sliceBytes(m.groups) + m.values.Size() + sliceBytes(m.counts)
}

// A sortedMode finds each group's longest run of equal values. Its payload is each row's position in the input.
type sortedMode struct {
	modes    *valueSlots
	best     []valueRun // by group
	rowCount int64

	current      valueRun
	currentGroup int32
	currentValue *column.Vector // the current run's first value is at currentRow
	currentRow   int
}

type valueRun struct{ length, firstPosition int64 }

func (s *sortedMode) Count(_ []int32, v *column.Vector) []*column.Vector {
	positions := column.Sequence(s.rowCount, v.Len)
	s.rowCount += int64(v.Len)
	return []*column.Vector{positions}
}

func (s *sortedMode) Add(groups []int32, args []*column.Vector) {
	v := args[0]
	for i, g := range groups {
		if v.IsNull(i) {
			continue
		}
		if s.current.length == 0 || g != s.currentGroup || column.Compare(s.currentValue, s.currentRow, v, i) != 0 {
			s.finishRun()
			s.current, s.currentGroup, s.currentValue, s.currentRow = valueRun{0, args[1].Ints[i]}, g, v, i
		}
		s.current.length++
	}
	s.modes.compact()
}

func (s *sortedMode) finishRun() {
	if s.current.length == 0 {
		return
	}
	best := &s.best[s.currentGroup]
	if s.current.length > best.length || s.current.length == best.length && s.current.firstPosition < best.firstPosition {
		*best = s.current
		s.modes.set(s.currentGroup, s.currentValue, s.currentRow)
	}
}

func (s *sortedMode) Result() *column.Vector {
	s.finishRun()
	return s.modes.toVector(len(s.best))
}
