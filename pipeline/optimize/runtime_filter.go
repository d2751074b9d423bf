package optimize

import (
	"slices"

	"edk/pipeline/logical"
)

// maxPassRate is the fraction of rows above which dropping the others early does not repay testing them all.
const maxPassRate = 0.5

// addRuntimeFilters passes the values of each key of the input that a relational join buffers to the scans in its other input.
func addRuntimeFilters(root *logical.Node, c *Context) *logical.Node {
	filterCount := 0
	return root.Rewrite(func(n *logical.Node) *logical.Node {
		op, target := asRelationalJoin(n), logical.Primary
		if op != nil && op.HashPrimary {
			target = logical.Secondary
		}
		// A recursion reuses hash tables, which must not depend on an iteration's values.
		if op == nil || !c.isLenient || !canFilterInput(op, target) || n.IsCorrelated() {
			return n
		}
		join, input := *op, n.Inputs[target]
		for i, key := range op.Keys[target] {
			if key.Field < 0 {
				continue
			}
			filtered := placeRuntimeFilter(input, key.Field, filterCount+1)
			if filtered == nil {
				continue
			}
			valueCount := unifyDomains(c.estimateDomain(n.Inputs[target], key), c.estimateDomain(n.Inputs[1-target], op.Keys[1-target][i]))
			filterCount++
			input, join.RuntimeFilters = filtered, append(join.RuntimeFilters, logical.RuntimeFilter{ID: filterCount, Key: i, MaxValues: int(maxPassRate * valueCount)})
		}
		return n.WithInput(target, input).WithOp(&join)
	})
}

// placeRuntimeFilter returns n with a test of field at each scan that it comes from, or nil if there is none.
func placeRuntimeFilter(n *logical.Node, field, id int) *logical.Node {
	use := logical.RuntimeFilterUse{ID: id, Field: logical.NewFieldRef(n.Schema, field)}
	switch op := n.Op.(type) {
	case *logical.Scan:
		if op.Offset > 0 {
			return nil
		}
		return placeRuntimeFilter(logical.NewFilter(n, logical.NewExpr(logical.NewBool(true), logical.Source{})), field, id)
	case *logical.Shared:
		return withRuntimeFilter(logical.NewFilter(n, logical.NewExpr(logical.NewBool(true), logical.Source{})), use)
	case *logical.Filter:
		if scan, ok := n.Inputs[0].Op.(*logical.Scan); ok {
			pruned := editOp(n.Inputs[0], scan, func(scan *logical.Scan) { scan.RuntimeFilters = append(slices.Clip(scan.RuntimeFilters), use) })
			return withRuntimeFilter(n.WithInput(0, pruned), use)
		}
	}
	var result *logical.Node
	for _, source := range traceField(n, field) {
		if filtered := placeRuntimeFilter(n.Inputs[source.input], source.field, id); filtered != nil {
			n = n.WithInput(source.input, filtered)
			result = n
		}
	}
	return result
}

func withRuntimeFilter(n *logical.Node, use logical.RuntimeFilterUse) *logical.Node {
	return editOp(n, n.Op.(*logical.Filter), func(filter *logical.Filter) { filter.RuntimeFilters = append(slices.Clip(filter.RuntimeFilters), use) })
}
