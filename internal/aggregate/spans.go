package aggregate

import (
	"errors"

	"edk/internal/column"
)

// maxSpanResultBytes limits the total size of the lists and texts that one call computes over overlapping spans.
const maxSpanResultBytes = 1 << 30

// EvaluateSpans returns f over each span of args, for any function and any spans. It fails as Result does.
func (f *Function) EvaluateSpans(args []*column.Vector, spans []Span) (*column.Vector, error) {
	isMonotonic := true
	for i := 1; i < len(spans); i++ {
		isMonotonic = isMonotonic && spans[i-1].From <= spans[i].From && spans[i-1].To <= spans[i].To
	}
	if sliding, ok := f.New().(slidingAccumulator); ok && isMonotonic && len(args) == 1 {
		return sliding.slide(args[0], spans)
	}
	return f.NewCursor().Evaluate(args, spans)
}

// A Cursor is the accumulator of one span, which it moves by adding rows and, if the function allows, removing them.
type Cursor struct {
	f           *Function
	accumulator Accumulator
	span        Span
}

// NewCursor returns a cursor at an empty span.
func (f *Function) NewCursor() *Cursor { return &Cursor{f: f, accumulator: f.New()} }

// DropRows renumbers the rows after the first rowCount, which the cursor has added, are dropped from the
// arguments. The cursor keeps them in every later span that starts at 0.
func (c *Cursor) DropRows(rowCount int32) { c.span.To -= rowCount }

// Restart moves a new cursor to an empty span at row from. state, if not nil, is a row
// of saved state, which the cursor includes in every later span that starts there.
func (c *Cursor) Restart(from int32, state []*column.Vector) {
	if c.span = (Span{From: from, To: from}); state != nil {
		c.accumulator.(Retractable).Restore([]int32{0}, 1, state)
	}
}

// Evaluate returns the function over each span of args.
func (c *Cursor) Evaluate(args []*column.Vector, spans []Span) (*column.Vector, error) {
	out, size := column.New(c.f.Type, len(spans)), int64(0)
	var result *column.Vector
	for i, span := range spans {
		if i == 0 || span != c.span {
			c.moveTo(args, span)
			var err error
			if result, err = c.accumulator.Result(1); err != nil {
				if rowErr, ok := errors.AsType[*column.RowError](err); ok {
					rowErr.Row = i
				}
				return nil, err
			}
		}
		if result.Offsets != nil {
			size += result.Size()
		}
		if size > maxSpanResultBytes {
			return nil, &column.RowError{Row: i, Err: errors.New("the results for overlapping window frames take more than 1 GB; use smaller frames")}
		}
		out.AppendFrom(result, 0)
	}
	return out, nil
}

func (c *Cursor) moveTo(args []*column.Vector, span Span) {
	slice := func(from, to int32) []*column.Vector {
		sliced := make([]*column.Vector, len(args))
		for i, arg := range args {
			sliced[i] = arg.Slice(int(from), int(to))
		}
		return sliced
	}
	switch retractable, canRemove := c.accumulator.(Retractable); {
	case span.From == c.span.From && span.To >= c.span.To:
	case canRemove && c.span.From < span.From && span.From < c.span.To && c.span.To <= span.To:
		retractable.Remove(make([]int32, span.From-c.span.From), 1, slice(c.span.From, span.From))
	default:
		c.accumulator, c.span.To = c.f.New(), span.From
	}
	c.accumulator.Add(make([]int32, span.To-c.span.To), 1, slice(c.span.To, span.To))
	c.span = span
}
