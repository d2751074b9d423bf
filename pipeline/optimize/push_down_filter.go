package optimize

import (
	"slices"

	"edk/internal/expr"
	"edk/pipeline/logical"
)

// maxInlinedNodes bounds a condition into which computed fields are substituted, which could otherwise double at each projection.
const maxInlinedNodes = 200

// pushDownFilters moves each conjunct of a filter or of a relational join's condition as near to a scan as it
// can go, and gives it to the scan to check against min/max statistics. One that reads both inputs of a
// relational inner join becomes part of its condition, and so a key if it is an equality.
func pushDownFilters(root *logical.Node, c *Context) *logical.Node {
	return root.Rewrite(func(n *logical.Node) *logical.Node {
		if filter, ok := n.Op.(*logical.Filter); ok {
			return c.pushDownFilter(n.Inputs[0], filter.Condition.WithTree(filter.Condition.ToTree()))
		}
		if join := asRelationalJoin(n); join != nil && c.canMovePast(n) {
			return c.pushDownJoinCondition(n, join)
		}
		return n
	})
}

// canMovePast reports whether rows may be dropped before n sees them.
func (c *Context) canMovePast(n *logical.Node) bool { return c.isLenient || !n.CanFail() }

func (c *Context) pushDownFilter(input *logical.Node, condition *logical.Expr) *logical.Node {
	if condition.CanFail() && !c.isLenient { // it must see exactly the rows that reach it now
		return addFilter(input, condition)
	}
	// The conjuncts that cannot fail go first, since they may guard the others. Those stay together if they
	// read the same columns, so that a false one still suppresses the failure of another.
	var fallible [][]*expr.Expr
	for _, conjunct := range condition.Conjuncts() {
		if !conjunct.CanFail() {
			input = c.pushInto(input, condition.WithTree(conjunct))
		} else if last := len(fallible) - 1; last >= 0 && slices.Equal(fallible[last][0].Columns(), conjunct.Columns()) {
			fallible[last] = append(fallible[last], conjunct)
		} else {
			fallible = append(fallible, []*expr.Expr{conjunct})
		}
	}
	for _, conjuncts := range fallible {
		input = c.pushInto(input, condition.WithTree(expr.And(conjuncts...)))
	}
	return input
}

func (c *Context) pushDownJoinCondition(n *logical.Node, join *logical.Join) *logical.Node {
	var remaining []*expr.Expr
	var pushed [2][]*expr.Expr
	for _, conjunct := range join.On.Conjuncts() {
		input, reads := logical.Secondary, n.FindInputs(conjunct)
		if reads[logical.Primary] {
			input = logical.Primary
		}
		if reads[1-input] || !canFilterInput(join, input) {
			remaining = append(remaining, conjunct)
		} else {
			pushed[input] = append(pushed[input], n.ToInputTree(conjunct, input))
		}
	}
	if pushed[logical.Primary] == nil && pushed[logical.Secondary] == nil {
		return n
	}
	for input, conjuncts := range pushed {
		if conjuncts != nil {
			n = n.WithInput(input, c.pushDownFilter(n.Inputs[input], logical.NewConjunction(conjuncts, join.On.Source)))
		}
	}
	return n.WithJoinCondition(join.Kind, logical.NewConjunction(remaining, join.On.Source))
}

// addFilter puts a filter directly above n.
func addFilter(n *logical.Node, condition *logical.Expr) *logical.Node {
	switch op := n.Op.(type) {
	case *logical.Filter:
		if !op.Condition.CanFail() && !condition.CanFail() && op.Condition.HiddenKeyParts == condition.HiddenKeyParts {
			return addFilter(n.Inputs[0], conjoin(op.Condition, condition))
		}
	case *logical.Scan:
		if len(condition.Tree.Bounds()) > 0 {
			n = editOp(n, op, func(scan *logical.Scan) { scan.Predicate = condition })
		}
	}
	return logical.NewFilter(n, condition)
}

// conjoin returns existing && added, or existing if it has that conjunct already. existing may be nil.
func conjoin(existing, added *logical.Expr) *logical.Expr {
	conjuncts := existing.Conjuncts()
	if slices.ContainsFunc(conjuncts, added.Tree.Equal) {
		return existing
	}
	conjunction := added.WithTree(expr.And(append(conjuncts, added.Tree)...))
	if logical.AnyCanFail(existing) { // an error message names the source
		conjunction.Source = existing.Source
	}
	return conjunction
}

// pushInto filters n's rows, below n if possible.
func (c *Context) pushInto(n *logical.Node, condition *logical.Expr) *logical.Node {
	if rewritten := c.pushBelow(n, condition); rewritten != nil {
		return rewritten
	}
	return addFilter(n, condition)
}

// pushBelow returns n with condition applied to its inputs, or nil if that is not equivalent.
func (c *Context) pushBelow(n *logical.Node, condition *logical.Expr) *logical.Node {
	if !c.canMovePast(n) {
		return nil
	}
	switch op := n.Op.(type) {
	case *logical.Filter: // addFilter merges the two, unless this one can go further
		if condition.CanFail() && !isEquality(condition.Tree) { // op may guard it
			return nil
		}
		if rewritten := c.pushBelow(n.Inputs[0], condition); rewritten != nil {
			return n.WithInput(0, rewritten)
		} else if op.Condition.CanFail() && !condition.CanFail() {
			return n.WithInput(0, addFilter(n.Inputs[0], condition))
		}
		return nil
	case *logical.Union:
		return c.pushIntoEachInput(n, condition)
	case *logical.Join:
		if op.IsRelational && op.Kind == logical.LeftJoin && !op.IsSingle(n) && rejectsUnmatchedRows(n, condition) {
			n = n.WithJoinCondition(logical.InnerJoin, op.On)
			return c.pushInto(c.pushDownJoinCondition(n, asRelationalJoin(n)), condition)
		}
	}
	for index, input := range n.Inputs {
		if translated := c.translate(condition, n, index); translated != nil {
			return n.WithInput(index, c.pushInto(input, translated))
		}
	}
	if join := asRelationalJoin(n); join != nil && join.Kind == logical.InnerJoin && !condition.ReadsKey() {
		return n.WithJoinCondition(join.Kind, conjoin(join.On, condition))
	}
	return nil
}

func isEquality(tree *expr.Expr) bool {
	_, ok := tree.AsEquality()
	return ok && len(tree.Fields()) > 1
}

func (c *Context) pushIntoEachInput(n *logical.Node, condition *logical.Expr) *logical.Node {
	rewritten := n.WithOp(n.Op)
	rewritten.Inputs = make([]*logical.Node, len(n.Inputs))
	for index, input := range n.Inputs {
		translated := c.translate(condition, n, index)
		if translated == nil {
			return nil
		}
		rewritten.Inputs[index] = c.pushInto(input, translated)
	}
	return rewritten
}

// rejectsUnmatchedRows reports whether condition drops each row of the left join n that has no match.
func rejectsUnmatchedRows(n *logical.Node, condition *logical.Expr) bool {
	width := len(n.Inputs[logical.Primary].Schema.Fields)
	return condition.Tree.RejectsNulls(func(ref expr.ColumnRef) bool { return ref.Kind == expr.FieldColumn && ref.Index >= width })
}

// translate returns condition, which reads n's rows, over one input of n, or nil if it cannot be applied there.
func (c *Context) translate(condition *logical.Expr, n *logical.Node, input int) *logical.Expr {
	key, fields, ok := traceColumns(n, input)
	if !ok {
		return nil
	}
	// Computing a field twice pays only if the condition can then pass a join or a blocking node.
	canInline, isInlined := c.isLenient && !n.Inputs[input].IsRescannable(), false
	columns := map[expr.ColumnRef]*expr.Expr{}
	for _, ref := range condition.Tree.Columns() {
		exprs, index := fields, ref.Index
		if ref.Kind == expr.KeyColumn {
			exprs, index = key, condition.HiddenKeyParts+ref.Index
		}
		if index >= len(exprs) || exprs[index] == nil {
			return nil
		}
		e := exprs[index]
		if !e.IsColumnRef() && (!canInline || e.CanFail() || e.HiddenKeyParts > 0) {
			return nil
		}
		columns[ref], isInlined = e.ToTree(), isInlined || !e.IsColumnRef()
	}
	translated := condition.WithTree(condition.Tree.ReplaceColumns(func(ref expr.ColumnRef) *expr.Expr { return columns[ref] }))
	if translated.HiddenKeyParts = 0; isInlined && translated.Tree.HasMoreNodes(maxInlinedNodes) {
		return nil
	}
	return translated
}
