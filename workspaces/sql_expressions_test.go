package workspaces_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A sqlKind is the type of a generated expression, and its placeholder in a pattern.
type sqlKind byte

const (
	sqlInt     sqlKind = 'I'
	sqlDouble  sqlKind = 'X'
	sqlDecimal sqlKind = 'M'
	sqlText    sqlKind = 'S'
	sqlDate    sqlKind = 'D'
	sqlBool    sqlKind = 'B'
)

var sqlKinds = []sqlKind{sqlInt, sqlInt, sqlInt, sqlDouble, sqlDecimal, sqlText, sqlText, sqlDate, sqlBool}

type sqlColumn struct {
	text string
	kind sqlKind
}

// Doubles are multiples of a power of two, so that no result depends on the order of a sum.
var sqlLiterals = map[sqlKind][]string{
	sqlInt:     {"0", "1", "2", "3", "5", "-1", "-4", "10"},
	sqlDouble:  {"0.5", "-1.25", "2", "0", "7.75"},
	sqlDecimal: {"0.10", "2.50", "-3.75", "0.00", "19.99"},
	sqlText:    {"a", "ab", "B", "abc", "b c", "é", "a%", " x "},
	sqlDate:    {"2024-01-31", "2024-02-29", "2024-03-01", "2023-12-31", "2024-01-01"},
	sqlBool:    {"true", "false"},
}

var sqlTypeNames = map[sqlKind]string{
	sqlInt: "bigint", sqlDouble: "double", sqlDecimal: "decimal(18,2)", sqlText: "varchar", sqlDate: "date", sqlBool: "boolean",
}

// In a pattern, $ and a kind is an operand. $T is the result's kind, and $U one random kind.
var sqlPatterns = map[sqlKind][]string{
	sqlInt: {
		"$I + $I", "$I - $I", "$I * $I", "$I // $I", "$I % $I", "-($I)", "abs($I)", "length($S)", "year($D)", "extract(month from $D)",
		"$D - $D", "cast($B as bigint)", "cast($M as bigint)", "date_diff('day', $D, $D)", "strpos($S, 'b')",
	},
	sqlDouble:  {"$X + $X", "$X - $I", "$X * $I", "$I / 4", "$X / 2", "abs($X)", "floor($X)", "cast($I as double)", "round($X)"},
	sqlDecimal: {"$M + $M", "$M - $M", "$M * 3", "-($M)", "abs($M)"},
	sqlText: {
		"$S || $S", "concat($S, $I)", "upper($S)", "lower($S)", "trim($S)", "substring($S, 2, 2)", "left($S, 1)", "replace($S, 'a', 'zz')",
		"cast($I as varchar)", "cast($D as varchar)", "strftime($D, '%Y-%m')",
	},
	sqlDate: {"$D + 1", "$D - 30", "cast($D + interval 1 month as date)", "cast(date_trunc('month', $D) as date)"},
	sqlBool: {
		"$U = $U", "$U <> $U", "$U < $U", "$U >= $U", "$I <= $I", "$I > $M", "$X < $I", "$B and $B", "$B or $B", "not $B", "$U is null", "$U is not null",
		"$U is distinct from $U", "$U is not distinct from $U", "$U between $U and $U", "$U in ($U, $U)", "$I not in (1, 2, $I)",
		"$S like 'a%'", "$S not like '_b%'", "$S ilike '%b%'", "$B is true", "$B is not false",
	},
}

var sqlGenericPatterns = []string{
	"case when $B then $T else $T end", "case when $B then $T when $B then $T end", "case $U when $U then $T else $T end",
	"coalesce($T, $T)", "nullif($T, $T)", "greatest($T, $T)", "least($T, $T)",
}

// sqlFailingPatterns fail on some rows. Only a final select list uses them, since a plan may skip any other expression.
var sqlFailingPatterns = []string{"$I * 4611686018427387904", "cast($S as bigint)", "$I + 9223372036854775805", "try_cast($S as bigint)"}

type sqlGenerator struct {
	*rand.Rand

	aliasCount int
}

func pickOne[T any](g *sqlGenerator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *sqlGenerator) choose(choices ...string) string { return pickOne(g, choices) }

func (g *sqlGenerator) isOneIn(n int) bool { return g.IntN(n) == 0 }

func (g *sqlGenerator) generateLiteral(kind sqlKind) string {
	value := "'" + pickOne(g, sqlLiterals[kind]) + "'"
	if g.isOneIn(12) {
		value = "null"
	}
	return fmt.Sprintf("cast(%s as %s)", value, sqlTypeNames[kind])
}

func (g *sqlGenerator) generateOperand(scope []sqlColumn, kind sqlKind) string {
	columns := slices.DeleteFunc(slices.Clone(scope), func(c sqlColumn) bool { return c.kind != kind })
	if len(columns) == 0 {
		return g.generateLiteral(kind)
	}
	return pickOne(g, columns).text
}

func (g *sqlGenerator) generateExpr(scope []sqlColumn, kind sqlKind, depth int) string {
	switch {
	case depth <= 0 && g.isOneIn(4):
		return g.generateLiteral(kind)
	case depth <= 0:
		return g.generateOperand(scope, kind)
	case g.isOneIn(5):
		return g.fillPattern(pickOne(g, sqlGenericPatterns), scope, kind, depth)
	}
	return g.fillPattern(pickOne(g, sqlPatterns[kind]), scope, kind, depth)
}

func (g *sqlGenerator) fillPattern(pattern string, scope []sqlColumn, kind sqlKind, depth int) string {
	variables := map[byte]sqlKind{'T': kind, 'U': pickOne(g, sqlKinds)}
	parts := strings.Split(pattern, "$")
	for i, part := range parts[1:] {
		operandKind, isVariable := variables[part[0]]
		if !isVariable {
			operandKind = sqlKind(part[0])
		}
		parts[i+1] = g.generateExpr(scope, operandKind, g.IntN(max(depth, 1))) + part[1:]
	}
	return "(" + strings.Join(parts, "") + ")"
}

func (g *sqlGenerator) generateAggregate(scope []sqlColumn) sqlColumn {
	kind := pickOne(g, sqlKinds)
	call := pickOne(g, []sqlColumn{
		{"count(*)", sqlInt}, {"count($U)", sqlInt}, {"count(distinct $U)", sqlInt}, {"sum($I)", sqlInt}, {"sum(distinct $I)", sqlInt},
		{"sum($X)", sqlDouble}, {"sum($M)", sqlDecimal}, {"min($T)", kind}, {"max($T)", kind}, {"bool_or($B)", sqlBool}, {"median($I)", sqlDouble},
	})
	if g.isOneIn(5) {
		call.text += " filter (where $B)"
	}
	// DuckDB's sum of integers has 128 bits, and its arithmetic with other types differs.
	return sqlColumn{fmt.Sprintf("cast(%s as %s)", g.fillPattern(call.text, scope, kind, 2), sqlTypeNames[call.kind]), call.kind}
}

// generateWindowCall orders by every column where the result depends on the order of ties, so that tied rows are identical.
func (g *sqlGenerator) generateWindowCall(scope []sqlColumn) sqlColumn {
	kind, partition := pickOne(g, sqlKinds), g.choose("", "partition by "+pickOne(g, scope).text)
	order := "order by " + pickOne(g, scope).text + g.generateDirection()
	totalOrder := order
	for _, c := range scope {
		totalOrder += ", " + c.text
	}
	bounds := g.choose("unbounded preceding and current row", "1 preceding and 1 following", "2 preceding and 1 preceding", "current row and unbounded following")
	aggregate := pickOne(g, []sqlColumn{{"count(*)", sqlInt}, {"sum($I)", sqlInt}, {"sum($M)", sqlDecimal}, {"min($T)", kind}, {"max($T)", kind}, {"count($T)", sqlInt}})
	call, window := aggregate, g.choose("", order)
	switch g.IntN(6) {
	case 0:
		call, window = sqlColumn{g.choose("rank()", "dense_rank()"), sqlInt}, order
	case 1:
		call, window = pickOne(g, []sqlColumn{{"row_number()", sqlInt}, {"ntile(3)", sqlInt}, {"lag($T)", kind}, {"lead($T, 2)", kind}}), totalOrder
	case 2:
		call = pickOne(g, []sqlColumn{aggregate, {"first_value($T)", kind}, {"last_value($T)", kind}})
		window = totalOrder + " rows between " + bounds
	case 3:
		window = "order by " + g.generateOperand(scope, sqlInt) + g.generateDirection() + " range between " + bounds
	}
	text := g.fillPattern(fmt.Sprintf("%s over (%s %s)", call.text, partition, window), scope, kind, 1)
	return sqlColumn{fmt.Sprintf("cast(%s as %s)", text, sqlTypeNames[call.kind]), call.kind}
}

func (g *sqlGenerator) generateDirection() string {
	return g.choose("", "", " desc", " nulls first", " desc nulls first")
}
