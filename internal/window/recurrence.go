package window

import (
	"errors"
	"fmt"
	"math"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/kernel"
)

var alphaParam = aggregate.Param{Name: "alpha", Wants: "a number above 0 and at most 1", Kinds: aggregate.Number.Kinds, Constant: true}

// newRecurrence returns a function of type t whose result at a row depends only on that row's value and the
// previous result. compute takes x widened to t.
func newRecurrence(t column.Type, compute func(w Frame, x *column.Vector) (*column.Vector, error)) *Function {
	f := &Function{Type: t, getBounds: newRowBounds(0, 0), apply: func(w Frame, args []*column.Vector) (*column.Vector, error) {
		x, err := args[0].Widen(t)
		if err != nil {
			return nil, err
		}
		return compute(w, x)
	}}
	f.newEvaluator, f.Carry = f.newSeededEvaluator, f.newSeededCarry()
	return f
}

func bindEwma(c call) (*Function, error) {
	alpha := c.args[1].Constant.Float(0)
	if alpha <= 0 || alpha > 1 || math.IsNaN(alpha) {
		return nil, fmt.Errorf("in ewma(x, alpha), alpha must be above 0 and at most 1, not %v; for a span of n rows it is 2.0 / (n + 1)", alpha)
	}
	return newRecurrence(column.Double.Type(), func(w Frame, x *column.Vector) (*column.Vector, error) {
		out := column.OfDoubles(make([]float64, w.Len)...)
		for from, to := range w.partitions() {
			mean, hasMean := 0.0, false
			for i := int(from); i < int(to); i++ {
				switch value := x.Doubles[i]; {
				case x.IsNull(i):
				case !hasMean || alpha == 1:
					mean, hasMean = value, true
				case value != mean: // a constant series stays exactly constant
					mean = float64(alpha*value) + float64((1-alpha)*mean) // the conversions prevent a fused multiply-add
				}
				if out.Doubles[i] = mean; !hasMean {
					out.Nulls.Set(i)
				}
			}
		}
		return out, nil
	}), nil
}

func bindCumProd(c call) (*Function, error) {
	if kind := c.args[0].Type.Kind; kind == column.Int || kind == column.Null {
		return newRecurrence(column.Int.Type(), computeIntProducts), nil
	}
	return newRecurrence(column.Double.Type(), func(w Frame, x *column.Vector) (*column.Vector, error) {
		products := make([]float64, w.Len)
		for from, to := range w.partitions() {
			product := 1.0
			for i := int(from); i < int(to); i++ {
				if !x.IsNull(i) {
					product *= x.Doubles[i]
				}
				products[i] = product
			}
		}
		return column.OfDoubles(products...), nil
	}), nil
}

func computeIntProducts(w Frame, x *column.Vector) (*column.Vector, error) {
	products := make([]int64, w.Len)
	for from, to := range w.partitions() {
		product := int64(1)
		for i := int(from); i < int(to); i++ {
			if !x.IsNull(i) {
				var fits bool
				if product, fits = kernel.MultiplyInt(product, x.Ints[i]); !fits {
					return nil, &column.RowError{Row: i, Err: errors.New("int overflow: the product does not fit 64 bits; use cumProd(double(x)) instead")}
				}
			}
			products[i] = product
		}
	}
	return column.OfInts(column.Int, products...), nil
}
