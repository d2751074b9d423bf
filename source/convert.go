package source

import (
	"slices"

	"edk/internal/column"
	"edk/source/infer"
	"edk/template"
)

// NewConverter returns a function that lazily converts batches with the fields from to the fields to, as decl
// would convert the values of a typed file: exactly, or with an error. A missing field is null, and columns after from are kept.
func NewConverter(decl *template.Source, from, to []column.Field) (func(*column.Batch) *column.Batch, error) {
	options, err := compileOptions(template.Reading{Timezone: decl.Timezone, AmbiguousTime: decl.AmbiguousTime})
	if err != nil {
		return nil, err
	}
	declared := make([]infer.Declared, len(to))
	for i, f := range to {
		declared[i].Field = f
	}
	parser, err := infer.NewState(&options.Options, declared).Resolve()
	if err != nil {
		return nil, err
	}
	indexes := column.MatchFields(to, from)
	return func(b *column.Batch) *column.Batch {
		fields := make([]*column.Column, len(to))
		for i, index := range indexes {
			if index >= 0 && from[index].Type.Equal(to[i].Type) {
				fields[i] = b.Fields[index]
				continue
			}
			fields[i] = column.Lazy(to[i].Type, b.Len, column.LoadFunc(func() (*column.Vector, error) {
				if index < 0 || b.Len == 0 {
					return column.Nulls(to[i].Type, b.Len), nil
				}
				v, err := b.Fields[index].Vector()
				if err != nil {
					return nil, err
				}
				return parser.Fields[i].Convert(v)
			}))
		}
		return &column.Batch{Len: b.Len, Key: b.Key, Fields: slices.Concat(fields, b.Fields[len(from):])}
	}, nil
}
