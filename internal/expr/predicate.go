package expr

import (
	"iter"
	"math"
	"slices"

	"edk/internal/column"
)

// And returns the conjunction of bool operands: the operand itself if there is one, and true if there is none.
func And(operands ...*Expr) *Expr { return inferTypes(conjoin(operands)) }

func conjoin(operands []*Expr) *Expr {
	switch len(operands) {
	case 0:
		return NewConstant(column.OfInts(column.Bool, 1))
	case 1:
		return operands[0]
	}
	half := (len(operands) + 1) / 2
	return newCall("&&", conjoin(operands[:half]), conjoin(operands[half:]))
}

// Conjuncts returns the operands of the && operators at the top of e, from left to right, or e alone.
func (e *Expr) Conjuncts() []*Expr {
	if e.op != opCall || e.name != "&&" {
		return []*Expr{e}
	}
	return append(e.args[0].Conjuncts(), e.args[1].Conjuncts()...)
}

// An operand is one side of a comparison.
type operand struct {
	expr      *Expr
	original  *node
	converted *node // to the type in which it is compared
}

// A relation is a conjunct that is a comparison other than != or a null test.
type relation struct {
	op          string
	left, right operand
}

// relations yields each relation among e's conjuncts twice: as written, and with its sides swapped.
func (e *Expr) relations() iter.Seq[relation] {
	mirrored := map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", equalFunction: "=="}
	return func(yield func(relation) bool) {
		c := newCompiler(0)
		for _, conjunct := range e.Conjuncts() {
			if conjunct.op != opCall || mirrored[conjunct.name] == "" {
				continue
			}
			converted := c.compile(conjunct).compared
			if converted == nil {
				continue
			}
			left := operand{conjunct.args[0], c.compile(conjunct.args[0]), converted[0]}
			right := operand{conjunct.args[1], c.compile(conjunct.args[1]), converted[1]}
			if !yield(relation{mirrored[mirrored[conjunct.name]], left, right}) || !yield(relation{mirrored[conjunct.name], right, left}) {
				return
			}
		}
	}
}

// A Comparison relates A, which reads only the first record, to B, which reads only the second. Their types unify.
type Comparison struct {
	Op   string // <, <=, >, >= or ==
	A, B *Expr
}

// Comparisons returns the conjuncts that compare the two records. A join can use them to narrow its candidates.
func (e *Expr) Comparisons() (found []Comparison) {
	for r := range e.relations() {
		if a, b := r.left.asRecordExpr(0), r.right.asRecordExpr(1); a != nil && b != nil {
			found = append(found, Comparison{r.op, a, b})
		}
	}
	return found
}

// asRecordExpr returns the converted operand, or nil unless the only columns that it reads are those of record.
func (o operand) asRecordExpr(record int) *Expr {
	switch t := o.converted.typ; {
	case o.original.dependencies&^dependsOnInputs != dependsOnRecord<<record:
		return nil
	case t.Equal(o.expr.typ):
		return o.expr
	case o.converted == o.original.exact:
		return o.expr.Exact()
	case canWiden(o.expr.typ, t):
		return inferTypes(&Expr{op: opCast, typ: t, args: []*Expr{o.expr}})
	}
	return nil
}

// A Bound compares a field or key part with a constant that is not null.
type Bound struct {
	Column ColumnRef
	Op     string // <, <=, >, >= or ==
	Value  *column.Vector
}

// Bounds returns bounds that all hold, by column.Compare, wherever e is true.
func (e *Expr) Bounds() (found []Bound) {
	for r := range e.relations() {
		ref, kind, v := r.left.original.column, r.left.original.kind(), r.right.converted.constant
		if ref == nil || ref.Kind != FieldColumn && ref.Kind != KeyColumn || v == nil || v.IsNull(0) || v.Type.Kind.Nested() {
			continue
		}
		// A column that was rounded to a double may compare differently from its exact value.
		if v.Type.Kind != column.Double || kind == column.Double || kind == column.Int && math.Abs(v.Doubles[0]) < 1<<53 {
			found = append(found, Bound{*ref, r.op, v})
		}
	}
	return found
}

// An Inequality is Lesser < Greater or, unless it is Strict, Lesser <= Greater. The operands have one type.
type Inequality struct {
	Lesser, Greater *Expr
	Strict          bool
}

// AsInequality returns e as an Inequality, if it is one.
func (e *Expr) AsInequality() (Inequality, bool) {
	if e.op != opCall || !slices.Contains([]string{"<", "<=", ">", ">="}, e.name) {
		return Inequality{}, false
	}
	operands, ok := e.unifyOperands()
	if e.name[0] == '>' {
		slices.Reverse(operands[:])
	}
	return Inequality{operands[0], operands[1], len(e.name) == 1}, ok
}

// unifyOperands returns the operands of the comparison e, converted to one type.
func (e *Expr) unifyOperands() (operands [2]*Expr, ok bool) {
	t, ok := column.Unify(e.args[0].typ, e.args[1].typ)
	for i, arg := range e.args {
		switch {
		case !ok:
		case arg.typ.Equal(t) && (!arg.isExact || e.args[1-i].typ.Kind != column.Decimal): // beside a decimal, a number literal is one too
			operands[i] = arg
		case t.Kind.Nested() || arg.isExact:
			ok = false
		default:
			operands[i] = inferTypes(&Expr{op: opCast, typ: t, args: []*Expr{arg}})
		}
	}
	return operands, ok
}
