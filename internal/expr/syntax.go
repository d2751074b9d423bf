package expr

import (
	"edk/internal/column"
	"edk/internal/diag"
)

// Syntax is a node of an untyped expression tree, the input of Check.
type Syntax struct {
	Kind   SyntaxKind
	Offset int // the byte offset in the source text that a diagnostic points at
	Name   string
	Args   []*Syntax
	// IsMethod says that a call was written Args[0].Name(Args[1:]).
	IsMethod bool
	// IsOptional says that a selection gives null for a name that its operand lacks.
	IsOptional bool
	Value      *column.Vector
	Tree       *Expr
}

// A SyntaxKind is the kind of a Syntax node.
type SyntaxKind uint8

// The syntax kinds.
const (
	LiteralSyntax SyntaxKind = iota // the one row of Value; for a double, Name may hold its unsigned digits as written
	NameSyntax                      // the identifier Name
	SelectSyntax                    // Args[0].Name
	CallSyntax                      // the function, macro or operator Name
	ListSyntax                      // [Args…]
	MapSyntax                       // {Args[0]: Args[1], …}
	TreeSyntax                      // the checked Tree, in which the column Args[0].Tree, if any, stands for the local variable Name
)

// The names of the operators that differ from their symbols. The others are
// + - * / % ! && || == != < <= > >= and in.
const (
	NegateOperator      = "-_"
	ConditionalOperator = "?:"
	IndexOperator       = "[]"
	// OptionalEntriesOperator takes a map and a list of the keys whose entries are omitted where their values are null.
	OptionalEntriesOperator = "{?}"
)

// identifier returns the name of a NameSyntax node, and "" for any other.
func (s *Syntax) identifier() string {
	if s.Kind != NameSyntax {
		return ""
	}
	return s.Name
}

// An Origin relates a Syntax tree to its source text, for diagnostics. Either function may be nil.
type Origin struct {
	// Locate returns the position of a byte offset.
	Locate func(offset int) diag.Pos
	// UnresolvedHint returns a further hint, or "", for an expression in which no name resolves.
	UnresolvedHint func() string
}
