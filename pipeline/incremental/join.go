package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A probeRule updates a node whose output rows each depend on one primary row and its group of secondary rows.
type probeRule struct {
	node   *logical.Node
	inputs []*lookup
	// isPairwise says that a changed secondary row can be joined without the others of its group.
	isPairwise bool
}

func (p *Plan) planProbeRule(n *logical.Node) probeRule {
	r := probeRule{node: n, inputs: p.planGroupRule(n).inputs}
	if op, ok := n.Op.(*logical.Join); ok {
		r.isPairwise = op.IsToOne(n) || op.Kind == logical.InnerJoin && op.Many
	}
	return r
}

// fetchMatches fetches the rows of one input of the join n, through l, that can match rows of the other.
func (u *updater) fetchMatches(n *logical.Node, l *lookup, input int, others ...*column.Batch) (*column.Batch, error) {
	groups, err := u.collectGroups(n.Dependency().Groups[1-input], others...)
	if err != nil {
		return nil, err
	}
	if op, ok := n.Op.(*logical.Join); ok && len(groups.keys) == len(op.Keys[0]) {
		groups = groups.dropNulls(op.CountNullSafeKeys())
	}
	return u.fetchRows(l, groups)
}

func (r probeRule) propagate(u *updater, changes []column.Change) (result column.Change, err error) {
	primary, secondary := changes[logical.Primary], changes[logical.Secondary]
	affected, err := u.fetchMatches(r.node, r.inputs[logical.Primary], logical.Primary, secondary.Before, secondary.After)
	if err == nil {
		affected, err = subtractRows(affected, primary.After)
	}
	if err != nil {
		return result, err
	}
	probes := []*column.Batch{primary.Before, primary.After}
	if !r.isPairwise {
		probes = append(probes, affected)
		if primary, err = restoreChange(affected, primary); err != nil {
			return result, err
		}
	}
	var matches column.Change
	if matches.After, err = u.fetchMatches(r.node, r.inputs[logical.Secondary], logical.Secondary, probes...); err != nil {
		return result, err
	}
	if matches.Before = matches.After; primary.Before.Len > 0 {
		if matches.Before, err = secondary.Reverse().Apply(matches.After); err != nil {
			return result, err
		}
	}
	if result, err = u.executeChange(r.node, primary, matches); err != nil || !r.isPairwise {
		return result, err
	}
	pairs, err := u.executeChange(r.node, column.Change{Before: affected, After: affected}, secondary)
	if err == nil {
		result.Before, err = mergeRows(result.Before, pairs.Before)
	}
	if err == nil {
		result.After, err = mergeRows(result.After, pairs.After)
	}
	return result, err
}

// An asOfRule updates an as-of join from the latest rows of each group, back to the earliest changed time.
type asOfRule struct {
	*logical.AsOfJoin

	node  *logical.Node
	tails [2]*topKBuffer
}

func (p *Plan) planAsOfRule(n *logical.Node, op *logical.AsOfJoin) asOfRule {
	r := asOfRule{AsOfJoin: op, node: n}
	for input := range r.tails {
		r.tails[input] = p.planTail(n.Inputs[input], op.Keys[input], logical.Ordering{By: op.Times[input : input+1], Desc: []bool{true}}, 1)
	}
	return r
}

func (r asOfRule) propagate(u *updater, changes []column.Change) (result column.Change, err error) {
	primary, secondary := changes[logical.Primary], changes[logical.Secondary]
	// The groups with a changed secondary row come first, so that they have the same ids in both sets.
	groups := newGroupSet(r.Keys[logical.Secondary])
	changed, err := r.tails[logical.Secondary].extendCutoffs(u, groups, nil, secondary.Before, secondary.After)
	if err != nil {
		return result, err
	}
	changedGroups := newGroupSetOf(groups.keys, groups.len())
	earliest, err := r.tails[logical.Primary].extendCutoffs(u, groups, changed, primary.Before, primary.After)
	if err != nil {
		return result, err
	}
	if secondary, err = r.tails[logical.Secondary].updateRows(u, secondary, groups, earliest); err != nil {
		return result, err
	}
	if r.Direction != "backward" {
		if changed, err = r.findPrecedingTimes(u, changedGroups, changed, secondary.After); err != nil {
			return result, err
		}
	}
	latest, err := r.tails[logical.Primary].fetchUnchanged(u, primary, changedGroups, changed)
	if err != nil {
		return result, err
	}
	ids, times, err := r.evaluateTimes(u, logical.Primary, changedGroups, latest)
	if err != nil {
		return result, err
	}
	affected := latest.Take(selectRows(latest.Len, func(row int) bool { return column.Compare(times, row, changed[0], int(ids[row])) >= 0 }))
	if primary, err = restoreChange(affected, primary); err != nil {
		return result, err
	}
	return u.executeChange(r.node, primary, secondary)
}

func (r asOfRule) evaluateTimes(u *updater, input int, groups *groupSet, b *column.Batch) (ids []int32, times *column.Vector, _ error) {
	values, err := u.exec.EvaluateVectors(r.MatchExprs(input), b)
	if err != nil {
		return nil, nil, err
	}
	return groups.table.Find(values[:len(values)-1], b.Len), values[len(values)-1], nil
}

// findPrecedingTimes returns, for each group, the latest time of a secondary row before its entry in limits, or null.
func (r asOfRule) findPrecedingTimes(u *updater, groups *groupSet, limits []*column.Vector, secondary *column.Batch) ([]*column.Vector, error) {
	ids, times, err := r.evaluateTimes(u, logical.Secondary, groups, secondary)
	if err != nil {
		return nil, err
	}
	rows := slices.Repeat([]int32{-1}, groups.len())
	for row, group := range ids {
		if group >= 0 && column.Compare(times, row, limits[0], int(group)) < 0 && (rows[group] < 0 || column.Compare(times, row, times, int(rows[group])) > 0) {
			rows[group] = int32(row)
		}
	}
	return []*column.Vector{times.Take(rows)}, nil
}
