package template

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// An option is a struct field with a `key` tag.
type option struct {
	key          string
	index        []int
	typ          reflect.Type
	required     bool
	nonEmpty     bool // a list that must not be empty
	body         bool // the stage's whole value, with no key of its own
	shorthand    bool // may be written alone in place of the struct
	stream       bool // names a stream
	enum         []string
	defaultValue string
	doc          string
}

var optionCache sync.Map

// optionsOf returns the options of a declaration struct, embedded ones included.
func optionsOf(t reflect.Type) []option {
	if cached, ok := optionCache.Load(t); ok {
		return cached.([]option)
	}
	var options []option
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup("key")
		if !ok {
			continue
		}
		words := strings.Split(tag, ",")
		has := func(flag string) bool { return slices.Contains(words[1:], flag) }
		o := option{
			key: words[0], index: f.Index, typ: f.Type, defaultValue: f.Tag.Get("default"), doc: f.Tag.Get("doc"),
			required: has("required"), nonEmpty: has("filled"), body: has("body"), shorthand: has("short"), stream: has("stream"),
		}
		if enum := f.Tag.Get("enum"); enum != "" {
			o.enum = strings.Fields(enum)
		}
		options = append(options, o)
	}
	optionCache.Store(t, options)
	return options
}

func keysOf(options []option) []string {
	keys := make([]string, len(options))
	for i, o := range options {
		keys[i] = o.key
	}
	return keys
}

// isEntries reports whether t is a slice of Entry, which is written as a mapping.
func isEntries(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Implements(reflect.TypeFor[interface{ entry() }]())
}

func (Entry[T]) entry() {}
