package expr

import (
	"slices"

	"edk/internal/column"
)

// embedTree returns the tree of a TreeSyntax node.
func (c *checker) embedTree(s *Syntax) *Expr {
	if s.Args == nil {
		return s.Tree
	}
	return c.typed(s.Tree.replaceSubtrees(func(e *Expr) *Expr {
		if e.Equal(s.Args[0].Tree) {
			return &Expr{op: opLocal, name: s.Name}
		}
		return nil
	}))
}

// Equal reports whether e and other are the same tree.
func (e *Expr) Equal(other *Expr) bool {
	switch {
	case e == other:
		return true
	case e.op != other.op || e.column != other.column || e.name != other.name || e.variable != other.variable || e.keyVariable != other.keyVariable || !e.typ.Equal(other.typ):
		return false
	case e.value != nil && !column.Identical(e.value, 0, other.value, 0):
		return false
	}
	return slices.EqualFunc(e.args, other.args, (*Expr).Equal)
}

// ReplaceSubtrees returns e with each outermost subtree for which replace does not return nil
// replaced by its result, which must have the same type.
func (e *Expr) ReplaceSubtrees(replace func(*Expr) *Expr) *Expr {
	return inferTypes(e.replaceSubtrees(replace))
}

func (e *Expr) replaceSubtrees(replace func(*Expr) *Expr) *Expr {
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	copied := *e
	copied.args, copied.properties = slices.Clone(e.args), properties{}
	for i, arg := range e.args {
		copied.args[i] = arg.replaceSubtrees(replace)
	}
	if slices.Equal(copied.args, e.args) {
		return e
	}
	return &copied
}
