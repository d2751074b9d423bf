package json

import (
	"errors"
	"fmt"

	"edk/internal/column"
	"edk/internal/jsonlex"
	"edk/source/format"
	"edk/source/infer"
)

// A jsonSplit is some rows of a document. One that is not an object has the one field "value".
type jsonSplit struct {
	layout
	jsonlex.Lexer

	chunk *format.Chunk
	rows  int // about how many
}

// eachRow calls row at the start of each.
func (s *jsonSplit) eachRow(row func() error) error {
	defer s.chunk.Release()
	if err := s.chunk.Check(0, len(s.chunk.Data), s.chunk.Line); err != nil {
		return err
	}
	s.Lexer = jsonlex.New(s.chunk.Data, s.chunk.Line)
	for s.Peek(); s.At < s.End; s.Peek() {
		line := s.Line
		err := row()
		if s.lines && (s.Line != line || errors.Is(err, jsonlex.ErrTruncated)) {
			return format.Errorf(line, "this line does not hold a whole JSON value; for values that span lines, use format: json")
		}
		if err == nil && s.array && !s.Consume(',') && !s.Consume(']') {
			err = s.NewSyntaxError("a comma or ]")
		}
		if c := s.Data[s.At]; err == nil && !s.array && c > ' ' && c != '{' {
			err = s.NewSyntaxError("a new line")
		}
		if err != nil {
			return &format.Error{Line: s.Line, Err: err}
		}
	}
	return nil
}

// readWireRow reads a row of the wire form.
func (s *jsonSplit) readWireRow(key, fields func() error) error {
	if s.Peek() != '{' {
		return s.NewSyntaxError(`{"key":…,"value":{…}}`)
	}
	var keys, values int
	err := s.ForEachItem(func(name []byte) error {
		switch {
		case string(name) == "key" && keys == 0:
			keys++
			return key()
		case string(name) == "value" && values == 0 && s.Peek() == '{':
			values++
			return fields()
		}
		return errNotWire
	})
	if err == nil && keys+values < 2 {
		return errNotWire
	}
	return err
}

var errNotWire = errors.New(`this row is not {"key":…,"value":{…}}, as the first is`)

func (s *jsonSplit) Infer(row *infer.State) error {
	field := func(name string) error {
		e, err := row.GetField([]byte(name))
		if err != nil {
			return err
		}
		return s.inferValue(e)
	}
	return s.eachRow(func() error {
		switch c := s.Peek(); {
		case s.wire:
			return s.readWireRow(func() error { return field(infer.WireKey) }, func() error { return s.inferMembers(row) })
		case c == '{' && !s.whole:
			return s.inferMembers(row)
		case c == 'n':
			return s.SkipValue()
		}
		return field("value")
	})
}

func (s *jsonSplit) inferMembers(object *infer.State) error {
	next, count := 0, 0 // members mostly come in the same order
	defer func() { object.CountObject(count) }()
	return s.ForEachItem(func(name []byte) error {
		count++
		if next < len(object.Fields) && object.Fields[next].Name == string(name) {
			next++
			return s.inferValue(object.Fields[next-1])
		}
		e, err := object.GetField(name)
		if err != nil {
			return fmt.Errorf("%w; if an object's names are data, declare it under fields as a map", err)
		}
		return s.inferValue(e)
	})
}

func (s *jsonSplit) inferValue(e *infer.State) error {
	switch c := s.Peek(); {
	case c == '"':
		cell, err := s.ReadString()
		e.Add(cell, infer.JSONString, s.Line)
		return err
	case c != '{' && c != '[':
		cell, err := s.ReadLiteral()
		if cell != nil {
			e.Add(cell, infer.Value, s.Line)
		}
		return err
	case e.IsDeclared():
		return s.SkipValue()
	case c == '{':
		e.AddObject(s.Line)
		return s.inferMembers(e)
	}
	items := e.AddArray(s.Line)
	return s.ForEachItem(func([]byte) error { return s.inferValue(items) })
}

// A node builds the vector of one field.
type node struct {
	*infer.Builder
	children []*node
	// next holds, for the start of an object for each field and then for any ignored member, what came next last time.
	next []memberPrediction
}

// A memberPrediction is all the text from the end of one value to the start of another.
type memberPrediction struct {
	text  []byte
	field int
	lines int64
}

func newNode(b *infer.Builder) *node {
	n := &node{Builder: b, next: make([]memberPrediction, len(b.Children)+2)}
	for _, child := range b.Children {
		n.children = append(n.children, newNode(child))
	}
	return n
}

func (s *jsonSplit) Read(row *infer.FieldParser) (*format.Rows, error) {
	expected := min(s.rows, len(s.chunk.Data)/(4*len(row.Fields)+1))
	top, rows := newNode(infer.NewBuilder(row, expected)), &format.Rows{}
	field := func(name string) error {
		f, err := row.FindField([]byte(name))
		if err != nil {
			return err
		}
		if f == infer.Ignored {
			return s.SkipValue()
		}
		return s.readValue(top.children[f])
	}
	err := s.eachRow(func() (err error) {
		rows.Add(rows.Len, s.Line, 1)
		switch c := s.Peek(); {
		case s.wire:
			err = s.readWireRow(func() error { return field(infer.WireKey) }, func() error { return s.readMembers(top) })
		case c == '{' && !s.whole:
			err = s.readMembers(top)
		case c == 'n' && !s.whole:
			err = s.SkipValue()
		default:
			err = field("value")
		}
		if rows.Len++; err != nil {
			return err
		}
		return top.endObject()
	})
	rows.Fields = column.Columns(top.Vector.Children...)
	return rows, err
}

// endObject gives a null to each field that the object lacked.
func (n *node) endObject() error {
	n.Vector.Len++
	for _, child := range n.children {
		if child.Vector.Len < n.Vector.Len {
			if n.Complete {
				return child.NewMissingError()
			}
			child.AddNull()
		}
		if child.Required && len(child.Vector.Nulls) > 0 {
			return child.NewNullError()
		}
	}
	return nil
}

// readMembers reads the object that starts here into a struct's fields.
func (s *jsonSplit) readMembers(n *node) error {
	if err := s.EnterContainer(); err != nil {
		return err
	}
	for last := 0; ; {
		g := &n.next[last]
		if to := s.At + len(g.text); to > s.At && to <= s.End && string(s.Data[s.At:to]) == string(g.text) {
			s.At, s.Line = to, s.Line+g.lines
		} else {
			from, line := s.At, s.Line
			if more, err := s.NextItem(last == 0, '}'); !more {
				return err
			}
			name, err := s.ReadKey()
			if err != nil {
				return err
			}
			if g.field, err = n.FindField(name); err != nil {
				return err
			}
			g.text, g.lines = s.Data[from:s.At], s.Line-line
		}
		if g.field == infer.Ignored {
			if err := s.SkipValue(); err != nil {
				return err
			}
			last = len(n.next) - 1
			continue
		}
		child := n.children[g.field]
		if child.Vector.Len > n.Vector.Len {
			return fmt.Errorf("the name %q is repeated in one object", child.Name)
		}
		if err := s.readValue(child); err != nil {
			return err
		}
		last = g.field + 1
	}
}

// readValue reads any value into n.
func (s *jsonSplit) readValue(n *node) (err error) {
	var cell []byte
	style, kind := infer.Value, n.Type.Kind
	switch c := s.Peek(); {
	case c == '"':
		cell, err = s.ReadString()
		style = infer.JSONString
	case c != '{' && c != '[':
		if cell, err = s.ReadLiteral(); cell == nil && err == nil {
			n.AddNull()
			return nil
		}
	case c == '{' && kind == column.Struct:
		if err := s.readMembers(n); err != nil {
			return err
		}
		return n.endObject()
	case c == '[' && kind == column.List:
		err = s.ForEachItem(func([]byte) error { return s.readValue(n.children[0]) })
		n.Vector.EndNested()
		return err
	case !n.IsDeclared():
		return n.WrapError(errShape)
	default: // a map, a tuple, or JSON to be kept as text
		from := s.At
		err = s.SkipValue()
		cell = s.Data[from:s.At]
	}
	if err != nil {
		return err
	}
	if kind.Nested() && !n.IsDeclared() {
		return n.WrapError(errShape)
	}
	return n.Add(cell, style)
}

var errShape = errors.New("it does not nest as it does in other rows")
