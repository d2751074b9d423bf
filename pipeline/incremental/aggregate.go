package incremental

import (
	"edk/internal/column"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// A statefulAggregate retracts rows from stored accumulators. Without those it
// recomputes the affected groups if their rows are indexed, and otherwise stores them first.
type statefulAggregate struct {
	*exec.AggregateState

	node      *logical.Node
	state     *stateDefinition
	groupRule groupRule
	buffers   map[int]*topKBuffer // for each call that selects a row
}

func (p *Plan) planAggregate(n *logical.Node, op *logical.Aggregate) (*statefulAggregate, error) {
	state, err := exec.NewAggregateState(n)
	if err != nil {
		return nil, err
	}
	a := &statefulAggregate{AggregateState: state, node: n, groupRule: p.planGroupRule(n), buffers: map[int]*topKBuffer{}}
	if p.savedAggregates[op.StateName] != nil {
		a.state = &stateDefinition{source: n.Inputs[0], schema: state.Schema, getName: func() string { return op.StateName }}
		p.states = append(p.states, a.state)
	} else {
		a.state = p.defineState("accumulators", n.Inputs[0], state.Schema, op)
	}
	selections, _ := op.ListSelections(n)
	for _, selection := range selections {
		a.buffers[selection.Call] = p.planBuffer(n.Inputs[0], op.GroupBy, selection.Order, 1)
	}
	p.aggregates[n] = a
	return a, nil
}

// buildState stores the accumulators for rows, unless they exceed the memory budget.
func (a *statefulAggregate) buildState(u *updater, rows column.BatchStream, isCurrent bool) error {
	return a.Compute(u.exec, rows, func(state column.BatchStream) error { return u.putState(a.state, state, isCurrent) })
}

func (a *statefulAggregate) propagate(u *updater, changes []column.Change) (result column.Change, err error) {
	change, state, input := changes[0], u.states[a.state], a.groupRule.inputs[0]
	if state.Table == nil && (len(input.exprs) == 0 || !u.isReady(input) || u.isSmall(input.node)) {
		if err := a.buildState(u, u.revertStream(u.scanNode(input.node), change), false); err != nil {
			return result, err
		}
	}
	if state.Table == nil {
		return a.groupRule.propagate(u, changes)
	}
	stored, err := a.Update(u.exec, state.Table, change, func(call int, keys []*column.Vector, groupCount int) (*column.Batch, error) {
		groups := newGroupSetOf(keys, groupCount)
		rows, err := a.buffers[call].updateRows(u, change, groups, nil)
		return rows.After, err
	})
	if err == nil {
		err = u.patchState(a.state, stored)
	}
	if err == nil {
		result.Before, err = a.Decode(u.exec, stored.Before)
	}
	if err == nil {
		result.After, err = a.Decode(u.exec, stored.After)
	}
	return result, err
}

// A statePath looks up an aggregate's rows in its accumulators, if those are stored.
type statePath struct {
	aggregate *statefulAggregate
	parts     []int      // the lookup's expressions that are a prefix of the group key
	pushDown  accessPath // nil if there is none
	index     accessPath // for expressions that are no such prefix
}

func (p *Plan) planStateLookup(l *lookup, a *statefulAggregate) {
	path := &statePath{aggregate: a, parts: findKeyPrefix(l.exprs), pushDown: l.path}
	if path.parts != nil {
		l.cost = min(l.cost, costPrefixSeek)
	} else if l.cost == costIndex {
		path.pushDown = nil
	}
	l.path, path.index = path, p.planIndex(l.node, l.exprs)
}

func (s *statePath) canSeek(l *lookup) bool { return s.parts != nil || len(l.exprs) == 0 }

func (s *statePath) isReady(u *updater, l *lookup) bool {
	return u.hasState(l.node) && s.canSeek(l) || s.pushDown != nil && s.pushDown.isReady(u, l) || s.index.isReady(u, l)
}

func (s *statePath) fetchRows(u *updater, l *lookup, groups *groupSet) (*column.Batch, error) {
	a := s.aggregate
	if (!u.hasState(l.node) || !s.canSeek(l)) && s.pushDown != nil && s.pushDown.isReady(u, l) {
		return s.pushDown.fetchRows(u, l, groups)
	}
	if !u.hasState(l.node) && !s.index.isReady(u, l) {
		if err := a.buildState(u, u.scanNode(l.node.Inputs[0]), true); err != nil {
			return nil, err
		}
	}
	if !u.hasState(l.node) || !s.canSeek(l) {
		return s.index.fetchRows(u, l, groups)
	}
	stored, err := u.seekState(a.state, groups.project(s.parts))
	if err != nil {
		return nil, err
	}
	rows, err := a.Decode(u.exec, stored)
	if err == nil {
		err = u.reserveRows(rows)
	}
	if err != nil {
		return nil, err
	}
	return u.keepExactRows(l, s.parts, groups, rows)
}
