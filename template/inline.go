package template

import (
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
)

// Inline is data written in a template: a plain value, a mapping's rows in key
// order, or, when Schema.Positional, a list's rows, to which `key` has yet to be applied.
type Inline struct {
	Schema column.Schema
	Rows   *column.Batch

	rows []*node
}

// Locate returns file:line of a row. For a list, the row is also its key.
func (in *Inline) Locate(row int64) string { return formatLine(in.Pos(int(row))) }

// Pos returns where a row was written.
func (in *Inline) Pos(row int) diag.Pos { return in.rows[row].pos() }

// Names reports whether a row (for a plain struct, row 0) was written with that field.
func (in *Inline) Names(row int, field string) bool { return in.rows[row].findKey(field) != nil }

// As reads a test's given or expect against a stream's schema: a plain value, a
// list of rows (keyed by position) or a mapping of rows (keyed as the stream is, if its key has one part).
// The result has all of the schema's fields, null where a row leaves them out; any other field is an error.
func (v Value) As(s column.Schema) (*Inline, error) {
	c := converter{zone: v.zone}
	switch n := v.node; {
	case s.Plain():
		return c.result(c.convertPlain(n, s.Fields[0].Type))
	case !n.holdsRows():
		return nil, diag.Errorf(v.Pos, "the stream is a collection, so this must be rows").Hintf("write a list of mappings, as in [{id: 1}], or [] for none")
	case n.kind == mapping && len(s.Key) > 1:
		return nil, diag.Errorf(v.Pos, "the stream's key has %d parts, so its rows cannot be a mapping", len(s.Key)).Hintf("write a list of rows")
	default:
		return c.result(c.convertCollection(n, s.Key[0], s.Fields, false))
	}
}

// holdsRows reports whether n is a list or mapping of mappings.
func (n *node) holdsRows() bool {
	return n.kind != scalar && !slices.ContainsFunc(n.items, func(row *node) bool { return row.kind != mapping })
}

func (c *converter) result(in *Inline) (*Inline, error) {
	if err := c.errs.Err(); err != nil {
		return nil, err
	}
	return in, nil
}

func (c *converter) convertPlain(n *node, t column.Type) *Inline {
	v := c.convertVector([]*node{n}, t, "the value")
	return &Inline{column.PlainSchema(v.Type), column.Plain(v), []*node{n}}
}

// convertCollection converts rows. key is what a mapping's keys become.
func (c *converter) convertCollection(n *node, key column.Field, declared []column.Field, open bool) *Inline {
	fields, vectors := c.convertFields(n.items, declared, open)
	in := &Inline{Schema: column.PositionalSchema(fields), rows: n.items}
	keys := column.Sequence(0, len(n.items))
	if n.kind == mapping {
		keys = c.convertKeys(n.keys, key.Type, "the key")
		order := c.sortKeys(keys, n.keys, 0, keys.Len)
		keys, vectors, in.rows = keys.Take(order), column.TakeAll(vectors, order), make([]*node, len(order))
		for i, row := range order {
			in.rows[i] = n.items[row]
		}
		in.Schema = column.Schema{Key: []column.Field{{Type: keys.Type}}, Fields: fields}
	}
	in.Rows = &column.Batch{Len: keys.Len, Key: column.Columns(keys), Fields: column.Columns(vectors...)}
	return in
}

// inline converts a source that reads nothing.
func (s *Source) inline() (*Inline, error) {
	c := converter{zone: s.Value.zone}
	n := s.Value.node
	switch {
	case s.Type != nil:
		if s.Type.Required && n.isNull() {
			return nil, diag.Errorf(s.Type.Pos, "the value is null, which %s! forbids", s.Type.Type).Hintf("give a value, or remove the !")
		}
		return c.result(c.convertPlain(n, s.Type.Type))
	case n == nil:
		n = &node{kind: list}
	case !n.holdsRows() && (s.Fields != nil || s.Key != nil):
		at := n
		if i := slices.IndexFunc(n.items, func(row *node) bool { return row.kind != mapping }); i >= 0 {
			at = n.items[i]
		}
		return nil, diag.Errorf(at.pos(), "fields and key apply to rows, and %s is not a row", at.describe()).
			Hintf("write value as a list of mappings, or declare a plain value with type")
	case !n.holdsRows():
		return c.result(c.convertPlain(n, column.Type{}))
	case n.kind == mapping && s.Key != nil:
		return nil, diag.Errorf(s.Key[0].Pos, "key has no meaning for a mapping of rows, which has its keys").Hintf("remove key, or write the rows as a list")
	}
	declared := make([]column.Field, len(s.Fields))
	for i, f := range s.Fields {
		declared[i] = column.Field{Name: f.Name.Text, Type: f.Value.Type}
	}
	in := c.convertCollection(n, column.Field{}, declared, true)
	if len(c.errs) == 0 {
		c.checkDeclared(in, s.Fields)
	}
	return c.result(in)
}

// checkDeclared rejects nulls under T!, and a declared name that looks like a
// misspelling of an undeclared one. Any other field that no row has is all null.
func (c *converter) checkDeclared(in *Inline, declared []Entry[Type]) {
	indexes, undeclared := map[string]int{}, column.Names(in.Schema.Fields)
	for i, name := range undeclared {
		indexes[name] = i
	}
	for _, f := range declared {
		undeclared[indexes[f.Name.Text]] = ""
	}
	for _, f := range declared {
		name := f.Name.Text
		if !slices.ContainsFunc(in.rows, func(row *node) bool { return row.findKey(name) != nil }) {
			if nearest, ok := diag.Nearest(name, undeclared); ok {
				c.errs.Addf(f.Name.Pos, "no row has the declared field %s", quoteTruncated(name)).Hintf("did you mean %q?", nearest)
				continue
			}
		}
		v, _ := in.Rows.Fields[indexes[name]].Vector() // it is in memory
		for i := 0; f.Value.Required && i < v.Len; i++ {
			if v.IsNull(i) {
				c.failf(in.rows[i], "field %s is null in this row, which %s! forbids", quoteTruncated(name), v.Type).Hintf("give it a value, or remove the !")
			}
		}
	}
}
