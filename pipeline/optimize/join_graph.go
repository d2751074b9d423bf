package optimize

import (
	"math/bits"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A relationSet has a bit for each index of joinGraph.relations.
type relationSet uint64

const maxRelations = 64

func (s relationSet) contains(t relationSet) bool { return t&^s == 0 }
func (s relationSet) isSingle() bool              { return s&(s-1) == 0 }
func (s relationSet) first() int                  { return bits.TrailingZeros64(uint64(s)) }

// A joinGraph is a tree of relational joins, filters and field selections without its order. Each column of
// its relations has an id, an index of columns, and its trees read those ids as if they were the fields of one row.
type joinGraph struct {
	*Context

	relations  []*relation
	columns    []graphColumn
	predicates []predicate
	// classes lists the sets of columns that are equal, and not null, in every result row.
	classes   [][]int
	joinCount int
}

// A relation is an input of the graph.
type relation struct {
	node *logical.Node
	// fields and key have the id of each field and key part of node.
	fields, key []int

	// join, if not nil, is the left, semi, anti or mark join whose secondary input this is. It commutes with inner
	// joins, so it may be applied to any rows that include the relations that its condition reads.
	join      *logical.Join
	condition predicate
	mark      int     // the id of a mark join's bool
	fanOut    float64 // the join's output rows for each input row
}

type graphColumn struct {
	column.Field

	relation int
	field    int // of the relation's node, or -1
}

// A predicate is a condition over column ids.
type predicate struct {
	*logical.Expr

	requires relationSet // the relations that must be joined before it is applied
}

// A joinTree is an order of some relations. A leaf has no children.
type joinTree struct {
	set          relationSet
	probe, build *joinTree
	rows, cost   float64
}

// A subgraph is the part of a graph that came from one node.
type subgraph struct {
	tree        *joinTree // in the order written
	fields, key []int     // the id of each of the node's
}

// isReorderable reports whether n is a join that a joinGraph can hold.
func isReorderable(n *logical.Node) bool {
	op := asRelationalJoin(n)
	return op != nil && op.Kind != logical.OuterJoin && !op.IsSingle(n)
}

// isJoinGraph reports whether n is a reorderable join under any number of filters and field selections.
func isJoinGraph(n *logical.Node) bool {
	switch op := n.Op.(type) {
	case *logical.Filter:
		return readsOnlyFields(op.Condition.ToTree()) && isJoinGraph(n.Inputs[0])
	case *logical.Project:
		return !slices.ContainsFunc(op.Exprs, func(e *logical.Expr) bool { return e.Field < 0 }) && isJoinGraph(n.Inputs[0])
	}
	return isReorderable(n)
}

// addNode adds the relations and predicates of n.
func (g *joinGraph) addNode(n *logical.Node) subgraph {
	if !isJoinGraph(n) || isReorderable(n) && g.joinCount == maxRelations-1 {
		return g.addRelation(n)
	}
	if isReorderable(n) {
		return g.addJoin(n, asRelationalJoin(n))
	}
	s := g.addNode(n.Inputs[0])
	if filter, ok := n.Op.(*logical.Filter); ok {
		g.addPredicates(filter.Condition, s.fields)
	} else {
		s.fields = column.Gather(s.fields, logical.ListFields(n.Op.(*logical.Project).Exprs...))
	}
	return s
}

func (g *joinGraph) addColumn(field column.Field, index int) int {
	g.columns = append(g.columns, graphColumn{field, len(g.relations) - 1, index})
	return len(g.columns) - 1
}

func (g *joinGraph) addRelation(n *logical.Node) subgraph {
	r := &relation{node: n}
	g.relations = append(g.relations, r)
	for i, field := range n.Schema.Fields {
		r.fields = append(r.fields, g.addColumn(field, i))
	}
	for _, part := range logical.NewKeyRefs(n.Schema) {
		if part.Field >= 0 {
			r.key = append(r.key, r.fields[part.Field])
		} else {
			r.key = append(r.key, g.addColumn(column.Field{Type: part.Type}, -1))
		}
	}
	return subgraph{&joinTree{set: 1 << (len(g.relations) - 1)}, r.fields, r.key}
}

func (g *joinGraph) addJoin(n *logical.Node, op *logical.Join) subgraph {
	g.joinCount++
	left, add := g.addNode(n.Inputs[logical.Primary]), g.addRelation
	if op.Kind == logical.InnerJoin {
		add = g.addNode
	}
	right := add(n.Inputs[logical.Secondary])
	row := slices.Concat(left.fields, right.fields)
	s := subgraph{&joinTree{set: left.tree.set | right.tree.set, probe: left.tree, build: right.tree}, row, left.key}
	if op.Many {
		s.key = slices.Concat(left.key, right.key)
	}
	if op.Kind == logical.InnerJoin {
		g.addPredicates(op.On, row)
		return s
	}
	r := g.relations[right.tree.set.first()]
	if r.join, r.fanOut = op, g.estimateFanOut(n, op); op.On != nil {
		r.condition = g.newPredicate(op.On.WithTree(op.On.ToTree()), row)
		r.condition.requires &^= right.tree.set
	}
	if op.TestsExistence() {
		s.fields = left.fields
	}
	if op.Kind == logical.MarkJoin {
		r.mark = g.addColumn(n.Schema.Fields[len(left.fields)], -1)
		s.fields = append(slices.Clip(left.fields), r.mark)
	}
	return s
}

// newPredicate converts a condition over a row whose fields have the given ids.
func (g *joinGraph) newPredicate(condition *logical.Expr, ids []int) (p predicate) {
	p.Expr = condition.WithTree(condition.Tree.ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
		id := ids[ref.Index]
		p.requires |= g.getOwner(id)
		return expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn, Index: id}, g.columns[id].Field)
	}))
	return p
}

func (g *joinGraph) getOwner(id int) relationSet { return 1 << g.columns[id].relation }

func (g *joinGraph) addPredicates(condition *logical.Expr, ids []int) {
	for _, conjunct := range condition.Conjuncts() {
		p := g.newPredicate(condition.WithTree(conjunct), ids)
		if equality, ok := p.Tree.AsEquality(); ok && !equality.NullSafe && !p.requires.isSingle() {
			a, isColumnA := equality.Operands[0].Field()
			b, isColumnB := equality.Operands[1].Field()
			if isColumnA && isColumnB && g.relations[g.columns[a].relation].join == nil && g.relations[g.columns[b].relation].join == nil {
				g.mergeClasses(a, b)
				continue
			}
		}
		g.predicates = append(g.predicates, p)
	}
}

func (g *joinGraph) mergeClasses(a, b int) {
	merged := []int{a, b}
	g.classes = slices.DeleteFunc(g.classes, func(class []int) bool {
		overlaps := slices.Contains(class, a) || slices.Contains(class, b)
		if overlaps {
			merged = append(merged, class...)
		}
		return overlaps
	})
	slices.Sort(merged)
	g.classes = append(g.classes, slices.Compact(merged))
}

// deferPredicates applies last each predicate that reads no column, or that can fail and is no join key. The
// rows that such a predicate sees then do not depend on the order.
func (g *joinGraph) deferPredicates(all relationSet) {
	for i, p := range g.predicates {
		if p.requires == 0 || p.CanFail() && !isEquality(p.Tree) {
			g.predicates[i].requires = all
		}
	}
}

// listMembers returns the columns of a class that belong to the relations in set.
func (g *joinGraph) listMembers(class []int, set relationSet) []int {
	return slices.DeleteFunc(slices.Clone(class), func(id int) bool { return !set.contains(g.getOwner(id)) })
}

// getDependentRelation returns the relation of a leaf that is joined by its own join, or nil.
func (g *joinGraph) getDependentRelation(t *joinTree) *relation {
	if r := g.relations[t.set.first()]; t.set.isSingle() && r.join != nil {
		return r
	}
	return nil
}
