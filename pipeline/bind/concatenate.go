package bind

import (
	"cmp"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindConcatenate(first *logical.Node, stage *template.Concatenate) *logical.Node {
	chooseLabel := func(label template.Name, stream string) string {
		if label.Given() {
			return label.Text
		}
		return stream
	}
	inputs, labels := []*logical.Node{first}, []string{chooseLabel(stage.DiscriminatorValue, b.sourceName)}
	fields := newFieldList(first.Schema.Fields)
	for _, item := range stage.Inputs {
		input := b.broadcastToPartitions(b.bindCollection(item.Input))
		if input == nil {
			return nil
		}
		b.unifyFields(fields, input.Schema.Fields, item.Input)
		inputs, labels = append(inputs, input), append(labels, chooseLabel(item.DiscriminatorValue, template.BareName(item.Input.Text)))
	}

	ordinal := column.Field{Type: column.Int.Type()}
	key, ok := findCommonKey(inputs)
	if !ok {
		key = append(logical.ClearNames(first.Schema.Key[:b.partitionParts]), ordinal)
	}
	op := &logical.Union{PartitionParts: b.partitionParts, Renumber: !ok}
	for i, input := range inputs {
		schema := input.Schema
		if op.Renumber {
			schema.Key = key
		}
		op.Inputs = append(op.Inputs, b.convertUnionDates(newUnionInput(labels[i], schema, key, fields.fields, newSource("concatenate", stage.Pos)), schema))
	}
	b.appendField(fields, withDefaultPos(stage.DiscriminatorName, stage.Pos), column.String.Type(), "choose another with discriminator_name")
	return newNode(op, column.Schema{Key: slices.Insert(slices.Clone(key), b.partitionParts, ordinal), Fields: fields.fields}, inputs...)
}

// newUnionInput converts rows of schema to the common key and fields.
func newUnionInput(label string, schema column.Schema, key, fields []column.Field, source logical.Source) logical.UnionInput {
	input, own := logical.UnionInput{Label: label}, newFieldList(schema.Fields)
	for part, e := range logical.NewKeyRefs(column.Schema{Key: schema.Key}) {
		input.Key = append(input.Key, e.CastTo(key[part].Type, logical.CastOrError))
	}
	for _, field := range fields {
		e := logical.NewNull(source)
		if i := own.find(field.Name); i >= 0 {
			e = logical.NewFieldRef(schema, i)
			e.Source = source
		} else {
			e.Type = field.Type
		}
		input.Fields = append(input.Fields, e.CastTo(field.Type, logical.CastOrError))
	}
	return input
}

// convertUnionDates makes each date that input casts to a timestamp its midnight in the default zone, as an expression would.
func (b *binder) convertUnionDates(input logical.UnionInput, schema column.Schema) logical.UnionInput {
	for i, e := range input.Fields {
		date := e.Uncast()
		if zone := cmp.Or(b.env.Zone, e.Type.Zone); date.Type.Kind != column.Date || e.Type.Kind != column.Timestamp || zone == "" {
			continue
		}
		if b.env.Zone == "" {
			b.errorf(e, "the dates in field %q would be midnight in UTC, but its timestamps come from a source with timezone %s", date.Name, e.Type.Zone).
				Hintf("convert them first with timestamp(%s, %q), or set a top-level timezone", date, e.Type.Zone)
		}
		input.Fields[i] = b.newScope(schema, 0).bindExpr(template.Expr{Text: fmt.Sprintf("timestamp(fields[%q])", date.Name), Pos: diag.Pos(e.Source.Pos)})
	}
	return input
}

// findCommonKey returns the type of the inputs' keys, if they have one.
func findCommonKey(inputs []*logical.Node) ([]column.Field, bool) {
	key := logical.ClearNames(inputs[0].Schema.Key)
	for _, input := range inputs[1:] {
		if len(input.Schema.Key) != len(key) {
			return nil, false
		}
		for i, part := range input.Schema.Key {
			if key[i].Type.Kind == column.Null {
				key[i].Type = part.Type
			} else if part.Type.Kind != column.Null && !part.Type.Equal(key[i].Type) {
				return nil, false
			}
		}
	}
	return key, true
}

// unifyFields adds an input's fields to those of the earlier inputs.
func (b *binder) unifyFields(fields *fieldList, added []column.Field, input template.Name) {
	for _, field := range added {
		if i := fields.find(field.Name); i >= 0 {
			earlier := fields.fields[i].Type
			unified, ok := column.Unify(earlier, field.Type)
			if !ok || !canWiden(earlier, unified) || !canWiden(field.Type, unified) {
				b.diagnostics.Addf(input.Pos, "field %q is of type %s in %q, but of type %s in the rows before it", field.Name, field.Type, input.Text, earlier).
					Hintf("convert or rename one of them first")
				continue
			}
			field.Type = unified
		}
		fields.set(field)
	}
}

// canWiden reports whether concatenate may convert from to the type that Unify gave for it. A decimal would lose digits as a double.
func canWiden(from, to column.Type) bool {
	for _, field := range from.Fields {
		if !canWiden(field.Type, to.Fields[column.Lookup(to.Fields, field.Name)].Type) {
			return false
		}
	}
	return from.Kind != column.Decimal || to.Kind != column.Double
}
