package bind

import (
	"fmt"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/text"
	"edk/pipeline/logical"
	"edk/template"
)

// An aggregateBinder binds an aggregate or a pivot.
type aggregateBinder struct {
	*binder

	op     *logical.Aggregate
	input  *logical.Node
	rows   *scope // of the arguments of aggregate calls
	groups *scope // of what surrounds the calls: the output's fields so far
}

func (b *binder) newAggregateBinder(input *logical.Node, groupBy template.Selections, isRollup bool) aggregateBinder {
	rows := b.newRowScope(input)
	names, exprs := rows.bindSelections(groupBy)
	if isRollup {
		input, exprs = b.expandRollup(input, groupBy, exprs)
		names = append(names, groupingLevel)
	}
	op := &logical.Aggregate{GroupBy: rows.prependPartition(exprs), PartitionParts: b.partitionParts}
	key := logical.ClearNames(b.describeKey(op.GroupBy))
	for i, name := range names {
		key[b.partitionParts+i].Name = name
	}
	groups := b.newScope(column.Schema{Key: key, Fields: key[b.partitionParts:]}, b.partitionParts)
	groups.AggregateNames = aggregate.Names()
	groups.ResolveAggregateCall = func(name string) (func([]*expr.Expr) (column.Type, error), *expr.Scope) {
		if !aggregate.Is(name) {
			return nil, nil
		}
		return func(args []*expr.Expr) (column.Type, error) {
			f, err := aggregate.Bind(name, logical.DescribeArguments(args))
			if err != nil {
				return column.Type{}, err
			}
			return f.Type, nil
		}, &rows.Scope
	}
	groups.Explain = func(name string, isCall bool) (string, string) {
		if !isCall && rows.fields.find(name) >= 0 {
			return fmt.Sprintf("field %q has a value for each row, not for each group", name),
				fmt.Sprintf("add it to group_by, or aggregate it, as in first(%s)", name)
		}
		return explainMisplacedCall(name, isCall)
	}
	return aggregateBinder{b, op, input, rows, groups}
}

// groupingLevel names the field that counts the group_by fields that a row of a rollup totals over.
const groupingLevel = "grouping_level"

// expandRollup repeats input's rows for each prefix of keys, longest first. It returns the keys and the level over those rows.
func (b *binder) expandRollup(input *logical.Node, groupBy template.Selections, keys []*logical.Expr) (*logical.Node, []*logical.Expr) {
	sets := [][]int{{}}
	for i, selection := range groupBy {
		if selection.Name.Text == groupingLevel {
			b.diagnostics.Addf(selection.Name.Pos, "the result would have two fields named %q", groupingLevel).Hintf("rename this one")
		}
		sets = slices.Insert(sets, 0, append(slices.Clone(sets[0]), i))
	}
	expanded, refs := logical.NewExpand(input, keys, sets)
	for i, selection := range groupBy {
		refs[i].Name = selection.Name.Text
	}
	refs[len(groupBy)].Name = groupingLevel
	return expanded, refs
}

func (a aggregateBinder) addOutput(name template.Name, e *logical.Expr) {
	a.appendField(a.groups.fields, name, e.Type, "rename one of them")
	a.groups.setSchema(a.groups.schema.Key)
	a.op.Outputs = append(a.op.Outputs, e)
}

func (a aggregateBinder) finishNode(input *logical.Node) *logical.Node {
	n := newNode(a.op, a.groups.schema, input)
	if n.Scalar = len(a.op.GroupBy) == a.partitionParts; n.Scalar {
		n.Schema.Fields = column.PlainSchema(column.StructOf(n.Schema.Fields...)).Fields
	}
	if n.Scalar && a.partition != nil && !a.partition.hasRowsInEveryPartition(input) {
		n.Inputs = append(n.Inputs, a.partition.keys)
	}
	return n
}

func (b *binder) bindAggregate(input *logical.Node, stage *template.Aggregate) *logical.Node {
	a := b.newAggregateBinder(input, stage.GroupBy, stage.Rollup)
	for _, selection := range stage.Aggregations {
		a.addOutput(selection.Name, a.groups.bindExpr(selection.Expr))
	}
	return a.finishNode(a.input)
}

func (b *binder) bindPivot(input *logical.Node, stage *template.Pivot) *logical.Node {
	a := b.newAggregateBinder(input, stage.GroupBy, false)
	pivot, cell := a.rows.bindFieldOrExpr(stage.Name), a.groups.bindExpr(stage.Aggregation)
	a.op.Pivot, a.op.PivotValues = pivot, []*expr.Expr{}
	listed := column.NewGroupTable()
	for _, value := range stage.Values {
		if pivot.Type.Kind != column.Null { // which no value can match
			v, err := value.Vector(pivot.Type)
			if err != nil {
				b.diagnostics.Add(err)
				return nil
			}
			if _, newRows := listed.Add([]*column.Vector{v}, 1); newRows == nil {
				b.diagnostics.Addf(value.Pos, "value %s is listed twice", text.Describe([]*column.Vector{v}, 0))
			}
			a.op.PivotValues = append(a.op.PivotValues, expr.NewConstant(v))
		}
		a.addOutput(template.Name{Text: value.Text(), Pos: value.Pos}, cell)
	}
	report := b.newReport("warn", "rows that pivot leaves out, as `values` does not list their "+stage.Name.Text, stage.Pos)
	unlisted := &logical.Check{Report: report, Condition: pivot, AllowedValues: a.op.PivotValues, Message: pivot}
	return a.finishNode(newNode(unlisted, input.Schema, input))
}
