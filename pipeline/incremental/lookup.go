package incremental

import (
	"cmp"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// A lookup fetches the current rows of a node for which some expressions have given values.
// With no expressions it fetches every row.
type lookup struct {
	node  *logical.Node
	exprs []*logical.Expr
	cost  lookupCost
	path  accessPath
}

// A lookupCost ranks access paths, from the cheapest.
type lookupCost int

const (
	costKeySeek    lookupCost = iota // of whole keys
	costPrefixSeek                   // of a key's first parts
	costIndex                        // needs a state table or a scan
)

// An accessPath implements a lookup.
type accessPath interface {
	// fetchRows returns, in key order, exactly the rows in groups, which is not empty.
	fetchRows(u *updater, l *lookup, groups *groupSet) (*column.Batch, error)
	// isReady reports whether fetchRows needs no pass over a large input.
	isReady(u *updater, l *lookup) bool
}

func (u *updater) fetchRows(l *lookup, groups *groupSet) (*column.Batch, error) {
	if groups.len() == 0 {
		return column.Empty(l.node.Schema), nil
	}
	return l.path.fetchRows(u, l, groups)
}

// fetchRowsLike fetches the rows in the groups that exprs give for batches.
func (u *updater) fetchRowsLike(l *lookup, exprs []*logical.Expr, batches ...*column.Batch) (*column.Batch, error) {
	groups, err := u.collectGroups(exprs, batches...)
	if err != nil {
		return nil, err
	}
	return u.fetchRows(l, groups)
}

func (u *updater) isReady(l *lookup) bool { return l.path.isReady(u, l) }

// planLookup chooses the access path for n's rows by exprs.
func (p *Plan) planLookup(n *logical.Node, exprs []*logical.Expr) *lookup {
	id := fmt.Sprintf("%p", n)
	for _, e := range exprs {
		if id += fmt.Sprintf(" %d.%d", e.KeyPart, e.Field); !e.IsColumnRef() {
			id += fmt.Sprintf("%p", e)
		}
	}
	if l := p.lookups[id]; l != nil {
		return l
	}
	l := &lookup{node: n, exprs: exprs, cost: costIndex}
	if _, ok := n.Op.(*logical.Scan); ok {
		if parts := findKeyPrefix(exprs); parts != nil {
			l.path, l.cost = seekPath{parts}, getSeekCost(n, parts)
		}
	} else if len(exprs) > 0 && !isNestedShared(n) {
		p.planPushDown(l)
	}
	if a := p.aggregates[n]; a != nil {
		p.planStateLookup(l, a)
	} else if l.path == nil {
		l.path = p.planIndex(n, exprs)
	}
	p.lookups[id] = l
	return l
}

// findKeyPrefix returns the indexes in exprs of the first key parts, for as long as exprs has them.
func findKeyPrefix(exprs []*logical.Expr) (parts []int) {
	for {
		index := slices.IndexFunc(exprs, func(e *logical.Expr) bool { return e.KeyPart == len(parts) })
		if index < 0 {
			return parts
		}
		parts = append(parts, index)
	}
}

func getSeekCost(n *logical.Node, parts []int) lookupCost {
	if len(parts) == len(n.Schema.Key) {
		return costKeySeek
	}
	return costPrefixSeek
}

// keepExactRows filters rows that were fetched by only some parts of groups.
func (u *updater) keepExactRows(l *lookup, parts []int, groups *groupSet, rows *column.Batch) (*column.Batch, error) {
	if len(parts) == len(l.exprs) || rows.Len == 0 {
		return rows, nil
	}
	return u.keepGroups(rows, l.exprs, groups)
}

// A seekPath reads a stored table by the first parts of its key.
type seekPath struct{ parts []int }

func (seekPath) isReady(*updater, *lookup) bool { return true }

func (s seekPath) fetchRows(u *updater, l *lookup, groups *groupSet) (*column.Batch, error) {
	rows, err := u.seekTable(u.inputs[l.node.Op.(*logical.Scan).Stream].New, groups.project(s.parts))
	if err != nil {
		return nil, err
	}
	rows = pruneFields(l.node, rows)
	if err := u.reserveRows(rows); err != nil {
		return nil, err
	}
	return u.keepExactRows(l, s.parts, groups, rows)
}

// A pushDownPath looks up the inputs of a node by the expressions that its columns come from, and runs the node on those rows.
type pushDownPath struct {
	parts  []int     // the lookup's expressions that are pushed down
	inputs []*lookup // for each input
	// matched, if not -1, is the input of a join that is looked up by the join keys of the other one's rows.
	matched int
}

// planPushDown sets l's path to a pushDownPath if there is one.
func (p *Plan) planPushDown(l *lookup) {
	n := l.node
	pushInto := func(inputs ...int) *pushDownPath {
		path := &pushDownPath{inputs: make([]*lookup, len(n.Inputs)), matched: -1}
		traced := make([][]*logical.Expr, len(n.Inputs))
		for part, e := range l.exprs {
			if !slices.ContainsFunc(inputs, func(input int) bool { return traceColumn(n, input, e) == nil }) {
				path.parts = append(path.parts, part)
				for _, input := range inputs {
					traced[input] = append(traced[input], traceColumn(n, input, e))
				}
			}
		}
		if path.parts == nil {
			return nil
		}
		for _, input := range inputs {
			path.inputs[input] = p.planLookup(n.Inputs[input], traced[input])
		}
		return path
	}
	if d := n.Dependency(); d.Scope == logical.ScopeProbeRow {
		paths := slices.DeleteFunc([]*pushDownPath{pushInto(0), pushInto(1)}, func(path *pushDownPath) bool { return path == nil })
		if len(paths) > 0 {
			best := slices.MinFunc(paths, func(a, b *pushDownPath) int {
				return cmp.Or(cmp.Compare(a.getCost(), b.getCost()), len(b.parts)-len(a.parts))
			})
			l.path, l.cost = best, best.getCost()
			best.matched = slices.Index(best.inputs, nil)
			best.inputs[best.matched] = p.planLookup(n.Inputs[best.matched], d.Groups[best.matched])
		}
		return
	}
	inputs := make([]int, len(n.Inputs))
	for i := range inputs {
		inputs[i] = i
	}
	if len(inputs) == 0 {
		return
	}
	path := pushInto(inputs...)
	if path == nil {
		return
	}
	// An index is smaller above filters and projections, and an index on every expression is more selective.
	if _, isIndex := path.inputs[0].path.(*indexPath); !isIndex || !isRowWise(n) {
		l.path, l.cost = path, path.getCost()
	}
}

// isRowWise reports whether n maps each row of its one input independently, and keeps its key.
func isRowWise(n *logical.Node) bool {
	d := n.Dependency()
	return d.Scope == logical.ScopeRow && d.PreservesKey && len(n.Inputs) == 1 && len(n.Schema.Key) == len(n.Inputs[0].Schema.Key)
}

func (s *pushDownPath) getCost() (cost lookupCost) {
	for _, input := range s.inputs {
		if input != nil {
			cost = max(cost, input.cost)
		}
	}
	return cost
}

func (s *pushDownPath) isReady(u *updater, _ *lookup) bool {
	return !slices.ContainsFunc(s.inputs, func(input *lookup) bool { return !u.isReady(input) })
}

func (s *pushDownPath) fetchRows(u *updater, l *lookup, groups *groupSet) (_ *column.Batch, err error) {
	inputs, pushed := make([]*column.Batch, len(s.inputs)), groups.project(s.parts)
	for i, input := range s.inputs {
		if i != s.matched {
			if inputs[i], err = u.fetchRows(input, pushed); err != nil {
				return nil, err
			}
		}
	}
	if s.matched >= 0 {
		if inputs[s.matched], err = u.fetchMatches(l.node, s.inputs[s.matched], s.matched, inputs[1-s.matched]); err != nil {
			return nil, err
		}
	}
	rows, err := u.executeNode(l.node, exec.NeitherSide, inputs...)
	if err != nil {
		return nil, err
	}
	return u.keepExactRows(l, s.parts, groups, rows)
}
