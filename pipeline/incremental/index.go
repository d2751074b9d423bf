package incremental

import (
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// maxCoveredFields is the most fields that an index stores for rows that can also be fetched by their key.
const maxCoveredFields = 3

// An indexPath scans a node while that is cheap, and otherwise builds and reads a secondary index:
// a state table keyed by the lookup's expressions and then by the node's key.
type indexPath struct {
	state  *stateDefinition
	layout rowLayout
	byKey  *lookup // fetches the rows; nil if the index covers them
}

func (p *Plan) planIndex(n *logical.Node, exprs []*logical.Expr) *indexPath {
	x := &indexPath{layout: newRowLayout(n, exprs)}
	isKey := func(field int) bool {
		ref := logical.NewFieldRef(n.Schema, field)
		return ref.KeyPart >= 0 || slices.ContainsFunc(exprs, func(e *logical.Expr) bool { return isSameColumn(e, ref) })
	}
	hasWholeKey := len(findKeyPrefix(exprs)) == len(n.Schema.Key) // a lookup by key would need this same index
	if len(exprs) > 0 && !hasWholeKey && findScan(n) != nil && len(slices.DeleteFunc(slices.Clone(x.layout.fields), isKey)) > maxCoveredFields {
		if byKey := p.planLookup(n, logical.NewKeyRefs(n.Schema)); byKey.cost == costKeySeek {
			x.byKey, x.layout.fields = byKey, nil
		}
	}
	x.state = p.defineState("index", n, x.layout.getSchema(), exprs)
	p.indexes[n] = append(p.indexes[n], x)
	return x
}

// findScan returns the scan that n's rows come from through row-wise nodes alone, or nil.
func findScan(n *logical.Node) *logical.Node {
	for isRowWise(n) {
		n = n.Inputs[0]
	}
	if _, ok := n.Op.(*logical.Scan); !ok || n.Schema.Plain() {
		return nil
	}
	return n
}

func (x *indexPath) isReady(u *updater, l *lookup) bool {
	return u.states[x.state].Table != nil || u.isSmall(l.node)
}

func (x *indexPath) fetchRows(u *updater, l *lookup, groups *groupSet) (*column.Batch, error) {
	if u.states[x.state].Table == nil {
		if rows := u.scanIfCheap(l, groups); rows != nil {
			return u.collectGroupRows(l, rows, groups)
		}
		if err := x.buildIndex(u, l); err != nil {
			return nil, err
		}
	}
	stored, err := u.seekState(x.state, groups)
	if err != nil {
		return nil, err
	}
	rows := x.layout.decodeRows(stored)
	if x.byKey != nil {
		return u.fetchRowsLike(x.byKey, x.byKey.exprs, rows)
	}
	if err := u.reserveRows(rows); err != nil {
		return nil, err
	}
	return u.sortByKey(rows)
}

func (x *indexPath) buildIndex(u *updater, l *lookup) error {
	rows := u.scanNode(l.node)
	if len(l.exprs) == 0 { // every use reads the whole table
		if !canReduceRows(l.node) && u.countScannedRows(l.node) > u.maxFetchRows {
			return u.errTooManyRows
		}
		all, err := u.collectGroupRows(l, rows, newGroupSetOf(nil, 1))
		if err != nil {
			return err
		}
		rows = column.NewStream(all)
	}
	rows = parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) { return u.encodeRows(x.layout, b) })
	leading := logical.NewKeyRefs(x.state.schema)
	sorted := &logical.Node{
		Op:     &logical.Repartition{Leading: leading[:len(l.exprs)], Trailing: leading[len(l.exprs):], SkipSort: len(l.exprs) == 0},
		Schema: x.state.schema,
	}
	return u.putState(x.state, u.exec.ExecuteOnStreams(sorted, rows), true)
}

// canReduceRows reports whether n may have far fewer rows than its scans.
func canReduceRows(n *logical.Node) bool {
	return nil != n.Find(func(n *logical.Node) bool {
		switch op := n.Op.(type) {
		case *logical.Join:
			return op.Kind != logical.LeftJoin && op.Kind != logical.OuterJoin
		case *logical.Filter, *logical.Aggregate, *logical.Limit, *logical.Distinct, *logical.Partitioned, *logical.Recursive:
			return true
		}
		return false
	})
}

// updateIndexes applies n's change to its indexes that have been built.
func (u *updater) updateIndexes(n *logical.Node, change column.Change) (err error) {
	for _, x := range u.plan.indexes[n] {
		if s := u.states[x.state]; s.Table == nil || s.isCurrent {
			continue
		}
		sides := []*column.Batch{change.Before, change.After}
		for i, b := range sides {
			if b, err = u.encodeRows(x.layout, b); err == nil {
				sides[i], err = u.sortByKey(b)
			}
			if err != nil {
				return err
			}
		}
		stored, err := column.Change{Before: sides[0], After: sides[1]}.Trim()
		if err == nil {
			err = u.patchState(x.state, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
