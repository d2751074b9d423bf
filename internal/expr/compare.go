package expr

import (
	"cmp"
	"math"
	"slices"

	"edk/internal/kernel"

	"edk/internal/column"
	"edk/internal/decimal"
)

func comparisonFunctions() (all []*function) {
	for _, op := range []string{"<", "<=", ">", ">=", "==", "!="} {
		f := newCustomOverload(boolType, newParams(anyKind, anyKind), func(c *call) *node { return c.compileComparison(op, c.args[0], c.args[1]) })
		f.handlesNull = op == "==" || op == "!="
		all = append(all, &function{name: op, overloads: []overload{f}})
	}
	return all
}

func (c *compiler) compileEqual(a, b *node) *node { return c.compileCall("==", a, b) }

// compileComparison compiles a comparison, or returns nil if the types do not allow it.
func (c *compiler) compileComparison(op string, a, b *node) *node {
	if op == "!=" {
		if n := c.compileComparison("==", a, b); n != nil {
			return c.compileNot(n)
		}
		return nil
	}
	if a.kind() == column.Null && a.constant != nil {
		return c.compileIsNull(b)
	} else if b.kind() == column.Null && b.constant != nil {
		return c.compileIsNull(a)
	}
	pair := c.coerceForComparison(a, b)
	if pair == nil {
		return nil
	}
	fn, t := newComparisonKernel(op, pair[0].typ, pair[1].typ), pair[0].typ
	if op != "==" && (t.Kind == column.Map || t.Kind == column.Struct && !isTuple(t)) {
		return nil
	}
	var n *node
	if op == "==" {
		n = c.derive(boolType, func(k *kernelContext, args []value) value { return k.evalEqual(fn, args) }, pair...)
	} else {
		n = c.applyKernel(boolType, fn, pair...)
	}
	n.compared = pair
	return n.markCheap(pair...)
}

// coerceForComparison converts two operands to one type, except that decimals keep their scales, so that neither overflows.
func (c *compiler) coerceForComparison(a, b *node) []*node {
	pair := c.coerceLiterals([]*node{a, b})
	if t, _ := column.Unify(pair[0].typ, pair[1].typ); t.Kind == column.Decimal {
		for i, operand := range pair {
			if pair[i] = c.coerceArgument(operand, t.Kind); pair[i].constant != nil { // one scale compares faster
				if padded, err := pair[i].constant.Widen(t); err == nil {
					pair[i] = c.newConstantNode(padded)
				}
			}
		}
		return pair
	}
	pair, _, _ = c.unify(pair...)
	return pair
}

// evalEqual runs a comparison and then treats null as a value.
func (k *kernelContext) evalEqual(fn kernelFunc, values []value) value {
	args := []*column.Vector{k.loadOperand(values[0]), k.loadOperand(values[1])}
	if k.err != nil {
		return nullOf(boolType)
	}
	null := func(v *column.Vector, i int) bool { return v.IsNull(min(i, v.Len-1)) }
	if slices.ContainsFunc(args, func(v *column.Vector) bool { return v.Len == 1 && v.IsNull(0) }) {
		out := make([]int64, k.width)
		for i := range out {
			out[i] = toBit(null(args[0], i) && null(args[1], i))
		}
		return value{v: column.OfInts(column.Bool, out...)}
	}
	out := k.evalPerDictionaryEntry(boolType, fn, args)
	if out == nil {
		out = k.evalPerRow(boolType, fn, args)
	}
	if k.err == nil {
		for i := range out.Nulls.All() {
			out.Ints[i] = toBit(null(args[0], i) && null(args[1], i))
		}
	}
	out.Nulls = nil
	return value{v: out}
}

// newComparisonKernel returns the kernel function of a comparison. Doubles compare by IEEE 754.
func newComparisonKernel(op string, a, b column.Type) kernelFunc {
	switch op {
	case ">", ">=":
		less := newComparisonKernel("<"+op[1:], b, a)
		return func(k *kernelContext, args []*column.Vector) { less(k, []*column.Vector{args[1], args[0]}) }
	}
	holds := func(order int) bool { return order < 0 && op[0] == '<' || order == 0 && op != "<" }
	general := func(k *kernelContext, args []*column.Vector) {
		x, y := args[0], args[1]
		for i := range k.width {
			k.out.AppendBool(holds(column.Compare(x, min(i, x.Len-1), y, min(i, y.Len-1))))
		}
	}
	switch a.Kind {
	case column.Double:
		return compareOrdered[float64](op)
	case column.String, column.Bytes:
		return compareOrdered[string](op)
	case column.Decimal:
		if a.Scale == b.Scale && op != "==" {
			return compareBlocks(func(out []int64, x, y []decimal.Int) { decimal.LessAll(out, x, y, op == "<=") })
		}
		return compareBlocks(func(out []int64, x, y []decimal.Int) {
			for i := range out {
				out[i] = toBit(holds(x[i].CmpShifted(b.Scale-a.Scale, y[i])))
			}
		})
	case column.List, column.Map, column.Struct:
		return general
	}
	ints := compareOrdered[int64](op)
	return func(k *kernelContext, args []*column.Vector) {
		if args[0].Nanos != nil || args[1].Nanos != nil {
			general(k, args)
		} else {
			ints(k, args)
		}
	}
}

func compareBlocks[T any](f func(out []int64, a, b []T)) kernelFunc {
	operand, result := codecOf[T](), codecOf[int64]()
	return func(k *kernelContext, args []*column.Vector) {
		as, bs := newBlockReader(k, operand, args[0]), newBlockReader(k, operand, args[1])
		fillBlocks(k, result, func(out []int64) { f(out, as(len(out)), bs(len(out))) })
	}
}

func compareOrdered[T cmp.Ordered](op string) kernelFunc {
	switch op {
	case "<":
		return compareBlocks(kernel.Less[T])
	case "<=":
		return compareBlocks(kernel.LessOrEqual[T])
	default:
		return compareBlocks(kernel.Equal[T])
	}
}

// extremeOverloads returns the overloads of least (sign -1) or greatest (sign 1), over the arguments or the items of one list.
func extremeOverloads(sign int) []overload {
	ofTwo := func(c *compiler, a, b *node) *node {
		switch {
		case a.kind() == column.Double && sign < 0:
			return pure2(func(x, y float64) float64 { return min(x, y) }).buildOn(c, 0, a, b)
		case a.kind() == column.Double:
			return pure2(func(x, y float64) float64 { return max(x, y) }).buildOn(c, 0, a, b)
		case a.kind() == column.Int && sign < 0:
			return pure2(func(x, y int64) int64 { return min(x, y) }).buildOn(c, 0, a, b)
		case a.kind() == column.Int:
			return pure2(func(x, y int64) int64 { return max(x, y) }).buildOn(c, 0, a, b)
		}
		return c.compileExtremeItem(c.compileList([]*node{a, b}), sign)
	}
	return []overload{
		newCustomOverload(unknownType, newParams(column.List), func(c *call) *node { return c.compileExtremeItem(c.args[0], sign) }),
		newCustomOverload(unknownType, newParams(anyKind), func(c *call) *node {
			args, _, ok := c.unify(c.args...)
			if !ok {
				return nil
			}
			for len(args) > 1 { // in pairs, so that a long list of arguments nests no deeper than its logarithm
				args = append(args[2:], ofTwo(c.compiler, args[0], args[1]))
			}
			return args[0]
		}).markVariadic(),
	}
}

// compileExtremeItem gives null for an empty list or one that holds a null, and NaN for one that holds NaN.
func (c *compiler) compileExtremeItem(list *node, sign int) *node {
	return c.derive(list.typ.Item(), func(k *kernelContext, args []value) value {
		lists := k.gather(args[0])
		items, rows := lists.Children[0], make([]int32, lists.Len)
		isNaN := func(i int) bool { return items.Doubles != nil && math.IsNaN(items.Doubles[i]) }
		for i := range rows {
			best := -1
			for j, to := lists.Range(i); j < to && !lists.IsNull(i); j++ {
				if items.IsNull(j) {
					best = -1
					break
				}
				if best < 0 || isNaN(j) || !isNaN(best) && column.Compare(items, j, items, best)*sign > 0 {
					best = j
				}
			}
			rows[i] = int32(best)
		}
		return value{items, rows}
	}, list)
}
