package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/internal/window"
	"edk/pipeline/logical"
)

// A windowRule updates a window whose calls have a bounded reach from the last rows of each partition, back to the earliest change.
type windowRule struct {
	node  *logical.Node
	reach window.Reach
	tail  *topKBuffer
}

// planWindowRule returns nil if a row of the window can depend on its whole partition.
func (p *Plan) planWindowRule(n *logical.Node, op *logical.Window) rule {
	a := reachAnalysis{op: op, fields: map[int]window.Reach{}, isCumulative: map[int]bool{}, isBounded: true}
	var total window.Reach
	for _, assignment := range op.Assignments {
		a.fields[assignment.Field], a.isCumulative[assignment.Field] = a.measureExpr(assignment.Expr)
		total = uniteReaches(total, a.fields[assignment.Field])
	}
	if !a.isBounded || total.Nanos > 0 && (total.After > 0 || op.Order.Desc[0]) {
		return nil
	}
	order := op.Order
	if !a.readsPeers {
		order = order.AppendKey(n.Inputs[0], false)
	}
	if len(order.By) == 0 || a.summaryTypes != nil && total.After > 0 {
		return nil
	}
	r := &windowRule{n, total, p.planTail(n.Inputs[0], op.PartitionBy, reverseOrder(order), int(min(total.Before+total.After, maxRowCount)))}
	if a.summaryTypes != nil {
		return p.planCumulativeRule(r, a.summaryTypes)
	}
	return r
}

// A reachAnalysis adds up the reaches of nested calls.
type reachAnalysis struct {
	op        *logical.Window
	fields    map[int]window.Reach // those assigned so far
	isBounded bool

	isCumulative map[int]bool  // the assigned fields that read a call with a carry
	summaryTypes []column.Type // of all those calls
	readsPeers   bool          // one of them treats rows with equal sort keys alike
}

func uniteReaches(a, b window.Reach) window.Reach {
	return window.Reach{Before: max(a.Before, b.Before), After: max(a.After, b.After), Nanos: max(a.Nanos, b.Nanos)}
}

func (a *reachAnalysis) measureExpr(e *logical.Expr) (total window.Reach, isCumulative bool) {
	for _, field := range logical.ListFields(e) {
		total, isCumulative = uniteReaches(total, a.fields[field]), isCumulative || a.isCumulative[field]
	}
	for _, call := range e.Calls() {
		var args window.Reach
		for _, arg := range e.Arguments(call) {
			reach, readsCarry := a.measureExpr(arg)
			args, a.isBounded = uniteReaches(args, reach), a.isBounded && !readsCarry
		}
		f, err := a.op.BindCall(call.Name, call.Args)
		switch {
		case err != nil || f.Reach == nil && f.Carry == nil || args.Nanos > 0:
			a.isBounded = false
			return total, false
		case f.Carry != nil:
			a.summaryTypes, a.readsPeers = append(a.summaryTypes, f.Carry.Types...), a.readsPeers || f.ReadsOrder
			total, isCumulative = uniteReaches(total, args), true
			continue
		}
		total = uniteReaches(total, window.Reach{Before: args.Before + f.Reach.Before, After: args.After + f.Reach.After, Nanos: f.Reach.Nanos})
	}
	return total, isCumulative
}

// fetchTails returns the changed partitions, the leading sort keys of each one's earliest
// changed row, and the unchanged rows that follow those or are within reach of them.
func (r *windowRule) fetchTails(u *updater, change column.Change) (groups *groupSet, earliest []*column.Vector, unchanged *column.Batch, err error) {
	groups = newGroupSet(r.tail.groupRows.exprs)
	if earliest, err = r.tail.extendCutoffs(u, groups, nil, change.Before, change.After); err != nil {
		return nil, nil, nil, err
	}
	cutoffs := earliest
	if r.reach.Nanos > 0 {
		earliest, cutoffs = earliest[:1], []*column.Vector{subtractDuration(earliest[0], r.reach.Nanos)}
	}
	unchanged, err = r.tail.fetchUnchanged(u, change, groups, cutoffs)
	return groups, earliest, unchanged, err
}

func (r *windowRule) propagate(u *updater, changes []column.Change) (column.Change, error) {
	change := changes[0]
	_, _, unchanged, err := r.fetchTails(u, change)
	if err == nil {
		change, err = restoreChange(unchanged, change)
	}
	if err == nil {
		change, err = u.executeChange(r.node, change)
	}
	if err != nil {
		return change, err
	}
	// The earliest rows lack the rows before them. Their results are wrong, but equal on both sides.
	return trimChange(r.node, change)
}

// subtractDuration returns dates or timestamps that are more than nanos before times.
func subtractDuration(times *column.Vector, nanos int64) *column.Vector {
	units, earlier := nanos/1000+1, *times
	if times.Type.Kind == column.Date {
		units = units/column.MicrosPerDay + 1
	}
	earlier.Ints = slices.Clone(times.Ints)
	for i := range earlier.Ints {
		earlier.Ints[i] -= units
	}
	return &earlier
}
