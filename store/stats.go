package store

import (
	"slices"

	"edk/internal/block"
	"edk/internal/column"
)

// Stats summarises some rows of a column.
type Stats struct {
	Rows, Nulls int
	// Min and Max are single values, in the order of column.Compare. They are null
	// if every row is, and for nested types.
	Min, Max *column.Vector
	// Without Exact, Min and Max are outer bounds, and Nulls says only whether there may be any.
	Exact bool
}

func newExactStats(v, low, high *column.Vector) Stats {
	return Stats{Rows: v.Len, Nulls: v.Nulls.Count(), Min: low, Max: high, Exact: true}
}

func computeStats(v *column.Vector) Stats {
	low, high := block.Bounds(v)
	return newExactStats(v, low, high)
}

// truncateText keeps long text out of the list of chunks.
func (s Stats) truncateText() Stats {
	const maxLength = 64
	if kind := s.Min.Type.Kind; kind != column.String && kind != column.Bytes {
		return s
	}
	of := func(text []byte) *column.Vector {
		v := column.New(s.Min.Type, 1)
		v.AppendText(text)
		return v
	}
	if text := s.Min.Text(0); len(text) > maxLength {
		s.Min, s.Exact = of(text[:maxLength]), false
	}
	if text := s.Max.Text(0); len(text) > maxLength {
		for n := maxLength; n > 0; n-- {
			if text[n-1] < 0xFF {
				s.Max, s.Exact = of(append(slices.Clone(text[:n-1]), text[n-1]+1)), false
				break
			}
		}
	}
	return s
}

// boundSelection returns bounds on the selected rows of what s describes.
func (s Stats) boundSelection(rows []int32, hasNulls bool) Stats {
	if s.Rows, s.Exact = len(rows), false; hasNulls {
		s.Nulls = 1
	}
	s.Nulls = min(s.Nulls, 1)
	return s
}

// merge returns the stats of the rows of both.
func (s Stats) merge(t Stats) Stats {
	s.Rows, s.Nulls = s.Rows+t.Rows, s.Nulls+t.Nulls
	if !t.Min.IsNull(0) && (s.Min.IsNull(0) || column.Compare(t.Min, 0, s.Min, 0) < 0) {
		s.Min = t.Min
	}
	if column.Compare(t.Max, 0, s.Max, 0) > 0 {
		s.Max = t.Max
	}
	return s
}

// A column's stats are stored as one vector, with a row for each chunk.
func statsType(t column.Type) column.Type {
	return tupleType(column.Int.Type(), column.Bool.Type(), t, t)
}

func appendStats(all *column.Vector, s Stats) {
	all.Children[0].AppendInt(int64(s.Nulls))
	all.Children[1].AppendBool(s.Exact)
	all.Children[2].AppendFrom(s.Min, 0)
	all.Children[3].AppendFrom(s.Max, 0)
	all.EndNested()
}

func statsAt(all *column.Vector, chunk, rows int) Stats {
	c := all.Children
	return Stats{
		Rows: rows, Nulls: int(c[0].Ints[chunk]), Exact: c[1].True(chunk),
		Min: c[2].Slice(chunk, chunk+1).Flat(), Max: c[3].Slice(chunk, chunk+1).Flat(),
	}
}

func tupleType(types ...column.Type) column.Type {
	fields := make([]column.Field, len(types))
	for i, t := range types {
		fields[i].Type = t
	}
	return column.StructOf(fields...)
}
