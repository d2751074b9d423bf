package expr

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"edk/internal/column"
)

var errLimit = errors.New("the expression does too much work for one row")

// The costs charged against the limit, in bytes, besides the length of each string.
const (
	valueCost    = 8
	rowErrorCost = 128
)

// An evaluation is one pass of a program over a range of a Frame's rows.
type evaluation struct {
	source      *Frame
	memo        *memo
	from        int // the index of the first of those rows
	limit, cost int
	err         error // once set, every node returns null immediately
}

func newEvaluation(limit int) *evaluation { return &evaluation{limit: limit} }

func (r *evaluation) stop(err error) {
	if r.err == nil {
		r.err = err
	}
}

// chargeCost charges n × size bytes against the limit, and reports whether the evaluation may continue.
func (r *evaluation) chargeCost(n, size int) bool {
	if overflow, total := bits.Mul64(uint64(n), uint64(size)); n > 0 && size > 0 && (overflow != 0 || total > uint64(r.limit-r.cost)) {
		r.stop(fmt.Errorf("%w (the limit is %.4g MB of values read and built)", errLimit, float64(r.limit)/(1<<20)))
	} else {
		r.cost += n * size
	}
	return r.err == nil
}

// A frame is the non-empty set of rows that a node is computed for.
type frame struct {
	*evaluation
	n         int
	parent    *frame
	rows      []int32 // the parent's row for each of these; nil if they are the same
	rowErrors []rowError
	inLoop    bool

	boundLocal  *local // the local variable that this frame binds to value, if any
	value       value
	itemOffsets []uint32 // in a loop, the row at which the items of each of the parent's rows start
	bindErrors  []error  // by row, the error of computing value; nil if no row failed
}

// A rowError is a deferred error at one row, whose value is then null. It does not stop
// the evaluation, since `false && x` is false even where x fails.
type rowError struct {
	row int
	err error
}

func (a rowError) compare(b rowError) int { return a.row - b.row }

func (f *frame) failRow(row int, err error) {
	if f.chargeCost(1, rowErrorCost) {
		f.rowErrors = append(f.rowErrors, rowError{row, err})
	}
}

func (f *frame) failAll(err error) {
	for row := range f.n {
		f.failRow(row, err)
	}
}

func (f *frame) eval(n *node) value {
	var x value
	switch {
	case n.constant != nil:
		return value{v: n.constant}
	case f.err != nil:
	case n.dependencies == dependsOnInputs:
		x = f.evalMemoized(n)
	default:
		x = n.compute(f)
	}
	if f.err != nil || !f.chargeCost(x.len(), valueCost) {
		return nullOf(n.typ)
	}
	return x
}

// newChildFrame returns a frame of n rows, which rows maps to the rows of f.
func (f *frame) newChildFrame(n int, rows []int32) *frame {
	return &frame{evaluation: f.evaluation, n: n, parent: f, rows: rows, inLoop: f.inLoop}
}

// selectRows returns a frame of some of f's rows, in order.
func (f *frame) selectRows(rows []int32) *frame {
	if len(rows) == f.n {
		return f.newChildFrame(f.n, nil)
	}
	return f.newChildFrame(len(rows), rows)
}

// evalOrNull computes n, and sets each row that failed in n or its operands to null.
func (f *frame) evalOrNull(n *node) value {
	x := f.eval(n)
	if len(f.rowErrors) == 0 {
		return x
	}
	rows := make([]int32, f.n)
	for i := range rows {
		rows[i] = int32(x.at(i))
	}
	for _, failed := range f.rowErrors {
		rows[failed.row] = -1
	}
	return value{x.v, rows}
}

// propagateErrors moves f's row errors to its parent, except where isSuppressed is true.
func (f *frame) propagateErrors(isSuppressed func(parentRow int) bool) {
	slices.SortStableFunc(f.rowErrors, rowError.compare)
	for _, failed := range f.rowErrors {
		if f.rows != nil {
			failed.row = int(f.rows[failed.row])
		}
		if isSuppressed == nil || !isSuppressed(failed.row) {
			f.parent.rowErrors = append(f.parent.rowErrors, failed)
		}
	}
}

// evalSelected computes n for the given rows only.
func (f *frame) evalSelected(n *node, rows []int32) value {
	some := f.selectRows(rows)
	defer some.propagateErrors(nil)
	return some.eval(n)
}

// findOwner returns the frame that binds variable, or the root frame for nil, and the indexes of f's rows in it.
func (f *frame) findOwner(variable *local) (owner *frame, rows []int32) {
	for ; f.parent != nil && (variable == nil || f.boundLocal != variable); f = f.parent {
		if f.rows != nil {
			rows = compose(f.rows, rows)
			f.chargeCost(len(rows), valueCost/2)
		}
	}
	return f, rows
}

// read returns f's rows of a column of the Frame.
func (f *frame) read(c *column.Column) value {
	root, rows := f.findOwner(nil)
	v := f.load(c)
	return value{v: v.Slice(f.from, f.from+root.n)}.selectRows(rows)
}

func (f *frame) load(c *column.Column) *column.Vector {
	v, err := c.Vector()
	if err != nil {
		f.stop(err)
		return column.Nulls(c.Type, c.Len)
	}
	return v
}
