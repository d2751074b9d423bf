// Package column is the data model that every other package shares: types,
// vectors, batches of lazy columns, and the one order and equality of values.
package column

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters. The numbers are part of the storage format.
type Kind uint8

// The kinds. Null is the type of a field with no values, and fits any other.
const (
	Null Kind = iota
	Bool
	Int
	Double
	Decimal
	String
	Bytes
	Date
	Timestamp
	Duration
	List
	Map
	Struct
)

var kindNames = [...]string{
	"null", "bool", "int", "double", "decimal", "string", "bytes",
	"date", "timestamp", "duration", "list", "map", "struct",
}

func (k Kind) String() string { return kindNames[k] }

// Type returns the type of a kind that has no parameters.
func (k Kind) Type() Type { return Type{Kind: k} }

// Numeric reports whether k is int, double or decimal.
func (k Kind) Numeric() bool { return k == Int || k == Double || k == Decimal }

// Nested reports whether k is list, map or struct.
func (k Kind) Nested() bool { return k >= List }

// Type is the type of a value. Any value may be null.
type Type struct {
	Kind   Kind    `json:"kind"`
	Scale  int     `json:"scale,omitempty"`  // a decimal's places
	Fields []Field `json:"fields,omitempty"` // a struct's fields, a list's item, or a map's key and value
	// Zone annotates a timestamp with the time zone of the source that it came from, or is empty
	// for UTC. Only type checking reads it: Equal, String and the storage format ignore it.
	Zone string `json:"-"`
}

// A Field is a name and a type.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// DecimalOf returns decimal(scale).
func DecimalOf(scale int) Type { return Type{Kind: Decimal, Scale: scale} }

// ListOf returns list<item>.
func ListOf(item Type) Type { return Type{Kind: List, Fields: []Field{{"item", item}}} }

// MapOf returns map<key,value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{"key", key}, {"value", value}}}
}

// StructOf returns a struct of those fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Item returns the type of a list's items or a map's values.
func (t Type) Item() Type { return t.Fields[len(t.Fields)-1].Type }

// Equal reports whether t and u are the same type.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Scale == u.Scale && slices.EqualFunc(t.Fields, u.Fields, Field.Equal)
}

// Equal reports whether f and g have the same name and type.
func (f Field) Equal(g Field) bool { return f.Name == g.Name && f.Type.Equal(g.Type) }

// String spells t as a template does.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d)", t.Scale)
	case List:
		return fmt.Sprintf("list<%s>", t.Item())
	case Map:
		return fmt.Sprintf("map<%s,%s>", t.Fields[0].Type, t.Item())
	case Struct:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Name + ":" + f.Type.String()
		}
		return "struct<" + strings.Join(parts, ",") + ">"
	default:
		return t.Kind.String()
	}
}

// Lookup returns the position of the named field, or -1.
func Lookup(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
}

// Names returns the fields' names.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Types returns the fields' types.
func Types(fields []Field) []Type {
	types := make([]Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
	}
	return types
}

// Schema describes a stream: a collection, or a plain value, which has no key
// and is held as one row with the one field "value".
type Schema struct {
	// Key lists the key's parts; two or more make a tuple. A part's name is
	// that of the field it always equals, or empty.
	Key    []Field `json:"key,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// Positional says that the key is the row's position, which no template chose.
	Positional bool `json:"positional,omitempty"`
	// Partition names the leading key parts that are a partitioned stream's partition values.
	Partition []string `json:"partition,omitempty"`
}

// PlainSchema describes a plain value of type t.
func PlainSchema(t Type) Schema { return Schema{Fields: []Field{{"value", t}}} }

// PositionalSchema describes a collection keyed by position.
func PositionalSchema(fields []Field) Schema {
	return Schema{Key: []Field{{Type: Int.Type()}}, Fields: fields, Positional: true}
}

// Plain reports whether s describes a plain value.
func (s Schema) Plain() bool { return len(s.Key) == 0 }

// Equal reports whether s and t are the same in every respect.
func (s Schema) Equal(t Schema) bool {
	return slices.EqualFunc(s.Key, t.Key, Field.Equal) && slices.EqualFunc(s.Fields, t.Fields, Field.Equal) &&
		s.Positional == t.Positional && slices.Equal(s.Partition, t.Partition)
}
