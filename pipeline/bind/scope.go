package bind

import (
	"slices"
	"strings"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/window"
	"edk/pipeline/logical"
	"edk/template"
)

// A scope binds expressions over rows of one schema.
type scope struct {
	expr.Scope

	binder         *binder
	schema         column.Schema
	fields         *fieldList
	hiddenKeyParts int  // the leading key parts that `key` leaves out
	scalar         bool // the row is a plain value's, as logical.ScalarFields describes it
}

func (b *binder) newScope(schema column.Schema, hiddenKeyParts int) *scope {
	s := &scope{binder: b, schema: schema, fields: newFieldList(schema.Fields), hiddenKeyParts: hiddenKeyParts}
	s.Row = column.Schema{Key: schema.Key[hiddenKeyParts:], Fields: schema.Fields}
	s.Vars, s.Now, s.Zone, s.Explain = b.env.Vars, b.env.Now, b.env.Zone, explainMisplacedCall
	if b.env.Schemas != nil {
		s.Inputs = b.resolveInput
	}
	return s
}

// newRowScope returns the scope of n's rows. For a scalar that is `value`, and a struct's fields by their own names.
func (b *binder) newRowScope(n *logical.Node) *scope {
	s := b.newScope(n.Schema, b.partitionParts)
	if n.Scalar {
		s.scalar, s.Variables, s.Row.Fields = true, n.Schema.Fields, logical.ScalarFields(n.Schema.Fields[0].Type)
	}
	return s
}

// setSchema makes later expressions see key, and the fields as s.fields now has them.
func (s *scope) setSchema(key []column.Field) {
	s.schema.Key, s.schema.Fields = key, s.fields.fields
	s.Row = column.Schema{Key: key[s.hiddenKeyParts:], Fields: s.fields.fields}
}

// resolveInput describes a stream that an expression reads through `inputs`.
func (b *binder) resolveInput(name string) (column.Schema, error) {
	if side := b.partition.findSide(name); side != nil {
		b.partition.correlated[logical.PartitionSide(name)] = true
		return column.Schema{Key: side.Schema.Key[b.partitionParts:], Fields: side.Schema.Fields}, nil
	}
	b.nonIncrementalInputs[name] = true
	return b.env.Schemas(name)
}

// explainMisplacedCall explains a call that belongs in another stage.
func explainMisplacedCall(name string, isCall bool) (problem, hint string) {
	switch {
	case isCall && aggregate.Is(name):
		return name + " is an aggregate function, which cannot be used here",
			"a window stage gives its value to every row; an aggregate or pivot stage, to each group, but not inside another aggregate"
	case isCall && window.Is(name):
		return name + " is a window function, which cannot be used here", "use it in the selections of a window stage"
	}
	return "", ""
}

func newSource(text string, pos diag.Pos) logical.Source {
	return logical.Source{Text: text, Pos: logical.Position(pos)}
}

func (s *scope) bindExpr(e template.Expr) *logical.Expr {
	tree, err := cel.Compile(newCELSource(e), &s.Scope)
	if err != nil {
		s.binder.diagnostics.Add(err)
		return logical.NewNull(newSource(e.Text, e.Pos))
	}
	s.binder.usesNow = s.binder.usesNow || tree.UsesNow()
	for _, name := range tree.Vars() {
		s.binder.vars[name] = true
	}
	source := newSource(e.Text, e.Pos)
	source.Notes = slices.Concat(listFunctionNotes(e), s.binder.macroNotes)
	return s.wrapTree(tree, source)
}

// wrapTree returns the expression for tree, which is all or part of source.
func (s *scope) wrapTree(tree *expr.Expr, source logical.Source) *logical.Expr {
	e := &logical.Expr{Type: tree.Type(), KeyPart: -1, Field: -1}
	if field, ok := tree.Field(); ok && !s.scalar {
		e = logical.NewFieldRef(s.schema, field)
	} else if part, ok := tree.KeyPart(); ok {
		e = logical.NewKeyRef(s.schema, s.hiddenKeyParts+part)
	}
	e.Tree, e.Source, e.HiddenKeyParts = tree, source, s.hiddenKeyParts
	return e
}

// bindCondition binds an expression that must be a bool.
func (s *scope) bindCondition(source template.Expr) *logical.Expr {
	e := s.bindExpr(source)
	if e.Type.Kind != column.Bool && e.Type.Kind != column.Null {
		s.binder.errorf(e, "a condition must be a bool, but %s is of type %s", source.Text, e.Type).
			Hintf("compare it with something, as in x > 0 or x != null")
	}
	return e
}

// bindField returns a reference to the named field.
func (s *scope) bindField(name template.Name) *logical.Expr {
	e := logical.NewNull(logical.Source{})
	if field := s.binder.resolveField(s.fields, name); field >= 0 {
		e = logical.NewFieldRef(s.schema, field)
	}
	e.Source = newSource(name.Text, name.Pos)
	return e
}

// bindFieldOrExpr binds an expression where one mostly names a field, and so
// accepts a name such as Unit Price, which is not valid CEL.
func (s *scope) bindFieldOrExpr(e template.Expr) *logical.Expr {
	if s.fields.find(e.Text) >= 0 && e.Text != "key" && !s.scalar {
		return s.bindField(template.Name{Text: e.Text, Pos: e.Pos})
	}
	return s.bindExpr(e)
}

// bindTuple binds the parts of a key or group. `key` and [a, b] stand for all their parts.
func (s *scope) bindTuple(sources ...template.Expr) (exprs []*logical.Expr) {
	for _, source := range sources {
		exprs = append(exprs, s.flattenTuple(s.bindFieldOrExpr(source))...)
	}
	return exprs
}

func (s *scope) flattenTuple(e *logical.Expr) (parts []*logical.Expr) {
	if e.Tree == nil || e.Tree.Parts() == nil {
		return []*logical.Expr{e}
	}
	for _, tree := range e.Tree.Parts() {
		parts = append(parts, s.flattenTuple(s.wrapTree(tree, e.Source))...)
	}
	return parts
}

// prependPartition returns the partition values and then exprs.
func (s *scope) prependPartition(exprs []*logical.Expr) []*logical.Expr {
	return slices.Concat(logical.NewKeyRefs(s.schema)[:s.hiddenKeyParts], exprs)
}

func (s *scope) bindOrdering(terms []template.SortTerm) (order logical.Ordering) {
	for _, term := range terms {
		for _, e := range s.bindTuple(term.Expr) {
			order.By, order.Desc = append(order.By, e), append(order.Desc, term.Desc)
		}
	}
	return order
}

func (s *scope) bindSelection(selection template.Selection) *logical.Expr {
	name := selection.Name
	switch {
	case !selection.Bare:
		return s.bindExpr(selection.Expr)
	case s.fields.find(name.Text) >= 0:
		return s.bindField(name)
	case name.Text == "key" || column.Lookup(s.Variables, name.Text) >= 0:
		return s.bindExpr(template.Expr{Text: name.Text, Pos: name.Pos})
	}
	if _, isTypo := diag.Nearest(name.Text, column.Names(s.schema.Fields)); !isTypo && strings.ContainsAny(name.Text, "([+*/<>") {
		s.binder.diagnostics.Addf(name.Pos, "there is no field %q here", name.Text).Hintf("an expression needs a name, as in {name: %s}", name.Text)
		return logical.NewNull(newSource(selection.Expr.Text, selection.Expr.Pos))
	}
	return s.bindExpr(selection.Expr)
}

func (s *scope) bindSelections(selections template.Selections) (names []string, exprs []*logical.Expr) {
	for _, selection := range selections {
		names, exprs = append(names, selection.Name.Text), append(exprs, s.bindSelection(selection))
	}
	return names, exprs
}

// bindAssignments binds selections that each see the fields as the earlier ones
// left them. Afterwards s.schema describes the result.
func (s *scope) bindAssignments(selections template.Selections) logical.Assignments {
	assignments := make(logical.Assignments, len(selections))
	for i, selection := range selections {
		e, name := s.bindSelection(selection), selection.Name.Text
		assignments[i] = logical.Assignment{Field: s.fields.set(column.Field{Name: name, Type: e.Type}), Expr: e}
		key := slices.Clone(s.schema.Key)
		for part := range key {
			if part == e.KeyPart && key[part].Name == "" {
				key[part].Name = name
			} else if part != e.KeyPart && key[part].Name == name {
				key[part].Name = ""
			}
		}
		s.setSchema(key)
	}
	return assignments
}
