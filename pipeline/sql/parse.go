// Package sql binds a query in DuckDB's dialect to a logical plan. It has no operators or scalar functions of
// its own: where a rule of SQL differs from the engine's, the binder writes SQL's rule into the plan.
package sql

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sqlc-dev/darkwing/ast"
	"github.com/sqlc-dev/darkwing/lexer"
	"github.com/sqlc-dev/darkwing/parser"
	"github.com/sqlc-dev/darkwing/token"

	"edk/internal/diag"
)

// The limits in docs/limits.md.
const (
	maxTextBytes  = 1 << 20
	maxTokens     = 100_000
	maxNesting    = 100
	maxOperations = 2_000_000 // steps of walking or binding one statement
	maxTreeSize   = 100_000   // nodes of one expression, with aliases expanded
	maxTreeDepth  = 1000
	maxTables     = 1000 // table references and subqueries that are bound
)

// A Source is the text of a query.
type Source struct {
	Text string
	// Locate returns the position of a byte offset in Text.
	Locate func(offset int) diag.Pos
}

// A Table is a stream or a file that a query reads.
type Table struct {
	Name   string // a stream's name as written, or a path or glob
	IsFile bool
	// Version is the value in AT (VERSION => …), or empty.
	Version string
	Pos     diag.Pos // of the first reference
}

// ID identifies t among the tables of a statement. For a stream at the current version it is the name.
func (t Table) ID() string {
	switch {
	case t.IsFile:
		return "'" + t.Name + "'"
	case t.Version != "":
		return t.Name + " at " + t.Version
	}
	return t.Name
}

// A Statement is a parsed query. It is immutable.
type Statement struct {
	source Source
	query  ast.QueryNode
	tables []Table
	vars   []string
}

// Tables returns the tables that the query names, each once.
func (s *Statement) Tables() []Table { return s.tables }

// Vars returns the sorted names of the query's $name parameters.
func (s *Statement) Vars() []string { return s.vars }

// Parse parses one query. The error is a *diag.Error.
func Parse(source Source) (_ *Statement, err error) {
	defer recoverDiagnostic(&err)
	s := &Statement{source: source}
	tokens := s.tokenize()
	statements, err := parser.Parse(context.Background(), strings.NewReader(source.Text))
	if syntaxErr, ok := errors.AsType[*parser.Error](err); ok {
		message, _, _ := strings.Cut(syntaxErr.Msg, " Use \"SET")
		panic(s.errorAt(syntaxErr.Offset, "%s", message).Hintf("the dialect is DuckDB's; a name that is a keyword needs double quotes"))
	} else if err != nil {
		panic(s.errorAt(0, "cannot parse the query: %w", err))
	}
	if len(statements) != 1 {
		offset := 0
		if len(statements) > 1 {
			offset = statements[1].Pos()
		}
		panic(s.errorAt(offset, "expected one SQL statement, found %d", len(statements)).Hintf("write one SELECT; name its steps in WITH"))
	}
	selection, ok := statements[0].(*ast.SelectStatement)
	if !ok {
		panic(s.errorAt(tokens[0].Span.Start, "only a SELECT query can be run: this %s statement is not supported", strings.ToUpper(tokens[0].Text)).
			Hintf("SQL only reads; change rows with edk stream patch"))
	}
	s.query = selection.Node
	s.collectNames(s.query, nil, new(int))
	slices.Sort(s.vars)
	s.vars = slices.Compact(s.vars)
	return s, nil
}

// recoverDiagnostic ends a call that panicked with a diagnostic, which is how this package reports the first one.
func recoverDiagnostic(err *error) {
	switch failure := recover().(type) {
	case nil:
	case *diag.Error:
		*err = failure
	default:
		panic(failure)
	}
}

func (s *Statement) locate(offset int) diag.Pos {
	return s.source.Locate(min(max(offset, 0), len(s.source.Text)))
}

func (s *Statement) errorAt(offset int, format string, args ...any) *diag.Error {
	return diag.Errorf(s.locate(offset), format, args...)
}

// tokenize enforces the limits that the parser needs: it recurses without bound, and a stack overflow is fatal.
func (s *Statement) tokenize() []token.Token {
	const hint = "move long lists of values into a source, and split the query into pipelines"
	if len(s.source.Text) > maxTextBytes {
		panic(s.errorAt(0, "the query has %d bytes, and the limit is %d", len(s.source.Text), maxTextBytes).Hintf(hint))
	}
	tokens, _ := lexer.Tokenize(s.source.Text) // the parser reports the same error
	if len(tokens) > maxTokens {
		panic(s.errorAt(0, "the query has %d tokens, and the limit is %d", len(tokens), maxTokens).Hintf(hint))
	}
	depth, joinCount := 0, 0
	for _, t := range tokens {
		switch strings.ToLower(t.Text) {
		case "(", "[", "{", "case":
			depth++
		case ")", "]", "}", "end":
			depth = max(depth-1, 0)
		case "join", "lambda", "->":
			joinCount++
		}
		if depth > maxNesting {
			panic(s.errorAt(t.Span.Start, "the query is nested more than %d levels deep", maxNesting).Hintf("name its parts in WITH"))
		} else if joinCount > maxTables {
			panic(s.errorAt(t.Span.Start, "the query has more than %d joins and lambdas", maxTables).Hintf(hint))
		}
	}
	return tokens
}

// collectNames records the tables and parameters under node. cteNames lists the CTEs in scope.
func (s *Statement) collectNames(node ast.Node, cteNames []string, operationCount *int) {
	if *operationCount++; *operationCount > maxOperations {
		panic(s.newComplexityError(node.Pos()))
	}
	if query, ok := node.(ast.QueryNode); ok {
		for _, entry := range query.CTEMapRef().Entries {
			s.collectNames(entry.CTE.Query, cteNames, operationCount)
			cteNames = append(slices.Clip(cteNames), entry.Name)
		}
	}
	switch n := node.(type) {
	case *ast.RecursiveCTENode:
		s.collectNames(n.Left, cteNames, operationCount)
		s.collectNames(n.Right, append(slices.Clip(cteNames), n.CTEName), operationCount)
		return
	case *ast.ParameterExpression:
		if n.Kind != ast.ParameterNamed {
			panic(s.errorAt(n.Pos(), "a positional parameter is not supported").Hintf("write $name for a template variable"))
		}
		s.vars = append(s.vars, n.Name)
	case *ast.BaseTableRef:
		table := s.describeTable(n)
		if findName(cteNames, table.ID()) < 0 && !slices.ContainsFunc(s.tables, func(t Table) bool { return t.ID() == table.ID() }) {
			if table.Pos = s.locate(n.Pos()); len(s.tables) == maxTables {
				panic(s.newComplexityError(n.Pos()))
			}
			s.tables = append(s.tables, table)
		}
	}
	for _, child := range node.Children() {
		if _, isCTE := child.(*ast.CommonTableExpr); !isCTE {
			s.collectNames(child, cteNames, operationCount)
		}
	}
}

func (s *Statement) newComplexityError(offset int) *diag.Error {
	return s.errorAt(offset, "the query is too complex: it exceeds a limit on tables, subqueries or expression size").Hintf("split it into pipelines")
}

// describeTable returns the table that ref names, without its position.
func (s *Statement) describeTable(ref *ast.BaseTableRef) Table {
	if qualifier := cmp.Or(ref.CatalogName, ref.SchemaName); qualifier != "" {
		panic(s.errorAt(ref.Pos(), "the schema name %q is not supported", qualifier).Hintf("write a stream's name alone, or a file's path in single quotes"))
	}
	written := s.source.Text[min(max(ref.Pos(), 0), len(s.source.Text)):]
	if len(written) > len(ref.Alias) && ref.Alias != "" && strings.HasPrefix(written, ref.Alias) { // alias: 'path'
		if rest, ok := strings.CutPrefix(strings.TrimSpace(written[len(ref.Alias):]), ":"); ok {
			written = strings.TrimSpace(rest)
		}
	}
	table := Table{Name: ref.TableName, IsFile: strings.HasPrefix(written, "'") || hasFileExtension(ref.TableName)}
	if ref.At != nil {
		version, ok := ref.At.Expr.(*ast.ConstantExpression)
		if !ok || ref.At.Unit != ast.AtVersion || version.Value.IsNull || version.Literal.Text == "" {
			panic(s.errorAt(ref.Pos(), "this AT clause is not supported").Hintf("write AT (VERSION => 7), or a tag in single quotes"))
		}
		table.Version = version.Literal.Text
	}
	return table
}

func hasFileExtension(name string) bool {
	extensions := []string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".xlsx", ".gz", ".zst"}
	return slices.ContainsFunc(extensions, func(extension string) bool { return strings.HasSuffix(name, extension) })
}

// findName returns the index of name in names, preferring a match in letter case, or -1.
func findName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
