package optimize

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// An emittedNode is the plan for a joinTree, with the column id of each of its fields and key parts.
type emittedNode struct {
	*logical.Node

	ids, key []int
}

// emitTree builds t from inputs, which has the node of each relation.
func (g *joinGraph) emitTree(t *joinTree, inputs []emittedNode) emittedNode {
	if t.set.isSingle() {
		if g.getDependentRelation(t) != nil {
			return inputs[t.set.first()]
		}
		return g.emitFilters(inputs[t.set.first()], g.listPredicates(t))
	}
	probe, build, predicates := g.emitTree(t.probe, inputs), g.emitTree(t.build, inputs), g.listPredicates(t)
	row := emittedNode{&logical.Node{Inputs: []*logical.Node{probe.Node, build.Node}}, slices.Concat(probe.ids, build.ids), nil}
	row.Schema.Fields = row.ListJoinFields()
	newJoin := func(kind logical.JoinKind, condition *logical.Expr, pos logical.Position) emittedNode {
		n := logical.NewJoin(kind, probe.Node, build.Node, condition, pos)
		if asRelationalJoin(n).Many {
			return emittedNode{n, row.ids, slices.Concat(probe.key, build.key)}
		}
		return emittedNode{n, row.ids, probe.key}
	}
	r := g.getDependentRelation(t.build)
	if r == nil {
		var condition *logical.Expr
		for _, p := range append(g.listEqualities(t, probe, build), predicates...) {
			condition = conjoin(condition, row.translate(p))
		}
		return newJoin(logical.InnerJoin, condition, logical.Position{})
	}
	joined := newJoin(r.join.Kind, row.translate(r.condition.Expr), r.join.Pos)
	if r.join.TestsExistence() {
		joined.ids = append(slices.Clip(probe.ids), r.mark)[:len(joined.Schema.Fields)]
	}
	return g.emitFilters(joined, predicates)
}

// listPredicates returns the predicates that t can apply and its children have not.
func (g *joinGraph) listPredicates(t *joinTree) (predicates []*logical.Expr) {
	for _, p := range g.predicates {
		isApplied := func(child *joinTree) bool {
			return child != nil && child.set.contains(p.requires) && g.getDependentRelation(child) == nil
		}
		if t.set.contains(p.requires) && !isApplied(t.probe) && !isApplied(t.build) {
			predicates = append(predicates, p.Expr)
		}
	}
	return predicates
}

// listEqualities returns what makes the members of each class equal across the two children of t.
func (g *joinGraph) listEqualities(t *joinTree, probe, build emittedNode) (equalities []*logical.Expr) {
	newColumn := func(id int) *expr.Expr {
		return expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn, Index: id}, g.columns[id].Field)
	}
	for _, class := range g.classes {
		probeMembers, buildMembers := g.listUnequalMembers(class, t.probe.set, probe), g.listUnequalMembers(class, t.build.set, build)
		for i, a := range probeMembers {
			for j, b := range buildMembers {
				if i == 0 || j == 0 {
					equalities = append(equalities, logical.NewExpr(expr.NewEqual(newColumn(a), newColumn(b)), logical.Source{}))
				}
			}
		}
	}
	return equalities
}

// listUnequalMembers returns the columns of a class in n, the join of set. If a join has
// made them equal already it returns only one: a key part if possible, which may prove a join to-one.
func (g *joinGraph) listUnequalMembers(class []int, set relationSet, n emittedNode) []int {
	members := g.listMembers(class, set)
	if len(members) == 0 || g.getOwner(members[0]) == g.getOwner(members[len(members)-1]) {
		return members
	}
	index := slices.IndexFunc(members, func(id int) bool { return logical.NewFieldRef(n.Schema, slices.Index(n.ids, id)).KeyPart >= 0 })
	return members[max(index, 0):][:1]
}

func (g *joinGraph) emitFilters(n emittedNode, predicates []*logical.Expr) emittedNode {
	for _, p := range predicates {
		n.Node = addFilter(n.Node, n.translate(p))
	}
	return n
}

// translate returns a condition over column ids, which may be nil, over n's fields.
func (n emittedNode) translate(condition *logical.Expr) *logical.Expr {
	if condition == nil {
		return nil
	}
	return condition.WithTree(condition.Tree.ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
		return logical.NewFieldTree(n.Schema.Fields, slices.Index(n.ids, ref.Index))
	}))
}

// listRefs returns a reference to the field of n that holds each of ids.
func (n emittedNode) listRefs(ids []int) []*logical.Expr {
	indexes := make(map[int]int, len(n.ids))
	for index, id := range n.ids {
		indexes[id] = index
	}
	refs := make([]*logical.Expr, len(ids))
	for i, id := range ids {
		refs[i] = logical.NewFieldRef(n.Schema, indexes[id])
	}
	return refs
}

// withKeyFields returns the relation's node, given as n, with a field for each key part that lacks one.
func (r *relation) withKeyFields(n *logical.Node) emittedNode {
	ids := slices.Clone(r.fields)
	var parts []*logical.Expr
	for i, part := range logical.NewKeyRefs(n.Schema) {
		if part.Field < 0 {
			ids, parts = append(ids, r.key[i]), append(parts, part)
		}
	}
	if parts != nil {
		n = logical.AppendFields(n, make([]string, len(parts)), parts...)
	}
	return emittedNode{n, ids, r.key}
}

// restoreKey keys n's rows by the columns of key.
func (n emittedNode) restoreKey(key []int, isSorted bool) emittedNode {
	op, schema := &logical.Repartition{Leading: n.listRefs(key), SkipSort: isSorted}, column.Schema{Fields: n.Schema.Fields}
	for _, part := range op.Leading {
		schema.Key = append(schema.Key, column.Field{Type: part.Type})
	}
	return emittedNode{&logical.Node{Op: op, Schema: schema, Inputs: []*logical.Node{n.Node}}, n.ids, key}
}
