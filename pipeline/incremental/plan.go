package incremental

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A Plan has the rule that updates each node of a logical plan. It is immutable, and safe for concurrent use.
type Plan struct {
	logical  *logical.Plan
	root     *logical.Node
	snapshot *snapshotRule // nil if there is no Snapshot

	steps           map[*logical.Node]step
	lookups         map[string]*lookup
	indexes         map[*logical.Node][]*indexPath
	aggregates      map[*logical.Node]*statefulAggregate
	savedAggregates map[string]*logical.Node
	states          []*stateDefinition
}

// A rule computes how a node's rows change from the changes of its inputs, of which at least one is not empty.
// Both sides of a change may also hold rows that stay the same.
type rule interface {
	propagate(u *updater, changes []column.Change) (column.Change, error)
}

// A step is a rule and the nodes whose changes it takes.
type step struct {
	rule   rule
	inputs []*logical.Node
}

// NewPlan prepares to update plan. In each of its nodes, the rows must have unique keys and be in key order.
func NewPlan(plan *logical.Plan) (*Plan, error) {
	inlined := *plan
	inlined.Root = inlinePartitioned(plan.Root, nil, map[*logical.Node]*logical.Node{})
	p := &Plan{
		logical: &inlined, root: inlined.Root, steps: map[*logical.Node]step{}, lookups: map[string]*lookup{},
		indexes: map[*logical.Node][]*indexPath{}, aggregates: map[*logical.Node]*statefulAggregate{},
	}
	n := inlined.FindSnapshot()
	if n == nil {
		p.savedAggregates = inlined.FindSavedAggregates()
		return p, p.planNode(p.root)
	}
	return p, p.planSnapshot(n)
}

// inlinePartitioned replaces each Partitioned that makes one pass with its body, whose nodes
// group by the partition values already. this is the input of the body that n is in, or nil.
func inlinePartitioned(n, this *logical.Node, inlined map[*logical.Node]*logical.Node) *logical.Node {
	if n.IsPartitionInput(logical.This) {
		return this
	}
	if inlined[n] != nil {
		return inlined[n]
	}
	result := n
	for i, input := range n.Inputs {
		if rewritten := inlinePartitioned(input, this, inlined); rewritten != input {
			result = result.WithInput(i, rewritten)
		}
	}
	if op, ok := n.Op.(*logical.Partitioned); ok && op.IsSinglePass(n) {
		body := inlinePartitioned(op.Body, result.Inputs[0], inlined)
		result = &logical.Node{Op: &logical.Merge{}, Schema: n.Schema, Scalar: n.Scalar, Pruned: n.Pruned, Inputs: []*logical.Node{body}}
	}
	inlined[n] = result
	return result
}

func (p *Plan) planNode(n *logical.Node) (err error) {
	if _, ok := p.steps[n]; ok {
		return nil
	}
	s := step{inputs: n.Inputs}
	if _, ok := n.Op.(*logical.Recursive); ok { // its step has no rows outside an iteration
		p.steps[n] = step{}
		return nil
	}
	chain := p.findTopN(n)
	if chain != nil {
		s.inputs = chain.nodes[len(chain.nodes)-1].Inputs
	}
	for _, input := range s.inputs {
		if err := p.planNode(input); err != nil {
			return err
		}
	}
	if chain != nil {
		s.rule = p.planTopN(chain)
	} else {
		s.rule, err = p.planRule(n)
	}
	p.steps[n] = s
	return err
}

func (p *Plan) planRule(n *logical.Node) (rule, error) {
	switch op := n.Op.(type) {
	case *logical.Aggregate:
		if op.Stateful {
			return p.planAggregate(n, op)
		}
	case *logical.AsOfJoin:
		if op.Direction != "nearest" || !op.Strict { // which could need two earlier times
			return p.planAsOfRule(n, op), nil
		}
	case *logical.Window:
		if r := p.planWindowRule(n, op); r != nil {
			return r, nil
		}
	}
	switch n.Dependency().Scope {
	case logical.ScopeRow:
		return rowRule{n}, nil
	case logical.ScopeProbeRow:
		return p.planProbeRule(n), nil
	}
	return p.planGroupRule(n), nil
}

// A rowRule runs a node on just the changed rows.
type rowRule struct{ node *logical.Node }

func (r rowRule) propagate(u *updater, changes []column.Change) (column.Change, error) {
	return u.executeChange(r.node, changes...)
}

// A groupRule runs a node on all the rows of the affected groups. A node with no groups has all its input as one.
type groupRule struct {
	node   *logical.Node
	inputs []*lookup
}

func (p *Plan) planGroupRule(n *logical.Node) groupRule {
	r, groups := groupRule{node: n}, n.Dependency().Groups
	for i, input := range n.Inputs {
		var exprs []*logical.Expr
		if op, ok := n.Op.(*logical.Sort); ok {
			exprs = logical.NewKeyRefs(input.Schema)[:op.PartitionParts]
		} else if groups != nil {
			exprs = groups[i]
		}
		r.inputs = append(r.inputs, p.planLookup(input, exprs))
	}
	return r
}

func (r groupRule) propagate(u *updater, changes []column.Change) (result column.Change, err error) {
	groups := newGroupSet(r.inputs[0].exprs)
	for i, change := range changes {
		if err := u.addGroups(groups, r.inputs[i].exprs, change.Before, change.After); err != nil {
			return result, err
		}
	}
	isGlobal := len(groups.keys) == 0
	errGlobal := rebuildErrorf("its %s depends on every input row", r.node.OpName())
	if isGlobal && !u.isWorthRecomputing(r.node) {
		return result, errGlobal
	}
	changes = slices.Clone(changes)
	for i, change := range changes {
		rows, err := u.fetchRows(r.inputs[i], groups)
		if isGlobal && errors.Is(err, u.errTooManyRows) {
			return result, errGlobal
		}
		if err != nil {
			return result, err
		}
		changes[i].After = rows
		if changes[i].Before, err = change.Reverse().Apply(rows); err != nil {
			return result, err
		}
	}
	return u.executeChange(r.node, changes...)
}

// isWorthRecomputing reports whether running n on all its input, before and after, can cost less than a rebuild.
func (u *updater) isWorthRecomputing(n *logical.Node) bool {
	return u.previous.RowCount <= u.maxFetchRows && slices.ContainsFunc(n.Inputs, canReduceRows)
}
