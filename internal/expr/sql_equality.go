package expr

import (
	"edk/internal/column"
)

// SQL's equalities. Both are that of column.Compare, and so of a hash join: NaN equals NaN.
const (
	equalFunction       = "sqlEqual"       // null if an operand is
	notDistinctFunction = "sqlNotDistinct" // null equals null
)

// NewEqual returns SQL's a = b. The operands' types must unify.
func NewEqual(a, b *Expr) *Expr { return inferTypes(newCall(equalFunction, a, b)) }

// NewNotDistinct returns SQL's a IS NOT DISTINCT FROM b. The operands' types must unify.
func NewNotDistinct(a, b *Expr) *Expr { return inferTypes(newCall(notDistinctFunction, a, b)) }

func sqlPredicateFunctions() []*function {
	operands := newParams(anyKind, anyKind)
	return []*function{
		newLikeFunction(),
		{name: equalFunction, overloads: []overload{newCustomOverload(boolType, operands, compileSQLEquality)}},
		{name: notDistinctFunction, overloads: []overload{newCustomOverload(boolType, operands, compileSQLEquality).markAcceptsNull()}},
	}
}

func compileSQLEquality(c *call) *node {
	pair := c.coerceForComparison(c.args[0], c.args[1])
	if pair == nil {
		return nil
	}
	fn := newComparisonKernel("==", pair[0].typ, pair[1].typ)
	if pair[0].kind() == column.Double {
		fn = compareBlocks(func(out []int64, a, b []float64) {
			for i := range out {
				out[i] = toBit(a[i] == b[i]) | toBit(a[i] != a[i])&toBit(b[i] != b[i]) // x != x tests for NaN
			}
		})
	}
	if c.name == notDistinctFunction {
		return c.derive(boolType, func(k *kernelContext, args []value) value { return k.evalEqual(fn, args) }, pair...).markCheap(pair...)
	}
	n := c.applyKernel(boolType, fn, pair...)
	n.compared = pair
	return n.markCheap(pair...)
}

// An Equality is one of SQL's equalities, with its operands converted to one type.
type Equality struct {
	Operands [2]*Expr
	NullSafe bool // null equals null
}

// AsEquality returns e as an Equality, if it is one.
func (e *Expr) AsEquality() (equality Equality, ok bool) {
	if e.op != opCall || e.name != equalFunction && e.name != notDistinctFunction {
		return equality, false
	}
	operands, ok := e.unifyOperands()
	return Equality{operands, e.name == notDistinctFunction}, ok
}
