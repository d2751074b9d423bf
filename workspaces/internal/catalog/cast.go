package catalog

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
)

// A Caster converts batches to a schema with the same key types. Fields are
// matched by name, and widened or formatted as text; a missing field is null.
type Caster struct {
	// Indexes has, for each field of the target schema, its index in the input schema, or -1.
	Indexes []int

	schema column.Schema
}

// NewCaster returns a Caster from one schema to another.
func NewCaster(from, to column.Schema) Caster {
	return Caster{column.MatchFields(to.Fields, from.Fields), to}
}

// Cast converts b without loading any column.
func (c Caster) Cast(b *column.Batch) *column.Batch {
	cast := &column.Batch{Len: b.Len, Key: b.Key, Fields: make([]*column.Column, len(c.Indexes))}
	for i, index := range c.Indexes {
		t := c.schema.Fields[i].Type
		switch {
		case index < 0:
			cast.Fields[i] = castColumn(nil, t, b.Len)
		case b.Fields[index].Type.Equal(t):
			cast.Fields[i] = b.Fields[index]
		default:
			cast.Fields[i] = castColumn(b.Fields[index], t, b.Len)
		}
	}
	return cast
}

// castColumn lazily widens from to t, or else formats it as text. A nil column gives n nulls.
func castColumn(from *column.Column, t column.Type, n int) *column.Column {
	return column.Lazy(t, n, column.LoadFunc(func() (*column.Vector, error) {
		if from == nil {
			return column.Nulls(t, n), nil
		}
		v, err := from.Vector()
		if err != nil {
			return nil, err
		}
		if _, ok := column.Unify(t, v.Type); ok {
			return v.Widen(t)
		}
		texts := column.New(t, n)
		for i := range n {
			texts.Bytes = text.Append(texts.Bytes, v, i)
			texts.EndText()
		}
		return texts.WithNulls(v.Nulls), nil
	}))
}

// Cast returns a view of t with its batches converted to schema by a Caster.
func Cast(t column.Table, schema column.Schema) column.Table {
	return castTable{t, NewCaster(t.Schema(), schema)}
}

type castTable struct {
	column.Table

	caster Caster
}

func (t castTable) Schema() column.Schema { return t.caster.schema }

func (t castTable) Scan() column.BatchStream {
	return parallel.Map(t.Table.Scan(), func(b *column.Batch) (*column.Batch, error) { return t.caster.Cast(b), nil })
}

func (t castTable) Seek(job *parallel.Job, keys []*column.Vector) (*column.Batch, error) {
	b, err := t.Table.Seek(job, keys)
	if err != nil {
		return nil, err
	}
	return t.caster.Cast(b), nil
}
