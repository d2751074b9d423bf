package expr

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"edk/internal/column"
)

// maxResultBytes keeps a result within what a vector's offsets can address.
const maxResultBytes = 2 << 30

var errResultSize = errors.New("the values of adjacent rows take more than 2 GB together: make each smaller")

// A Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	root   *node
	inputs []string
	limit  int

	memo        atomic.Pointer[memo]
	rowsPerStep atomic.Int64 // the number of rows that last stayed within the limit together; 0 for all
}

// NewProgram compiles e. limit bounds the cost of evaluating one row; 0 is DefaultLimit.
func NewProgram(e *Expr, limit int) (*Program, error) {
	c := newCompiler(limit)
	root := c.compile(e)
	if err := c.diagnostics.Err(); err != nil {
		return nil, err
	}
	return &Program{root: root, inputs: c.inputs, limit: c.folding.limit}, nil
}

// Eval computes the expression for each row. A failure at a row is a *column.RowError for the first such row.
func (p *Program) Eval(given Frame) (*column.Column, error) {
	n := 1
	if given.Batch != nil {
		n = given.Batch.Len
	}
	if p.root.column != nil {
		return given.column(*p.root.column), nil
	}
	if n == 0 {
		return column.New(p.root.typ, 0).Column(), nil
	}
	m, err := p.getMemo(given)
	if err != nil {
		return nil, err
	}
	// Cost is charged for many rows at once. If it exceeds the limit, the step is
	// retried with fewer rows, so only a row that exceeds the limit alone fails.
	var parts []*column.Vector
	for from, size := 0, 0; from < n; {
		if given.Context != nil && given.Context.Err() != nil {
			return nil, context.Cause(given.Context)
		}
		step := min(cmp.Or(int(p.rowsPerStep.Load()), n), n-from)
		r := newEvaluation(p.limit)
		r.source, r.memo, r.from = &given, m, from
		v, err := r.evalRows(p.root, step)
		switch {
		case errors.Is(err, errLimit) && step > 1:
			p.rowsPerStep.Store(int64(max(step/16, 1)))
			continue
		case errors.Is(err, errLimit):
			return nil, &column.RowError{Row: from, Err: err}
		case err != nil:
			return nil, err
		}
		if size += sizeOfRows(v, 0, v.Len); size > maxResultBytes {
			return nil, &column.RowError{Row: from, Err: errResultSize}
		}
		if r.cost < p.limit/4 {
			p.rowsPerStep.CompareAndSwap(int64(step), int64(2*step))
		}
		parts, from = append(parts, v), from+step
	}
	return column.Concat(p.root.typ, parts...).Column(), nil
}

// evalRows computes the next n rows.
func (r *evaluation) evalRows(root *node, n int) (*column.Vector, error) {
	f := &frame{evaluation: r, n: n}
	v := f.gatherBroadcast(f.eval(root), n)
	if r.err != nil {
		return nil, r.err
	}
	if len(f.rowErrors) > 0 {
		first := slices.MinFunc(f.rowErrors, rowError.compare)
		return nil, &column.RowError{Row: r.from + first.row, Err: first.err}
	}
	return v, nil
}

// A memo keeps the values of the nodes that depend on inputs alone, which
// would otherwise be computed again for every batch.
type memo struct {
	inputs []*Input
	values sync.Map // *node to *memoEntry
}

type memoEntry struct {
	once      sync.Once
	value     value
	rowErrors []rowError
	err       error
}

func (p *Program) getMemo(given Frame) (*memo, error) {
	inputs := make([]*Input, len(p.inputs))
	for i, name := range p.inputs {
		var err error
		if inputs[i], err = given.Inputs(name); err != nil {
			return nil, err
		}
	}
	m := p.memo.Load()
	if m == nil || !slices.Equal(m.inputs, inputs) {
		m = &memo{inputs: inputs}
		p.memo.Store(m)
	}
	return m, nil
}

// evalMemoized computes n once, under a separate cost limit, so that its cost is not charged to the first row.
func (f *frame) evalMemoized(n *node) value {
	entry, _ := f.memo.values.LoadOrStore(n, &memoEntry{})
	r := entry.(*memoEntry)
	r.once.Do(func() {
		isolated := &frame{evaluation: newEvaluation(f.limit), n: 1}
		isolated.memo = f.memo
		r.value = n.compute(isolated)
		r.rowErrors, r.err = isolated.rowErrors, isolated.err
	})
	if r.err != nil {
		f.stop(r.err)
	} else if len(r.rowErrors) > 0 {
		f.failAll(r.rowErrors[0].err)
	}
	return r.value
}
