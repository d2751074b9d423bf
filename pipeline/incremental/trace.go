package incremental

import (
	"slices"

	"edk/pipeline/logical"
)

// traceColumn returns the expression over one input of n that the output column e always equals, or nil. The
// rows of that input with one value of it, with their matches if n is a join, give all the output rows with that value.
func traceColumn(n *logical.Node, input int, e *logical.Expr) *logical.Expr {
	key, fields := listColumnSources(n, input)
	traced := pickColumn(e, key, fields)
	if traced == nil {
		return nil
	}
	switch op := n.Op.(type) {
	case *logical.Window, *logical.Distinct: // these need whole groups
		if !slices.ContainsFunc(n.Dependency().Groups[0], func(group *logical.Expr) bool { return isSameColumn(group, traced) }) {
			return nil
		}
	case *logical.Aggregate:
		if input > 0 && !slices.Contains(op.GroupBy[:op.PartitionParts], traced) {
			return nil
		}
	}
	if !traced.Type.Equal(e.Type) {
		return nil
	}
	return traced
}

// pickColumn returns the entry of key or fields for the column e, or nil.
func pickColumn(e *logical.Expr, key, fields []*logical.Expr) (picked *logical.Expr) {
	if 0 <= e.KeyPart && e.KeyPart < len(key) {
		picked = key[e.KeyPart]
	}
	if picked == nil && 0 <= e.Field && e.Field < len(fields) {
		picked = fields[e.Field]
	}
	return picked
}

func isSameColumn(a, b *logical.Expr) bool {
	return a.KeyPart >= 0 && a.KeyPart == b.KeyPart || a.Field >= 0 && a.Field == b.Field
}

// listColumnSources returns the expressions over one input of the first key parts and fields of n. Unknown ones are nil.
func listColumnSources(n *logical.Node, input int) (key, fields []*logical.Expr) {
	schema := n.Inputs[input].Schema
	key, fields = logical.NewKeyRefs(schema), logical.NewFieldRefs(schema)
	if n.Inputs[input].Scalar {
		fields = nil
	}
	switch op := n.Op.(type) {
	case *logical.Filter, *logical.Shared, *logical.Check, *logical.Merge, *logical.Distinct, *logical.Expand:
		return key, fields
	case *logical.Transform, *logical.Unpack, *logical.Unpivot:
		return key, nil
	case *logical.Project:
		return key, op.Exprs
	case *logical.Assign:
		return key, clearAssigned(fields, op.Assignments)
	case *logical.Window:
		return key, clearAssigned(fields, op.Assignments)
	case *logical.Unnest:
		if n.Dependency().PreservesKey {
			return key, clearAssigned(fields, op.Assignments)
		}
	case *logical.Repartition:
		return op.Key(), fields
	case *logical.Rekey:
		return op.Key, fields
	case *logical.Sort:
		return key[:op.PartitionParts], nil
	case *logical.Limit:
		return key[:op.PartitionParts], nil
	case *logical.Partitioned:
		return key[:op.PartitionParts], nil
	case *logical.Aggregate:
		if n.Scalar {
			return op.GroupBy, nil
		}
		return op.GroupBy, op.GroupBy[op.PartitionParts:]
	case *logical.Union:
		if !op.Renumber {
			return slices.Insert(slices.Clone(op.Inputs[input].Key), op.PartitionParts, nil), op.Inputs[input].Fields
		}
	case *logical.AsOfJoin:
		if input == logical.Primary {
			return listJoinSources(op.OutputKey, input, nil), listJoinSources(op.OutputFields, input, nil)
		}
	case *logical.Join:
		switch {
		case op.Kind == logical.InnerJoin:
			return listJoinSources(op.OutputKey, input, &op.Keys), listJoinSources(op.OutputFields, input, &op.Keys)
		case input != logical.Primary || op.Kind == logical.OuterJoin:
		case len(op.OutputKey)+len(op.OutputFields) == 0:
			return key, fields
		default:
			return listJoinSources(op.OutputKey, input, nil), listJoinSources(op.OutputFields, input, nil)
		}
	}
	return nil, nil
}

func clearAssigned(fields []*logical.Expr, assignments logical.Assignments) []*logical.Expr {
	for _, a := range assignments {
		if a.Field < len(fields) {
			fields[a.Field] = nil
		}
	}
	return fields
}

// listJoinSources returns the columns of one input that a join's outputs equal.
// equalKeys, if not nil, has keys that are equal in every output row.
func listJoinSources(outputs []logical.JoinOutput, input int, equalKeys *[2][]*logical.Expr) []*logical.Expr {
	sources := make([]*logical.Expr, len(outputs))
	for i, output := range outputs {
		switch {
		case output.Expr == nil || !output.Expr.IsColumnRef():
		case output.Input == input:
			sources[i] = output.Expr
		case equalKeys != nil:
			if part := slices.IndexFunc(equalKeys[1-input], func(e *logical.Expr) bool { return isSameColumn(e, output.Expr) }); part >= 0 {
				sources[i] = equalKeys[input][part]
			}
		}
	}
	return sources
}
