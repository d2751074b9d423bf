package optimize

import (
	"slices"

	"edk/pipeline/logical"
)

// traceColumns returns, for each key part and field of n, its expression over one
// input, or nil. ok says that dropping rows of that input drops exactly their output rows.
func traceColumns(n *logical.Node, input int) (key, fields []*logical.Expr, ok bool) {
	schema := n.Inputs[input].Schema
	if n.Inputs[input].Scalar || n.Scalar {
		return nil, nil, false
	}
	switch op := n.Op.(type) {
	case *logical.Merge, *logical.Filter:
		return logical.NewKeyRefs(schema), logical.NewFieldRefs(schema), true
	case *logical.Project:
		return logical.NewKeyRefs(schema), op.Exprs, true
	case *logical.Assign:
		return logical.NewKeyRefs(schema), withoutAssigned(logical.NewFieldRefs(schema), op.Assignments), true
	case *logical.Repartition:
		return op.Key(), logical.NewFieldRefs(schema), true
	case *logical.Join:
		key, fields = logical.NewKeyRefs(schema), logical.NewFieldRefs(schema)
		if !op.TestsExistence() {
			key, fields = traceJoinOutputs(op.OutputKey, input), traceJoinOutputs(op.OutputFields, input)
		}
		return key, fields, input == logical.Primary && op.Kind != logical.OuterJoin || op.Kind == logical.InnerJoin
	case *logical.AsOfJoin:
		return traceJoinOutputs(op.OutputKey, input), traceJoinOutputs(op.OutputFields, input), input == logical.Primary
	case *logical.Aggregate:
		return nil, keepGroupKeys(op.GroupBy, op.GroupBy), input == 0 && op.PartitionParts == 0
	case *logical.Window:
		return nil, withoutAssigned(keepGroupKeys(logical.NewFieldRefs(schema), op.PartitionBy), op.Assignments), true
	case *logical.Union:
		return nil, op.Inputs[input].Fields, !op.Renumber
	}
	return nil, nil, false
}

func withoutAssigned(fields []*logical.Expr, assignments logical.Assignments) []*logical.Expr {
	for field := range assignments.Fields().All() {
		if field < len(fields) {
			fields[field] = nil
		}
	}
	return fields
}

// keepGroupKeys returns exprs with nil for each that can differ between the rows of a group.
func keepGroupKeys(exprs, groupBy []*logical.Expr) []*logical.Expr {
	groupFields, kept := map[int]bool{}, slices.Clone(exprs)
	for _, key := range groupBy {
		groupFields[key.Field] = true
	}
	for i, e := range exprs {
		if !groupFields[e.Field] || !hasOneFormPerValue(e.Type) {
			kept[i] = nil
		}
	}
	return kept
}

func traceJoinOutputs(outputs []logical.JoinOutput, input int) []*logical.Expr {
	exprs := make([]*logical.Expr, len(outputs))
	for i, output := range outputs {
		if output.Input == input {
			exprs[i] = output.Expr
		}
	}
	return exprs
}

// An inputField is a field of one input of a node.
type inputField struct{ input, field int }

// traceField returns the input fields that a field of n equals in every output row, counting the other
// side of an inner or semi join's equality. Rows in which one of them has some value give exactly the output
// rows with that value. For a Union it returns each input's field, where that is not computed.
func traceField(n *logical.Node, field int) (sources []inputField) {
	for input := range n.Inputs {
		if _, fields, ok := traceColumns(n, input); ok && field < len(fields) && fields[field] != nil && fields[field].Field >= 0 {
			sources = append(sources, inputField{input, fields[field].Field})
		}
	}
	if join := asRelationalJoin(n); join != nil && len(sources) == 1 && canFilterInput(join, logical.Primary) {
		own := sources[0]
		for i, key := range join.Keys[own.input] {
			if other := join.Keys[1-own.input][i]; key.Field == own.field && other.Field >= 0 {
				return append(sources, inputField{1 - own.input, other.Field})
			}
		}
	}
	return sources
}
