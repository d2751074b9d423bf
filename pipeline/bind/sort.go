package bind

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindSort(input *logical.Node, stage *template.Sort) *logical.Node {
	s := b.newRowScope(input)
	op := &logical.Sort{Order: s.bindOrdering(stage.By).Prepend(s.prependPartition(nil)), PartitionParts: b.partitionParts}
	schema := column.PositionalSchema(input.Schema.Fields)
	schema.Key = slices.Concat(input.Schema.Key[:b.partitionParts], schema.Key)
	return newNode(op, schema, input)
}

func (b *binder) bindDistinct(input *logical.Node, stage *template.Distinct) *logical.Node {
	s := b.newRowScope(input)
	groupBy := logical.NewFieldRefs(input.Schema)
	if stage.By != nil {
		groupBy = s.bindTuple(stage.By...)
	}
	op := &logical.Distinct{GroupBy: s.prependPartition(groupBy), Order: s.bindOrdering(stage.OrderBy), KeepLast: stage.Keep == "last"}
	return newNode(op, input.Schema, input)
}

// bindOutputKey gives rows the key that sources compute, if there are any.
func (b *binder) bindOutputKey(input *logical.Node, sources []template.Expr) *logical.Node {
	if sources == nil {
		return input
	}
	s := b.newRowScope(input)
	op := &logical.Rekey{Key: s.prependPartition(s.bindTuple(sources...)), Pos: logical.Position(sources[0].Pos)}
	return newNode(op, column.Schema{Key: b.describeKey(op.Key), Fields: input.Schema.Fields}, input)
}
