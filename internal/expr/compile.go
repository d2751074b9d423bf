package expr

import (
	"cmp"
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
)

// A unit is the state shared by the compilation of one expression and of its aggregate calls' arguments.
type unit struct {
	Origin
	functions   map[string]*function
	folding     *evaluation // evaluates constants
	compiled    map[*Expr]*node
	diagnostics diag.List
}

// A compiler turns Exprs into nodes, resolving overloads and implicit conversions.
type compiler struct {
	*unit
	locals []*local
	inputs []string // the streams read, by collection.slot
	isTry  bool     // the kernels being built make a failing row null
	offset int      // the source offset of what is being compiled
}

// newCompiler returns a compiler whose constant folding is bounded by limit, or by DefaultLimit if that is not positive.
func newCompiler(limit int) *compiler {
	folding := newEvaluation(cmp.Or(max(limit, 0), DefaultLimit))
	return &compiler{unit: &unit{functions: functions(), folding: folding, compiled: map[*Expr]*node{}}}
}

// inferTypes types the new nodes of a tree that was built from valid subtrees, and returns it.
func inferTypes(e *Expr) *Expr {
	if !e.isTyped {
		newCompiler(0).compile(e)
	}
	return e
}

func (c *compiler) locate(offset int) diag.Pos {
	if c.Locate == nil {
		return diag.Pos{}
	}
	return c.Locate(offset)
}

func (c *compiler) failf(offset int, format string, args ...any) *diag.Error {
	return c.diagnostics.Addf(c.locate(offset), format, args...)
}

// report records err at offset, unless it has a position of its own.
func (c *compiler) report(offset int, err error) {
	diagnostic, ok := errors.AsType[*diag.Error](err)
	if !ok {
		diagnostic = &diag.Error{Err: err}
	}
	c.diagnostics.Add(&diag.Error{Pos: cmp.Or(diagnostic.Pos, c.locate(offset)), Err: diagnostic.Err, Hint: diagnostic.Hint})
}

// newInvalidNode returns the placeholder for an erroneous node. Its null type is accepted anywhere, so checking can continue.
func (c *compiler) newInvalidNode() *node { return c.newNullNode(column.Type{}) }

func (c *compiler) compile(e *Expr) *node {
	if n := c.compiled[e]; n != nil {
		return n
	}
	if e.op == opBind || e.op == opLoop {
		for _, body := range e.args[1:] { // a rewrite can leave two scopes with one body, which must read each one's own variable
			for descendant := range body.walk() {
				delete(c.compiled, descendant)
			}
		}
		return c.compileScoped(e, func() []*Expr { return e.args[1:] })
	}
	return c.register(e, c.compileOperation(e, c.compileAll(e.args)))
}

func (c *compiler) compileAll(exprs []*Expr) []*node {
	nodes := make([]*node, len(exprs))
	for i, e := range exprs {
		nodes[i] = c.compile(e)
	}
	return nodes
}

// compileScoped compiles an opBind or opLoop. It calls getBodies once e.variable is in scope.
func (c *compiler) compileScoped(e *Expr, getBodies func() []*Expr) *node {
	operand := c.compile(e.args[0])
	compileBodies := func() []*node { return c.compileAll(getBodies()) }
	if e.op == opLoop {
		return c.register(e, c.compileLoop(c.functions[e.name].loop, operand, e.keyVariable, e.variable, compileBodies))
	}
	return c.register(e, c.compileBinding(e.variable, operand, func(*node) *node { return compileBodies()[0] }))
}

// register records n as the node of e. If e is new, it takes its type and properties from n.
func (c *compiler) register(e *Expr, n *node) *node {
	c.compiled[e] = n
	if e.isTyped {
		return n
	}
	e.typ = n.typ
	e.properties = properties{
		isTyped: true, canFail: n.canFail, isExact: n.exact != nil, isStructLike: n.asStruct != nil,
		partCount: n.partCount, constant: n.constant, alias: n.column,
	}
	if n.collection != nil {
		e.collectionKey = n.collection.schema.Key
	}
	return n
}

func (c *compiler) compileOperation(e *Expr, args []*node) *node {
	switch e.op {
	case opLiteral:
		return c.compileLiteral(e.value, e.name)
	case opVar, opNow:
		return c.newConstantNode(e.value)
	case opColumn:
		return c.newColumnNode(e.typ, e.column)
	case opInput:
		return c.compileInput(e.name, *e.schema)
	case opLocal:
		if variable := c.findLocal(e.name); variable != nil {
			return c.readLocal(variable)
		}
	case opKey:
		return c.compileKey(args)
	case opRow:
		fields := slices.Clone(e.typ.Fields)
		for i, arg := range args {
			fields[i].Type = arg.typ
		}
		return c.newContainerNode(column.StructOf(fields...), args)
	case opList:
		return c.compileList(args)
	case opMap:
		return c.compileMapLiteral(args)
	case opSelect:
		return c.selectName(args[0], e.name)
	case opCall:
		return c.compileCall(e.name, args...)
	case opExact:
		return cmp.Or(args[0].exact, args[0])
	case opStruct:
		if args[0].asStruct != nil {
			return args[0].asStruct()
		}
	case opCast:
		if canWiden(args[0].typ, e.typ) {
			return c.newOpaqueNode(c.convert(args[0], e.typ))
		}
	}
	c.failf(c.offset, "invalid %s node %q in the expression tree", e.op, e.name)
	return c.newInvalidNode()
}

// newOpaqueNode returns a node with the value of n that is typed like a column: it is neither a constant nor a literal.
func (c *compiler) newOpaqueNode(n *node) *node {
	return c.newNode(n.typ, n.dependencies|dependsOnRow, func(f *frame) value { return f.eval(n) }).markCheap(n)
}
