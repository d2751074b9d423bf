// Package expr defines typed expression trees, and evaluates them a column at a time.
//
// A front end such as package cel produces an untyped Syntax tree. Check resolves its names against a
// Scope and returns an Expr: an immutable tree of plain data that can be printed, rewritten and encoded
// as JSON. NewProgram compiles an Expr into a graph of nodes, each of which computes one value for all
// the rows of a frame. Check and NewProgram share the compiler and its function registry (function.go),
// so the type of an Expr is by construction the type that its Program returns.
package expr

import (
	"cmp"
	"iter"
	"slices"

	"edk/internal/column"
)

// An Expr is a node of a typed expression tree. It is immutable, and refers to no Scope.
type Expr struct {
	op   op
	typ  column.Type
	args []*Expr

	name        string         // see op
	variable    string         // the local variable that opBind or opLoop declares
	keyVariable string         // the first variable of an opLoop that declares two: the index or key
	isMethod    bool           // opCall was written args[0].name(args[1:])
	value       *column.Vector // of opLiteral, opVar and opNow
	column      ColumnRef      // of opColumn
	schema      *column.Schema // of opInput
	calls       *[]Call        // for a CallColumn, the list that column.Index refers to

	properties
}

// An op is the kind of a tree node. Its text is its name in JSON.
type op string

const (
	opLiteral op = "literal" // name holds the digits of a double that also has an exact decimal value
	opVar     op = "var"     // the template variable name
	opNow     op = "now"     // the timestamp of a deploy
	opColumn  op = "column"  // name holds its CEL text
	opInput   op = "input"   // the stream name
	opLocal   op = "local"   // the loop or cel.bind variable name
	opKey     op = "key"     // a tuple key whose parts are args; name holds its CEL text, if it has one
	opRow     op = "row"     // a struct whose fields are args; name holds its CEL text, if it has one
	opList    op = "list"    // [args…]
	opMap     op = "map"     // {args[0]: args[1], …}
	opSelect  op = "select"  // args[0].name
	opCall    op = "call"    // the function or operator name
	opBind    op = "bind"    // cel.bind(variable, args[0], args[1])
	opLoop    op = "loop"    // args[0].name(variable, args[1:]…)
	opExact   op = "exact"   // the exact decimal value of args[0]
	opStruct  op = "struct"  // the map literal args[0] as a struct
	opCast    op = "cast"    // args[0] widened to typ, and typed like a column even if it is a literal
)

// properties is what the compiler infers about an Expr besides its type.
type properties struct {
	isTyped       bool
	canFail       bool
	isExact       bool // it has an exact decimal value
	isStructLike  bool // it is a map literal whose keys are all string constants
	partCount     int
	constant      *column.Vector
	alias         *ColumnRef // the column that it evaluates to, unchanged
	collectionKey []column.Field
}

// A ColumnKind says which part of a Frame holds a column.
type ColumnKind uint8

// The column kinds.
const (
	FieldColumn    ColumnKind = iota // Batch.Fields[Index]
	KeyColumn                        // Batch.Key[Index]
	VariableColumn                   // Variables[Index]
	RecordColumn                     // Records[Record][Index]
	CallColumn                       // Calls[Index]
)

// A ColumnRef identifies a column of a Frame.
type ColumnRef struct {
	Kind   ColumnKind `json:"kind"`
	Index  int        `json:"index"`
	Record int        `json:"record,omitempty"`
}

// NewColumn returns the expression that reads ref. field gives its type, and its name for String.
func NewColumn(ref ColumnRef, field column.Field) *Expr {
	return inferTypes(&Expr{op: opColumn, typ: field.Type, column: ref, name: formatColumn(ref, field.Name)})
}

// NewConstant returns the expression whose value is the one row of v.
func NewConstant(v *column.Vector) *Expr { return inferTypes(&Expr{op: opLiteral, value: v}) }

// Type returns the type of the result.
func (e *Expr) Type() column.Type { return e.typ }

// Field returns the index of the row's field, if e evaluates to that field unchanged.
func (e *Expr) Field() (int, bool) { return e.aliasIndex(FieldColumn) }

// KeyPart returns the index of the key part, if e evaluates to that part unchanged.
func (e *Expr) KeyPart() (int, bool) { return e.aliasIndex(KeyColumn) }

func (e *Expr) aliasIndex(kind ColumnKind) (int, bool) {
	if e.alias == nil || e.alias.Kind != kind {
		return 0, false
	}
	return e.alias.Index, true
}

// Parts returns the parts of a tuple key or the items of a list literal, and nil for anything else.
func (e *Expr) Parts() (parts []*Expr) {
	switch {
	case e.op == opList || e.op == opKey:
		parts = append(parts, e.args...)
	case e.typ.Kind == column.List || isTuple(e.typ):
		for i := range e.partCount {
			parts = append(parts, inferTypes(newCall(IndexOperator, e, NewConstant(ofInt(int64(i))))))
		}
	}
	return parts
}

// Exact returns e as a decimal if it consists of number literals, and otherwise e.
func (e *Expr) Exact() *Expr {
	if !e.isExact {
		return e
	}
	return inferTypes(&Expr{op: opExact, args: []*Expr{e}})
}

// Struct returns e as a struct if it is a map literal with string constants for keys, and otherwise e.
func (e *Expr) Struct() *Expr {
	if !e.isStructLike {
		return e
	}
	return inferTypes(&Expr{op: opStruct, args: []*Expr{e}})
}

// CollectionKey returns the parts of the key, if e is a collection from `inputs`.
func (e *Expr) CollectionKey() []column.Field { return e.collectionKey }

// Constant returns e's value, if it is known without a row.
func (e *Expr) Constant() (*column.Vector, bool) { return e.constant, e.constant != nil }

// CanFail reports whether some row may make e raise an error, such as an overflow or a failed
// conversion. The cost limit and I/O errors, which apply to every expression, do not count.
func (e *Expr) CanFail() bool { return e.canFail }

// Calls returns the aggregate and window calls that e's CallColumns index, whose results Frame.Calls
// supplies. A subtree has the list of the tree that it came from, or nil if it reads none of them.
func (e *Expr) Calls() []Call {
	for descendant := range e.walk() {
		if descendant.calls != nil {
			return *descendant.calls
		}
	}
	return nil
}

// Vars returns the sorted names of the vars that e reads, including in its calls' arguments.
func (e *Expr) Vars() []string { return sortedSet(e.appendNames(nil, opVar)) }

// Inputs returns the sorted names of the streams that e reads through `inputs`, including in its calls' arguments.
func (e *Expr) Inputs() []string { return sortedSet(e.appendNames(nil, opInput)) }

func (e *Expr) appendNames(names []string, kind op) []string {
	for descendant := range e.walk() {
		if descendant.op == kind {
			names = append(names, descendant.name)
		}
	}
	for _, call := range e.Calls() {
		for _, arg := range call.Args {
			names = arg.appendNames(names, kind)
		}
	}
	return names
}

// Columns returns each column that e reads, outside its calls' arguments, ordered by kind, record and index.
func (e *Expr) Columns() (refs []ColumnRef) {
	for descendant := range e.walk() {
		if descendant.op == opColumn {
			refs = append(refs, descendant.column)
		}
	}
	slices.SortFunc(refs, func(a, b ColumnRef) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.Record-b.Record, a.Index-b.Index)
	})
	return slices.Compact(refs)
}

// Fields returns the sorted indexes of the row's fields that e reads, outside its calls' arguments.
func (e *Expr) Fields() []int { return e.columnIndexes(FieldColumn, 0) }

// RecordFields returns the sorted indexes of the fields that e reads from a record.
func (e *Expr) RecordFields(record int) []int { return e.columnIndexes(RecordColumn, record) }

func (e *Expr) columnIndexes(kind ColumnKind, record int) (indexes []int) {
	for _, ref := range e.Columns() {
		if ref.Kind == kind && ref.Record == record {
			indexes = append(indexes, ref.Index)
		}
	}
	return indexes
}

// ReplaceColumns returns e with each column replaced by replace(ref), or kept where that is nil. The result
// has the values that e has when the columns hold the replacements' values. replace may be called more
// than once for a column, and a replacement is evaluated once for each use.
func (e *Expr) ReplaceColumns(replace func(ColumnRef) *Expr) *Expr {
	if e.op != opColumn {
		return inferTypes(e.substitute(replace))
	}
	replacement := replace(e.column)
	if replacement != nil && replacement.typ.Equal(e.typ) {
		return replacement
	}
	return inferTypes(e.substituteColumn(replacement))
}

// substitute copies the nodes above each replaced column, leaving them untyped.
func (e *Expr) substitute(replace func(ColumnRef) *Expr) *Expr {
	if e.op == opColumn {
		return e.substituteColumn(replace(e.column))
	}
	args := make([]*Expr, len(e.args))
	for i, arg := range e.args {
		args[i] = arg.substitute(replace)
	}
	if slices.Equal(args, e.args) {
		return e
	}
	copied := *e
	copied.args, copied.properties = args, properties{}
	if e.op == opKey || e.op == opRow {
		copied.name = ""
	}
	return &copied
}

// substituteColumn casts a literal, which is typed by its context: beside a decimal,
// 0.1 is exact whereas a column that holds 0.1 is a double.
func (e *Expr) substituteColumn(replacement *Expr) *Expr {
	if replacement == nil {
		return e
	}
	t := replacement.typ
	if canWiden(t, e.typ) {
		t = e.typ
	}
	isLiteral := replacement.constant != nil || replacement.isExact || t.Kind.Nested() && replacement.op != opColumn
	if !isLiteral && t.Equal(replacement.typ) {
		return replacement
	}
	return &Expr{op: opCast, typ: t, args: []*Expr{replacement}}
}

func canWiden(from, to column.Type) bool {
	unified, ok := column.Unify(to, from)
	return ok && unified.Equal(to)
}

func newCall(name string, args ...*Expr) *Expr { return &Expr{op: opCall, name: name, args: args} }

// walk yields e and its descendants in preorder.
func (e *Expr) walk() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.visit(yield) }
}

func (e *Expr) visit(yield func(*Expr) bool) bool {
	if !yield(e) {
		return false
	}
	for _, arg := range e.args {
		if !arg.visit(yield) {
			return false
		}
	}
	return true
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
