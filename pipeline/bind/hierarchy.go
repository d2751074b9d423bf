package bind

import (
	"edk/internal/column"
	"edk/internal/text"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindHierarchy(input *logical.Node, stage *template.Hierarchy) *logical.Node {
	s := b.newRowScope(input)
	op := &logical.Hierarchy{
		Key: logical.NewKeyRefs(input.Schema), Parent: s.prependPartition(s.bindTuple(stage.ParentKey...)),
		PartitionParts: b.partitionParts, Pos: logical.Position(stage.Pos),
	}
	const keyHint = "key the rows by what parent_key refers to, with a source's key or select's output_key"
	switch pos := stage.ParentKey[0].Pos; {
	case input.Schema.Positional:
		b.diagnostics.Addf(stage.Pos, "hierarchy matches parent_key with the rows' keys, but these rows are keyed by position").Hint = keyHint
	case len(op.Parent) != len(op.Key):
		b.diagnostics.Addf(pos, "parent_key and the rows' key differ in their number of parts: %d and %d", len(op.Parent)-b.partitionParts, len(s.Row.Key)).Hint = keyHint
	default:
		for part := b.partitionParts; part < len(op.Key); part++ {
			op.Key[part].Source = op.Parent[part].Source
			op.Key[part], op.Parent[part] = b.unifyWithParent(op.Key[part], op.Parent[part])
		}
	}
	const nameHint = "rename the input's field first, with renameFields"
	b.appendField(s.fields, template.Name{Text: "path", Pos: stage.Pos}, column.ListOf(text.TupleType(s.Row.Key)), nameHint)
	b.appendField(s.fields, template.Name{Text: "depth", Pos: stage.Pos}, column.Int.Type(), nameHint)
	schema := input.Schema
	schema.Fields = s.fields.fields
	return newNode(op, schema, input)
}

// unifyWithParent casts a key part and the same part of parent_key to one type.
func (b *binder) unifyWithParent(key, parent *logical.Expr) (_, _ *logical.Expr) {
	t, ok := column.Unify(key.Type, parent.Type)
	for _, e := range []*logical.Expr{key, parent} {
		ok = ok && (e.Type.Kind == t.Kind || e.Type.Kind == column.Int || e.Type.Kind == column.Null)
	}
	if !ok {
		b.errorf(parent, "parent_key %s is of type %s, but the rows' key is of type %s", parent.Source.Text, parent.Type, key.Type).
			Hintf("convert it, with string() or int() for instance, or declare its type in the source's `fields`")
	}
	return key.CastTo(t, logical.CastOrError), parent.CastTo(t, logical.CastOrError)
}
