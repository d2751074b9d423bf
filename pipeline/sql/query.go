package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A commonTable is an entry of WITH, which is bound at its first use.
type commonTable struct {
	name        string
	definition  *ast.CommonTableExpr
	scope       *scope // where it is defined; its cte is the previous entry
	correlation *correlation

	node      *logical.Node
	names     []string
	hasDomain bool
	isUsed    bool
}

func (b *binder) bindQuery(query ast.QueryNode, outer *scope) result {
	defer b.enter(query)()
	b.countTable()
	s := outer.newChild(nil)
	for _, entry := range query.CTEMapRef().Entries {
		s.cte = &commonTable{name: entry.Name, definition: entry.CTE, scope: s.newChild(nil), correlation: b.correlation}
	}
	switch q := query.(type) {
	case *ast.SelectNode:
		return s.bindSelect(q)
	case *ast.SetOperationNode:
		inputs := mapSlice(q.Inputs, func(input ast.QueryNode) result { return b.bindQuery(input, s) })
		return s.bindResultModifiers(q.Modifiers, b.combineResults(q.SetOpType, q.SetOpAll, inputs))
	case *ast.RecursiveCTENode:
		return s.bindRecursive(q)
	}
	panic(b.newUnsupportedError("a statement that writes", "SQL only reads"))
}

func (b *binder) countTable() {
	if b.tableCount++; b.tableCount > 4*maxTables {
		panic(b.newComplexityError(b.span.Start))
	}
}

// findCommonTable returns the CTE with name, or nil.
func (s *scope) findCommonTable(name string) *commonTable {
	table := s.cte
	for table != nil && !strings.EqualFold(table.name, name) {
		table = table.scope.cte
	}
	return table
}

func (b *binder) scanCommonTable(table *commonTable) result {
	if table.isUsed = true; table.node == nil {
		b.rejectIf(table.definition.KeyTargets != nil, "USING KEY", "use UNION or UNION ALL alone")
		res := b.bindWithin(table.correlation, func() result { return b.materialize(b.bindQuery(table.definition.Query, table.scope)) })
		table.node, table.hasDomain = logical.NewShared(table.name, res.node), res.hasDomain
		table.names = b.renameColumns(res.names, table.definition.Aliases)
	}
	res := b.newResult(table.node)
	res.names, res.trees = table.names, res.trees[:len(table.names)]
	if res.hasDomain = table.hasDomain; res.hasDomain {
		b.rejectIf(b.correlation != table.correlation, "reading a correlated CTE from a nested subquery", "repeat its query there")
		copy(res.ids[len(table.names):], b.correlation.domain.ids)
	}
	return res
}

// renameColumns applies a list of column aliases.
func (b *binder) renameColumns(names, aliases []string) []string {
	if len(aliases) > len(names) {
		panic(b.errorf("%d column aliases are given for %d columns", len(aliases), len(names)).Hintf("remove the extra aliases"))
	}
	return deduplicateNames(slices.Concat(aliases, names[len(aliases):]))
}

func (s *scope) bindRecursive(query *ast.RecursiveCTENode) result {
	s.rejectIf(query.KeyTargets != nil, "USING KEY", "use UNION or UNION ALL alone")
	anchor := s.bindQuery(query.Left, s)
	anchor.names = s.renameColumns(anchor.names, query.Aliases)
	seed := anchor
	seed.trees = mapSlice(anchor.trees, func(tree *expr.Expr) *expr.Expr {
		if _, isConstant := tree.Constant(); isConstant && getKind(tree) == column.Null {
			return newNull(intType)
		}
		return tree
	})
	seed = s.project(seed.relation, seed.names, seed.trees)
	inner := s.newChild(nil)
	inner.cte = &commonTable{name: query.CTEName, scope: s, names: seed.names, node: logical.NewWorkingTable(query.CTEName, seed.node.Schema.Fields)}
	step := s.bindQuery(query.Right, inner)
	if !inner.cte.isUsed {
		return s.bindResultModifiers(query.Modifiers, s.combineResults(ast.SetOpUnion, query.UnionAll, []result{anchor, step}))
	}
	s.rejectIf(len(query.Modifiers) > 0, "ORDER BY or LIMIT in a recursive CTE", "put it in the query that reads the CTE")
	s.checkWidth(step, len(seed.names))
	for i, tree := range step.trees {
		step.trees[i] = s.cast(tree, seed.trees[i].Type())
	}
	step = s.project(step.relation, seed.names, step.trees)
	s.rejectIf(seed.hasDomain || step.hasDomain, "a correlated recursive CTE", "start the recursion from all rows, and join its result")
	return s.newResult(logical.NewRecursive(query.CTEName, seed.node, step.node, !query.UnionAll, s.getPosition()))
}

func (b *binder) checkWidth(res result, expected int) {
	if len(res.trees) != expected {
		panic(b.errorf("the query has %d columns, expected %d", len(res.trees), expected).Hintf("give both sides the same number of columns"))
	}
}

// combineResults applies a set operation.
func (b *binder) combineResults(operation ast.SetOperationType, all bool, inputs []result) result {
	if operation == ast.SetOpUnionByName {
		alignByName(inputs)
	}
	names, hasDomain := inputs[0].names, false
	types := make([]column.Type, len(names))
	for i, input := range inputs {
		b.checkWidth(input, len(names))
		inputs[i].relation = b.require(input.relation, input.trees...)
		hasDomain = hasDomain || inputs[i].hasDomain
		for j, tree := range input.trees {
			types[j] = b.unifySetTypes(types[j], tree.Type())
		}
	}
	nodes := mapSlice(inputs, func(input result) *logical.Node {
		if hasDomain {
			input.relation = b.addDomain(input.relation)
		}
		trees := make([]*expr.Expr, len(types))
		for j, tree := range input.trees {
			trees[j] = b.cast(tree, types[j])
		}
		return b.project(input.relation, names, trees).node
	})
	node := nodes[0]
	switch operation {
	case ast.SetOpExcept:
		for _, next := range nodes[1:] {
			node = logical.NewExcept(node, next, all)
		}
	case ast.SetOpIntersect:
		for _, next := range nodes[1:] {
			node = logical.NewIntersect(node, next, all)
		}
	default:
		if node = logical.NewUnionAll(nodes...); !all {
			node = logical.NewDistinctRows(node)
		}
	}
	res := b.newResult(node)
	res.names, res.trees, res.hasDomain = names, res.trees[:len(names)], hasDomain
	if hasDomain {
		copy(res.ids[len(names):], b.correlation.domain.ids)
	}
	return res
}

// unifySetTypes is unifyTypes, except that any type unifies with text.
func (b *binder) unifySetTypes(x, y column.Type) column.Type {
	if x.Kind == column.String || y.Kind == column.String {
		return stringType
	}
	return b.unifyTypes(x, y)
}

// alignByName gives each of inputs the columns of all, with null for those that it lacks.
func alignByName(inputs []result) {
	var names []string
	for _, input := range inputs {
		for _, name := range input.names {
			if findName(names, name) < 0 {
				names = append(names, name)
			}
		}
	}
	for i, input := range inputs {
		inputs[i].names, inputs[i].trees = names, mapSlice(names, func(name string) *expr.Expr {
			if j := findName(input.names, name); j >= 0 {
				return input.trees[j]
			}
			return newNull(column.Type{})
		})
	}
}
