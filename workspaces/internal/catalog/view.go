package catalog

import (
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/store"
)

// A View is the schema and rows that a stream name, or NAME@prev, resolves to.
type View struct {
	Schema       column.Schema
	ContentID    string  // equal for equal rows
	stored       *Stream // nil if the view has no rows
	TypeMismatch string  // describes how its types differ from the stream's current ones
}

// NewView returns the view of s itself.
func NewView(s *Stream) View { return View{Schema: s.Schema, ContentID: s.ContentID, stored: s} }

// NewPrevView returns the view of pin, which may be nil, under the schema of current. A field
// whose old type cannot be widened to the current one keeps the old type.
func NewPrevView(current, pin *Stream) View {
	v := View{Schema: current.Schema, stored: pin}
	switch {
	case pin == nil:
	case pin.Schema.Equal(current.Schema):
		return NewView(pin)
	case HasSameKeyTypes(pin.Schema, current.Schema) && slices.Equal(pin.Schema.Partition, current.Schema.Partition):
		v.ContentID = pin.ContentID
		v.unifyTypes(current.Name, pin.Schema)
	case pin.RowCount == 0:
		v.stored = nil
	default:
		v.Schema, v.ContentID = pin.Schema, pin.ContentID
		v.TypeMismatch = fmt.Sprintf("%s@prev holds %s, but %[1]s now holds %[3]s", current.Name, DescribeShape(pin.Schema), DescribeShape(current.Schema))
		v.Schema.Fields = slices.Clip(v.Schema.Fields)
		for i, index := range column.MatchFields(current.Schema.Fields, pin.Schema.Fields) {
			if !pin.Schema.Plain() && !current.Schema.Plain() && index < 0 {
				v.Schema.Fields = append(v.Schema.Fields, current.Schema.Fields[i])
			}
		}
	}
	v.ContentID = Hash([]byte(v.ContentID), Marshal(v.Schema))
	return v
}

// unifyTypes widens the view's types to hold the values that the stream had under the schema pinned.
func (v *View) unifyTypes(name string, pinned column.Schema) {
	v.Schema.Fields, v.Schema.Key = slices.Clone(v.Schema.Fields), slices.Clone(v.Schema.Key)
	for i, index := range column.MatchFields(v.Schema.Fields, pinned.Fields) {
		f := v.Schema.Fields[i]
		if index < 0 {
			continue
		}
		old := pinned.Fields[index].Type
		if wide, ok := column.Unify(f.Type, old); ok {
			v.Schema.Fields[i].Type = wide
		} else if f.Type.Kind != column.String {
			v.Schema.Fields[i].Type = old
			v.TypeMismatch = fmt.Sprintf("%q is of type %s in %s@prev, but now of type %s", f.Name, old, name, f.Type)
		}
	}
	for i, part := range pinned.Key {
		if v.Schema.Key[i].Type = part.Type; part.Name != v.Schema.Key[i].Name {
			v.Schema.Key[i].Name = ""
		}
	}
}

// HasSameKeyTypes reports whether the key of current has the types of old. The null type,
// which the key of a file with no rows has, matches any type.
func HasSameKeyTypes(old, current column.Schema) bool {
	return slices.EqualFunc(old.Key, current.Key, func(a, b column.Field) bool { return b.Type.Kind == column.Null || a.Type.Equal(b.Type) })
}

// Open returns the view's rows. It calls openTable for the stored ones.
func (v View) Open(openTable func(store.Ref) (*store.Table, error)) (column.Table, error) {
	switch {
	case v.stored == nil && v.Schema.Plain():
		return column.NewTable(v.Schema, column.Plain(column.Nulls(v.Schema.Fields[0].Type, 1))), nil
	case v.stored == nil:
		return column.NewTable(v.Schema, column.Empty(v.Schema)), nil
	}
	t, err := openTable(v.stored.Rows)
	if err != nil || v.stored.Schema.Equal(v.Schema) {
		return t, err
	}
	return Cast(t, v.Schema), nil
}

// DescribeShape formats the type of a plain value, or the key types of a collection, for a message.
func DescribeShape(s column.Schema) string {
	if s.Plain() {
		return s.Fields[0].Type.String()
	}
	parts := make([]string, len(s.Key))
	for i, part := range s.Key {
		parts[i] = part.Type.String()
	}
	return "rows keyed by " + strings.Join(parts, " and ")
}
