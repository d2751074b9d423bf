package sql

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// bindTableFunction returns the rows of ref for each row of input, which is nil unless the call is lateral.
func (s *scope) bindTableFunction(ref *ast.TableFunctionRef, input *relation, keepsEmpty bool) fromClause {
	defer s.enter(ref)()
	call, ok := ref.Function.(*ast.FunctionExpression)
	s.rejectIf(!ok, "this table function", "use range, generate_series or unnest")
	name := strings.ToLower(call.FunctionName)
	s.rejectIf(!slices.Contains([]string{"range", "generate_series", "unnest"}, name), "table function "+name,
		"use range, generate_series or unnest; to read a file, write its path in single quotes, as in FROM 'orders.csv'")
	args := s.withClause("a table function's arguments").bindArguments(name, call.Arguments)
	res := result{names: []string{name}}
	if node := s.newConstantRange(name, args); node != nil && input == nil && !ref.WithOrdinality {
		return s.nameResult(s.newResult(node), cmp.Or(ref.Alias, name), ref.ColumnNameAlias, ref.Sample)
	}
	if name != "unnest" {
		args = []*expr.Expr{s.callFunction(name, args...)}
	}
	s.rejectIf(len(args) != 1, "UNNEST of other than one list", "call it once for each list")
	if input == nil {
		input = new(s.newSingleRow())
	}
	item, ordinal := s.newColumn(name, s.getItemType(args[0])), s.newColumn("ordinality", intType)
	res.relation, res.trees = s.unnest(*input, args[0], getID(item), getID(ordinal), keepsEmpty), []*expr.Expr{item}
	if ref.WithOrdinality {
		res.names, res.trees = append(res.names, "ordinality"), append(res.trees, ordinal)
	}
	return s.nameResult(res, cmp.Or(ref.Alias, name), ref.ColumnNameAlias, ref.Sample)
}

// newConstantRange returns the node for range or generate_series of int constants, and nil for any other call.
func (b *binder) newConstantRange(name string, args []*expr.Expr) *logical.Node {
	if name == "unnest" || len(args) == 0 || len(args) > 3 {
		return nil
	}
	bounds := [3]int64{0, 0, 1} // start, stop and step
	for i, arg := range args {
		value, ok := getConstantInt(arg)
		if !ok {
			return nil
		}
		bounds[max(i, 2-len(args))] = value
	}
	if bounds[2] == 0 {
		panic(b.errorf("the step of %s is 0", name).Hintf("give a positive or negative step"))
	}
	step := big.NewInt(bounds[2])
	distance := new(big.Int).Sub(big.NewInt(bounds[1]), big.NewInt(bounds[0]))
	if name == "range" {
		distance.Sub(distance, big.NewInt(int64(step.Sign())))
	}
	count := distance.Quo(distance.Add(distance, step), step)
	if count.Sign() < 0 {
		count.SetInt64(0)
	} else if count.Cmp(big.NewInt(math.MaxInt/2)) > 0 {
		panic(b.errorf("%s would have %s rows", name, count).Hintf("give closer bounds"))
	}
	return logical.NewRange(name, bounds[0], bounds[2], int(count.Int64()))
}

// unnest makes a row of each item of list, with the item and its position from 1 as two further columns.
func (b *binder) unnest(r relation, list *expr.Expr, itemID, ordinalID int, keepsEmpty bool) relation {
	itemType := b.getItemType(list)
	r = b.require(r, list)
	item := expr.NewColumn(expr.ColumnRef{Kind: expr.VariableColumn}, column.Field{Name: "item", Type: itemType})
	index := expr.NewColumn(expr.ColumnRef{Kind: expr.VariableColumn, Index: 1}, column.Field{Name: "index", Type: intType})
	op := &logical.Unnest{Collection: b.lower(b.cast(list, column.ListOf(itemType)), r), KeepEmpty: keepsEmpty, Assignments: logical.Assignments{
		{Field: len(r.ids), Expr: logical.NewExpr(item, logical.Source{})},
		{Field: len(r.ids) + 1, Expr: logical.NewExpr(b.call("+", index, newInt(1)), logical.Source{})},
	}}
	schema := column.Schema{Key: append(slices.Clip(r.node.Schema.Key), column.Field{Type: intType}), Fields: b.extendSchema(r, itemID, ordinalID).Fields}
	return r.withNode(newNode(op, schema, r.node), itemID, ordinalID)
}

// An unnestCall is UNNEST in a select list.
type unnestCall struct{ list, item *expr.Expr }

func (s *scope) bindUnnest(call *ast.FunctionExpression) *expr.Expr {
	s.rejectIf(!s.allowsUnnest, "UNNEST in "+s.clause, "use it in the select list or in FROM")
	inner := *s
	inner.allowsUnnest, inner.clause = false, "UNNEST"
	args := inner.bindArguments("unnest", call.Arguments)
	s.rejectIf(len(args) != 1 || getKind(args[0]) == column.Struct, "UNNEST of other than one list", "expand a struct with x.*")
	item := s.newColumn("unnest", s.getItemType(args[0]))
	s.block.unnests, s.block.features = append(s.block.unnests, unnestCall{args[0], item}), s.block.features|hasUnnest
	return item
}

// applyUnnests unnests the lists of calls side by side, padding the shorter ones with null.
func (b *binder) applyUnnests(r relation, calls []unnestCall) relation {
	if len(calls) == 0 {
		return r
	}
	ordinalID := getID(b.newColumn("ordinality", intType))
	if len(calls) == 1 {
		return b.unnest(r, calls[0].list, getID(calls[0].item), ordinalID, false)
	}
	sizes := mapSlice(calls, func(call unnestCall) *expr.Expr { return b.call("coalesce", b.call("size", call.list), newInt(0)) })
	index := b.newColumn("index", intType)
	r = b.unnest(r, b.call("lists.range", b.call("greatest", sizes...)), getID(index), ordinalID, false)
	for _, call := range calls {
		r = b.appendColumn(r, getID(call.item), b.call(expr.IndexOperator, call.list, index))
	}
	return r
}
