package sql

import (
	"slices"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// An aggregateCall is a call of one of the engine's aggregates, and the column that holds its result.
type aggregateCall struct {
	name   string
	args   []*expr.Expr
	column *expr.Expr
	source logical.Source
}

// A groupingCall is GROUPING(keys…).
type groupingCall struct {
	keys   []*expr.Expr
	column *expr.Expr
	offset int
}

func (s *scope) checkAggregateIsAllowed(name string) {
	if !s.allowsAggregates {
		panic(s.errorf("aggregate function %s cannot be used in %s", name, s.clause).Hintf("filter groups with HAVING, or aggregate in a subquery"))
	}
	s.block.features |= hasAggregate
}

func (s *scope) bindAggregate(name string, e *ast.FunctionExpression) *expr.Expr {
	s.checkAggregateIsAllowed(name)
	inner, block := s.withClause("the arguments of an aggregate"), s.block
	c := &aggregation{functionCall: functionCall{s.binder, name, inner.bindArguments(name, e.Arguments)}, isDistinct: e.Distinct}
	if e.Filter != nil {
		c.filter = inner.bindCondition(e.Filter)
	}
	c.order = inner.bindSortKeys(e.OrderBys)
	ids := listIDs(c.args...)
	s.rejectIf(len(ids) > 0 && s.correlation.isOuter(slices.Max(ids)), "an aggregate of the enclosing query's columns in a subquery", "compute it in the enclosing query")
	c.numberRows = func(partition []*expr.Expr, order []sortKey) *expr.Expr {
		number := s.newColumn("row_number", intType)
		block.rowNumbers = append(block.rowNumbers, windowCall{name: "rowNumber", column: number, windowSpec: windowSpec{partition: partition, order: order}})
		return number
	}
	c.emit = func(function string, args ...*expr.Expr) *expr.Expr {
		i := slices.IndexFunc(block.aggregates, func(call aggregateCall) bool {
			return call.name == function && slices.EqualFunc(call.args, args, (*expr.Expr).Equal)
		})
		if i < 0 {
			f, err := aggregate.Bind(function, logical.DescribeArguments(args))
			c.checkBinding(err)
			source := logical.Source{Text: s.getText(s.span), Pos: s.getPosition()}
			i, block.aggregates = len(block.aggregates), append(block.aggregates, aggregateCall{function, args, s.newColumn(function, f.Type), source})
		}
		if block.mayLackGroup && slices.Contains([]string{"count", "countIf", "countDistinct"}, function) {
			return s.call("coalesce", block.aggregates[i].column, newInt(0))
		}
		return block.aggregates[i].column
	}
	return c.translate()
}

func (s *scope) bindGrouping(operands []ast.Expr) *expr.Expr {
	s.checkAggregateIsAllowed("GROUPING")
	call := groupingCall{mapSlice(operands, s.withClause("GROUPING").bindExpr), s.newColumn("grouping", intType), s.span.Start}
	s.block.groupings = append(s.block.groupings, call)
	return call.column
}

// applyAggregate computes the block's aggregates for each of sets. With pullsUp, it also groups by the correlation.
func (s *scope) applyAggregate(r relation, sets [][]int, pullsUp bool) relation {
	block, relink := s.block, func([]*expr.Expr) {}
	keys := block.groupKeys
	if pullsUp {
		keys, relink = s.groupByCorrelation()
	}
	r = s.require(r, keys...)
	for _, call := range block.rowNumbers {
		r = s.require(r, call.listTrees()...)
	}
	for _, call := range block.aggregates {
		for _, id := range listIDs(call.args...) {
			if !slices.ContainsFunc(block.rowNumbers, func(number windowCall) bool { return getID(number.column) == id }) {
				r = s.require(r, s.columns[id].tree)
			}
		}
	}
	// A key that is a column keeps its id, so that a correlated subquery can read it.
	columns := mapSlice(keys, func(key *expr.Expr) *expr.Expr {
		if id, ok := key.Field(); ok && !pullsUp && !s.correlation.isOuter(id) {
			return s.columns[id].tree
		} else if i := slices.IndexFunc(block.items, func(item selectItem) bool { return item.tree.Equal(key) }); i >= 0 {
			return s.newColumn(block.items[i].name, key.Type())
		}
		return s.newColumn("group", key.Type())
	})
	relink(columns)
	var grouped relation
	setIndex := newInt(0)
	if len(sets) > 1 {
		setIndex = s.newColumn("grouping_set", intType)
		grouped = s.aggregateSets(r, keys, append(slices.Clip(columns), setIndex), sets)
	} else {
		grouped = s.aggregateRows(r, keys, columns)
	}
	for _, call := range block.groupings {
		grouped = s.appendColumn(grouped, getID(call.column), s.call(expr.IndexOperator, s.listGroupingMasks(call, sets), setIndex))
	}
	for i, key := range block.groupKeys {
		grouped.groups = append(grouped.groups, groupKey{key, columns[i]})
	}
	return grouped
}

// listGroupingMasks returns the value of call for each of sets, as a list.
func (s *scope) listGroupingMasks(call groupingCall, sets [][]int) *expr.Expr {
	masks := make([]int64, len(sets))
	for _, key := range call.keys {
		index := slices.IndexFunc(s.block.groupKeys, key.Equal)
		if index < 0 {
			panic(s.errorAt(call.offset, "an argument of GROUPING is not in GROUP BY").Hintf("pass it only grouping expressions"))
		}
		for i, set := range sets {
			if masks[i] *= 2; !slices.Contains(set, index) {
				masks[i]++
			}
		}
	}
	return s.newList(mapSlice(masks, newInt)...)
}

// aggregateRows groups r by keys, whose values become columns, and by its domain.
func (s *scope) aggregateRows(r relation, keys, columns []*expr.Expr) relation {
	numbers := slices.Clone(s.block.rowNumbers)
	for i := range numbers {
		numbers[i].partition = slices.Concat(keys, numbers[i].partition)
	}
	r = s.applyWindows(r, numbers)
	domain := s.listDomainColumns(r)
	op := &logical.Aggregate{GroupBy: s.lowerAll(slices.Concat(keys, domain), r)}
	ids := mapSlice(slices.Concat(columns, domain), getID)
	for _, call := range s.block.aggregates {
		args := mapSlice(s.lowerAll(call.args, r), (*logical.Expr).ToTree)
		op.Outputs = append(op.Outputs, logical.NewExpr(expr.NewAggregateCall(call.name, call.column.Type(), args...), call.source))
		ids = append(ids, getID(call.column))
	}
	if len(ids) == 0 {
		return s.newSingleRow()
	}
	fields := s.extendSchema(relation{node: &logical.Node{}}, ids...).Fields
	grouped := relation{node: newNode(op, column.Schema{Key: fields[:len(op.GroupBy):len(op.GroupBy)], Fields: fields}, r.node), ids: ids, hasDomain: r.hasDomain}
	switch {
	case len(op.GroupBy) == 0:
		grouped.node.Schema, grouped.node.Scalar = column.PlainSchema(column.StructOf(fields...)), true
		grouped.node = logical.NewSingleRow(grouped.node)
	case len(keys) == 0: // without GROUP BY, each domain value has a row even if it has no input
		detached, _, condition := s.detachDomain(grouped, s.correlation.domain.ids)
		grouped = s.newJoin(logical.LeftJoin, *s.correlation.domain, detached, condition)
		grouped.hasDomain = true
	}
	return grouped
}

// aggregateSets computes grouping sets. The last of columns is the set's index.
func (s *scope) aggregateSets(r relation, keys, columns []*expr.Expr, sets [][]int) relation {
	isEmpty := func(set []int) bool { return len(set) == 0 }
	if slices.ContainsFunc(sets, isEmpty) {
		r.node = logical.NewShared("grouped", r.node)
	}
	node, refs := logical.NewExpand(r.node, s.lowerAll(keys, r), sets)
	expanded := mapSlice(refs, func(ref *logical.Expr) *expr.Expr { return s.newColumn("", ref.Type) })
	grouped := s.aggregateRows(r.withNode(node, mapSlice(expanded, getID)...), expanded, columns)
	if !slices.ContainsFunc(sets, isEmpty) {
		return grouped
	}
	s.rejectIf(r.hasDomain, "an empty grouping set in a correlated subquery", "compute the total in a subquery of its own")
	// An empty set has a row even if there is no input.
	inputs := []*logical.Node{grouped.node}
	noInput := s.newJoin(logical.AntiJoin, s.newSingleRow(), r.withNode(newNode(&logical.Limit{Count: 1, StopEarly: true}, r.node.Schema, r.node)), nil)
	for i, set := range sets {
		if !isEmpty(set) {
			continue
		}
		values := mapSlice(s.getColumns(grouped.ids), func(c *expr.Expr) *expr.Expr { return newNull(c.Type()) })
		values[len(keys)] = newInt(int64(i))
		for j, call := range s.block.aggregates {
			f, _ := aggregate.Bind(call.name, logical.DescribeArguments(call.args)) // it was bound before
			empty, _ := f.New().Result(1)                                           // no rows cannot overflow
			values[len(columns)+j] = expr.NewConstant(empty)
		}
		inputs = append(inputs, s.project(noInput, column.Names(grouped.node.Schema.Fields), values).node)
	}
	grouped.node = logical.NewUnionAll(inputs...)
	return grouped
}

func (c *functionCall) checkBinding(err error) {
	if err != nil {
		panic(c.newSignatureError().Hintf("%s", err))
	}
}
