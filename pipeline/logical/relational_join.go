package logical

import (
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/expr"
)

// The kinds that NewJoin turns into a LeftJoin.
const (
	RightJoin JoinKind = "Right"
	// SingleJoin fails if a left row has a second match, as a scalar subquery does.
	SingleJoin JoinKind = "Single"
)

// NewJoin joins the pairs of rows for which condition is true, or all pairs if it is nil. condition reads the fields
// of left and then those of right, which are also the output's unless the kind gives only left rows. A repeated name
// gets a suffix. The key is left's, followed by right's if a left row can have several matches.
func NewJoin(kind JoinKind, left, right *Node, condition *Expr, pos Position) *Node {
	if kind == RightJoin {
		return newRightJoin(left, right, condition, pos)
	}
	op := &Join{Kind: kind, IsRelational: true, JoinSpec: JoinSpec{Pos: pos}}
	n := &Node{Op: op, Schema: left.Schema, Inputs: []*Node{left, right}}
	op.setCondition(n, condition)
	switch kind {
	case SemiJoin, AntiJoin:
		return n
	case MarkJoin:
		n.Schema.Fields = append(slices.Clip(n.Schema.Fields), column.Field{Type: column.Bool.Type()})
		return n
	case SingleJoin:
		op.Kind = LeftJoin
	default:
		op.Many = kind == OuterJoin || !op.IsToOne(n)
	}
	n.Schema = op.setOutputs(n, op.Many)
	if kind == OuterJoin {
		// An unmatched row of each side may have a null key, so a last part says whether the left row is present.
		op.OutputKey = append(op.OutputKey, JoinOutput{Input: Primary, Expr: NewExpr(NewBool(true), Source{})})
		n.Schema.Key = append(n.Schema.Key, column.Field{Type: column.Bool.Type()})
	}
	return n
}

func newRightJoin(left, right *Node, condition *Expr, pos Position) *Node {
	leftWidth, rightWidth := len(left.Schema.Fields), len(right.Schema.Fields)
	row, order := slices.Concat(right.Schema.Fields, left.Schema.Fields), make([]int, leftWidth+rightWidth)
	for i := range order {
		order[i] = (i + rightWidth) % len(order)
	}
	if condition != nil {
		swapped := condition.ToTree().ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr { return NewFieldTree(row, order[ref.Index]) })
		condition = NewExpr(swapped, condition.Source)
	}
	return SelectFields(NewJoin(LeftJoin, right, left, condition, pos), order)
}

// WithJoinCondition returns a copy of the relational join n, with the same key, for another kind and condition.
func (n *Node) WithJoinCondition(kind JoinKind, condition *Expr) *Node {
	op := *n.Op.(*Join)
	op.Kind = kind
	op.setCondition(n, condition)
	return n.WithOp(&op)
}

// ListJoinFields returns the row that the condition of a relational join reads.
func (n *Node) ListJoinFields() []column.Field {
	return slices.Concat(n.Inputs[Primary].Schema.Fields, n.Inputs[Secondary].Schema.Fields)
}

// FindInputs reports which inputs of the join n a tree over ListJoinFields reads.
func (n *Node) FindInputs(tree *expr.Expr) (reads [2]bool) {
	fields, width := tree.Fields(), len(n.Inputs[Primary].Schema.Fields)
	if len(fields) > 0 {
		reads = [2]bool{fields[0] < width, fields[len(fields)-1] >= width}
	}
	return reads
}

// ToInputTree returns a tree over ListJoinFields that reads only one input as a tree over that input.
func (n *Node) ToInputTree(tree *expr.Expr, input int) *expr.Expr {
	offset := input * len(n.Inputs[Primary].Schema.Fields)
	return tree.ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
		return NewFieldTree(n.Inputs[input].Schema.Fields, ref.Index-offset)
	})
}

// splitOperands returns the operands of a comparison as an expression over each input, if each reads a different one.
func (n *Node) splitOperands(operands [2]*expr.Expr, source Source) (exprs [2]*Expr, isSwapped, ok bool) {
	onlyPrimary, onlySecondary := [2]bool{true, false}, [2]bool{false, true}
	if isSwapped = n.FindInputs(operands[0]) == onlySecondary; isSwapped {
		slices.Reverse(operands[:])
	}
	if n.FindInputs(operands[0]) != onlyPrimary || n.FindInputs(operands[1]) != onlySecondary {
		return exprs, false, false
	}
	for input, operand := range operands {
		exprs[input] = NewExpr(n.ToInputTree(operand, input), source).ResolveIn(n.Inputs[input].Schema)
	}
	return exprs, isSwapped, true
}

// setKeys makes keys of the equalities between n's inputs in condition, and returns its other conjuncts.
func (spec *JoinSpec) setKeys(n *Node, condition *Expr) (residual []*expr.Expr) {
	spec.Keys, spec.NullSafeKeys = [2][]*Expr{}, 0
	for _, conjunct := range condition.Conjuncts() {
		equality, ok := conjunct.AsEquality()
		var keys [2]*Expr
		if ok {
			keys, _, ok = n.splitOperands(equality.Operands, condition.Source)
		}
		if !ok {
			residual = append(residual, conjunct)
			continue
		}
		index := len(spec.Keys[Primary])
		if equality.NullSafe {
			index = spec.NullSafeKeys
			spec.NullSafeKeys++
		}
		for input, key := range keys {
			spec.Keys[input] = slices.Insert(spec.Keys[input], index, key)
		}
	}
	return residual
}

// Conjuncts returns the operands of the && operators at the top of e, without any that is the constant true. e may be nil.
func (e *Expr) Conjuncts() []*expr.Expr {
	if e == nil {
		return nil
	}
	return slices.DeleteFunc(e.ToTree().Conjuncts(), func(conjunct *expr.Expr) bool {
		v, ok := conjunct.Constant()
		return ok && v.True(0)
	})
}

// NewConjunction returns the conjunction of trees, or nil if there are none.
func NewConjunction(trees []*expr.Expr, source Source) *Expr {
	if len(trees) == 0 {
		return nil
	}
	return (&Expr{Source: source}).WithTree(expr.And(trees...))
}

func (op *Join) setCondition(n *Node, condition *Expr) {
	op.On, op.Condition = condition, nil
	residual := op.setKeys(n, condition)
	if residual == nil {
		return
	}
	row, width := n.ListJoinFields(), len(n.Inputs[Primary].Schema.Fields)
	op.Condition = condition.WithTree(expr.And(residual...).ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
		record := expr.ColumnRef{Kind: expr.RecordColumn, Index: ref.Index}
		if ref.Index >= width {
			record.Record, record.Index = 1, ref.Index-width
		}
		return expr.NewColumn(record, row[ref.Index])
	}))
}

// setOutputs outputs the fields of both of n's inputs under the primary input's key or, with many, under both keys.
func (spec *JoinSpec) setOutputs(n *Node, many bool) column.Schema {
	schema := column.Schema{Fields: n.ListJoinFields(), Positional: !many && n.Inputs[Primary].Schema.Positional}
	taken, seen := countNames(schema.Fields), map[string]int{}
	for i, field := range schema.Fields {
		if seen[field.Name]++; field.Name != "" && seen[field.Name] > 1 {
			for suffix := seen[field.Name]; taken[schema.Fields[i].Name] > 0; suffix++ {
				schema.Fields[i].Name = fmt.Sprintf("%s_%d", field.Name, suffix)
			}
			taken[schema.Fields[i].Name]++
		}
	}
	for input, source := range n.Inputs {
		offset := len(spec.OutputFields)
		for _, e := range NewFieldRefs(source.Schema) {
			spec.OutputFields = append(spec.OutputFields, JoinOutput{Input: input, Expr: e})
		}
		if input == Secondary && !many {
			break
		}
		for _, e := range NewKeyRefs(source.Schema) {
			part := column.Field{Type: e.Type}
			if e.Field >= 0 {
				part.Name = schema.Fields[offset+e.Field].Name
			}
			spec.OutputKey, schema.Key = append(spec.OutputKey, JoinOutput{Input: input, Expr: e}), append(schema.Key, part)
		}
	}
	return schema
}

// NewAnyJoin evaluates SQL's `x op ANY (subquery)` for each left row. That is true if comparison is true for a right row
// that satisfies condition, else null if it is null for one, and else false. Both read the row of NewJoin, and condition may be nil.
// A MarkJoin appends the value, a SemiJoin keeps the rows where it is true, and an AntiJoin those where it is false.
func NewAnyJoin(kind JoinKind, left, right *Node, condition, comparison *Expr, pos Position) *Node {
	if kind != SemiJoin {
		right = NewShared("subquery", right)
	}
	n, width := left, len(left.Schema.Fields)
	// join tests for a right row that satisfies condition and tests.
	join := func(kind JoinKind, tests ...*expr.Expr) {
		row, markCount := slices.Concat(n.Schema.Fields, right.Schema.Fields), len(n.Schema.Fields)-width
		tree := expr.And(append(condition.Conjuncts(), tests...)...).ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr {
			if ref.Index < width {
				return nil
			}
			return NewFieldTree(row, ref.Index+markCount)
		})
		n = NewJoin(kind, n, right, NewExpr(tree, comparison.Source), pos)
	}
	if join(kind, comparison.ToTree()); kind == SemiJoin {
		return n
	}
	// Testing each operand of an equality for null takes a pass over one input, and not over all pairs.
	nullTests := []*expr.Expr{expr.IsNull(comparison.ToTree())}
	if equality, ok := comparison.ToTree().AsEquality(); ok && !equality.NullSafe {
		nullTests = []*expr.Expr{expr.IsNull(equality.Operands[0]), expr.IsNull(equality.Operands[1])}
	}
	for _, test := range nullTests {
		join(kind, test)
	}
	if kind == AntiJoin {
		return n
	}
	var marks []*expr.Expr
	for i := width; i < len(n.Schema.Fields); i++ {
		marks = append(marks, NewFieldTree(n.Schema.Fields, i))
	}
	value := expr.Or(marks[0], expr.And(expr.NewConstant(column.Nulls(column.Bool.Type(), 1)), expr.Or(marks[1:]...)))
	return NewProject(n, append(column.Names(left.Schema.Fields), ""), append(NewFieldRefs(left.Schema), NewExpr(value, comparison.Source)))
}

// NewAsOfJoin returns an InnerJoin or LeftJoin of each left row with the nearest right row that satisfies
// condition, which reads the row of NewJoin and has equalities and one inequality between the inputs.
func NewAsOfJoin(kind JoinKind, left, right *Node, condition *Expr, pos Position) (*Node, error) {
	width := len(left.Schema.Fields) + len(right.Schema.Fields)
	if kind == InnerJoin {
		right = AppendFields(right, []string{""}, NewExpr(NewBool(true), Source{}))
	}
	op := &AsOfJoin{JoinSpec: JoinSpec{Pos: pos}, Direction: "forward"}
	n := &Node{Op: op, Inputs: []*Node{left, right}}
	residual, ok, isSwapped := op.setKeys(n, condition), false, false
	var inequality expr.Inequality
	if len(residual) == 1 {
		if inequality, ok = residual[0].AsInequality(); ok {
			op.Times, isSwapped, ok = n.splitOperands([2]*expr.Expr{inequality.Lesser, inequality.Greater}, condition.Source)
		}
	}
	if !ok {
		return nil, errors.New("the condition of an ASOF JOIN must be equalities and exactly one inequality, each between the two tables")
	}
	if op.Strict = inequality.Strict; isSwapped {
		op.Direction = "backward"
	}
	if n.Schema = op.setOutputs(n, false); kind != InnerJoin {
		return n, nil
	}
	matched := NewFilter(n, NewConjunction([]*expr.Expr{NewFieldTree(n.Schema.Fields, width)}, Source{}))
	return SelectFields(matched, listFields(n)[:width]), nil
}
