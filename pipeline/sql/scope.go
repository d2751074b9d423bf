package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/expr"
)

// A binding is a column that a FROM clause makes visible.
type binding struct {
	table, name string
	tree        *expr.Expr
	// isQualifiedOnly marks one side of a USING column, which only table.name and table.* reach.
	isQualifiedOnly bool
	// isUnqualifiedOnly marks the merged USING column.
	isUnqualifiedOnly bool
}

// A scope resolves the names in one clause.
type scope struct {
	*binder

	parent   *scope
	bindings []binding
	cte      *commonTable // the last of those in scope
	block    *selectBlock // nil outside a SELECT's clauses
	// isLateralProbe makes a use of bindings panic with the scope, for bindUnlessLateral.
	isLateralProbe bool
	locals         []binding // lambda parameters, innermost first

	clause                          string // for diagnostics
	allowsAggregates, allowsWindows bool
	allowsUnnest                    bool
	// prefersAliases resolves a name to a select item before a column that is not grouped.
	prefersAliases bool
}

func (s *scope) newChild(bindings []binding) *scope {
	return &scope{binder: s.binder, parent: s, bindings: bindings, cte: s.cte, clause: "this clause"}
}

// withClause returns s for a clause that allows no aggregate, window function or UNNEST.
func (s *scope) withClause(clause string) *scope {
	restricted := *s
	if s.isLateralProbe {
		restricted = *s.newChild(nil)
	}
	restricted.clause, restricted.prefersAliases = clause, false
	restricted.allowsAggregates, restricted.allowsWindows, restricted.allowsUnnest = false, false, false
	return &restricted
}

// findBinding returns the index of the column with name, in table unless that is empty, or -1.
func (b *binder) findBinding(bindings []binding, table, name string) int {
	var matches []int
	b.chargeOperations(len(bindings) / 64)
	for i, candidate := range bindings {
		if strings.EqualFold(candidate.name, name) && candidate.isVisibleIn(table) {
			matches = append(matches, i)
		}
	}
	if len(matches) == 0 {
		return -1
	}
	first, last := bindings[matches[0]], bindings[matches[len(matches)-1]]
	if len(matches) > 1 && first.table == last.table { // a stream's fields may differ in letter case alone
		matches = slices.DeleteFunc(matches, func(i int) bool { return bindings[i].name != name })
	}
	if len(matches) != 1 {
		panic(b.errorf("column name %q is ambiguous", name).Hintf("write %s.%s or %s.%s", first.table, first.name, last.table, last.name))
	}
	return matches[0]
}

func (c binding) isVisibleIn(table string) bool {
	if table == "" {
		return !c.isQualifiedOnly
	}
	return !c.isUnqualifiedOnly && strings.EqualFold(c.table, table)
}

// resolveLocally returns the column or alias that path starts with, and the struct fields that follow, or nil.
func (s *scope) resolveLocally(path []string) (*expr.Expr, []string) {
	for _, local := range s.locals {
		if strings.EqualFold(local.name, path[0]) {
			return local.tree, path[1:]
		}
	}
	if len(path) > 1 {
		if i := s.findBinding(s.bindings, path[0], path[1]); i >= 0 {
			return s.bindings[i].tree, path[2:]
		}
	}
	if s.prefersAliases && len(path) == 1 && !s.isGrouped(path[0]) {
		if tree := s.resolveAlias(path[0]); tree != nil {
			return tree, nil
		}
	}
	if i := s.findBinding(s.bindings, "", path[0]); i >= 0 {
		return s.bindings[i].tree, path[1:]
	}
	return s.resolveAlias(path[0]), path[1:]
}

func (s *scope) isGrouped(name string) bool {
	return slices.ContainsFunc(s.bindings, func(c binding) bool {
		return strings.EqualFold(c.name, name) && slices.Contains(s.block.groupKeys, c.tree)
	})
}

// resolveAlias returns the select item with an alias, or nil. An item is visible once it is bound.
func (s *scope) resolveAlias(name string) *expr.Expr {
	if s.block == nil {
		return nil
	}
	for _, item := range slices.Backward(s.block.items) {
		if item.hasAlias && strings.EqualFold(item.name, name) {
			return s.useItem(item)
		}
	}
	return nil
}

func (s *scope) bindColumnRef(ref *ast.ColumnRefExpression) *expr.Expr {
	path := ref.ColumnNames
	for level := s; level != nil; level = level.parent {
		if tree, fields := level.resolveLocally(path); tree != nil {
			if level.isLateralProbe {
				panic(level)
			}
			if id, ok := tree.Field(); ok && s.allowsAggregates {
				s.columns[id].firstUse = cmp.Or(s.columns[id].firstUse, s.span)
			}
			for _, field := range fields {
				if !getKind(tree).Nested() && getKind(tree) != column.Null {
					panic(s.errorf("%q is of type %s, and has no field %q", path[0], tree.Type(), field).Hintf("check the table's alias"))
				}
				tree = s.selectField(tree, field)
			}
			return tree
		}
	}
	name := path[len(path)-1]
	if keyword := strings.ToLower(name); len(path) == 1 && slices.Contains([]string{"current_date", "current_timestamp", "localtimestamp"}, keyword) {
		return s.callFunction(keyword)
	}
	var tables, names []string
	for level := s; level != nil; level = level.parent {
		for _, c := range level.bindings {
			if tables = append(tables, c.table); len(path) == 1 || c.isVisibleIn(path[0]) {
				names = append(names, c.name)
			}
		}
	}
	s.rejectIf(len(path) == 1 && findName(tables, name) >= 0, "using table "+name+" as a value", "name one of its columns, as in "+name+".x")
	if len(path) > 1 && names == nil {
		panic(s.errorf("there is no table %q here", path[0]).Suggest(path[0], slices.Compact(tables)))
	}
	panic(s.errorf("there is no column %q here", strings.Join(path, ".")).Hintf("write text in single quotes").Suggest(name, names))
}

// expandStar returns the columns that * or table.* stands for.
func (s *scope) expandStar(star *ast.StarExpression) (columns []binding) {
	defer s.enter(star)()
	s.rejectIf(star.Columns || star.Expr != nil, "COLUMNS or a pattern after *", "list the columns, or write * EXCLUDE (a, b)")
	columns = slices.DeleteFunc(slices.Clone(s.bindings), func(c binding) bool { return !c.isVisibleIn(star.RelationName) })
	if len(columns) == 0 && star.RelationName != "" {
		parent := s.bindColumnRef(&ast.ColumnRefExpression{ColumnNames: []string{star.RelationName}})
		s.rejectIf(getKind(parent) != column.Struct, ".* on type "+parent.Type().String(), "use it on a table or a struct")
		for _, field := range parent.Type().Fields {
			columns = append(columns, binding{name: field.Name, tree: s.selectField(parent, field.Name)})
		}
	}
	original := slices.Clone(columns)
	edit := func(path []string, apply func(c *binding)) {
		name, isFound := path[len(path)-1], false
		for i, c := range original {
			if strings.EqualFold(c.name, name) && (len(path) == 1 || strings.EqualFold(c.table, path[0])) {
				s.rejectIf(len(path) > 1 && c.isUnqualifiedOnly, "a qualified USING column in EXCLUDE or RENAME", "leave out the table's name")
				apply(&columns[i])
				isFound = true
			}
		}
		if !isFound && (len(path) == 1 || s.findBinding(s.bindings, path[0], name) < 0) {
			panic(s.errorf("* has no column %q", strings.Join(path, ".")).Suggest(name, mapSlice(original, func(c binding) string { return c.name })))
		}
	}
	for _, entry := range star.ReplaceList {
		edit([]string{entry.Key}, func(c *binding) { c.name, c.tree = entry.Key, s.bindExpr(entry.Expr) })
	}
	for _, entry := range star.RenameList {
		edit(entry.Key.Path, func(c *binding) { c.name = entry.Name })
	}
	for _, name := range star.ExcludeList {
		edit([]string{name}, func(c *binding) { c.tree = nil })
	}
	for _, name := range star.QualifiedExcludeList {
		edit(name.Path, func(c *binding) { c.tree = nil })
	}
	return slices.DeleteFunc(columns, func(c binding) bool { return c.tree == nil })
}
