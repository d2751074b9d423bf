package template

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"edk/internal/diag"
)

const spaceHint = "put an ordinary space after the colon"

// A decoder fills declaration structs from nodes, and continues after errors.
type decoder struct {
	macroExpansion

	errs diag.List
	// failures also counts uses of nodes whose errors were reported earlier.
	failures  int
	vars      []string
	functions *Functions
	zone      *time.Location // of the top-level timezone; nil is UTC
	// partial says that some declarations were lost, so an unknown name may be among them.
	partial bool
}

// A customDecoder is a type with its own YAML syntax. what is its key, for messages.
type customDecoder interface {
	decode(d *decoder, n *node, what string)
	jsonSchema() schema
}

// An optionChecker is a struct with rules that span its options. valid reports that each
// option, taken alone, was valid.
type optionChecker interface {
	check(d *decoder, n *node, valid bool)
}

func (d *decoder) failf(pos diag.Pos, format string, args ...any) *diag.Error {
	d.failures++
	return d.errs.Addf(pos, format, args...)
}

func (d *decoder) fail(err error) {
	if err != nil {
		d.failures++
		d.errs.Add(err)
	}
}

// succeeds reports whether f found no error.
func (d *decoder) succeeds(f func()) bool {
	before := d.failures
	f()
	return d.failures == before
}

// isReadable reports whether n is worth looking into.
func (d *decoder) isReadable(n *node) bool {
	if n.ambiguous || n.kind == invalid {
		d.failures++
	}
	return n.kind != invalid
}

// expect reports whether n is of that kind, and not null; if not, it reports what was expected.
func (d *decoder) expect(n *node, kind nodeKind, what, expected string) bool {
	if !d.isReadable(n) {
		return false
	}
	if n.kind == kind && !n.isNull() {
		return true
	}
	if n.isEmpty() {
		d.failf(n.pos(), "%s has no value", what).Hintf("give it %s, or remove it", expected)
		return false
	}
	err := d.failf(n.pos(), "%s must be %s, not %s", what, expected, n.describe())
	switch {
	case kind == scalar:
		err.Hintf("if that is meant as text, put it in quotes")
	case kind == mapping && n.kind == list:
		err.Hintf("write name: value pairs with no - before them")
	case kind == mapping && strings.Contains(n.text, ":"):
		err.Hintf(spaceHint)
	case kind == mapping:
		err.Hintf("write name: value pairs, indented under %s", what)
	default:
		err.Hintf("start each item with -")
	}
	return false
}

// into decodes n into the value that target points at.
func (d *decoder) into(target any, n *node, what string) {
	d.decodeValue(reflect.ValueOf(target).Elem(), n, what)
}

func (d *decoder) decodeValue(v reflect.Value, n *node, what string) {
	if !d.isReadable(n) {
		return
	}
	if f, ok := v.Addr().Interface().(customDecoder); ok {
		f.decode(d, n, what)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decodeValue(v.Elem(), n, what)
	case reflect.Slice:
		d.decodeSlice(v, n, what)
	case reflect.Struct:
		d.decodeObject(v, n, what)
	case reflect.Bool:
		v.SetBool(strings.EqualFold(n.text, "true"))
		if !v.Bool() && !strings.EqualFold(n.text, "false") {
			d.failf(n.pos(), "%s must be true or false, not %s", what, n.describe()).Hintf("write %s: true or %[1]s: false", what)
		}
	case reflect.Int:
		count, err := strconv.Atoi(n.text)
		if v.SetInt(int64(count)); err != nil || count < 0 {
			d.failf(n.pos(), "%s must be a non-negative integer, not %s", what, n.describe()).Hintf("write it in digits, as in %s: 10", what)
		}
	default:
		if n.kind == scalar || d.expect(n, scalar, what, "text") {
			v.SetString(n.text)
		}
	}
}

func (d *decoder) decodeSlice(v reflect.Value, n *node, what string) {
	if isEntries(v.Type()) {
		if d.expect(n, mapping, what, "a mapping") {
			v.Set(reflect.MakeSlice(v.Type(), len(n.keys), len(n.keys)))
			for i, key := range n.keys {
				v.Index(i).Field(0).Set(reflect.ValueOf(key.name()))
				d.decodeValue(v.Index(i).Field(1), n.items[i], quoteTruncated(key.text))
			}
		}
		return
	}
	items := n.oneOrMany()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decodeValue(v.Index(i), item, what)
	}
}

func (d *decoder) decodeObject(v reflect.Value, n *node, what string) {
	options := optionsOf(v.Type())
	for _, o := range options {
		if field := v.FieldByIndex(o.index); o.defaultValue != "" && field.Kind() == reflect.String {
			field.SetString(o.defaultValue)
		} else if o.defaultValue != "" {
			field.Set(reflect.ValueOf(Name{o.defaultValue, n.pos()}))
		}
	}
	valid := d.succeeds(func() {
		switch {
		case len(options) > 0 && (options[0].body || options[0].shorthand && n.kind == scalar):
			d.decodeOption(v, options[0], n, what)
		case n.isNull():
			d.decodeOptions(v, options, &node{doc: n.doc, start: n.start}, what)
		case n.kind == mapping:
			d.decodeOptions(v, options, n, what)
		default:
			err := d.failf(n.pos(), "%s must be a mapping of options, not %s", what, n.describe())
			if err.Hintf("write %s: {}", what); len(options) > 0 {
				err.Hintf("its options are: %s", strings.Join(keysOf(options), ", "))
			}
			if len(options) > 0 && options[0].key == "selections" {
				err.Hintf("write %s: {selections: [a, b]}; %s", what, err.Hint)
			}
		}
	})
	if c, ok := v.Addr().Interface().(optionChecker); ok {
		c.check(d, n, valid)
	}
}

func (d *decoder) decodeOptions(v reflect.Value, options []option, n *node, what string) {
	keys := keysOf(options)
	var misspelled []string // a misspelt key is not missing as well
	for i, key := range n.keys {
		if at := slices.Index(keys, key.text); at >= 0 {
			d.decodeOption(v, options[at], n.items[i], key.text)
			continue
		}
		nearest, _ := diag.Nearest(key.text, keys)
		misspelled = append(misspelled, nearest)
		d.reportUnknownKey(key, what, keys)
	}
	for _, o := range options {
		if o.required && n.findKey(o.key) == nil && !slices.Contains(misspelled, o.key) && !n.ambiguous {
			d.failf(n.pos(), "%s needs %s", what, o.key).Hintf("add %s: %s", o.key, strings.ToLower(o.doc[:1])+strings.TrimSuffix(o.doc[1:], "."))
		}
	}
}

func (d *decoder) reportUnknownKey(key *node, what string, keys []string) {
	err := d.failf(key.pos(), "unknown key %s in %s", quoteTruncated(key.text), what).Hintf("remove it").Suggest(key.text, keys)
	if name, _, cut := strings.Cut(key.text, ":"); cut && slices.Contains(keys, name) {
		err.Hintf(spaceHint)
	}
	if slices.Contains([]string{"on", "left_on", "right_on"}, key.text) && slices.Contains(keys, "using") {
		err.Hintf("write using: [id] for fields that both sides have, or else left_key and right_key")
	}
}

func (d *decoder) decodeOption(v reflect.Value, o option, n *node, what string) {
	field := v.FieldByIndex(o.index)
	if !d.succeeds(func() { d.decodeValue(field, n, what) }) {
		return
	}
	if o.enum != nil && !slices.Contains(o.enum, field.String()) {
		d.failf(n.pos(), "%s cannot be %s", what, n.describe()).Suggest(n.text, o.enum)
	}
	if o.nonEmpty && field.Len() == 0 {
		d.failf(n.pos(), "%s is empty", what).Hintf("list at least one")
	}
}

func (name *Name) decode(d *decoder, n *node, what string) {
	if d.expect(n, scalar, what, "text") {
		*name = n.name()
	}
}

func (f *DateFormats) decode(d *decoder, n *node, what string) {
	if n.kind == mapping {
		d.into(&f.ByField, n, what)
	} else {
		d.into(&f.All, n, what)
	}
}

// quoteTruncated quotes text for a message, and keeps it short.
func quoteTruncated(text string) string {
	if short := fmt.Sprintf("%.80s", text); short != text {
		text = short + "…"
	}
	return strconv.Quote(text)
}

// formatLine returns file:line.
func formatLine(pos diag.Pos) string { return fmt.Sprintf("%s:%d", pos.File.Name, pos.Line) }
