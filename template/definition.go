package template

import (
	"fmt"
	"reflect"
	"strconv"

	"edk/internal/column"
)

// Definition is a canonical text of all that decides the source's rows, given its files and vars.
func (s *Source) Definition() string {
	return buildDefinition(s, s.home, s.File != nil || s.SQLite != nil) + s.defineZone()
}

// Definition is a canonical text of all that decides the pipeline's rows, given its inputs and vars.
func (p *Pipeline) Definition() string { return buildDefinition(p, "", false) + p.defineZone() }

// Definition is a canonical text of what the sink delivers, and where.
func (s *Sink) Definition() string {
	return buildDefinition(s, s.home, s.File.Given() || s.SQLite != nil)
}

func buildDefinition(decl any, home string, hasPaths bool) string {
	text := appendDefinition(nil, reflect.ValueOf(decl))
	if hasPaths {
		text = fmt.Appendf(text, " in %q", home)
	}
	return string(text)
}

// appendDefinition leaves out positions, layout, descriptions and options at
// their defaults, so that adding an option to the language changes no definition.
func appendDefinition(b []byte, v reflect.Value) []byte {
	switch x := v.Interface().(type) {
	case Name:
		return strconv.AppendQuote(b, x.Text)
	case Pattern:
		return strconv.AppendQuote(b, x.Text)
	case Expr:
		return x.appendFunctions(strconv.AppendQuote(b, x.Text))
	case *SQL:
		return strconv.AppendQuote(b, x.Text)
	case Selection:
		return x.Expr.appendFunctions(fmt.Appendf(b, "%q:%q", x.Name.Text, x.Expr.Text))
	case SortTerm:
		return x.Expr.appendFunctions(fmt.Appendf(b, "%q:%t", x.Expr.Text, x.Desc))
	case Type:
		return fmt.Appendf(appendType(b, x.Type), ":%t", x.Required)
	case SheetNames:
		if len(x) == 1 { // stored definitions have a single name as a scalar
			return strconv.AppendQuote(b, x[0].Text)
		}
	case DateFormats:
		return appendDefinition(strconv.AppendQuote(b, x.All.Text), reflect.ValueOf(x.ByField))
	case Value:
		return appendNode(b, x.node)
	case interface{ entry() }:
		return appendDefinition(append(appendDefinition(b, v.Field(0)), ':'), v.Field(1))
	}
	switch v.Kind() {
	case reflect.Interface:
		stage, _ := reflect.TypeAssert[Stage](v)
		return appendDefinition(append(b, stage.Header().Keyword...), v.Elem())
	case reflect.Pointer:
		return appendDefinition(b, v.Elem())
	case reflect.Slice:
		b = append(b, '[')
		for i := range v.Len() {
			b = append(appendDefinition(b, v.Index(i)), ',')
		}
		return append(b, ']')
	case reflect.Struct:
		return appendOptions(b, v)
	default:
		return fmt.Appendf(b, "%#v", v.Interface())
	}
}

func appendOptions(b []byte, v reflect.Value) []byte {
	b = append(b, '{')
	for _, o := range optionsOf(v.Type()) {
		field := v.FieldByIndex(o.index)
		if field.IsZero() || o.key == "description" || o.key == "refresh" {
			continue
		}
		if text := appendDefinition(nil, field); o.defaultValue == "" || string(text) != strconv.Quote(o.defaultValue) {
			b = fmt.Appendf(b, "%s:%s,", o.key, text)
		}
	}
	return append(b, '}')
}

// appendType quotes field names, which Type.String does not.
func appendType(b []byte, t column.Type) []byte {
	b = fmt.Appendf(b, "%s(%d", t.Kind, t.Scale)
	for _, f := range t.Fields {
		b = appendType(strconv.AppendQuote(b, f.Name), f.Type)
	}
	return append(b, ')')
}

func appendNode(b []byte, n *node) []byte {
	switch {
	case n.isNull():
		return append(b, "null"...)
	case n.kind == scalar && n.valueKind() != column.String:
		return append(b, n.text...)
	case n.kind == scalar:
		return strconv.AppendQuote(b, n.text)
	}
	brackets := "[]"
	if n.kind == mapping {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i, item := range n.items {
		if n.kind == mapping {
			b = append(strconv.AppendQuote(b, n.keys[i].text), ':')
		}
		b = append(appendNode(b, item), ',')
	}
	return append(b, brackets[1])
}
