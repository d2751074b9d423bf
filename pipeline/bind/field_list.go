package bind

import (
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline/logical"
	"edk/template"
)

// A fieldList is fields with an index by name, so that binding stays linear in the width of a row.
type fieldList struct {
	fields  []column.Field
	indexes map[string]int
}

func newFieldList(fields []column.Field) *fieldList {
	l := &fieldList{fields: slices.Clone(fields), indexes: make(map[string]int, len(fields))}
	for i, field := range slices.Backward(fields) {
		l.indexes[field.Name] = i
	}
	return l
}

// find returns the index of the named field, or -1.
func (l *fieldList) find(name string) int {
	if i, ok := l.indexes[name]; ok {
		return i
	}
	return -1
}

// set replaces the field of the same name, or else appends field. It returns the index.
func (l *fieldList) set(field column.Field) int {
	i := l.find(field.Name)
	if i < 0 {
		i = len(l.fields)
		l.fields, l.indexes[field.Name] = append(l.fields, field), i
	}
	l.fields[i] = field
	return i
}

// resolveField is find with a diagnostic for an unknown name.
func (b *binder) resolveField(l *fieldList, name template.Name) int {
	i := l.find(name.Text)
	if i < 0 {
		b.diagnostics.Addf(name.Pos, "there is no field %q here", name.Text).Suggest(name.Text, column.Names(l.fields))
	}
	return i
}

// appendField appends a field whose name must be new.
func (b *binder) appendField(l *fieldList, name template.Name, t column.Type, hint string) {
	if l.find(name.Text) >= 0 {
		b.diagnostics.Addf(name.Pos, "the result would have two fields named %q", name.Text).Hint = hint
	} else {
		l.indexes[name.Text] = len(l.fields)
	}
	l.fields = append(l.fields, column.Field{Name: name.Text, Type: t})
}

// withDefaultPos returns name, positioned at pos if it was left to its default.
func withDefaultPos(name template.Name, pos diag.Pos) template.Name {
	if name.Pos.File == nil {
		name.Pos = pos
	}
	return name
}

// describeKey returns the key that exprs compute.
func (b *binder) describeKey(exprs []*logical.Expr) []column.Field {
	key := make([]column.Field, len(exprs))
	for i, e := range exprs {
		key[i] = column.Field{Name: e.Name, Type: e.Type}
		if e.Type.Kind.Nested() {
			b.errorf(e, "a key is made of scalars, but %s is of type %s", e.Source.Text, e.Type).
				Hintf("give each part of the key an entry of its own, or turn the value into text with string()")
		}
	}
	return key
}

// errorf records a diagnostic at e's position.
func (b *binder) errorf(e *logical.Expr, format string, args ...any) *diag.Error {
	return b.diagnostics.Addf(diag.Pos(e.Source.Pos), format, args...)
}
