package expr

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"edk/internal/column"
)

var (
	unknownType = column.Type{} // as an overload's result: it depends on the arguments
	boolType    = column.Bool.Type()
	intType     = column.Int.Type()
	stringType  = column.String.Type()
)

// A function is an entry of the registry: an operator, a function or a macro.
type function struct {
	name      string
	overloads []overload // the first that accepts the arguments is used
	loop      *loopMacro // set for list.name(x, body), which has no overloads

	// Its entry in the reference, which operators lack.
	usage, doc, example, result string
}

// A section is a heading of the reference.
type section struct {
	title     string
	functions []*function
}

func listSections() []section {
	return []section{
		{"Numbers", numberFunctions()},
		{"Angles", angleFunctions()},
		{"Null", nullFunctions()},
		{"Optionals", optionalFunctions()},
		{"Conversions", withTryVariants(conversionFunctions())},
		{"Text", slices.Concat(textFunctions(), unicodeFunctions(), encodingFunctions(), patternFunctions())},
		{"JSON", jsonFunctions()},
		{"Time", slices.Concat(withTryVariants(timeFunctions()), timeRangeFunctions())},
		{"Lists", slices.Concat(listFunctions(), listAggregateFunctions())},
		{"Loops and bindings", loopFunctions()},
		{"CEL's time methods", timeMethods()},
		{"CEL's math extension", mathExtension()},
	}
}

var functions = sync.OnceValue(func() map[string]*function {
	table := map[string]*function{}
	for _, s := range append(listSections(), section{functions: operatorFunctions()}, section{functions: sqlPredicateFunctions()}, section{functions: sqlFunctions()}) {
		for _, fn := range s.functions {
			table[fn.name] = fn
		}
	}
	return table
})

// defineFunction makes a function, named by its usage: abs(x), math.abs(x) or s.trim().
func defineFunction(usage, doc, example, result string, overloads ...overload) *function {
	name, _, _ := strings.Cut(usage, "(")
	if owner, method, ok := strings.Cut(name, "."); ok && !slices.Contains(namespaces, owner) {
		name = method
	}
	return &function{name: name, overloads: overloads, usage: usage, doc: doc, example: example, result: result}
}

func defineLoop(usage, doc, example, result string, loop *loopMacro) *function {
	fn := defineFunction(usage, doc, example, result)
	fn.loop = loop
	return fn
}

// findOverloads returns the overloads that accept args, in order of preference.
func (fn *function) findOverloads(args []*node) []overload {
	return slices.DeleteFunc(slices.Clone(fn.overloads), func(f overload) bool { return !f.accepts(args) })
}

// A param is a parameter of an overload.
type param struct {
	kind column.Kind
	name string // for a parsed string, such as "time zone"
}

// anyKind is the kind of a parameter that accepts any type.
const anyKind = column.Kind(255)

var zoneParam = param{column.String, "time zone"}

func newParams(ks ...column.Kind) []param {
	params := make([]param, len(ks))
	for i, k := range ks {
		params[i].kind = k
	}
	return params
}

func (p param) String() string {
	if p.kind == anyKind {
		return "any"
	}
	return cmp.Or(p.name, p.kind.String())
}

// accepts reports whether arg can be passed for p. An int or number literal is accepted as a decimal only if hasDecimal.
func (p param) accepts(arg *node, hasDecimal bool) bool {
	switch kind := arg.kind(); {
	case p.kind == anyKind, kind == p.kind, kind == column.Null:
		return true
	case p.kind == column.Decimal:
		return hasDecimal && (kind == column.Int || arg.exact != nil)
	default:
		return p.kind == column.Double && kind.Numeric() || p.kind == column.Timestamp && kind == column.Date
	}
}

// An overload is one signature of a function.
type overload struct {
	params      []param
	defaults    []*column.Vector // for the last parameters
	isVariadic  bool             // the last parameter may be given any number of times
	handlesNull bool             // a null argument does not make the result null
	result      column.Type
	// build makes the node from arguments that have been converted to the
	// parameters' kinds. It returns nil to reject their types.
	build func(c *call) *node
	// kernelFunc returns the function that build applies, if the overload was derived from a Go function.
	kernelFunc func(c *call) kernelFunc
}

// A call is a function call that is being compiled.
type call struct {
	*compiler
	name     string
	original []*node // the arguments before conversion
	args     []*node
	scale    int // of a decimal result
}

func newCustomOverload(result column.Type, params []param, build func(*call) *node) overload {
	return overload{params: params, result: result, build: build}
}

func newOverload(result param, bind func(*call) kernelFunc, params ...param) overload {
	f := newCustomOverload(result.kind.Type(), params, func(c *call) *node {
		t := column.Type{Kind: result.kind, Scale: c.scale}
		for i := 0; i < len(c.args) && t.Kind == column.Timestamp; i++ {
			t.Zone = cmp.Or(t.Zone, c.args[i].typ.Zone)
		}
		return c.applyKernel(t, bind(c), c.args...)
	})
	f.kernelFunc = bind
	return f
}

func (f overload) withDefaults(defaults ...*column.Vector) overload { f.defaults = defaults; return f }
func (f overload) markVariadic() overload                           { f.isVariadic = true; return f }
func (f overload) markAcceptsNull() overload                        { f.handlesNull = true; return f }

// withWrapper returns f with its build function wrapped by around.
func (f overload) withWrapper(around func(c *call, build func(*call) *node) *node) overload {
	inner := f.build
	f.build = func(c *call) *node { return around(c, inner) }
	return f
}

// markInfallible declares that f never fails a row.
func (f overload) markInfallible() overload {
	return f.withWrapper(func(c *call, build func(*call) *node) *node { return build(c).markInfallible(c.args...) })
}

// zoneIndex returns the index of f's time zone parameter, or -1.
func (f overload) zoneIndex() int { return slices.Index(f.params, zoneParam) }

// buildOn builds f for arguments that already have its parameters' kinds.
func (f overload) buildOn(c *compiler, scale int, args ...*node) *node {
	return f.build(&call{compiler: c, original: args, args: args, scale: scale})
}

func (f overload) param(i int) param { return f.params[min(i, len(f.params)-1)] }

func (f overload) accepts(args []*node) bool {
	if len(args) < len(f.params)-len(f.defaults) || len(args) > len(f.params) && !f.isVariadic {
		return false
	}
	hasDecimal := slices.ContainsFunc(args, func(n *node) bool { return n.kind() == column.Decimal })
	for i, arg := range args {
		if !f.param(i).accepts(arg, hasDecimal) {
			return false
		}
	}
	return true
}

func (f overload) String() string {
	parts := make([]string, len(f.params))
	for i, p := range f.params {
		if parts[i] = p.String(); i >= len(f.params)-len(f.defaults) {
			parts[i] = "[" + parts[i] + "]"
		}
	}
	if f.isVariadic {
		parts = append(parts, "…")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
