package logical

import (
	"fmt"
	"slices"
	"strings"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
)

// An Expr gives a value for each row of a node's input. It is a cast, a column
// reference or an expression tree, in that order of precedence, and otherwise null.
type Expr struct {
	Type column.Type `json:"type"`
	// KeyPart and Field are the columns that the expression equals, or -1. A column can be both.
	KeyPart int `json:"keyPart"`
	Field   int `json:"field"`
	// Name is the name of Field.
	Name string `json:"name,omitempty"`

	Tree *expr.Expr `json:"tree,omitempty"`
	// HiddenKeyParts is the number of leading key parts, the partition values, that Tree does not see.
	HiddenKeyParts int `json:"hiddenKeyParts,omitempty"`

	Cast   *Cast  `json:"cast,omitempty"`
	Source Source `json:"source,omitzero"`
}

// A Source is an expression as the user wrote it, for error messages.
type Source struct {
	Text string   `json:"text"`
	Pos  Position `json:"pos,omitzero"`
	// Notes locate the template functions that it calls, and the uses of the macro that it is in.
	Notes []diag.Note `json:"-"`
}

// Errorf returns a diagnostic at s.
func (s Source) Errorf(format string, args ...any) *diag.Error {
	failure := s.Pos.Errorf(format, args...)
	failure.Notes = s.Notes
	return failure
}

// A Cast widens Operand to the type of the Expr that holds it. A struct is cast
// to a map of its fields that are not null.
type Cast struct {
	Operand *Expr           `json:"operand"`
	Policy  LossyCastPolicy `json:"policy"`
}

// A LossyCastPolicy says what becomes of a number that a double cannot represent exactly.
type LossyCastPolicy string

// The policies.
const (
	CastToNull   LossyCastPolicy = "null"  // for join keys: the number equals no double
	CastOrError  LossyCastPolicy = "error" // for output values, which must not change silently
	CastRounding LossyCastPolicy = "round" // for distances in time, which need not be exact
)

// NewNull returns an expression of the null type.
func NewNull(source Source) *Expr { return &Expr{KeyPart: -1, Field: -1, Source: source} }

// NewFieldRef returns a reference to field index of s.
func NewFieldRef(s column.Schema, index int) *Expr {
	field := s.Fields[index]
	e := &Expr{Type: field.Type, KeyPart: -1, Field: index, Name: field.Name}
	if field.Name != "" {
		e.KeyPart = column.Lookup(s.Key, field.Name)
	}
	return e
}

// NewKeyRef returns a reference to key part index of s.
func NewKeyRef(s column.Schema, index int) *Expr {
	part := s.Key[index]
	e := &Expr{Type: part.Type, KeyPart: index, Field: -1}
	if part.Name != "" {
		e.Field = column.Lookup(s.Fields, part.Name)
	}
	if e.Field >= 0 {
		e.Name = part.Name
	}
	return e
}

// NewFieldRefs returns a reference to each field of s.
func NewFieldRefs(s column.Schema) []*Expr {
	refs := make([]*Expr, len(s.Fields))
	for i := range refs {
		refs[i] = NewFieldRef(s, i)
	}
	return refs
}

// NewKeyRefs returns a reference to each key part of s.
func NewKeyRefs(s column.Schema) []*Expr {
	refs := make([]*Expr, len(s.Key))
	for i := range refs {
		refs[i] = NewKeyRef(s, i)
	}
	return refs
}

// WithTree returns an expression for another tree over the same row, such as a part or an argument of e's.
func (e *Expr) WithTree(tree *expr.Expr) *Expr {
	return &Expr{Type: tree.Type(), KeyPart: -1, Field: -1, Tree: tree, HiddenKeyParts: e.HiddenKeyParts, Source: e.Source}
}

// mapTree returns the expression that f makes of e, which is not a cast.
func (e *Expr) mapTree(f func(*expr.Expr) *expr.Expr) *Expr {
	mapped := &Expr{Source: e.Source}
	switch {
	case e.IsColumnRef():
		return mapped.WithTree(f(e.ToColumn()))
	case e.Tree == nil:
		return mapped.WithTree(f(expr.NewConstant(column.Nulls(e.Type, 1))))
	}
	return e.WithTree(f(e.Tree))
}

// CastTo returns e widened to t.
func (e *Expr) CastTo(t column.Type, policy LossyCastPolicy) *Expr {
	if e.Type.Equal(t) {
		return e
	}
	return &Expr{Type: t, KeyPart: -1, Field: -1, Cast: &Cast{e, policy}, Source: e.Source}
}

// Uncast returns e without its cast, if it has one.
func (e *Expr) Uncast() *Expr {
	if e.Cast != nil {
		return e.Cast.Operand
	}
	return e
}

// IsColumnRef reports whether e is a column of its row, unchanged.
func (e *Expr) IsColumnRef() bool { return e.Field >= 0 || e.KeyPart >= 0 }

// IsConstant reports whether e has one value that is known without a row.
func (e *Expr) IsConstant() bool {
	if e.Tree == nil {
		return false
	}
	_, constant := e.Tree.Constant()
	return constant
}

// Calls returns e's aggregate or window calls.
func (e *Expr) Calls() []expr.Call {
	if e.Tree == nil {
		return nil
	}
	return e.Tree.Calls()
}

// Arguments returns the arguments of one of e's calls.
func (e *Expr) Arguments(call expr.Call) []*Expr {
	args := make([]*Expr, len(call.Args))
	for i, tree := range call.Args {
		args[i] = e.WithTree(tree)
	}
	return args
}

// ListArguments returns the arguments of all of e's calls, nested calls included.
func (e *Expr) ListArguments() (args []*Expr) {
	for _, call := range e.Calls() {
		for _, arg := range e.Arguments(call) {
			args = append(append(args, arg), arg.ListArguments()...)
		}
	}
	return args
}

// DescribeArguments returns what is known of a call's arguments before any row is read.
func DescribeArguments(args []*expr.Expr) []aggregate.Arg {
	described := make([]aggregate.Arg, len(args))
	for i, arg := range args {
		described[i].Type = arg.Type()
		described[i].Constant, _ = arg.Constant()
	}
	return described
}

// CanFail reports whether evaluating e can fail on some row.
func (e *Expr) CanFail() bool { return e.Cast != nil || e.Tree != nil && e.Tree.CanFail() }

// AnyCanFail reports whether any of exprs can fail. A nil expression cannot.
func AnyCanFail(exprs ...*Expr) bool {
	return slices.ContainsFunc(exprs, func(e *Expr) bool { return e != nil && e.CanFail() })
}

// ListFields returns the fields that evaluating exprs loads, outside the arguments of calls. It skips nil expressions.
func ListFields(exprs ...*Expr) (fields []int) {
	for _, e := range exprs {
		switch {
		case e == nil:
		case e.Cast != nil:
			fields = append(fields, ListFields(e.Cast.Operand)...)
		case e.Field >= 0:
			fields = append(fields, e.Field)
		case e.Tree != nil:
			fields = append(fields, e.Tree.Fields()...)
		}
	}
	return fields
}

// IsKeyPrefix reports whether exprs are the first parts of the key, in order.
func IsKeyPrefix(exprs []*Expr) bool {
	for i, e := range exprs {
		if e.KeyPart != i {
			return false
		}
	}
	return true
}

// String returns e as CEL.
func (e *Expr) String() string {
	switch {
	case e.Cast != nil:
		return fmt.Sprintf("%s(%s)", e.Type.Kind, e.Cast.Operand)
	case e.IsColumnRef():
		return e.ToColumn().String()
	case e.Tree != nil:
		return e.Tree.String()
	}
	return "null"
}

// ToColumn returns the tree for a column reference, over a row with no hidden key parts.
func (e *Expr) ToColumn() *expr.Expr {
	ref := expr.ColumnRef{Kind: expr.FieldColumn, Index: e.Field}
	if e.Field < 0 {
		ref = expr.ColumnRef{Kind: expr.KeyColumn, Index: e.KeyPart}
	}
	return expr.NewColumn(ref, column.Field{Name: e.Name, Type: e.Type})
}

func formatField(field column.Field) string {
	return expr.NewColumn(expr.ColumnRef{Kind: expr.FieldColumn}, field).String()
}

// A Position is a diag.Pos whose JSON form is FILE:LINE:COLUMN, without the file's text.
type Position diag.Pos

// MarshalText implements encoding.TextMarshaler.
func (p Position) MarshalText() ([]byte, error) { return []byte(diag.Pos(p).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), ":")
	nameParts := max(len(parts)-2, 0)
	p.File = &diag.File{Name: strings.Join(parts[:nameParts], ":")}
	if _, err := fmt.Sscan(strings.Join(parts[nameParts:], " "), &p.Line, &p.Column); err != nil {
		return fmt.Errorf("position %q is not FILE:LINE:COLUMN: %w", text, err)
	}
	return nil
}

// Errorf returns a diagnostic at p.
func (p Position) Errorf(format string, args ...any) *diag.Error {
	return diag.Errorf(diag.Pos(p), format, args...)
}
