package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/window"
	"edk/pipeline/logical"
)

type windowSpec struct {
	partition []*expr.Expr
	order     []sortKey
	frame     *logical.Frame // without its values; nil for a function that ignores the frame
	// startValue and endValue are the values of the bounds of a RANGE frame, or nil.
	startValue, endValue *expr.Expr
}

// A windowCall is a call of one of the engine's window functions, and the column that holds its result.
type windowCall struct {
	windowSpec

	name   string
	args   []*expr.Expr
	column *expr.Expr
	source logical.Source
}

func (w windowSpec) listValues() []*expr.Expr {
	return slices.DeleteFunc([]*expr.Expr{w.startValue, w.endValue}, func(value *expr.Expr) bool { return value == nil })
}

func (call windowCall) listTrees() []*expr.Expr {
	return slices.Concat(call.partition, listSortTrees(call.order), call.listValues(), call.args)
}

// canShareNode reports whether one Window node can compute calls over w and other.
func (w windowSpec) canShareNode(other windowSpec) bool {
	hasSameFrame := w.frame == nil || other.frame == nil || *w.frame == *other.frame &&
		(w.startValue == nil) == (other.startValue == nil) && slices.EqualFunc(w.listValues(), other.listValues(), (*expr.Expr).Equal)
	return hasSameFrame && slices.EqualFunc(w.partition, other.partition, (*expr.Expr).Equal) && slices.EqualFunc(w.order, other.order, sortKey.equal)
}

var rankingFunctions = map[string]string{
	"row_number": "rowNumber", "rank": "rank", "dense_rank": "denseRank", "rank_dense": "denseRank",
	"percent_rank": "percentRank", "cume_dist": "cumeDist", "ntile": "ntile",
}

func (s *scope) bindWindow(e *ast.WindowExpression) *expr.Expr {
	name := strings.ToLower(e.FunctionName)
	if !s.allowsWindows {
		panic(s.errorf("window function %s cannot be used in %s", name, s.clause).Hintf("filter on it with QUALIFY, or compute it in a subquery"))
	}
	s.rejectIf(e.Schema != "" || e.Catalog != "", "a qualified function name", "write "+name+" alone")
	s.rejectIf(e.ExcludeClause != ast.WindowExcludeNoOther, "EXCLUDE in a window frame", "end the frame at 1 PRECEDING, or subtract the row's own value")
	s.rejectIf(len(e.ArgOrders) > 0, "ORDER BY in the arguments of a window function", "order the window itself")
	s.block.features |= hasWindow
	inner := s.withClause("a window function")
	inner.allowsAggregates = true
	spec := windowSpec{partition: mapSlice(e.Partitions, inner.bindExpr), order: inner.bindSortKeys(e.Orders)}
	inner.bindFrame(e, &spec)
	c := &aggregation{functionCall: functionCall{s.binder, name, inner.bindArguments(name, e.Arguments)}, isDistinct: e.Distinct}
	for _, arg := range []ast.Expr{e.OffsetExpr, e.DefaultExpr} {
		if arg != nil {
			c.args = append(c.args, inner.bindExpr(arg))
		}
	}
	if e.FilterExpr != nil {
		c.filter = inner.bindCondition(e.FilterExpr)
	}
	c.emit = func(function string, args ...*expr.Expr) *expr.Expr {
		return s.addWindowCall(&c.functionCall, spec, function, args)
	}
	if _, isAggregate := getAggregateFunctions()[name]; isAggregate {
		s.rejectIf(e.IgnoreNulls, "IGNORE NULLS in "+name, "use FILTER (WHERE x IS NOT NULL)")
		return c.translate()
	}
	s.rejectIf(c.isDistinct || c.filter != nil, "DISTINCT or FILTER in "+name, "use them only in aggregates")
	return s.translateWindowFunction(c, spec, e.IgnoreNulls)
}

func (s *scope) translateWindowFunction(c *aggregation, spec windowSpec, ignoresNulls bool) *expr.Expr {
	switch c.name {
	case "first_value", "last_value":
		c.checkArgumentCount(1, 1)
		function := strings.TrimSuffix(c.name, "_value")
		if !ignoresNulls {
			function += "Value"
		}
		return c.emit(function, c.args[0])
	case "lag", "lead":
		return s.translateShift(c, spec, ignoresNulls)
	}
	s.rejectIf(ignoresNulls, "IGNORE NULLS in "+c.name, "use it in first_value, last_value, lag or lead")
	if c.name == "nth_value" {
		c.checkArgumentCount(2, 2)
		return c.emit("nthValue", c.args[0], newInt(c.requireConstantInt(1)))
	}
	function, ok := rankingFunctions[c.name]
	s.rejectIf(!ok, "window function "+c.name, "docs/sql.md lists the supported functions")
	return c.emit(function, c.args...)
}

func (s *scope) translateShift(c *aggregation, spec windowSpec, ignoresNulls bool) *expr.Expr {
	c.checkArgumentCount(1, 3)
	x, offset, isLag := c.args[0], int64(1), c.name == "lag"
	if len(c.args) > 1 {
		offset = c.requireConstantInt(1)
	}
	if offset < 0 {
		offset, isLag = -offset, !isLag
	}
	function, frame := "lead", logical.Frame{Start: logical.FrameBound{Offset: 1}, End: logical.FrameBound{Unbounded: true}}
	if isLag {
		function, frame = "lag", logical.Frame{Start: logical.FrameBound{Unbounded: true}, End: logical.FrameBound{Offset: -1}}
	}
	var value, exists *expr.Expr
	switch {
	case offset == 0:
		return x
	case ignoresNulls:
		s.rejectIf(offset != 1, "IGNORE NULLS with an offset other than 1", "filter out the nulls first")
		spec.frame, spec.startValue, spec.endValue = &frame, nil, nil
		value = s.addWindowCall(&c.functionCall, spec, map[bool]string{true: "last", false: "first"}[isLag], []*expr.Expr{x})
		exists = s.isNotNull(value)
	default:
		if value = c.emit(function, x, newInt(offset)); len(c.args) == 3 {
			exists = s.isNotNull(c.emit(function, newInt(1), newInt(offset)))
		}
	}
	if len(c.args) < 3 {
		return value
	} else if getKind(x) == column.Null {
		return s.choose(exists, value, c.args[2])
	}
	return s.choose(exists, value, s.cast(c.args[2], x.Type()))
}

func (s *scope) addWindowCall(c *functionCall, spec windowSpec, function string, args []*expr.Expr) *expr.Expr {
	if !window.UsesExtent(function) {
		spec.frame, spec.startValue, spec.endValue = nil, nil, nil
	}
	for _, call := range s.block.windows {
		if call.name == function && call.canShareNode(spec) && slices.EqualFunc(call.args, args, (*expr.Expr).Equal) {
			return call.column
		}
	}
	f, err := (&logical.Window{Frame: spec.frame}).BindCall(function, args)
	c.checkBinding(err)
	call := windowCall{spec, function, args, s.newColumn(c.name, f.Type), logical.Source{Text: s.getText(s.span), Pos: s.getPosition()}}
	s.block.windows = append(s.block.windows, call)
	return call.column
}

func (s *scope) bindFrame(e *ast.WindowExpression, spec *windowSpec) {
	isRows := strings.HasSuffix(string(e.FrameStart), "_ROWS") || strings.HasSuffix(string(e.FrameEnd), "_ROWS")
	frame := &logical.Frame{Peers: !isRows}
	frame.Start, spec.startValue = s.bindFrameBound(e.FrameStart, e.StartExpr, spec.order)
	frame.End, spec.endValue = s.bindFrameBound(e.FrameEnd, e.EndExpr, spec.order)
	if len(spec.order) == 0 && *frame == (logical.Frame{Peers: true, Start: logical.FrameBound{Unbounded: true}}) {
		frame.End.Unbounded = true
	}
	spec.frame = frame
}

func (s *scope) bindFrameBound(boundary ast.WindowBoundary, e ast.Expr, order []sortKey) (logical.FrameBound, *expr.Expr) {
	if !strings.HasPrefix(string(boundary), "EXPR_") {
		return logical.FrameBound{Unbounded: strings.HasPrefix(string(boundary), "UNBOUNDED")}, nil
	}
	defer s.enter(e)()
	distance, isPreceding := s.bindExpr(e), strings.Contains(string(boundary), "PRECEDING")
	if !strings.HasSuffix(string(boundary), "_RANGE") {
		offset, ok := getConstantInt(s.cast(distance, intType))
		s.rejectIf(!ok || offset < 0, "a frame offset that is negative, null or not a constant", "write a number, as in 6 PRECEDING")
		if isPreceding {
			offset = -offset
		}
		return logical.FrameBound{Offset: offset}, nil
	}
	if len(order) != 1 {
		panic(s.errorf("a RANGE frame with an offset needs exactly one ORDER BY expression").Hintf("use ROWS, or order by one number or time"))
	}
	if kind := getKind(order[0].tree); getKind(distance) == column.String && (kind == column.Date || kind == column.Timestamp) {
		distance = s.cast(distance, durationType)
	}
	s.rejectIf(!s.isNonNegativeConstant(distance), "a RANGE offset that is negative, null or not a constant", "write a number or an interval")
	operator := "+"
	if isPreceding != order[0].desc {
		operator = "-"
	}
	value := s.applyArithmetic(operator, order[0].tree, distance)
	order[0].tree = s.cast(order[0].tree, value.Type())
	return logical.FrameBound{}, value
}

func (b *binder) isNonNegativeConstant(x *expr.Expr) bool {
	parts := []*expr.Expr{x}
	if getKind(x) == column.Duration {
		parts = b.getInterval(x).listParts()
	}
	return !slices.ContainsFunc(parts, func(part *expr.Expr) bool {
		v, ok := getConstant(b.call(">=", part, newInt(0)), column.Bool)
		return !ok || !v.True(0)
	})
}

// applyWindows computes calls, in as few nodes as their windows allow.
func (b *binder) applyWindows(r relation, calls []windowCall) relation {
	for _, call := range calls {
		r = b.require(r, call.listTrees()...)
	}
	for len(calls) > 0 {
		spec := calls[0].windowSpec
		op := &logical.Window{PartitionBy: b.lowerAll(slices.Concat(b.listDomainColumns(r), spec.partition), r), Order: b.lowerOrdering(spec.order, r)}
		var remaining []windowCall
		var ids []int
		for _, call := range calls {
			if !spec.canShareNode(call.windowSpec) {
				remaining = append(remaining, call)
				continue
			}
			if call.frame != nil {
				spec = call.windowSpec
			}
			tree := expr.NewAggregateCall(call.name, call.column.Type(), mapSlice(b.lowerAll(call.args, r), (*logical.Expr).ToTree)...)
			op.Assignments = append(op.Assignments, logical.Assignment{Field: len(r.ids) + len(ids), Expr: logical.NewExpr(tree, call.source)})
			ids = append(ids, getID(call.column))
		}
		op.Frame = b.lowerFrame(spec, r)
		r, calls = r.withNode(newNode(op, b.extendSchema(r, ids...), r.node), ids...), remaining
	}
	return r
}

func (b *binder) lowerFrame(spec windowSpec, r relation) *logical.Frame {
	if spec.frame == nil {
		return nil
	}
	frame := *spec.frame
	if spec.startValue != nil {
		frame.Start.Value = b.lower(b.cast(spec.startValue, spec.order[0].tree.Type()), r)
	}
	if spec.endValue != nil {
		frame.End.Value = b.lower(b.cast(spec.endValue, spec.order[0].tree.Type()), r)
	}
	return &frame
}
