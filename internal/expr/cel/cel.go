// Package cel parses CEL text into expression trees. It is the only importer of cel-go, whose parser it uses.
package cel

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/diag"
	"edk/internal/expr"
)

// Source is the text of an expression and its position.
type Source struct {
	Text   string
	Quoted bool                      // YAML removed quotes from it, so it may have been meant as a string
	At     func(offset int) diag.Pos // the position of a byte of Text; may be nil
	// Library, if not nil, has the user-defined functions.
	Library *Library
}

func (s Source) locate(offset int) diag.Pos {
	if s.At == nil {
		return diag.Pos{}
	}
	return s.At(offset)
}

// Compile parses src and type-checks it in scope. The error is a *diag.Error or a diag.List.
func Compile(src Source, scope *expr.Scope) (*expr.Expr, error) {
	root, inliner, err := parseAndInline(src, scope)
	if err != nil {
		return nil, err
	}
	if names := scope.AggregateNames; src.Library != nil { // so that hints suggest its functions too
		scope.AggregateNames = slices.Concat(names, src.Library.Names)
		defer func() { scope.AggregateNames = names }()
	}
	e, err := expr.Check(root, scope, expr.Origin{Locate: inliner.locate, UnresolvedHint: func() string {
		if !src.mayBeStringLiteral() {
			return ""
		}
		return src.literalHint()
	}})
	return e, inliner.traceCalls(err)
}

// Parse returns the syntax of text, without type-checking it.
func Parse(text string) (*expr.Syntax, error) { return parse(Source{Text: text}, &expr.Scope{}) }

// A Read is a stream that an expression names, and its position.
type Read struct {
	Name string
	Pos  diag.Pos
}

// Inputs returns the streams that src names, as written, without type-checking it.
func Inputs(src Source) []Read {
	root, inliner, err := parseAndInline(src, &expr.Scope{})
	if err != nil {
		return nil // Compile reports it
	}
	return inliner.appendReads(nil, root)
}

func (in *inliner) appendReads(reads []Read, s *expr.Syntax) []Read {
	if s.Kind == expr.SelectSyntax && s.Args[0].Kind == expr.NameSyntax && s.Args[0].Name == "inputs" {
		return append(reads, Read{s.Name, in.locate(s.Offset)})
	}
	for _, arg := range s.Args {
		reads = in.appendReads(reads, arg)
	}
	return reads
}

// CallsAny reports whether src calls one of functions, without type-checking it.
func CallsAny(src Source, functions []string) bool {
	isCall := func(s *expr.Syntax) bool { return s.Kind == expr.CallSyntax && slices.Contains(functions, s.Name) }
	root, err := parse(src, &expr.Scope{})
	return err == nil && containsNode(root, isCall) // Compile reports a syntax error
}

// The parser expands no macros: has(), map() and the rest remain calls,
// which package expr evaluates by column instead of as CEL's row-wise folds.
var getParser = sync.OnceValues(func() (*parser.Parser, error) {
	return parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
})

// A converter turns cel-go's AST into expr.Syntax.
type converter struct {
	Source
	info        *ast.SourceInfo
	byteOffsets []int // by character index, which is what the parser counts
	diagnostics diag.List
}

// parse uses scope only for hints.
func parse(src Source, scope *expr.Scope) (*expr.Syntax, error) {
	if strings.TrimSpace(src.Text) == "" {
		return nil, diag.Errorf(src.locate(0), "the expression is empty").Hintf(`the empty string is written '""'`)
	}
	p, err := getParser()
	if err != nil {
		return nil, err
	}
	tree, parseErrors := p.Parse(common.NewTextSource(src.Text))
	c := &converter{Source: src, info: tree.SourceInfo()}
	for offset := range src.Text {
		c.byteOffsets = append(c.byteOffsets, offset)
	}
	c.byteOffsets = append(c.byteOffsets, len(src.Text))
	if all := parseErrors.GetErrors(); len(all) > 0 {
		return nil, c.convertError(all[0], scope)
	}
	root := c.convert(tree.Expr())
	return root, c.diagnostics.Err()
}

func (c *converter) convertError(err *common.Error, scope *expr.Scope) *diag.Error {
	offset := c.byteOffset(c.info.ComputeOffset(int32(err.Location.Line()), int32(err.Location.Column())))
	diagnostic := diag.Errorf(c.locate(offset), "cannot parse the expression: %s", simplifyMessage(err.Message))
	diagnostic.Hint = c.syntaxHint(scope)
	if strings.Contains(err.Message, "recursion") || strings.Contains(err.Message, "exceeds limit") {
		diagnostic.Hint = "it is too long or too deep; compute its parts as fields of their own"
	}
	return diagnostic
}

func (c *converter) byteOffset(character int32) int {
	return c.byteOffsets[min(max(int(character), 0), len(c.byteOffsets)-1)]
}

func (c *converter) convert(e ast.Expr) *expr.Syntax {
	span, _ := c.info.GetOffsetRange(e.ID())
	s := &expr.Syntax{Offset: c.byteOffset(span.Start)}
	switch e.Kind() {
	case ast.LiteralKind:
		c.convertLiteral(s, e)
	case ast.IdentKind:
		s.Kind, s.Name = expr.NameSyntax, e.AsIdent()
	case ast.SelectKind:
		s.Kind, s.Name = expr.SelectSyntax, e.AsSelect().FieldName()
		s.Offset = min(s.Offset+1, len(c.Text)) // the parser points at the dot
		c.appendArgs(s, e.AsSelect().Operand())
		s.IsOptional = s.Args[0].IsOptional
	case ast.ListKind:
		s.Kind = expr.ListSyntax
		c.appendArgs(s, e.AsList().Elements()...)
		if optional := e.AsList().OptionalIndices(); len(optional) > 0 {
			return expandOptionalItems(s, optional)
		}
	case ast.MapKind:
		s.Kind = expr.MapSyntax
		optionalKeys := &expr.Syntax{Kind: expr.ListSyntax, Offset: s.Offset}
		for _, entry := range e.AsMap().Entries() {
			if c.appendArgs(s, entry.AsMapEntry().Key(), entry.AsMapEntry().Value()); entry.AsMapEntry().IsOptional() {
				optionalKeys.Args = append(optionalKeys.Args, s.Args[len(s.Args)-2])
			}
		}
		if optionalKeys.Args != nil {
			return &expr.Syntax{Kind: expr.CallSyntax, Offset: s.Offset, Name: expr.OptionalEntriesOperator, Args: []*expr.Syntax{s, optionalKeys}}
		}
	case ast.CallKind:
		c.convertCall(s, e.AsCall())
	default:
		c.diagnostics.Addf(c.locate(s.Offset), "there are no message types").Hintf(`a struct is written {"name": value}`)
	}
	return s
}

// expandOptionalItems rewrites a list with optional items, such as [a, ?b], as a filter of its null items at those indexes.
func expandOptionalItems(list *expr.Syntax, optionalIndexes []int32) *expr.Syntax {
	newNode := func(kind expr.SyntaxKind, name string, args ...*expr.Syntax) *expr.Syntax {
		return &expr.Syntax{Kind: kind, Offset: list.Offset, Name: name, Args: args}
	}
	indexes := newNode(expr.LiteralSyntax, "")
	indexes.Value = column.New(column.ListOf(column.Int.Type()), 1)
	for _, i := range optionalIndexes {
		indexes.Value.Children[0].AppendInt(int64(i))
	}
	indexes.Value.EndNested()
	index, item := newNode(expr.NameSyntax, "i"), newNode(expr.NameSyntax, "item")
	isRequired := newNode(expr.CallSyntax, "!", newNode(expr.CallSyntax, "in", index, indexes))
	filter := newNode(expr.CallSyntax, "transformList", list, index, item, newNode(expr.CallSyntax, "||", newNode(expr.CallSyntax, "has", item), isRequired), item)
	filter.IsMethod = true
	return filter
}

func (c *converter) appendArgs(s *expr.Syntax, args ...ast.Expr) {
	for _, arg := range args {
		s.Args = append(s.Args, c.convert(arg))
	}
}

func (c *converter) convertCall(s *expr.Syntax, call ast.CallExpr) {
	s.Kind, s.Name, s.IsMethod = expr.CallSyntax, call.FunctionName(), call.IsMemberFunction()
	if s.IsMethod {
		c.appendArgs(s, call.Target())
	}
	c.appendArgs(s, call.Args()...)
	switch symbol, isOperator := operators.FindReverse(s.Name); {
	case s.Name == operators.Index, s.Name == operators.OptIndex, s.Name == operators.OptSelect:
		s.Name, s.IsOptional = expr.IndexOperator, s.Name != operators.Index || s.Args[0].IsOptional
		if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
			s.Kind, s.Name, s.Offset, s.Args = expr.SelectSyntax, string(name), s.Args[1].Offset, s.Args[:1]
		}
	case s.Name == operators.Conditional:
		s.Name = expr.ConditionalOperator
	case s.Name == operators.Negate:
		s.Name = expr.NegateOperator
	case isOperator:
		s.Name = symbol
	default:
		s.Offset = max(s.Offset-len(s.Name), 0) // the parser points at the parenthesis
	}
}

func (c *converter) convertLiteral(s *expr.Syntax, e ast.Expr) {
	switch v := e.AsLiteral().(type) {
	case types.Bool:
		s.Value = column.New(column.Bool.Type(), 1)
		s.Value.AppendBool(bool(v))
	case types.Int:
		s.Value = column.OfInts(column.Int, int64(v))
	case types.Uint:
		if s.Value = column.OfInts(column.Int, int64(v)); v > math.MaxInt64 { // there is no unsigned type, but a decimal holds it exactly
			s.Value = column.New(column.DecimalOf(0), 1)
			s.Value.AppendDecimal(decimal.Int{Lo: uint64(v)})
		}
	case types.Double:
		s.Value, s.Name = column.OfDoubles(float64(v)), scanDigits(c.Text[s.Offset:])
	case types.String:
		s.Value = column.OfStrings(string(v))
	case types.Bytes:
		s.Value = column.New(column.Bytes.Type(), 1)
		s.Value.AppendText(v)
	default:
		s.Value = column.Nulls(column.Type{}, 1)
	}
}

// scanDigits returns the number at the start of text, as written and without its sign.
func scanDigits(text string) string {
	text = strings.TrimLeft(text, "- \t\r\n")
	for i, r := range text {
		if !strings.ContainsRune("0123456789.eE", r) && (i == 0 || text[i-1]|0x20 != 'e') {
			return text[:i]
		}
	}
	return text
}
