package template

import (
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

// maxValueErrors bounds the diagnostics reported for one value: a wrong type can be wrong in every row.
const maxValueErrors = 20

// A converter turns nodes into vectors, a column at a time. A nil node is a null.
type converter struct {
	errs  diag.List
	cells int
	zone  *time.Location // of timestamps with no offset; nil is UTC
}

func (c *converter) failf(n *node, format string, args ...any) *diag.Error {
	if len(c.errs) >= maxValueErrors {
		return &diag.Error{}
	}
	return c.errs.Addf(n.pos(), format, args...)
}

// inferKind returns the kind that holds all the nodes. Unlike scalars are strings, as written.
func (c *converter) inferKind(nodes []*node, what string) column.Kind {
	var first *node
	kind := column.Null
	for _, n := range nodes {
		switch k := n.valueKind(); {
		case k == column.Null || k == kind:
		case first == nil:
			first, kind = n, k
		case k.Nested() || kind.Nested():
			c.failf(n, "%s is %s here, but %s at %s", what, n.describe(), first.describe(), formatLine(first.pos())).Hintf("give them all the same type")
			return column.Null
		default:
			wider, ok := column.Unify(kind.Type(), k.Type())
			if kind = wider.Kind; !ok {
				kind = column.String
			}
		}
	}
	if kind == column.Double && slices.ContainsFunc(nodes, (*node).roundsAsDouble) {
		return column.String
	}
	return kind
}

// convertVector converts the nodes to type t, inferring whatever t leaves as the null type.
func (c *converter) convertVector(nodes []*node, t column.Type, what string) *column.Vector {
	open := t.Kind == column.Null
	if open {
		if t = c.inferKind(nodes, what).Type(); t.Kind == column.List {
			t = column.ListOf(column.Type{})
		}
	}
	if t.Kind == column.Null {
		return column.Nulls(t, len(nodes))
	}
	if !t.Kind.Nested() {
		return c.convertScalars(nodes, t, what)
	}
	shape := mapping
	if t.Kind == column.List {
		shape = list
	}
	v := &column.Vector{Type: t.Kind.Type(), Len: len(nodes)}
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if n.isNull() || n.kind != shape {
			if !n.isNull() {
				c.reportTypeMismatch(n, t, what)
			}
			nodes[i] = nil
			v.Nulls.Set(i)
		}
	}
	if t.Kind == column.Struct {
		v.Type.Fields, v.Children = c.convertFields(nodes, t.Fields, open)
	} else {
		c.convertElements(v, nodes, t, what)
	}
	return v
}

func (c *converter) reportTypeMismatch(n *node, t column.Type, what string) {
	c.failf(n, "%s is of type %s, which cannot hold %s", what, t, n.describe()).Hintf("correct the value or the type")
}

func (c *converter) convertScalars(nodes []*node, t column.Type, what string) *column.Vector {
	v := column.New(t, len(nodes))
	for _, n := range nodes {
		switch {
		case n.isNull():
			v.AppendNull()
		case !c.appendScalar(v, n):
			c.reportTypeMismatch(n, t, what)
			v.AppendNull()
		}
	}
	return v
}

func (c *converter) appendScalar(v *column.Vector, n *node) bool {
	s := n.text
	switch {
	case n.kind != scalar, v.Type.Kind == column.Double && n.roundsAsDouble():
		return false
	case v.Type.Kind == column.Timestamp && c.zone != nil:
		return c.appendLocalTime(v, n)
	case v.Type.Kind == column.Double && specialDouble(s) != "":
		s = specialDouble(s)
	}
	return text.Parse(v, []byte(s)) == nil
}

// convertElements fills in v, a vector of lists or maps.
func (c *converter) convertElements(v *column.Vector, nodes []*node, t column.Type, what string) {
	var keys, items []*node
	v.Offsets = make([]uint32, 1, len(nodes)+1)
	for _, n := range nodes {
		if n != nil {
			keys, items = append(keys, n.keys...), append(items, n.items...)
		}
		v.Offsets = append(v.Offsets, uint32(len(items)))
	}
	values := c.convertVector(items, t.Item(), "an item of "+what)
	if t.Kind == column.List {
		v.Type, v.Children = column.ListOf(values.Type), []*column.Vector{values}
		return
	}
	keyVector := c.convertKeys(keys, t.Fields[0].Type, "a key of "+what)
	order := make([]int32, 0, len(keys))
	for i := range nodes {
		from, to := v.Range(i)
		order = append(order, c.sortKeys(keyVector, keys, from, to)...)
	}
	v.Type, v.Children = column.MapOf(keyVector.Type, values.Type), column.TakeAll([]*column.Vector{keyVector, values}, order)
}

// convertKeys converts a mapping's keys, which are never null, and strings unless t says otherwise.
func (c *converter) convertKeys(keys []*node, t column.Type, what string) *column.Vector {
	if t.Kind == column.Null {
		t = column.String.Type()
	}
	v := column.New(t, len(keys))
	for _, key := range keys {
		if !c.appendScalar(v, key) {
			c.reportTypeMismatch(key, t, what)
			v.AppendNull()
		}
	}
	return v
}

// sortKeys sorts some rows of v, and reports keys that are written differently but equal.
func (c *converter) sortKeys(v *column.Vector, keys []*node, from, to int) []int32 {
	rows := column.RowRange(from, to)
	compare := func(a, b int32) int { return column.Compare(v, int(a), v, int(b)) }
	slices.SortStableFunc(rows, compare)
	for i := 1; i < len(rows); i++ {
		if first, again := keys[rows[i-1]], keys[rows[i]]; compare(rows[i-1], rows[i]) == 0 && !v.IsNull(int(rows[i])) {
			c.failf(again, "the key %s equals %s at %s", again.describe(), first.describe(), formatLine(first.pos())).Hintf("remove one of them")
		}
	}
	return rows
}

// convertFields converts mappings to a vector for each field. If open, the fields are
// those written, in the order first seen, and then the other declared ones.
func (c *converter) convertFields(rows []*node, declared []column.Field, open bool) ([]column.Field, []*column.Vector) {
	var fields []column.Field
	indexes := map[string]int{}
	add := func(name string) {
		if _, ok := indexes[name]; !ok {
			indexes[name], fields = len(fields), append(fields, column.Field{Name: name})
		}
	}
	var last *node
	for _, row := range rows {
		if row != nil {
			for i := 0; open && i < len(row.keys); i++ {
				add(row.keys[i].text)
			}
			last = row
		}
	}
	for _, f := range declared {
		add(f.Name)
		fields[indexes[f.Name]].Type = f.Type
	}
	if c.cells += len(rows) * len(fields); last != nil && (len(fields) > maxFields || c.cells > maxCells) {
		c.failf(last, "an inline value can have %d fields and %d cells at most", maxFields, maxCells).
			Hintf("read it from a file, or declare a map type if its keys are data")
		return nil, nil
	}
	cells := make([]*node, len(rows)*len(fields))
	for r, row := range rows {
		for i := 0; row != nil && i < len(row.keys); i++ {
			if f, ok := indexes[row.keys[i].text]; ok {
				cells[f*len(rows)+r] = row.items[i]
			} else if key := row.keys[i]; len(c.errs) < maxValueErrors {
				c.failf(key, "there is no field %s", quoteTruncated(key.text)).Suggest(key.text, column.Names(fields))
			}
		}
	}
	vectors := make([]*column.Vector, len(fields))
	for i, f := range fields {
		vectors[i] = c.convertVector(cells[i*len(rows):(i+1)*len(rows)], f.Type, "field "+quoteTruncated(f.Name))
		fields[i].Type = vectors[i].Type
	}
	return fields, vectors
}
