package expr

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/text"
)

// A kernelContext is the state of one operation over a frame's rows, or over one row that is broadcast to them.
type kernelContext struct {
	*frame
	width int
	row   int           // the row being computed
	nulls column.Bitmap // the rows of the result that are null; others may be skipped
	out   *column.Vector
	isTry bool  // a failing row is null instead
	spans []int // a buffer for a regular expression's group offsets, reused by each row
}

func (k *kernelContext) setNull() { k.nulls.Set(k.row) }

// needsError reports whether a failure of the current row has to be described. In a try function it makes the row null.
func (k *kernelContext) needsError() bool {
	if k.isTry {
		k.setNull()
	}
	return !k.nulls.Has(k.row)
}

func (k *kernelContext) fail(err error) {
	if k.needsError() {
		k.raiseError(err)
	}
}

// raiseError records err for the current row, even in a try function, unless that row is null, in which case its operands are arbitrary.
func (k *kernelContext) raiseError(err error) {
	switch {
	case k.nulls.Has(k.row):
		return
	case k.width == 1:
		k.failAll(err)
	default:
		k.failRow(k.row, err)
	}
	k.setNull()
}

func (k *kernelContext) failf(format string, args ...any) {
	if k.needsError() {
		k.fail(fmt.Errorf(format, args...))
	}
}

// seekRow moves to a row and reports whether it has to be computed.
func (k *kernelContext) seekRow(row int) bool {
	k.row = row
	return !k.nulls.Has(row) && k.err == nil
}

func describeValue(v *column.Vector, i int) string { return text.Describe([]*column.Vector{v}, i) }

func quote(s string) string { return text.Quote(bytesOf(s)) }

// A kernelFunc fills k.out from operands that have k.width rows or one.
type kernelFunc func(k *kernelContext, args []*column.Vector)

// applyKernel makes the node of an operation that gives null for any null operand.
func (c *compiler) applyKernel(t column.Type, fn kernelFunc, args ...*node) *node {
	if strict := fn; c.isTry {
		fn = func(k *kernelContext, args []*column.Vector) {
			k.isTry = true
			strict(k, args)
		}
	}
	return c.derive(t, func(k *kernelContext, values []value) value {
		args := make([]*column.Vector, len(values))
		for i, x := range values {
			if args[i] = k.loadOperand(x); args[i].Len == 1 && args[i].IsNull(0) || k.err != nil {
				return nullOf(t)
			}
		}
		if out := k.evalPerDictionaryEntry(t, fn, args); out != nil {
			return value{v: out}
		}
		return value{v: k.evalPerRow(t, fn, args)}
	}, args...)
}

// loadOperand gathers x, and charges its size once for each row that reads it.
func (k *kernelContext) loadOperand(x value) *column.Vector {
	if x.len() == 1 {
		k.chargeCost(k.width-1, x.payloadSize())
	}
	return k.gather(x)
}

func (k *kernelContext) evalPerRow(t column.Type, fn kernelFunc, args []*column.Vector) *column.Vector {
	for _, arg := range args {
		k.nulls = k.nulls.Or(arg.Nulls)
	}
	k.nulls, k.out = slices.Clone(k.nulls), column.New(t, k.width)
	fn(k, args)
	k.out.Len, k.out.Nulls = k.width, k.nulls
	return k.out
}

// evalPerDictionaryEntry runs fn once for each dictionary entry, if only one operand
// varies and it is dictionary-encoded with few entries. Otherwise it returns nil.
func (k *kernelContext) evalPerDictionaryEntry(t column.Type, fn kernelFunc, args []*column.Vector) *column.Vector {
	varies := func(v *column.Vector) bool { return v.Len > 1 }
	i := slices.IndexFunc(args, varies)
	if i < 0 || args[i].Codes == nil || len(args[i].Offsets) > k.width/2 || slices.ContainsFunc(args[i+1:], varies) {
		return nil
	}
	if k.inLoop || t.Kind.Nested() {
		return nil // a loop's cost is charged by item, so that it does not depend on the encoding
	}
	coded, args := args[i], slices.Clone(args)
	args[i] = coded.Entries()
	each := &kernelContext{frame: &frame{evaluation: k.evaluation, n: args[i].Len}, width: args[i].Len}
	out := each.evalPerRow(t, fn, args)
	if len(each.rowErrors) > 0 || k.err != nil {
		return nil // perhaps no row uses the entry that failed
	}
	return out.Take(coded.Codes).WithNulls(coded.Nulls)
}

// blockSize is the number of rows converted to Go values at a time, chosen to fit the L1 cache.
const blockSize = 256

// fillBlocks fills k.out, a block at a time. k.row is the block's first row when fill is called.
func fillBlocks[R any](k *kernelContext, result codec[R], fill func(out []R)) {
	var buf []R
	for from := 0; from < k.width && k.err == nil; from += blockSize {
		n := min(blockSize, k.width-from)
		k.row = from
		if result.extend != nil {
			fill(result.extend(k.out, n))
			continue
		}
		if buf == nil {
			buf = make([]R, n)
		}
		clear(buf)
		fill(buf[:n])
		result.store(k.out, buf[:n])
	}
}

// newBlockReader returns a function that reads n rows of v, starting at k.row.
func newBlockReader[T any](k *kernelContext, c codec[T], v *column.Vector) func(n int) []T {
	buf := make([]T, min(blockSize, k.width))
	if v.Len < k.width {
		x := c.load(v, 0, buf[:1], func(_ int, err error) {
			for k.row = range k.width {
				k.raiseError(err)
			}
		})[0]
		for i := range buf {
			buf[i] = x
		}
		return func(n int) []T { return buf[:n] }
	}
	onError := func(row int, err error) {
		first := k.row
		k.row = row
		k.raiseError(err)
		k.row = first
	}
	return func(n int) []T { return c.load(v, k.row, buf[:n], onError) }
}

// The functions that return hot closures are marked noinline: Go inlines
// nothing into the copy of a closure that results from inlining its constructor.

// loop1 and loop2 derive overloads from functions over blocks, for the hottest operations.
//
//go:noinline
func loop1[A, R any](f func(k *kernelContext, out []R, a []A)) overload {
	return newOverload(codecOf[R]().param, func(c *call) kernelFunc {
		a, r := getArgumentCodec[A](c, 0), codecOf[R]()
		return func(k *kernelContext, args []*column.Vector) {
			as := newBlockReader(k, a, args[0])
			fillBlocks(k, r, func(out []R) { f(k, out, as(len(out))) })
		}
	}, codecOf[A]().param)
}

//go:noinline
func loop2[A, B, R any](f func(k *kernelContext, out []R, a []A, b []B)) overload {
	return newOverload(codecOf[R]().param, func(c *call) kernelFunc {
		a, b, r := getArgumentCodec[A](c, 0), getArgumentCodec[B](c, 1), codecOf[R]()
		return func(k *kernelContext, args []*column.Vector) {
			as, bs := newBlockReader(k, a, args[0]), newBlockReader(k, b, args[1])
			fillBlocks(k, r, func(out []R) { f(k, out, as(len(out)), bs(len(out))) })
		}
	}, codecOf[A]().param, codecOf[B]().param)
}

// vectorized1 and vectorized2 derive overloads from loops of package kernel that cannot fail.
func vectorized1[T any](f func(out, a []T)) overload {
	return loop1(func(_ *kernelContext, out, a []T) { f(out, a) }).markInfallible()
}

func vectorized2[T any](f func(out, a, b []T)) overload {
	return loop2(func(_ *kernelContext, out, a, b []T) { f(out, a, b) }).markInfallible()
}

// pure1 and pure2 derive overloads from functions that cannot fail, even on the arbitrary value in a null row.
//
//go:noinline
func pure1[A, R any](f func(A) R) overload {
	return loop1(func(_ *kernelContext, out []R, a []A) {
		for i, x := range a {
			out[i] = f(x)
		}
	}).markInfallible()
}

//go:noinline
func pure2[A, B, R any](f func(A, B) R) overload {
	return loop2(func(_ *kernelContext, out []R, a []A, b []B) {
		for i := range out {
			out[i] = f(a[i], b[i])
		}
	}).markInfallible()
}

// fn1 to fn4 derive overloads from scalar functions, which may call k.fail or k.null. The Go types give the signature.
//
//go:noinline
func fn1[A, R any](f func(*kernelContext, A) R) overload {
	return loop1(func(k *kernelContext, out []R, a []A) {
		for i, from := 0, k.row; i < len(out); i++ {
			if k.seekRow(from + i) {
				out[i] = f(k, a[i])
			}
		}
	})
}

//go:noinline
func fn2[A, B, R any](f func(*kernelContext, A, B) R) overload {
	return loop2(func(k *kernelContext, out []R, a []A, b []B) {
		for i, from := 0, k.row; i < len(out); i++ {
			if k.seekRow(from + i) {
				out[i] = f(k, a[i], b[i])
			}
		}
	})
}

//go:noinline
func fn3[A, B, C, R any](f func(*kernelContext, A, B, C) R) overload {
	return newOverload(codecOf[R]().param, func(call *call) kernelFunc {
		a, b, c, r := getArgumentCodec[A](call, 0), getArgumentCodec[B](call, 1), getArgumentCodec[C](call, 2), codecOf[R]()
		return func(k *kernelContext, args []*column.Vector) {
			as, bs, cs := newBlockReader(k, a, args[0]), newBlockReader(k, b, args[1]), newBlockReader(k, c, args[2])
			fillBlocks(k, r, func(out []R) {
				from, a, b, c := k.row, as(len(out)), bs(len(out)), cs(len(out))
				for i := range out {
					if k.seekRow(from + i) {
						out[i] = f(k, a[i], b[i], c[i])
					}
				}
			})
		}
	}, codecOf[A]().param, codecOf[B]().param, codecOf[C]().param)
}

//go:noinline
func fn4[A, B, C, D, R any](f func(*kernelContext, A, B, C, D) R) overload {
	return newOverload(codecOf[R]().param, func(call *call) kernelFunc {
		a, b, c, d, r := getArgumentCodec[A](call, 0), getArgumentCodec[B](call, 1), getArgumentCodec[C](call, 2), getArgumentCodec[D](call, 3), codecOf[R]()
		return func(k *kernelContext, args []*column.Vector) {
			as, bs, cs, ds := newBlockReader(k, a, args[0]), newBlockReader(k, b, args[1]), newBlockReader(k, c, args[2]), newBlockReader(k, d, args[3])
			fillBlocks(k, r, func(out []R) {
				from, a, b, c, d := k.row, as(len(out)), bs(len(out)), cs(len(out)), ds(len(out))
				for i := range out {
					if k.seekRow(from + i) {
						out[i] = f(k, a[i], b[i], c[i], d[i])
					}
				}
			})
		}
	}, codecOf[A]().param, codecOf[B]().param, codecOf[C]().param, codecOf[D]().param)
}

// operandRow returns the row of an operand that the current row reads.
func (k *kernelContext) operandRow(v *column.Vector) int { return min(k.row, v.Len-1) }

// newRowReader returns a function that parses the current row of the string operand v. An invalid row fails, and gives the zero T.
func newRowReader[T any](k *kernelContext, c codec[T], v *column.Vector) func() T {
	var (
		parsed   T
		err      error
		previous = -1
	)
	return func() T {
		if row := k.operandRow(v); previous < 0 || row != previous && v.Str(row) != v.Str(previous) {
			parsed, err = c.parse(v.Str(row))
			previous = row
		}
		if err != nil {
			k.raiseError(err)
		}
		return parsed
	}
}

// forEachList fills k.out with a list for each row, of what appendItems appends to its child.
func (k *kernelContext) forEachList(appendItems func()) {
	for row := range k.width {
		if k.seekRow(row) {
			appendItems()
		}
		k.out.EndNested()
	}
}
