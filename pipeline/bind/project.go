package bind

import (
	"strings"

	"edk/internal/column"
	"edk/pipeline/logical"
	"edk/template"
)

func (b *binder) bindDropFields(input *logical.Node, stage *template.DropFields) *logical.Node {
	fields, dropped := newFieldList(input.Schema.Fields), map[int]bool{}
	for _, name := range stage.Fields {
		dropped[b.resolveField(fields, name)] = true
	}
	var names []string
	var exprs []*logical.Expr
	for i, field := range input.Schema.Fields {
		if !dropped[i] {
			names, exprs = append(names, field.Name), append(exprs, logical.NewFieldRef(input.Schema, i))
		}
	}
	return logical.NewProject(input, names, exprs)
}

func (b *binder) bindRenameFields(input *logical.Node, stage *template.RenameFields) *logical.Node {
	fields, names := newFieldList(input.Schema.Fields), column.Names(input.Schema.Fields)
	for _, rename := range stage.Renames {
		if i := b.resolveField(fields, rename.Name); i >= 0 {
			names[i] = rename.Value.Text
		}
	}
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	for _, rename := range stage.Renames {
		if name := rename.Value; counts[name.Text] > 1 {
			b.diagnostics.Addf(name.Pos, "the result would have two fields named %q", name.Text).Hintf("drop or rename the other one")
		}
	}
	return logical.NewProject(input, names, logical.NewFieldRefs(input.Schema))
}

func (b *binder) bindWithFields(input *logical.Node, stage *template.WithFields) *logical.Node {
	s := b.newRowScope(input)
	assignments := s.bindAssignments(stage.Selections)
	return newNode(&logical.Assign{Assignments: assignments}, s.schema, input)
}

func (b *binder) bindTransform(input *logical.Node, stage *template.Transform) *logical.Node {
	if !input.Scalar {
		b.diagnostics.Addf(stage.Pos, "transform needs a plain value, but its input is a collection").
			Hintf("compute fields with withFields or select, or reduce the rows to one value with aggregate")
		return nil
	}
	s := b.newRowScope(input)
	e := s.bindExpr(stage.Expr)
	if b.partition != nil && e.Tree != nil { // {"a": 1, "b": 2} becomes the partition's row
		e = s.wrapTree(e.Tree.Struct(), e.Source)
	}
	n := newNode(&logical.Transform{Expr: e}, column.PlainSchema(e.Type), input)
	n.Schema.Key, n.Scalar = input.Schema.Key, true
	return n
}

func (b *binder) bindCheck(input *logical.Node, stage *template.Check) *logical.Node {
	s := b.newRowScope(input)
	op := &logical.Check{
		Condition: s.bindCondition(stage.If),
		Report:    b.newReport(stage.Level(), "rows where "+strings.TrimSpace(stage.If.Text), stage.Pos),
	}
	if stage.Message.Given() {
		op.Message = s.bindExpr(stage.Message)
	}
	n := newNode(op, input.Schema, input)
	n.Scalar = input.Scalar
	return n
}
