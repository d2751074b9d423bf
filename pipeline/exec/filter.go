package exec

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// A filterTerm is one conjunct or runtime filter of a Filter.
type filterTerm struct {
	selectRows func(b *column.Batch) ([]int32, error)
	canFail    bool

	nanoseconds, droppedRows atomic.Int64
}

// getRank returns the time that the term has taken for each row that it dropped. It is 0 until the term has run.
func (t *filterTerm) getRank() float64 {
	return float64(t.nanoseconds.Load()) / float64(t.droppedRows.Load()+1)
}

func newFilter(op *logical.Filter) operator {
	conditions := mergeRanges(splitCondition(op.Condition))
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		var terms []*filterTerm
		for _, use := range op.RuntimeFilters {
			if filter := c.runtimeFilters[use.ID]; filter != nil {
				terms = append(terms, c.newFilterTerm(use.Field, filter.selectRows))
			}
		}
		for _, condition := range conditions {
			terms = append(terms, c.newConditionTerm(condition))
		}
		return mapBatches(inputs[0], func(b *column.Batch) (*column.Batch, error) { return applyTerms(terms, b) })
	}
}

// splitCondition returns the conjuncts of a condition that cannot fail, and otherwise the whole condition, in
// which a false conjunct suppresses the failure of another.
func splitCondition(condition *logical.Expr) (conjuncts []*logical.Expr) {
	if condition.CanFail() {
		return []*logical.Expr{condition}
	}
	for _, tree := range condition.Conjuncts() {
		conjuncts = append(conjuncts, condition.WithTree(tree))
	}
	return conjuncts
}

// A rangeCondition is a condition and, if it is not nil, an equivalent range.
type rangeCondition struct {
	*logical.Expr

	intRange *expr.IntRange
}

// mergeRanges makes one condition of the comparisons of a field with constants.
func mergeRanges(conjuncts []*logical.Expr) (conditions []rangeCondition) {
	for _, conjunct := range conjuncts {
		r, ok := conjunct.ToTree().AsIntRange()
		if !ok {
			conditions = append(conditions, rangeCondition{Expr: conjunct})
		} else if i := slices.IndexFunc(conditions, func(c rangeCondition) bool { return c.intRange != nil && c.intRange.Field == r.Field }); i < 0 {
			conditions = append(conditions, rangeCondition{conjunct, &r})
		} else {
			r.Low, r.High = max(r.Low, conditions[i].intRange.Low), min(r.High, conditions[i].intRange.High)
			conditions[i] = rangeCondition{conjunct.WithTree(expr.And(conditions[i].Tree, conjunct.Tree)), &r}
		}
	}
	return conditions
}

func (c *Context) newConditionTerm(condition rangeCondition) *filterTerm {
	general, r := c.newFilterTerm(condition.Expr, (*column.Vector).TrueRows), condition.intRange
	if r == nil {
		return general
	}
	return &filterTerm{selectRows: func(b *column.Batch) ([]int32, error) {
		v, err := b.Fields[r.Field].Vector()
		if err != nil {
			return nil, err
		}
		if rows, ok := r.SelectRows(v); ok {
			return rows, nil
		}
		return general.selectRows(b)
	}}
}

func (c *Context) newFilterTerm(e *logical.Expr, selectRows func(*column.Vector) []int32) *filterTerm {
	return &filterTerm{canFail: e.CanFail(), selectRows: func(b *column.Batch) ([]int32, error) {
		v, err := c.evaluateVector(e, expr.Frame{Batch: b})
		if err != nil {
			return nil, err
		}
		return selectRows(v), nil
	}}
}

// applyTerms evaluates each term on the rows that the earlier ones keep, in the order that has been the
// fastest so far. The result is the same in any order, since a term that can fail stays last.
func applyTerms(terms []*filterTerm, b *column.Batch) (*column.Batch, error) {
	if len(terms) > 1 && !terms[len(terms)-1].canFail {
		terms = slices.Clone(terms)
		slices.SortStableFunc(terms, func(x, y *filterTerm) int { return cmp.Compare(x.getRank(), y.getRank()) })
	}
	var rows []int32 // of b, that remain
	remaining := b
	for _, term := range terms {
		start := time.Now()
		kept, err := term.selectRows(remaining)
		if err != nil {
			return nil, err
		}
		term.nanoseconds.Add(int64(time.Since(start)))
		term.droppedRows.Add(int64(remaining.Len - len(kept)))
		if len(kept) == remaining.Len {
			continue
		}
		for i := 0; i < len(kept) && rows != nil; i++ {
			kept[i] = rows[kept[i]]
		}
		if rows, remaining = kept, b.Take(kept); len(rows) == 0 {
			break
		}
	}
	return remaining, nil
}
