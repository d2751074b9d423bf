package incremental

import (
	"slices"
	"strconv"

	"edk/internal/column"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// A cumulativeRule updates a window that has calls with a window.Carry. It stores each partition's summary, and
// continues from that for rows that follow all the others. It recomputes a partition that changes in another way.
type cumulativeRule struct {
	*windowRule

	state *stateDefinition
}

func (p *Plan) planCumulativeRule(r *windowRule, summaryTypes []column.Type) cumulativeRule {
	var schema column.Schema
	for _, e := range r.tail.groupRows.exprs {
		schema.Key = append(schema.Key, column.Field{Type: e.Type})
	}
	if schema.Plain() {
		schema.Key = []column.Field{{Type: column.Int.Type()}}
	}
	for i, t := range summaryTypes {
		schema.Fields = append(schema.Fields, column.Field{Name: strconv.Itoa(i), Type: t})
	}
	return cumulativeRule{r, p.defineState("carry", r.node.Inputs[0], schema, r.node.Op)}
}

func (r cumulativeRule) propagate(u *updater, changes []column.Change) (result column.Change, _ error) {
	change, partitions := changes[0], r.tail.groupRows
	groups, cutoffs, unchanged, err := r.fetchTails(u, change)
	if err != nil {
		return result, err
	}
	recomputed, err := r.findRecomputed(u, groups, cutoffs, change.Before, unchanged)
	if err != nil {
		return result, err
	}
	if u.states[r.state].Table == nil {
		if recomputed.len() == groups.len() || !r.reserveInput(u) {
			return groupRule{r.node, []*lookup{partitions}}.propagate(u, changes)
		}
		if err := r.buildState(u, change); err != nil {
			return result, err
		}
	}
	// A recomputed partition is extended from no rows.
	whole, err := u.fetchRows(partitions, recomputed)
	if err == nil {
		whole, err = subtractRows(whole, change.After)
	}
	if err == nil {
		unchanged, err = subtractRows(unchanged, whole)
	}
	if err == nil {
		change, err = restoreChange(whole, change)
	}
	if err == nil {
		result.Before, err = u.keepGroups(change.Before, partitions.exprs, recomputed)
	}
	if err == nil {
		result.Before, err = u.executeNode(r.node, exec.BeforeSide, result.Before)
	}
	if err != nil {
		return result, err
	}
	var stored column.Change
	if stored.Before, err = u.seekState(r.state, groups); err != nil {
		return result, err
	}
	if result.After, stored.After, err = r.extendPartitions(u, unchanged, change.After, stored.Before, recomputed); err != nil {
		return result, err
	}
	return result, u.patchState(r.state, stored)
}

// findRecomputed returns the groups that have a removed row, or an unchanged one that is not before their cutoff.
func (r cumulativeRule) findRecomputed(u *updater, groups *groupSet, cutoffs []*column.Vector, removed, unchanged *column.Batch) (*groupSet, error) {
	exprs := r.tail.groupRows.exprs
	ids, err := u.findGroups(groups, exprs, unchanged)
	if err != nil {
		return nil, err
	}
	order, err := u.exec.EvaluateVectors(r.tail.order.By, unchanged)
	if err != nil {
		return nil, err
	}
	later := selectRows(unchanged.Len, func(row int) bool {
		return column.CompareBy(cutoffs, int(ids[row]), order, row, r.tail.order.Desc) >= 0
	})
	return u.collectGroups(exprs, removed, unchanged.Take(later))
}

// reserveInput reports whether all the window's input fits in memory.
func (r cumulativeRule) reserveInput(u *updater) bool {
	const rowOverhead, valueSize = 32, 24
	width := len(r.node.Op.(*logical.Window).Exprs())
	return u.reservation.TryGrow(int64(u.countScannedRows(r.node.Inputs[0])) * (rowOverhead + valueSize*int64(width)))
}

// buildState stores the summaries of the rows before change.
func (r cumulativeRule) buildState(u *updater, change column.Change) error {
	input := r.node.Inputs[0]
	rows, err := column.Collect(u.job, input.Schema, u.revertStream(u.scanNode(input), change))
	if err != nil {
		return err
	}
	_, stored, err := r.extendPartitions(u, column.Empty(input.Schema), rows, column.Empty(r.state.schema), nil)
	if err != nil {
		return err
	}
	return u.putState(r.state, column.NewStream(stored), false)
}

// extendPartitions returns the results for added, whose partitions' last rows are in earlier, and their next state.
// It ignores the state of the partitions in restarted. If that is nil, it computes only the state.
func (r cumulativeRule) extendPartitions(u *updater, earlier, added, state *column.Batch, restarted *groupSet) (rows, next *column.Batch, _ error) {
	if added.Len == 0 {
		return column.Empty(r.node.Schema), column.Empty(r.state.schema), nil
	}
	exprs, e := r.tail.groupRows.exprs, exec.WindowExtension{SummaryOnly: restarted == nil}
	var err error
	if e.Rows, err = mergeRows(earlier, added); err != nil {
		return nil, nil, err
	}
	values, err := u.exec.EvaluateVectors(exprs, e.Rows)
	if err != nil {
		return nil, nil, err
	}
	groups := newGroupSet(exprs)
	e.Partitions = groups.add(values, e.Rows.Len)
	_, earlierRows, err := column.Change{Before: e.Rows, After: earlier}.Align()
	if err != nil {
		return nil, nil, err
	}
	e.PartitionCount, e.IsNew = groups.len(), make([]bool, e.Rows.Len)
	for row := range e.IsNew {
		e.IsNew[row] = earlierRows[row] < 0
	}
	stored, err := column.Vectors(state.All())
	if err != nil {
		return nil, nil, err
	}
	stateRows := slices.Repeat([]int32{-1}, groups.len())
	if state.Len > 0 {
		restartedIDs := restarted.table.Find(stored[:len(exprs)], state.Len)
		for row, group := range groups.table.Find(stored[:len(exprs)], state.Len) {
			if group >= 0 && restartedIDs[row] < 0 {
				stateRows[group] = int32(row)
			}
		}
	}
	e.Summary = column.TakeAll(stored[len(state.Key):], stateRows)
	rows, summary, err := u.exec.ExtendWindow(r.node, e)
	if err != nil {
		return nil, nil, err
	}
	next = &column.Batch{Len: groups.len(), Key: column.Columns(exec.ToStateKey(groups.keys)...), Fields: column.Columns(summary...)}
	next, err = u.sortByKey(next)
	return rows.Take(selectRows(rows.Len, func(row int) bool { return e.IsNew[row] })), next, err
}
