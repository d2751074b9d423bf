package bind

import (
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
	"edk/template"
)

var joinKinds = map[template.JoinKind]struct {
	kind      logical.JoinKind
	preserved int // the side that every output row has
}{
	template.InnerJoin: {logical.InnerJoin, left},
	template.LeftJoin:  {logical.LeftJoin, left},
	template.RightJoin: {logical.LeftJoin, right},
	template.OuterJoin: {logical.OuterJoin, noSide},
	template.SemiJoin:  {logical.SemiJoin, left},
	template.AntiJoin:  {logical.AntiJoin, left},
}

func (b *binder) bindJoin(leftInput *logical.Node, stage *template.Join) *logical.Node {
	kind := joinKinds[stage.Kind()]
	rightInput, partitionParts := b.bindCollection(stage.RightInput)
	if kind.preserved != left { // each partition keeps the right's rows, so each needs its own copy
		rightInput, partitionParts = b.broadcastToPartitions(rightInput, partitionParts), b.partitionParts
	}
	if rightInput == nil {
		return nil
	}
	j := b.newJoinBinder(stage.Pos, leftInput, rightInput, partitionParts)
	j.bindKeys(stage.Pairing, !stage.Where.Given())

	op := &logical.Join{Kind: kind.kind, Swapped: kind.preserved == right, Many: stage.Many}
	if stage.Where.Given() {
		op.Condition = j.bindCondition(stage.Where)
	}
	n := newNode(op, leftInput.Schema, leftInput, rightInput)
	if !op.IsFilter() {
		j.bindOutputFields([2]template.Selections{stage.LeftSelections, stage.RightSelections}, stage.RightPrefix.Text, kind.preserved)
		n.Schema = j.bindSchema(stage.Many, kind.preserved)
	}
	if op.JoinSpec = j.JoinSpec; op.Swapped {
		swapInputs(n, &op.JoinSpec)
	}
	return b.bindOutputKey(n, stage.OutputKey)
}

func swapInputs(n *logical.Node, spec *logical.JoinSpec) {
	slices.Reverse(n.Inputs)
	slices.Reverse(spec.Keys[:])
	for _, outputs := range [][]logical.JoinOutput{spec.OutputKey, spec.OutputFields} {
		for i := range outputs {
			outputs[i].Input = 1 - outputs[i].Input
		}
	}
}

func (j *joinBinder) bindCondition(condition template.Expr) *logical.Expr {
	s := j.newScope(column.Schema{}, 0)
	for side, name := range sideNames {
		s.Records = append(s.Records, expr.Record{Name: name, Fields: j.scopes[side].schema.Fields})
	}
	s.Explain = func(name string, isCall bool) (problem, hint string) {
		for side, sideScope := range j.scopes {
			if !isCall && sideScope.fields.find(name) >= 0 {
				return "`where` must say which side " + name + " is from", "write " + sideNames[side] + "." + name
			}
		}
		return explainMisplacedCall(name, isCall)
	}
	return s.bindCondition(condition)
}

// bindSchema binds the output key.
func (j *joinBinder) bindSchema(many bool, preserved int) column.Schema {
	schema := column.Schema{Fields: j.fields.fields}
	switch {
	case many:
		schema.Key = slices.Concat(j.appendOutputKey(left, 0), j.appendOutputKey(right, j.PartitionParts))
		if preserved != left {
			schema.Key = logical.ClearNames(schema.Key)
		}
		for part := range j.PartitionParts {
			j.OutputKey[part].Fallback = j.Keys[right][part]
		}
	case preserved != noSide:
		schema.Key = j.appendOutputKey(preserved, 0)
		schema.Positional = j.scopes[preserved].schema.Positional
	case len(j.Keys[left]) == j.PartitionParts && !j.invalidKeys:
		j.diagnostics.Addf(j.pos, "an outerJoin is keyed by the join value, and this one matches on `where` alone").
			Hintf("add `many: true` to key it by the two rows' keys")
	default:
		schema.Key = j.bindCoalescedKey()
	}
	return schema
}

// bindCoalescedKey keys an outer join by the join value.
func (j *joinBinder) bindCoalescedKey() []column.Field {
	exprs := make([]*logical.Expr, len(j.Keys[left]))
	for i := range exprs {
		output := coalesce(j.Keys[left][i].Uncast(), j.Keys[right][i].Uncast())
		j.OutputKey, exprs[i] = append(j.OutputKey, output), output.Expr
	}
	key := j.describeKey(exprs)
	for i, part := range key {
		if i < j.PartitionParts || !j.isSharedOutput(part.Name) {
			key[i].Name = ""
		}
	}
	return key
}
