package bind

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindExec(input *logical.Node, stage *template.Exec) *logical.Node {
	op := &logical.Exec{
		Index: b.execCount, Command: template.Texts(stage.Command), Format: stage.Format, IsStreamScope: stage.Scope == template.StreamScope,
		PartitionParts: b.partitionParts, Pos: logical.Position(stage.Pos),
	}
	b.execCount++
	op.Timeout, op.MaxOutputBytes = stage.ParseLimits()
	names, exprs := column.Names(input.Schema.Fields), logical.NewFieldRefs(input.Schema)
	if stage.InputFields != nil {
		names, exprs = b.newRowScope(input).bindSelections(stage.InputFields)
	} else if len(names) == 0 {
		b.diagnostics.Addf(stage.Pos, "exec has no fields to send").Hintf("add input_fields, as in input_fields: {id: key}")
	}
	op.Input, op.InputExprs = logical.NewProject(input, names, exprs).Schema.Fields, exprs
	for _, field := range stage.Fields {
		op.Output = append(op.Output, column.Field{Name: field.Name.Text, Type: field.Value.Type})
		if field.Value.Required {
			op.RequiredOutput = append(op.RequiredOutput, field.Name.Text)
		}
	}
	if !op.IsStreamScope {
		return newRowExec(input, op)
	}
	schema := column.PositionalSchema(op.Output)
	schema.Key = slices.Concat(logical.ClearNames(input.Schema.Key[:b.partitionParts]), schema.Key)
	n := b.bindOutputKey(newNode(op, schema, input), stage.Key)
	if rekey, ok := n.Op.(*logical.Rekey); ok {
		rekey.Property = "key"
	}
	return n
}

// newRowExec returns input's rows with op.Output set as withFields would: a field replaces that of the same name.
func newRowExec(input *logical.Node, op *logical.Exec) *logical.Node {
	schema, width := input.Schema, len(input.Schema.Fields)
	schema.Fields = slices.Concat(schema.Fields, op.Output)
	n, refs := newNode(op, schema, input), logical.NewFieldRefs(schema)
	fields, exprs := newFieldList(input.Schema.Fields), slices.Clone(refs[:width])
	for i, field := range op.Output {
		if index := fields.set(field); index < width {
			exprs[index] = refs[width+i]
		} else {
			exprs = append(exprs, refs[width+i])
		}
	}
	if len(exprs) == len(refs) {
		return n
	}
	return logical.NewProject(n, column.Names(fields.fields), exprs)
}
