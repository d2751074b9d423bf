package incremental

import (
	"maps"

	"edk/internal/column"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// A snapshotRule merges the changed rows into the revisions of their keys. The other keys' revisions are already current.
type snapshotRule struct {
	node      *logical.Node
	revisions *lookup
}

// planSnapshot plans the Snapshot n and, if that is not the root, the rest of the plan over its stored rows.
func (p *Plan) planSnapshot(n *logical.Node) error {
	whole := *n
	whole.Pruned = nil // the history is stored whatever later nodes read
	p.snapshot = &snapshotRule{&whole, p.planLookup(n.Inputs[1], n.Dependency().Groups[1])}
	p.savedAggregates = p.logical.FindSavedAggregates()
	err := p.planNode(n.Inputs[0])
	if n == p.root || err != nil {
		p.root = nil
		return err
	}
	p.root = p.root.ScanHistory()
	return p.planNode(p.root)
}

// propagatePlan returns how the plan's rows change. A Snapshot below the root is
// stored first, and its change is then that of an input to the rest of the plan.
func (u *updater) propagatePlan() (column.Change, error) {
	if u.plan.snapshot == nil {
		return u.propagateTrimmed(u.plan.root)
	}
	change, err := u.plan.snapshot.propagate(u)
	if err != nil || u.plan.root == nil {
		return change, err
	}
	history, ok := u.inputs[logical.HistoryStream].New.(exec.HistoryTable)
	if !ok {
		return change, rebuildErrorf("its history is not stored")
	}
	next, err := history.Patch(change)
	if err != nil {
		return change, err
	}
	u.exec.SetHistory(next)
	u.inputs = maps.Clone(u.inputs)
	u.inputs[logical.HistoryStream] = Input{New: next, Change: &change}
	return u.propagateTrimmed(u.plan.root)
}

func (r *snapshotRule) propagate(u *updater) (result column.Change, _ error) {
	change, err := u.propagateTrimmed(r.node.Inputs[0])
	if err != nil {
		return result, err
	}
	if result.Before, err = u.fetchRowsLike(r.revisions, r.node.Dependency().Groups[0], change.Before, change.After); err != nil {
		return result, err
	}
	if result.After, err = u.executeNode(r.node, exec.NeitherSide, change.After, result.Before); err != nil {
		return result, err
	}
	return result.Trim()
}
