package template

import (
	"encoding/json"
	"reflect"
)

// A schema is a piece of JSON Schema.
type schema map[string]any

// JSONSchema describes template files for editors.
func JSONSchema() []byte {
	root := schemaOf(reflect.TypeFor[topLevel]())
	stages := schema{}
	for _, kind := range stageKinds {
		stages[kind.keyword] = withDescription(schemaOf(reflect.TypeOf(kind.zero)), kind.doc)
	}
	stage := schema{"type": "object", "properties": stages, "additionalProperties": false, "minProperties": 1, "maxProperties": 1}
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "edk template"
	root["definitions"] = schema{
		"stage": anyOf(stage, schema{"enum": []string{"merge", "snapshot"}}),
		"type":  anyOf(schema{"type": "string", "examples": typeExamples}, mappingOf(definition("type"))),
	}
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic(err) // it holds only maps, slices and scalars
	}
	return append(text, '\n')
}

var typeExamples = []string{
	"bool", "int", "double", "decimal(2)", "string", "bytes", "date", "timestamp", "duration",
	"list<string>", "map<string,int>", "struct<a:int,b:string>", "int!",
}

func schemaOf(t reflect.Type) schema {
	if f, ok := reflect.TypeAssert[customDecoder](reflect.New(t)); ok {
		return f.jsonSchema()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		if isEntries(t) {
			return mappingOf(schemaOf(t.Elem().Field(1).Type))
		}
		return oneOrList(schemaOf(t.Elem()))
	case reflect.Struct:
		return objectSchema(optionsOf(t))
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int:
		return schema{"type": "integer", "minimum": 0}
	default:
		return anyScalar()
	}
}

func objectSchema(options []option) schema {
	if len(options) > 0 && options[0].body {
		return schemaOf(options[0].typ)
	}
	properties, required := schema{}, []string{}
	for _, o := range options {
		s := schemaOf(o.typ)
		if o.enum != nil {
			s = schema{"enum": o.enum}
		}
		if o.defaultValue != "" {
			s["default"] = o.defaultValue
		}
		if properties[o.key] = withDescription(s, o.doc); o.required {
			required = append(required, o.key)
		}
	}
	s := schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		s["type"], s["required"] = "object", required
	}
	if len(options) > 0 && options[0].shorthand {
		return anyOf(schemaOf(options[0].typ), s)
	}
	return s
}

func withDescription(s schema, doc string) schema {
	s["description"] = doc
	return s
}

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }
func anyScalar() schema              { return schema{"type": []string{"string", "number", "boolean", "null"}} }
func oneOrList(item schema) schema   { return anyOf(item, schema{"type": "array", "items": item}) }

// definition wraps its reference, since draft 7 ignores a description beside one.
func definition(name string) schema {
	return schema{"allOf": []schema{{"$ref": "#/definitions/" + name}}}
}

func mappingOf(value schema) schema {
	return schema{"type": []string{"object", "null"}, "additionalProperties": value}
}

func (*Name) jsonSchema() schema    { return schema{"type": []string{"string", "number", "boolean"}} }
func (*Pattern) jsonSchema() schema { return new(Name).jsonSchema() }
func (*Expr) jsonSchema() schema    { return anyScalar() }
func (*Value) jsonSchema() schema   { return schema{} }
func (*Type) jsonSchema() schema    { return definition("type") }

func (*Stages) jsonSchema() schema {
	return schema{"type": []string{"array", "null"}, "items": definition("stage")}
}

func (*Selections) jsonSchema() schema {
	return oneOrList(anyOf(mappingOf(anyScalar()), new(Name).jsonSchema()))
}

func (*SortTerm) jsonSchema() schema {
	return anyOf(anyScalar(), schema{
		"type": "object", "additionalProperties": false, "minProperties": 1, "maxProperties": 1,
		"properties": schema{"asc": withDescription(anyScalar(), "Smallest first."), "desc": withDescription(anyScalar(), "Largest first.")},
	})
}

func (*DateFormats) jsonSchema() schema {
	return anyOf(schema{"type": "string"}, mappingOf(schema{"type": "string"}))
}
