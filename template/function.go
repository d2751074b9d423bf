package template

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
)

// A Function is a CEL expression with parameters, which is inlined at each call.
type Function struct {
	Decl
	Parameters []Name `key:"parameters" doc:"The names that stand for the arguments."`
	Expression Expr   `key:"expression,required" doc:"The result. It may call aggregate and window functions, and other template functions."`
}

// Functions holds a template's functions.
type Functions struct {
	// Names is in declaration order.
	Names []string

	byName    map[string]*Function
	hasBroken bool
}

// Find returns the function of that name, or nil.
func (f *Functions) Find(name string) *Function { return f.byName[name] }

var getIdentifierPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z_]\w*`) })

func (f *Function) check(d *decoder, _ *node, _ bool) {
	d.checkIdentifier(f.Name, "function")
	d.checkParameters(f.Parameters)
}

func (d *decoder) checkParameters(parameters []Name) {
	d.checkDistinctNames(parameters, "parameters")
	for _, name := range parameters {
		d.checkIdentifier(name, "parameter")
	}
}

func (d *decoder) checkIdentifier(name Name, kind string) {
	isReserved := slices.Contains([]string{"", "true", "false", "null", "in"}, name.Text)
	if name.Given() && (isReserved || getIdentifierPattern().FindString(name.Text) != name.Text) {
		d.failf(name.Pos, "a %s cannot be named %s", kind, quoteTruncated(name.Text)).Hintf("use letters, digits and _, starting with a letter")
	}
}

// declareFunctions must precede the decoding of any other expression.
func (l *loader) declareFunctions() {
	if l.sections["functions"] == nil {
		return
	}
	functions := &Functions{byName: map[string]*Function{}}
	l.functions, l.t.Functions = functions, functions
	for name, n := range l.declarations("functions", map[string]Name{}) {
		f := &Function{}
		l.decodeDecl(f, &f.Decl, "function", name, n)
		functions.Names, functions.byName[name.Text] = append(functions.Names, name.Text), f
		functions.hasBroken = functions.hasBroken || f.Broken
	}
	for _, f := range functions.byName {
		f.Broken = f.Broken || f.Expression.callsBrokenFunction()
	}
}

// ListFunctions returns the functions that e names, directly or through others. It does not
// parse e, so the result may include a function whose name is only that of a field.
func (e Expr) ListFunctions() (functions []*Function) {
	if e.Functions == nil {
		return nil
	}
	seen := map[*Function]bool{nil: true}
	addFunctions := func(text string) {
		for _, name := range getIdentifierPattern().FindAllString(text, -1) {
			if f := e.Functions.Find(name); !seen[f] {
				seen[f], functions = true, append(functions, f)
			}
		}
	}
	addFunctions(e.Text)
	for i := 0; i < len(functions); i++ {
		addFunctions(functions[i].Expression.Text)
	}
	return functions
}

// callsBrokenFunction reports whether e depends on a function whose error has been reported.
func (e Expr) callsBrokenFunction() bool {
	return e.Functions != nil && e.Functions.hasBroken && slices.ContainsFunc(e.ListFunctions(), func(f *Function) bool { return f.Broken })
}

// appendFunctions appends the definitions of the functions that e depends on.
func (e Expr) appendFunctions(b []byte) []byte {
	for _, f := range e.ListFunctions() {
		b = fmt.Appendf(b, " %s%q=%q", f.Name.Text, Texts(f.Parameters), f.Expression.Text)
	}
	return b
}
