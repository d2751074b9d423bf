package build

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/workspaces/internal/catalog"
)

// A Loss is a dropped stream or field, or a changed type.
type Loss struct {
	Stream string `json:"stream"`
	Field  string `json:"field,omitempty"` // empty if it is about the stream as a whole
	From   string `json:"from,omitempty"`  // with To, a change of type
	To     string `json:"to,omitempty"`
}

func (l Loss) String() string {
	what := l.Stream
	if l.Field != "" {
		what = fmt.Sprintf("the field %q of %s", l.Field, l.Stream)
	}
	if l.To == "" {
		return "drop " + what
	}
	return fmt.Sprintf("change %s from %s to %s", what, l.From, l.To)
}

// findLosses lists the streams, fields and types of the head version that the typed streams drop or change.
func (b *Build) findLosses() (losses []Loss) {
	within := b.findSchemaLosses()
	for _, old := range b.Head.ListStreams() {
		if s := b.nodes[old.Name]; s == nil || s.old == nil {
			losses = append(losses, Loss{Stream: old.Qualified()})
		} else {
			losses = append(losses, within[s]...)
		}
	}
	if b.Sinks != nil {
		losses = append(losses, b.Sinks.FindLosses(b.buildSnapshot())...)
	}
	return losses
}

// findSchemaLosses finds the losses of the streams that remain. If no definition or source type upstream of a
// pipeline has changed, a new type can only result from the null type, and is not a loss.
func (b *Build) findSchemaLosses() map[*Node][]Loss {
	within, altered := map[*Node][]Loss{}, map[*Node]bool{}
	for _, s := range b.Nodes() {
		if altered[s] = s.old == nil; altered[s] {
			continue
		}
		losses := compareSchemas(s.Qualified(), s.old.Schema, s.Schema)
		if s.Source && s.Decl.Source.Postgres != nil {
			losses = slices.DeleteFunc(losses, s.isScaleWidening)
		}
		if s.isContinued && s.DefinitionHash == s.old.DefinitionHash && s.Decl.Source.Accumulates() { // its types only widen
			losses = nil
		}
		if altered[s] = s.DefinitionHash != s.old.DefinitionHash; s.Source {
			altered[s] = len(losses) > 0
		}
		for _, ref := range s.Reads {
			altered[s] = altered[s] || altered[b.nodes[ref.Name]]
		}
		within[s] = slices.DeleteFunc(losses, func(l Loss) bool { return l.To != "" && !altered[s] })
	}
	return within
}

// isScaleWidening reports whether a loss is only a larger scale in an undeclared field, as an unconstrained numeric gets from its data.
func (s *Node) isScaleWidening(l Loss) bool {
	if l.Field == "" || l.To == "" {
		return false
	}
	for _, declared := range s.Decl.Source.Fields {
		if declared.Name.Text == l.Field {
			return false
		}
	}
	findType := func(schema column.Schema) column.Type {
		t := schema.Fields[column.Lookup(schema.Fields, l.Field)].Type
		if t.Kind == column.List {
			return t.Item()
		}
		return t
	}
	old, now := findType(s.old.Schema), findType(s.Schema)
	return old.Kind == column.Decimal && now.Kind == column.Decimal && old.Scale < now.Scale
}

func compareSchemas(stream string, old, now column.Schema) (losses []Loss) {
	if old.Plain() || now.Plain() {
		if old.Plain() != now.Plain() || isRetyped(old.Fields[0].Type, now.Fields[0].Type) {
			losses = append(losses, Loss{Stream: stream, From: catalog.DescribeShape(old), To: catalog.DescribeShape(now)})
		}
		return losses
	}
	indexes := column.MatchFields(old.Fields, now.Fields)
	for i, f := range old.Fields {
		if at := indexes[i]; at < 0 {
			losses = append(losses, Loss{Stream: stream, Field: f.Name})
		} else if t := now.Fields[at].Type; isRetyped(f.Type, t) {
			losses = append(losses, Loss{stream, f.Name, f.Type.String(), t.String()})
		}
	}
	// A key that follows its field has been reported with it.
	kept := func(a, b column.Field) bool { return !isRetyped(a.Type, b.Type) || a.Name != "" && a.Name == b.Name }
	if !slices.EqualFunc(old.Key, now.Key, kept) {
		losses = append(losses, Loss{Stream: stream, From: catalog.DescribeShape(old), To: catalog.DescribeShape(now)})
	}
	return losses
}

// isRetyped reports whether a type has changed. Neither the null type nor a struct's new field counts.
func isRetyped(old, now column.Type) bool {
	if old.Kind == column.Null || now.Kind == column.Null {
		return false
	}
	for i, index := range column.MatchFields(old.Fields, now.Fields) {
		if index < 0 || isRetyped(old.Fields[i].Type, now.Fields[index].Type) {
			return true
		}
	}
	return old.Kind != now.Kind || old.Scale != now.Scale
}
