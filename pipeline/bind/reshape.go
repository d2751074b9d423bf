package bind

import (
	"cmp"
	"slices"

	"edk/internal/column"
	"edk/internal/text"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindDisaggregate(input *logical.Node, stage *template.Disaggregate) *logical.Node {
	rows := b.newRowScope(input)
	collection := castStructToMap(rows.bindFieldOrExpr(stage.Collection))
	var item, index column.Type
	switch t := collection.Type; t.Kind {
	case column.List:
		item, index = t.Item(), column.Int.Type()
	case column.Map:
		item, index = t.Item(), t.Fields[0].Type
	case column.Null:
		collection = collection.CastTo(column.ListOf(item), logical.CastOrError)
	default:
		hint := `to divide text, use split, as in tags.split(",")`
		if t.Kind == column.Struct {
			hint = "its parts need a common type: list or convert the ones you want, as in [x.a, x.b]"
		}
		b.errorf(collection, "disaggregate needs a list or a map, but %s is of type %s", stage.Collection.Text, t).Hint = hint
	}

	selections := stage.Selections
	if selections == nil {
		selections = template.Selections{{Name: template.Name{Text: "item", Pos: stage.Pos}, Expr: template.Expr{Text: "item", Pos: stage.Pos}}}
	}
	elements := b.newScope(column.Schema{Key: input.Schema.Key, Fields: rows.Row.Fields}, b.partitionParts)
	elements.Variables = []column.Field{{Name: "item", Type: item}, {Name: "index", Type: index}}
	op := &logical.Unnest{Collection: collection, KeepEmpty: stage.KeepEmpty, Assignments: elements.bindAssignments(selections)}

	indexKey := []column.Field{{Type: index}}
	if collection.Tree != nil && collection.Tree.CollectionKey() != nil {
		indexKey = logical.ClearNames(collection.Tree.CollectionKey())
	}
	return newNode(op, column.Schema{Key: slices.Concat(elements.schema.Key, indexKey), Fields: elements.schema.Fields}, input)
}

// castStructToMap casts a struct whose fields have a common type, since a JSON
// object or YAML mapping is read as a struct. It returns any other expression unchanged.
func castStructToMap(e *logical.Expr) *logical.Expr {
	item, ok := column.Type{}, e.Type.Kind == column.Struct && !text.IsTuple(e.Type)
	for i := 0; ok && i < len(e.Type.Fields); i++ {
		item, ok = column.Unify(item, e.Type.Fields[i].Type)
	}
	if !ok {
		return e
	}
	return e.CastTo(column.MapOf(column.String.Type(), item), logical.CastOrError)
}

func (b *binder) bindUnpivot(input *logical.Node, stage *template.Unpivot) *logical.Node {
	s, op := b.newRowScope(input), &logical.Unpivot{}
	var valueType column.Type
	for _, name := range b.listUnpivotedFields(s.fields, stage) {
		e := s.bindField(name)
		unified, ok := column.Unify(valueType, e.Type)
		if !ok {
			b.errorf(e, "field %q is of type %s, but others that unpivot puts in one field are of type %s", name.Text, e.Type, valueType).
				Hintf("leave it out, or convert the fields to one type first, with string() for instance")
			return nil
		}
		op.Names, op.Values, valueType = append(op.Names, name.Text), append(op.Values, e), unified
	}
	for i, e := range op.Values {
		op.Values[i] = e.CastTo(valueType, logical.CastOrError)
	}
	fields := newFieldList(nil)
	for i, field := range input.Schema.Fields {
		if _, unpivoted := slices.BinarySearch(op.Names, field.Name); !unpivoted {
			fields.set(field)
			op.Kept = append(op.Kept, logical.NewFieldRef(input.Schema, i))
		}
	}
	key := append(logical.NameKeyParts(input.Schema.Key, fields.fields, op.Kept), column.Field{Name: stage.Name.Text, Type: column.String.Type()})
	b.appendField(fields, withDefaultPos(stage.Name, stage.Pos), column.String.Type(), "choose another with `name`")
	b.appendField(fields, withDefaultPos(stage.Value, stage.Pos), valueType, "choose another with `value`")
	return newNode(op, column.Schema{Key: key, Fields: fields.fields}, input)
}

// listUnpivotedFields returns the names in sorted order, since they become part of the key.
func (b *binder) listUnpivotedFields(fields *fieldList, stage *template.Unpivot) []template.Name {
	names := slices.Clone(stage.Fields)
	if names == nil {
		excepted := map[int]bool{}
		for _, name := range stage.Except {
			excepted[b.resolveField(fields, name)] = true
		}
		for i, field := range fields.fields {
			if !excepted[i] {
				names = append(names, template.Name{Text: field.Name, Pos: stage.Pos})
			}
		}
	}
	slices.SortStableFunc(names, func(a, b template.Name) int { return cmp.Compare(a.Text, b.Text) })
	return slices.CompactFunc(names, func(a, b template.Name) bool { return a.Text == b.Text })
}
