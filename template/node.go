package template

import (
	"slices"

	"gopkg.in/yaml.v3"

	"edk/internal/diag"
)

type nodeKind uint8

const (
	scalar nodeKind = iota
	list
	mapping
	invalid // an error that has been reported
)

// A node is YAML with its aliases and merge keys resolved and its keys unique.
type node struct {
	doc   *document
	start int // in doc.runes
	text  string
	items []*node // a list's items or a mapping's values
	keys  []*node // a mapping's keys, all scalars

	// interpolation is set if the node was built by substituting a macro's arguments into a scalar.
	interpolation *interpolation

	expandedSize int // how much there is here, with aliases written out
	height       uint8
	kind         nodeKind
	style        yaml.Style
	inFlow       bool // inside [] or {}
	// ambiguous says that a reported error, such as a repeat of its key, puts the node in doubt.
	ambiguous bool
	// containsInvalid says that the node, or one inside it, is invalid.
	containsInvalid bool
}

func (n *node) pos() diag.Pos { return n.doc.pos(n.start) }
func (n *node) name() Name    { return Name{n.text, n.pos()} }

// isPlain reports whether n is a scalar whose type depends on its text.
func (n *node) isPlain() bool { return n.kind == scalar && n.style == 0 }

func (n *node) isQuoted() bool { return n.style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 }

// isEmpty reports whether nothing at all was written.
func (n *node) isEmpty() bool { return n.isPlain() && n.text == "" }

// isNull also holds for a nil node, which is a field left out of a row.
func (n *node) isNull() bool {
	return n == nil || n.isPlain() && (n.text == "" || n.text == "~" || n.text == "null" || n.text == "Null" || n.text == "NULL")
}

// findKey returns a mapping's key of that name, or nil.
func (n *node) findKey(name string) *node {
	if i := slices.IndexFunc(n.keys, func(k *node) bool { return k.text == name }); i >= 0 {
		return n.keys[i]
	}
	return nil
}

// describe names n for a message.
func (n *node) describe() string {
	switch {
	case n.isNull():
		return "null"
	case n.kind == list:
		return "a list"
	case n.kind == mapping:
		return "a mapping"
	}
	return quoteTruncated(n.text)
}

// oneOrMany returns a list's items, or else n alone.
func (n *node) oneOrMany() []*node {
	if n.kind == list {
		return n.items
	}
	return []*node{n}
}
