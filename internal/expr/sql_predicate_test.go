package expr_test

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/expr"
)

// selectByCall returns the call of the named function on a field and a constant, and the rows of field for which it is true.
func selectByCall(t *testing.T, name string, field, constant *column.Vector) (*expr.Expr, []int32) {
	t.Helper()
	operand := expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn}, column.Field{Name: "x", Type: field.Type})
	args := []*expr.Syntax{{Kind: expr.TreeSyntax, Tree: operand}, {Kind: expr.TreeSyntax, Tree: expr.NewConstant(constant)}}
	call, err := expr.Check(&expr.Syntax{Kind: expr.CallSyntax, Name: name, Args: args}, &expr.Scope{}, expr.Origin{})
	if err != nil {
		t.Fatal(err)
	}
	program, err := expr.NewProgram(call, 0)
	if err != nil {
		t.Fatal(err)
	}
	result, err := program.Eval(expr.Frame{Batch: &column.Batch{Len: field.Len, Fields: column.Columns(field)}})
	if err != nil {
		t.Fatal(err)
	}
	v, _ := result.Vector()
	return call, v.TrueRows()
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	newText := func(alphabet ...string) (text string) {
		for range r.IntN(7) {
			text += alphabet[r.IntN(len(alphabet))]
		}
		return text
	}
	for range 2000 {
		pattern, texts := newText("a", "ab", "é", "%", "%", "_"), make([]string, 1+r.IntN(20))
		reference := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		var expected []int32
		for row := range texts {
			if texts[row] = newText("a", "b", "é"); reference.MatchString(texts[row]) {
				expected = append(expected, int32(row))
			}
		}
		if _, actual := selectByCall(t, "sqlLike", column.OfStrings(texts...), column.OfStrings(pattern)); !slices.Equal(actual, expected) {
			t.Fatalf("%q matches rows %v of %q, expected %v", pattern, actual, texts, expected)
		}
	}
}

func TestIntRangeAgreesWithItsComparison(t *testing.T) {
	ints := column.OfInts(column.Int, math.MinInt64, -300, -3, 0, 3, 300, math.MaxInt64)
	ints.AppendNull()
	vectors := []*column.Vector{ints}
	for _, scale := range []int{0, 2} {
		decimals, _ := ints.Widen(column.DecimalOf(0))
		decimals.Type.Scale = scale
		vectors = append(vectors, decimals)
	}
	vectors = append(vectors, &column.Vector{Type: column.DecimalOf(2), Len: 1, Decimals: []decimal.Int{{Lo: 3, Hi: 1}}})
	rangeCount := 0
	for _, field := range vectors {
		for _, constants := range vectors {
			for row := range constants.Len {
				for _, name := range []string{"<", "<=", ">", ">=", "==", "!=", "sqlEqual"} {
					call, expected := selectByCall(t, name, field, constants.Slice(row, row+1))
					if r, ok := call.AsIntRange(); ok {
						if actual, ok := r.SelectRows(field); ok && !slices.Equal(actual, expected) {
							t.Errorf("%s on %s selects %v, expected %v", call, field.Type, actual, expected)
						}
						rangeCount++
					}
				}
			}
		}
	}
	if rangeCount < 100 {
		t.Errorf("only %d comparisons are ranges", rangeCount)
	}
}
