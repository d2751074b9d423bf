package workspaces_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var (
	sqlTableColumns = []sqlColumn{{"id", sqlInt}, {"a", sqlInt}, {"b", sqlInt}, {"x", sqlDouble}, {"m", sqlDecimal}, {"s", sqlText}, {"d", sqlDate}, {"f", sqlBool}}
	sqlTableSizes   = map[string]int{"t1": 17, "t2": 9, "t3": 3, "t0": 0}
)

// A sqlRelation is a query or a FROM clause, with the columns that it provides.
type sqlRelation struct {
	text    string
	columns []sqlColumn
}

func (g *sqlGenerator) newAlias() string {
	g.aliasCount++
	return "r" + strconv.Itoa(g.aliasCount)
}

func (g *sqlGenerator) aliasRelation(r sqlRelation) sqlRelation {
	alias := g.newAlias()
	aliased := sqlRelation{text: r.text + " as " + alias}
	for _, c := range r.columns {
		aliased.columns = append(aliased.columns, sqlColumn{alias + "." + c.text, c.kind})
	}
	return aliased
}

func (g *sqlGenerator) generateTable(depth int) sqlRelation {
	switch {
	case depth > 0 && g.isOneIn(3):
		query := g.generateQuery(depth - 1)
		return g.aliasRelation(sqlRelation{"(" + query.text + ")", query.columns})
	case g.isOneIn(25):
		return g.aliasRelation(sqlRelation{"(select range as n from range(-1, 4))", []sqlColumn{{"n", sqlInt}}})
	}
	return g.aliasRelation(sqlRelation{g.choose("t1", "t1", "t1", "t1", "t2", "t2", "t2", "t3", "t3", "t0"), sqlTableColumns})
}

func (g *sqlGenerator) generateMatch(left, right []sqlColumn) string {
	kind := pickOne(g, []sqlKind{sqlInt, sqlInt, sqlInt, sqlText, sqlDate})
	operator := g.choose("=", "=", "=", "=", "=", "<", "is not distinct from")
	condition := fmt.Sprintf("%s %s %s", g.generateOperand(left, kind), operator, g.generateOperand(right, kind))
	if g.isOneIn(3) {
		condition = "(" + condition + ") and " + g.generateExpr(slices.Concat(left, right), sqlBool, 1)
	}
	return condition
}

func (g *sqlGenerator) generateFrom(depth int) sqlRelation {
	from := g.generateTable(depth)
	for range pickOne(g, []int{0, 0, 0, 1, 1, 2}) {
		right, kind := g.generateTable(depth), g.choose("inner", "inner", "left", "left", "right", "full", "semi", "anti", "cross")
		if from.text += " " + kind + " join " + right.text; kind != "cross" {
			from.text += " on " + g.generateMatch(from.columns, right.columns)
		}
		if kind != "semi" && kind != "anti" {
			from.columns = slices.Concat(from.columns, right.columns)
		}
	}
	return from
}

// generateSubquery returns an expression over a subquery, which is often correlated with scope.
func (g *sqlGenerator) generateSubquery(scope []sqlColumn) sqlColumn {
	inner := g.generateTable(0)
	body := " from " + inner.text
	if !g.isOneIn(4) {
		body += " where " + g.generateMatch(scope, inner.columns)
	}
	switch kind, negation := pickOne(g, sqlKinds), g.choose("", "not "); g.IntN(3) {
	case 0:
		return sqlColumn{"(" + negation + "exists (select 1" + body + "))", sqlBool}
	case 1:
		return sqlColumn{fmt.Sprintf("(%s %sin (select %s%s))", g.generateOperand(scope, kind), negation, g.generateOperand(inner.columns, kind), body), sqlBool}
	}
	aggregate := g.generateAggregate(inner.columns)
	return sqlColumn{"(select " + aggregate.text + body + ")", aggregate.kind}
}

func (g *sqlGenerator) generateWhere(scope []sqlColumn) string {
	switch g.IntN(6) {
	case 0, 1:
		return " where " + g.generateExpr(scope, sqlBool, 2)
	case 2:
		subquery := g.generateSubquery(scope)
		if subquery.kind != sqlBool {
			subquery.text += " >= " + g.generateOperand(scope, subquery.kind)
		}
		return " where " + subquery.text + g.choose("", "", " or "+g.generateExpr(scope, sqlBool, 1))
	}
	return ""
}

func formatSelect(modifier string, items []sqlColumn, rest string) sqlRelation {
	query, texts := sqlRelation{}, []string{}
	for i, item := range items {
		name := "c" + strconv.Itoa(i)
		query.columns, texts = append(query.columns, sqlColumn{name, item.kind}), append(texts, item.text+" as "+name)
	}
	query.text = "select " + modifier + strings.Join(texts, ", ") + rest
	return query
}

func (g *sqlGenerator) generateSelect(depth int) sqlRelation {
	from := g.generateFrom(depth)
	rest := " from " + from.text + g.generateWhere(from.columns)
	if g.isOneIn(3) {
		return g.generateGrouping(from.columns, rest)
	}
	var items []sqlColumn
	for range 1 + g.IntN(3) {
		kind := pickOne(g, sqlKinds)
		items = append(items, sqlColumn{g.generateExpr(from.columns, kind, g.IntN(3)), kind})
	}
	switch g.IntN(8) {
	case 0:
		items = append(items, g.generateSubquery(from.columns))
	case 1, 2:
		items = append(items, g.generateWindowCall(from.columns))
		if g.isOneIn(3) {
			rest += fmt.Sprintf(" qualify rank() over (partition by %s order by %s) <= 2", pickOne(g, from.columns).text, pickOne(g, from.columns).text)
		}
	}
	return formatSelect(g.choose("", "", "", "", "distinct "), items, rest)
}

func (g *sqlGenerator) generateGrouping(scope []sqlColumn, rest string) sqlRelation {
	var items []sqlColumn
	var groups []string
	for range g.IntN(3) {
		if c := pickOne(g, scope); !slices.Contains(groups, c.text) {
			items, groups = append(items, c), append(groups, c.text)
		}
	}
	if list := strings.Join(groups, ", "); list != "" {
		rest += " group by " + g.choose(list, list, list, "all", "rollup ("+list+")", "cube ("+list+")", "grouping sets (("+list+"), ())")
	}
	for range 1 + g.IntN(2) {
		items = append(items, g.generateAggregate(scope))
	}
	if g.isOneIn(4) {
		aggregate := g.generateAggregate(scope)
		rest += " having " + aggregate.text + g.choose(" >= ", " <> ") + g.generateLiteral(aggregate.kind)
	}
	return formatSelect("", items, rest)
}

func (g *sqlGenerator) generateQuery(depth int) sqlRelation {
	query := g.generateSelect(depth)
	switch g.IntN(12) {
	case 0, 1:
		from, items := g.generateTable(0), slices.Clone(query.columns)
		for i, item := range items {
			items[i].text = g.generateExpr(from.columns, item.kind, g.IntN(2))
		}
		operator := g.choose("union", "union all", "union all", "intersect", "intersect all", "except", "except all")
		query.text = fmt.Sprintf("(%s) %s (%s)", query.text, operator, formatSelect("", items, " from "+from.text).text)
	case 2:
		query.text = fmt.Sprintf("%s limit %d offset %d", g.addTotalOrder(query), g.IntN(6), g.IntN(2))
	case 3:
		name := g.newAlias()
		left, right := g.aliasRelation(sqlRelation{name, query.columns}), g.aliasRelation(sqlRelation{name, query.columns})
		body := formatSelect("", []sqlColumn{pickOne(g, left.columns), pickOne(g, right.columns)},
			fmt.Sprintf(" from %s left join %s on %s", left.text, right.text, g.generateMatch(left.columns, right.columns)))
		query = sqlRelation{fmt.Sprintf("with %s as (%s) %s", name, query.text, body.text), body.columns}
	}
	return query
}

func (g *sqlGenerator) addTotalOrder(query sqlRelation) string {
	var terms []string
	for _, i := range g.Perm(len(query.columns)) {
		terms = append(terms, query.columns[i].text+g.generateDirection())
	}
	return fmt.Sprintf("select * from (%s) order by %s", query.text, strings.Join(terms, ", "))
}

// generateStatement returns a query, and whether the order of its rows is defined.
func (g *sqlGenerator) generateStatement(mayFail bool) (text string, isOrdered bool) {
	switch g.IntN(30) {
	case 0:
		return fmt.Sprintf("with recursive r(n) as (select a from t2 %s select n + 1 from r where n < %d) select n from r", g.choose("union", "union all"), g.IntN(6)), false
	case 1:
		return fmt.Sprintf("select l.id, r.id as match from t1 l asof %s join t2 r on %sl.a %s r.id",
			g.choose("", "left"), g.choose("", "l.f = r.f and "), g.choose(">=", ">", "<=", "<")), false
	case 2:
		return fmt.Sprintf("select distinct on (%s) * from t1 order by %[1]s, a%s, id", pickOne(g, sqlTableColumns).text, g.generateDirection()), true
	case 3:
		return fmt.Sprintf("select %s, t1.id, t2.id as other from t1 %s join t2 using (%[1]s)", g.choose("a", "s", "d"), g.choose("", "left", "right", "full")), false
	case 4:
		if from := g.generateTable(0); mayFail {
			return "select " + g.fillPattern(pickOne(g, sqlFailingPatterns), from.columns, sqlInt, 1) + " as c0 from " + from.text, false
		}
	}
	query := g.generateQuery(g.IntN(3))
	if g.isOneIn(4) {
		return g.addTotalOrder(query), true
	}
	return query.text, false
}

// generateRow returns a row's cells as text, with "" for null.
func (g *sqlGenerator) generateRow(id int) []string {
	cells := []string{strconv.Itoa(id)}
	for _, c := range sqlTableColumns[1:] {
		if cells = append(cells, pickOne(g, sqlLiterals[c.kind])); g.isOneIn(5) {
			cells[len(cells)-1] = ""
		}
	}
	return cells
}
