package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/pipeline/logical"
	"edk/pipeline/optimize"
)

// A relation is a random plan from the relational constructors, and the rows that nested loops give for it.
type relation struct {
	*logical.Node

	rows [][]int
}

// A scalar is a random expression, and its value for a row. A bool is 0, 1 or null.
type scalar struct {
	tree     *expr.Expr
	evaluate func(fields []int) int
}

func (s scalar) toExpr() *logical.Expr { return logical.NewExpr(s.tree, logical.Source{}) }

type relationGenerator struct {
	*rand.Rand

	tables map[string][]row
	shared []relation
	// hasRepeatedMatch says that a SingleJoin meets a second match, so that the plan may fail.
	hasRepeatedMatch bool
}

func toBit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func newOperation(name string, evaluate func(a, b int) int, a, b scalar) scalar {
	args := []*expr.Syntax{{Kind: expr.TreeSyntax, Tree: a.tree}, {Kind: expr.TreeSyntax, Tree: b.tree}}
	tree, err := expr.Check(&expr.Syntax{Kind: expr.CallSyntax, Name: name, Args: args}, &expr.Scope{}, expr.Origin{})
	if err != nil {
		panic(err)
	}
	return scalar{tree, func(fields []int) int { return evaluate(a.evaluate(fields), b.evaluate(fields)) }}
}

func makeStrict(evaluate func(a, b int) int) func(a, b int) int {
	return func(a, b int) int {
		if !areNotNull(a, b) {
			return null
		}
		return evaluate(a, b)
	}
}

func newEquality(a, b scalar) scalar {
	return newOperation("sqlEqual", makeStrict(func(a, b int) int { return toBit(a == b) }), a, b)
}

func newLessThan(a, b scalar) scalar {
	return newOperation("<", makeStrict(func(a, b int) int { return toBit(a < b) }), a, b)
}

// newLogical returns a && b if dominant is 0, and a || b if it is 1.
func newLogical(dominant int, a, b scalar) scalar {
	return newOperation([]string{"&&", "||"}[dominant], func(a, b int) int {
		if a == dominant || b == dominant {
			return dominant
		}
		return min(a, b)
	}, a, b)
}

// pickOperand returns an int field among fields[from:to], or sometimes its sum with a constant.
func (g *relationGenerator) pickOperand(fields []column.Field, from, to int) scalar {
	index := from + g.IntN(to-from)
	for fields[index].Type.Kind != column.Int {
		index = from + g.IntN(to-from)
	}
	field := scalar{logical.NewFieldTree(fields, index), func(fields []int) int { return fields[index] }}
	if g.IntN(12) == 0 {
		return newOperation("+", makeStrict(func(a, b int) int { return a + b }), field, g.pickConstant())
	}
	return field
}

func (g *relationGenerator) pickConstant() scalar {
	value := g.IntN(6)
	return scalar{expr.NewConstant(column.OfInts(column.Int, int64(value))), func([]int) int { return value }}
}

// generateCondition returns a condition whose comparisons of two fields take one from each side of split.
func (g *relationGenerator) generateCondition(fields []column.Field, split, depth int) scalar {
	left, right, either := g.pickOperand(fields, 0, max(split, 1)), g.pickOperand(fields, split, len(fields)), g.pickOperand(fields, 0, len(fields))
	recurse := func() scalar { return g.generateCondition(fields, split, depth-1) }
	switch g.IntN(7 + 5*min(depth, 1)) {
	case 0, 1, 2:
		return newEquality(left, right)
	case 3:
		return newOperation("sqlNotDistinct", func(a, b int) int { return toBit(a == b) }, right, left)
	case 4:
		return newLessThan(left, right)
	case 5:
		return newLessThan(g.pickConstant(), either)
	case 6:
		return newLogical(1, newLessThan(either, g.pickConstant()), scalar{expr.IsNull(left.tree), func(fields []int) int { return toBit(left.evaluate(fields) == null) }})
	case 7:
		common := recurse()
		return newLogical(1, newLogical(0, common, recurse()), newLogical(0, recurse(), common))
	case 9:
		return newLogical(0, newEquality(left, right), newLessThan(g.pickConstant(), right))
	case 8:
		branch := func() scalar {
			return newLogical(0, newLessThan(left, g.pickConstant()), newLessThan(g.pickConstant(), right))
		}
		return newLogical(1, branch(), branch())
	}
	return newLogical(0, newEquality(left, right), recurse())
}

func (g *relationGenerator) generateScan() relation {
	name := []string{"a", "b", "pb", "keyed"}[g.IntN(4)]
	scan := relation{Node: &logical.Node{Op: &logical.Scan{Stream: name}, Schema: schemas[name]}}
	for _, r := range g.tables[name] {
		scan.rows = append(scan.rows, r.fields)
	}
	return scan
}

func (g *relationGenerator) generateRelation(depth int) relation {
	if depth == 0 {
		if len(g.shared) > 0 && g.IntN(2) == 0 {
			return g.shared[g.IntN(len(g.shared))]
		}
		return g.generateScan()
	}
	input := g.generateRelation(depth - 1)
	fields := input.Schema.Fields
	switch g.IntN(14) {
	case 0, 1, 2:
		condition := g.generateCondition(fields, 0, 1)
		rows := slices.DeleteFunc(slices.Clone(input.rows), func(r []int) bool { return condition.evaluate(r) != 1 })
		return relation{logical.NewFilter(input.Node, condition.toExpr()), rows}
	case 3:
		return g.projectPair(input)
	case 4:
		input = g.projectPair(input)
		return relation{logical.NewDistinctRows(input.Node), dropDuplicates(input.rows)}
	case 5:
		g.shared = append(g.shared, relation{logical.NewShared("cte", input.Node), input.rows})
		return g.generateJoin(g.shared[len(g.shared)-1], g.generateRelation(0))
	case 6:
		return g.generateSetOperation(g.projectPair(input), g.projectPair(g.generateRelation(g.IntN(depth))))
	}
	return g.generateJoin(input, g.generateRelation(g.IntN(min(depth, 3))))
}

func (g *relationGenerator) projectPair(input relation) (result relation) {
	fields := input.Schema.Fields
	a, b := g.pickOperand(fields, 0, len(fields)), g.pickOperand(fields, 0, len(fields))
	result.Node = logical.NewProject(input.Node, []string{"g", []string{"g", "t"}[g.IntN(2)]}, []*logical.Expr{a.toExpr(), b.toExpr()})
	for _, r := range input.rows {
		result.rows = append(result.rows, []int{a.evaluate(r), b.evaluate(r)})
	}
	return result
}

func sortFields(rows [][]int) [][]int { return slices.SortedFunc(slices.Values(rows), slices.Compare) }

func dropDuplicates(rows [][]int) [][]int { return slices.CompactFunc(sortFields(rows), slices.Equal) }

func (g *relationGenerator) generateSetOperation(left, right relation) (result relation) {
	all, isIntersect := g.IntN(2) == 0, g.IntN(2) == 0
	switch {
	case g.IntN(2) == 0:
		return relation{logical.NewUnionAll(left.Node, right.Node), slices.Concat(left.rows, right.rows)}
	case isIntersect:
		result.Node = logical.NewIntersect(left.Node, right.Node, all)
	default:
		result.Node = logical.NewExcept(left.Node, right.Node, all)
	}
	candidates, unused := left.rows, slices.Clone(right.rows)
	if !all {
		candidates = dropDuplicates(candidates)
	}
	for _, r := range candidates {
		match := slices.IndexFunc(unused, func(other []int) bool { return slices.Equal(r, other) })
		if match >= 0 {
			unused = slices.Delete(unused, match, match+1)
		}
		if match >= 0 == isIntersect {
			result.rows = append(result.rows, r)
		}
	}
	return result
}

func (g *relationGenerator) generateJoin(left, right relation) (result relation) {
	const maxPairs = 3000
	kinds := []logical.JoinKind{
		logical.SemiJoin, logical.AntiJoin, logical.MarkJoin, logical.InnerJoin, logical.InnerJoin, logical.InnerJoin, logical.InnerJoin,
		logical.InnerJoin, logical.LeftJoin, logical.LeftJoin, logical.RightJoin, logical.OuterJoin, logical.SingleJoin,
	}
	if len(left.rows)*len(right.rows) > maxPairs {
		kinds = kinds[:3]
	}
	kind, fields, width := kinds[g.IntN(len(kinds))], slices.Concat(left.Schema.Fields, right.Schema.Fields), len(left.Schema.Fields)
	condition, on := scalar{evaluate: func([]int) int { return 1 }}, (*logical.Expr)(nil)
	if g.IntN(8) > 0 {
		condition = g.generateCondition(fields, width, 1)
		on = condition.toExpr()
	}
	result.Node = logical.NewJoin(kind, left.Node, right.Node, on, logical.Position{})
	if slices.Contains(kinds[:3], kind) {
		comparison := scalar{evaluate: func([]int) int { return 1 }}
		if g.IntN(2) == 0 {
			comparison = g.generateCondition(fields, width, 0)
			result.Node = logical.NewAnyJoin(kind, left.Node, right.Node, on, comparison.toExpr(), logical.Position{})
		}
		result.rows = computeAnyJoin(kind, left.rows, right.rows, condition, comparison)
		return result
	}
	isMatched := make([]bool, len(right.rows))
	for _, l := range left.rows {
		matchCount := 0
		for i, r := range right.rows {
			if pair := slices.Concat(l, r); condition.evaluate(pair) == 1 {
				result.rows, isMatched[i], matchCount = append(result.rows, pair), true, matchCount+1
			}
		}
		g.hasRepeatedMatch = g.hasRepeatedMatch || kind == logical.SingleJoin && matchCount > 1
		if matchCount == 0 && kind != logical.InnerJoin && kind != logical.RightJoin {
			result.rows = append(result.rows, slices.Concat(l, slices.Repeat([]int{null}, len(fields)-width)))
		}
	}
	for i, r := range right.rows {
		if !isMatched[i] && (kind == logical.RightJoin || kind == logical.OuterJoin) {
			result.rows = append(result.rows, slices.Concat(slices.Repeat([]int{null}, width), r))
		}
	}
	return result
}

func computeAnyJoin(kind logical.JoinKind, left, right [][]int, condition, comparison scalar) (rows [][]int) {
	for _, l := range left {
		mark := 0
		for _, r := range right {
			if pair := slices.Concat(l, r); mark != 1 && condition.evaluate(pair) == 1 && comparison.evaluate(pair) != 0 {
				mark = comparison.evaluate(pair)
			}
		}
		if kind == logical.MarkJoin {
			rows = append(rows, append(slices.Clone(l), mark))
		} else if mark == toBit(kind == logical.SemiJoin) {
			rows = append(rows, l)
		}
	}
	return rows
}

func newRelationGenerator(seed uint64) *relationGenerator {
	g := &relationGenerator{Rand: rand.New(rand.NewPCG(seed, 8))}
	newRows := func() (rows []row) {
		for key := range []int{0, 3, 6, 6, 12, 12, 30, 30}[g.IntN(8)] {
			rows = append(rows, newRandomRow(g.Rand, key, 5))
		}
		return rows
	}
	g.tables = buildStreams(newRows(), newRows())
	g.tables["keyed"] = nil
	for _, r := range newRows() {
		g.tables["keyed"] = append(g.tables["keyed"], row{r.key, []int{r.key[0], r.fields[group]}})
	}
	return g
}

func (g *relationGenerator) newTables(job *parallel.Job) pipeline.Tables {
	tables := pipeline.Tables{}
	for name, rows := range g.tables {
		tables[name] = newTable(job, name, rows)
	}
	return tables
}

// checkRelationalPlan compares a random plan with nested loops, under each optimizer rule on and off. It counts the rules that rewrite it.
func checkRelationalPlan(t *testing.T, seed uint64, rewriteCounts map[string]int) {
	t.Helper()
	g := newRelationGenerator(seed)
	root := g.generateRelation(2 + g.IntN(4))
	if g.hasRepeatedMatch {
		return
	}
	unordered, tables := g.IntN(2) == 0, g.newTables(parallel.NewJob(t.Context()))
	plan := pipeline.NewPlanFrom(&logical.Plan{Root: root.Node, Lenient: true, Unordered: unordered})
	optimized := plan.WithRules(optimize.Rules...).ExplainOn(tables)
	variants := map[string]*pipeline.Plan{"all rules": plan.WithRules(optimize.Rules...)}
	if root.Find((*logical.Node).IsShared) == nil { // JSON has no shared nodes, so the text would differ
		variants["decoded"] = encodeAndDecode(t, optimized)
	}
	for i, rule := range optimize.Rules {
		if without := plan.WithRules(slices.Delete(slices.Clone(optimize.Rules), i, i+1)...); without.ExplainOn(tables).String() != optimized.String() {
			rewriteCounts[rule.Name]++
			variants["all but "+rule.Name] = without
		}
	}
	run := func(name string, variant *pipeline.Plan) []row {
		job := newRandomJob(t, rand.New(rand.NewPCG(seed, uint64(len(name)))))
		job.ChunkRows = max(job.ChunkRows, len(root.rows)/16)
		var rows []row
		_, err := variant.Run(job, g.newTables(job), func(out pipeline.Output) error {
			b, err := column.Collect(job, variant.Schema(), out.Rows)
			if err == nil {
				rows = toRows(t, b)
			}
			return err
		})
		fields := make([][]int, len(rows))
		for i, r := range rows {
			if fields[i] = r.fields; !unordered && i > 0 && compareKeys(rows[i-1], r) >= 0 {
				err = fmt.Errorf("key %v follows key %v", r.key, rows[i-1].key)
			}
		}
		if actual, expected := sortFields(fields), sortFields(root.rows); err != nil || !slices.EqualFunc(actual, expected, slices.Equal) {
			t.Fatalf("seed %d, %s: %v\n%s\n%s\n%d rows, expected %d", seed, name, err, plan.Explain(nil), variant.ExplainOn(tables), len(actual), len(expected))
		}
		return rows
	}
	expected := run("no rules", plan)
	for name, variant := range variants {
		if actual := run(name, variant); !unordered && !equalRows(actual, expected) {
			t.Fatalf("seed %d, %s: the keys differ\n%s\n%s", seed, name, plan.Explain(nil), variant.ExplainOn(tables))
		}
	}
}

func TestSingleJoinRejectsASecondMatch(t *testing.T) {
	g, job := newRelationGenerator(0), parallel.NewJob(t.Context())
	root := logical.NewJoin(logical.SingleJoin, logical.NewRange("i", 0, 1, 1), logical.NewRange("j", 0, 1, 2), nil, logical.Position{})
	plan := pipeline.NewPlanFrom(&logical.Plan{Root: root, Lenient: true}).WithRules(optimize.Rules...)
	if _, err := column.Collect(job, plan.Schema(), plan.Stream(job, g.newTables(job))); err == nil || !strings.Contains(err.Error(), "more than one row") {
		t.Errorf("the error is %v", err)
	}
}
