package exec

import (
	"errors"
	"slices"
	"strconv"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/pipeline/logical"
)

// An AggregateState reads and updates the stored state of a Stateful aggregate, which is part of the storage
// format. It has a row for each group, or one with the key 0. The fields are each call's saved accumulator if
// that is retractable, and otherwise its result.
type AggregateState struct {
	Schema column.Schema

	aggregate *hashAggregate
}

// NewAggregateState describes the state of the Stateful aggregate n.
func NewAggregateState(n *logical.Node) (*AggregateState, error) {
	a, err := newHashAggregate(n, n.Op.(*logical.Aggregate))
	if err != nil {
		return nil, err
	}
	s := &AggregateState{aggregate: a}
	for _, part := range n.Schema.Key {
		s.Schema.Key = append(s.Schema.Key, column.Field{Type: part.Type})
	}
	if s.Schema.Plain() {
		s.Schema.Key = []column.Field{{Type: column.Int.Type()}}
	}
	for _, call := range a.calls {
		for _, t := range call.listStateTypes() {
			s.Schema.Fields = append(s.Schema.Fields, column.Field{Name: strconv.Itoa(len(s.Schema.Fields)), Type: t})
		}
	}
	return s, nil
}

func (call aggregateCall) listStateTypes() []column.Type {
	if types := call.State(); types != nil {
		return types
	}
	return []column.Type{call.Type}
}

// ToStateKey returns the key under which groups are stored. The one group of no keys has the key 0.
func ToStateKey(keys []*column.Vector) []*column.Vector {
	if len(keys) == 0 {
		return []*column.Vector{column.OfInts(column.Int, 0)}
	}
	return keys
}

// saveState returns a row of state for each group, by id, given the groups' call results.
func (t *aggregateTable) saveState(keys []*column.Vector, results *column.Batch) *column.Batch {
	b := &column.Batch{Len: results.Len, Key: column.Columns(ToStateKey(keys)...)}
	for call, accumulator := range t.accumulators {
		if retractable, ok := accumulator.(aggregate.Retractable); ok {
			b.Fields = append(b.Fields, column.Columns(retractable.Save(b.Len)...)...)
		} else {
			b.Fields = append(b.Fields, results.Fields[call])
		}
	}
	return b
}

// Compute passes the state for input to use. It does not call use if the state exceeds the memory budget.
func (s *AggregateState) Compute(c *Context, input column.BatchStream, use func(column.BatchStream) error) (err error) {
	own := *c
	own.savesAnyState = true
	own.saveState = func(_ *logical.Node, state column.BatchStream) { err = use(state) }
	budget := aggregateBudget{reservation: c.job.Pool.NewReservation()}
	defer budget.reservation.Release()
	if _, failure := s.aggregate.aggregateInputs(&own, []column.BatchStream{input}, budget); failure != nil && !errors.Is(failure, errOverBudget) {
		return failure
	}
	return err
}

// Decode returns the aggregate's output rows for rows of state.
func (s *AggregateState) Decode(c *Context, state *column.Batch) (*column.Batch, error) {
	a := s.aggregate
	if state.Len == 0 {
		return column.Empty(a.node.Schema), nil
	}
	fields, err := column.Vectors(state.Fields)
	if err != nil {
		return nil, err
	}
	results, ids := &column.Batch{Len: state.Len, Key: state.Key[:len(a.GroupBy)]}, column.RowRange(0, state.Len)
	for _, call := range a.calls {
		result, width := fields[0], len(call.listStateTypes())
		if accumulator, ok := call.New().(aggregate.Retractable); ok {
			accumulator.Restore(ids, state.Len, fields[:width])
			if result, err = accumulator.Result(state.Len); err != nil {
				return nil, c.wrapRowError(call.output, results, err)
			}
		}
		results.Fields, fields = append(results.Fields, result.Column()), fields[width:]
	}
	return a.projectResults(c, results)
}

// A CandidateFunc returns current input rows of the listed groups, in key order, that include
// each group's first in the logical.Selection order of the call with the given index.
type CandidateFunc func(call int, groups []*column.Vector, groupCount int) (*column.Batch, error)

// A stateUpdate is the groups that a change affects, by id, and their stored state.
type stateUpdate struct {
	*hashAggregate

	c        *Context
	groups   *column.GroupTable
	keys     []*column.Vector
	inputs   [2]aggregateInput // the removed rows and the added ones
	savedIDs []int32
}

// Update returns how saved changes when the aggregate's input does. It calls
// getCandidates once for each call that is not retractable, possibly with no groups.
func (s *AggregateState) Update(c *Context, saved column.Table, change column.Change, getCandidates CandidateFunc) (result column.Change, err error) {
	u, t := stateUpdate{hashAggregate: s.aggregate, c: c}, s.aggregate.newTable()
	for i, b := range []*column.Batch{change.Before, change.After} {
		if u.inputs[i], err = u.evaluateInput(c, b, u.calls); err != nil {
			return result, err
		}
		u.inputs[i].groupIDs = t.assignGroupIDs(u.inputs[i].groupKeys, b.Len)
	}
	u.groups, u.keys = t.groups, t.concatKeys()
	groupCount := u.groups.Len()
	order := column.SortIndices(u.keys, nil, groupCount, c.job.Threads)
	if result.Before, err = saved.Seek(c.job, ToStateKey(column.TakeAll(u.keys, order))); err != nil {
		return result, err
	}
	values, err := column.Vectors(result.Before.All())
	if err != nil {
		return result, err
	}
	u.savedIDs = u.groups.Find(values[:len(u.GroupBy)], result.Before.Len)

	savedFields, fields := make([][]*column.Vector, len(u.calls)), make([][]*column.Vector, len(u.calls))
	var counts *column.Vector
	values = values[len(result.Before.Key):]
	for i, call := range u.calls {
		width := len(call.listStateTypes())
		savedFields[i], values = values[:width], values[width:]
		if accumulator, ok := t.accumulators[i].(aggregate.Retractable); ok {
			accumulator.Restore(u.savedIDs, groupCount, savedFields[i])
			accumulator.Remove(u.inputs[0].getGroupIDs(call), groupCount, u.inputs[0].args[i])
			accumulator.Add(u.inputs[1].getGroupIDs(call), groupCount, u.inputs[1].args[i])
			if fields[i] = accumulator.Save(groupCount); call.countsRows() {
				counts, _ = accumulator.Result(groupCount) // a count cannot overflow
			}
		}
	}
	for i := range u.calls {
		if fields[i] == nil {
			selected, err := u.updateSelection(i, savedFields[i][0], counts.Ints, getCandidates)
			if err != nil {
				return result, err
			}
			fields[i] = []*column.Vector{selected}
		}
	}
	after := &column.Batch{Len: groupCount, Key: column.Columns(ToStateKey(u.keys)...), Fields: column.Columns(slices.Concat(fields...)...)}
	result.After = after.Take(slices.DeleteFunc(order, func(group int32) bool { return counts.Ints[group] == 0 && len(u.GroupBy) > 0 }))
	return result.Trim()
}

// updateSelection returns each group's new result for a call that selects one row's value.
func (u stateUpdate) updateSelection(index int, saved *column.Vector, counts []int64, getCandidates CandidateFunc) (*column.Vector, error) {
	call, groupCount := u.calls[index], u.groups.Len()
	known, isKnown := column.Nulls(call.Type, groupCount), make([]bool, groupCount)
	if logical.IsExtremum(call.name) {
		accumulator := call.New()
		accumulator.Add(u.savedIDs, groupCount, []*column.Vector{saved})
		accumulator.Add(u.inputs[1].groupIDs, groupCount, u.inputs[1].args[index])
		known, _ = accumulator.Result(groupCount) // a selected value cannot overflow
		isKnown = u.verifyExtrema(index, known)
	}
	unknown := buildSelection(groupCount, func(group int) bool { return !isKnown[group] && counts[group] > 0 })
	candidates, err := getCandidates(index, column.TakeAll(u.keys, unknown), len(unknown))
	if err != nil {
		return nil, err
	}
	input, err := u.evaluateInput(u.c, candidates, u.calls[index:index+1])
	if err != nil {
		return nil, err
	}
	ids := make([]int32, candidates.Len)
	if !u.singleGroup {
		ids = u.groups.Find(input.groupKeys, candidates.Len)
	}
	accumulator := call.New()
	accumulator.Add(ids, groupCount, input.args[0])
	selected, _ := accumulator.Result(groupCount)
	rows := column.RowRange(0, groupCount)
	for group := range rows {
		if !isKnown[group] {
			rows[group] += int32(groupCount)
		}
	}
	return column.Concat(call.Type, known, selected).Take(rows), nil
}

// verifyExtrema reports, for each group, whether a remaining row has its entry
// in extrema, which is the extremum of the saved value and the added rows.
func (u stateUpdate) verifyExtrema(index int, extrema *column.Vector) []bool {
	isValid := slices.Repeat([]bool{true}, extrema.Len)
	for side, input := range u.inputs {
		values := input.args[index][0]
		compare := column.Comparer([]*column.Vector{values}, []*column.Vector{extrema})
		for row, group := range input.groupIDs {
			if !values.IsNull(row) && compare(row, int(group)) == 0 {
				// The sign of a zero is that of the first row that has one, which only the candidates show.
				mayBeZero := values.Type.Kind.Nested() || values.Type.Kind == column.Double && values.Doubles[row] == 0
				isValid[group] = side == 1 && !mayBeZero
			}
		}
	}
	return isValid
}
