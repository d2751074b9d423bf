package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
)

var (
	boolType      = column.Bool.Type()
	intType       = column.Int.Type()
	doubleType    = column.Double.Type()
	stringType    = column.String.Type()
	dateType      = column.Date.Type()
	timestampType = column.Timestamp.Type()
	durationType  = column.Duration.Type()
)

// A treeInfo is where a tree was written, and its size and depth without the leaves.
type treeInfo struct {
	span        ast.Span
	size, depth int
}

func newInt(n int64) *expr.Expr        { return expr.NewConstant(column.OfInts(column.Int, n)) }
func newDouble(x float64) *expr.Expr   { return expr.NewConstant(column.OfDoubles(x)) }
func newString(s string) *expr.Expr    { return expr.NewConstant(column.OfStrings(s)) }
func newNull(t column.Type) *expr.Expr { return expr.NewConstant(column.Nulls(t, 1)) }
func getKind(x *expr.Expr) column.Kind { return x.Type().Kind }

func getConstant(x *expr.Expr, kind column.Kind) (*column.Vector, bool) {
	v, ok := x.Constant()
	return v, ok && v.Type.Kind == kind && !v.IsNull(0)
}

func getConstantInt(x *expr.Expr) (int64, bool) {
	if v, ok := getConstant(x, column.Int); ok {
		return v.Ints[0], true
	}
	return 0, false
}

func getConstantString(x *expr.Expr) (string, bool) {
	if v, ok := getConstant(x, column.String); ok {
		return v.Str(0), true
	}
	return "", false
}

func embedTree(tree *expr.Expr) *expr.Syntax { return &expr.Syntax{Kind: expr.TreeSyntax, Tree: tree} }

// check types syntax, whose embedded trees are operands.
func (b *binder) check(syntax *expr.Syntax, operands ...*expr.Expr) *expr.Expr {
	info := treeInfo{span: b.span, size: 1, depth: 1}
	for _, operand := range operands {
		info.size, info.depth = info.size+b.trees[operand].size, max(info.depth, b.trees[operand].depth+1)
	}
	if b.chargeOperations(1 + info.size/4); info.size > maxTreeSize || info.depth > maxTreeDepth {
		panic(b.newComplexityError(b.span.Start))
	}
	tree, err := expr.Check(syntax, &expr.Scope{Zone: b.env.Zone, Now: b.env.Now, Limit: b.env.CostLimit}, expr.Origin{})
	if failure, ok := errors.AsType[*diag.Error](err); ok {
		panic(b.errorf("%w", failure.Err).Hintf("%s", translateHint(failure)))
	}
	if !slices.Contains(operands, tree) {
		b.trees[tree] = info
	}
	return tree
}

// translateHint replaces a hint that is written in CEL.
func translateHint(failure *diag.Error) string {
	if strings.Contains(failure.Err.Error(), "timezone") {
		return "set a top-level timezone in the template"
	}
	return "check the arguments, and convert their types with CAST(x AS type)"
}

// call returns a call of one of the engine's functions or operators, by its name in CEL.
func (b *binder) call(name string, args ...*expr.Expr) *expr.Expr {
	return b.check(&expr.Syntax{Kind: expr.CallSyntax, Name: name, Args: mapSlice(args, embedTree)}, args...)
}

func (b *binder) choose(condition, then, otherwise *expr.Expr) *expr.Expr {
	return b.call(expr.ConditionalOperator, condition, then, otherwise)
}

// keepIf returns x where condition is true and otherwise null. A nil condition is true.
func (b *binder) keepIf(condition, x *expr.Expr) *expr.Expr {
	if condition == nil {
		return x
	}
	return b.choose(condition, x, newNull(column.Type{}))
}

func (b *binder) isNull(x *expr.Expr) *expr.Expr    { return b.call("==", x, newNull(column.Type{})) }
func (b *binder) isNotNull(x *expr.Expr) *expr.Expr { return b.call("!=", x, newNull(column.Type{})) }

// failIf returns x, except that it fails with message where condition is true.
func (b *binder) failIf(condition *expr.Expr, message string, x *expr.Expr) *expr.Expr {
	if v, ok := getConstant(condition, column.Bool); ok && !v.True(0) {
		return x
	}
	return b.choose(condition, b.call("sqlFail", newString(message)), x)
}

// fold joins operands with an associative operator, in a balanced tree. It skips nil operands, and returns nil if there is no other.
func (b *binder) fold(operator string, operands ...*expr.Expr) *expr.Expr {
	switch operands = slices.DeleteFunc(slices.Clone(operands), func(x *expr.Expr) bool { return x == nil }); len(operands) {
	case 0:
		return nil
	case 1:
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return b.call(operator, b.fold(operator, operands[:half]...), b.fold(operator, operands[half:]...))
}

func (b *binder) newList(items ...*expr.Expr) *expr.Expr {
	return b.check(&expr.Syntax{Kind: expr.ListSyntax, Args: mapSlice(items, embedTree)}, items...)
}

func (b *binder) newStruct(names []string, values ...*expr.Expr) *expr.Expr {
	syntax := &expr.Syntax{Kind: expr.MapSyntax}
	for i, value := range values {
		syntax.Args = append(syntax.Args, embedTree(newString(names[i])), embedTree(value))
	}
	literal := b.check(syntax, values...)
	tree := literal.Struct()
	b.trees[tree] = b.trees[literal]
	return tree
}

// selectField returns the field of a struct that has name in any letter case, or the entry of a map.
func (b *binder) selectField(x *expr.Expr, name string) *expr.Expr {
	if names := column.Names(x.Type().Fields); getKind(x) == column.Struct {
		i := findName(names, name)
		if i < 0 {
			panic(b.errorf("the struct has no field %q", name).Suggest(name, names))
		}
		name = names[i]
	}
	return b.check(&expr.Syntax{Kind: expr.SelectSyntax, Name: name, Args: []*expr.Syntax{embedTree(x)}}, x)
}

// loop applies a list macro, such as map or filter, whose body buildBody makes from the item.
func (b *binder) loop(macro string, list *expr.Expr, buildBody func(item *expr.Expr) *expr.Expr) *expr.Expr {
	name := fmt.Sprintf("item%d", b.loopDepth) // so that a repeated expression gives an equal tree
	b.loopDepth++
	defer func() { b.loopDepth-- }()
	item := b.newComputedColumn(name, b.getItemType(list), func(relation, int) relation {
		panic(b.newUnsupportedError("a subquery, aggregate or window function of a lambda's parameter", "UNNEST the list first"))
	})
	body := buildBody(item)
	return b.check(&expr.Syntax{Kind: expr.CallSyntax, Name: macro, IsMethod: true, Args: []*expr.Syntax{
		embedTree(list), {Kind: expr.NameSyntax, Name: name}, {Kind: expr.TreeSyntax, Tree: body, Name: name, Args: []*expr.Syntax{embedTree(item)}},
	}}, list, body)
}

func (b *binder) getItemType(list *expr.Expr) column.Type {
	switch getKind(list) {
	case column.List:
		return list.Type().Item()
	case column.Null:
		return column.Type{}
	}
	panic(b.errorf("expected a list, not %s", list.Type()).Hintf("make a list with [a, b], list(x) or string_split(s, ',')"))
}
