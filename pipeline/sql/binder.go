package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/darkwing/ast"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/pipeline/logical"
)

// Env is what a query may name, and what its result is for.
type Env struct {
	// Schemas describes a table, given its ID.
	Schemas func(id string) (column.Schema, error)
	// StreamName, if not nil, maps an ID to the name that Schemas is given and that the plan scans.
	StreamName func(id string) string
	Vars       map[string]*column.Vector
	// Zone is the time zone of calendar functions. Empty is UTC.
	Zone string
	// Now is the value of now(). If it is zero, a call is an error.
	Now time.Time
	// Pipeline is the pipeline's name. It is empty for an ad hoc query, whose result is keyed by position.
	Pipeline string
	// Key lists the result's key columns. If it is empty, the key is derived from the plan.
	Key []KeyColumn
	// CostLimit, if positive, bounds an expression's work on one row.
	CostLimit int
}

// A KeyColumn names a column of a pipeline's declared key.
type KeyColumn struct {
	Name string
	Pos  diag.Pos
}

// A binder holds the state of binding one statement. It reports a diagnostic by panicking with it.
//
// Until a relation lowers it, an expression tree reads columns by id, an index into binder.columns, and
// not by field index. So one tree is valid over every relation that has those columns.
type binder struct {
	*Statement

	env         Env
	columns     []columnInfo
	trees       map[*expr.Expr]treeInfo
	intervals   map[*expr.Expr]interval
	correlation *correlation // of the innermost subquery
	usedVars    map[string]bool
	usesNow     bool
	loopDepth   int

	span                       ast.Span // of the syntax being bound
	operationCount, tableCount int
}

// Bind resolves the names and types in statement. The error is a *diag.Error.
func Bind(statement *Statement, env Env) (_ *logical.Plan, err error) {
	defer recoverDiagnostic(&err)
	b := &binder{
		Statement: statement, env: env, correlation: &correlation{},
		trees: map[*expr.Expr]treeInfo{}, intervals: map[*expr.Expr]interval{}, usedVars: map[string]bool{},
	}
	result := b.bindQuery(statement.query, &scope{binder: b})
	root := b.materialize(result).node
	if names := deduplicateNames(result.names); !slices.Equal(names, column.Names(root.Schema.Fields)) {
		root = logical.NewProject(root, names, logical.NewFieldRefs(root.Schema))
	}
	plan := &logical.Plan{Owner: "the query", Vars: slices.Sorted(maps.Keys(b.usedVars)), UsesNow: b.usesNow, CostLimit: env.CostLimit, Lenient: true}
	if env.Pipeline != "" {
		plan.Owner, plan.Root = fmt.Sprintf("pipeline %q", env.Pipeline), b.bindKey(root)
		return plan, nil
	}
	if plan.Root, plan.Unordered = root, true; !root.Schema.Positional {
		plan.Root = keyByPosition(root)
	}
	return plan, nil
}

func keyByPosition(input *logical.Node) *logical.Node {
	return newNode(&logical.Sort{Presorted: true}, column.PositionalSchema(input.Schema.Fields), input)
}

func newNode(op logical.Operation, schema column.Schema, inputs ...*logical.Node) *logical.Node {
	return &logical.Node{Op: op, Schema: schema, Inputs: inputs}
}

// bindKey gives a pipeline's rows their declared key, if there is one.
func (b *binder) bindKey(root *logical.Node) *logical.Node {
	names, schema := column.Names(root.Schema.Fields), column.Schema{Fields: root.Schema.Fields}
	op := &logical.Rekey{Property: "key"}
	for _, part := range b.env.Key {
		i := findName(names, part.Name)
		switch {
		case i < 0:
			panic(diag.Errorf(part.Pos, "key column %q is not in the query's result", part.Name).Suggest(part.Name, names))
		case schema.Fields[i].Type.Kind.Nested():
			panic(diag.Errorf(part.Pos, "a key is made of scalars, but %s is of type %s", part.Name, schema.Fields[i].Type).Hintf("choose other columns"))
		case column.Lookup(schema.Key, names[i]) >= 0:
			panic(diag.Errorf(part.Pos, "key column %q is listed twice", part.Name).Hintf("remove one"))
		}
		op.Key, op.Pos = append(op.Key, logical.NewFieldRef(root.Schema, i)), logical.Position(b.env.Key[0].Pos)
		schema.Key = append(schema.Key, schema.Fields[i])
	}
	switch {
	case op.Key == nil && slices.ContainsFunc(root.Schema.Key, func(part column.Field) bool { return part.Type.Kind.Nested() }):
		return keyByPosition(root)
	case op.Key == nil, schema.Equal(root.Schema):
		return root
	}
	return newNode(op, schema, root)
}

// deduplicateNames appends _1, _2 and so on to each name that repeats an earlier one in any letter case.
func deduplicateNames(names []string) []string {
	unique, counts := slices.Clone(names), make(map[string]int, len(names))
	for i, name := range names {
		for key := strings.ToLower(name); counts[strings.ToLower(unique[i])] > 0; counts[key]++ {
			unique[i] = fmt.Sprintf("%s_%d", name, counts[key])
		}
		counts[strings.ToLower(unique[i])]++
	}
	return unique
}

// enter makes node the subject of diagnostics, and returns the function that restores the previous one.
func (b *binder) enter(node ast.Node) func() {
	previous := b.span
	if node.Pos() >= 0 && node.End() > node.Pos() {
		b.span = ast.Span{Start: node.Pos(), End: node.End()}
	}
	b.chargeOperations(1)
	return func() { b.span = previous }
}

func (b *binder) chargeOperations(count int) {
	if b.operationCount += count; b.operationCount > maxOperations {
		panic(b.newComplexityError(b.span.Start))
	}
}

func (b *binder) errorf(format string, args ...any) *diag.Error {
	return b.errorAt(b.span.Start, format, args...)
}

// rejectIf reports that feature is not supported, if isUsed.
func (b *binder) rejectIf(isUsed bool, feature, hint string) {
	if isUsed {
		panic(b.newUnsupportedError(feature, hint))
	}
}

func (b *binder) newUnsupportedError(feature, hint string) *diag.Error {
	return b.errorf("%s is not supported", feature).Hintf("%s", hint)
}

func (b *binder) getPosition() logical.Position { return logical.Position(b.locate(b.span.Start)) }

// getText returns the start of the SQL in span, on one line.
func (b *binder) getText(span ast.Span) string {
	const maxBytes = 200
	text := b.source.Text[min(span.Start, len(b.source.Text)):min(span.End, span.Start+maxBytes, len(b.source.Text))]
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
