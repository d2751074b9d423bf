package exec

import (
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/pipeline/logical"
)

// rangeOverhead is the bytes that the range index needs for each row and comparison.
const rangeOverhead = 48

// newHashJoin returns the join's operator for inputs of any size.
func newHashJoin(n *logical.Node, op *logical.Join) operator {
	j := &hashJoin{Join: op, node: n, projection: newJoinProjection(n, &op.JoinSpec), dropUnmatched: op.Kind == logical.InnerJoin}
	if op.Condition != nil {
		j.comparisons = op.Condition.Tree.Comparisons()
		j.probeCondition, j.pairCondition = splitJoinCondition(op)
	}
	buffer := inputBuffer{node: n, input: logical.Secondary, fields: n.InputFields(logical.Secondary)}
	buffer.rowOverhead = indexOverhead + rangeOverhead*int64(len(j.comparisons))

	join := j.withTableReuse(buffer, buffer.withRuntimeFilters(&op.JoinSpec).withSpillFallback(j.runInMemory, j.newExternalJoin(buffer)))
	if !n.Dependency().PreservesKey {
		join = j.withSortedOutput(join)
	}
	return withBuildSide(n, &op.JoinSpec, join)
}

// splitJoinCondition separates the conjuncts that read only the primary input, unless the condition can fail. Either result may be nil.
func splitJoinCondition(op *logical.Join) (probeCondition, pairCondition *logical.Expr) {
	var probeTerms, pairTerms []*expr.Expr
	for _, conjunct := range op.Condition.Conjuncts() {
		if conjunct.RecordFields(op.Side(logical.Secondary)) == nil {
			probeTerms = append(probeTerms, conjunct)
		} else {
			pairTerms = append(pairTerms, conjunct)
		}
	}
	if op.Condition.CanFail() || probeTerms == nil {
		return nil, op.Condition
	}
	return logical.NewConjunction(probeTerms, op.Condition.Source), logical.NewConjunction(pairTerms, op.Condition.Source)
}

// newExternalJoin returns the Grace hash join.
func (j *hashJoin) newExternalJoin(buffer inputBuffer) operator {
	n, matchFields := j.node, j.ListMatchFields(logical.Primary)
	if j.TestsExistence() {
		semi := *j
		semi.Join = new(*j.Join)
		semi.Kind = logical.SemiJoin
		matched := buffer.runByGroups(semi.runInMemory, semi.newSkewedSemiJoin(buffer))
		return applyByRowID(len(n.Inputs[logical.Primary].Schema.Fields), logical.NewFieldSet(matchFields), matched, j.applyMatches)
	}
	unordered, preservesKey := buffer.runByGroups(j.runInMemory, j.newBlockNestedLoopJoin(buffer)), n.Dependency().PreservesKey
	if preservesKey && !j.Many {
		return j.projection.withLateMaterialization(n, matchFields, unordered)
	}
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		rows := unordered(c, withItem(inputs, logical.Primary, keepInputFields(inputs[logical.Primary], n, logical.Primary)))
		if !preservesKey { // withSortedOutput follows
			return rows
		}
		return c.sortIntoChunks(rows, len(n.Schema.Key))
	}
}

// withSortedOutput sorts the output of a join whose key does not follow its primary input.
func (j *hashJoin) withSortedOutput(join operator) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		sorted := c.spill.Sort(c.job, pruneFields(join(c, inputs), j.node), len(j.node.Schema.Key), nil)
		return column.Rechunk(c.job, c.deduplicate(sorted, rejectDuplicates, func(pair *column.Batch) error { return j.newDuplicateKeyError(c, pair) }))
	}
}

func (j *hashJoin) newDuplicateKeyError(c *Context, pair *column.Batch) error {
	key, err := column.Vectors(pair.Key[j.PartitionParts:])
	if err != nil {
		return err
	}
	stage := strings.ToLower(j.Name()[:1]) + j.Name()[1:]
	diagnostic := j.Pos.Errorf("%s: %s would give two rows the key %s", c.plan.Owner, stage, formatKey(pair.Key, 0))
	switch hasNull := slices.ContainsFunc(key, func(v *column.Vector) bool { return v.IsNull(0) }); {
	case hasNull && !j.MatchNulls && !j.Many:
		return diagnostic.Hintf("a null join value matches nothing: set `match_nulls: true` to pair nulls, and also `many: true` if one side has several")
	case j.Many:
		return diagnostic.Hintf("a row on each side has a null key and no match: set `match_nulls: true` if their join values are null, or else filter one out first")
	}
	return diagnostic.Hintf("set `many: true` to key each row by the keys of the two it came from, or remove the repeats first with distinct")
}

// newSkewedSemiJoin returns a semi join for build groups of any size. It may give a row more than once.
func (j *hashJoin) newSkewedSemiJoin(buffer inputBuffer) operator {
	if j.Condition != nil {
		return buffer.runByBlocks(j.runInMemory)
	}
	oneOfEachKey := buffer.runTwoPhase(newDistinctOn(&logical.Distinct{GroupBy: j.Keys[logical.Secondary]}))
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return j.runInMemory(c, withItem(inputs, logical.Secondary, oneOfEachKey(c, inputs)))
	}
}

// newBlockNestedLoopJoin returns the join for build groups of any size. It scans
// the primary input once for each build block, and once more for its rows that matched in none.
func (j *hashJoin) newBlockNestedLoopJoin(buffer inputBuffer) operator {
	width, probeSchema, withRowID := len(j.OutputFields), j.probeSchema(), *j
	rowID := logical.JoinOutput{Input: logical.Primary, Expr: logical.NewFieldRef(probeSchema, len(probeSchema.Fields)-1)}
	withRowID.dropUnmatched, withRowID.projection.fields = true, withItem(j.OutputFields, width, rowID)
	withRowID.projection.required = slices.Clone(j.projection.required)
	withRowID.projection.required.Set(width)

	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return newCompositeStream(func(emit func(column.BatchStream) bool) error {
			var matched column.Bitmap
			primary := inputs[logical.Primary]
			pairs := buffer.runByBlocks(withRowID.runInMemory)(c, withItem(inputs, logical.Primary, c.appendRowIDs(primary)))
			for b, err := range parallel.RunOrdered(c.job, pairs) {
				if err == nil {
					err = j.markMatchedRows(c, b, &matched)
				}
				if err != nil || !emit(truncateFields(column.NewStream(b), width)) {
					return err
				}
			}
			if !j.dropUnmatched {
				emit(j.runInMemory(c, []column.BatchStream{c.dropRowIDs(primary, matched), column.NewStream()}))
			}
			return nil
		})
	}
}

// markMatchedRows records the primary rows that b's rows came from, whose ids are its last field.
func (j *hashJoin) markMatchedRows(c *Context, b *column.Batch, matched *column.Bitmap) error {
	ids, err := b.Fields[len(j.OutputFields)].Vector()
	if err != nil {
		return err
	}
	mustBeUnique := !j.Many && j.Kind != logical.OuterJoin // whose duplicates are found when it is sorted
	for row, id := range ids.Ints {
		switch {
		case ids.IsNull(row):
		case mustBeUnique && matched.Has(int(id)):
			return j.newAmbiguityError(c, formatKey(b.Key, row), "")
		default:
			matched.Set(int(id))
		}
	}
	return nil
}
