// Package optimize rewrites logical plans into equivalent ones that run faster.
// No rule changes a plan's rows, its reports or whether it fails: work moves only past nodes
// that cannot fail and are not checks. Plan.Lenient and Plan.Unordered each relax that.
package optimize

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// Statistics describes the streams that a plan scans.
type Statistics struct {
	// RowCounts has the row count of each stream for which that is known.
	RowCounts map[string]int
	// SampleScan, if not nil, returns a few runs of consecutive rows from those that a Scan node
	// reads, and the fraction of the table that its predicate leaves to read.
	SampleScan func(scan *logical.Node) (runs []*column.Batch, fraction float64)
}

// A Context is what rules know besides the tree.
type Context struct {
	Statistics

	isLenient, isUnordered bool // as in logical.Plan
	rowEstimates           map[*logical.Node]float64
	samples                map[sampleKey]*sample
}

// A Rule rewrites a tree. It does not modify its argument.
type Rule struct {
	Name  string
	Apply func(root *logical.Node, c *Context) *logical.Node
	// ForUpdates marks a rule that also applies to the plan of an update. Such a rule leaves every
	// node's rows in the order of a unique key that does not depend on other rows.
	ForUpdates bool
}

// Rules lists every rule in the order of application.
var Rules = []Rule{
	{Name: "inline shared", Apply: inlineShared, ForUpdates: true},
	{Name: "factor disjunction", Apply: rewriteEach(factorDisjunctions), ForUpdates: true},
	{Name: "push down filter", Apply: pushDownFilters, ForUpdates: true},
	{Name: "derive from disjunction", Apply: deriveFromDisjunctions, ForUpdates: true},
	{Name: "order joins", Apply: orderJoins, ForUpdates: true},
	{Name: "transitive predicate", Apply: inferTransitivePredicates, ForUpdates: true},
	{Name: "push down limit", Apply: rewriteEach(pushDownLimit)},
	{Name: "top-N", Apply: rewriteEach(limitSort)},
	{Name: "top-N per group", Apply: rewriteEach(limitWindow)},
	{Name: "eliminate sort", Apply: rewriteEach(eliminateSort)},
	{Name: "streaming window", Apply: rewriteEach(streamWindow)},
	{Name: "choose build side", Apply: chooseBuildSides},
	{Name: "runtime filter", Apply: addRuntimeFilters},
	{Name: "prune columns", Apply: pruneColumns, ForUpdates: true},
}

// Apply returns plan rewritten by each of rules in turn.
func Apply(plan *logical.Plan, rules []Rule, statistics Statistics) *logical.Plan {
	optimized := *plan
	c := &Context{
		Statistics: statistics, isLenient: plan.Lenient, isUnordered: plan.Unordered,
		rowEstimates: map[*logical.Node]float64{}, samples: map[sampleKey]*sample{},
	}
	for _, rule := range rules {
		optimized.Root = rule.Apply(optimized.Root, c)
	}
	return &optimized
}

// rewriteEach makes a rule of a function that looks at one node and those below it.
func rewriteEach(rewrite func(*logical.Node) *logical.Node) func(*logical.Node, *Context) *logical.Node {
	return func(root *logical.Node, _ *Context) *logical.Node { return root.Rewrite(rewrite) }
}

// rewriteTopDown applies rewrite to each node, and then to the children of the result.
func rewriteTopDown(root *logical.Node, rewrite func(*logical.Node) *logical.Node) *logical.Node {
	var visit func(*logical.Node) *logical.Node
	visit = logical.MemoizeShared(func(n *logical.Node) *logical.Node { return rewrite(n).MapChildren(visit) })
	return visit(root)
}

// editOp returns a copy of n whose operation, op, is copied and changed by edit.
func editOp[T any, P interface {
	*T
	logical.Operation
}](n *logical.Node, op P, edit func(P)) *logical.Node {
	edited := P(new(*op))
	edit(edited)
	return n.WithOp(edited)
}

// asRelationalJoin returns n's operation if n is from logical.NewJoin, and else nil.
func asRelationalJoin(n *logical.Node) *logical.Join {
	if op, ok := n.Op.(*logical.Join); ok && op.IsRelational {
		return op
	}
	return nil
}

// canFilterInput reports whether dropping rows of one input of a join that match nothing leaves its output the same.
func canFilterInput(op *logical.Join, input int) bool {
	return slices.Contains([]logical.JoinKind{logical.InnerJoin, logical.SemiJoin}, op.Kind) || input == logical.Secondary && op.Kind != logical.OuterJoin
}
