package bind

import (
	"strings"

	"edk/internal/diag"
	"edk/internal/expr/cel"
	"edk/template"
)

// CheckFunctions reports the errors in functions, which may be nil, that do not depend on a call.
func CheckFunctions(functions *template.Functions) error {
	if functions == nil {
		return nil
	}
	var diagnostics diag.List
	for _, name := range functions.Names {
		if f := functions.Find(name); !f.Broken {
			diagnostics.Add(cel.CheckFunction(newCELFunction(f)))
		}
	}
	return diagnostics.Err()
}

func newCELFunction(f *template.Function) *cel.Function {
	if f == nil {
		return nil
	}
	return &cel.Function{Name: f.Name.Text, Parameters: template.Texts(f.Parameters), Body: newCELSource(f.Expression)}
}

func newCELSource(e template.Expr) cel.Source {
	source := cel.Source{Text: e.Text, Quoted: e.Quoted, At: e.At}
	if functions := e.Functions; functions != nil {
		source.Library = &cel.Library{Names: functions.Names, Find: func(name string) *cel.Function { return newCELFunction(functions.Find(name)) }}
	}
	return source
}

// listFunctionNotes locates the definitions of the functions that e calls.
func listFunctionNotes(e template.Expr) (notes []diag.Note) {
	for _, f := range e.ListFunctions() {
		notes = append(notes, newCELFunction(f).NewNote(0))
	}
	return notes
}

// listExprInputs returns the streams that e and its functions name. It parses only an expression that may name one.
func listExprInputs(e template.Expr) []cel.Read {
	mayRead := strings.Contains(e.Text, "inputs")
	for _, f := range e.ListFunctions() {
		mayRead = mayRead || strings.Contains(f.Expression.Text, "inputs")
	}
	if !mayRead {
		return nil
	}
	return cel.Inputs(newCELSource(e))
}
