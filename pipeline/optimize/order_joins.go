package optimize

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// orderJoins reorders each tree of relational joins by estimated cost. The new tree has another key. Where
// a consumer depends on the key or on its order, a sort restores it, if the new order repays that.
func orderJoins(root *logical.Node, c *Context) *logical.Node {
	if !c.isLenient || root.Find(isReorderable) == nil {
		return root
	}
	o := &joinOrderer{Context: c}
	o.orderShared = logical.MemoizeShared(func(n *logical.Node) *logical.Node { return o.orderInputs(n, false) })
	return restoreSchema(o.orderNode(root, c.isUnordered), root.Schema)
}

// restoreSchema gives the root of an unordered plan the key types that its reader expects. A part that equals no field is null.
func restoreSchema(root *logical.Node, schema column.Schema) *logical.Node {
	if root.Schema.Equal(schema) {
		return root
	}
	op := &logical.Repartition{SkipSort: true}
	for _, part := range logical.NewKeyRefs(schema) {
		part.KeyPart = -1
		op.Leading = append(op.Leading, part)
	}
	return &logical.Node{Op: op, Schema: schema, Inputs: []*logical.Node{root}}
}

type joinOrderer struct {
	*Context

	// orderShared keeps the key, which any consumer may depend on.
	orderShared func(*logical.Node) *logical.Node
}

// orderNode returns a node with the rows and fields of n, and its key too unless isKeyFree.
func (o *joinOrderer) orderNode(n *logical.Node, isKeyFree bool) *logical.Node {
	switch {
	case n.IsShared():
		return o.orderShared(n)
	case isJoinGraph(n):
		return o.orderGraph(n, isKeyFree)
	}
	return o.orderInputs(n, isKeyFree)
}

// orderInputs orders the joins below n.
func (o *joinOrderer) orderInputs(n *logical.Node, isKeyFree bool) *logical.Node {
	if !o.freesInputKey(n, isKeyFree) || n.WithRekeyedInputs(n.Inputs) == nil {
		return n.MapChildren(func(child *logical.Node) *logical.Node { return o.orderNode(child, false) })
	}
	return n.WithRekeyedInputs(n.MapChildren(func(child *logical.Node) *logical.Node { return o.orderNode(child, true) }).Inputs)
}

// freesInputKey reports whether the inputs of n may have any key.
func (o *joinOrderer) freesInputKey(n *logical.Node, isKeyFree bool) bool {
	switch op := n.Op.(type) {
	case *logical.Aggregate:
		return o.isUnordered || isOrderInsensitive(op)
	case *logical.Rekey:
		return true
	case *logical.Sort:
		return o.isUnordered
	case *logical.Limit, *logical.Window, *logical.Distinct:
		return o.isUnordered && isKeyFree
	}
	return isKeyFree
}

// isOrderInsensitive reports whether op gives the same results for any order of its input.
func isOrderInsensitive(op *logical.Aggregate) bool {
	for _, output := range op.Outputs {
		for _, call := range output.Calls() {
			switch call.Name {
			case "count", "countIf", "countDistinct", "sum", "mean", "all", "any", "variance", "stddev":
			case "min", "max", "median", "quantile":
				if !hasOneFormPerValue(call.Args[0].Type()) {
					return false
				}
			default:
				return false
			}
		}
	}
	return true
}

func (o *joinOrderer) orderGraph(n *logical.Node, isKeyFree bool) *logical.Node {
	g := &joinGraph{Context: o.Context}
	written := g.addNode(n)
	g.deferPredicates(written.tree.set)
	search := newJoinSearch(g)
	best := search.findBestTree()
	inputs, isInKeyOrder := make([]emittedNode, len(g.relations)), false
	if !isKeyFree {
		for i, r := range g.relations {
			inputs[i] = emittedNode{r.node, r.fields, r.key}
		}
		key, cost := g.emitTree(best, inputs).key, best.cost
		if isInKeyOrder = slices.Equal(key, written.key[:min(len(key), len(written.key))]); !isInKeyOrder {
			cost += sortCost * best.rows
		}
		if cost >= search.estimateTree(written.tree).cost {
			return o.keepOrder(n)
		}
	}
	for i, r := range g.relations {
		if isKeyFree || r.join != nil && r.join.TestsExistence() {
			inputs[i] = emittedNode{o.orderNode(r.node, true), r.fields, nil}
		} else {
			inputs[i] = r.withKeyFields(o.orderNode(r.node, false))
		}
	}
	joined := g.emitTree(best, inputs)
	if !isKeyFree {
		joined = joined.restoreKey(written.key, isInKeyOrder)
	}
	result := logical.NewProject(joined.Node, column.Names(n.Schema.Fields), joined.listRefs(written.fields))
	if !isKeyFree {
		result.Schema = n.Schema
	}
	return result
}

// keepOrder leaves the joins of a graph as they are, and orders those in its relations.
func (o *joinOrderer) keepOrder(n *logical.Node) *logical.Node {
	if !isJoinGraph(n) {
		return o.orderNode(n, false)
	}
	kept := n.WithOp(n.Op)
	kept.Inputs = slices.Clone(n.Inputs)
	kept.Inputs[0] = o.keepOrder(n.Inputs[0])
	switch join := asRelationalJoin(n); {
	case join == nil:
	case join.TestsExistence():
		kept.Inputs[logical.Secondary] = o.orderNode(n.Inputs[logical.Secondary], true)
		return kept.WithJoinCondition(join.Kind, join.On)
	default:
		kept.Inputs[logical.Secondary] = o.orderNode(n.Inputs[logical.Secondary], false)
	}
	return kept
}
